//! Runs a recording from a terminal: signals, warnings and the status line.

use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};
use smolder_analysis::text;
use smolder_model::{Warning, WarningKind};
use smolder_record::{Finished, Output, Phase, Recording, Settings, Status, Totals};

use crate::terminal::say;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
const CLEAR_LINE: &str = "\r\x1b[K";

/// Set by any of `signals`.
fn flag(signals: &[i32]) -> io::Result<Arc<AtomicBool>> {
    let flag = Arc::<AtomicBool>::default();
    for &signal in signals {
        signal_hook::flag::register(signal, flag.clone())?;
    }
    Ok(flag)
}

/// Set by the signals that end a recording.
pub fn stop_flag() -> io::Result<Arc<AtomicBool>> {
    // `nohup` ignores SIGHUP, for the command as much as for us.
    let ignores_hangup = smolder_record::ignored_signals().contains(&SIGHUP);
    flag(if ignores_hangup { &[SIGINT, SIGTERM] } else { &[SIGINT, SIGTERM, SIGHUP] })
}

/// Records until the recording ends or is interrupted. Snapshots are named after `path`.
pub fn record(settings: Settings, path: &Path) -> anyhow::Result<Finished> {
    Terminal::new(path)?.record(settings, "")
}

/// The signals and the messages of one recording, or of several in a row.
pub(super) struct Terminal<'a> {
    pub stop: Arc<AtomicBool>,
    snapshot: Arc<AtomicBool>,
    pause: Arc<AtomicBool>,
    /// Snapshots are named after it.
    path: &'a Path,
    reporter: Reporter,
}

impl<'a> Terminal<'a> {
    pub fn new(path: &'a Path) -> io::Result<Self> {
        // With this caught, a limit on file sizes is an error like a full disk.
        flag(&[SIGXFSZ])?;
        Ok(Self {
            stop: stop_flag()?,
            snapshot: flag(&[SIGUSR1])?,
            pause: flag(&[SIGUSR2])?,
            path,
            reporter: Reporter::default(),
        })
    }

    /// `what` follows the word "Recording".
    pub fn record(&mut self, settings: Settings, what: &str) -> anyhow::Result<Finished> {
        let Self { stop, snapshot, pause, path, reporter } = self;
        let until_interrupted = settings.command.is_none() && settings.duration.is_none();
        let machine = settings.ssh.as_ref().map(|it| format!(" on {it}")).unwrap_or_default();
        let recording = Recording::start(settings, stop)?;
        let mut status = recording.status();
        let hint = if until_interrupted { " Press Ctrl-C to stop." } else { "" };
        say(format_args!("Recording{what}{machine} with the {} sampler.{hint}", status.sampler));
        while status.phase != Phase::Over && !stop.load(Ordering::Relaxed) {
            if snapshot.swap(false, Ordering::Relaxed) {
                reporter.say(take_snapshot(&recording, path));
            }
            if pause.swap(false, Ordering::Relaxed) {
                reporter.say(toggle_pause(&recording));
            }
            reporter.warn(&status.warnings);
            reporter.show(&status);
            status = recording.wait(POLL_INTERVAL);
        }
        let finished = recording.stop();
        reporter.clear();
        reporter.warn(&finished.status.warnings);
        Ok(finished)
    }
}

/// The first of `NAME.1.smolder`, `NAME.2.smolder` and so on that is free.
fn snapshot_path(path: &Path) -> PathBuf {
    let is_ours = path.extension().is_some_and(|extension| extension == "smolder");
    let name = if is_ours { path.with_extension("") } else { path.into() };
    let mut numbered =
        (1u64..).map(|number| name.with_added_extension(format!("{number}.smolder")));
    numbered.find(|path| !path.exists()).unwrap_or_default()
}

/// It appears under its name only when it is whole, for scripts that wait for it.
fn take_snapshot(recording: &Recording, path: &Path) -> String {
    let path = snapshot_path(path);
    match recording.snapshot(Output::File { path: path.clone(), overwrite: false }).wait() {
        Ok(_) => format!("Wrote a snapshot to {}.", path.display()),
        Err(error) => format!("No snapshot was written. {error}"),
    }
}

fn toggle_pause(recording: &Recording) -> &'static str {
    if recording.status().phase == Phase::Recording {
        recording.pause();
        "Paused. Send SIGUSR2 again to resume."
    } else {
        recording.resume();
        "Resumed."
    }
}

/// Keeps messages and the status line out of each other's way.
#[derive(Default)]
struct Reporter {
    warnings_shown: HashSet<String>,
    line: String,
}

impl Reporter {
    fn clear(&mut self) {
        if !std::mem::take(&mut self.line).is_empty() {
            let _ = write!(io::stderr(), "{CLEAR_LINE}");
        }
    }

    fn say(&mut self, message: impl std::fmt::Display) {
        self.clear();
        say(message);
    }

    /// Shows the new warnings, except a failure, which the caller reports as its error.
    fn warn(&mut self, warnings: &[Warning]) {
        for warning in warnings.iter().filter(|warning| warning.kind != WarningKind::Failed) {
            if self.warnings_shown.insert(warning.text.clone()) {
                self.say(format_args!("warning: {warning}"));
            }
        }
    }

    fn show(&mut self, status: &Status) {
        if !io::stderr().is_terminal() {
            return;
        }
        let phase = match status.phase {
            Phase::Delayed => "Waiting",
            Phase::Paused => "Paused",
            Phase::Recording | Phase::Over => "Recording",
        };
        let seconds = status.elapsed().as_secs();
        let totals = status.totals;
        let line = format!(
            "{phase} {}:{:02}  {}  {}",
            seconds / 60,
            seconds % 60,
            amounts(totals),
            text::bytes(totals.bytes as f64),
        );
        if line != self.line {
            // The cursor goes back, so that the command's own output starts at the margin.
            let _ = io::stderr().write_all(format!("{CLEAR_LINE}{line}\r").as_bytes());
            self.line = line;
        }
    }
}

/// Such as `1,475 samples (2 lost) and 11,492 waits`.
pub(super) fn amounts(totals: Totals) -> String {
    let count = |count: u64| text::count(count as f64);
    let mut amounts = format!("{} samples", count(totals.samples));
    if totals.lost > 0 {
        amounts += &format!(" ({} lost)", count(totals.lost));
    }
    let mut others = vec![
        (totals.waits, "waits"),
        (totals.events, "event records"),
        (totals.allocations, "allocations"),
    ];
    others.retain(|(amount, _)| *amount > 0);
    for (index, (amount, what)) in others.iter().enumerate() {
        let separator = if index + 1 == others.len() { " and" } else { "," };
        amounts += &format!("{separator} {} {what}", count(*amount));
    }
    amounts
}
