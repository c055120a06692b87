//! `smolder record`.

mod args;
mod common_args;
mod ending;
mod repeat;
mod session;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::bail;
use smolder_analysis::text;
use smolder_record::{Ending, Output};

use crate::terminal::say;
pub use args::Args;
pub use common_args::{SamplingArgs, TargetArgs};
pub use ending::end_command;
pub use session::{record, stop_flag};

const DEFAULT_FILE: &str = "capture.smolder";
const NAMES_OF_STDOUT: [&str; 4] = ["-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"];

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    smolder_record::keep_little_free_memory();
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
    if let Some(count) = args.repeat {
        let status = repeat::record(args.into_settings(output), count.into(), &name, snapshot_name);
        return status.map(ExitCode::from);
    }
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

/// Records for the `smolder` at the other end of standard input and output.
pub fn serve() -> anyhow::Result<ExitCode> {
    smolder_record::keep_little_free_memory();
    smolder_record::serve(&*stop_flag()?)?;
    Ok(ExitCode::SUCCESS)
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
