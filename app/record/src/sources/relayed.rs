//! What only root may see, and so comes in the collector's stream: the system bus and RAPL.

use smolder_model::{Builder, Bus, Nanos};
use smolder_protocol::Record;
use smolder_protocol::bus::BusEvent;

use super::bus::BusLog;
use super::counters::{CounterWriter, Quantity};

static POWER: Quantity =
    Quantity { category: "Energy", unit: "W", description: "Power drawn, as RAPL estimates it" };

pub(crate) struct Relayed {
    bus: BusLog,
    counters: CounterWriter,
    paused: bool,
}

impl Relayed {
    pub fn new() -> Self {
        Self { bus: BusLog::new(Bus::System), counters: CounterWriter::default(), paused: false }
    }

    pub fn note(&mut self, record: &Record, builder: &mut Builder) {
        match record {
            Record::Pause(pause) => self.paused = pause.paused,
            Record::Bus(bus) => match BusEvent::decode(bus.event) {
                Some(BusEvent::Message(_)) if self.paused => {}
                Some(event) => self.bus.add(event, builder),
                None => {}
            },
            Record::Power(power) if !self.paused => {
                let watts = power.microwatts as f64 / 1e6;
                let reading = POWER.reading(format!("{} power", power.zone), watts);
                self.counters.store(power.time as Nanos, vec![reading], builder);
            }
            Record::Watermark(mark) => self.bus.name_clients(mark.time as Nanos, builder),
            Record::End(_) => self.bus.name_clients(Nanos::MAX, builder),
            _ => {}
        }
    }
}
