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

pub(super) fn repeated_opens(view: &View) -> Vec<Finding> {
    let profile = view.profile();
    let mut uses: FxHashMap<_, FileFigures> = FxHashMap::default();
    for row in view.analysis().activity().file_uses(view.scope()) {
        let process = profile.threads[row.thread].process;
        let started = profile.processes[process].start;
        if started.is_some_and(|start| row.time < start.saturating_add(START_UP)) {
            uses.entry((process, row.path)).or_default().add(row);
        }
    }
    let times = |figures: &FileFigures| figures.opens.max(figures.not_found);
    let mut repeated = Vec::from_iter(uses.into_iter().filter(|((process, path), figures)| {
        let path = &profile.strings[*path];
        times(figures) >= MANY_TIMES
            && path.starts_with('/')
            && !LIVE_FILES.iter().any(|start| path.starts_with(start))
            && !is_overhead(profile, *process)
    }));
    repeated.sort_by_key(|(key, figures)| (Reverse(times(figures)), *key));

    let mut findings = Vec::new();
    let mut named = Vec::new();
    for ((process, path), figures) in repeated {
        if named.contains(&path) || named.len() == MOST_FINDINGS {
            continue;
        }
        named.push(path);
        let statement = if figures.not_found > figures.opens {
            N_(
                "As it started, `{process}` failed to find `{file}` {count} times, which took {time}.",
            )
        } else {
            N_("As it started, `{process}` opened `{file}` {count} times, and spent {time} on it.")
        };
        let statement = Sentence::new(statement)
            .with("process", view.analysis().process_name(process))
            .with("file", &profile.strings[path])
            .with("count", text::count(times(&figures) as f64))
            .with("time", text::duration(figures.total));
        let mut query = view.query().clone();
        query.selection.processes = Some(vec![process]);
        findings.push(Finding::new(FindingKind::RepeatedOpens, statement).see(Page::Files, query));
    }
    findings
}
