//! The scheduler's tracks: what ran on each CPU, and when each thread ran or waited to.

use gtk::gdk::RGBA;
use smolder_analysis::{Analysis, Scope, TimeSplit};
use smolder_model::{Nanos, ThreadId};
use smolder_session::Session;

use super::bands::{Bands, Items, color_of};
use super::states::States;
use crate::i18n::{gettext, gettext_f};
use crate::text;
use crate::timeline::track::{Action, Rank, Ranked, TASK_KEY, Track};
use crate::widgets::colors;

/// The timeline has tracks for this many CPUs and threads. The Scheduler page has more.
const MAX_CPUS: usize = 16;
const MAX_THREADS: usize = 12;
/// A thread gets no track if another was this many times as busy.
const NOTABLE_RATIO: Nanos = 200;
/// The lane of a thread's track that holds its waits in the run queue.
const QUEUED: usize = 0;

/// All are runs of this thread, or else of one CPU.
struct Runs(Option<ThreadId>);

pub fn tracks(analysis: &Analysis, scope: &Scope) -> Vec<Ranked> {
    let threads = notable_threads(analysis, scope);
    let mut tracks = Vec::new();
    for (&thread, track) in threads.iter().zip(thread_tracks(analysis, &threads)) {
        let key = format!("{TASK_KEY}states:{}", analysis.profile().threads[thread].tid);
        tracks.push(Ranked { rank: Rank::ThreadStates, key, track });
    }
    for (cpu, track) in cpu_tracks(analysis, scope).take(MAX_CPUS) {
        tracks.push(Ranked { rank: Rank::Context, key: format!("cpu:{cpu}"), track });
    }
    tracks
}

/// One for each of the first `cpus` CPUs, then one for each of `threads`.
pub fn tracks_with(
    analysis: &Analysis,
    scope: &Scope,
    cpus: usize,
    threads: &[ThreadId],
) -> Vec<Box<dyn Track>> {
    let cpus = cpu_tracks(analysis, scope).take(cpus).map(|(_, track)| track);
    cpus.chain(thread_tracks(analysis, threads)).collect()
}

/// Of one process, those that were the least idle. Of several, those that ran the most, since on
/// a whole system many threads are blocked from start to end.
fn notable_threads(analysis: &Analysis, scope: &Scope) -> Vec<ThreadId> {
    let mut times: Vec<_> = if analysis.has_thread_states() {
        let splits = analysis.time_splits(scope);
        let pid = |index: usize| analysis.profile().process_of(splits[index].0).pid;
        let is_one_process = (0..splits.len()).all(|index| pid(index) == pid(0));
        let time = |split: &TimeSplit| if is_one_process { split.active() } else { split.running };
        splits.iter().map(|(thread, split)| (*thread, time(split))).collect()
    } else if scope.is_all_threads() {
        Vec::new()
    } else {
        let schedules = analysis.activity().thread_schedules(scope);
        schedules.iter().map(|row| (row.thread, row.running)).collect()
    };
    times.sort_by_key(|&(_, time)| std::cmp::Reverse(time));
    let least = times.first().map_or(0, |&(_, time)| time / NOTABLE_RATIO);
    let notable = times.into_iter().take_while(|&(_, time)| time >= least);
    notable.take(MAX_THREADS).map(|(thread, _)| thread).collect()
}

fn cpu_tracks(analysis: &Analysis, scope: &Scope) -> impl Iterator<Item = (u16, Box<dyn Track>)> {
    analysis.activity().cpu_lanes(scope).into_iter().map(|(cpu, lane)| {
        let title = gettext_f("CPU {number}", &[("number", &cpu)]);
        (cpu, Bands::new(analysis, title, vec![lane], Runs(None)).boxed())
    })
}

/// Without recorded waits, a thread's track has only its runs and its time in the run queue.
fn thread_tracks(analysis: &Analysis, threads: &[ThreadId]) -> Vec<Box<dyn Track>> {
    if analysis.has_thread_states() {
        return threads.iter().map(|&id| Box::new(States::new(analysis, id)) as _).collect();
    }
    let profile = analysis.profile();
    let lanes = analysis.activity().thread_lanes(threads);
    let tracks = threads.iter().zip(lanes).map(|(&id, lanes)| {
        let thread = profile.threads[id];
        let bands =
            Bands::new(analysis, profile.strings[thread.name].into(), lanes.into(), Runs(Some(id)));
        Bands { note: thread.tid.to_string(), overlaid: true, ..bands }.boxed()
    });
    tracks.collect()
}

impl Runs {
    fn is_queued(&self, lane: usize) -> bool {
        self.0.is_some() && lane == QUEUED
    }
}

impl Items for Runs {
    const SHOWS_LOAD: bool = true;

    fn look<'a>(&'a self, analysis: &'a Analysis, lane: usize, item: u32) -> (&'a str, RGBA) {
        let profile = analysis.profile();
        let thread = profile.tables.runs[item as usize].thread;
        match self.0 {
            _ if self.is_queued(lane) => ("", colors::ORANGE),
            Some(_) => ("", colors::BLUE),
            None => (
                &profile.strings[profile.threads[thread].name],
                color_of(profile.process_of(thread).name),
            ),
        }
    }

    fn describe(&self, analysis: &Analysis, lane: usize, item: u32) -> String {
        let profile = analysis.profile();
        let run = profile.tables.runs[item as usize];
        let (thread, process) = (profile.threads[run.thread], profile.process_of(run.thread));
        let (template, duration) = if self.is_queued(lane) {
            (gettext("Waited {duration} for CPU {number}"), run.delay)
        } else {
            (gettext("Ran {duration} on CPU {number}"), run.duration)
        };
        let what = template
            .replace("{duration}", &text::duration(duration))
            .replace("{number}", &run.cpu.to_string());
        let [thread_name, process_name] =
            [thread.name, process.name].map(|name| &profile.strings[name]);
        format!("{thread_name} ({})\n{process_name} ({})\n{what}", thread.tid, process.pid)
    }

    fn select(&self, session: &Session, item: u32) {
        let run = session.profile().tables.runs[item as usize];
        let span = run.time.saturating_sub(run.delay)..run.time.saturating_add(run.duration);
        session.change(|query| query.selection.time = Some(vec![span]));
    }

    fn action(&self) -> Option<Action> {
        Some(match self.0 {
            Some(thread) => Box::new(move |session| {
                let rows = session.profile().rows_of_thread(thread);
                session.change(|query| query.selection.threads = Some(rows));
            }),
            None => Box::new(|session| session.show_page("scheduler")),
        })
    }
}
