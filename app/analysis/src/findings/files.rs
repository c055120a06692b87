//! The finding that a starting program goes back to one file over and over.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use smolder_model::{NANOS_PER_SECOND, Nanos};

use super::{Finding, FindingKind, Page};
use crate::activity::FileFigures;
use crate::{N_, Sentence, View, is_overhead, text};

/// A program counts as starting for this long.
const START_UP: Nanos = 10 * NANOS_PER_SECOND;
const MANY_TIMES: u64 = 100;
const MOST_FINDINGS: usize = 3;
/// Opening these again is how a program gets fresh values.
const LIVE_FILES: [&str; 2] = ["/proc/", "/sys/"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Attempt {
    Opened,
    NotFound,
}

pub(super) fn repeated_opens(view: &View) -> Vec<Finding> {
    let profile = view.profile();
    // How often, and the figures of only those system calls that did it.
    let mut uses: FxHashMap<_, (u64, FileFigures)> = FxHashMap::default();
    for row in view.analysis().activity().file_uses(view.scope()) {
        let process = profile.threads[row.thread].process;
        let started = profile.processes[process].start;
        if started.is_none_or(|start| row.time >= start.saturating_add(START_UP)) {
            continue;
        }
        for (attempt, count) in [(Attempt::Opened, row.opens), (Attempt::NotFound, row.not_found)] {
            if count > 0 {
                let (times, figures) = uses.entry((process, row.path, attempt)).or_default();
                *times = times.saturating_add(count);
                figures.add(row);
            }
        }
    }
    let mut repeated = Vec::from_iter(uses);
    repeated.retain(|&((process, path, _), (times, _))| {
        let path = &profile.strings[path];
        times >= MANY_TIMES
            && path.starts_with('/')
            && !LIVE_FILES.iter().any(|start| path.starts_with(start))
            && !is_overhead(profile, process)
    });
    repeated.sort_by_key(|&(key, (times, _))| (Reverse(times), key));

    let mut findings = Vec::new();
    let mut named = Vec::new();
    for ((process, path, attempt), (times, figures)) in repeated {
        if named.contains(&path) || named.len() == MOST_FINDINGS {
            continue;
        }
        named.push(path);
        let statement = match attempt {
            Attempt::Opened => {
                N_("As it started, `{process}` opened `{file}` {count} times, which took {spent}.")
            }
            Attempt::NotFound => N_(
                "As it started, `{process}` failed to find `{file}` {count} times, which took {spent}.",
            ),
        };
        // A row's time also holds its calls with another outcome.
        let spent = if figures.calls > times { N_("at most {time}") } else { "{time}" };
        let statement = Sentence::new(statement)
            .with_clause("spent", spent)
            .with("process", view.analysis().process_name(process))
            .with("file", &profile.strings[path])
            .with("count", text::count(times as f64))
            .with("time", text::duration(figures.total));
        let mut query = view.query().clone();
        query.selection.processes = Some(vec![process]);
        findings.push(Finding::new(FindingKind::RepeatedOpens, statement).see(Page::Files, query));
    }
    findings
}
