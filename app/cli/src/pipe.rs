//! Standard input as a pipe from a recorder, which Ctrl-C stops.
//!
//! The key reaches every command of a pipeline. The reader must outlive it, to take the rest of the
//! recording and to report on it.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, fstat};
use rustix::io::Errno;
use signal_hook::consts::SIGINT;

use crate::terminal;

/// The signal can go to another thread, and then ends no wait.
const POLL_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
/// A recorder that was stopped ends within this many intervals, as a rule.
const QUIET_INTERVALS: u32 = 10;

/// Reads on after one Ctrl-C, and ends at the second. Once it is dropped, the key ends the program.
pub struct Pipe {
    is_pressed: Arc<AtomicBool>,
    is_closed: Arc<AtomicBool>,
    presses: u32,
    waits_since_press: u32,
}

impl Pipe {
    /// `None` if standard input is something else, such as a file or a terminal.
    pub fn stdin() -> io::Result<Option<Self>> {
        let kind = FileType::from_raw_mode(fstat(io::stdin())?.st_mode);
        if !matches!(kind, FileType::Fifo | FileType::Socket) {
            return Ok(None);
        }
        let is_pressed = Arc::new(AtomicBool::new(false));
        let is_closed = Arc::new(AtomicBool::new(false));
        signal_hook::flag::register(SIGINT, is_pressed.clone())?;
        signal_hook::flag::register_conditional_default(SIGINT, is_closed.clone())?;
        Ok(Some(Self { is_pressed, is_closed, presses: 0, waits_since_press: 0 }))
    }

    fn note_wait(&mut self) {
        self.waits_since_press += self.presses;
        if self.waits_since_press == QUIET_INTERVALS {
            terminal::say("waiting for the rest of the recording; Ctrl-C again goes on without it");
        }
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let stdin = io::stdin();
        loop {
            self.presses += u32::from(self.is_pressed.swap(false, SeqCst));
            if self.presses > 1 {
                return Ok(0);
            }
            match poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&POLL_INTERVAL)) {
                Ok(0) | Err(Errno::INTR) => self.note_wait(),
                Ok(_) => return Ok(rustix::io::read(&stdin, buffer)?),
                Err(error) => return Err(error.into()),
            }
        }
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        self.is_closed.store(true, SeqCst);
    }
}
