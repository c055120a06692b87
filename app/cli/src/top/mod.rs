//! `smolder top`: the last seconds of a recording that is never saved.

mod explorer;
mod figures;
mod layout;
mod plain;
mod screen;
mod tty;
mod watch;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::bail;
use smolder_record::{Ending, Settings, Streams};

use crate::moment::duration;
use crate::record::{SamplingArgs, TargetArgs, end_command};
use crate::terminal::say;
use plain::Tables;
use tty::Tty;
use watch::Watch;

/// How many of a command's last lines are shown once the screen is gone.
const OUTPUT_LINES: usize = 20;

#[derive(clap::Args)]
#[command(after_help = "\
On a terminal, the screen shows the last five seconds. The arrows select, Enter opens a process or \
a function's callers and callees, Esc goes back, Tab moves to the next list, s sorts by self or \
total, Space holds the screen still and q quits. Elsewhere, one plain table is written each second.")]
pub struct Args {
    /// Stop after this long
    #[arg(short, long, value_name = "SECONDS", value_parser = duration)]
    duration: Option<Duration>,
    /// The most rows of a plain table; 0 shows all
    #[arg(short = 'n', long, value_name = "ROWS", default_value_t = 15)]
    limit: usize,
    /// Leave the command running at the end, instead of sending it SIGTERM
    #[arg(long, requires = "command")]
    leave_running: bool,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    sampling: SamplingArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    smolder_record::keep_little_free_memory();
    let has_screen = Tty::is_available();
    let mut settings =
        Settings { duration: args.duration, counters: false, marks: false, ..Settings::default() };
    args.target.apply(&mut settings);
    args.sampling.apply(&mut settings);
    if has_screen && let Some(command) = &mut settings.command {
        command.streams = Streams::Captured;
    }

    let watch = Watch::start(settings)?;
    let mut tables = Tables::new(args.limit);
    let shown = if has_screen { screen::run(&watch) } else { tables.follow(&watch) };
    let (last, finished) = watch.stop();
    if let Some(command) = finished.command.as_ref().filter(|_| has_screen) {
        repeat_output(&command.output().text());
    }
    let shown = shown.and_then(|()| {
        if has_screen { tables.write(&last, last.span.clone()) } else { tables.write_rest(&last) }
    });
    tables.warn(&finished.status.warnings);
    let status = finished.command.map_or(0, |command| end_command(&command, args.leave_running));
    shown?;
    if let Ending::Failed(reason) = finished.ending {
        bail!(reason);
    }
    Ok(ExitCode::from(status))
}

fn repeat_output(output: &str) {
    let skipped = output.lines().count().saturating_sub(OUTPUT_LINES);
    let lines = Vec::from_iter(output.lines().skip(skipped));
    if !lines.is_empty() {
        say(format_args!("The command's last output:\n{}", lines.join("\n").replace('\t', " ")));
    }
}
