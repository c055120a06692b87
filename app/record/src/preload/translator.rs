//! The thread that turns rounds of records into the profile.

use std::sync::mpsc::Receiver;
use std::time::Duration;

use rustc_hash::FxHashMap;
use smolder_channel::{Config, Reader};
use smolder_profile::{Loss, LossKind, NANOS_PER_SECOND, Nanos};

use super::code::Binaries;
use super::heap::Weights;
use super::intake::{Farewell, Origin, Parcel, Round};
use super::process::Process;
use super::timer::Timer;
use crate::state::{Shared, State, now};

/// A collector that hangs must not hang us.
const PERF_PATIENCE: Nanos = 30 * NANOS_PER_SECOND;
const PERF_POLL: Duration = Duration::from_millis(5);

/// What all processes share.
pub struct Common {
    /// Perf events report the processes and threads, so the library's reports are not needed.
    pub beside_perf: bool,
    pub paused: bool,
    pub binaries: Binaries,
    pub timer: Option<Timer>,
    pub heap: Option<Weights>,
}

pub struct Translator {
    shared: Shared,
    common: Common,
    processes: FxHashMap<Origin, Process>,
    /// Some process has sent records, or the user knows why none might.
    is_explained: bool,
}

impl Translator {
    pub fn new(config: Config, beside_perf: bool, is_explained: bool, shared: Shared) -> Self {
        let builder = &mut shared.lock().builder;
        let timer = (config.timer_period != 0).then(|| Timer::new(config.timer_period, builder));
        let heap = (config.heap_interval != 0).then(|| Weights::new(config.heap_interval, builder));
        let common = Common { beside_perf, paused: false, binaries: Binaries::new(), timer, heap };
        Self { shared: shared.clone(), common, processes: FxHashMap::default(), is_explained }
    }

    pub fn run(mut self, rounds: Receiver<Round>) {
        for round in rounds {
            self.common.paused = round.paused;
            if !round.parcels.is_empty() {
                self.wait_for_perf(&round);
            }
            for parcel in &round.parcels {
                self.add(parcel, &round);
            }
            for stray in &round.strays {
                self.shared.warn(format!("{}, so {} not recorded.", stray.0, self.subject()));
            }
            self.shared.lock().preload_watermark = round.time;
            if round.waiter.is_some() {
                self.settle(round.is_last);
            }
        }
    }

    /// What a process without the library lacks.
    fn subject(&self) -> &'static str {
        if self.common.timer.is_some() { "it is" } else { "its allocations are" }
    }

    /// Allocations must land on the rows that perf's forks and execs make.
    fn wait_for_perf(&self, round: &Round) {
        while self.shared.lock().watermark < round.time && now() - round.time < PERF_PATIENCE {
            std::thread::sleep(PERF_POLL);
        }
    }

    fn add(&mut self, parcel: &Parcel, round: &Round) {
        let (state, common) = (&mut *self.shared.lock(), &mut self.common);
        let process =
            self.processes.entry(parcel.origin).or_insert_with(|| Process::new(parcel.origin));
        self.is_explained = true;
        // Stacks build on earlier ones, so nothing after a bad record can be believed.
        process.is_damaged = process.is_damaged
            || Reader::records(&parcel.words).any(|record| {
                record
                    .and_then(|(stamp, record)| {
                        process.add(common, state, round.time, stamp, record)
                    })
                    .is_err()
            })
            || matches!(parcel.farewell, Some(Farewell::Damaged));
        if process.is_damaged {
            let name = process.name();
            state
                .builder
                .warn(format!("{name} wrote over Smolder's memory, so records of it are missing."));
        }
        note_losses(parcel, round, state);
        if let Some(farewell) = parcel.farewell {
            process.end(common, state, farewell);
            self.processes.remove(&parcel.origin);
        }
    }

    /// Makes the profile ready for a snapshot, or for the end.
    fn settle(&mut self, is_last: bool) {
        let state = &mut *self.shared.lock();
        self.processes.values_mut().for_each(|process| process.settle(&self.common, state));
        if !is_last {
            return;
        }
        if !self.is_explained {
            state.builder.warn(format!(
                "The command never loaded Smolder's library, so {} not recorded.",
                self.subject()
            ));
        }
    }
}

fn note_losses(parcel: &Parcel, round: &Round, state: &mut State) {
    let losses = [
        (LossKind::Samples, parcel.lost_samples),
        (LossKind::Allocations, parcel.lost_heap_events),
    ];
    for (kind, count) in losses.into_iter().filter(|loss| loss.1 > 0) {
        state.builder.add_loss(Loss { time: round.time, kind, count });
    }
    if parcel.has_untimed_threads {
        state.builder.warn(
            "The kernel refused timers for some threads, which have no samples. Raise `ulimit -i`.",
        );
    }
}
