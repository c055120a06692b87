//! Frees the programs that wait on the control descriptor while the recorder is stopped.
//!
//! Sysprof's library waits for its answer for ever, whatever timeout the socket has, and a stop
//! halts all our threads. So a second process watches the socket. It shares our memory and
//! descriptors, so that it keeps nothing alive and costs no copy.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use memmap2::MmapOptions;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{Shutdown, shutdown};
use rustix::process::{Pid, Signal, getpid, getppid, set_parent_process_death_signal, setsid};

const STACK_BYTES: usize = 256 << 10;
/// Two seconds in all. Counting steps, not time, allows for both processes being frozen together.
const STEP: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
const STEPS: u32 = 20;

pub struct Watchdog<'a> {
    socket: BorrowedFd<'a>,
    recorder: Pid,
    progress: AtomicU64,
    has_closed: AtomicBool,
}

impl<'a> Watchdog<'a> {
    pub fn new(socket: &'a impl AsFd) -> Self {
        Self {
            socket: socket.as_fd(),
            recorder: getpid(),
            progress: AtomicU64::new(0),
            has_closed: AtomicBool::new(false),
        }
    }

    /// Call this after taking requests off the socket, and take them only once they are answered.
    pub fn note_progress(&self) {
        self.progress.fetch_add(1, SeqCst);
    }

    /// Whether it has shut the socket down, because a request went unanswered.
    pub fn has_closed(&self) -> bool {
        self.has_closed.load(SeqCst)
    }

    /// Watches for as long as `serve` runs. If no process can be made, `serve` runs unwatched.
    pub fn during(&self, serve: impl FnOnce()) {
        let _process = Process::start(self);
        serve();
    }

    /// This has the thread-local storage of a thread of ours, so it must not allocate, panic or
    /// call libc. rustix makes its system calls itself.
    fn watch(&self) {
        let _ = set_parent_process_death_signal(Some(Signal::KILL));
        if getppid() != Some(self.recorder) {
            return;
        }
        // A stop of our whole process group must leave it running.
        let _ = setsid();
        let _ = rustix::thread::set_name(c"marks watchdog");
        loop {
            self.has_request(None);
            let progress = self.progress.load(SeqCst);
            if self.has_request(Some(&Timespec::default())) && self.stays_at(progress) {
                self.has_closed.store(true, SeqCst);
                let _ = shutdown(self.socket, Shutdown::Both);
                return;
            }
        }
    }

    fn has_request(&self, timeout: Option<&Timespec>) -> bool {
        poll(&mut [PollFd::new(&self.socket, PollFlags::IN)], timeout) == Ok(1)
    }

    fn stays_at(&self, progress: u64) -> bool {
        for _ in 0..STEPS {
            let _ = rustix::thread::nanosleep(&STEP);
            if self.progress.load(SeqCst) != progress {
                return false;
            }
        }
        true
    }
}

/// It dies when this is dropped, or with the thread that started it.
struct Process {
    pid: libc::pid_t,
    _stack: memmap2::MmapMut,
}

impl Process {
    fn start(watchdog: &Watchdog) -> io::Result<Self> {
        extern "C" fn run(watchdog: *mut c_void) -> c_int {
            // SAFETY: `during` ends this process before its borrow of the watchdog ends.
            unsafe { &*watchdog.cast::<Watchdog>() }.watch();
            0
        }

        let mut stack = MmapOptions::new().len(STACK_BYTES).stack().map_anon()?;
        let top = stack.as_mut_ptr_range().end.cast();
        let argument = std::ptr::from_ref(watchdog).cast_mut().cast();
        // SAFETY: zeros are a valid signal set, and the stack outlives the process. That starts
        // with every signal blocked, so none of our handlers runs in it.
        let pid = unsafe {
            let mut all = std::mem::zeroed();
            let mut before = std::mem::zeroed();
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
            let pid = libc::clone(run, top, libc::CLONE_VM | libc::CLONE_FILES, argument);
            libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut());
            pid
        };
        if pid < 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { pid, _stack: stack })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // SAFETY: the pid is ours until this reaps it. It sends no signal when it ends, so only a
        // wait with `__WCLONE` sees it.
        unsafe {
            libc::kill(self.pid, libc::SIGKILL);
            while libc::waitpid(self.pid, null_mut(), libc::__WCLONE) < 0
                && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
            {}
        }
    }
}
