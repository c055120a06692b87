//! A counter for the resident size of each recorded process.

mod members;
mod sizes;
#[cfg(test)]
mod tests;

use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use smolder_model::{Counter, CounterId, CounterPoint, NANOS_PER_SECOND, Nanos};

use crate::Target;
use crate::owner::{BatchHandler, BatchSender};
use crate::sources::feed::{Failure, Feed, LONG_REST, Sink};
use crate::state::{State, now};
use members::Members;
use sizes::{Readings, Sizes};

/// The analysis knows these counters by it.
const CATEGORY: &str = "Resident size";
const DESCRIPTION: &str = "Memory in RAM, with the pages that it shares with others";
/// Holds the cost to 0.4% of a core.
const REST_PER_WORK: Nanos = 250;
/// Quiet times save up this much CPU time for a burst of new processes.
const MAX_CREDIT: Nanos = 50_000_000;

pub(in crate::sources) struct ResidentSizes {
    target: Target,
    sizes: Option<Sizes>,
    writer: BatchSender<SizeWriter>,
    /// The CPU time that may be spent now, as of `credited`.
    credit: Nanos,
    credited: Nanos,
}

impl ResidentSizes {
    pub fn new(target: &Target) -> Self {
        Self {
            target: target.clone(),
            sizes: None,
            writer: BatchSender::new(SizeWriter::default()),
            credit: MAX_CREDIT,
            credited: now(),
        }
    }

    fn read(&mut self, sink: &Sink, all: bool) {
        let Some(sizes) = &mut self.sizes else { return };
        let mut readings = sizes.read(now(), all);
        for it in &mut readings {
            it.points.retain(|&(time, _)| !sink.pauses.contain(time));
        }
        readings.retain(|it| !it.points.is_empty());
        if !readings.is_empty() {
            self.writer.send(readings, &sink.owner);
        }
    }
}

#[derive(Default)]
struct SizeWriter {
    /// By series.
    counters: Vec<Option<CounterId>>,
}

impl BatchHandler for SizeWriter {
    type Batch = Vec<Readings>;

    fn handle(&mut self, readings: Vec<Readings>, state: &mut State) {
        let builder = &mut state.builder;
        for Readings { series, pid, name, points } in readings {
            self.counters.resize(self.counters.len().max(series + 1), None);
            let counter = *self.counters[series].get_or_insert_with(|| {
                let texts = [CATEGORY, &name, DESCRIPTION, "B"];
                let [category, name, description, unit] = texts.map(|text| builder.string(text));
                builder.add_counter(Counter { category, name, description, unit, pid })
            });
            for (time, bytes) in points {
                builder.add(CounterPoint { time, counter, value: bytes as f64 });
            }
        }
    }
}

impl Feed for ResidentSizes {
    fn subject(&self) -> String {
        "Resident sizes".into()
    }

    fn open(&mut self, sink: &Sink) -> Result<Option<OwnedFd>, Failure> {
        let members = Members::new("/proc".as_ref(), &self.target, sink.command);
        self.sizes = Some(Sizes::new(members, sink.command));
        Ok(None)
    }

    fn collect(&mut self, sink: &Sink) -> Duration {
        let before = thread_time();
        self.read(sink, false);
        let time = now();
        let earned = (time - self.credited) / REST_PER_WORK;
        self.credit = (self.credit + earned).min(MAX_CREDIT) - (thread_time() - before);
        self.credited = time;
        let Some(sizes) = &self.sizes else { return LONG_REST };
        let rest = (sizes.due() - time).max(-self.credit * REST_PER_WORK);
        Duration::from_nanos(rest.max(0) as u64)
    }

    fn catch_up(&mut self, sink: &Sink) {
        self.read(sink, true);
    }
}

fn thread_time() -> Nanos {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec * NANOS_PER_SECOND + time.tv_nsec
}
