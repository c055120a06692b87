//! Writes a capture that old and current Sysprof both show with names, on any machine.
//!
//! Sysprof knows one name for an address, so each function gets a made-up address of its own, and
//! inlined functions become frames like any other. No mappings are written.

mod activity;

use std::collections::hash_map::Entry;
use std::io::{self, BufWriter, Write};

use rustc_hash::{FxHashMap, FxHashSet};
use smolder_analysis::{Cancel, Query, View, Weight};
use smolder_model::*;
use smolder_sysprof_capture::Encoder;
use smolder_sysprof_capture::bundle;
use smolder_sysprof_capture::code;
use smolder_sysprof_capture::conventions::KERNEL_MARKER;
use smolder_sysprof_capture::conventions::SCRIPT_EVENT;
use smolder_sysprof_capture::conventions::{JITMAP_BASE, is_context_marker};
use smolder_sysprof_capture::conventions::{MAX_COMM_BYTES, program_name};

use crate::bounded::{self, Bounded};
use crate::date;
use crate::whole_samples::WholeSamples;

const USER_MARKER: i64 = -512;
const USER_BASE: u64 = 0x1000_0000;
const KERNEL_BASE: u64 = 0xffff_8000_0000_0000;
/// Old Sysprof confuses ranges that touch.
const ADDRESS_STEP: u64 = 16;
/// Current Sysprof drops a stack of more than 1,024 words.
const MAX_WORDS: usize = 1020;
/// Each can take 16 kB.
const MAX_CACHED_STACKS: usize = 4096;
/// Above the kernel's pids. Sysprof shows no names under pid 0.
const FIRST_MADE_UP_PID: i32 = 1 << 23;

/// Writes the view's samples, and the allocations, marks, logs, counters, scheduler runs and D-Bus
/// messages that its selection covers. JavaScript stacks go beside CPU samples, as in Sysprof's own.
pub fn write(view: &View, output: impl Write) -> io::Result<()> {
    write_merged(std::slice::from_ref(view), output)
}

/// Writes several recordings that share a clock as one capture.
pub fn write_merged(views: &[View], output: impl Write) -> io::Result<()> {
    for view in views {
        bounded::check_stacks(view.profile(), view.stacks())?;
    }
    let profiles = views.iter().map(View::profile);
    let Some(largest) = profiles.clone().max_by_key(|it| it.byte_size()) else { return Ok(()) };
    let output = Bounded::new(largest, output);
    let Some(first) = profiles.min_by_key(|profile| profile.start) else { return Ok(()) };
    let date = date::format(date::started(first));
    let end = views.iter().map(end_time).max();
    let end = end.unwrap_or_default();
    let encoder = &mut Encoder::new(BufWriter::new(output), &date, first.start, end)?;
    let mut symbols = Vec::new();
    let mut jitmap_size = 0;
    for (view, number) in views.iter().zip(0..) {
        let weight = view.query().weight;
        let script = script_weight(view.profile());
        let mut writer = Writer {
            view,
            offset: number << 36,
            encoder,
            stacks: Default::default(),
            named: Default::default(),
            functions: Default::default(),
        };
        writer.add_processes()?;
        if !weight.is_heap() && Some(weight) != script {
            writer.add_samples()?;
        }
        if let Some(script) = script.filter(|&script| weight == script || weight == Weight::Cpu) {
            let query = Query { weight: script, ..view.query().clone() };
            let scripts = view.analysis().view(&query, &Cancel::new()).map_err(io::Error::other)?;
            writer.add_script_samples(&scripts, &mut jitmap_size)?;
        }
        writer.add_allocations()?;
        symbols.extend(writer.functions.into_iter().map(|((pid, address), function)| {
            let [name, tag] = function.map_or([TRUNCATED, ""], |it| name_and_tag(view, it));
            (pid, address, name, tag)
        }));
        activity::write_timeline(view, encoder)?;
    }
    encoder.embed(end, bundle::PATH, &bundle::encode(symbols))?;
    // Old Sysprof takes the first of these for the end of the file.
    views.iter().try_for_each(|view| activity::write_bus_messages(view, encoder))?;
    encoder.output.flush()
}

fn script_weight(profile: &Snapshot) -> Option<Weight> {
    let mut events = profile.events.entries();
    let (id, _) = events.find(|(_, event)| &profile.strings[event.name] == SCRIPT_EVENT)?;
    Some(Weight::Event(id))
}

fn end_time(view: &View) -> Nanos {
    match view.profile().duration() {
        0 => {
            let clock = WholeSamples::new(view);
            let count: Nanos = clock.iter().map(|(_, count)| Nanos::from(count)).sum();
            view.profile().start + count * clock.interval
        }
        _ => view.profile().end,
    }
}

fn name_and_tag(view: &View, function: FunctionId) -> [&str; 2] {
    let tag = match view.profile().functions[function].kind {
        CodeKind::Kernel => "Kernel",
        CodeKind::Jit => "[jit]",
        _ => view.library_name(function),
    };
    [view.profile().function_name(function), tag]
}

/// Leaf first, with context markers. Addresses come with their function, unless they mark a cut.
type Words = Vec<(u64, Option<FunctionId>)>;

struct Writer<'a, W> {
    view: &'a View,
    /// Keeps this view's addresses apart from those of the others.
    offset: u64,
    encoder: &'a mut Encoder<W>,
    stacks: FxHashMap<StackId, Words>,
    /// The stacks whose addresses are in `functions`, by pid.
    named: FxHashSet<(i32, StackId)>,
    functions: FxHashMap<(i32, u64), Option<FunctionId>>,
}

impl<W: Write> Writer<'_, W> {
    fn pid(&self, process: ProcessId) -> i32 {
        let pid = self.view.profile().processes[process].pid;
        if pid > 0 { pid } else { FIRST_MADE_UP_PID.saturating_add_unsigned(process.0) }
    }

    fn ids(&self, thread: ThreadId) -> (i32, i32) {
        let Thread { process, tid, .. } = self.view.profile().threads[thread];
        (self.pid(process), if tid > 0 { tid } else { self.pid(process) })
    }

    fn add_processes(&mut self) -> io::Result<()> {
        let profile = self.view.profile();
        let starts: FxHashSet<_> = profile.processes.iter().map(|it| (it.pid, it.start)).collect();
        for (id, process) in
            profile.processes.entries().filter(|(_, it)| self.view.scope().has_pid(it.pid))
        {
            let name = &profile.strings[process.name];
            let command_line = &profile.strings[process.command_line];
            // A CPU tells readers that the text is a name, not a command line.
            let (text, cpu) = match name {
                "" => ("[unknown]", 0),
                _ if program_name(command_line) == name => (command_line, -1),
                _ => (name, if name.len() <= MAX_COMM_BYTES { 0 } else { -1 }),
            };
            let pid = self.pid(id);
            let start = process.start.unwrap_or(profile.start);
            self.encoder.begin(code::PROCESS, start, pid, cpu).text(text).end()?;
            if let Some(end) = process.end.filter(|_| !starts.contains(&(process.pid, process.end)))
            {
                self.encoder.begin(code::EXIT, end, pid, -1).end()?;
            }
        }
        Ok(())
    }

    fn add_samples(&mut self) -> io::Result<()> {
        let samples = WholeSamples::new(self.view);
        for (sample, count) in samples.iter() {
            let (pid, tid) = self.ids(sample.thread);
            let depth = self.prepare(pid, sample.stack);
            for repeat in 0..Nanos::from(count) {
                let time = sample.time.saturating_add(repeat * samples.interval);
                self.encoder.begin(code::SAMPLE, time, pid, sample.cpu as i16);
                self.encoder.put(depth.to_le_bytes()).pad(2).put(tid.to_le_bytes());
                self.end_with_stack(sample.stack)?;
            }
        }
        Ok(())
    }

    /// Writes them as GJS does: on no CPU, and named by a jitmap. That is how readers know them.
    fn add_script_samples(&mut self, view: &View, jitmap_size: &mut u64) -> io::Result<()> {
        let mut addresses = FxHashMap::default();
        let samples = WholeSamples::new(view);
        for (sample, count) in samples.iter() {
            let (pid, tid) = self.ids(sample.thread);
            let mut words = Vec::new();
            for shaped in view.frames(sample.stack).iter().rev().take(MAX_WORDS) {
                let function = shaped.frame.function;
                if let Entry::Vacant(entry) = addresses.entry(function) {
                    *jitmap_size += 1;
                    let address = entry.insert(JITMAP_BASE + *jitmap_size);
                    self.encoder.begin(code::JITMAP, sample.time, pid, -1).put(1_u32.to_le_bytes());
                    let name = view.profile().function_name(function);
                    self.encoder.put(address.to_le_bytes()).text(name).end()?;
                }
                words.push(addresses[&function].to_le_bytes());
            }
            for repeat in 0..Nanos::from(count) {
                let time = sample.time.saturating_add(repeat * samples.interval);
                self.encoder.begin(code::SAMPLE, time, pid, -1);
                self.encoder.put((words.len() as u16).to_le_bytes()).pad(2).put(tid.to_le_bytes());
                self.encoder.put(words.as_flattened()).end()?;
            }
        }
        Ok(())
    }

    fn add_allocations(&mut self) -> io::Result<()> {
        let scope = self.view.scope();
        // A block may be freed outside the selection, and must not show as a leak for that.
        let is_selected = |event: &&HeapEvent| {
            if event.is_free() {
                scope.has_pid(self.view.profile().process_of(event.thread).pid)
            } else {
                scope.has_thread(event.thread) && scope.contains(event.time)
            }
        };
        for event in self.view.profile().tables.heap.iter().filter(is_selected) {
            let (pid, tid) = self.ids(event.thread);
            let depth = self.prepare(pid, event.stack);
            let size = if event.is_free() { 0 } else { event.bytes };
            self.encoder.begin(code::ALLOCATION, event.time, pid, -1);
            self.encoder.put(event.address.to_le_bytes()).put(size.to_le_bytes());
            self.encoder.put(tid.to_le_bytes()).put(depth.to_le_bytes()).pad(2);
            self.end_with_stack(event.stack)?;
        }
        Ok(())
    }

    /// Notes the names that a stack needs, and returns its number of words.
    fn prepare(&mut self, pid: i32, stack: StackId) -> u16 {
        if self.stacks.len() == MAX_CACHED_STACKS && !self.stacks.contains_key(&stack) {
            self.stacks.clear();
        }
        let words =
            self.stacks.entry(stack).or_insert_with(|| words(self.view, stack, self.offset));
        if self.named.insert((pid, stack)) {
            let addresses = words.iter().filter(|(word, _)| !is_context_marker(*word));
            self.functions.extend(addresses.map(|&(address, function)| ((pid, address), function)));
        }
        words.len() as u16
    }

    fn end_with_stack(&mut self, stack: StackId) -> io::Result<()> {
        for (word, _) in &self.stacks[&stack] {
            self.encoder.put(word.to_le_bytes());
        }
        self.encoder.end()
    }
}

fn words(view: &View, stack: StackId, offset: u64) -> Words {
    let mut words = Words::new();
    let mut context = None;
    for function in view.frames(stack).iter().rev().map(|shaped| shaped.frame.function) {
        let is_cut = words.len() >= MAX_WORDS;
        let in_kernel = view.profile().functions[function].kind == CodeKind::Kernel && !is_cut;
        let (marker, base) =
            if in_kernel { (KERNEL_MARKER, KERNEL_BASE) } else { (USER_MARKER, USER_BASE) };
        if context.replace(marker) != Some(marker) {
            words.push((marker as u64, None));
        }
        if is_cut {
            words.push((base, None));
            break;
        }
        words.push((base + offset + (u64::from(function.0) + 1) * ADDRESS_STEP, Some(function)));
    }
    words
}
