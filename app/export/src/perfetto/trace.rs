//! Writes a trace's packets, and describes each track before its first use.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, Write};
use std::ops::Range;

use rustc_hash::FxHashMap;
use smolder_model::{Id, Nanos, Snapshot, StringId, Table, ThreadId};

use super::schema::{self, Packet, Track, TrackEvent, event_type};

/// Above the kernel's highest pid. Inputs without ids get theirs from here.
const MADE_UP_IDS: i32 = 1 << 22;

/// A thread as the trace knows it.
#[derive(Clone, Copy)]
pub struct Task {
    pub pid: i32,
    pub tid: i32,
    pub track: u64,
}

/// Tracks of one name, each with the time from which it is free. Perfetto draws them as one.
type Lanes = BinaryHeap<Reverse<(Nanos, u64)>>;

pub struct Trace<'a> {
    profile: &'a Snapshot,
    output: &'a mut dyn Write,
    track_count: u64,
    /// Perfetto knows a process by its pid alone, so each goes by its last name.
    process_names: FxHashMap<i32, StringId>,
    whole_threads: Table<ThreadId, ThreadId>,
    processes: FxHashMap<i32, u64>,
    threads: FxHashMap<(i32, i32), u64>,
    lanes: FxHashMap<(i32, &'a str), Lanes>,
}

impl<'a> Trace<'a> {
    pub fn new(profile: &'a Snapshot, output: &'a mut dyn Write) -> io::Result<Self> {
        let processes = profile.processes.entries();
        let mut trace = Self {
            profile,
            output,
            track_count: 0,
            process_names: processes.map(|(id, it)| (or_made_up(it.pid, id), it.name)).collect(),
            whole_threads: profile.whole_threads(),
            processes: FxHashMap::default(),
            threads: FxHashMap::default(),
            lanes: FxHashMap::default(),
        };
        trace.write(Packet { sequence_flags: schema::STATE_CLEARED, ..Packet::default() })?;
        Ok(trace)
    }

    pub fn write(&mut self, packet: Packet) -> io::Result<()> {
        let mut bytes = Vec::new();
        let packet = Packet { sequence: 1, ..packet };
        prost::encoding::message::encode(schema::PACKET, &packet, &mut bytes);
        self.output.write_all(&bytes)
    }

    /// The recording's own clock, so that other traces of that boot line up. What began before the
    /// recording is cut, or a mark could stretch the trace over days.
    pub fn timestamp(&self, time: Nanos) -> Option<u64> {
        let start = self.profile.start;
        Some((time.max(start) - start.min(0)) as u64)
    }

    pub fn add_track(&mut self, track: Track) -> io::Result<u64> {
        self.track_count += 1;
        let track = Some(Track { uuid: self.track_count, ..track });
        self.write(Packet { track, ..Packet::default() })?;
        Ok(self.track_count)
    }

    /// 0, which is no track, for the machine as a whole.
    pub fn process(&mut self, pid: i32) -> io::Result<u64> {
        if pid <= 0 {
            return Ok(0);
        }
        if let Some(&track) = self.processes.get(&pid) {
            return Ok(track);
        }
        let name = self.process_names.get(&pid).map_or("", |&name| &self.profile.strings[name]);
        let process = Some(schema::Process { pid, name: name.into() });
        let track = self.add_track(Track { process, ..Track::default() })?;
        self.processes.insert(pid, track);
        Ok(track)
    }

    pub fn thread(&mut self, id: ThreadId) -> io::Result<Task> {
        let id = self.whole_threads[id];
        let row = &self.profile.threads[id];
        let pid = or_made_up(self.profile.process_of(id).pid, row.process);
        let after_processes = ThreadId::from_index(self.profile.processes.len() + id.index());
        let tid = or_made_up(row.tid, after_processes);
        if let Some(&track) = self.threads.get(&(pid, tid)) {
            return Ok(Task { pid, tid, track });
        }
        self.process(pid)?;
        let thread = Some(schema::Thread { pid, tid, name: self.profile.strings[row.name].into() });
        let track = self.add_track(Track { thread, ..Track::default() })?;
        self.threads.insert((pid, tid), track);
        Ok(Task { pid, tid, track })
    }

    /// A track of this name in a process, on which `span` overlaps nothing.
    pub fn lane(&mut self, pid: i32, name: &'a str, span: &Range<Nanos>) -> io::Result<u64> {
        let lanes = self.lanes.entry((pid, name)).or_default();
        let is_free = lanes.peek().is_some_and(|Reverse((free, _))| *free <= span.start);
        let track = match is_free.then(|| lanes.pop()).flatten() {
            Some(Reverse((_, track))) => track,
            None => {
                let parent = self.process(pid)?;
                self.add_track(Track { parent, name: name.into(), ..Track::default() })?
            }
        };
        self.lanes.entry((pid, name)).or_default().push(Reverse((span.end, track)));
        Ok(track)
    }

    /// A span without length becomes an instant.
    pub fn add_slice(&mut self, span: Range<Nanos>, event: TrackEvent) -> io::Result<()> {
        if span.is_empty() {
            return self.add_event(span.start, TrackEvent { kind: event_type::INSTANT, ..event });
        }
        let end = TrackEvent { kind: event_type::END, track: event.track, ..TrackEvent::default() };
        self.add_event(span.start, TrackEvent { kind: event_type::BEGIN, ..event })?;
        self.add_event(span.end, end)
    }

    pub fn add_event(&mut self, time: Nanos, event: TrackEvent) -> io::Result<()> {
        let timestamp = self.timestamp(time);
        self.write(Packet { timestamp, event: Some(event), ..Packet::default() })
    }
}

fn or_made_up(number: i32, row: impl Id) -> i32 {
    if number > 0 { number } else { MADE_UP_IDS.saturating_add(row.index() as i32) }
}
