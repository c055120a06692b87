//! What a path explains, and where it ends.

use std::ops::Range;

use smolder_model::{Nanos, ProcessId, RECORDER_DETAIL, Snapshot, ThreadId};

use super::Threads;
use crate::{Analysis, Marks, Selection};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    /// An index into the recording's messages.
    Call(u32),
    Marks(Marks),
    /// Over these times, which are sorted and apart.
    Thread(ThreadId, Vec<Range<Nanos>>),
    /// From its start to its exit, of which only these times are kept.
    Command(ProcessId, Vec<Range<Nanos>>),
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
        let scope = self.scope(selection);
        if selection.threads.is_none()
            && let Some(command) = launched_command(profile)
        {
            return Some(Subject::Command(command, scope.ranges().into()));
        }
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
    /// The times that are kept of the path, if not all of it is.
    pub(super) fn selected_times(&self) -> Option<&[Range<Nanos>]> {
        match self {
            Self::Thread(_, spans) | Self::Command(_, spans) => Some(spans),
            Self::Call(_) | Self::Marks(_) => None,
        }
    }

    /// Whether `length` is that of a mere part of the subject's life.
    pub(super) fn is_cut_to(&self, length: Nanos, profile: &Snapshot) -> bool {
        match self {
            Self::Call(_) | Self::Marks(_) => false,
            Self::Command(_, spans) => {
                !spans.iter().any(|span| span.start <= profile.start && profile.end <= span.end)
            }
            Self::Thread(thread, _) => {
                let row = &profile.threads[*thread];
                row.start.zip(row.end).is_none_or(|(start, end)| length < end.saturating_sub(start))
            }
        }
    }

    /// Each time to explain, with the thread at its end. They are sorted and apart. A call's path
    /// starts from its reply instead.
    pub(super) fn spans(&self, analysis: &Analysis, threads: &Threads) -> Vec<(i32, Range<Nanos>)> {
        let profile = &**analysis.profile();
        match self {
            Self::Call(_) => Vec::new(),
            Self::Thread(thread, spans) => {
                let mut walked: Vec<(i32, Range<Nanos>)> = Vec::new();
                for span in spans {
                    // Only the end of a wait says what it was for.
                    let wait = analysis.waits().at(*thread, span.end.saturating_sub(1));
                    let end = wait.map_or(span.end, |wait| wait.end().max(span.end));
                    match walked.last_mut().filter(|(_, last)| last.end > span.start) {
                        Some((_, last)) => last.end = last.end.max(end),
                        None => walked.push((profile.threads[*thread].tid, span.start..end)),
                    }
                }
                walked
            }
            Self::Command(first, _) => {
                let later_runs = profile.runs().iter().skip(1);
                let later = later_runs.filter_map(|run| launched_in(profile, run.time..run.end()));
                let commands = [*first].into_iter().chain(later);
                let mut spans =
                    Vec::from_iter(commands.map(|id| life_of_command(analysis, threads, id)));
                spans.dedup_by(|next, kept| next.1.start < kept.1.end);
                spans
            }
            Self::Marks(marks) => {
                let mut spans: Vec<(i32, Range<Nanos>)> = Vec::new();
                for mark in marks.rows(profile) {
                    let mut span = within(profile, Some(mark.span.start), Some(mark.span.end));
                    span.start = spans.last().map_or(span.start, |last| span.start.max(last.1.end));
                    let caller = mark.thread.map(|thread| profile.threads[thread].tid);
                    if let Some(tid) =
                        caller.or_else(|| marking_thread(profile, threads, mark.pid, &span))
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

/// From its start to its exit, through any `exec`, with the thread at its end.
fn life_of_command(analysis: &Analysis, threads: &Threads, id: ProcessId) -> (i32, Range<Nanos>) {
    let profile = &**analysis.profile();
    let command = &profile.processes[id];
    let images = profile.processes.iter().filter(|image| image.pid == command.pid);
    let mut end = command.end;
    for image in images.filter(|image| image.start > command.start) {
        if image.start == end {
            end = image.end;
        }
    }
    // A command that was still running was not recorded beyond its run.
    let run = profile.runs().iter().find(|run| command.start <= Some(run.end()));
    let span = within(profile, command.start, end.or(run.map(|run| run.end())));
    (last_thread(analysis, threads, command.pid, span.end), span)
}

/// The longest that a thread takes to end, once it has a CPU.
const EXIT_TIME: Nanos = 20_000_000;

/// The main thread, unless another went on working after it. `exit` ends the others a moment later.
fn last_thread(analysis: &Analysis, threads: &Threads, pid: i32, end: Nanos) -> i32 {
    let profile = &**analysis.profile();
    let end_of = |id: ThreadId| life(profile, id).end.min(end);
    let main_end = threads.before(pid, end).map_or(end, |(_, id)| end_of(id));
    let has_outlived = |&id: &ThreadId| {
        let later = analysis.waits().of_thread(id).filter(|wait| wait.end() > main_end);
        let delays = later.map(|wait| wait.delay.min(wait.end().saturating_sub(main_end)));
        let delay = delays.fold(0, Nanos::saturating_add);
        end_of(id).saturating_sub(main_end).saturating_sub(delay) > EXIT_TIME
    };
    let last = threads.of_process(pid, end).max_by_key(|&id| end_of(id));
    last.filter(has_outlived).map_or(pid, |id| profile.threads[id].tid)
}

/// A mark has only a pid. Its thread is one that ran at both its ends, and the first one if in doubt.
fn marking_thread(
    profile: &Snapshot,
    threads: &Threads,
    pid: i32,
    span: &Range<Nanos>,
) -> Option<i32> {
    let fit = |&id: &ThreadId| {
        let idle = |time: Nanos| time.saturating_sub(threads.last_active(id, time));
        (idle(span.end), idle(span.start) > 0, profile.threads[id].tid != pid)
    };
    threads.of_process(pid, span.end).min_by_key(fit).map(|id| profile.threads[id].tid)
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
    launched_in(profile, Nanos::MIN..Nanos::MAX)
}

fn launched_in(profile: &Snapshot, times: Range<Nanos>) -> Option<ProcessId> {
    let detail = |key: &str| profile.details.iter().find(|detail| detail.key == key);
    detail("Command")?;
    let recorder: Option<i32> = detail(RECORDER_DETAIL).and_then(|it| it.value.parse().ok());
    let started = profile.processes.entries().filter(|(_, process)| {
        process.start.is_some_and(|start| times.contains(&start))
            && recorder.is_none_or(|pid| process.parent_pid == pid)
    });
    started.min_by_key(|(_, process)| process.start).map(|(id, _)| id)
}
