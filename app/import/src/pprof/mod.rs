//! pprof's protocol buffers, and the older formats that gperftools and Go still write.

pub(crate) mod legacy;
mod read;
pub mod schema;

pub(crate) use read::{is_pprof, read};

use smolder_model::{Builder, EventId, EventKind, Nanos, Unit};

/// Adds an event for each pair of a type and a unit, and returns their ids in the same order.
/// `default` indexes the one to show first. `period` is the CPU time of a sample, where known.
fn add_events(
    types: &[(String, String)],
    default: usize,
    period: Option<Nanos>,
    builder: &mut Builder,
) -> Vec<EventId> {
    // Records are sums, so only a count of samples can serve as the `cpu` weight.
    let counts_samples = |(kind, unit): &(String, String)| {
        matches!(&**kind, "samples" | "sample") && matches!(&**unit, "count" | "samples" | "")
    };
    let is_cpu = period.is_some() || types.len() == 1 || types.iter().any(|row| row.0 == "cpu");
    let cpu = types.iter().position(counts_samples).filter(|_| is_cpu);
    let mut order: Vec<usize> = (0..types.len()).collect();
    order.sort_by_key(|&index| index != cpu.unwrap_or(default));
    let mut events = vec![EventId::default(); types.len()];
    for index in order {
        let name = format!("{}/{}", types[index].0, types[index].1);
        let unit = match &*types[index].1 {
            "nanoseconds" | "nanosecond" | "ns" => Unit::Nanoseconds,
            "microseconds" | "microsecond" | "us" => Unit::Microseconds,
            "bytes" | "byte" => Unit::Bytes,
            _ => Unit::Count,
        };
        events[index] = if Some(index) == cpu {
            builder.add_event(&name, EventKind::Cpu, Unit::Samples, period)
        } else {
            builder.add_event(
                &name,
                EventKind::Other,
                unit,
                period.filter(|_| name == "cpu/nanoseconds"),
            )
        };
    }
    events
}
