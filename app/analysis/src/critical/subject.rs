//! What a path explains, and where it ends.

use std::ops::Range;

use smolder_model::{Mark, Nanos, ProcessId, RECORDER_DETAIL, Snapshot, ThreadId};

use super::Threads;
use crate::{Analysis, Marks, Selection};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    /// An index into the recording's messages.
    Call(u32),
    Marks(Marks),
    /// Over these times, which are sorted and apart.
    Thread(ThreadId, Vec<Range<Nanos>>),
    /// From its start to its exit.
    Command(ProcessId),
}

impl Analysis {
    /// The selected call, marks or thread; or else the launched command; or else the first thread
    /// of the one selected process. Of several threads it is the one that ends last.
    pub fn subject(&self, selection: &Selection) -> Option<Subject> {
        let profile = &**self.profile();
        if let Some(call) = &selection.call {
            return Some(Subject::Call(call.call));
        }
        if let Some(marks) = selection.marks {
            return Some(Subject::Marks(marks));
        }
        if selection.threads.is_none()
            && let Some(command) = launched_command(profile)
        {
            return Some(Subject::Command(command));
        }
        let scope = self.scope(selection);
        let is_alive = |&id: &ThreadId| {
            let life = life(profile, id);
            scope.has_thread(id) && scope.overlaps(life.start, life.end.saturating_sub(life.start))
        };
        let chosen = Vec::from_iter(profile.threads.ids().filter(is_alive));
        let pid = |id: ThreadId| profile.process_of(id).pid;
        if selection.threads.is_none() && chosen.iter().any(|&id| pid(id) != pid(chosen[0])) {
            return None;
        }
        let is_first = |id: ThreadId| profile.threads[id].tid == pid(id);
        let thread = *chosen.iter().max_by_key(|&&id| (is_first(id), life(profile, id).end))?;
        let rows =
            chosen.iter().filter(|&&id| profile.threads[id].tid == profile.threads[thread].tid);
        let start = rows.map(|&id| life(profile, id).start).min()?;
        let end = life(profile, thread).end;
        let ranges = scope.ranges_within(start..end).iter();
        Some(Subject::Thread(
            thread,
            ranges.map(|it| it.start.max(start)..it.end.min(end)).collect(),
        ))
    }
}

impl Subject {
    /// Each time to explain, with the thread at its end. They are sorted and apart. A call's path
    /// starts from its reply instead.
    pub(super) fn spans(&self, analysis: &Analysis, threads: &Threads) -> Vec<(i32, Range<Nanos>)> {
        let profile = &**analysis.profile();
        match self {
            Self::Call(_) => Vec::new(),
            Self::Thread(thread, spans) => {
                spans.iter().map(|span| (profile.threads[*thread].tid, span.clone())).collect()
            }
            Self::Command(id) => {
                let command = &profile.processes[*id];
                let images = profile.processes.iter().filter(|image| image.pid == command.pid);
                let mut end = command.end;
                for image in images.filter(|image| image.start > command.start) {
                    if image.start == end {
                        end = image.end;
                    }
                }
                let span = within(profile, command.start, end);
                let last = threads.of_process(command.pid, span.end).max_by_key(|&id| {
                    (life(profile, id).end.min(span.end), profile.threads[id].tid == command.pid)
                });
                // Other threads end a moment after the one that called `exit`.
                let main_end =
                    threads.before(command.pid, span.end).map(|(_, id)| life(profile, id).end);
                let outlived = main_end.is_some_and(|end| span.end.saturating_sub(end) > EXIT_TIME);
                let tid =
                    last.filter(|_| outlived).map_or(command.pid, |id| profile.threads[id].tid);
                vec![(tid, span)]
            }
            Self::Marks(marks) => {
                let mut spans: Vec<(i32, Range<Nanos>)> = Vec::new();
                for mark in marks.rows(profile) {
                    let end = mark.time.saturating_add(mark.duration);
                    let mut span = within(profile, Some(mark.time), Some(end));
                    span.start = spans.last().map_or(span.start, |last| span.start.max(last.1.end));
                    if let Some(tid) = marking_thread(profile, threads, mark, &span)
                        && !span.is_empty()
                    {
                        spans.push((tid, span));
                    }
                }
                spans
            }
        }
    }
}

/// The longest that a process takes to end its other threads.
const EXIT_TIME: Nanos = 20_000_000;

/// A mark has only a pid. Its thread is one that ran at both its ends, and the first one if in doubt.
fn marking_thread(
    profile: &Snapshot,
    threads: &Threads,
    mark: &Mark,
    span: &Range<Nanos>,
) -> Option<i32> {
    let fit = |&id: &ThreadId| {
        let idle = |time: Nanos| time.saturating_sub(threads.last_active(id, time));
        (idle(span.end), idle(span.start) > 0, profile.threads[id].tid != mark.pid)
    };
    threads.of_process(mark.pid, span.end).min_by_key(fit).map(|id| profile.threads[id].tid)
}

fn life(profile: &Snapshot, thread: ThreadId) -> Range<Nanos> {
    within(profile, profile.threads[thread].start, profile.threads[thread].end)
}

fn within(profile: &Snapshot, start: Option<Nanos>, end: Option<Nanos>) -> Range<Nanos> {
    let start = start.map_or(profile.start, |start| start.max(profile.start));
    start..end.map_or(profile.end, |end| end.min(profile.end)).max(start)
}

/// The first program to start, of those that the recorder can have started.
pub(crate) fn launched_command(profile: &Snapshot) -> Option<ProcessId> {
    let detail = |key: &str| profile.details.iter().find(|detail| detail.key == key);
    detail("Command")?;
    let recorder: Option<i32> = detail(RECORDER_DETAIL).and_then(|it| it.value.parse().ok());
    let started = profile.processes.entries().filter(|(_, process)| {
        process.start.is_some() && recorder.is_none_or(|pid| process.parent_pid == pid)
    });
    started.min_by_key(|(_, process)| process.start).map(|(id, _)| id)
}
