//! The scheduler's tracks: what ran on each CPU, and when each thread ran or waited to.

use gtk::gdk::RGBA;
use smolder_analysis::{Analysis, Scope};
use smolder_model::ThreadId;
use smolder_session::Session;

use super::bands::{Bands, Items, color_of};
use crate::i18n::{gettext, gettext_f};
use crate::text;
use crate::timeline::track::{Action, Track};
use crate::widgets::colors;

/// The timeline has tracks for this many CPUs and selected threads. The Scheduler page has more.
const MAX_CPUS: usize = 16;
const MAX_THREADS: usize = 12;
/// The lane of a thread's track that holds its waits in the run queue.
const QUEUED: usize = 0;

/// All are runs of this thread, or else of one CPU.
struct Runs(Option<ThreadId>);

pub fn tracks(analysis: &Analysis, scope: &Scope) -> Vec<Box<dyn Track>> {
    let mut threads = Vec::new();
    if !scope.is_all_threads() {
        threads = analysis.activity().thread_schedules(scope);
        threads.sort_by_key(|row| std::cmp::Reverse(row.running));
    }
    let threads: Vec<_> = threads.iter().take(MAX_THREADS).map(|row| row.thread).collect();
    tracks_with(analysis, scope, MAX_CPUS, &threads)
}

/// One for each of the first `cpus` CPUs, then one for each of `threads`.
pub fn tracks_with(
    analysis: &Analysis,
    scope: &Scope,
    cpus: usize,
    threads: &[ThreadId],
) -> Vec<Box<dyn Track>> {
    let (profile, activity) = (analysis.profile(), analysis.activity());
    let cpus = activity.cpu_lanes(scope).into_iter().take(cpus).map(|(cpu, lane)| {
        let title = gettext_f("CPU {number}", &[("number", &cpu)]);
        Bands::new(analysis, title, vec![lane], Runs(None)).boxed()
    });
    let threads = threads.iter().zip(activity.thread_lanes(threads)).map(|(&id, lanes)| {
        let thread = profile.threads[id];
        let bands =
            Bands::new(analysis, profile.strings[thread.name].into(), lanes.into(), Runs(Some(id)));
        Bands { note: thread.tid.to_string(), overlaid: true, ..bands }.boxed()
    });
    cpus.chain(threads).collect()
}

impl Runs {
    fn is_queued(&self, lane: usize) -> bool {
        self.0.is_some() && lane == QUEUED
    }
}

impl Items for Runs {
    const SHOWS_LOAD: bool = true;

    fn look<'a>(&self, analysis: &'a Analysis, lane: usize, item: u32) -> (&'a str, RGBA) {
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
