//! What all of a recording's sources add to. Only the [`Owner`](crate::owner::Owner) has it.

use smolder_model::{Builder, NANOS_PER_SECOND, Nanos, Segment};
use smolder_protocol::Controller;
use smolder_symbols::DebugSearch;
use smolder_unwind::Assembler;

use crate::clock_offsets::ClockOffsets;
use crate::cpu_time::SampledTime;
use crate::gjs::GjsStacks;
use crate::inner_pids::InnerPids;
use crate::probes::{Hits, MappedFiles};
use crate::restarts::Restarts;
use crate::totals::Totals;
use crate::waiting::Waiting;

/// How long ended processes stay known, for the sources that lag behind perf.
pub(crate) const GRACE: Nanos = 5 * NANOS_PER_SECOND;

/// The present time on the recording's clock.
pub(crate) fn now() -> Nanos {
    smolder_protocol::now() as Nanos
}

pub(crate) struct State {
    pub builder: Builder,
    pub assembler: Assembler,
    pub waiting: Waiting,
    pub gjs: GjsStacks,
    pub probe_hits: Hits,
    /// Set while the files of a running target are gathered, to place probes in.
    pub mapped_files: Option<MappedFiles>,
    pub clock_offsets: ClockOffsets,
    /// Set while a collector runs.
    pub collector: Option<Controller>,
    pub sampled_time: SampledTime,
    pub inner_pids: InnerPids,
    /// Changes when the builder restarts. Only ids of events and counters stay valid then.
    pub generation: u64,
    /// The assembler has heard of every fork, exec and exit that perf reported before this time.
    /// `Nanos::MAX` while no perf stream runs.
    pub watermark: Nanos,
    /// The same for the preload library's records, which may still name processes that have ended.
    pub preload_watermark: Nanos,
    restarts: Restarts,
    /// The threads that restarts have left behind.
    forgotten_threads: usize,
}

/// A segment on its way to the output.
pub(crate) struct Sealed {
    pub segment: Segment,
    pub totals: Totals,
    /// Every sample before this time is in this segment or an earlier one.
    pub arrived: Nanos,
}

impl State {
    pub fn new(search: DebugSearch, keep_last: Option<Nanos>) -> Self {
        Self {
            builder: Builder::new(),
            assembler: Assembler::new(search),
            waiting: Waiting::default(),
            gjs: GjsStacks::default(),
            probe_hits: Hits::default(),
            mapped_files: None,
            clock_offsets: ClockOffsets::default(),
            collector: None,
            sampled_time: SampledTime::default(),
            inner_pids: InnerPids::default(),
            generation: 0,
            watermark: Nanos::MAX,
            preload_watermark: Nanos::MAX,
            restarts: Restarts::new(keep_last, now()),
            forgotten_threads: 0,
        }
    }

    /// The time up to which every sampler's records are in.
    pub fn arrived(&self) -> Nanos {
        self.watermark.min(self.preload_watermark)
    }

    /// No source will mention a task that ended before this time.
    fn cutoff(&self) -> Nanos {
        now().min(self.arrived()) - GRACE
    }

    pub fn forget_ended(&mut self) {
        let cutoff = self.cutoff();
        self.assembler.forget_ended(&mut self.builder, cutoff);
    }

    /// Since the recording began.
    pub fn ended_threads(&self) -> usize {
        let threads = self.builder.definitions().threads.iter();
        self.forgotten_threads + threads.filter(|thread| thread.end.is_some()).count()
    }

    /// Counts the new rows, and settles which go into the next segment. Gives its `arrived`.
    fn prepare_seal(&mut self) -> (Totals, Nanos) {
        let arrived = self.arrived().min(now());
        self.assembler.store_stack_counts(&mut self.builder, arrived);
        let totals = Totals::of_unsealed(&self.builder);
        let held = self.gjs.exchange(&mut self.builder, self.assembler.script_locations(), now());
        (totals, held.map_or(arrived, |held| held.min(arrived)))
    }

    pub fn seal(&mut self) -> Sealed {
        let (totals, arrived) = self.prepare_seal();
        Sealed { segment: self.builder.seal(), totals, arrived }
    }

    /// Lets the builder forget what is no longer in use, if it is time to.
    pub fn seal_or_restart(&mut self) -> Vec<Sealed> {
        if !self.restarts.is_due(&self.builder, now()) {
            return vec![self.seal()];
        }
        let mut pinned = self.waiting.prepare_trim(&mut self.builder);
        let (totals, arrived) = self.prepare_seal();
        pinned.extend(self.gjs.pinned());
        pinned.extend(self.probe_hits.pinned());
        let threads = self.builder.definitions().threads.len();
        let [last, first] = self.builder.restart(self.cutoff(), &pinned);
        if let Some(ids) = &first.restart {
            self.assembler.renumber(ids);
            self.waiting.renumber(ids);
            self.gjs.renumber(ids);
            self.probe_hits.renumber(ids);
        }
        self.generation += 1;
        self.forgotten_threads += threads - self.builder.definitions().threads.len();
        self.restarts.note(&self.builder, now());
        tracing::debug!(carried_bytes = first.byte_size(), "the builder has restarted");
        vec![
            Sealed { segment: last, totals, arrived },
            Sealed { segment: first, totals: Totals::default(), arrived },
        ]
    }
}
