//! The views of what happened beside the samples.

pub(super) mod bus;
pub(super) mod calls;
pub(super) mod counters;
pub(super) mod critical_path;
pub(super) mod files;
pub(super) mod frames;
pub(super) mod locks;
pub(super) mod logs;
pub(super) mod marks;
pub(super) mod scheduler;

use std::io::Write;

use serde_json::{Value, json};
use smolder_analysis::activity::{Activity, Durations};
use smolder_analysis::{Scope, lost, text};
use smolder_model::{LossKind, Nanos};

use super::Report;
use crate::table::Column::{self, Number};
use crate::terminal;

const DURATION_COLUMNS: [Column; 4] =
    [Number("Total"), Number("Median"), Number("p99"), Number("Max")];

#[derive(clap::Args)]
pub struct Options {
    /// List only the marks, calls, files, D-Bus messages or logs that contain all these words
    #[arg(long = "match", value_name = "WORDS", default_value = "", hide_default_value = true)]
    pub words: String,
    /// A frame that takes longer than this is late [default: 16.67]
    #[arg(long, value_name = "MILLISECONDS", value_parser = budget)]
    pub frame_budget: Option<Nanos>,
}

fn budget(text: &str) -> Result<Nanos, &'static str> {
    let milliseconds = text.parse().ok().filter(|it: &f64| it.is_finite() && *it > 0.0);
    milliseconds.map(|it| (it * 1e6) as Nanos).ok_or("expected milliseconds, such as 8.33")
}

impl Report {
    fn activity(&self) -> &Activity {
        self.analysis.activity()
    }

    /// Says so if the recording has nothing for the view, or has lost some of it.
    fn scope_for(&self, recorded: usize, loss: Option<LossKind>, advice: &str) -> Scope {
        if recorded == 0 {
            terminal::say(format_args!("this recording has no {advice}"));
        }
        let scope = self.analysis.scope(&self.query.selection);
        if let Some(lost @ 1..) = loss.map(|kind| lost(self.profile(), &scope, kind)) {
            let lost = text::count(lost as f64);
            terminal::say(format_args!("{lost} events are missing, so the counts are too low"));
        }
        scope
    }

    fn write_json<T>(
        &self,
        out: &mut dyn Write,
        rows: impl IntoIterator<Item = T>,
        object: impl FnMut(T) -> Value,
    ) -> anyhow::Result<()> {
        Ok(crate::json::write_rows(out, rows.into_iter().take(self.limit()).map(object))?)
    }

    fn time_cell(&self, time: Nanos) -> String {
        format!("{:.6}", self.profile().seconds(time))
    }
}

pub(super) fn milliseconds(duration: Nanos) -> f64 {
    duration as f64 / 1e6
}

fn known_pid(pid: i32) -> Option<i32> {
    (pid > 0).then_some(pid)
}

fn count_cell(count: usize) -> String {
    if count == 0 { String::new() } else { text::count(count as f64) }
}

fn duration_cells(durations: Durations) -> [String; 4] {
    let Durations { count, total, median, p99, max, .. } = durations;
    [total, median, p99, max].map(|it| if count == 0 { String::new() } else { text::duration(it) })
}

/// Adds `total_ms` and the like to an object, each key after `prefix`.
fn with_durations(mut object: Value, prefix: &str, durations: Durations) -> Value {
    let Durations { count, total, min, median, p99, max } = durations;
    for (key, value) in
        [("total", total), ("min", min), ("median", median), ("p99", p99), ("max", max)]
    {
        object[format!("{prefix}{key}_ms")] = json!((count > 0).then(|| milliseconds(value)));
    }
    object
}
