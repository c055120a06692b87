//! Adds what an instrumented program wrote to a recording that is under way.

use rustc_hash::FxHashMap;
use smolder_model::*;

use crate::Endian;
use crate::activity::Activity;
use crate::conventions::{SCRIPT_EVENT, is_context_marker, is_in_jitmap};
use crate::{Addresses, Body, Frame, frame_length};

/// Takes marks, logs, counters, jitmaps and samples from rings, and ignores other frames.
/// Use one merger for all the rings of a recording.
#[derive(Default)]
pub struct Merger {
    activity: Activity,
    event: Option<EventId>,
    threads: FxHashMap<(i32, i32), ThreadId>,
    /// By ring and address.
    jit_names: FxHashMap<(u64, u64), String>,
    locations: FxHashMap<(u64, u64), LocationId>,
}

/// What [`Merger::add_frames`] saw.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Drained {
    /// The ring's thread has ended, so nothing more will come.
    pub thread_exited: bool,
    /// Frames that could not be read. A bad length counts once, and costs all that follows it.
    pub damaged: u64,
    /// Of the last frame that had one.
    pub pid: Option<i32>,
}

impl Merger {
    /// Adds the frames that were copied out of a ring. `ring` is any number that tells that ring
    /// from the others, since counter ids and jitmap addresses mean something only to their writer.
    pub fn add_frames(&mut self, ring: u64, mut bytes: &[u8], builder: &mut Builder) -> Drained {
        let mut drained = Drained::default();
        while !bytes.is_empty() {
            let length = frame_length(bytes, Endian::NATIVE).unwrap_or(usize::MAX);
            match Frame::parse(bytes, Endian::NATIVE) {
                Some(Frame { body: Body::ThreadExit, .. }) => drained.thread_exited = true,
                Some(frame) => {
                    drained.pid = Some(frame.pid).filter(|&pid| pid > 0).or(drained.pid);
                    self.add(ring, &frame, builder);
                }
                None => drained.damaged += 1,
            }
            bytes = bytes.get(length..).unwrap_or_default();
        }
        if drained.thread_exited {
            self.activity.forget_writer(ring);
            self.jit_names.retain(|&(owner, _), _| owner != ring);
            self.locations.retain(|&(owner, _), _| owner != ring);
        }
        drained
    }

    /// Call this after the builder's rows were renumbered. Events and counters must keep their ids.
    pub fn forget_ids(&mut self) {
        self.threads.clear();
        self.locations.clear();
    }

    fn add(&mut self, ring: u64, frame: &Frame, builder: &mut Builder) {
        match &frame.body {
            Body::Sample { tid, stack } => {
                let stack = self.stack(ring, *stack, builder);
                self.add_sample(frame, *tid, stack, builder);
            }
            Body::Jitmap(names) => {
                for (address, name) in names {
                    // A name can come after its first use.
                    if let Some(&location) = self.locations.get(&(ring, *address)) {
                        name_location(location, name, builder);
                    }
                    self.jit_names.insert((ring, *address), name.to_string());
                }
            }
            _ => self.activity.add(ring, frame, builder),
        }
    }

    fn stack(&mut self, ring: u64, addresses: Addresses, builder: &mut Builder) -> StackId {
        let mut stack = StackId::EMPTY;
        // Among its names, GJS puts addresses on the machine's stack, which are no code.
        let is_script = addresses.iter().any(is_in_jitmap);
        let is_code =
            |&address: &u64| !is_context_marker(address) && is_in_jitmap(address) == is_script;
        for address in addresses.iter().rev().filter(is_code) {
            let location = *self.locations.entry((ring, address)).or_insert_with(|| {
                let location = builder.add_location(None, address);
                if let Some(name) = self.jit_names.get(&(ring, address)) {
                    name_location(location, name, builder);
                }
                location
            });
            stack = builder.stack(stack, location);
        }
        stack
    }

    fn add_sample(&mut self, frame: &Frame, tid: i32, stack: StackId, builder: &mut Builder) {
        let pid = frame.pid.max(0);
        let tid = if tid > 0 { tid } else { pid };
        let thread = *self.threads.entry((pid, tid)).or_insert_with(|| thread(pid, tid, builder));
        let event = *self.event.get_or_insert_with(|| event(builder));
        let cpu = u16::try_from(frame.cpu).unwrap_or(UNKNOWN_CPU);
        builder.add_sample(event, Sample { time: frame.time, thread, stack, cpu, weight: 1.0 });
    }
}

fn name_location(location: LocationId, name: &str, builder: &mut Builder) {
    let name = builder.string(name);
    let kind = CodeKind::Jit;
    let function = builder.function(Function { name, kind, ..Function::default() });
    builder.name_location(location, &[smolder_model::Frame { function, ..Default::default() }]);
}

fn event(builder: &mut Builder) -> EventId {
    let name = builder.string(SCRIPT_EVENT);
    let known = builder.definitions().events.entries().find(|(_, event)| event.name == name);
    let known = known.map(|(id, _)| id);
    known.unwrap_or_else(|| builder.add_event(SCRIPT_EVENT, EventKind::Other, Unit::Samples, None))
}

/// The recording's own row for the thread, where it has one.
fn thread(pid: i32, tid: i32, builder: &mut Builder) -> ThreadId {
    let process = builder.definitions().processes.entries().rfind(|(_, row)| row.pid == pid);
    let process = process.map(|(id, _)| id).unwrap_or_else(|| {
        let name = builder.string(&format!("[pid {pid}]"));
        builder.add_process(Process { pid, name, ..Process::default() })
    });
    let mut threads = builder.definitions().threads.entries();
    let known = threads.rfind(|(_, row)| (row.process, row.tid) == (process, tid));
    let known = known.map(|(id, _)| id);
    drop(threads);
    known.unwrap_or_else(|| builder.add_thread(Thread { process, tid, ..Thread::default() }))
}
