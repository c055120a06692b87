//! Gives each sample a stretch of time.
//!
//! A wait lasts as long as it was measured to. Any other sample lasts for its period, and stretches
//! a little to meet a neighbour, since samples do not come exactly on time. Either ends early where
//! the next begins.

use rustc_hash::FxHashMap;
use smolder_model::*;

use super::stacks::StackRef;
use crate::series::{Part, wait_length};
use crate::{State, View};

/// Waits are rounded to microseconds at both ends.
const ROUNDING: Nanos = 2000;
const LONGEST_UNSAMPLED_RUN: Nanos = 1_000_000;
/// For samples that have no period and no neighbours.
const DEFAULT_PERIOD: Nanos = 1_000_000;

#[derive(Clone, Copy)]
pub struct Stay {
    pub start: Nanos,
    pub end: Nanos,
    pub stack: StackRef,
    /// How many frames of the stack it has. Its thread fills this in.
    pub depth: u32,
    pub state: State,
    length: Length,
}

/// How the length of a stay is known.
#[derive(Clone, Copy, PartialEq)]
enum Length {
    Measured,
    Period,
    /// It gets the usual distance between such samples.
    Unknown,
}

/// Each thread's are in order of time and apart.
pub fn by_thread(views: &[View]) -> Vec<(ThreadId, Vec<Stay>)> {
    let mut threads = collect(views);
    for (_, stays) in &mut threads {
        stays.sort_by_key(|stay| stay.start);
    }
    let period = median_distance(&threads).unwrap_or(DEFAULT_PERIOD);
    for (_, stays) in &mut threads {
        for stay in stays.iter_mut().filter(|stay| stay.length == Length::Unknown) {
            stay.end = stay.start.saturating_add(period);
        }
        fit_together(stays);
    }
    threads
}

fn collect(views: &[View]) -> Vec<(ThreadId, Vec<Stay>)> {
    let profile = views[0].profile();
    let whole_threads = profile.whole_threads();
    let mut threads: FxHashMap<ThreadId, Vec<Stay>> = FxHashMap::default();
    let parts =
        views.iter().flat_map(|view| (0..view.series.parts.len()).map(move |it| (view, it)));
    for (block, (view, number)) in (0..).zip(parts) {
        let part = &view.series.parts[number];
        let index = &view.paths.block(profile, &view.series, number).index;
        let mut path_of_row = vec![None; part.samples().len()];
        for (_, paths) in index.threads().filter(|it| view.scope().has_thread(it.0)) {
            for path in paths {
                index.rows(path..path + 1).for_each(|row| path_of_row[row] = Some(path as u32));
            }
        }
        for (row, path) in path_of_row.into_iter().enumerate() {
            let Some(path) = path else { continue };
            let thread = whole_threads[part.samples().threads()[row]];
            let stay = Stay::new(profile, part, row, StackRef { block, path });
            threads.entry(thread).or_default().push(stay);
        }
    }
    threads.into_iter().collect()
}

impl Stay {
    fn new(profile: &Snapshot, part: &Part, row: usize, stack: StackRef) -> Self {
        let event = part.event.map(|id| &profile.events[id]);
        let state = match event.map(|event| event.kind) {
            Some(EventKind::Blocked) => State::Blocked,
            Some(EventKind::Runnable) => State::Runnable,
            _ => State::Running,
        };
        let (length, nanos) = match event {
            _ if part.is_waits() => (Length::Measured, wait_length(part.full_weight(row))),
            Some(&Event { kind: EventKind::Cpu, period: Some(period), unit, .. }) => {
                let periods = if unit == Unit::Samples { part.samples().weight(row) } else { 1.0 };
                (Length::Period, (period as f64 * periods.max(1.0)) as Nanos)
            }
            _ => (Length::Unknown, 0),
        };
        let start = part.samples().times()[row];
        Self { start, end: start.saturating_add(nanos), stack, depth: 0, state, length }
    }

    /// Between two waits the thread ran, and may have been too quick to be sampled. It stayed in the
    /// `shared` frames that both waits have.
    pub fn run_before(&self, next: &Self, shared: u32) -> Option<Self> {
        let are_waits = self.state != State::Running && next.state != State::Running;
        let is_brief = (1..=LONGEST_UNSAMPLED_RUN).contains(&next.start.saturating_sub(self.end));
        let run = Self {
            start: self.end,
            end: next.start,
            depth: shared,
            state: State::Running,
            ..*next
        };
        (are_waits && is_brief && shared > 0).then_some(run)
    }

    fn duration(&self) -> Nanos {
        self.end.saturating_sub(self.start)
    }
}

/// Between neighbours whose lengths are unknown.
fn median_distance(threads: &[(ThreadId, Vec<Stay>)]) -> Option<Nanos> {
    let mut distances: Vec<Nanos> = threads
        .iter()
        .flat_map(|(_, stays)| stays.windows(2))
        .filter(|pair| pair.iter().all(|stay| stay.length == Length::Unknown))
        .map(|pair| pair[1].start.saturating_sub(pair[0].start))
        .filter(|&distance| distance > 0)
        .collect();
    let middle = distances.len() / 2;
    (!distances.is_empty()).then(|| *distances.select_nth_unstable(middle).1)
}

fn fit_together(stays: &mut Vec<Stay>) {
    let Some(mut earlier) = stays.first().copied() else { return };
    for next in 1..stays.len() {
        let later = stays[next];
        let gap = later.start.saturating_sub(earlier.end);
        let is_measured = earlier.length == Length::Measured;
        let reach = if is_measured { ROUNDING } else { earlier.duration() / 2 };
        if gap <= reach {
            stays[next - 1].end = later.start;
        } else if is_measured && later.length != Length::Measured && gap <= later.duration() {
            // The thread ran from the end of its wait, for up to a period before it was sampled.
            stays[next].start = earlier.end;
        }
        earlier = later;
    }
    stays.retain(|stay| stay.start < stay.end);
}
