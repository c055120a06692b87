//! The time, calls and bytes of each file, socket and pipe.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use smolder_model::{FileUse, Nanos, ProcessId, StringId};

use super::{Activity, Search};
use crate::Scope;

/// A sum of [`FileUse`] rows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FileFigures {
    pub calls: u64,
    pub opens: u64,
    pub not_found: u64,
    /// With those that did not find it.
    pub errors: u64,
    pub bytes_read: u64,
    pub bytes_written: u64,
    pub total: Nanos,
    pub max: Nanos,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileSummary {
    pub path: StringId,
    pub figures: FileFigures,
    /// By the system call's name. The most time comes first, here and below.
    pub by_call: Vec<(StringId, FileFigures)>,
    pub by_process: Vec<(ProcessId, FileFigures)>,
    /// The slowest of its calls that were kept, as an index into the recording's calls.
    pub slowest: Option<usize>,
}

impl FileFigures {
    pub(crate) fn add(&mut self, row: &FileUse) {
        self.calls = self.calls.saturating_add(row.count);
        self.opens = self.opens.saturating_add(row.opens);
        self.not_found = self.not_found.saturating_add(row.not_found);
        self.errors = self.errors.saturating_add(row.not_found).saturating_add(row.other_errors);
        self.bytes_read = self.bytes_read.saturating_add(row.bytes_read);
        self.bytes_written = self.bytes_written.saturating_add(row.bytes_written);
        self.total = self.total.saturating_add(row.total);
        self.max = self.max.max(row.max);
    }
}

impl Activity {
    /// A row that reaches into the selected time counts wholly.
    pub(crate) fn file_uses<'a>(&'a self, scope: &'a Scope) -> impl Iterator<Item = &'a FileUse> {
        let rows = self.profile.tables.file_uses.iter();
        rows.filter(|row| scope.has_thread(row.thread) && scope.overlaps(row.time, row.duration))
    }

    /// Whether the figures include some calls from outside the selected time.
    pub fn are_file_sums_cut(&self, scope: &Scope) -> bool {
        let span = |row: &FileUse| row.time..row.time.saturating_add(row.duration);
        self.file_uses(scope).any(|row| !scope.covers(span(row)))
    }

    /// The files whose paths match `query`. The most time comes first.
    pub fn file_summaries(&self, scope: &Scope, query: &str) -> Vec<FileSummary> {
        let profile = &*self.profile;
        let mut search = Search::new(&profile.strings, query);
        let mut files: FxHashMap<StringId, FileSummary> = FxHashMap::default();
        let mut by_call: FxHashMap<_, FileFigures> = FxHashMap::default();
        let mut by_process: FxHashMap<_, FileFigures> = FxHashMap::default();
        for row in self.file_uses(scope).filter(|row| search.matches(&[row.path])) {
            files.entry(row.path).or_default().figures.add(row);
            by_call.entry((row.path, row.call)).or_default().add(row);
            by_process.entry((row.path, profile.threads[row.thread].process)).or_default().add(row);
        }
        for ((path, call), figures) in by_call {
            files.entry(path).or_default().by_call.push((call, figures));
        }
        for ((path, process), figures) in by_process {
            files.entry(path).or_default().by_process.push((process, figures));
        }
        let calls = &profile.tables.calls;
        for (index, call) in calls.iter().enumerate() {
            if let Some(file) = files.get_mut(&call.file)
                && scope.has_thread(call.thread)
                && scope.overlaps(call.time, call.duration)
                && file.slowest.is_none_or(|slowest| calls[slowest].duration < call.duration)
            {
                file.slowest = Some(index);
            }
        }
        let mut files =
            Vec::from_iter(files.into_iter().map(|(path, file)| FileSummary { path, ..file }));
        for file in &mut files {
            file.by_call.sort_by_key(|(call, figures)| (Reverse(figures.total), *call));
            file.by_process.sort_by_key(|(process, figures)| (Reverse(figures.total), *process));
        }
        files.sort_by_key(|file| (Reverse(file.figures.total), file.path));
        files
    }

    /// The system calls that took at least a twentieth of its time, such as `fsync 90%, write 8%`.
    pub fn describe_file_calls(&self, file: &FileSummary) -> String {
        let share = |(call, figures): &(StringId, FileFigures)| {
            (&self.profile.strings[*call], figures.total as f64)
        };
        let calls = Vec::from_iter(file.by_call.iter().map(share));
        crate::describe_reasons(&calls, file.figures.total as f64, str::to_owned)
    }
}
