//! From segments to records.

use serde::Serialize;
use smolder_model::*;

use crate::chunk::{Content, MAX_RECORDS_SIZE, Records};
use crate::records::*;

/// A chunk is closed once it has passed this size.
const CHUNK_SIZE: usize = 1 << 20;
pub const ROWS_PER_RECORD: usize = 1 << 15;
/// Fewer stacks than this are not worth a chunk of their own.
const FEWEST_STACKS_APART: usize = 1 << 10;
/// Longer text is cut, so that one string cannot overfill a chunk.
const MAX_TEXT_SIZE: usize = MAX_RECORDS_SIZE / 4;

#[derive(Default)]
pub struct Encoder {
    pub chunks: Vec<Records>,
}

fn bounded(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT_SIZE)]
}

fn append(bytes: Vec<u8>, value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, bytes).expect("records have no unsized sequences")
}

fn record_bytes(kind: u32, body: &[u8]) -> Vec<u8> {
    [&append(Vec::new(), &(kind, body.len() as u32)), body].concat()
}

fn record(kind: u32, body: &impl Serialize) -> Vec<u8> {
    record_bytes(kind, &append(Vec::new(), body))
}

fn timed_record<Row: Timed>(kind: u32, rows: &[Row]) -> Vec<u8> {
    let mut rows = rows.to_vec();
    let mut steps = Steps::default();
    for row in &mut rows {
        row.set_time(steps.to(row.time()));
    }
    record(kind, &rows)
}

impl Encoder {
    /// Whatever a record refers to comes before it, so that any prefix of the file stands alone.
    pub fn segment(&mut self, segment: &Segment) {
        self.notes(segment);
        self.strings(&segment.strings);
        self.code(segment);
        self.names(&segment.names);
        self.stacks(&segment.stacks);
        self.numbered_rows::<_, _, ProcessRow>(kind::PROCESSES, &segment.processes);
        self.numbered_rows::<_, _, ThreadRow>(kind::THREADS, &segment.threads);
        self.rows(kind::EVENTS, &segment.events, EventRow::from);
        self.rows(kind::PERIODS, &segment.periods, |row| row);
        self.rows(kind::COUNTERS, &segment.counters, CounterRow::from);
        for (event, samples) in &segment.samples {
            self.samples(*event, samples);
        }
        self.tables(&segment.tables);
        for index in &segment.indexes {
            self.index(index.event, index.first, &index.paths);
        }
    }

    pub fn end(&mut self) {
        self.add(record(kind::END, &()));
    }

    fn add(&mut self, records: Vec<u8>) {
        match self.chunks.last_mut() {
            Some(Records { bytes, content: Content::Mixed }) if bytes.len() < CHUNK_SIZE => {
                bytes.extend(records);
            }
            _ => self.chunks.push(Records { bytes: records, content: Content::Mixed }),
        }
    }

    fn rows<T: Copy, Row: Serialize>(&mut self, kind: u32, rows: &[T], convert: impl Fn(T) -> Row) {
        for rows in rows.chunks(ROWS_PER_RECORD) {
            self.add(record(kind, &Vec::from_iter(rows.iter().copied().map(&convert))));
        }
    }

    fn numbered_rows<I: Id + Serialize, T: Copy, Row: Serialize + From<T>>(
        &mut self,
        kind: u32,
        rows: &[(I, T)],
    ) {
        self.rows(kind, rows, |(id, row)| (id, Row::from(row)));
    }

    fn notes(&mut self, segment: &Segment) {
        if let Some(span) = &segment.span {
            let sampler = bounded(span.sampler.name());
            self.add(record(kind::SPAN, &SpanRecord { start: span.start, end: span.end, sampler }));
        }
        if let Some(origin) = segment.clock_origin {
            self.add(record(kind::CLOCK_ORIGIN, &origin));
        }
        for Detail { section, key, value } in &segment.details {
            let [section, key, value] = [section, key, value].map(|text| bounded(text).into());
            self.add(record(kind::DETAILS, &vec![DetailRow { section, key, value }]));
        }
        for warning in &segment.warnings {
            self.warning(warning);
        }
    }

    /// Its type is in the same chunk, which a reader decodes on its own.
    fn warning(&mut self, warning: &Warning) {
        let Warning { kind, subject, template, values, text } = warning.clone();
        let mut stated =
            record(kind::WARNING_TYPES, &vec![WarningType { kind, subject, template, values }]);
        if stated.len() > MAX_TEXT_SIZE {
            stated.clear();
        }
        self.add([stated, record(kind::WARNINGS, &vec![bounded(&text)])].concat());
    }

    fn libraries(&mut self, libraries: &[(LibraryId, Library)]) {
        for rows in libraries.chunks(ROWS_PER_RECORD) {
            let mut records = Vec::new();
            if rows.iter().any(|(_, library)| library.advice.is_some()) {
                let kinds = rows.iter().map(|(_, library)| library.advice.unwrap_or_default().kind);
                records = record(kind::ADVICE_KINDS, &Vec::from_iter(kinds));
            }
            let rows = rows.iter().map(|&(id, library)| (id, LibraryRow::new(library)));
            records.extend(record(kind::LIBRARIES, &Vec::from_iter(rows)));
            self.add(records);
        }
    }

    fn strings(&mut self, strings: &Strings) {
        let mut texts = strings.starting_at(1).map(bounded).peekable();
        while texts.peek().is_some() {
            let mut batch = Vec::new();
            let mut size = 0;
            while let Some(text) = texts.next_if(|_| size < CHUNK_SIZE) {
                batch.push(text);
                size += text.len() + 1;
            }
            self.add(record(kind::STRINGS, &batch));
        }
    }

    fn code(&mut self, segment: &Segment) {
        self.libraries(&segment.libraries);
        self.rows(kind::FUNCTIONS, &segment.functions, FunctionRow::from);
        for rows in segment.locations.chunks(ROWS_PER_RECORD) {
            let columns = LocationColumns {
                libraries: rows.iter().map(|row| row.0).collect(),
                address_steps: Steps::column(rows.iter().map(|row| row.1 as i64)),
            };
            self.add(record(kind::LOCATIONS, &columns));
        }
        self.rows(kind::CALL_COUNTS, &segment.call_counts, CallCountRow::from);
    }

    fn names(&mut self, names: &Names) {
        let mut names = names.iter().peekable();
        while names.peek().is_some() {
            let mut columns = NameColumns::default();
            let mut steps = Steps::default();
            while let Some((id, frames)) = names.next_if(|_| columns.lines.len() < ROWS_PER_RECORD)
            {
                columns.location_steps.push(steps.to(id.0.into()));
                columns.depths.push(frames.len() as u32);
                columns.functions.extend(frames.iter().map(|frame| frame.function));
                columns.files.extend(frames.iter().map(|frame| frame.file));
                columns.lines.extend(frames.iter().map(|frame| frame.line));
            }
            self.add(record(kind::NAMES, &columns));
        }
    }

    pub fn stacks(&mut self, stacks: &[NewStack]) {
        for rows in stacks.chunks(8 * ROWS_PER_RECORD) {
            let columns = StackColumns {
                parent_distances: rows.iter().map(|row| row.parent_distance).collect(),
                locations: rows.iter().map(|row| row.location).collect(),
            };
            let bytes = record(kind::STACKS, &columns);
            if rows.len() < FEWEST_STACKS_APART {
                self.add(bytes);
            } else {
                self.chunks.push(Records { bytes, content: Content::Stacks(rows.len() as u32) });
            }
        }
    }

    pub fn samples(&mut self, event: EventId, samples: &Samples) {
        for first in (0..samples.len()).step_by(ROWS_PER_RECORD) {
            let rows = || first..samples.len().min(first + ROWS_PER_RECORD);
            let mut columns = SampleColumns {
                event,
                time_steps: Steps::column(samples.times()[rows()].iter().copied()),
                threads: samples.threads()[rows()].to_vec(),
                stack_steps: Steps::column(samples.stacks()[rows()].iter().map(|id| id.0.into())),
                cpus: samples.cpus()[rows()].to_vec(),
                ..SampleColumns::default()
            };
            let weights = rows().map(|row| samples.weight(row));
            if weights.clone().all(|weight| weight as i64 as f64 == weight) {
                columns.whole_weights = weights.map(|weight| weight as i64).collect();
            } else {
                columns.fractional_weights = weights.collect();
            }
            self.add(record(kind::SAMPLES, &columns));
        }
    }

    pub fn index(&mut self, event: EventId, first: u64, paths: &paths::PathIndex) {
        let paths = paths.columns();
        let packed =
            [&paths.shared, &paths.first_code, &paths.first_row, &paths.codes, &paths.rows];
        let packed = packed.map(paths::Packed::to_bytes);
        let header = IndexHeader {
            event,
            first,
            calls: paths.calls.iter().map(|call| call.0).collect(),
            threads: paths.threads.clone(),
            columns: packed.map(|(width, bytes)| (width, bytes.len() as u32)),
        };
        let mut body = append(Vec::new(), &header);
        packed.iter().for_each(|(_, bytes)| body.extend_from_slice(bytes));
        let bytes = record_bytes(kind::PATH_INDEX, &body);
        self.chunks.push(Records { bytes, content: Content::Index });
    }

    pub fn tables(&mut self, tables: &Tables) {
        let (unsampled, losses): (Vec<Loss>, Vec<Loss>) =
            tables.losses.iter().partition(|loss| loss.kind == LossKind::CpuTime);
        self.rows(kind::LOSSES, &losses, |loss| loss);
        self.rows(kind::UNSAMPLED_TIME, &unsampled, |loss| loss);
        self.bus_messages(&tables.bus_messages);
        self.heap(&tables.heap);
        self.counter_points(&tables.counter_points);
        Tables::for_each(&mut TableEncoder { encoder: self, tables });
    }

    /// The slack is in the same chunk, so that no prefix of the file shows a bound as a true time.
    fn bus_messages(&mut self, messages: &[BusMessage]) {
        for rows in messages.chunks(ROWS_PER_RECORD) {
            let bounded = (0u32..).zip(rows).filter(|(_, message)| message.slack > 0);
            let slack = Vec::from_iter(bounded.map(|(row, message)| (row, message.slack)));
            let slack = if slack.is_empty() { Vec::new() } else { record(kind::BUS_SLACK, &slack) };
            self.add([slack, timed_record(kind::BUS_MESSAGES, rows)].concat());
        }
    }

    fn heap(&mut self, heap: &[HeapEvent]) {
        for rows in heap.chunks(ROWS_PER_RECORD) {
            let columns = HeapColumns {
                time_steps: Steps::column(rows.iter().map(|row| row.time)),
                threads: rows.iter().map(|row| row.thread).collect(),
                stacks: rows.iter().map(|row| row.stack).collect(),
                address_steps: Steps::column(rows.iter().map(|row| row.address as i64)),
                bytes: rows.iter().map(|row| row.bytes).collect(),
                counts: rows.iter().map(|row| row.count).collect(),
            };
            self.add(record(kind::HEAP, &columns));
        }
    }

    fn counter_points(&mut self, points: &[CounterPoint]) {
        let mut points = points.to_vec();
        points.sort_by_key(|point| point.counter);
        let by_counter = points.chunk_by(|a, b| a.counter == b.counter);
        for rows in by_counter.flat_map(|rows| rows.chunks(ROWS_PER_RECORD)) {
            let columns = PointColumns {
                counter: rows[0].counter,
                time_steps: Steps::column(rows.iter().map(|row| row.time)),
                values: rows.iter().map(|row| row.value).collect(),
            };
            self.add(record(kind::COUNTER_POINTS, &columns));
        }
    }
}

struct TableEncoder<'a> {
    encoder: &'a mut Encoder,
    tables: &'a Tables,
}

impl TableVisitor for TableEncoder<'_> {
    fn table<Row: Timed>(&mut self) {
        let Some(kind) = Row::RECORD else { return };
        for rows in Row::table(self.tables).chunks(ROWS_PER_RECORD) {
            self.encoder.add(timed_record(kind, rows));
        }
    }
}
