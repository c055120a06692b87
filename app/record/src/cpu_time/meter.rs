//! Reads the CPU time that the kernel has charged to a recording's target.
//!
//! For processes it is a lower bound: a child that nobody in the family waits for takes its time
//! with it.

use std::fs;
use std::ops::{Add, Sub};
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use smolder_collector::cgroup::Hierarchy;
use smolder_model::{NANOS_PER_SECOND, Nanos};
use smolder_protocol::{Options, Target};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Charged {
    pub total: Nanos,
    /// The part of the total that was in the kernel.
    pub kernel: Nanos,
}

impl Add for Charged {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { total: self.total + other.total, kernel: self.kernel + other.kernel }
    }
}

impl Sub for Charged {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { total: self.total - other.total, kernel: self.kernel - other.kernel }
    }
}

enum Subject {
    System,
    /// Its `cpu.stat`.
    Cgroup(PathBuf),
    /// A process and its descendants.
    Family(i32),
    /// A process that has ended, and whose pid may be reused.
    Gone,
}

/// Each subject with its highest reading.
pub struct Meter(Vec<(Subject, Charged)>);

impl Meter {
    /// `None` for a cgroup of version 1, whose `perf_event` hierarchy keeps no time.
    pub fn of(options: &Options) -> Option<Self> {
        let subjects = match options.target {
            Target::System => vec![Subject::System],
            Target::Cgroup(id) => {
                let hierarchy = Hierarchy::find().ok().filter(|found| !found.version_1)?;
                let (_, directory) = hierarchy.all().into_iter().find(|cgroup| cgroup.0 == id)?;
                vec![Subject::Cgroup(directory.join("cpu.stat"))]
            }
            Target::Process(_) | Target::Launched(_) => {
                let pids = FxHashSet::from_iter(options.pids());
                let is_below_another = |pid| ancestors(pid).any(|above| pids.contains(&above));
                let roots = pids.iter().copied().filter(|&pid| !is_below_another(pid));
                roots.map(Subject::Family).collect()
            }
        };
        Some(Self(subjects.into_iter().map(|subject| (subject, Charged::default())).collect()))
    }

    /// The total never falls.
    pub fn read(&mut self) -> Charged {
        let mut sum = Charged::default();
        for (subject, highest) in &mut self.0 {
            let reading = match subject {
                Subject::System => of_system(),
                Subject::Cgroup(path) => of_cgroup(path),
                Subject::Family(pid) => of_family(*pid),
                Subject::Gone => None,
            };
            match reading {
                Some(reading) if reading.total > highest.total => *highest = reading,
                None if matches!(subject, Subject::Family(_)) => {
                    *subject = Subject::Gone;
                }
                _ => {}
            }
            sum = sum + *highest;
        }
        sum
    }
}

fn from_ticks(user: Nanos, kernel: Nanos) -> Charged {
    let tick = NANOS_PER_SECOND / rustix::param::clock_ticks_per_second() as Nanos;
    Charged { total: (user + kernel) * tick, kernel: kernel * tick }
}

/// Interrupts are left out, since those that an idle CPU takes belong to no process.
fn of_system() -> Option<Charged> {
    let text = fs::read_to_string("/proc/stat").ok()?;
    let mut ticks = text.split_whitespace().skip(1).map_while(|field| field.parse::<Nanos>().ok());
    let user = ticks.next()? + ticks.next()?;
    Some(from_ticks(user, ticks.next()?))
}

fn of_cgroup(path: &Path) -> Option<Charged> {
    let text = fs::read_to_string(path).ok()?;
    let nanos = |key: &str| {
        let value = text.lines().find_map(|line| line.strip_prefix(key))?;
        Some(value.trim().parse::<Nanos>().ok()? * 1000)
    };
    Some(Charged { total: nanos("usage_usec")?, kernel: nanos("system_usec")? })
}

/// A parent is read before its children, so one that it reaps meanwhile never counts twice.
fn of_family(root: i32) -> Option<Charged> {
    let mut sum = Stat::read(root)?.charged;
    let mut seen = FxHashSet::from_iter([root, std::process::id() as i32]);
    let mut pending = children(root);
    while let Some(pid) = pending.pop() {
        if seen.insert(pid)
            && let Some(stat) = Stat::read(pid)
        {
            sum = sum + stat.charged;
            pending.extend(children(pid));
        }
    }
    Some(sum)
}

fn children(pid: i32) -> Vec<i32> {
    let mut children = Vec::new();
    for thread in fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten() {
        let list = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        children.extend(list.split_whitespace().flat_map(str::parse::<i32>));
    }
    children
}

fn ancestors(pid: i32) -> impl Iterator<Item = i32> {
    std::iter::successors(Some(pid), |&pid| Some(Stat::read(pid)?.parent)).skip(1)
}

struct Stat {
    parent: i32,
    /// With the children that it has waited for.
    charged: Charged,
}

impl Stat {
    fn read(pid: i32) -> Option<Self> {
        let line = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let after_name = str::from_utf8(line.rsplit(|&byte| byte == b')').next()?).ok()?;
        let fields: Vec<_> = after_name.split_whitespace().collect();
        let ticks = |index: usize| fields.get(index)?.parse::<Nanos>().ok();
        Some(Self {
            parent: fields.get(1)?.parse().ok()?,
            charged: from_ticks(ticks(11)? + ticks(13)?, ticks(12)? + ticks(14)?),
        })
    }
}
