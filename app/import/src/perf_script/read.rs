//! Gathers lines into samples.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smolder_model::*;

use super::frame::{FrameText, INLINED, without_later_fields};
use super::heading::{Fields, Heading};
use super::line::{Line, classify};
use crate::code::{demangled, describe_library, unnamed_location};
use crate::input::{Input, Lines, SkippedLines};
use crate::limits::Budget;
use crate::perf::events::{Events, is_clock};
use crate::progress::Stage;
use crate::{Error, limits};

/// What `perf script --header` says, with the section and label to show it under.
const DETAILS: [(&str, &str, &str); 7] = [
    ("hostname", "Machine", "Host"),
    ("os release", "Machine", "Kernel"),
    ("arch", "Machine", "Architecture"),
    ("cpudesc", "Machine", "Processor"),
    ("captured on", "Recording", "Date"),
    ("perf version", "Recording", "perf version"),
    ("cmdline", "Recording", "Command"),
];
/// On 64-bit machines, up to the `[vsyscall]` page.
const KERNEL_LIBRARY: Range<u64> = 0xffff_0000_0000_0000..0xffff_ffff_ff60_0000;

pub(crate) fn read(
    input: &Input,
    budget: Budget,
    stage: Stage,
    builder: &mut Builder,
) -> Result<(), Error> {
    builder.set_sampler(Sampler::PerfScript);
    let mut lines = Lines::new(input, stage);
    let mut importer = Importer::default();
    while let Some(line) = lines.next()? {
        budget.check_memory(line.number, builder)?;
        importer.add(&line.text, line.number, builder)?;
    }
    if !lines.ends_with_break() {
        builder.warn(Warning::new(
            WarningKind::Damaged,
            "The last line is unfinished, so the text may be truncated.",
        ));
    }
    importer.finish_sample(builder);
    importer.skipped.warn("part of a sample", builder);
    if let Some(line) = importer.irregular_line {
        builder.warn(
            Warning::new(
                WarningKind::Inexact,
                "The samples of one event have different fields, first at line {line}, \
             so threads may be misnamed.",
            )
            .with("line", line),
        );
    }
    let (start, end) = importer.span.unwrap_or_default();
    builder.set_span(start, end);
    Ok(())
}

/// One line of a stack.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Entry {
    address: u64,
    symbol: StringId,
    library: Option<LibraryId>,
    is_inlined: bool,
    file: StringId,
    line: u32,
}

#[derive(Default)]
struct Importer {
    /// The sample whose frames are being read.
    current: Option<(EventId, Sample)>,
    /// Leaf first.
    entries: Vec<Entry>,
    frame_is_from_heading: bool,
    /// A line that is a heading only if frames follow it, and its number.
    doubtful: Option<(String, u64)>,
    skipped: SkippedLines,
    /// The current sample's frames are indented by tabs, as perf prints a call chain.
    is_in_chain: bool,
    /// Those of the last sample.
    usual_fields: Option<Fields>,
    fields_of_events: FxHashMap<EventId, Fields>,
    /// The first sample whose fields differ from those before it.
    irregular_line: Option<u64>,
    span: Option<(Nanos, Nanos)>,
    kinds: Events,
    events: FxHashMap<StringId, EventId>,
    /// By pid and name. Without pids, all threads of one name count as a process.
    processes: FxHashMap<(Option<i32>, StringId), ProcessId>,
    latest_process: FxHashMap<i32, ProcessId>,
    threads: FxHashMap<(ProcessId, i32), FxHashMap<StringId, ThreadId>>,
    libraries: FxHashMap<String, LibraryId>,
    parsed: FxHashMap<Box<str>, Option<Entry>>,
    locations: FxHashMap<Box<[Entry]>, LocationId>,
}

impl Importer {
    fn add(&mut self, text: &str, number: u64, builder: &mut Builder) -> Result<(), Error> {
        let line = classify(text, self.usual_fields);
        if self.ends_chain(text, &line) {
            self.finish_sample(builder);
            return Ok(());
        }
        match line {
            Line::Blank if self.entries.is_empty() => {}
            Line::Blank => self.finish_sample(builder),
            Line::Comment(comment) => add_detail(comment, builder),
            Line::Heading(heading) => {
                self.finish_sample(builder);
                if let Some(record) = heading.record {
                    add_loss(&heading, record, builder);
                } else if heading.is_certain {
                    self.start_sample(&heading, number, builder);
                    self.add_frame(
                        without_later_fields(heading.frame.unwrap_or_default()),
                        builder,
                    );
                    self.frame_is_from_heading = !self.entries.is_empty();
                } else {
                    self.doubtful = Some((text.to_owned(), number));
                }
            }
            // Without call chains or any field before the address, each line is a sample.
            Line::Frame(_) if self.is_flat(text) && self.doubtful.is_none() => {
                self.finish_sample(builder);
                self.start_sample(&Heading::default(), number, builder);
                let frame = Heading::parse(text, None).frame.unwrap_or(text.trim());
                self.add_frame(without_later_fields(frame), builder);
                self.frame_is_from_heading = true;
            }
            Line::Frame(frame) => {
                if self.current.is_none() {
                    let (text, number) = self.doubtful.take().unwrap_or((String::new(), number));
                    self.start_sample(&Heading::parse(&text, self.usual_fields), number, builder);
                }
                // Before a call chain, a heading ends in a data address, if anything.
                let starts_chain = text.starts_with('\t') && !self.is_in_chain;
                if std::mem::take(&mut self.frame_is_from_heading) || starts_chain {
                    self.entries.clear();
                }
                limits::check_depth(self.entries.len() + 1)?;
                self.add_frame(frame, builder);
                self.is_in_chain = text.starts_with('\t');
            }
            Line::Source(source) => self.add_source(source, builder),
        }
        Ok(())
    }

    /// The fields that follow a call chain, such as registers, fill the line that is otherwise blank.
    fn ends_chain(&self, text: &str, line: &Line) -> bool {
        let is_other = match line {
            Line::Heading(heading) => {
                !heading.is_certain
                    || Some(heading.fields) != self.usual_fields && heading.time.is_none()
            }
            Line::Frame(_) => true,
            _ => false,
        };
        self.is_in_chain && text.starts_with(' ') && is_other
    }

    fn is_flat(&self, frame_line: &str) -> bool {
        !frame_line.starts_with('\t') && self.span.is_none() && self.latest_process.is_empty()
    }

    fn start_sample(&mut self, heading: &Heading, number: u64, builder: &mut Builder) {
        let name = heading.event.unwrap_or("cpu-clock");
        let event =
            *self.events.entry(builder.string(name)).or_insert_with(|| match heading.event {
                Some(name) => {
                    let period = heading.period.filter(|&period| period > 0 && is_clock(name));
                    let period = period.map(|period| period.min(u32::MAX.into()) as Nanos);
                    self.kinds.add(name, period, heading.period.is_some(), builder)
                }
                None => builder.add_event("samples", EventKind::Cpu, Unit::Samples, None),
            });
        self.usual_fields = Some(heading.fields);
        if *self.fields_of_events.entry(event).or_insert(heading.fields) != heading.fields {
            self.irregular_line.get_or_insert(number);
        }
        if let Some(time) = heading.time {
            let (start, end) = self.span.unwrap_or((time, time));
            self.span = Some((start.min(time), end.max(time)));
        }
        let counts_samples = builder.definitions().events[event].unit == Unit::Samples;
        let sample = Sample {
            time: heading.time.unwrap_or(self.span.map_or(0, |(_, end)| end)),
            thread: self.thread(heading, builder),
            stack: StackId::EMPTY,
            cpu: heading.cpu.unwrap_or(UNKNOWN_CPU),
            weight: heading.period.filter(|_| !counts_samples).unwrap_or(1) as f64,
        };
        self.current = Some((event, sample));
    }

    fn thread(&mut self, heading: &Heading, builder: &mut Builder) -> ThreadId {
        let name = builder.string(heading.name);
        let tid = heading.tid.unwrap_or(0);
        let pid = heading.pid.unwrap_or(tid);
        let latest = self.latest_process.get(&pid).copied();
        let process = match latest {
            Some(process) if pid != tid => process,
            // So far it was called after another of its threads.
            Some(process)
                if heading.pid.is_some() && !self.threads.contains_key(&(process, tid)) =>
            {
                builder.process_mut(process).name = name;
                *self.processes.entry((heading.pid, name)).insert_entry(process).get()
            }
            _ => *self.processes.entry((heading.pid, name)).or_insert_with(|| {
                builder.add_process(Process { pid, name, ..Process::default() })
            }),
        };
        if heading.tid.is_some() || name != StringId::EMPTY {
            self.latest_process.insert(pid, process);
        }
        let row = Thread { process, tid, name, ..Thread::default() };
        let names = self.threads.entry((process, tid)).or_default();
        *names.entry(name).or_insert_with(|| builder.add_thread(row))
    }

    fn add_frame(&mut self, text: &str, builder: &mut Builder) {
        let entry = self.parsed.get(text).copied().unwrap_or_else(|| {
            let entry = FrameText::parse(text).map(|frame| self.entry(&frame, builder));
            self.parsed.insert(text.into(), entry);
            entry
        });
        self.entries.extend(entry);
    }

    fn entry(&mut self, frame: &FrameText, builder: &mut Builder) -> Entry {
        let &FrameText { address, symbol, file } = frame;
        let is_inlined = file == INLINED;
        let in_kernel = KERNEL_LIBRARY.contains(&address);
        let file = if file.is_empty() && in_kernel { "[kernel.kallsyms]" } else { file };
        let library = (!file.is_empty() && !is_inlined).then(|| {
            *self.libraries.entry(file.to_owned()).or_insert_with(|| {
                let (name, kind) = describe_library(file);
                let kind = if in_kernel { CodeKind::Kernel } else { kind };
                let name = builder.string(&name);
                let path = builder.string(file);
                builder.add_library(Library { name, path, kind, ..Library::default() })
            })
        });
        // perf leaves some Rust names mangled.
        let symbol = builder.string(&demangled(symbol));
        Entry { address, symbol, library, is_inlined, file: StringId::EMPTY, line: 0 }
    }

    fn add_source(&mut self, text: &str, builder: &mut Builder) {
        let Some(entry) = self.entries.last_mut() else { return };
        let place = text.trim_end_matches(" (inlined)");
        entry.is_inlined |= place != text;
        if let Some((file, line)) = place.rsplit_once(':').filter(|&(file, _)| file != "??") {
            entry.file = builder.string(file);
            entry.line = line.parse().unwrap_or(0);
        }
    }

    fn finish_sample(&mut self, builder: &mut Builder) {
        if let Some((_, number)) = self.doubtful.take() {
            self.skipped.add(number);
        }
        let Some((event, mut sample)) = self.current.take() else { return };
        // Inlined functions come before the one that holds them, with the same address.
        let groups = self
            .entries
            .chunk_by(|inner, outer| inner.is_inlined && inner.address == outer.address);
        for group in groups.rev() {
            let location = self.locations.get(group).copied().unwrap_or_else(|| {
                let location = add_location(group, builder);
                self.locations.insert(group.into(), location);
                location
            });
            sample.stack = builder.stack(sample.stack, location);
        }
        builder.add_sample(event, sample);
        self.entries.clear();
        self.is_in_chain = false;
    }
}

fn add_location(group: &[Entry], builder: &mut Builder) -> LocationId {
    let Entry { library, address, .. } = group[group.len() - 1];
    let kind = library.map(|id| builder.definitions().libraries[id].kind).unwrap_or_default();
    let named = group.iter().rev().filter(|entry| entry.symbol != StringId::EMPTY);
    let frames = named.map(|&Entry { symbol: name, file, line, .. }| {
        let function = builder.function(Function { name, library, kind, ..Function::default() });
        Frame { function, file, line }
    });
    let frames: Vec<_> = frames.collect();
    // Addresses in the kernel, in JIT code and in no known file would each get a row of their own.
    if frames.is_empty() && (library.is_none() || kind != CodeKind::User) {
        return unnamed_location(library, builder);
    }
    let location = builder.add_location(library, address);
    builder.name_location(location, &frames);
    location
}

fn add_detail(comment: &str, builder: &mut Builder) {
    let (key, value) = comment.split_once(':').unwrap_or_default();
    let is_new = |label| !builder.definitions().details.iter().any(|detail| detail.key == label);
    if let Some((_, section, label)) =
        DETAILS.iter().find(|row| row.0 == key.trim() && is_new(row.2))
    {
        builder.add_detail(section, label, value.trim());
    }
}

/// Of the records that `--show-…-events` adds, only losses matter.
fn add_loss(heading: &Heading, record: &str, builder: &mut Builder) {
    if let Some(count) = record.strip_prefix("LOST lost ").and_then(|n| n.trim().parse().ok()) {
        let time = heading.time.unwrap_or_default();
        builder.add(Loss { time, kind: LossKind::Samples, count });
    }
}
