//! Child processes whose output is kept and which never outlive their test.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::Folded;
use crate::wait::{poll, wait_until};

/// Runs a [`Command`] with its output captured.
pub trait Run {
    /// Starts the command in a process group of its own.
    fn start(&mut self) -> Running;

    /// Runs the command to its end, whatever its status.
    #[track_caller]
    fn run(&mut self) -> Outcome {
        self.start().finish()
    }

    /// Runs the command to its end with `input` on a pipe.
    fn run_with_input(&mut self, input: &[u8]) -> Outcome;

    /// Runs the command and asserts that it exits with 0.
    #[track_caller]
    fn succeed(&mut self) -> Outcome {
        self.run().assert_success()
    }
}

impl Run for Command {
    fn start(&mut self) -> Running {
        Running::in_group(self, 0)
    }

    fn run_with_input(&mut self, input: &[u8]) -> Outcome {
        let mut running = self.stdin(Stdio::piped()).start();
        // A program may rightly exit before it has read everything.
        let _ = running.take_stdin().write_all(input);
        running.finish()
    }
}

/// A child process. Dropping it kills the child and its process group.
pub struct Running {
    command: String,
    child: Child,
    stdout: File,
    stderr: File,
}

impl Running {
    pub(crate) fn in_group(command: &mut Command, group: u32) -> Self {
        let (stdout, stderr) = (tempfile::tempfile().unwrap(), tempfile::tempfile().unwrap());
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        let text = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        let child = command
            .process_group(group as i32)
            .stdout(stdout.try_clone().unwrap())
            .stderr(stderr.try_clone().unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start `{text}`: {error}"));
        Self { command: text, child, stdout, stderr }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Signals the child alone.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Stops the child alone, and waits until all of its threads are stopped.
    #[track_caller]
    pub fn suspend(&self) {
        self.signal(Signal::STOP);
        wait_until("the child to be stopped", || {
            let threads = fs::read_dir(format!("/proc/{}/task", self.pid())).unwrap();
            let mut states =
                threads.flatten().flat_map(|thread| fs::read_to_string(thread.path().join("stat")));
            states.all(|stat| stat.contains(") T "))
        });
    }

    /// The child's input, if the command asked for a pipe.
    pub fn take_stdin(&mut self) -> ChildStdin {
        self.child.stdin.take().expect("stdin is not a pipe")
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// What the child has written to its standard output so far.
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&contents(&self.stdout)).into_owned()
    }

    /// What the child has written to its standard error so far.
    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&contents(&self.stderr)).into_owned()
    }

    /// Waits until the child has written `text` to either of its outputs.
    #[track_caller]
    pub fn wait_for_output(&mut self, text: &str) {
        let written = poll(|| {
            let exited = self.has_exited();
            let written = self.stdout().contains(text) || self.stderr().contains(text);
            (written || exited).then_some(written)
        });
        assert!(written == Some(true), "`{}` never wrote {text:?}", self.command);
    }

    /// Waits for the child to exit.
    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        let Some(status) = poll(|| self.child.try_wait().unwrap()) else {
            panic!("`{}` did not exit", self.command);
        };
        Outcome {
            command: self.command.clone(),
            status,
            stdout: self.stdout(),
            stdout_bytes: contents(&self.stdout),
            stderr: self.stderr(),
        }
    }

    /// Signals the child and waits for it to exit.
    #[track_caller]
    pub fn stop(self, signal: Signal) -> Outcome {
        self.signal(signal);
        self.finish()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("--- `{}` wrote:\n{}{}", self.command, self.stdout(), self.stderr());
        }
    }
}

/// Reads without moving the offset, which the child shares.
fn contents(file: &File) -> Vec<u8> {
    let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
    file.read_exact_at(&mut bytes, 0).unwrap();
    bytes
}

/// How a command ended and what it wrote.
pub struct Outcome {
    command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stdout_bytes: Vec<u8>,
    pub stderr: String,
}

impl Outcome {
    /// The exit status as a shell reports it: 128 plus the number of a fatal signal.
    pub fn code(&self) -> i32 {
        self.status.code().unwrap_or_else(|| 128 + self.status.signal().unwrap())
    }

    #[track_caller]
    pub fn assert_success(self) -> Self {
        assert!(self.status.success(), "{self}");
        self
    }

    /// Asserts Smolder's way of failing: status 2 and a message that contains `text`.
    #[track_caller]
    pub fn assert_error(self, text: &str) -> Self {
        assert!(self.code() == 2 && self.stderr.contains(text), "expected {text:?}, but {self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self}"))
    }

    #[track_caller]
    pub fn folded(&self) -> Folded {
        Folded::parse(&self.stdout)
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { command, status, stdout, stderr, .. } = self;
        write!(f, "`{command}` ended with {status}\n--- stdout\n{stdout}--- stderr\n{stderr}")
    }
}
