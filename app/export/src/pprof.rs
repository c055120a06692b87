//! Writes `profile.proto`, gzipped, with a sample type for each of the profile's weights.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};

use flate2::write::GzEncoder;
use prost::{Message, encoding};
use rustc_hash::FxHashMap;
use smolder_analysis::{Cancel, Query, StackFrame, View, Weight};
use smolder_import::pprof::schema::{self, field};
use smolder_model::*;

use crate::Bounded;
use crate::{bounded, date};

/// One sample type.
struct Column {
    kind: String,
    unit: String,
    view: View,
    /// Turns the view's weights into the unit.
    scale: f64,
}

/// The view's own weight becomes the default sample type. Samples are summed by thread and stack,
/// and labelled with `process`, `pid`, `thread`, `tid` and `cgroup`.
pub fn write(view: &View, output: impl Write) -> io::Result<()> {
    let columns = columns(view)?;
    let stacks = columns.iter().flat_map(|column| column.view.stacks());
    bounded::check_stacks(view.profile(), stacks)?;
    let packer = GzEncoder::new(output, flate2::Compression::default());
    let output = BufWriter::new(Bounded::new(view.profile(), packer));
    let mut writer = Writer {
        view,
        output,
        strings: FxHashMap::default(),
        mappings: FxHashMap::default(),
        functions: FxHashMap::default(),
        locations: FxHashMap::default(),
    };
    writer.string("")?;
    writer.header(&columns)?;
    if let Some(program) = main_program(view) {
        writer.mapping(program)?;
    }

    // Each row lists only the columns that it has, since a file can have many events.
    let mut rows = BTreeMap::<_, Vec<(usize, f64)>>::new();
    for (index, column) in columns.iter().enumerate() {
        for stack in column.view.stacks() {
            let cells = rows.entry((stack.thread, stack.stack)).or_default();
            cells.push((index, stack.weight * column.scale));
        }
    }
    for ((thread, stack), cells) in rows {
        let mut values = vec![0; columns.len()];
        for (index, value) in cells {
            values[index] = value.round() as i64;
        }
        let locations = writer.stack(stack)?;
        let labels = writer.labels(thread)?;
        writer.message(field::SAMPLE, &schema::Sample { locations, values, labels })?;
    }
    writer.output.into_inner()?.into_inner().finish()?.flush()
}

/// pprof takes the first mapping for the profiled program.
fn main_program(view: &View) -> Option<LibraryId> {
    let profile = view.profile();
    let heaviest = view.stacks().max_by(|a, b| a.weight.total_cmp(&b.weight))?;
    let name = profile.process_of(heaviest.thread).name;
    profile.libraries.ids().find(|&id| profile.libraries[id].name == name)
}

fn columns(chosen: &View) -> io::Result<Vec<Column>> {
    let profile = chosen.profile();
    let mut columns = Vec::<Column>::new();
    let mut weights = Weight::available(profile);
    if !weights.contains(&chosen.query().weight) {
        weights.push(chosen.query().weight);
    }
    for weight in weights {
        let query = Query { weight, ..chosen.query().clone() };
        let view = chosen.analysis().view(&query, &Cancel::default()).map_err(io::Error::other)?;
        let nanos = view.nanos_per_unit();
        let (kind, unit, scale) = match (weight, weight.name(profile), view.unit()) {
            (Weight::Event(_), name, _)
                if profile.sampler == Sampler::Pprof
                    && let Some((kind, unit)) = name.rsplit_once('/') =>
            {
                (kind, unit, 1.0)
            }
            (Weight::Cpu, ..) => ("samples", "count", 1.0),
            (Weight::Allocated, ..) => ("alloc_space", "bytes", 1.0),
            (Weight::Allocations, ..) => ("alloc_objects", "count", 1.0),
            (Weight::Leaked, ..) => ("inuse_space", "bytes", 1.0),
            (_, name, Unit::Samples | Unit::Count) => (name, "count", 1.0),
            (_, name, Unit::Bytes) => (name, "bytes", 1.0),
            (_, name, Unit::Nanoseconds | Unit::Microseconds) => {
                (name, "nanoseconds", nanos.unwrap_or(1.0))
            }
        };
        let cpu_time = nanos.filter(|_| weight == Weight::Cpu && profile.sampler != Sampler::Pprof);
        let cpu_time = cpu_time.map(|scale| ("cpu", "nanoseconds", scale));
        for (kind, unit, scale) in [(kind, unit, scale)].into_iter().chain(cpu_time) {
            columns.push(Column {
                kind: kind.into(),
                unit: unit.into(),
                view: view.clone(),
                scale,
            });
        }
    }
    Ok(columns)
}

/// Writes each definition when it is first needed, and remembers its index or id.
struct Writer<'a, W> {
    view: &'a View,
    output: W,
    strings: FxHashMap<String, u64>,
    mappings: FxHashMap<LibraryId, u64>,
    functions: FxHashMap<(FunctionId, StringId), u64>,
    locations: FxHashMap<(LocationId, Vec<Frame>), u64>,
}

impl<W: Write> Writer<'_, W> {
    fn number(&mut self, field: u32, value: u64) -> io::Result<()> {
        let mut bytes = Vec::new();
        encoding::uint64::encode(field, &value, &mut bytes);
        self.output.write_all(&bytes)
    }

    fn message(&mut self, field: u32, message: &impl Message) -> io::Result<()> {
        let mut bytes = Vec::new();
        encoding::message::encode(field, message, &mut bytes);
        self.output.write_all(&bytes)
    }

    fn string(&mut self, text: &str) -> io::Result<u64> {
        if let Some(&index) = self.strings.get(text) {
            return Ok(index);
        }
        let index = self.strings.len() as u64;
        let text = text.to_owned();
        let mut bytes = Vec::new();
        encoding::string::encode(field::STRING, &text, &mut bytes);
        self.output.write_all(&bytes)?;
        self.strings.insert(text, index);
        Ok(index)
    }

    fn value_type(&mut self, field: u32, kind: &str, unit: &str) -> io::Result<()> {
        let row = schema::ValueType { kind: self.string(kind)?, unit: self.string(unit)? };
        self.message(field, &row)
    }

    fn header(&mut self, columns: &[Column]) -> io::Result<()> {
        for column in columns {
            self.value_type(field::SAMPLE_TYPE, &column.kind, &column.unit)?;
        }
        let of = |weight| columns.iter().rfind(|column| column.view.query().weight == weight);
        if let Some(column) = of(self.view.query().weight) {
            let name = self.string(&column.kind)?;
            self.number(field::DEFAULT_SAMPLE_TYPE, name)?;
        }
        if let Some(period) = of(Weight::Cpu).and_then(|column| column.view.nanos_per_unit()) {
            self.value_type(field::PERIOD_TYPE, "cpu", "nanoseconds")?;
            self.number(field::PERIOD, period.round() as u64)?;
        }
        let profile = self.view.profile();
        if profile.date().is_some() {
            let started = date::started(profile).saturating_mul(NANOS_PER_SECOND as u64);
            self.number(field::TIME_NANOS, started)?;
        }
        let duration = self.view.scope().overlap(profile.start, profile.duration());
        self.number(field::DURATION_NANOS, duration as u64)
    }

    /// Pyroscope and Parca aggregate by labels that are text, so ids are text too.
    fn labels(&mut self, thread: ThreadId) -> io::Result<Vec<schema::Label>> {
        let profile = self.view.profile();
        let process = profile.process_of(thread);
        let thread = profile.threads[thread];
        let [pid, tid] = [process.pid, thread.tid]
            .map(|id| if id == 0 { String::new() } else { id.to_string() });
        let [process, thread, cgroup] =
            [process.name, thread.name, process.cgroup].map(|id| &profile.strings[id]);
        let labels = [
            ("process", process),
            ("pid", &pid),
            ("thread", thread),
            ("tid", &tid),
            ("cgroup", cgroup),
        ];
        let labels = labels.into_iter().filter(|(_, text)| !text.is_empty());
        let label = |(key, text)| {
            Ok(schema::Label { key: self.string(key)?, text: self.string(text)?, number: 0 })
        };
        labels.map(label).collect()
    }

    /// Leaf first.
    fn stack(&mut self, stack: StackId) -> io::Result<Vec<u64>> {
        let frames = self.view.frames(stack);
        let groups =
            frames.chunk_by(|outer, inner| inner.inlined && inner.location == outer.location);
        let mut ids = groups.map(|group| self.location(group)).collect::<io::Result<Vec<_>>>()?;
        ids.reverse();
        Ok(ids)
    }

    fn location(&mut self, group: &[StackFrame]) -> io::Result<u64> {
        let key = (group[0].location, group.iter().map(|it| it.frame).collect());
        if let Some(&id) = self.locations.get(&key) {
            return Ok(id);
        }
        let Location { library, address, .. } = self.view.profile().locations[key.0];
        let mapping = library.map_or(Ok(0), |library| self.mapping(library))?;
        let lines = group.iter().rev().map(|&StackFrame { frame, .. }| {
            Ok(schema::Line { function: self.function(frame)?, line: frame.line.into() })
        });
        let lines = lines.collect::<io::Result<_>>()?;
        let id = self.locations.len() as u64 + 1;
        self.locations.insert(key, id);
        self.message(field::LOCATION, &schema::Location { id, mapping, address, lines })
            .map(|()| id)
    }

    fn function(&mut self, Frame { function, file, .. }: Frame) -> io::Result<u64> {
        let next = self.functions.len() as u64 + 1;
        let id = *self.functions.entry((function, file)).or_insert(next);
        if id == next {
            let profile = self.view.profile();
            let name = self.string(profile.function_name(function))?;
            let file = self.string(&profile.strings[file])?;
            // With a system name that is the same, pprof would shorten the name once more.
            self.message(field::FUNCTION, &schema::Function { id, name, system_name: 0, file })?;
        }
        Ok(id)
    }

    /// Addresses are the library's own, so each mapping spans everything.
    fn mapping(&mut self, library: LibraryId) -> io::Result<u64> {
        let next = self.mappings.len() as u64 + 1;
        let id = *self.mappings.entry(library).or_insert(next);
        if id == next {
            let profile = self.view.profile();
            let Library { name, path, build_id, kind, .. } = profile.libraries[library];
            let file = match (&profile.strings[path], &profile.strings[name], kind) {
                ("", KERNEL_LIBRARY, _) => "[kernel.kallsyms]".into(),
                ("", name, CodeKind::Kernel) => format!("{}.ko", name.trim_matches(['[', ']'])),
                ("", name, _) | (name, ..) => name.into(),
            };
            let row = schema::Mapping {
                id,
                start: 0,
                limit: u64::MAX,
                file_offset: 0,
                file: self.string(&file)?,
                build_id: self.string(&profile.strings[build_id])?,
                has_functions: true,
                has_files: true,
                has_lines: true,
                has_inline_frames: true,
            };
            self.message(field::MAPPING, &row)?;
        }
        Ok(id)
    }
}
