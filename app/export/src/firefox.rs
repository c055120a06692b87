//! The Firefox Profiler's processed format, with threads, marks, logs and counters.

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use fxprof_processed_profile::{
    self as fx, CategoryColor, CategoryHandle, CpuDelta, FrameFlags, FrameInfo, MarkerFieldFlags,
    MarkerFieldFormat, MarkerTiming, ProcessHandle, ReferenceTimestamp, SamplingInterval,
    StackHandle, StaticSchemaMarker, StaticSchemaMarkerField, StringHandle, ThreadHandle,
    Timestamp,
};
use rustc_hash::{FxHashMap, FxHashSet};
use smolder_analysis::{View, Weight};
use smolder_model::*;

use crate::bounded::{self, Bounded};
use crate::date;
use crate::whole_samples::WholeSamples;

/// What the writer holds in memory, in its tables and their indices.
const BYTES_PER_NODE: u64 = 128;
const COPIES_OF_A_NAME: u64 = 2;

/// Writes the JSON that <https://profiler.firefox.com> loads.
pub fn write(view: &View, output: impl Write) -> io::Result<()> {
    bounded::check_stacks(view.profile(), view.stacks())?;
    let samples = WholeSamples::new(view);
    let mut writer = Writer::new(view, samples.interval);
    writer.add_samples(&samples)?;
    writer.add_marks_and_logs();
    writer.add_counters();
    let mut output = BufWriter::new(Bounded::new(view.profile(), output));
    serde_json::to_writer(&mut output, &writer.output)?;
    output.flush()
}

struct Writer<'a> {
    view: &'a View,
    output: fx::Profile,
    categories: FxHashMap<CodeKind, CategoryHandle>,
    /// Each with its main thread. `None` stands for the machine as a whole.
    processes: FxHashMap<Option<ProcessId>, (ProcessHandle, ThreadHandle)>,
    by_pid: FxHashMap<i32, Vec<ProcessId>>,
    whole_threads: Table<ThreadId, ThreadId>,
    threads: FxHashMap<ThreadId, ThreadHandle>,
    stacks: FxHashMap<(ThreadId, StackId), Option<StackHandle>>,
    /// The format gives each thread its own copy of every frame and name that it uses.
    nodes: FxHashSet<(ThreadHandle, StackHandle)>,
    names: FxHashSet<(ThreadHandle, FunctionId)>,
    name_bytes: u64,
    name_handles: FxHashMap<FunctionId, StringHandle>,
}

impl<'a> Writer<'a> {
    fn new(view: &'a View, interval: Nanos) -> Self {
        let started = Duration::from_secs(date::started(view.profile()));
        let started = ReferenceTimestamp::from_duration_since_unix_epoch(started);
        let interval = SamplingInterval::from_nanos(interval as u64);
        let mut output = fx::Profile::new("Smolder", started, interval);
        output.set_symbolicated(true);
        let categories = [
            (CodeKind::User, "User", CategoryColor::Yellow),
            (CodeKind::Kernel, "Kernel", CategoryColor::Orange),
            (CodeKind::Jit, "JIT", CategoryColor::Green),
        ];
        let categories =
            categories.map(|(kind, name, color)| (kind, output.add_category(name, color)));
        let mut by_pid = FxHashMap::<_, Vec<_>>::default();
        for (id, process) in view.profile().processes.entries() {
            by_pid.entry(process.pid).or_default().push(id);
        }
        Self {
            view,
            whole_threads: view.profile().whole_threads(),
            output,
            categories: categories.into_iter().collect(),
            processes: FxHashMap::default(),
            by_pid,
            threads: FxHashMap::default(),
            stacks: FxHashMap::default(),
            nodes: FxHashSet::default(),
            names: FxHashSet::default(),
            name_bytes: 0,
            name_handles: FxHashMap::default(),
        }
    }

    /// The format has no time before the start.
    fn timestamp(&self, time: Option<Nanos>) -> Timestamp {
        let since = time.map_or(0, |time| time.saturating_sub(self.view.profile().start));
        Timestamp::from_nanos_since_reference(since.max(0) as u64)
    }

    fn process(&mut self, id: Option<ProcessId>) -> (ProcessHandle, ThreadHandle) {
        if let Some(&handles) = self.processes.get(&id) {
            return handles;
        }
        let profile = self.view.profile();
        let row = id.map(|id| profile.processes[id]).unwrap_or_default();
        let name = match &profile.strings[row.name] {
            _ if id.is_none() => "System",
            "" => "All",
            name => name,
        };
        let pid = row.pid as u32;
        let start = self.timestamp(row.start);
        let process = self.output.add_process(name, pid, start);
        let main_thread = self.output.add_thread(process, pid, start, true);
        if row.end.is_some() {
            self.output.set_process_end_time(process, self.timestamp(row.end));
        }
        *self.processes.entry(id).or_insert((process, main_thread))
    }

    /// The process that had `pid` at `time`.
    fn process_at(&mut self, pid: i32, time: Nanos) -> (ProcessHandle, ThreadHandle) {
        let ids = self.by_pid.get(&pid).filter(|_| pid != 0).map_or(&[][..], |ids| ids);
        let has_started = |id: &&ProcessId| self.view.profile().processes[**id].start <= Some(time);
        self.process(ids.iter().rfind(has_started).or(ids.first()).copied())
    }

    fn thread(&mut self, id: ThreadId) -> ThreadHandle {
        let id = self.whole_threads[id];
        if let Some(&handle) = self.threads.get(&id) {
            return handle;
        }
        let profile = self.view.profile();
        let row = profile.threads[id];
        let (process, mut thread) = self.process(Some(row.process));
        if row.tid != profile.process_of(id).pid {
            thread =
                self.output.add_thread(process, row.tid as u32, self.timestamp(row.start), false);
        }
        if row.name != StringId::EMPTY {
            self.output.set_thread_name(thread, &profile.strings[row.name]);
        }
        if row.end.is_some() {
            self.output.set_thread_end_time(thread, self.timestamp(row.end));
        }
        *self.threads.entry(id).or_insert(thread)
    }

    fn stack(&mut self, thread: ThreadHandle, stack: StackId) -> Option<StackHandle> {
        let profile = self.view.profile();
        self.view.frames(stack).iter().fold(None, |parent, shaped| {
            let function = profile.functions[shaped.frame.function];
            let category = self.categories.get(&function.kind).unwrap_or(&CategoryHandle::OTHER);
            let name = &profile.strings[function.name];
            if self.names.insert((thread, shaped.frame.function)) {
                self.name_bytes += name.len() as u64;
            }
            let handle = self.name_handles.entry(shaped.frame.function);
            let info = FrameInfo {
                frame: fx::Frame::Label(*handle.or_insert_with(|| self.output.intern_string(name))),
                category_pair: (*category).into(),
                flags: FrameFlags::empty(),
            };
            let frame = self.output.intern_frame(thread, info);
            let node = self.output.intern_stack(thread, parent, frame);
            self.nodes.insert((thread, node));
            Some(node)
        })
    }

    fn add_samples(&mut self, samples: &WholeSamples) -> io::Result<()> {
        let limit = bounded::memory_limit(self.view.profile());
        let cpu_time = if self.view.query().weight == Weight::Cpu { samples.interval } else { 0 };
        for (sample, count) in samples.iter() {
            let thread = self.thread(sample.thread);
            let key = (sample.thread, sample.stack);
            let stack =
                self.stacks.get(&key).copied().unwrap_or_else(|| self.stack(thread, sample.stack));
            self.stacks.insert(key, stack);
            bounded::check(
                self.nodes.len() as u64 * BYTES_PER_NODE + self.name_bytes * COPIES_OF_A_NAME,
                limit,
            )?;
            let cpu_delta = CpuDelta::from_nanos((cpu_time as u64).saturating_mul(count.into()));
            let time = self.timestamp(Some(sample.time));
            self.output.add_sample(thread, time, stack, cpu_delta, count as i32);
        }
        Ok(())
    }

    fn add_marks_and_logs(&mut self) {
        let profile = self.view.profile();
        let scope = self.view.scope();
        let name = |text: StringId| &profile.strings[text];
        let marks = profile.tables.marks.iter().map(|mark| {
            (
                mark.time,
                mark.duration,
                mark.pid,
                [name(mark.name), name(mark.group), name(mark.message)],
            )
        });
        let logs = profile
            .tables
            .logs
            .iter()
            .map(|log| (log.time, 0, log.pid, ["Log", name(log.domain), name(log.message)]));
        for (time, duration, pid, texts) in marks.chain(logs) {
            if !scope.overlaps(time, duration) || !scope.has_pid(pid) {
                continue;
            }
            let [start, end] =
                [time, time.saturating_add(duration)].map(|it| self.timestamp(Some(it)));
            let timing = if duration == 0 {
                MarkerTiming::Instant(start)
            } else {
                MarkerTiming::Interval(start, end)
            };
            let [name, group, message] = texts.map(|text| self.output.intern_string(text));
            let (_, thread) = self.process_at(pid, time);
            self.output.add_marker(thread, timing, Marker { name, fields: [group, message] });
        }
    }

    /// The format stores each point as the change from the one before.
    fn add_counters(&mut self) {
        let profile = self.view.profile();
        let scope = self.view.scope();
        for (id, counter) in
            profile.counters.entries().filter(|(_, it)| it.pid == 0 || scope.has_pid(it.pid))
        {
            let mut points =
                profile.points(id).iter().filter(|point| scope.contains(point.time)).peekable();
            let Some(first) = points.peek() else { continue };
            let (process, _) = self.process_at(counter.pid, first.time);
            let [name, category, description] =
                [counter.name, counter.category, counter.description]
                    .map(|id| &profile.strings[id]);
            let handle = self.output.add_counter(process, name, category, description);
            let mut last = 0.0;
            for point in points {
                let time = self.timestamp(Some(point.time));
                self.output.add_counter_sample(handle, time, point.value - last, 1);
                last = point.value;
            }
        }
    }
}

struct Marker {
    name: StringHandle,
    fields: [StringHandle; 2],
}

const fn text_field(key: &'static str, label: &'static str) -> StaticSchemaMarkerField {
    let format = MarkerFieldFormat::String;
    let flags = MarkerFieldFlags::SEARCHABLE;
    StaticSchemaMarkerField { key, label, format, flags }
}

impl StaticSchemaMarker for Marker {
    const UNIQUE_MARKER_TYPE_NAME: &'static str = "SmolderMark";
    const CHART_LABEL: Option<&'static str> = Some("{marker.data.message}");
    const TABLE_LABEL: Option<&'static str> = Some("{marker.data.group}: {marker.data.message}");
    const FIELDS: &'static [StaticSchemaMarkerField] =
        &[text_field("group", "Group"), text_field("message", "Message")];

    fn name(&self, _: &mut fx::Profile) -> StringHandle {
        self.name
    }

    fn category(&self, _: &mut fx::Profile) -> CategoryHandle {
        CategoryHandle::OTHER
    }

    fn string_field_value(&self, index: u32) -> StringHandle {
        self.fields[index as usize]
    }

    fn number_field_value(&self, _: u32) -> f64 {
        0.0
    }
}
