//! CPU use and frequency.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use smolder_model::Nanos;

use super::probe::{LiveFile, Probe, Quantity, Reading, entries, numbers};

static USE: Quantity =
    Quantity { category: "CPU", unit: "%", description: "Share of the time that was not idle" };
static FREQUENCY: Quantity =
    Quantity { category: "CPU frequency", unit: "Hz", description: "Current clock rate" };

/// The kernel counts in hundredths of a second, so a share of fewer than this says little.
const FEWEST_TICKS: u64 = 4;

pub struct CpuUse {
    stat: LiveFile,
    /// Busy and total ticks, by the CPU's number; the whole machine has none.
    last: FxHashMap<Option<u32>, (u64, u64)>,
}

impl CpuUse {
    pub fn new(stat: LiveFile) -> Self {
        Self { stat, last: FxHashMap::default() }
    }
}

impl Probe for CpuUse {
    fn read(&mut self, _: Nanos, readings: &mut Vec<Reading>) {
        let lines = self.stat.text().unwrap_or_default().lines();
        for (cpu, ticks) in lines.map_while(|line| line.strip_prefix("cpu")?.split_once(' ')) {
            // Guest time is already part of user time.
            let [user, nice, system, idle, iowait, irq, softirq, steal] = numbers(ticks);
            let busy = user + nice + system + irq + softirq + steal;
            let cpu = cpu.parse().ok();
            let total = busy + idle + iowait;
            let Some((was_busy, was_total)) = self.last.insert(cpu, (busy, total)) else {
                continue;
            };
            let elapsed = total.saturating_sub(was_total);
            if elapsed >= FEWEST_TICKS {
                let share = busy.saturating_sub(was_busy) as f64 / elapsed as f64;
                let name = cpu.map_or("CPU use".into(), |cpu| format!("CPU {cpu} use"));
                readings.push(USE.reading(name, 100.0 * share.min(1.0)));
            }
        }
    }
}

/// Opens its files anew each time: a large machine has more CPUs than we may have descriptors.
pub struct CpuFrequency {
    cpus: Vec<(u32, PathBuf)>,
}

impl CpuFrequency {
    pub fn find(root: &Path) -> Self {
        let with_frequency = |(name, path): (String, PathBuf)| {
            let file = path.join("cpufreq/scaling_cur_freq");
            Some((name.strip_prefix("cpu")?.parse().ok().filter(|_| file.exists())?, file))
        };
        let entries = entries(&root.join("sys/devices/system/cpu"));
        let mut cpus: Vec<_> = entries.into_iter().filter_map(with_frequency).collect();
        cpus.sort();
        Self { cpus }
    }
}

impl Probe for CpuFrequency {
    fn read(&mut self, _: Nanos, readings: &mut Vec<Reading>) {
        for (cpu, path) in &self.cpus {
            if let Some(kilohertz) = LiveFile::open(path).ok().and_then(|mut file| file.number()) {
                readings.push(FREQUENCY.reading(format!("CPU {cpu} frequency"), kilohertz * 1e3));
            }
        }
    }
}
