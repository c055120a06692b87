//! The journal, through `journalctl`, which shows a user just what that user may read.

use std::io::Read;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, UNIX_EPOCH};

use serde_json::Value;
use smolder_model::{Log, Nanos, Severity, Warning, WarningKind};
use smolder_protocol::own_clock_offset;

use super::feed::{Failure, Feed, LONG_REST, Sink};
use crate::owner::{BatchHandler, BatchSender};
use crate::state::{State, now};

const FIELDS: &str = "--output-fields=MESSAGE,PRIORITY,GLIB_DOMAIN,SYSLOG_IDENTIFIER,_COMM,_PID,\
                      _SOURCE_REALTIME_TIMESTAMP";
const MAX_MESSAGE: usize = 16 * 1024;
/// Read at one go, so that a flood cannot keep the recording from stopping.
const MAX_BATCH: u64 = 4 << 20;

#[derive(Default)]
pub(super) struct Journal {
    follower: Option<Child>,
    /// The start of a line whose end has not come yet.
    unread: Vec<u8>,
    /// Of the last entry that was seen.
    cursor: Option<String>,
    start: Nanos,
    entries: BatchSender<LogWriter>,
}

struct Entry {
    time: Nanos,
    pid: i32,
    severity: Severity,
    domain: String,
    message: String,
}

#[derive(Default)]
struct LogWriter;

impl BatchHandler for LogWriter {
    type Batch = Vec<Entry>;

    fn handle(&mut self, entries: Vec<Entry>, state: &mut State) {
        for Entry { time, pid, severity, domain, message } in entries {
            let domain = state.builder.string(&domain);
            let message = state.builder.string(&message);
            state.builder.add(Log { time, pid, severity, domain, message });
        }
    }
}

impl Feed for Journal {
    fn subject(&self) -> String {
        "The journal".into()
    }

    fn open(&mut self, sink: &Sink) -> Result<Option<OwnedFd>, Failure> {
        self.start = now();
        // With JSON as its output, journalctl would not say what it cannot read.
        let last = journalctl().args(["--lines=1", "--show-cursor"]).output();
        let last = last.map_err(|error| format!("journalctl could not be run ({error})"))?;
        let remarks = String::from_utf8_lossy(&last.stderr);
        let output = String::from_utf8_lossy(&last.stdout);
        self.cursor =
            output.lines().last().and_then(|line| line.strip_prefix("-- cursor: ")).map(Into::into);
        if self.cursor.is_none() && !remarks.is_empty() {
            return Err(
                format!("journalctl says: {}", remarks.lines().last().unwrap_or_default()).into()
            );
        }
        if remarks.contains("not seeing messages") {
            sink.owner.warn(Warning::new(
                WarningKind::Incomplete,
                "Only your own part of the journal was recorded. Members of the group \
                 systemd-journal can read all of it.",
            ));
        }

        let mut command = self.onward();
        let follower =
            self.follower.insert(command.arg("--follow").stdout(Stdio::piped()).spawn()?);
        let output = follower.stdout.as_ref().ok_or("journalctl has no output")?;
        rustix::io::ioctl_fionbio(output, true)?;
        Ok(Some(output.as_fd().try_clone_to_owned()?))
    }

    fn collect(&mut self, sink: &Sink) -> Duration {
        if let Some(output) = self.follower.as_mut().and_then(|follower| follower.stdout.as_mut()) {
            // It ends with an error when the pipe is empty, and keeps what it has read.
            let _ = output.take(MAX_BATCH).read_to_end(&mut self.unread);
        }
        if let Some(end) = self.unread.iter().rposition(|&byte| byte == b'\n') {
            let lines: Vec<u8> = self.unread.drain(..=end).collect();
            self.add_lines(&lines, sink);
        }
        LONG_REST
    }

    /// The follower lags, so another run fetches the last entries.
    fn close(&mut self, sink: &Sink) {
        self.collect(sink);
        self.end_follower();
        if let Ok(rest) = self.onward().output() {
            self.add_lines(&rest.stdout, sink);
        }
    }
}

impl Journal {
    fn onward(&self) -> Command {
        let mut command = journalctl();
        command.args(["--no-tail", "--all", "--output=json", FIELDS]).stderr(Stdio::null());
        command.args(self.cursor.as_ref().map(|cursor| format!("--after-cursor={cursor}")));
        command
    }

    fn add_lines(&mut self, lines: &[u8], sink: &Sink) {
        let mut entries = Vec::new();
        for line in lines.split(|&byte| byte == b'\n') {
            let Ok(entry) = serde_json::from_slice::<Value>(line) else { continue };
            self.cursor = text(&entry, "__CURSOR").or(self.cursor.take());
            if let Some(time) = time(&entry)
                && time >= self.start
                && !sink.pauses.contain(time)
            {
                entries.push(parse_entry(&entry, time));
            }
        }
        self.entries.send(entries, &sink.owner);
    }

    fn end_follower(&mut self) {
        if let Some(mut follower) = self.follower.take() {
            let _ = follower.kill();
            let _ = follower.wait();
        }
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.end_follower();
    }
}

/// It gets a process group of its own, out of reach of the Ctrl-C that ends the recording.
fn journalctl() -> Command {
    let mut command = Command::new("journalctl");
    command.arg("--boot").env("LC_ALL", "C");
    command.env("SYSTEMD_COLORS", "0").stdin(Stdio::null()).process_group(0);
    command
}

/// When it was sent. The journal has only the wall clock for that, beside both clocks for when it
/// was received.
fn time(entry: &Value) -> Option<Nanos> {
    let micros = |field| text(entry, field)?.parse::<Nanos>().ok();
    let in_transit =
        || micros("__REALTIME_TIMESTAMP")?.checked_sub(micros("_SOURCE_REALTIME_TIMESTAMP")?);
    let in_transit = in_transit().filter(|micros| (0..60_000_000).contains(micros)).unwrap_or(0);
    let received = if own_clock_offset() == 0 {
        micros("__MONOTONIC_TIMESTAMP")?
    } else {
        // journald may be in our time namespace or outside it, but all have one wall clock.
        let wall_clock = UNIX_EPOCH.elapsed().ok()?.as_micros() as Nanos;
        micros("__REALTIME_TIMESTAMP")?.checked_sub(wall_clock - now() / 1000)?
    };
    received.checked_sub(in_transit)?.checked_mul(1000)
}

fn parse_entry(entry: &Value, time: Nanos) -> Entry {
    let number = |field| text(entry, field)?.parse::<i32>().ok();
    let severity = match number("PRIORITY") {
        Some(..=2) => Severity::Critical,
        Some(3) => Severity::Error,
        Some(4) => Severity::Warning,
        Some(5) => Severity::Message,
        Some(7..) => Severity::Debug,
        Some(6) | None => Severity::Info,
    };
    let domain =
        ["GLIB_DOMAIN", "SYSLOG_IDENTIFIER", "_COMM"].iter().find_map(|field| text(entry, field));
    let mut message = text(entry, "MESSAGE").unwrap_or_default();
    message.truncate(message.floor_char_boundary(MAX_MESSAGE));
    let pid = number("_PID").unwrap_or(0);
    Entry { time, pid, severity, domain: domain.unwrap_or_default(), message }
}

/// A value is text, a list of bytes if it is not printable, or a list of values if it was repeated.
fn text(entry: &Value, field: &str) -> Option<String> {
    let mut value = entry.get(field)?;
    if let Some(first) = value.get(0).filter(|first| !first.is_number()) {
        value = first;
    }
    if let Some(numbers) = value.as_array() {
        let bytes: Vec<u8> = numbers.iter().filter_map(|byte| Some(byte.as_u64()? as u8)).collect();
        return Some(String::from_utf8_lossy(&bytes).into());
    }
    value.as_str().map(Into::into)
}
