//! What a stack's width stands for.

use smolder_model::{Event, EventId, EventKind, Snapshot, Unit};

use crate::{Error, N_};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Weight {
    /// Samples of every CPU event.
    #[default]
    Cpu,
    /// Blocked and runnable time.
    OffCpu,
    Blocked,
    Runnable,
    /// Time on and off the CPU.
    Wall,
    /// Time on the critical path of what is selected.
    Critical,
    Allocated,
    Allocations,
    /// Bytes that were live when the heap was largest.
    Peak,
    /// Allocations that were freed before their thread made another.
    Temporary,
    Leaked,
    Event(EventId),
}

const BUILT_IN: [(Weight, &str, &str); 11] = [
    (Weight::Cpu, "cpu", N_("CPU Time")),
    (Weight::Wall, "wall", N_("Wall Time")),
    (Weight::Critical, "critical", N_("Critical Path")),
    (Weight::OffCpu, "off-cpu", N_("Time off the CPU")),
    (Weight::Blocked, "blocked", N_("Time Blocked")),
    (Weight::Runnable, "runnable", N_("Time Waiting for a CPU")),
    (Weight::Allocated, "allocated", N_("Bytes Allocated")),
    (Weight::Allocations, "allocations", N_("Allocations")),
    (Weight::Peak, "peak", N_("Bytes Live at Peak")),
    (Weight::Temporary, "temporary", N_("Temporary Allocations")),
    (Weight::Leaked, "leaked", N_("Bytes Leaked")),
];

impl Weight {
    /// The weights that a profile can be viewed by. Never empty.
    pub fn available(profile: &Snapshot) -> Vec<Self> {
        let built_in = BUILT_IN.iter().map(|row| row.0);
        let mut weights: Vec<_> = built_in.filter(|weight| weight.is_in(profile)).collect();
        // An event that a built-in weight already shows unchanged would only repeat it.
        let is_distinct = |event: &Event| match event.kind {
            EventKind::Cpu => event.unit != Unit::Samples,
            EventKind::Blocked | EventKind::Runnable => false,
            EventKind::Other => true,
        };
        let events = profile.events.entries().filter(|(_, event)| is_distinct(event));
        weights.extend(events.map(|(id, _)| Self::Event(id)));
        if weights.is_empty() { vec![Self::Cpu] } else { weights }
    }

    /// What to show first: CPU time if there is any, or else the first weight that has samples.
    pub fn default_for(profile: &Snapshot) -> Self {
        let available = Self::available(profile);
        let has_samples = |weight: &Self| {
            profile
                .events
                .entries()
                .any(|(id, event)| weight.counts(id, event) && !profile.samples[id].is_empty())
        };
        match available.iter().copied().find(has_samples) {
            Some(weight) => weight,
            None if !profile.tables.heap.is_empty() => Self::Allocated,
            None => available[0],
        }
    }

    /// The weight that `--weight NAME` means.
    pub fn named(profile: &Snapshot, name: &str) -> Result<Self, Error> {
        let available = Self::available(profile);
        let events = profile.events.ids().map(Self::Event);
        let candidates: Vec<_> = available.iter().copied().chain(events).collect();
        let exact = candidates.iter().copied().find(|weight| weight.name(profile) == name);
        exact.or_else(|| Self::partly_named(profile, name)).ok_or_else(|| {
            let option = match BUILT_IN.iter().find(|row| row.1 == name) {
                None | Some((Self::Cpu, ..)) => None,
                Some((weight, ..)) if weight.is_heap() => Some("--memory"),
                Some(_) => Some("--off-cpu"),
            };
            let mut available: Vec<_> =
                available.iter().map(|it| it.name(profile).into()).collect();
            available.dedup();
            Error::NoSuchWeight { name: name.into(), option, available }
        })
    }

    /// The event with most samples of those such as `cycles:u`, `cpu_core/cycles/` and
    /// `alloc_space/bytes` that have `name` as a part.
    fn partly_named(profile: &Snapshot, name: &str) -> Option<Self> {
        let has_part =
            |event: &Event| profile.strings[event.name].split([':', '/']).any(|it| it == name);
        let events =
            profile.events.entries().filter(|(_, event)| !name.is_empty() && has_part(event));
        events.max_by_key(|&(id, _)| profile.samples[id].len()).map(|(id, _)| Self::Event(id))
    }

    /// Its name on the command line.
    pub fn name(self, profile: &Snapshot) -> &str {
        match self {
            Self::Event(id) => &profile.strings[profile.events[id].name],
            _ => BUILT_IN.iter().find(|row| row.0 == self).map_or("", |row| row.1),
        }
    }

    /// Its name in a menu, to be translated. An event has only its [`name`](Self::name).
    pub fn title(self) -> Option<&'static str> {
        BUILT_IN.iter().find(|row| row.0 == self).map(|row| row.2)
    }

    pub fn unit(self, profile: &Snapshot) -> Unit {
        match self {
            Self::Cpu => Unit::Samples,
            Self::OffCpu | Self::Blocked | Self::Runnable | Self::Wall | Self::Critical => {
                Unit::Microseconds
            }
            Self::Allocated | Self::Peak | Self::Leaked => Unit::Bytes,
            Self::Allocations | Self::Temporary => Unit::Count,
            Self::Event(id) => profile.events[id].unit,
        }
    }

    pub fn is_heap(self) -> bool {
        use Weight::*;
        matches!(self, Allocated | Allocations | Peak | Temporary | Leaked)
    }

    /// Whether it counts blocked time, some of which can be idle.
    pub fn has_idle_time(self, profile: &Snapshot) -> bool {
        let mut events = profile.events.entries();
        events.any(|(id, event)| event.kind == EventKind::Blocked && self.counts(id, event))
    }

    /// Whether an event's samples are part of this weight.
    pub(crate) fn counts(self, id: EventId, event: &Event) -> bool {
        match (self, event.kind) {
            (Self::Event(chosen), _) => chosen == id,
            (Self::Cpu, EventKind::Cpu) => true,
            (Self::Wall, EventKind::Cpu) => event.period.is_some(),
            (Self::Wall | Self::OffCpu | Self::Blocked, EventKind::Blocked) => true,
            (Self::Wall | Self::OffCpu | Self::Runnable, EventKind::Runnable) => true,
            _ => false,
        }
    }

    pub(crate) fn is_in(self, profile: &Snapshot) -> bool {
        match self {
            _ if self.is_heap() => !profile.tables.heap.is_empty(),
            Self::Wall | Self::Critical => Self::OffCpu.is_in(profile),
            _ => profile.events.entries().any(|(id, event)| self.counts(id, event)),
        }
    }
}
