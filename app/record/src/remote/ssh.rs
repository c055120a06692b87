//! Runs `ssh`, and says why the other machine did not start to record.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use smolder_model::{N_, Sentence};

use super::link::{Broken, Inbox, Outbox};
use super::messages::{Order, Progress, Report};
use crate::command_output::CommandOutput;
use crate::error::Error;
use crate::launch::{Launched, block_terminal_signals};
use crate::sampler;
use crate::settings::{Settings, Streams};

/// All that the other machine's shell ever reads; the settings follow on standard input. Shells of
/// every family take it alike. A login over ssh lacks the directories where users install programs,
/// and a release without `serve` would answer with a page of usage.
const REMOTE_COMMAND: &str = "sh -c 'PATH=\"$PATH:$HOME/.local/bin:$HOME/.cargo/bin\"; \
    smolder serve --help >/dev/null 2>&1; status=$?; \
    case $status in 2|127) exit $status;; esac; exec smolder serve'";
const NOT_FOUND: i32 = 127;
const UNKNOWN_SUBCOMMAND: i32 = 2;
const SSH_FAILED: i32 = 255;

pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(20);
const EXIT_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Connection {
    pub destination: String,
    pub orders: Outbox<Order>,
    reports: Inbox<Report>,
    /// A short recording can send segments before it says that it has started.
    early: VecDeque<(Report, Vec<u8>)>,
    /// What `ssh` and the command print.
    output: CommandOutput,
    ssh: Child,
}

impl Connection {
    pub fn open(destination: &str, settings: &Settings) -> Result<Self, Error> {
        if destination.is_empty() || destination.starts_with('-') {
            let sentence = N_(
                "“{destination}” names no machine. Give one as you would to ssh, such as me@server.",
            );
            return Err(Error::settings(Sentence::new(sentence).with("destination", destination)));
        }
        let start = Order::start(settings).map_err(std::io::Error::other)?;
        let output = CommandOutput::default();
        let streams = match settings.command.as_ref().map(|command| command.streams) {
            Some(kept @ (Streams::Copied | Streams::Captured)) => kept,
            _ => Streams::Forwarded,
        };
        let mut ssh = Command::new("ssh");
        ssh.args(["-T", "-o", "RemoteCommand=none", "--", destination, REMOTE_COMMAND]);
        ssh.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(output.open_pipe(streams)?);
        block_terminal_signals(&mut ssh);
        let mut ssh = ssh.spawn().map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => Error::remote(Sentence::new(N_(
                "Recording another machine needs the ssh command. Install OpenSSH's client.",
            ))),
            _ => Error::Launch { program: "ssh".into(), cause },
        })?;
        let orders = Outbox::start(ssh.stdin.take().expect("it is a pipe"))?;
        let reports = Inbox::start(ssh.stdout.take().expect("it is a pipe"))?;
        orders.send(&start);
        Ok(Self {
            destination: destination.into(),
            orders,
            reports,
            early: VecDeque::new(),
            output,
            ssh,
        })
    }

    /// Blocks while `ssh` asks for a password, until `cancel` is set. Gives the command too.
    pub fn wait_for_start(
        &mut self,
        cancel: &AtomicBool,
    ) -> Result<(Progress, Option<Launched>), Error> {
        while !cancel.load(Ordering::Relaxed) {
            let sentence = match self.reports.receive(POLL_INTERVAL) {
                Ok(Some((Report::Started { progress, command_pid }, _))) => {
                    let orders = self.orders.clone();
                    let terminate = move || orders.send(&Order::TerminateCommand);
                    let output = self.output.clone();
                    let command =
                        command_pid.and_then(|pid| Launched::remote(pid, output, terminate));
                    return Ok((progress, command));
                }
                Ok(Some((Report::Refused(reason), _))) => {
                    Sentence::new(N_("On {destination}: {reason}")).with("reason", reason)
                }
                Ok(other) => {
                    self.early.extend(other);
                    continue;
                }
                Err(broken) => self.explain(broken),
            };
            return Err(Error::remote(sentence.with("destination", &self.destination)));
        }
        self.end_ssh();
        Err(sampler::Error::Cancelled.into())
    }

    pub fn receive(&mut self, timeout: Duration) -> Result<Option<(Report, Vec<u8>)>, Broken> {
        match self.early.pop_front() {
            None => self.reports.receive(timeout),
            early => Ok(early),
        }
    }

    fn explain(&mut self, broken: Broken) -> Sentence {
        let code = self.close().and_then(|status| status.code());
        let text = self.output.text();
        let last_line = text.lines().last().unwrap_or_default();
        let template = match (broken, code) {
            (Broken::OtherVersion, _) => N_(
                "The Smolder on {destination} is too different from this one. Install the same release on both.",
            ),
            (_, Some(NOT_FOUND)) => N_(
                "{destination} has no smolder command. Install it there, in the PATH or in ~/.local/bin.",
            ),
            (_, Some(UNKNOWN_SUBCOMMAND)) => N_(
                "The Smolder on {destination} is too old to record for another machine. Update it there.",
            ),
            (_, Some(SSH_FAILED)) => N_("ssh could not log in to {destination}. {cause}"),
            _ => N_("Smolder did not answer on {destination}. {cause}"),
        };
        Sentence::new(template).with("cause", last_line)
    }

    /// Waits for `ssh` and its last output. Gives its status if it has ended by itself.
    pub fn close(&mut self) -> Option<ExitStatus> {
        self.orders.close();
        let deadline = Instant::now() + EXIT_PATIENCE;
        while Instant::now() < deadline {
            if let Ok(Some(status)) = self.ssh.try_wait() {
                self.output.wait_for_end(EXIT_PATIENCE);
                return Some(status);
            }
            std::thread::sleep(POLL_INTERVAL / 4);
        }
        self.end_ssh();
        None
    }

    /// SIGTERM lets it turn the terminal's echo back on, if it is asking for a password.
    fn end_ssh(&mut self) {
        if let Ok(None) = self.ssh.try_wait() {
            let _ = kill_process(Pid::from_child(&self.ssh), Signal::TERM);
            std::thread::sleep(5 * POLL_INTERVAL);
            let _ = self.ssh.kill();
            let _ = self.ssh.wait();
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.close();
    }
}
