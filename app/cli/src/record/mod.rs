//! `smolder record`.

mod args;
mod common_args;
mod session;

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::bail;
use smolder_analysis::text;
use smolder_record::{Ending, Launched, Output};

use crate::terminal::say;
pub use args::{Args, seconds};
pub use common_args::{SamplingArgs, TargetArgs};
pub use session::{record, stop_flag};

/// After Ctrl-C, which the command gets too, how long it has to end in its own way.
const OWN_EXIT: Duration = Duration::from_millis(300);
const EXIT_AFTER_SIGTERM: Duration = Duration::from_secs(5);
const DEFAULT_FILE: &str = "capture.smolder";
const NAMES_OF_STDOUT: [&str; 4] = ["-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"];

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    smolder_unwind::keep_little_free_memory();
    let path = args.output.clone().unwrap_or_else(|| default_path(args.force));
    let leave_running = args.leave_running;
    let is_stdout = NAMES_OF_STDOUT.iter().any(|name| path == Path::new(name));
    let (output, name) = if is_stdout {
        (Output::Stdout, "standard output".into())
    } else {
        (Output::File { path: path.clone(), overwrite: args.force }, path.display().to_string())
    };
    let is_stream = is_stdout || (path.exists() && !path.is_file());
    let snapshot_name = if is_stream { Path::new(DEFAULT_FILE) } else { &path };
    let finished = record(args.into_settings(output), snapshot_name)?;
    let totals = finished.status.totals;
    say(format_args!(
        "Recorded {} in {:.1} s with the {} sampler to {name} ({}).",
        session::amounts(totals),
        finished.status.elapsed().as_secs_f64(),
        finished.status.sampler,
        text::bytes(totals.bytes as f64),
    ));
    if let Some(unsampled) = finished.status.unsampled {
        say(format_args!(
            "{} of CPU time has no samples, which is {} of what the kernel charged.",
            text::duration(unsampled.time),
            text::percent(unsampled.share),
        ));
    }
    let status = finished.command.map_or(0, |command| end_command(&command, leave_running));
    smolder_unwind::finish_caching_tables();
    if let Ending::Failed(reason) = finished.ending {
        bail!(reason);
    }
    Ok(ExitCode::from(status))
}

fn default_path(force: bool) -> PathBuf {
    let mut path = PathBuf::from(DEFAULT_FILE);
    for number in 2u64.. {
        if force || !path.exists() {
            break;
        }
        path = format!("capture-{number}.smolder").into();
    }
    path
}

/// The command's status as a shell reports it, or 0 if it did not end by itself.
pub fn end_command(command: &Launched, leave_running: bool) -> u8 {
    if let Some(status) = command.wait(OWN_EXIT) {
        return status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8;
    }
    if !leave_running {
        say("The recording ended before the command did, so the command was sent SIGTERM.");
        command.terminate();
    }
    if leave_running || command.wait(EXIT_AFTER_SIGTERM).is_none() {
        say(format_args!("The command is still running, as process {}.", command.pid()));
    }
    0
}
