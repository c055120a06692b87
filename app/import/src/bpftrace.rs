//! The maps that bpftrace prints, where their keys hold stacks.
//!
//! An entry is `@name[KEY, KEY]: VALUE`. A key that is a stack breaks the line, and lists its
//! frames indented, leaf first.

use rustc_hash::FxHashMap;
use smolder_model::*;

use crate::input::{Input, Lines};
use crate::limits::Budget;
use crate::progress::Stage;
use crate::{Error, limits};

/// The text does not say which stack is the kernel's, but that one starts in such a function.
const KERNEL_ENTRIES: [&str; 9] = [
    "entry_SYS",
    "asm_",
    "ret_from_fork",
    "secondary_start",
    "common_startup_64",
    "el0",
    "el1",
    "__secondary_switched",
    "0xffff",
];

fn is_indented(line: &str) -> bool {
    line.starts_with([' ', '\t'])
}

/// The map's name, and the rest of the line.
fn opening(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = line.split_once('[')?;
    let is_name =
        name.strip_prefix('@')?.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
    is_name.then_some((name, rest))
}

pub(crate) fn is_bpftrace(head: &[u8]) -> bool {
    let text = String::from_utf8_lossy(head);
    let lines = Vec::from_iter(text.split(['\n', '\r']).filter(|line| !line.trim().is_empty()));
    let is_open = |line| opening(line).is_some_and(|(_, rest)| !rest.contains("]:"));
    lines.windows(2).any(|pair| is_open(pair[0]) && is_indented(pair[1]))
}

#[derive(Default)]
struct Entry {
    map: String,
    /// The keys that are neither stacks nor numbers, such as `comm`.
    names: Vec<String>,
    stacks: Vec<Vec<String>>,
    is_in_stack: bool,
}

impl Entry {
    /// Gives the text of the value, if the entry ends with this.
    fn add_keys<'a>(&mut self, text: &'a str) -> Option<&'a str> {
        self.is_in_stack = false;
        let (keys, value) = match text.rsplit_once("]:") {
            Some((keys, value)) => (keys, Some(value.trim())),
            None => (text, None),
        };
        let names = keys.split(',').map(str::trim);
        let names = names.filter(|key| !key.is_empty() && key.parse::<i128>().is_err());
        self.names.extend(names.map(String::from));
        value
    }

    fn add_frame(&mut self, frame: &str) {
        if !std::mem::replace(&mut self.is_in_stack, true) {
            self.stacks.push(Vec::new());
        }
        if let Some(stack) = self.stacks.last_mut() {
            stack.push(frame.into());
        }
    }
}

pub(crate) fn read(
    input: &Input,
    budget: Budget,
    stage: Stage,
    builder: &mut Builder,
) -> Result<(), Error> {
    builder.set_sampler(Sampler::Bpftrace);
    let mut lines = Lines::new(input, stage);
    let mut maps = Maps::default();
    let mut entry: Option<Entry> = None;
    let mut skipped = SkippedEntries(0);
    while let Some(line) = lines.next()? {
        budget.check_memory(line.number, builder)?;
        let mut text = line.text.trim_end_matches(|it: char| it.is_whitespace() || it == '\x1a');
        if let Some((map, rest)) = opening(text) {
            skipped.add(entry.replace(Entry { map: map.into(), ..Entry::default() }));
            text = rest.trim_start();
        }
        let Some(open) = entry.as_mut().filter(|_| !text.is_empty()) else { continue };
        if is_indented(text) && !text.trim_start().starts_with([',', ']']) {
            open.add_frame(text.trim_start());
            limits::check_depth(open.stacks.last().map_or(0, Vec::len))?;
        } else if let Some(value) = open.add_keys(text) {
            match (entry.take(), value.parse::<u64>()) {
                (Some(entry), Ok(value)) => maps.add(entry, value as f64, builder)?,
                (entry, _) => skipped.add(entry),
            }
        }
    }
    skipped.add(entry);
    if skipped.0 > 0 {
        let text =
            "Stacks that are cut short, or whose value is not a count, were left out: {count}.";
        builder.warn(Warning::new(WarningKind::Damaged, text).with("count", skipped.0));
    }
    maps.finish(builder)
}

struct SkippedEntries(u64);

impl SkippedEntries {
    fn add(&mut self, entry: Option<Entry>) {
        self.0 += u64::from(entry.is_some_and(|entry| !entry.stacks.is_empty()));
    }
}

#[derive(Default)]
struct Maps {
    events: FxHashMap<String, EventId>,
    threads: FxHashMap<String, ThreadId>,
    libraries: FxHashMap<String, LibraryId>,
    /// Entries without frames count only in a map that turns out to hold stacks.
    stackless: Vec<(Entry, f64)>,
}

impl Maps {
    fn add(&mut self, mut entry: Entry, weight: f64, builder: &mut Builder) -> Result<(), Error> {
        if entry.stacks.is_empty() {
            self.stackless.push((entry, weight));
            return Ok(());
        }
        // The usual order is `kstack, ustack`, so the last one calls the first.
        entry.stacks.reverse();
        entry.stacks.sort_by_key(|frames| is_kernel(frames));
        limits::check_depth(entry.stacks.iter().map(Vec::len).sum())?;
        let mut stack = StackId::EMPTY;
        for frames in &entry.stacks {
            let kind = if is_kernel(frames) { CodeKind::Kernel } else { CodeKind::User };
            for frame in frames.iter().rev() {
                let location = self.location(frame, kind, builder);
                stack = builder.stack(stack, location);
            }
        }
        let event = *self.events.entry(entry.map.clone()).or_insert_with(|| {
            // `profile:hz:99 { @[ustack] = count(); }` is the idiom. A named map may count anything.
            if entry.map == "@" {
                builder.add_event("samples", EventKind::Cpu, Unit::Samples, None)
            } else {
                builder.add_event(&entry.map, EventKind::Other, Unit::Count, None)
            }
        });
        self.add_sample(event, &entry, stack, weight, builder);
        if self.events.len() > limits::EVENTS { Err(Error::TooManyEvents) } else { Ok(()) }
    }

    fn add_sample(
        &mut self,
        event: EventId,
        entry: &Entry,
        stack: StackId,
        weight: f64,
        builder: &mut Builder,
    ) {
        let thread = *self.threads.entry(entry.names.join(", ")).or_insert_with_key(|name| {
            let name = builder.string(name);
            let process = builder.add_process(Process { name, ..Process::default() });
            builder.add_thread(Thread { process, name, ..Thread::default() })
        });
        builder.add_sample(event, Sample { time: 0, thread, stack, cpu: UNKNOWN_CPU, weight });
    }

    fn location(&mut self, frame: &str, kind: CodeKind, builder: &mut Builder) -> LocationId {
        let (name, path) = split_frame(frame);
        let library = path.map(|path| {
            *self.libraries.entry(path.into()).or_insert_with(|| {
                let name = builder.string(path.rsplit('/').next().unwrap_or(path));
                let path = builder.string(path);
                builder.add_library(Library { name, path, kind, ..Library::default() })
            })
        });
        let unnamed = name.starts_with("0x");
        let name = builder.string(name);
        builder.location_of(Function { name, library, kind, unnamed, identity: 0 })
    }

    fn finish(mut self, builder: &mut Builder) -> Result<(), Error> {
        for (entry, weight) in std::mem::take(&mut self.stackless) {
            if let Some(&event) = self.events.get(&entry.map) {
                self.add_sample(event, &entry, StackId::EMPTY, weight, builder);
            }
        }
        if self.events.is_empty() {
            return Err(Error::damaged("bpftrace", N_("it has no whole stack with a count")));
        }
        Ok(())
    }
}

fn is_kernel(frames: &[String]) -> bool {
    let root = frames.last().map_or("", |frame| split_frame(frame).0);
    // User space on a 48-bit machine can start with 0xffff too, but is shorter.
    KERNEL_ENTRIES.iter().any(|entry| root.starts_with(entry))
        && (!root.starts_with("0x") || root.len() == 18)
}

/// The function and its binary, from `name+12` or from the perf mode's `7f12 name+12 (/lib/a.so)`.
fn split_frame(frame: &str) -> (&str, Option<&str>) {
    let is_address = |word: &str| word.len() >= 6 && word.bytes().all(|it| it.is_ascii_hexdigit());
    let mut name = frame;
    let mut path = None;
    if let Some((_, rest)) = frame.split_once(' ').filter(|(first, _)| is_address(first)) {
        let with_path = rest.strip_suffix(')').and_then(|rest| rest.rsplit_once(" ("));
        name = with_path.map_or(rest, |(name, _)| name);
        path = with_path.map(|(_, path)| path).filter(|&path| path != "[unknown]");
    }
    // Newer versions put `@file:line` after the offset.
    let is_offset = |rest: &str| rest.split('@').next().is_some_and(|it| it.parse::<u64>().is_ok());
    let offset = name
        .match_indices('+')
        .find(|&(at, _)| is_offset(&name[at + 1..name.floor_char_boundary(at + 24)]));
    (offset.map_or(name, |(at, _)| &name[..at]), path)
}
