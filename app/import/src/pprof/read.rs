//! Reads `profile.proto`. Its fields come in any order, so the samples get a pass of their own.

use std::borrow::Cow;

use prost::Message;
use prost::encoding::{WireType, decode_key, decode_varint};
use rustc_hash::FxHashMap;
use smolder_model::*;

use super::schema::{self, field};
use crate::code::{Code, MappedFile, demangled};
use crate::limits::Budget;
use crate::progress::Stage;
use crate::{Error, limits};

const MAX_SAMPLE_TYPES: usize = 1024;
const MAX_ID_DIGITS: usize = 20;
/// How mappings, locations and functions begin.
const ID_KEY: u8 = 1 << 3;

enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

/// The fields of a message. Bytes are left in `rest` if they are cut short or damaged.
struct Fields<'a> {
    rest: &'a [u8],
}

impl<'a> Iterator for Fields<'a> {
    type Item = (u32, Value<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let mut rest = self.rest;
        let (number, wire_type) = decode_key(&mut rest).ok()?;
        let value = match wire_type {
            WireType::Varint => Value::Number(decode_varint(&mut rest).ok()?),
            WireType::SixtyFourBit => Value::Bytes(rest.split_off(..8)?),
            WireType::ThirtyTwoBit => Value::Bytes(rest.split_off(..4)?),
            WireType::LengthDelimited => {
                let length = prost::decode_length_delimiter(&mut rest).ok()?;
                Value::Bytes(rest.split_off(..length)?)
            }
            WireType::StartGroup | WireType::EndGroup => return None,
        };
        self.rest = rest;
        Some((number, value))
    }
}

/// The format has no magic number, so this asks that its first fields have the types that they
/// should, and that some of them are messages that decode.
pub(crate) fn is_pprof(head: &[u8]) -> bool {
    let mut evidence = 0;
    for (number, value) in (Fields { rest: head }).take(64) {
        let fits = match (number, value) {
            (field::SAMPLE_TYPE | field::PERIOD_TYPE, Value::Bytes(bytes)) => {
                schema::ValueType::decode(bytes).ok().map(|row| row.kind != 0)
            }
            (field::SAMPLE, Value::Bytes(bytes)) => {
                schema::Sample::decode(bytes).ok().map(|row| !row.values.is_empty())
            }
            (field::MAPPING..=field::FUNCTION, Value::Bytes(bytes)) => {
                Some(bytes.starts_with(&[ID_KEY]))
            }
            (field::STRING, Value::Bytes(bytes)) => Some(bytes.is_empty()),
            (7..=10 | field::PERIOD | field::DEFAULT_SAMPLE_TYPE, Value::Number(_)) => Some(false),
            (field::COMMENT | 15.., _) => Some(false),
            _ => None,
        };
        let Some(is_evidence) = fits else { return false };
        evidence += usize::from(is_evidence);
    }
    // Each message has control characters that text lacks.
    evidence > 0 && head.iter().any(|&byte| byte < b'\t')
}

#[derive(Default)]
struct Tables {
    strings: Vec<StringId>,
    sample_types: Vec<schema::ValueType>,
    mappings: FxHashMap<u64, schema::Mapping>,
    locations: FxHashMap<u64, schema::Location>,
    functions: FxHashMap<u64, schema::Function>,
    period_type: schema::ValueType,
    period: u64,
    default_type: u64,
    /// Messages that did not decode or do not fit the others.
    damaged: u64,
}

impl Tables {
    fn add(&mut self, number: u32, value: Value, builder: &mut Builder) -> Option<()> {
        match (number, value) {
            (field::SAMPLE_TYPE, Value::Bytes(bytes)) => self.sample_types.push(decode(bytes)?),
            (field::MAPPING, Value::Bytes(bytes)) => {
                self.mappings.extend([decode(bytes).map(|row: schema::Mapping| (row.id, row))?]);
            }
            (field::LOCATION, Value::Bytes(bytes)) => {
                self.locations.extend([decode(bytes).map(|row: schema::Location| (row.id, row))?]);
            }
            (field::FUNCTION, Value::Bytes(bytes)) => {
                self.functions.extend([decode(bytes).map(|row: schema::Function| (row.id, row))?]);
            }
            (field::STRING, Value::Bytes(bytes)) => {
                self.strings.push(builder.string(&String::from_utf8_lossy(bytes)));
            }
            (field::PERIOD_TYPE, Value::Bytes(bytes)) => self.period_type = decode(bytes)?,
            (field::PERIOD, Value::Number(period)) => self.period = period,
            (field::DEFAULT_SAMPLE_TYPE, Value::Number(name)) => self.default_type = name,
            _ => {}
        }
        Some(())
    }

    fn string(&self, index: u64) -> StringId {
        self.strings.get(index as usize).copied().unwrap_or_default()
    }

    fn text<'a>(&self, index: u64, builder: &'a Builder) -> &'a str {
        &builder.definitions().strings[self.string(index)]
    }

    fn add_events(&self, builder: &mut Builder) -> Vec<EventId> {
        let names = |row: &schema::ValueType| {
            let kind = Some(self.text(row.kind, builder)).filter(|kind| !kind.is_empty());
            let [kind, unit] = [kind.unwrap_or("unknown"), self.text(row.unit, builder)];
            (shortened(kind), shortened(unit))
        };
        let types: Vec<_> = self.sample_types.iter().map(names).collect();
        let default = types.iter().position(|row| row.0 == self.text(self.default_type, builder));
        let (kind, unit) = names(&self.period_type);
        let is_cpu_time = kind == "cpu" && unit == "nanoseconds" && self.period as Nanos > 0;
        let period = is_cpu_time.then(|| smolder_model::clamp_time(self.period as Nanos));
        super::add_events(&types, default.unwrap_or(types.len() - 1), period, builder)
    }
}

fn decode<M: Message + Default>(bytes: &[u8]) -> Option<M> {
    // Decoded messages are many times larger than their bytes.
    const MAX_MESSAGE_BYTES: usize = 1 << 20;
    M::decode(Some(bytes).filter(|bytes| bytes.len() <= MAX_MESSAGE_BYTES)?).ok()
}

pub(crate) fn read(
    bytes: &[u8],
    code: &mut Code,
    budget: Budget,
    stage: Stage,
    builder: &mut Builder,
) -> Result<(), Error> {
    builder.set_sampler(Sampler::Pprof);
    let tables = read_tables(bytes, stage.part(0.0..0.3), builder)?;
    let events = tables.add_events(builder);
    let mut importer = Importer {
        tables,
        events,
        code,
        locations: FxHashMap::default(),
        functions: FxHashMap::default(),
        tasks: FxHashMap::default(),
    };
    let mut fields = Fields { rest: bytes };
    let mut count = 0;
    while let Some(field) = fields.next() {
        let (field::SAMPLE, Value::Bytes(sample)) = field else { continue };
        count += 1;
        budget.check_memory(count, builder)?;
        stage
            .part(0.3..1.0)
            .report((bytes.len() - fields.rest.len()) as u64, bytes.len() as u64)?;
        match decode::<schema::Sample>(sample) {
            Some(sample) if sample.values.len() == importer.events.len() => {
                importer.add(&sample, builder)?;
            }
            _ => importer.tables.damaged += 1,
        }
    }
    if importer.tables.damaged > 0 {
        let count = importer.tables.damaged;
        builder.warn(
            Warning::new(
                WarningKind::Damaged,
                "The file is truncated or damaged; unusable entries: {count}.",
            )
            .with("count", count),
        );
    }
    Ok(())
}

fn read_tables(bytes: &[u8], stage: Stage, builder: &mut Builder) -> Result<Tables, Error> {
    let mut tables = Tables::default();
    let mut fields = Fields { rest: bytes };
    let mut duration = 0;
    while let Some((number, value)) = fields.next() {
        stage.report((bytes.len() - fields.rest.len()) as u64, bytes.len() as u64)?;
        if let (field::DURATION_NANOS, Value::Number(nanos)) = (number, &value) {
            duration = *nanos;
        } else if tables.add(number, value, builder).is_none() {
            tables.damaged += 1;
        }
        if tables.sample_types.len() > MAX_SAMPLE_TYPES {
            return Err(Error::damaged("pprof", N_("it has too many sample types")));
        }
    }
    if tables.sample_types.is_empty() {
        return Err(Error::damaged("pprof", N_("it does not say what its samples measure")));
    }
    if !fields.rest.is_empty() {
        let position = bytes.len() - fields.rest.len();
        builder.warn(Warning::new(WarningKind::Damaged, "The file is truncated or damaged at byte {position}; what comes before that was read.").with("position", position));
    } else if tables.sample_types.iter().any(|row| row.kind >= tables.strings.len() as u64) {
        builder.warn(Warning::new(
            WarningKind::Damaged,
            "The file is truncated: its names are missing.",
        ));
    }
    if duration > 0 {
        builder.add_detail("Recording", "Duration", format!("{:.3} s", duration as f64 / 1e9));
    }
    Ok(tables)
}

/// What a sample's labels say about its thread.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Task {
    pid: i32,
    process: StringId,
    cgroup: StringId,
    tid: i32,
    thread: StringId,
}

/// By name as the file has it, so that each is demangled once.
type Functions = FxHashMap<(StringId, Option<LibraryId>), FunctionId>;

struct Importer<'a> {
    tables: Tables,
    events: Vec<EventId>,
    code: &'a mut Code,
    locations: FxHashMap<u64, LocationId>,
    functions: Functions,
    /// With the thread's fields cleared, the key of a process, which leads to its first thread.
    tasks: FxHashMap<(Task, bool), ThreadId>,
}

impl Importer<'_> {
    fn add(&mut self, sample: &schema::Sample, builder: &mut Builder) -> Result<(), Error> {
        limits::check_depth(sample.locations.len())?;
        let mut stack = StackId::EMPTY;
        for &id in sample.locations.iter().rev() {
            let location = match self.locations.get(&id) {
                Some(&location) => location,
                None => self.add_location(id, builder),
            };
            stack = builder.stack(stack, location);
        }
        let thread = self.thread(&sample.labels, builder);
        for (&event, &value) in self.events.iter().zip(&sample.values).filter(|(_, v)| **v != 0) {
            if value < 0 {
                builder.warn(Warning::new(
                    WarningKind::Inexact,
                    "Some values are negative, as in a difference of two profiles.",
                ));
            }
            let weight = value as f64;
            builder.add_sample(event, Sample { time: 0, thread, stack, cpu: UNKNOWN_CPU, weight });
        }
        Ok(())
    }

    fn add_location(&mut self, id: u64, builder: &mut Builder) -> LocationId {
        let tables = &mut self.tables;
        let row = tables.locations.remove(&id);
        tables.damaged += u64::from(row.is_none());
        let row = row.unwrap_or_default();
        let mapping = tables.mappings.get(&row.mapping).filter(|mapping| mapping.file != 0);
        let file = mapping.map(|mapping| {
            let path = tables.string(mapping.file);
            let build_id = tables.string(mapping.build_id);
            MappedFile { path, build_id, inode: 0 }
        });
        let offset =
            mapping.filter(|mapping| (mapping.start..mapping.limit).contains(&row.address));
        let offset = offset.map(|m| (row.address - m.start).wrapping_add(m.file_offset));
        let location = match (file, offset) {
            (Some(file), Some(offset)) if row.lines.is_empty() => {
                self.code.locate(file, offset, builder)
            }
            _ => {
                let library = file.map(|file| self.code.library(file, builder));
                let lines = row.lines.iter().rev();
                let frames = lines
                    .filter_map(|line| frame(tables, line, library, &mut self.functions, builder));
                let frames: Vec<_> = frames.collect();
                let location =
                    builder.add_location(library, if frames.is_empty() { row.address } else { 0 });
                builder.name_location(location, &frames);
                location
            }
        };
        self.locations.insert(id, location);
        location
    }

    /// Knows the labels of Smolder, of Google's perf converter, of Parca and of OpenTelemetry.
    fn thread(&mut self, labels: &[schema::Label], builder: &mut Builder) -> ThreadId {
        let mut task = Task::default();
        for label in labels {
            let text = self.tables.string(label.text);
            let digits =
                Some(&builder.definitions().strings[text]).filter(|it| it.len() <= MAX_ID_DIGITS);
            let number = || digits.and_then(|it| it.parse().ok()).unwrap_or(label.number as i32);
            match self.tables.text(label.key, builder) {
                "pid" | "process.pid" | "process_id" => task.pid = number(),
                "tid" | "thread.id" | "thread_id" => task.tid = number(),
                "process" | "comm" | "process.executable.name" => task.process = text,
                "thread" | "thread_comm" | "thread_name" | "thread.name" => task.thread = text,
                "cgroup" | "cgroup_name" => task.cgroup = text,
                _ => {}
            }
        }
        if let Some(&thread) = self.tasks.get(&(task, true)) {
            return thread;
        }
        let process_key = (Task { tid: 0, thread: StringId::EMPTY, ..task }, false);
        let process = match self.tasks.get(&process_key) {
            Some(&sibling) => builder.definitions().threads[sibling].process,
            None => {
                let Task { pid, process: mut name, cgroup, .. } = task;
                if name == StringId::EMPTY && pid != 0 {
                    name = builder.string(&format!("[pid {pid}]"));
                }
                builder.add_process(Process { pid, name, cgroup, ..Process::default() })
            }
        };
        let row = Thread { process, tid: task.tid, name: task.thread, ..Thread::default() };
        let thread = builder.add_thread(row);
        self.tasks.extend([((task, true), thread), (process_key, thread)]);
        thread
    }
}

fn frame(
    tables: &Tables,
    line: &schema::Line,
    library: Option<LibraryId>,
    functions: &mut Functions,
    builder: &mut Builder,
) -> Option<Frame> {
    let row = tables.functions.get(&line.function)?;
    let names = [row.name, row.system_name].map(|index| tables.string(index));
    let name = names.into_iter().find(|&name| name != StringId::EMPTY)?;
    let function =
        *functions.entry((name, library)).or_insert_with(|| add_function(name, library, builder));
    Some(Frame { function, file: tables.string(row.file), line: line.line.try_into().unwrap_or(0) })
}

fn add_function(
    mut name: StringId,
    library: Option<LibraryId>,
    builder: &mut Builder,
) -> FunctionId {
    let mut kind = library.map(|id| builder.definitions().libraries[id].kind).unwrap_or_default();
    match &builder.definitions().strings[name] {
        TRUNCATED => kind = CodeKind::Truncated,
        text if let Cow::Owned(plain) = demangled(text) => name = builder.string(&plain),
        _ => {}
    }
    builder.function(Function { name, library, kind, ..Function::default() })
}

/// Every sample type may name the same long string.
fn shortened(text: &str) -> String {
    const MAX_BYTES: usize = 1000;
    text[..text.floor_char_boundary(MAX_BYTES)].into()
}
