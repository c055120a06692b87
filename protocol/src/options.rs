//! What to record. On D-Bus this is an `a{sv}`, in which absent keys have their defaults.

use std::collections::HashMap;

use zbus::wire::serialized::{Context, Data};
use zbus::wire::{LE, OwnedVariant, Variant};

use crate::{Failure, FailureKind};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Target {
    #[default]
    System,
    /// A running process, with its present and future threads and children.
    Process(i32),
    /// A child that waits for the [`Header`](crate::Header). Sampling starts when it execs.
    Launched(i32),
    /// A cgroup and those below it, by the inode number of its directory in the hierarchy that
    /// has the `perf_event` controller.
    Cgroup(u64),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unwind {
    /// Copy as much of the stack as the machine can afford.
    #[default]
    Auto,
    /// Copy none.
    FramePointers,
    /// Copy as much as the kernel will.
    Dwarf,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BusCapture {
    #[default]
    Off,
    Headers,
    Bodies,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    pub target: Target,
    /// Recorded together with a [`Target::Process`], and like it.
    pub more_pids: Vec<i32>,
    /// Samples a second on each CPU.
    pub rate: u32,
    pub unwind: Unwind,
    /// Sampled besides CPU time: `page-faults`, `sched:sched_switch` and the like.
    pub events: Vec<String>,
    pub kernel_only: bool,
    pub off_cpu: bool,
    pub scheduler: bool,
    pub syscalls: bool,
    /// For the service to honour; the collector only carries the messages.
    pub system_bus: BusCapture,
    /// Read the RAPL energy counters, where there are any.
    pub energy: bool,
    pub paused: bool,
    /// The client may place [`Probe`](crate::Probe)s in the target.
    pub probes: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            target: Target::System,
            more_pids: Vec::new(),
            rate: Self::DEFAULT_RATE,
            unwind: Unwind::Auto,
            events: Vec::new(),
            kernel_only: false,
            off_cpu: false,
            scheduler: false,
            syscalls: false,
            system_bus: BusCapture::Off,
            energy: false,
            paused: false,
            probes: false,
        }
    }
}

const UNWINDS: [(&str, Unwind); 3] =
    [("auto", Unwind::Auto), ("fp", Unwind::FramePointers), ("dwarf", Unwind::Dwarf)];
const CAPTURES: [(&str, BusCapture); 3] =
    [("off", BusCapture::Off), ("headers", BusCapture::Headers), ("bodies", BusCapture::Bodies)];

impl Options {
    /// A prime, so that samples do not fall in step with periodic work.
    pub const DEFAULT_RATE: u32 = 997;
    pub const MAX_RATE: u32 = 50_000;
    pub const MAX_EVENTS: usize = 8;
    pub const MAX_PIDS: usize = 1024;

    /// The processes that are recorded with their descendants. Empty for the system or a cgroup.
    pub fn pids(&self) -> Vec<i32> {
        match self.target {
            Target::Process(pid) | Target::Launched(pid) => [&[pid], &self.more_pids[..]].concat(),
            Target::System | Target::Cgroup(_) => Vec::new(),
        }
    }

    /// What polkit must allow.
    pub fn action(&self) -> &'static str {
        if self.probes { crate::POLKIT_TRACE_ACTION } else { crate::POLKIT_ACTION }
    }

    pub fn validate(&self) -> Result<(), Failure> {
        let (rate, max_rate, max_events) = (self.rate, Self::MAX_RATE, Self::MAX_EVENTS);
        if !(1..=max_rate).contains(&rate) {
            return Err(invalid(format!("The rate must be from 1 to {max_rate} Hz, not {rate}.")));
        }
        if !self.more_pids.is_empty() && !matches!(self.target, Target::Process(_)) {
            return Err(invalid("The option more-pids needs the option pid.".into()));
        }
        if self.probes && self.target == Target::System {
            return Err(invalid("The option probes needs a process or a cgroup.".into()));
        }
        if self.more_pids.len() >= Self::MAX_PIDS {
            return Err(invalid(format!("At most {} processes can be given.", Self::MAX_PIDS)));
        }
        if let Some(pid) = self.pids().into_iter().find(|&pid| pid <= 0) {
            return Err(invalid(format!("{pid} is not a process id.")));
        }
        if self.events.len() > max_events {
            return Err(invalid(format!("At most {max_events} events can be recorded at once.")));
        }
        for (index, name) in self.events.iter().enumerate() {
            if !is_event_name(name) {
                return Err(invalid(format!(
                    "{name:.100?} is not an event name. Use one such as cycles, page-faults or \
                     sched:sched_switch."
                )));
            }
            if self.events[..index].contains(name) {
                return Err(invalid(format!("The event {name} is given twice.")));
            }
        }
        Ok(())
    }

    /// Leaves out what has its default, so that an older service accepts all that it can serve.
    pub fn to_dict(&self) -> HashMap<&'static str, Variant<'static>> {
        let (mut entries, defaults) = (self.entries(), Self::default().entries());
        entries.retain(|key, value| defaults.get(key) != Some(value));
        entries
    }

    fn entries(&self) -> HashMap<&'static str, Variant<'static>> {
        let mut entries = HashMap::from([
            ("more-pids", self.more_pids.clone().into()),
            ("rate", self.rate.into()),
            ("unwind", name_of(&UNWINDS, self.unwind).into()),
            ("events", self.events.clone().into()),
            ("kernel-only", self.kernel_only.into()),
            ("off-cpu", self.off_cpu.into()),
            ("scheduler", self.scheduler.into()),
            ("syscalls", self.syscalls.into()),
            ("system-bus", name_of(&CAPTURES, self.system_bus).into()),
            ("energy", self.energy.into()),
            ("paused", self.paused.into()),
            ("probes", self.probes.into()),
        ]);
        entries.extend(match self.target {
            Target::System => None,
            Target::Process(pid) => Some(("pid", pid.into())),
            Target::Launched(pid) => Some(("launched-pid", pid.into())),
            Target::Cgroup(id) => Some(("cgroup-id", id.into())),
        });
        entries
    }

    /// Validates too. An unknown key is refused, since ignoring it could record too much.
    pub fn from_dict(dict: HashMap<String, OwnedVariant>) -> Result<Self, Failure> {
        let mut options = Self::default();
        let mut targets = Vec::new();
        for (key, value) in dict {
            match key.as_str() {
                "pid" => targets.push(Target::Process(typed(&key, value)?)),
                "launched-pid" => targets.push(Target::Launched(typed(&key, value)?)),
                "cgroup-id" => targets.push(Target::Cgroup(typed(&key, value)?)),
                "more-pids" => options.more_pids = typed(&key, value)?,
                "rate" => options.rate = typed(&key, value)?,
                "unwind" => options.unwind = choice(&UNWINDS, &key, value)?,
                "events" => options.events = typed(&key, value)?,
                "kernel-only" => options.kernel_only = typed(&key, value)?,
                "off-cpu" => options.off_cpu = typed(&key, value)?,
                "scheduler" => options.scheduler = typed(&key, value)?,
                "syscalls" => options.syscalls = typed(&key, value)?,
                "system-bus" => options.system_bus = choice(&CAPTURES, &key, value)?,
                "energy" => options.energy = typed(&key, value)?,
                "paused" => options.paused = typed(&key, value)?,
                "probes" => options.probes = typed(&key, value)?,
                _ => return Err(invalid(format!("This service has no option {key:.100?}."))),
            }
        }
        options.target = match targets[..] {
            [] => Target::System,
            [target] => target,
            _ => return Err(invalid("A recording can have only one target.".into())),
        };
        options.validate().map(|()| options)
    }

    /// The same `a{sv}` as bytes, for a helper that is not on the bus.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Failure> {
        let bytes = zbus::wire::to_bytes(Context::new(LE, 0), &self.to_dict());
        Ok(bytes.map_err(|error| invalid(format!("The options cannot be sent: {error}")))?.to_vec())
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Failure> {
        let dict = Data::new(bytes, Context::new(LE, 0)).deserialize();
        Self::from_dict(dict.map_err(|error| invalid(format!("Damaged options: {error}")))?.0)
    }
}

/// `name` or `group:name`, each part safe to use as a file name.
fn is_event_name(name: &str) -> bool {
    let is_word = |part: &str| {
        (1..=100).contains(&part.len())
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    name.splitn(2, ':').all(is_word)
}

fn invalid(message: String) -> Failure {
    Failure::new(FailureKind::InvalidOptions, message)
}

fn typed<T: TryFrom<OwnedVariant>>(key: &str, value: OwnedVariant) -> Result<T, Failure> {
    T::try_from(value).map_err(|_| invalid(format!("The option {key} has the wrong type.")))
}

fn name_of<T: PartialEq>(choices: &[(&'static str, T)], value: T) -> &'static str {
    choices.iter().find(|choice| choice.1 == value).map_or("", |choice| choice.0)
}

fn choice<T: Copy>(choices: &[(&str, T)], key: &str, value: OwnedVariant) -> Result<T, Failure> {
    let name: String = typed(key, value)?;
    let found = choices.iter().find(|choice| choice.0 == name).map(|choice| choice.1);
    found.ok_or_else(|| invalid(format!("The option {key} cannot be {name:.100?}.")))
}
