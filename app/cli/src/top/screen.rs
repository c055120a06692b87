//! `top` on a terminal.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGCONT, SIGTSTP};
use smolder_analysis::text;
use smolder_record::Status;

use super::explorer::Explorer;
use super::layout::{self, Remarks};
use super::tty::{Key, Size, Tty};
use super::watch::Watch;

const REFRESH_INTERVAL: Duration = Duration::from_secs(1);
/// How soon a new size, or the end of the recording, is noticed.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub fn run(watch: &Watch) -> io::Result<()> {
    let is_suspended = Arc::<AtomicBool>::default();
    let is_continued = Arc::<AtomicBool>::default();
    signal_hook::flag::register(SIGTSTP, is_suspended.clone())?;
    signal_hook::flag::register(SIGCONT, is_continued.clone())?;

    let mut tty = Tty::enter()?;
    let mut explorer = Explorer::new(watch.read());
    let mut due = Instant::now() + REFRESH_INTERVAL;
    let mut is_paused = false;
    // `None` when the screen is out of date.
    let mut drawn: Option<Size> = None;
    while let Some(status) = watch.status(Duration::ZERO) {
        if is_suspended.swap(false, Ordering::Relaxed) {
            drop(tty);
            signal_hook::low_level::emulate_default_handler(SIGTSTP)?;
            tty = Tty::enter()?;
        }
        if is_continued.swap(false, Ordering::Relaxed) {
            drawn = None;
        }
        if !is_paused && Instant::now() >= due {
            due = Instant::now() + REFRESH_INTERVAL;
            explorer.update(watch.read());
            drawn = None;
        }
        let size = tty.size();
        if drawn.replace(size) != Some(size) {
            tty.draw(&layout::lines(&explorer, &remarks(watch, &status, is_paused), size))?;
        }
        for key in tty.keys(POLL_INTERVAL) {
            match key {
                Key::Quit => return Ok(()),
                Key::Pause => is_paused = !is_paused,
                key => explorer.press(key),
            }
            drawn = None;
        }
    }
    Ok(())
}

fn remarks(watch: &Watch, status: &Status, is_paused: bool) -> Remarks {
    let seconds = status.elapsed().as_secs();
    let clock = format!("Live {}:{:02}", seconds / 60, seconds % 60);
    let mut notes = Vec::new();
    let output = watch.recording.command().map(|command| command.output().text());
    if let Some(line) = output.as_deref().and_then(|output| output.lines().last()) {
        notes.push(format!("Output: {}", line.replace('\t', " ")));
    }
    if status.totals.lost > 0 {
        notes.push(format!("{} samples were lost so far.", text::count(status.totals.lost as f64)));
    }
    notes.extend(status.warnings.last().map(|warning| format!("Warning: {warning}")));
    Remarks { state: if is_paused { "Paused".into() } else { clock }, notes }
}
