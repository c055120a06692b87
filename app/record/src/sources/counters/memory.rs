//! Memory use, and the pressure on memory, CPUs and storage.

use std::path::Path;

use smolder_model::Nanos;

use super::probe::{LiveFile, Probe, Quantity, Rates, Reading, numbers};

static USED: Quantity =
    Quantity { category: "Memory", unit: "B", description: "Not available to new programs" };
static CACHED: Quantity =
    Quantity { category: "Memory", unit: "B", description: "File contents held in memory" };
static SWAPPED: Quantity =
    Quantity { category: "Memory", unit: "B", description: "Moved out to swap space" };
static PRESSURE: Quantity = Quantity {
    category: "Pressure",
    unit: "%",
    description: "Share of the time in which some thread was stalled for it",
};

pub struct Memory(pub LiveFile);

impl Probe for Memory {
    fn read(&mut self, _: Nanos, readings: &mut Vec<Reading>) {
        let text = self.0.text().unwrap_or_default();
        let bytes = |key: &str| {
            let [kibibytes] = numbers(text.lines().find_map(|line| line.strip_prefix(key))?);
            Some(kibibytes as f64 * 1024.0)
        };
        let used = |total, free| Some(bytes(total)? - bytes(free)?);
        let found = [
            used("MemTotal:", "MemAvailable:").map(|used| USED.reading("Memory used", used)),
            bytes("Cached:").map(|cached| CACHED.reading("Memory cached", cached)),
            used("SwapTotal:", "SwapFree:").map(|used| SWAPPED.optional_reading("Swap used", used)),
        ];
        readings.extend(found.into_iter().flatten());
    }
}

/// Uses the kernel's totals: its own averages span ten seconds at the least.
pub struct Pressure {
    resources: Vec<(&'static str, LiveFile)>,
    stalls: Rates,
}

impl Pressure {
    pub fn find(root: &Path) -> Self {
        let names =
            [("cpu", "CPU pressure"), ("memory", "Memory pressure"), ("io", "I/O pressure")];
        let open = |(file, name)| {
            Some((name, LiveFile::open(root.join("proc/pressure").join::<&str>(file)).ok()?))
        };
        Self { resources: names.into_iter().filter_map(open).collect(), stalls: Rates::default() }
    }
}

impl Probe for Pressure {
    fn read(&mut self, time: Nanos, readings: &mut Vec<Reading>) {
        for (name, file) in &mut self.resources {
            let Some((_, total)) = file.text().and_then(|text| text.split_once("total=")) else {
                continue;
            };
            let [microseconds] = numbers(total);
            if let Some(stalled) = self.stalls.per_second(name, time, microseconds) {
                readings.push(PRESSURE.reading(*name, (stalled / 1e4).min(100.0)));
            }
        }
    }
}
