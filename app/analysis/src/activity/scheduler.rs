//! How threads fared with the scheduler, and who woke whom.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use smolder_model::{Id, NANOS_PER_SECOND, Nanos, ProcessId, StringId, ThreadId, Waker};

use super::{Activity, Durations};
use crate::labels::thread_name;
use crate::{Analysis, Scope, ThreadState, TimeSplit};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ThreadSchedule {
    pub thread: ThreadId,
    /// The time on a CPU that falls within the selection.
    pub running: Nanos,
    /// How often it went on to run on another CPU than the last.
    pub migrations: usize,
    /// The wait in the run queue before each run, and so also the count of runs.
    pub delays: Durations,
    /// The index of the run that had waited longest.
    pub most_delayed: u32,
}

/// A thread's time, from whichever of its waits and its runs were recorded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ThreadTimes {
    pub thread: ThreadId,
    pub split: Option<TimeSplit>,
    pub schedule: Option<ThreadSchedule>,
}

impl ThreadTimes {
    /// Runs alone tell only the time running and runnable.
    pub fn time(&self, state: ThreadState) -> Option<Nanos> {
        match (self.split, state) {
            (Some(split), _) => Some(split.of(state)),
            (None, ThreadState::Running) => self.schedule.map(|it| it.running),
            (None, ThreadState::Runnable) => self.schedule.map(|it| it.delays.total),
            (None, _) => None,
        }
    }
}

impl Analysis {
    /// The threads that waited longest for a CPU come first, and those without runs last.
    pub fn thread_times(&self, scope: &Scope) -> Vec<ThreadTimes> {
        let splits = self.time_splits(scope);
        let mut unlisted: FxHashMap<_, _> = splits.iter().copied().collect();
        let mut rows = Vec::new();
        for schedule in self.activity().thread_schedules(scope) {
            let thread = schedule.thread;
            rows.push(ThreadTimes {
                thread,
                split: unlisted.remove(&thread),
                schedule: Some(schedule),
            });
        }
        for (thread, split) in
            splits.into_iter().filter(|(thread, _)| unlisted.contains_key(thread))
        {
            rows.push(ThreadTimes { thread, split: Some(split), schedule: None });
        }
        rows
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cause {
    Process(ProcessId),
    /// A timer, a device or the like.
    Interrupt(StringId),
}

/// The wakeups of one process's threads.
#[derive(Clone, Debug, PartialEq)]
pub struct WakeupSummary {
    pub process: ProcessId,
    pub wakeups: usize,
    /// Those that took a CPU out of idleness, and so cost the most energy.
    pub from_idle: usize,
    pub per_second: f64,
    /// With their counts, commonest first.
    pub causes: Vec<(Cause, usize)>,
    /// The same with each waking thread apart.
    pub wakers: Vec<(Waker, usize)>,
}

impl Activity {
    pub fn cause_name(&self, cause: Cause) -> &str {
        &self.profile.strings[match cause {
            Cause::Process(process) => self.profile.processes[process].name,
            Cause::Interrupt(name) => name,
        }]
    }

    pub fn cause_of(&self, waker: Waker) -> Cause {
        match waker {
            Waker::Thread(thread) => Cause::Process(self.profile.threads[thread].process),
            Waker::Interrupt(name) => Cause::Interrupt(name),
        }
    }

    /// Such as `timer`, `make (812)` or `nautilus/gdbus (907)`, with the thread's id.
    pub fn waker_name(&self, waker: Waker) -> String {
        let cause = self.cause_name(self.cause_of(waker));
        let Waker::Thread(thread) = waker else { return cause.into() };
        let tid = self.profile.threads[thread].tid;
        match &self.profile.strings[thread_name(&self.profile, thread)] {
            name if name == cause => format!("{cause} ({tid})"),
            name => format!("{cause}/{name} ({tid})"),
        }
    }

    /// The commonest wakers with their shares, such as `timer 80%, pipewire/data-loop (907) 20%`.
    pub fn describe_causes(&self, summary: &WakeupSummary, limit: usize) -> String {
        let describe = |&(waker, count): &(Waker, usize)| {
            let share = 100.0 * count as f64 / summary.wakeups as f64;
            format!("{} {share:.0}%", self.waker_name(waker))
        };
        summary.wakers.iter().take(limit).map(describe).collect::<Vec<_>>().join(", ")
    }

    /// The threads that waited longest for a CPU come first.
    pub fn thread_schedules(&self, scope: &Scope) -> Vec<ThreadSchedule> {
        #[derive(Clone, Default)]
        struct Tally {
            last_cpu: Option<u16>,
            running: Nanos,
            migrations: usize,
            delays: Vec<Nanos>,
            most_delayed: (Nanos, u32),
        }

        let whole = self.profile.whole_threads();
        let mut tallies = vec![Tally::default(); self.profile.threads.len()];
        for (index, run) in (0..).zip(&self.profile.tables.runs) {
            let tally = &mut tallies[whole[run.thread].index()];
            let migrated = tally.last_cpu.replace(run.cpu).is_some_and(|cpu| cpu != run.cpu);
            if scope.has_thread(run.thread) && scope.overlaps(run.time, run.duration) {
                tally.running = tally.running.saturating_add(scope.overlap(run.time, run.duration));
                tally.migrations += usize::from(migrated);
                tally.delays.push(run.delay);
                tally.most_delayed = tally.most_delayed.max((run.delay, index));
            }
        }
        let ran = self.profile.threads.ids().zip(tallies).filter(|(_, t)| !t.delays.is_empty());
        let summarise = |(thread, tally): (ThreadId, Tally)| ThreadSchedule {
            thread,
            running: tally.running,
            migrations: tally.migrations,
            delays: Durations::of(tally.delays),
            most_delayed: tally.most_delayed.1,
        };
        let mut schedules: Vec<_> = ran.map(summarise).collect();
        schedules.sort_by_key(|row| Reverse((row.delays.total, row.running)));
        schedules
    }

    /// The processes that most often woke an idle CPU come first.
    pub fn wakeup_summaries(&self, scope: &Scope) -> Vec<WakeupSummary> {
        let profile = &*self.profile;
        let whole = profile.whole_threads();
        let mut tallies: FxHashMap<_, (usize, FxHashMap<Waker, usize>)> = FxHashMap::default();
        for wakeup in &profile.tables.wakeups {
            if scope.has_thread(wakeup.thread) && scope.contains(wakeup.time) {
                let process = profile.threads[wakeup.thread].process;
                let (from_idle, wakers) = tallies.entry(process).or_default();
                let waker = match wakeup.waker {
                    Waker::Thread(thread) => Waker::Thread(whole[thread]),
                    interrupt => interrupt,
                };
                *from_idle += if wakeup.from_idle { wakeup.count as usize } else { 0 };
                *wakers.entry(waker).or_default() += wakeup.count as usize;
            }
        }
        let watched = scope.overlap(profile.start, profile.duration()).max(1);
        let summarise = |(process, (from_idle, wakers))| {
            let mut wakers: Vec<(Waker, usize)> = Vec::from_iter(wakers);
            wakers.sort_by_cached_key(|&(waker, count)| (Reverse(count), self.waker_name(waker)));
            let mut causes: FxHashMap<Cause, usize> = FxHashMap::default();
            for &(waker, count) in &wakers {
                *causes.entry(self.cause_of(waker)).or_default() += count;
            }
            let mut causes: Vec<(Cause, usize)> = Vec::from_iter(causes);
            causes.sort_by_key(|&(cause, count)| (Reverse(count), cause));
            let wakeups: usize = causes.iter().map(|&(_, count)| count).sum();
            let per_second = wakeups as f64 * NANOS_PER_SECOND as f64 / watched as f64;
            WakeupSummary { process, wakeups, from_idle, per_second, causes, wakers }
        };
        let mut summaries: Vec<_> = tallies.into_iter().map(summarise).collect();
        summaries.sort_by_key(|row| (Reverse((row.from_idle, row.wakeups)), row.process));
        summaries
    }
}
