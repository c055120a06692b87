//! The machine's counters, read from `/proc` and `/sys`. What a machine lacks is left out.

mod battery;
mod cpu;
mod memory;
mod probe;
mod resident;
#[cfg(test)]
mod tests;
mod traffic;

use std::path::Path;
use std::time::Duration;

use rustc_hash::FxHashMap;
use rustix::time::{ClockId, clock_gettime};
use smolder_model::{Builder, Counter, CounterId, CounterPoint, Nanos};

pub(super) use probe::Quantity;
pub(super) use resident::ResidentSizes;

use super::feed::{Feed, Sink};
use crate::owner::{BatchHandler, BatchSender};
use crate::state::{State, now};
use probe::{LiveFile, Probe, Reading};
use traffic::{DISKS, NETWORKS, Traffic};

const SHORTEST_REST: Duration = Duration::from_millis(200);
const LONGEST_REST: Duration = Duration::from_secs(2);
/// Resting this many times as long as reading takes holds its cost to 0.3% of a core.
const REST_PER_WORK: u32 = 333;

pub(super) struct Counters {
    probes: Vec<Box<dyn Probe>>,
    writer: BatchSender<CounterWriter>,
    readings: u64,
    /// The CPU time of a reading, smoothed.
    cost: Duration,
}

impl Counters {
    pub fn find(root: &Path) -> Self {
        fn boxed(probe: impl Probe + 'static) -> Box<dyn Probe> {
            Box::new(probe)
        }

        let open = |path: &str| LiveFile::open(root.join(path)).ok();
        let traffic = |kind: &'static traffic::Kind| {
            Some(boxed(Traffic::new(kind, open(kind.totals)?, root)))
        };
        let probes = [
            open("proc/stat").map(|stat| boxed(cpu::CpuUse::new(stat))),
            Some(boxed(cpu::CpuFrequency::find(root))),
            open("proc/meminfo").map(|meminfo| boxed(memory::Memory(meminfo))),
            Some(boxed(memory::Pressure::find(root))),
            traffic(&DISKS),
            traffic(&NETWORKS),
            Some(boxed(battery::Batteries::find(root))),
        ];
        Self {
            probes: probes.into_iter().flatten().collect(),
            writer: BatchSender::default(),
            readings: 0,
            cost: Duration::ZERO,
        }
    }

    fn read(&mut self, time: Nanos) -> Vec<Reading> {
        self.readings += 1;
        let mut readings = Vec::new();
        self.probes.iter_mut().for_each(|probe| probe.read(time, &mut readings));
        readings
    }
}

impl Feed for Counters {
    fn subject(&self) -> String {
        "Counters".into()
    }

    /// Reads while paused too, so that the first rates afterwards do not span the pause.
    fn collect(&mut self, sink: &Sink) -> Duration {
        let thread_time =
            || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
        let before = thread_time();
        let time = now();
        let readings = self.read(time);
        if !sink.pauses.contain(time) {
            self.writer.send((time, readings), &sink.owner);
        }
        self.cost = (self.cost * 7 + thread_time().saturating_sub(before)) / 8;
        (self.cost * REST_PER_WORK).clamp(SHORTEST_REST, LONGEST_REST)
    }

    /// A reading now would mostly measure our own stopping, but rates take two readings.
    fn catch_up(&mut self, sink: &Sink) {
        if self.readings < 2 {
            self.collect(sink);
        }
    }
}

/// Defines each counter when it first has something to show.
#[derive(Default)]
pub(super) struct CounterWriter {
    counters: FxHashMap<String, CounterId>,
    last_time: Option<Nanos>,
}

impl BatchHandler for CounterWriter {
    type Batch = (Nanos, Vec<Reading>);

    fn handle(&mut self, (time, readings): Self::Batch, state: &mut State) {
        self.store(time, readings, &mut state.builder);
    }
}

impl CounterWriter {
    pub fn store(&mut self, time: Nanos, readings: Vec<Reading>, builder: &mut Builder) {
        for Reading { quantity, name, value, optional } in readings {
            let counter = match self.counters.get(&name) {
                Some(&counter) => counter,
                None if optional && value == 0.0 => continue,
                None => {
                    let texts = [quantity.category, &name, quantity.description, quantity.unit];
                    let [category, label, description, unit] =
                        texts.map(|text| builder.string(text));
                    let row =
                        Counter { category, name: label, description, unit, ..Counter::default() };
                    let counter = builder.add_counter(row);
                    if let Some(before) = self.last_time.filter(|_| optional) {
                        builder.add(CounterPoint { time: before, counter, value: 0.0 });
                    }
                    self.counters.insert(name, counter);
                    counter
                }
            };
            builder.add(CounterPoint { time, counter, value });
        }
        self.last_time = Some(time);
    }
}
