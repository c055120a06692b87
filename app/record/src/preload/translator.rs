//! Turns rounds of records into rows.

use std::sync::mpsc::Receiver;
use std::time::Duration;

use rustc_hash::FxHashMap;
use smolder_channel::{Config, Reader};
use smolder_model::{Loss, LossKind, NANOS_PER_SECOND, Nanos, Warning, WarningKind};

use super::code::Binaries;
use super::context::Context;
use super::heap::Weights;
use super::memory::Origin;
use super::process::Process;
use super::reader::{RingContents, RingEnd, Round};
use super::timer::Timer;
use crate::owner::{BatchHandler, BatchSender, Owner};
use crate::state::{State, now};

/// A collector that hangs must not hang us.
const PERF_PATIENCE: Nanos = 30 * NANOS_PER_SECOND;
const PERF_POLL: Duration = Duration::from_millis(5);

pub struct Translator {
    context: Context,
    processes: FxHashMap<Origin, Process>,
    /// Some process has sent records, or the user knows why none might.
    is_explained: bool,
}

/// Hands each round to the owner once perf has come as far, since allocations must land on the
/// rows that perf's forks and execs make.
pub fn forward(rounds: Receiver<Round>, translator: Translator, owner: &Owner) {
    let sender = BatchSender::new(translator);
    for round in rounds {
        while !round.rings.is_empty()
            && owner.ask(|state| state.watermark) < round.time
            && now() - round.time < PERF_PATIENCE
        {
            std::thread::sleep(PERF_POLL);
        }
        sender.send(round, owner);
    }
}

impl BatchHandler for Translator {
    type Batch = Round;

    fn handle(&mut self, round: Round, state: &mut State) {
        self.context.paused = round.paused;
        for contents in &round.rings {
            self.add(contents, &round, state);
        }
        for child in &round.uninstrumented {
            state.builder.warn(
                Warning::new(WarningKind::Incomplete, "{obstacle}, so {subject} not recorded.")
                    .with("obstacle", &child.0)
                    .with("subject", self.subject()),
            );
        }
        state.preload_watermark = round.time;
        if round.waiter.is_some() {
            self.settle(round.is_last, state);
        }
    }
}

impl Translator {
    pub fn new(config: Config, beside_perf: bool, is_explained: bool, state: &mut State) -> Self {
        let builder = &mut state.builder;
        let timer = (config.timer_period != 0).then(|| Timer::new(config.timer_period, builder));
        let heap = (config.heap_interval != 0).then(|| Weights::new(config.heap_interval, builder));
        let context =
            Context { beside_perf, paused: false, binaries: Binaries::new(), timer, heap };
        Self { context, processes: FxHashMap::default(), is_explained }
    }

    /// What a process without the library lacks.
    fn subject(&self) -> &'static str {
        if self.context.timer.is_some() { "it is" } else { "its allocations are" }
    }

    fn add(&mut self, contents: &RingContents, round: &Round, state: &mut State) {
        let context = &mut self.context;
        let process =
            self.processes.entry(contents.origin).or_insert_with(|| Process::new(contents.origin));
        self.is_explained = true;
        // Stacks build on earlier ones, so nothing after a bad record can be believed.
        if !process.is_damaged {
            let added = Reader::records(&contents.words).try_for_each(|record| {
                let (stamp, record) = record?;
                process.add(context, state, round.time, stamp, record)
            });
            process.is_damaged = added.is_err() || matches!(contents.end, Some(RingEnd::Damaged));
        }
        if process.is_damaged {
            let name = process.name();
            state.builder.warn(
                Warning::new(
                    WarningKind::Incomplete,
                    "{name} wrote over Smolder's memory, so records of it are missing.",
                )
                .with("name", name),
            );
        }
        note_losses(contents, round, state);
        if let Some(end) = contents.end {
            process.end(context, state, end);
            self.processes.remove(&contents.origin);
        }
    }

    /// Makes the profile ready for a snapshot, or for the end.
    fn settle(&mut self, is_last: bool, state: &mut State) {
        for process in self.processes.values_mut() {
            process.settle(&self.context);
        }
        if let Some(timer) = &self.context.timer {
            timer.warn_of_lockstep(&mut state.builder);
        }
        if !is_last {
            return;
        }
        if !self.is_explained {
            state.builder.warn(
                Warning::new(
                    WarningKind::Incomplete,
                    "The command never loaded Smolder's library, so {subject} not recorded.",
                )
                .with("subject", self.subject()),
            );
        }
    }
}

fn note_losses(contents: &RingContents, round: &Round, state: &mut State) {
    let losses = [
        (LossKind::Samples, contents.lost_samples),
        (LossKind::Allocations, contents.lost_heap_events),
    ];
    for (kind, count) in losses.into_iter().filter(|loss| loss.1 > 0) {
        state.builder.add(Loss { time: round.time, kind, count });
    }
    if contents.lost_heap_events > 0 {
        state.builder.warn(Warning::new(
            WarningKind::Incomplete,
            "Allocations and frees were lost while the recorder did not run, so leaks and peaks \
             are unreliable.",
        ));
    }
    if contents.has_small_signal_stacks {
        state.builder.warn(Warning::new(
            WarningKind::Incomplete,
            "Some threads set a signal stack too small for the timer's signal, and have no samples \
             for that time.",
        ));
    }
    if contents.has_untimed_threads {
        state.builder.warn(Warning::new(
            WarningKind::Incomplete,
            "The kernel refused timers for some threads, which have no samples. Raise `ulimit -i`.",
        ));
    }
}
