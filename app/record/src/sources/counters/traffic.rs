//! Bytes a second to and from disks and networks.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use smolder_model::Nanos;

use super::probe::{LiveFile, Probe, Quantity, Rates, Reading, numbers};

/// A device's name, and its bytes so far in each direction.
type Totals<'a> = (&'a str, [u64; 2]);

/// Devices of one kind, which one file lists with their totals.
pub struct Kind {
    quantity: Quantity,
    directions: [&'static str; 2],
    pub totals: &'static str,
    devices: &'static str,
    parse: fn(&str) -> Option<Totals<'_>>,
}

pub static DISKS: Kind = Kind {
    quantity: Quantity { category: "Disk", unit: "B/s", description: "Traffic to or from storage" },
    directions: ["reads", "writes"],
    totals: "proc/diskstats",
    devices: "sys/block",
    parse: |line| {
        // These sectors have 512 bytes whatever the device's own have.
        let name = line.split_ascii_whitespace().nth(2)?;
        let [_, _, _, _, _, read, _, _, _, written] = numbers(line);
        Some((name, [read, written].map(|sectors| sectors.saturating_mul(512))))
    },
};

pub static NETWORKS: Kind = Kind {
    quantity: Quantity { category: "Network", unit: "B/s", description: "Traffic on the network" },
    directions: ["received", "sent"],
    totals: "proc/net/dev",
    devices: "sys/class/net",
    parse: |line| {
        let (name, totals) = line.split_once(':')?;
        let [received, _, _, _, _, _, _, _, sent] = numbers(totals);
        Some((name.trim(), [received, sent]))
    },
};

/// Containers come and go with an interface each, which must not grow a recording for ever.
const MAX_DEVICES: usize = 256;

pub struct Traffic {
    kind: &'static Kind,
    totals: LiveFile,
    devices: PathBuf,
    roles: FxHashMap<String, Role>,
    rates: Rates,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Hardware,
    /// A bridge, a loop device or the like, whose traffic some hardware may carry again.
    Virtual,
    Partition,
}

impl Traffic {
    pub fn new(kind: &'static Kind, totals: LiveFile, root: &Path) -> Self {
        let (roles, rates) = Default::default();
        Self { kind, totals, devices: root.join(kind.devices), roles, rates }
    }
}

impl Probe for Traffic {
    fn read(&mut self, time: Nanos, readings: &mut Vec<Reading>) {
        let Kind { quantity, directions, parse, .. } = self.kind;
        let first = readings.len();
        let mut sums = [None; 2];
        for (device, totals) in self.totals.text().unwrap_or_default().lines().filter_map(parse) {
            if !self.roles.contains_key(device) && self.roles.len() < MAX_DEVICES {
                self.roles
                    .insert(device.into(), role(&self.devices.join(device.replace('/', "!"))));
            }
            let Some(&role) = self.roles.get(device).filter(|&&role| role != Role::Partition)
            else {
                continue;
            };
            for ((direction, total), sum) in directions.iter().zip(totals).zip(&mut sums) {
                let name = format!("{device} {direction}");
                let Some(rate) = self.rates.per_second(&name, time, total) else { continue };
                readings.push(quantity.optional_reading(name, rate));
                if role == Role::Hardware {
                    *sum.get_or_insert(0.0) += rate;
                }
            }
        }
        let sums = directions.iter().zip(sums).filter_map(|(direction, sum)| {
            Some(quantity.reading(format!("{} {direction}", quantity.category), sum?))
        });
        readings.splice(first..first, sums);
    }
}

fn role(directory: &Path) -> Role {
    match (directory.exists(), directory.join("device").exists()) {
        (true, true) => Role::Hardware,
        (true, false) => Role::Virtual,
        (false, _) => Role::Partition,
    }
}
