//! One CPU's rings, and the events that write to them.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use perf_event_open_sys::bindings::perf_event_attr;
use rustc_hash::FxHashMap;
use rustix::event::epoll::{self, EventData, EventFlags};
use smolder_protocol::{Nanos, now};

use super::cpus::CoreTypes;
use super::decode::{lost_count, time_of};
use super::history::RingHistory;
use super::plan::{RingKind, Role, Spec, dummy};
use super::ring::Ring;
use super::sizing::Sizes;
use crate::sys::{Event, Reading, Subject};

/// A mapping's record with the longest path fits in this many bytes.
const LONGEST_PROCESS_EVENT: usize = 4608;
/// A record's length has 16 bits.
const LONGEST_SAMPLE: usize = 1 << 16;

pub struct Cpu {
    pub number: u32,
    /// Its own events are open. The kernel drops them for good when it goes down, while those of
    /// threads last.
    pub is_watched: bool,
    rings: Vec<OpenRing>,
    events: Vec<OpenEvent>,
    /// The kernel's walk writes through these.
    outputs: Vec<(Role, Event)>,
    /// For each counted event.
    pub occurrences: FxHashMap<u16, RingHistory>,
}

struct OpenEvent {
    role: Role,
    is_of_thread: bool,
    event: Event,
}

struct OpenRing {
    ring_kind: RingKind,
    ring: Ring,
    reported_lost: u64,
}

#[derive(Default)]
pub struct Drained {
    pub lost: u64,
    /// Records may have been lost that are not counted yet.
    pub overflowed: bool,
}

impl Cpu {
    /// Rings belong to events of our own, since one on the target would hang up when it exits.
    pub fn new(
        number: u32,
        ring_kinds: impl Iterator<Item = RingKind>,
        sizes: Sizes,
        epoll: &OwnedFd,
    ) -> io::Result<Self> {
        let mut rings: Vec<OpenRing> = Vec::new();
        for ring_kind in ring_kinds {
            if rings.iter().any(|ring| ring.ring_kind == ring_kind) {
                continue;
            }
            let (size, mut attr) = (sizes.of(ring_kind), dummy());
            attr.set_watermark(1);
            // A new process must be looked at before it is gone.
            attr.wakeup_watermark =
                if ring_kind == RingKind::Processes { 1 } else { size as u32 / 4 };
            let ring = Ring::map(Event::open(attr, Subject::this_process(), number)?, size)?;
            epoll::add(epoll, &ring.owner.0, EventData::new_u64(0), EventFlags::IN)?;
            rings.push(OpenRing { ring_kind, ring, reported_lost: 0 });
        }
        let occurrences = FxHashMap::default();
        Ok(Self {
            number,
            is_watched: false,
            rings,
            events: Vec::new(),
            outputs: Vec::new(),
            occurrences,
        })
    }

    /// Returns the id that the event's records will carry.
    pub fn open(
        &mut self,
        spec: &Spec,
        subject: Subject,
        types: &CoreTypes,
        program: Option<BorrowedFd>,
    ) -> io::Result<u64> {
        let mut attr = types.adapt(spec.attr, self.number);
        // How precise an event can be depends on the core, the subject and the other settings.
        let event = loop {
            match Event::open(attr, subject, self.number) {
                Err(_) if attr.precise_ip() > 0 => attr.set_precise_ip(attr.precise_ip() - 1),
                opened => break opened?,
            }
        };
        if let Some(ring) = self.ring(spec.role.ring_kind()) {
            event.write_to(&ring.ring.owner)?;
        }
        if let Some(filter) = &spec.filter {
            event.set_filter(filter)?;
        }
        // An event that takes no program goes on copying stacks.
        if let Some(Err(error)) = program.map(|program| event.set_program(program)) {
            tracing::debug!(%error, role = ?spec.role, "an event is not walked");
        }
        let is_of_thread = matches!(subject, Subject::Thread(_));
        self.events.push_mut(OpenEvent { role: spec.role, is_of_thread, event }).event.id()
    }

    /// Also gives its id.
    pub fn open_output(
        &mut self,
        role: Role,
        attr: perf_event_attr,
    ) -> io::Result<(BorrowedFd<'_>, u64)> {
        let event = Event::open(attr, Subject::Everything, self.number)?;
        if let Some(ring) = self.ring(role.ring_kind()) {
            event.write_to(&ring.ring.owner)?;
        }
        let id = event.id()?;
        Ok((self.outputs.push_mut((role, event)).1.0.as_fd(), id))
    }

    pub fn stop_watching(&mut self) {
        self.outputs.clear();
        self.is_watched = false;
        self.events.retain(|open| open.is_of_thread);
    }

    fn ring(&self, ring_kind: RingKind) -> Option<&OpenRing> {
        self.rings.iter().find(|ring| ring.ring_kind == ring_kind)
    }

    pub fn set_enabled(&self, enabled: bool, chosen: impl Fn(Role) -> bool) {
        let events = self.events.iter().filter(|open| chosen(open.role));
        events.for_each(|open| open.event.set_enabled(enabled));
    }

    /// Visits the records from before `horizon`, and adds what was lost to `drained`.
    #[inline]
    pub fn drain(
        &mut self,
        ring_kind: RingKind,
        horizon: Nanos,
        scratch: &mut Vec<u64>,
        drained: &mut Drained,
        mut visit: impl FnMut(Nanos, &[u64]),
    ) {
        let Some(ring) = self.rings.iter_mut().find(|ring| ring.ring_kind == ring_kind) else {
            return;
        };
        let mut lost = 0;
        let mut history = match ring_kind {
            RingKind::Occurrences(event) => Some(self.occurrences.entry(event).or_default()),
            _ => None,
        };
        if let Some(history) = &mut history {
            history.begin_round(horizon);
        }
        let start = ring.ring.position();
        let mut position = start;
        let room = ring.ring.drain(scratch, |record| {
            let time = time_of(record);
            if let (Some(history), Some(time)) = (&mut history, time) {
                history.note_record(time, record.len(), position);
            }
            position += size_of_val(record) as u64;
            match (time, lost_count(record)) {
                (Some(time), _) if time >= horizon => return false,
                (_, Some(count)) => lost += count,
                (Some(time), None) => visit(time, record),
                (None, None) => {}
            }
            true
        });
        if let Some(history) = history.filter(|_| room < LONGEST_SAMPLE) {
            history.note_full(now(), start + (ring.ring.size() - room) as u64);
        }
        drained.overflowed |= room < LONGEST_PROCESS_EVENT.min(ring.ring.size() / 2);
        ring.reported_lost += lost;
        drained.lost += lost;
    }

    pub fn readings(&self, chosen: impl Fn(Role) -> bool) -> impl Iterator<Item = Reading> {
        self.events.iter().filter(move |open| chosen(open.role)).map(|open| open.event.read())
    }

    /// How many records found no room, as far as the kernel says.
    pub fn lost(&self, chosen: impl Fn(Role) -> bool) -> u64 {
        let outputs = self.outputs.iter().filter(|(role, _)| chosen(*role));
        let outputs = outputs.map(|(_, event)| event.read());
        self.readings(&chosen).chain(outputs).map(|reading| reading.lost).sum()
    }

    pub fn unreported_loss(&self, ring_kind: RingKind) -> u64 {
        let lost = self.lost(|role| role.ring_kind() == ring_kind);
        lost.saturating_sub(self.ring(ring_kind).map_or(0, |ring| ring.reported_lost))
    }
}
