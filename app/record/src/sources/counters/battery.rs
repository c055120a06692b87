//! The charge of batteries, and the power that they give.

use std::path::{Path, PathBuf};

use smolder_model::{NANOS_PER_SECOND, Nanos};

use super::probe::{LiveFile, Probe, Quantity, Reading, entries};

static CHARGE: Quantity =
    Quantity { category: "Battery", unit: "%", description: "Share of a full charge" };
static DRAIN: Quantity =
    Quantity { category: "Battery", unit: "W", description: "Power drawn; 0 while plugged in" };

/// Firmware is slow to answer, and slower to change its answer.
const INTERVAL: Nanos = 2 * NANOS_PER_SECOND;

pub struct Batteries {
    batteries: Vec<(String, PathBuf)>,
    due: Nanos,
}

impl Batteries {
    /// Leaves out the batteries of mice and headsets, which are asked by radio.
    pub fn find(root: &Path) -> Self {
        let mut batteries = entries(&root.join("sys/class/power_supply"));
        batteries
            .retain(|(_, path)| says(path, "type", "Battery") && !says(path, "scope", "Device"));
        Self { batteries, due: Nanos::MIN }
    }
}

impl Probe for Batteries {
    fn read(&mut self, time: Nanos, readings: &mut Vec<Reading>) {
        if time < self.due {
            return;
        }
        self.due = time + INTERVAL;
        for (name, path) in &self.batteries {
            let number = |file: &str| LiveFile::open(path.join(file)).ok()?.number();
            let percent =
                |now, full| Some(100.0 * number(now)? / number(full).filter(|&n| n > 0.0)?);
            let charge = percent("energy_now", "energy_full")
                .or_else(|| percent("charge_now", "charge_full"))
                .or_else(|| number("capacity"));
            readings.extend(charge.map(|charge| CHARGE.reading(format!("{name} charge"), charge)));

            // Drivers disagree about the sign of a discharge.
            let microwatts = number("power_now")
                .or_else(|| Some(number("current_now")? * number("voltage_now")? / 1e6));
            if let Some(microwatts) = microwatts {
                let discharging = says(path, "status", "Discharging");
                let watts = if discharging { microwatts.abs() / 1e6 } else { 0.0 };
                readings.push(DRAIN.reading(format!("{name} drain"), watts));
            }
        }
    }
}

fn says(directory: &Path, file: &str, value: &str) -> bool {
    std::fs::read_to_string(directory.join(file)).is_ok_and(|text| text.trim() == value)
}
