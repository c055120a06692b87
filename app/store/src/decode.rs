//! From a chunk's records to a segment. `None` means damage. Ids are checked later, when the
//! segment is added to those before it, so chunks can be decoded in any order.

use serde::Deserialize;
use smolder_model::paths::{Call, Packed, PathColumns, PathIndex};
use smolder_model::*;

use crate::records::*;
use crate::untyped;

#[derive(Default)]
pub struct Decoded {
    pub segment: Segment,
    /// Its last record says that the recording is whole.
    pub is_end: bool,
    /// For the next record of bus messages.
    bus_slack: Vec<(u32, Nanos)>,
    /// For the next record of warnings.
    warning_types: Vec<WarningType>,
    /// For the next record of libraries.
    advice_kinds: Vec<AdviceKind>,
}

pub fn decode(mut records: &[u8]) -> Option<Decoded> {
    let mut decoded = Decoded::default();
    while !records.is_empty() {
        let ((kind, body), rest) = postcard::take_from_bytes::<(u32, &[u8])>(records).ok()?;
        decoded.is_end = kind == kind::END;
        decoded.record(kind, body)?;
        records = rest;
    }
    Some(decoded)
}

fn parse<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Option<T> {
    postcard::from_bytes(body).ok()
}

fn add_rows<'a, Row: Deserialize<'a> + Into<T>, T>(to: &mut Vec<T>, body: &'a [u8]) -> Option<()> {
    to.extend(parse::<Vec<Row>>(body)?.into_iter().map(Row::into));
    Some(())
}

fn add_numbered_rows<'a, I: Deserialize<'a>, Row: Deserialize<'a> + Into<T>, T>(
    to: &mut Vec<(I, T)>,
    body: &'a [u8],
) -> Option<()> {
    to.extend(parse::<Vec<(I, Row)>>(body)?.into_iter().map(|(id, row)| (id, row.into())));
    Some(())
}

fn same_length<const N: usize>(lengths: [usize; N]) -> Option<usize> {
    lengths.iter().all(|&length| length == lengths[0]).then_some(lengths[0])
}

impl Decoded {
    fn record(&mut self, kind: u32, body: &[u8]) -> Option<()> {
        let segment = &mut self.segment;
        match kind {
            kind::SPAN => {
                let SpanRecord { start, end, sampler } = parse(body)?;
                segment.span = Some(Span { start, end, sampler: Sampler::named(sampler) });
            }
            kind::CLOCK_ORIGIN => segment.clock_origin = Some(parse(body)?),
            kind::DETAILS => add_rows::<DetailRow, _>(&mut segment.details, body)?,
            kind::WARNING_TYPES => self.warning_types = parse(body)?,
            kind::WARNINGS => {
                let mut types = self.warning_types.drain(..);
                let texts = parse::<Vec<String>>(body)?.into_iter();
                segment.warnings.extend(texts.map(|text| warning(text, types.next())));
            }
            kind::STRINGS => {
                for text in parse::<Vec<&str>>(body)? {
                    segment.strings.push(text);
                }
            }
            kind::ADVICE_KINDS => self.advice_kinds = parse(body)?,
            kind::LIBRARIES => {
                let mut kinds = self.advice_kinds.drain(..);
                for (id, row) in parse::<Vec<(LibraryId, LibraryRow)>>(body)? {
                    let library = row.into_library(kinds.next().unwrap_or_default());
                    segment.libraries.push((id, library));
                }
            }
            kind::FUNCTIONS => add_rows::<FunctionRow, _>(&mut segment.functions, body)?,
            kind::LOCATIONS => locations(parse(body)?, &mut segment.locations)?,
            kind::NAMES => names(parse(body)?, &mut segment.names)?,
            kind::STACKS => stacks(parse(body)?, &mut segment.stacks)?,
            kind::PROCESSES => add_numbered_rows::<_, ProcessRow, _>(&mut segment.processes, body)?,
            kind::THREADS => add_numbered_rows::<_, ThreadRow, _>(&mut segment.threads, body)?,
            kind::EVENTS => add_rows::<EventRow, _>(&mut segment.events, body)?,
            kind::PERIODS => segment.periods.extend(parse::<Vec<(EventId, Option<i64>)>>(body)?),
            kind::COUNTERS => add_rows::<CounterRow, _>(&mut segment.counters, body)?,
            kind::CALL_COUNTS => add_rows::<CallCountRow, _>(&mut segment.call_counts, body)?,
            kind::SAMPLES => segment.samples.push(samples(parse(body)?)?),
            kind::PATH_INDEX => segment.indexes.push(index(body)?),
            kind::LOSSES | kind::UNSAMPLED_TIME => {
                add_rows::<Loss, _>(&mut segment.tables.losses, body)?
            }
            kind::BUS_SLACK => self.bus_slack = parse(body)?,
            kind::BUS_MESSAGES => {
                let mut messages = timed_rows::<BusMessage>(body)?;
                for (row, slack) in self.bus_slack.drain(..) {
                    messages.get_mut(row as usize)?.slack = slack.max(0);
                }
                segment.tables.bus_messages.extend(messages);
            }
            kind::HEAP => heap(parse(body)?, &mut segment.tables.heap)?,
            kind::COUNTER_POINTS => points(parse(body)?, &mut segment.tables.counter_points)?,
            _ => {
                let tables = &mut segment.tables;
                let mut decoder = TableDecoder { kind, body, tables, is_sound: true };
                Tables::for_each(&mut decoder);
                decoder.is_sound.then_some(())?;
            }
        }
        Some(())
    }
}

/// Passes over a kind that no table has.
struct TableDecoder<'a> {
    kind: u32,
    body: &'a [u8],
    tables: &'a mut Tables,
    is_sound: bool,
}

impl TableVisitor for TableDecoder<'_> {
    fn table<Row: Timed>(&mut self) {
        if Row::RECORD == Some(self.kind) {
            let rows = timed_rows::<Row>(self.body);
            self.is_sound = rows.is_some();
            Row::table_mut(self.tables).extend(rows.unwrap_or_default());
        }
    }
}

fn timed_rows<Row: Timed>(body: &[u8]) -> Option<Vec<Row>> {
    let mut rows = parse::<Vec<Row>>(body)?;
    let mut steps = Steps::default();
    for row in &mut rows {
        row.set_time(steps.take(row.time()));
    }
    Some(rows)
}

fn warning(text: String, stated: Option<WarningType>) -> Warning {
    match stated {
        Some(WarningType { kind, subject, template, values }) => {
            Warning { kind, subject, template, values, text }
        }
        None => untyped::warning(text),
    }
}

fn locations(columns: LocationColumns, to: &mut Vec<(Option<LibraryId>, u64)>) -> Option<()> {
    same_length([columns.libraries.len(), columns.address_steps.len()])?;
    let addresses = Steps::values(columns.address_steps).into_iter().map(|address| address as u64);
    to.extend(columns.libraries.into_iter().zip(addresses));
    Some(())
}

fn names(columns: NameColumns, to: &mut Names) -> Option<()> {
    let NameColumns { location_steps, depths, functions, files, lines } = columns;
    same_length([location_steps.len(), depths.len()])?;
    let count = same_length([functions.len(), files.len(), lines.len()])?;
    let frame = |row| Frame { function: functions[row], file: files[row], line: lines[row] };
    let frames = Vec::from_iter((0..count).map(frame));
    let mut rest = &frames[..];
    for (location, depth) in Steps::values(location_steps).into_iter().zip(depths) {
        let own = rest.split_off(..depth as usize)?;
        to.push(LocationId(location.try_into().ok()?), own);
    }
    Some(())
}

fn stacks(columns: StackColumns, to: &mut Vec<NewStack>) -> Option<()> {
    same_length([columns.parent_distances.len(), columns.locations.len()])?;
    let rows = columns.parent_distances.into_iter().zip(columns.locations);
    to.extend(rows.map(|(parent_distance, location)| NewStack { parent_distance, location }));
    Some(())
}

fn samples(columns: SampleColumns) -> Option<(EventId, Samples)> {
    let mut weights = columns.fractional_weights;
    same_length([columns.time_steps.len(), weights.len() + columns.whole_weights.len()])?;
    if !weights.is_empty() || columns.whole_weights.iter().any(|&weight| weight != 1) {
        weights.extend(columns.whole_weights.into_iter().map(|weight| weight as f64));
    }
    // No stack has the highest id, so a number that does not fit is refused with the others.
    let stack = |id: i64| StackId(id.try_into().unwrap_or(u32::MAX));
    let stacks = Steps::values(columns.stack_steps).into_iter().map(stack).collect();
    let times = Steps::values(columns.time_steps);
    let samples = Samples::from_columns(times, columns.threads, stacks, columns.cpus, weights)?;
    Some((columns.event, samples))
}

fn index(body: &[u8]) -> Option<IndexedSamples> {
    let (header, mut rest) = postcard::take_from_bytes::<IndexHeader>(body).ok()?;
    let [shared, first_code, first_row, codes, rows] = header
        .columns
        .map(|(width, size)| Packed::from_bytes(width, rest.split_off(..size as usize)?));
    let paths = PathIndex::from_columns(PathColumns {
        calls: header.calls.into_iter().map(Call).collect(),
        threads: header.threads,
        shared: shared?,
        first_code: first_code?,
        first_row: first_row?,
        codes: codes?,
        rows: rows?,
    })?;
    Some(IndexedSamples { event: header.event, first: header.first, paths })
}

fn heap(columns: HeapColumns, to: &mut Vec<HeapEvent>) -> Option<()> {
    let HeapColumns { time_steps, threads, stacks, address_steps, bytes, counts } = columns;
    let times = Steps::values(time_steps);
    let addresses = Steps::values(address_steps);
    let count = same_length([
        times.len(),
        threads.len(),
        stacks.len(),
        addresses.len(),
        bytes.len(),
        counts.len(),
    ])?;
    to.extend((0..count).map(|row| HeapEvent {
        time: times[row],
        thread: threads[row],
        stack: stacks[row],
        address: addresses[row] as u64,
        bytes: bytes[row],
        count: counts[row],
    }));
    Some(())
}

fn points(columns: PointColumns, to: &mut Vec<CounterPoint>) -> Option<()> {
    same_length([columns.time_steps.len(), columns.values.len()])?;
    let rows = Steps::values(columns.time_steps).into_iter().zip(columns.values);
    to.extend(rows.map(|(time, value)| CounterPoint { time, counter: columns.counter, value }));
    Some(())
}
