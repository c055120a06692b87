//! `top` off a terminal: one table for each second.

use std::io::{self, Write};
use std::ops::Range;
use std::time::Duration;

use smolder_analysis::text;
use smolder_model::{NANOS_PER_SECOND, Nanos, Warning, WarningKind};

use super::figures::{Figures, Subject};
use super::layout::summary;
use super::watch::{Reading, Watch};
use crate::table::Column::{Number, Text};
use crate::table::{Table, row_limit};
use crate::terminal::{self, say};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// A shorter rest of the recording goes into the table before it.
const SHORTEST_TABLE: Nanos = NANOS_PER_SECOND / 4;
const NAMED_PROCESSES: usize = 5;

pub struct Tables {
    limit: usize,
    written_until: Nanos,
    warnings_shown: usize,
}

impl Tables {
    pub fn new(limit: usize) -> Self {
        Self { limit: row_limit(Some(limit), false), written_until: Nanos::MIN, warnings_shown: 0 }
    }

    pub fn follow(&mut self, watch: &Watch) -> io::Result<()> {
        while let Some(status) = watch.status(POLL_INTERVAL) {
            self.warn(&status.warnings);
            if watch.live.complete_until() >= self.written_until + NANOS_PER_SECOND {
                let reading = watch.read();
                self.write_seconds(&reading, reading.span.end)?;
            }
        }
        Ok(())
    }

    /// For the last reading of a recording that has been followed.
    pub fn write_rest(&mut self, reading: &Reading) -> io::Result<()> {
        self.write_seconds(reading, reading.span.end - SHORTEST_TABLE)?;
        self.write(reading, self.written_until..reading.span.end)
    }

    /// Seconds that are gone, because the reader held us up, are left out.
    fn write_seconds(&mut self, reading: &Reading, end: Nanos) -> io::Result<()> {
        self.written_until = self.written_until.max(reading.span.start);
        while self.written_until + NANOS_PER_SECOND <= end {
            self.write(reading, self.written_until..self.written_until + NANOS_PER_SECOND)?;
        }
        Ok(())
    }

    pub fn write(&mut self, reading: &Reading, span: Range<Nanos>) -> io::Result<()> {
        self.written_until = span.end;
        let figures = Figures::new(&reading.analysis, span, None);
        let mut out = terminal::stdout();
        writeln!(out, "{}", terminal::safe(&heading(&figures)))?;

        let columns =
            [Number("Self"), Number("Total"), Number("Samples"), Text("Library"), Text("Function")];
        let percent = |samples| text::percent(figures.share(samples));
        let table = Table::new(&columns).rows(figures.functions().rows, self.limit, |row| {
            let own = row.own.unwrap_or(0.0);
            let Subject::Function { name, library } = row.subject else { return Vec::new() };
            vec![percent(own), percent(row.total), text::count(own), library, name]
        });
        table.write(&mut out)?;
        writeln!(out)?;
        out.flush()
    }

    /// Shows the new warnings, except a failure, which the caller reports as its error.
    pub fn warn(&mut self, warnings: &[Warning]) {
        let new = warnings.iter().skip(self.warnings_shown);
        for warning in new.filter(|warning| warning.kind != WarningKind::Failed) {
            say(format_args!("warning: {warning}"));
        }
        self.warnings_shown = warnings.len();
    }
}

/// Such as `999 samples in 1.00 s, 100.0% of a CPU: mill (42) 100.0%`.
fn heading(figures: &Figures) -> String {
    let mut heading = summary(figures);
    for (index, row) in figures.processes().rows.iter().take(NAMED_PROCESSES).enumerate() {
        if let Subject::Process { pid, name } = &row.subject {
            let separator = if index == 0 { ':' } else { ',' };
            let share = text::percent(figures.cpus(row.total));
            heading += &format!("{separator} {name} ({pid}) {share}");
        }
    }
    heading
}
