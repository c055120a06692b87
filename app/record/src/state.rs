//! What a recording's sources share.

use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use smolder_model::{Builder, Nanos, Segment, Warning};
use smolder_protocol::Controller;
use smolder_symbols::DebugSearch;
use smolder_unwind::Assembler;

use crate::Ending;
use crate::clock_offsets::ClockOffsets;
use crate::conductor::Message;
use crate::cpu_time::SampledTime;
use crate::inner_pids::InnerPids;
use crate::waiting::Waiting;

/// The present time on the recording's clock.
pub(crate) fn now() -> Nanos {
    smolder_protocol::now() as Nanos
}

pub(crate) struct State {
    pub builder: Builder,
    pub assembler: Assembler,
    pub waiting: Waiting,
    pub clock_offsets: ClockOffsets,
    /// Set while a collector runs.
    pub collector: Option<Controller>,
    pub sampled_time: SampledTime,
    pub inner_pids: InnerPids,
    /// Changes when the flight recorder renumbers the profile. Only ids of events and counters
    /// stay valid then.
    pub generation: u64,
    /// The assembler has heard of every fork, exec and exit that perf reported before this time.
    /// `Nanos::MAX` while no perf stream runs.
    pub watermark: Nanos,
    /// The same for the preload library's records, which may still name processes that have ended.
    pub preload_watermark: Nanos,
}

impl State {
    /// Lets the builder forget what is no longer in use, and the tasks that ended before `cutoff`.
    pub fn restart(&mut self, cutoff: Nanos) -> [Segment; 2] {
        let pinned = self.waiting.prepare_trim(&mut self.builder);
        let segments = self.builder.restart(cutoff, &pinned);
        if let Some(ids) = &segments[1].restart {
            self.assembler.renumber(ids);
            self.waiting.renumber(ids);
        }
        self.generation += 1;
        segments
    }
}

#[derive(Clone)]
pub(crate) struct Shared {
    state: Arc<Mutex<State>>,
    conductor: Sender<Message>,
}

impl Shared {
    pub fn new(search: DebugSearch, conductor: Sender<Message>) -> Self {
        let (builder, assembler) = (Builder::new(), Assembler::new(search));
        let state = State {
            builder,
            assembler,
            waiting: Waiting::default(),
            clock_offsets: ClockOffsets::default(),
            collector: None,
            sampled_time: SampledTime::default(),
            inner_pids: InnerPids::default(),
            generation: 0,
            watermark: Nanos::MAX,
            preload_watermark: Nanos::MAX,
        };
        Self { state: Arc::new(Mutex::new(state)), conductor }
    }

    /// Every source waits for this lock, so hold it for a batch of work and never across a wait.
    pub fn lock(&self) -> MutexGuard<'_, State> {
        // What the other sources recorded is still worth saving after one of them has panicked.
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds a sentence for the user. The recording goes on.
    pub fn warn(&self, warning: Warning) {
        self.lock().builder.warn(warning);
    }

    /// Ends the whole recording, unless it is ending already.
    pub fn end(&self, ending: Ending) {
        let _ = self.conductor.send(Message::End(ending));
    }
}
