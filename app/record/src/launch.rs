//! Launches the command, holding it between fork and exec until its events are open.

#![allow(unsafe_code)]

use std::ffi::{OsStr, OsString};
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::io::{FdFlags, fcntl_dupfd_cloexec, fcntl_setfd};
use rustix::process::{
    Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions, getpid, getrlimit, kill_process,
    setrlimit, waitid,
};

use crate::{Command, CommandOutput, Error, Streams};

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const GO: u8 = 1;
/// The kernel follows this many `#!` lines.
pub(crate) const MAX_INTERPRETERS: usize = 4;
/// Descriptors for the command get numbers just below this. Higher ones would slow its forks.
const DESCRIPTOR_CEILING: u64 = 4096;
const DESCRIPTOR_ROOM: u64 = 32;

/// Allows a descriptor for every binary, and gives the limit that the user had.
pub(crate) fn raise_descriptor_limit() -> Rlimit {
    static ORIGINAL: OnceLock<Rlimit> = OnceLock::new();
    *ORIGINAL.get_or_init(|| {
        let original = getrlimit(Resource::Nofile);
        // If this fails, binaries past the limit are reported as missing.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: original.maximum, ..original });
        original
    })
}

/// The signals that this process ignored when it was first asked, which a command ignores too.
/// Ask before installing any handler.
pub fn ignored_signals() -> &'static [i32] {
    static ORIGINAL: OnceLock<Vec<i32>> = OnceLock::new();
    ORIGINAL.get_or_init(|| {
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
        let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0);
        // Rust itself ignores SIGPIPE.
        (1..32).filter(|&signal| signal != libc::SIGPIPE && mask >> (signal - 1) & 1 == 1).collect()
    })
}

/// The words after a script's `#!`.
pub(crate) fn interpreter_line(script: &Path) -> Option<Vec<OsString>> {
    let mut start = Vec::new();
    let file = script.is_file().then(|| std::fs::File::open(script).ok())??;
    file.take(256).read_to_end(&mut start).ok()?;
    let line = start.strip_prefix(b"#!")?.split(|&byte| byte == b'\n').next()?;
    let words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    Some(words.map(|word| OsStr::from_bytes(word).into()).collect())
}

/// Lets a program outlive Ctrl-C and a hangup, which the terminal sends to it as well as to us.
/// They are blocked and not ignored, since `ssh` sets handlers for them on a shared connection.
pub(crate) fn block_terminal_signals(command: &mut process::Command) {
    let block = || {
        // SAFETY: zeros are an empty set, which outlives these calls.
        unsafe {
            let mut signals: libc::sigset_t = std::mem::zeroed();
            libc::sigaddset(&mut signals, libc::SIGINT);
            libc::sigaddset(&mut signals, libc::SIGHUP);
            libc::sigprocmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
        }
        Ok(())
    };
    // SAFETY: the closure makes only async-signal-safe calls, and allocates nothing.
    unsafe { command.pre_exec(block) };
}

/// A command that has been found, and that sources may still add to.
pub(crate) struct Launch {
    program: PathBuf,
    command: Command,
    inherited: Vec<Arc<OwnedFd>>,
}

impl Launch {
    pub fn new(command: &Command) -> Result<Self, Error> {
        let mut launch =
            Self { program: PathBuf::new(), command: command.clone(), inherited: Vec::new() };
        launch.program = launch.find_program()?;
        Ok(launch)
    }

    fn name(&self) -> &OsStr {
        self.command.arguments.first().map_or("".as_ref(), OsString::as_os_str)
    }

    fn error(&self, cause: io::Error) -> Error {
        Error::Launch { program: self.name().display().to_string(), cause }
    }

    /// Looks before anybody is asked for a password.
    fn find_program(&self) -> Result<PathBuf, Error> {
        let directory = self.directory();
        if !directory.is_dir() {
            let cause = format!("there is no directory {}", directory.display());
            return Err(self.error(io::Error::other(cause)));
        }
        if let Some(program) = self.find(self.name()) {
            return Ok(program);
        }
        if self.name().as_encoded_bytes().contains(&b'/') && directory.join(self.name()).is_file() {
            return Err(self.error(io::Error::other("it is not executable")));
        }
        Err(Error::NoCommand(self.name().display().to_string()))
    }

    /// The program that a shell would run for this word.
    pub fn find(&self, name: &OsStr) -> Option<PathBuf> {
        let directory = std::path::absolute(self.directory()).ok()?;
        let path = self.variable("PATH").unwrap_or_else(|| DEFAULT_PATH.into());
        // Relative entries count from the command's directory, and not from ours.
        let entries = std::env::split_paths(&path).map(|entry| directory.join(entry));
        let path = std::env::join_paths(entries).unwrap_or(path.clone());
        which::which_in(name, Some(path), &directory).ok()
    }

    pub fn directory(&self) -> &Path {
        self.command.directory.as_deref().unwrap_or(".".as_ref())
    }

    pub fn arguments(&self) -> &[OsString] {
        &self.command.arguments
    }

    /// A program to run with the command's directory and environment.
    pub fn beside(&self, program: &Path) -> process::Command {
        let mut command = process::Command::new(program);
        command.envs(self.command.environment.iter().cloned());
        if let Some(directory) = &self.command.directory {
            command.current_dir(directory);
        }
        command
    }

    /// Keeps the command's output out of our own, which carries the recording.
    pub fn divert_output(&mut self) {
        if self.command.streams == Streams::Inherited {
            self.command.streams = Streams::Diverted;
        }
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    /// The value that the command will see.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        let set = self.command.environment.iter().rfind(|(key, _)| key == name);
        set.map(|(_, value)| value.clone()).or_else(|| std::env::var_os(name))
    }

    pub fn set_variable(&mut self, name: &str, value: impl Into<OsString>) {
        self.command.environment.push((name.into(), value.into()));
    }

    /// Lets the command inherit `descriptor`, whose number it finds in the variable `name`.
    ///
    /// Launchers often close descriptors and keep the variable. A low number would then go to some
    /// file or socket of the program's, and Sysprof's library would write to that.
    pub fn pass_descriptor(&mut self, name: &str, descriptor: OwnedFd) {
        let limit = raise_descriptor_limit().maximum.unwrap_or(u64::MAX);
        let lowest = limit.min(DESCRIPTOR_CEILING).saturating_sub(DESCRIPTOR_ROOM);
        // Without a free number up there, the command goes without.
        let Ok(descriptor) = fcntl_dupfd_cloexec(descriptor, lowest as RawFd) else { return };
        self.set_variable(name, descriptor.as_raw_fd().to_string());
        self.inherited.push(Arc::new(descriptor));
    }

    /// Forks. The child has a pid to attach to, and has run none of the program.
    pub fn hold(&self) -> Result<Held, Error> {
        let mut command = self.beside(&self.program);
        command.arg0(self.name()).args(self.command.arguments.iter().skip(1));
        let output = CommandOutput::default();
        let streams = self.command.streams;
        if streams == Streams::Diverted {
            command.stdout(io::stderr());
        } else if streams != Streams::Inherited {
            let pipe = output.open_pipe(streams)?;
            command.stdout(pipe.try_clone()?).stderr(pipe);
        }
        if matches!(streams, Streams::Captured | Streams::Forwarded) {
            command.stdin(process::Stdio::null());
        }
        let (mut pid_reader, mut pid_writer) = io::pipe()?;
        let (mut go_reader, go) = io::pipe()?;
        let limit = raise_descriptor_limit();
        let ignored = ignored_signals();
        let inherited = self.inherited.clone();
        let parents_end: RawFd = go.as_raw_fd();
        let wait_for_parent = move || {
            // SAFETY: only the child's copy is closed, and its owner is never used in the child.
            // With it closed, the read below ends if the recorder dies.
            unsafe { rustix::io::close(parents_end) };
            inherited
                .iter()
                .try_for_each(|descriptor| fcntl_setfd(descriptor, FdFlags::empty()))?;
            setrlimit(Resource::Nofile, limit)?;
            for &signal in ignored {
                // SAFETY: `signal` is async-signal-safe, and this installs no handler.
                unsafe { libc::signal(signal, libc::SIG_IGN) };
            }
            pid_writer.write_all(&getpid().as_raw_pid().to_ne_bytes())?;
            let mut verdict = [0];
            if go_reader.read_exact(&mut verdict).is_err() || verdict != [GO] {
                // SAFETY: `_exit` is async-signal-safe. Nobody may be left to report an error to.
                unsafe { libc::_exit(127) }
            }
            Ok(())
        };
        // SAFETY: the closure makes only async-signal-safe system calls, and allocates nothing.
        unsafe { command.pre_exec(wait_for_parent) };

        // `spawn` returns only after the exec, so it needs a thread.
        let spawner =
            thread::Builder::new().name("launch".into()).spawn(move || command.spawn())?;
        let mut held =
            Held { pid: 0, name: self.name().into(), go, spawner: Some(spawner), output };
        let mut pid = [0; 4];
        if let Err(cause) = pid_reader.read_exact(&mut pid) {
            return Err(self.error(held.decide(0).err().unwrap_or(cause)));
        }
        held.pid = i32::from_ne_bytes(pid);
        Ok(held)
    }
}

/// A child that waits before its exec. Dropping it ends the child.
pub(crate) struct Held {
    pub pid: i32,
    name: OsString,
    go: PipeWriter,
    spawner: Option<JoinHandle<io::Result<Child>>>,
    output: CommandOutput,
}

impl Held {
    fn decide(&mut self, verdict: u8) -> io::Result<Child> {
        // A child that has died cannot be told, and `spawn` then says how it went.
        let _ = self.go.write_all(&[verdict]);
        let spawned = self.spawner.take().and_then(|spawner| spawner.join().ok());
        spawned.unwrap_or_else(|| Err(io::ErrorKind::Interrupted.into()))
    }

    /// Lets it exec. `on_exit` is called from another thread, before the command is reaped.
    pub fn release(mut self, on_exit: impl FnOnce() + Send + 'static) -> Result<Launched, Error> {
        let program = self.name.display().to_string();
        let mut child = self.decide(GO).map_err(|cause| Error::Launch { program, cause })?;
        let output = self.output.clone();
        let launched =
            Launched { pid: Pid::from_child(&child), exit: Arc::default(), output, remote: None };
        let Launched { pid, exit, .. } = launched.clone();
        thread::Builder::new().name("command".into()).spawn(move || {
            // It is reaped under the lock, so that `signal` never reaches a reused pid.
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            let _ = rustix::io::retry_on_intr(|| waitid(WaitId::Pid(pid), options));
            let mut status = exit.0.lock().unwrap_or_else(PoisonError::into_inner);
            on_exit();
            *status = Some(child.wait().unwrap_or_default());
            drop(status);
            exit.1.notify_all();
        })?;
        Ok(launched)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if self.spawner.is_some() {
            let _ = self.decide(0).and_then(|mut child| child.wait());
        }
    }
}

/// A launched command. It runs on after the recording, unless it is told otherwise.
#[derive(Clone)]
pub struct Launched {
    pid: Pid,
    exit: Arc<(Mutex<Option<ExitStatus>>, Condvar)>,
    output: CommandOutput,
    remote: Option<Arc<RemoteCommand>>,
}

struct RemoteCommand {
    terminate: Box<dyn Fn() + Send + Sync>,
    is_lost: AtomicBool,
}

impl Launched {
    /// A command that runs on another machine.
    pub(crate) fn remote(
        pid: i32,
        output: CommandOutput,
        terminate: impl Fn() + Send + Sync + 'static,
    ) -> Option<Self> {
        let remote = RemoteCommand { terminate: Box::new(terminate), is_lost: false.into() };
        let pid = Pid::from_raw(pid.max(0))?;
        Some(Self { pid, exit: Arc::default(), output, remote: Some(Arc::new(remote)) })
    }

    /// `None` if the connection ended first.
    pub(crate) fn note_remote_end(&self, status: Option<ExitStatus>) {
        if let Some(remote) = &self.remote {
            remote.is_lost.store(status.is_none(), Ordering::Relaxed);
        }
        *self.exit.0.lock().unwrap_or_else(PoisonError::into_inner) = status;
        self.exit.1.notify_all();
    }

    /// Nothing more can be learned of it, or done to it.
    pub(crate) fn is_lost(&self) -> bool {
        self.remote.as_ref().is_some_and(|remote| remote.is_lost.load(Ordering::Relaxed))
    }

    pub fn pid(&self) -> i32 {
        self.pid.as_raw_pid()
    }

    /// Empty with [`Streams::Inherited`].
    pub fn output(&self) -> &CommandOutput {
        &self.output
    }

    /// `None` if it still runs after `timeout`.
    pub fn wait(&self, timeout: Duration) -> Option<ExitStatus> {
        let status = self.exit.0.lock().ok()?;
        *self.exit.1.wait_timeout_while(status, timeout, |status| status.is_none()).ok()?.0
    }

    /// Sends SIGTERM, if it still runs.
    pub fn terminate(&self) {
        if let Some(remote) = &self.remote {
            (remote.terminate)();
        } else if let Ok(status) = self.exit.0.lock()
            && status.is_none()
        {
            let _ = kill_process(self.pid, Signal::TERM);
        }
    }
}
