//! The frames that need no stack: marks, logs, counters and D-Bus messages.

use rustc_hash::FxHashMap;
use smolder_model::*;

use crate::conventions::{BUS_BOUNDS, LOST_SAMPLES};
use crate::dbus;
use crate::{Body, CounterDefinition, Frame};

/// Turns frames into rows, giving their counters ids that do not collide.
#[derive(Default)]
pub struct Activity {
    counters: FxHashMap<(Origin, u32), Defined>,
    by_name: FxHashMap<(i32, String, String), CounterId>,
}

/// A writer, a pid or both. Old versions of Sysprof's library number counters from 1 in each
/// thread, yet one thread may set a counter that another defined.
type Origin = (Option<u64>, Option<i32>);

/// Where to look for a counter's definition, the most exact first.
fn origins(writer: u64, pid: i32) -> [Origin; 3] {
    [(Some(writer), Some(pid)), (None, Some(pid)), (Some(writer), None)]
}

#[derive(Clone, Copy)]
struct Defined {
    counter: CounterId,
    is_float: bool,
    /// The last value of a counter that is a running total of lost samples.
    lost: Option<u64>,
}

impl Activity {
    pub fn forget_writer(&mut self, writer: u64) {
        self.counters.retain(|&((owner, _), _), _| owner != Some(writer));
    }

    pub fn add(&mut self, writer: u64, frame: &Frame, builder: &mut Builder) {
        let time = frame.time;
        let pid = frame.pid.max(0);
        match &frame.body {
            Body::Mark { duration, group, name, message } => {
                let [group, name, message] = [group, name, message].map(|s| builder.string(s));
                builder.add(Mark { time, duration: *duration, pid, group, name, message });
            }
            Body::Log { severity, domain, message } => {
                let domain = builder.string(domain);
                let message = builder.string(message);
                builder.add(Log { time, pid, severity: *severity, domain, message });
            }
            Body::CounterDefinitions(definitions) => {
                for definition in definitions {
                    let defined = self.define(pid, definition, builder);
                    self.counters.extend(
                        origins(writer, pid).map(|origin| ((origin, definition.id), defined)),
                    );
                }
            }
            Body::CounterValues(values) => {
                for &(id, bits) in values {
                    let mut keys = origins(writer, pid).into_iter().map(|origin| (origin, id));
                    let key = keys.find(|key| self.counters.contains_key(key));
                    if let Some(defined) = key.and_then(|key| self.counters.get_mut(&key)) {
                        defined.set(time, bits, builder);
                    }
                }
            }
            Body::BusMessage { bus, message } => add_bus_message(time, *bus, message, builder),
            _ => {}
        }
    }

    fn define(
        &mut self,
        pid: i32,
        definition: &CounterDefinition,
        builder: &mut Builder,
    ) -> Defined {
        let CounterDefinition { category, name, description, is_float, .. } = definition;
        let key = (pid, category.to_string(), name.to_string());
        let counter = *self.by_name.entry(key).or_insert_with(|| {
            let texts = [&**category, name, description, unit_of(category, name)];
            let [category, name, description, unit] = texts.map(|text| builder.string(text));
            builder.add_counter(Counter { category, name, description, unit, pid })
        });
        let lost = ((&**category, &**name) == LOST_SAMPLES).then_some(0);
        Defined { counter, is_float: *is_float, lost }
    }
}

impl Defined {
    fn set(&mut self, time: Nanos, bits: u64, builder: &mut Builder) {
        let value = if self.is_float { f64::from_bits(bits) } else { bits as i64 as f64 };
        if !value.is_finite() {
            return;
        }
        builder.add(CounterPoint { time, counter: self.counter, value });
        if let Some(before) = self.lost.filter(|&before| value as u64 > before) {
            let count = value as u64 - before;
            builder.add(Loss { time, kind: LossKind::Samples, count });
            self.lost = Some(value as u64);
        }
    }
}

/// Captures store no units, but Sysprof's own counters go by fixed names.
fn unit_of(category: &str, name: &str) -> &'static str {
    match category {
        "CPU Percent" | "CPU Frequency" => "%",
        "Disk" | "Network" if name.contains("(B/s ") => "B/s",
        "Memory" | "Network" => "B",
        "Battery Charge" => "µAh",
        _ if category.starts_with("RAPL") && name.ends_with("Watt") => "W",
        _ => "",
    }
}

fn add_bus_message(time: Nanos, bus: Bus, message: &[u8], builder: &mut Builder) {
    let Some(header) = dbus::parse_header(message) else {
        return builder.add(Loss { time, kind: LossKind::BusMessages, count: 1 });
    };
    let strings = &builder.definitions().strings;
    let bounds = builder.tables().marks.last().filter(|mark| {
        mark.time.checked_add(mark.duration) == Some(time)
            && (&strings[mark.group], &strings[mark.name]) == BUS_BOUNDS
    });
    let slack = bounds.map_or(0, |mark| mark.duration.max(0));
    let row = BusMessage { slack, ..header.to_row(time, bus, builder) };
    builder.add(row);
    if let Some((name, owner)) = header.owner_change {
        let name = builder.string(&name);
        let owner = builder.string(&owner);
        builder.add(BusName { time, bus, name, owner, pid: 0 });
    }
}
