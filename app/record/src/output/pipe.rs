//! Writes to a pipe without ever waiting long for its reader.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::pipe::PIPE_BUF;

const LONGEST_WRITE: Duration = Duration::from_millis(50);

/// Standard output is shared with other programs, so it cannot be made non-blocking. But a pipe
/// that has any room takes `PIPE_BUF` bytes at once.
pub(super) struct Pipe {
    file: File,
    /// The last write ran out of time, so the next says `WouldBlock` to end the caller's loop.
    is_late: bool,
}

impl Pipe {
    pub fn new(file: File) -> Self {
        Self { file, is_late: false }
    }

    fn write_piece(&mut self, piece: &[u8], deadline: Instant) -> io::Result<usize> {
        let left = deadline.checked_duration_since(Instant::now()).ok_or(ErrorKind::WouldBlock)?;
        let mut watched = [PollFd::new(&self.file, PollFlags::OUT)];
        match poll(&mut watched, Timespec::try_from(left).ok().as_ref()) {
            Ok(0) | Err(Errno::INTR) => Err(ErrorKind::WouldBlock.into()),
            _ => self.file.write(piece),
        }
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if std::mem::take(&mut self.is_late) {
            return Err(ErrorKind::WouldBlock.into());
        }
        let deadline = Instant::now() + LONGEST_WRITE;
        let mut done = 0;
        while done < bytes.len() {
            let piece = &bytes[done..bytes.len().min(done + PIPE_BUF)];
            match self.write_piece(piece, deadline) {
                Ok(0) => break,
                Ok(count) => done += count,
                Err(error) if done == 0 => return Err(error),
                Err(_) => {
                    self.is_late = true;
                    break;
                }
            }
        }
        Ok(done)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
