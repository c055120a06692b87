//! `smolder record --repeat`.

use std::path::Path;
use std::sync::atomic::Ordering;

use anyhow::bail;
use smolder_analysis::text;
use smolder_record::{Ending, Output, RepeatedOutput, Settings, Streams, Totals};

use super::ending::end_command;
use super::session::{Terminal, amounts};
use crate::terminal::say;

/// Gives the command's status. A run that is unlike the first ends the series, and is left out.
pub fn record(
    mut settings: Settings,
    count: usize,
    name: &str,
    snapshot_name: &Path,
) -> anyhow::Result<u8> {
    let mut terminal = Terminal::new(snapshot_name)?;
    let output = std::mem::replace(&mut settings.output, Output::Memory);
    if let Some(command) = settings.command.as_mut().filter(|_| output == Output::Stdout) {
        command.streams = Streams::Diverted;
    }
    let mut file = RepeatedOutput::new(&output, &terminal.stop)?;
    let mut series = Series::default();
    let outcome = series.record(&settings, count, &mut terminal, &mut file);
    let size = file.finish();
    if let (Ok(size), 1..) = (&size, series.runs) {
        say(format_args!(
            "Recorded {} in {} of {count} runs to {name} ({}).",
            amounts(series.totals),
            series.runs,
            text::bytes(*size as f64),
        ));
    }
    let status = outcome?;
    size?;
    Ok(status)
}

#[derive(Default)]
struct Series {
    runs: usize,
    totals: Totals,
}

impl Series {
    fn record(
        &mut self,
        settings: &Settings,
        count: usize,
        terminal: &mut Terminal,
        file: &mut RepeatedOutput,
    ) -> anyhow::Result<u8> {
        let mut first_status = None;
        for run in 1..=count {
            if run > 1 && terminal.stop.load(Ordering::Relaxed) {
                break;
            }
            let finished = terminal.record(settings.clone(), &format!(" run {run} of {count}"))?;
            let status = finished.command.as_ref().map_or(0, |it| end_command(it, false));
            let is_whole = matches!(finished.ending, Ending::TargetExited | Ending::Duration)
                && !terminal.stop.load(Ordering::Relaxed);
            let is_alike = *first_status.get_or_insert(status) == status;
            if run == 1 || (is_whole && is_alike) {
                file.add(finished.file)?;
                self.runs += 1;
                self.totals = self.totals + finished.status.totals;
            } else if is_whole {
                say(format_args!(
                    "Run {run} ended with status {status}, unlike the first, so it is left out."
                ));
            } else {
                say(format_args!("Run {run} was cut short, so it is left out."));
            }
            match finished.ending {
                Ending::Failed(reason) => bail!(reason),
                Ending::MemoryLimit => bail!("run {run} does not fit in memory; lower the --rate"),
                _ if !is_whole || !is_alike => return Ok(status),
                _ => {}
            }
        }
        Ok(first_status.unwrap_or(0))
    }
}
