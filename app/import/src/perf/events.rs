//! What perf's names for events say about their samples.

use smolder_model::{Builder, EventId, EventKind, Nanos, Unit};

/// Adds the events of one recording.
#[derive(Default)]
pub(crate) struct Events {
    /// Both cycles and a clock measure CPU time, and the `cpu` weight must not count it twice.
    cpu_measure: Option<&'static str>,
}

impl Events {
    /// `period` is the time between samples, where known. Without `has_periods`, weights are 1.
    pub fn add(
        &mut self,
        name: &str,
        period: Option<Nanos>,
        has_periods: bool,
        builder: &mut Builder,
    ) -> EventId {
        let measure = cpu_measure(name);
        let is_cpu =
            measure.is_some_and(|measure| *self.cpu_measure.get_or_insert(measure) == measure);
        let unit = match measure {
            _ if !has_periods => Unit::Samples,
            Some("cycles") | None => Unit::Count,
            Some(_) => Unit::Nanoseconds,
        };
        let kind = if is_cpu { EventKind::Cpu } else { EventKind::Other };
        builder.add_event(name, kind, unit, period.filter(|_| is_cpu))
    }
}

pub(crate) fn is_clock(name: &str) -> bool {
    cpu_measure(name).is_some_and(|measure| measure != "cycles")
}

/// Sees through units, terms and modifiers, as in `cpu_core/cycles,period=9/P` and `cycles:u`.
fn cpu_measure(name: &str) -> Option<&'static str> {
    name.split(':').next()?.split(['/', ',']).take(2).find_map(|part| match part {
        "cycles" | "cpu-cycles" | "cpu_cycles" | "cycles-t" => Some("cycles"),
        "cpu-clock" => Some("cpu-clock"),
        "task-clock" => Some("task-clock"),
        _ => None,
    })
}
