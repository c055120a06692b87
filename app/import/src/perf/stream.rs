//! Splits the data into records, unpacks the compressed ones, and feeds them to the importer.

use linux_perf_data::UserRecordType;
use smolder_bytes::Cursor;
use smolder_bytes::Endian;
use smolder_model::{Builder, N_, Nanos, Warning, WarningKind};
use zstd::stream::raw::{Decoder, Operation};

use super::FORMAT;
use super::header::Header;
use super::import::Importer;
use super::order::{Queue, Record};
use super::wire::{RawData, RawEventRecord, RecordType};
use crate::Error;
use crate::code::Code;
use crate::input::{Input, Reader};
use crate::limits::Budget;
use crate::progress::Stage;

const RECORD_HEADER_BYTES: usize = 8;
const SUMMARY: &[u8] = b"[ perf record:";

pub(crate) fn read(
    input: &Input,
    code: &mut Code,
    budget: Budget,
    stage: Stage,
    builder: &mut Builder,
) -> Result<(), Error> {
    let header = Header::read(input)?;
    let mut reader = Reader::new(input, header.data.start, stage);
    let end = header.data.end.min(input.size());
    let importer = Importer::new(code, builder);
    let mut stream =
        Stream { header, queue: Queue::default(), importer, unpacker: None, budget, records: 0 };
    let mut damaged_at = None;
    while reader.position() < end && damaged_at.is_none() {
        let position = reader.position();
        // People redirect perf's last words into the pipe's file along with the data.
        if reader.peek(SUMMARY.len())?.starts_with(SUMMARY) {
            break;
        }
        if !stream.read_record(&mut reader)? {
            damaged_at = Some(position);
        }
    }
    stream.finish(damaged_at)
}

/// A record's type, its flags and its whole size.
fn record_header(bytes: &[u8], endian: Endian) -> Option<(RecordType, u16, usize)> {
    let mut cursor = Cursor::new(bytes, endian);
    let kind = RecordType(cursor.u32()?);
    let misc = cursor.u16()?;
    let size = cursor.u16()?.into();
    (size >= RECORD_HEADER_BYTES).then_some((kind, misc, size))
}

struct Stream<'a> {
    header: Header,
    queue: Queue,
    importer: Importer<'a>,
    unpacker: Option<Unpacker>,
    budget: Budget,
    records: u64,
}

/// All the compressed records form one zstd stream, and a record can span several of them.
struct Unpacker {
    decoder: Decoder<'static>,
    scratch: Vec<u8>,
    pending: Vec<u8>,
    unpacked: u64,
}

impl Stream<'_> {
    /// Returns `false` if the record is cut short or damaged.
    fn read_record(&mut self, reader: &mut Reader) -> Result<bool, Error> {
        let endian = self.header.endian;
        let Some((kind, misc, size)) = record_header(reader.peek(RECORD_HEADER_BYTES)?, endian)
        else {
            return Ok(false);
        };
        let Some(body) = reader.take(size)?.get(RECORD_HEADER_BYTES..size) else {
            return Ok(false);
        };
        let mut cursor = Cursor::new(body, endian);
        // Two kinds of record are followed by data that their size leaves out.
        let appended = match UserRecordType::try_from(kind) {
            Some(UserRecordType::PERF_COMPRESSED) => return self.unpack(body),
            Some(UserRecordType::PERF_COMPRESSED2) => {
                let packed = cursor.u64().and_then(|size| cursor.take(size as usize));
                return packed.map_or(Ok(false), |packed| self.unpack(packed));
            }
            Some(UserRecordType::PERF_HEADER_TRACING_DATA) => cursor.u32().map(u64::from),
            Some(UserRecordType::PERF_AUXTRACE) => {
                self.importer.builder.warn(Warning::new(
                    WarningKind::Incomplete,
                    "The recording holds a hardware trace, which Smolder does not decode. \
                     perf inject --itrace turns it into samples.",
                ));
                cursor.u64()
            }
            _ => return self.add(kind, misc, body).map(|()| true),
        };
        Ok(appended.is_some_and(|size| reader.skip(size)))
    }

    fn unpack(&mut self, mut packed: &[u8]) -> Result<bool, Error> {
        let mut unpacker = match self.unpacker.take() {
            Some(unpacker) => unpacker,
            None => Unpacker {
                decoder: Decoder::new()?,
                scratch: vec![0; 256 << 10],
                pending: Vec::new(),
                unpacked: 0,
            },
        };
        let Unpacker { decoder, scratch, pending, unpacked } = &mut unpacker;
        loop {
            let Ok(status) = decoder.run_on_buffers(packed, scratch) else { return Ok(false) };
            packed = &packed[status.bytes_read..];
            *unpacked += status.bytes_written as u64;
            self.budget.check_unpacked(*unpacked)?;
            pending.extend_from_slice(&scratch[..status.bytes_written]);
            let mut rest = &pending[..];
            while rest.len() >= RECORD_HEADER_BYTES {
                let Some((kind, misc, size)) = record_header(rest, self.header.endian) else {
                    return Ok(false);
                };
                let Some(record) = rest.split_off(..size) else { break };
                self.add(kind, misc, &record[RECORD_HEADER_BYTES..])?;
            }
            pending.drain(..pending.len() - rest.len());
            if packed.is_empty() && status.bytes_written < scratch.len() {
                break;
            }
        }
        self.unpacker = Some(unpacker);
        Ok(true)
    }

    fn add(&mut self, kind: RecordType, misc: u16, body: &[u8]) -> Result<(), Error> {
        let ends_round = match UserRecordType::try_from(kind) {
            Some(UserRecordType::PERF_FINISHED_ROUND) => true,
            Some(own) => return self.header.add_record(own, misc, body),
            None => {
                self.place(kind, misc, body).is_some_and(|record| self.queue.push(record, body))
            }
        };
        if ends_round { self.finish_round() } else { Ok(()) }
    }

    /// Finds a record's event and its time.
    #[inline]
    fn place(&self, kind: RecordType, misc: u16, body: &[u8]) -> Option<Record> {
        let Header { attributes, by_id, .. } = &self.header;
        // perf sees to it that every event has its id in the same place.
        let mut raw =
            RawEventRecord::new(kind, misc, RawData::Single(body), attributes.first()?.layout);
        let id = if attributes.len() > 1 { raw.id() } else { None };
        let attribute = id.and_then(|id| by_id.get(&id).copied()).unwrap_or(0);
        raw.parse_info = attributes[attribute].layout;
        // perf stamps what it adds at the end, such as off-CPU time, with the largest times.
        let time = raw.timestamp().filter(|&time| time < 1 << 60);
        Some(Record {
            time: time.map_or(self.queue.latest(), |time| time as Nanos),
            kind,
            misc,
            attribute,
        })
    }

    fn finish_round(&mut self) -> Result<(), Error> {
        self.queue.finish_round(|record, body| {
            self.importer.add(&self.header, record, body)?;
            self.records += 1;
            self.budget.check_memory(self.records, self.importer.builder)
        })
    }

    fn finish(mut self, damaged_at: Option<u64>) -> Result<(), Error> {
        if self.header.attributes.is_empty() {
            return Err(Error::damaged(FORMAT, N_("it ends before it describes its events")));
        }
        self.finish_round()?;
        self.finish_round()?;
        let is_cut = self.unpacker.is_some_and(|unpacker| !unpacker.pending.is_empty());
        if self.header.is_unfinished || is_cut {
            self.importer.builder.warn(Warning::new(
                WarningKind::Damaged,
                "The file is truncated, or perf did not finish it. \
                 It was read as far as it goes; names may be missing.",
            ));
        } else if let Some(position) = damaged_at {
            self.importer.builder.warn(Warning::new(WarningKind::Damaged, "The file is truncated or damaged at byte {position}; what comes before was read.").with("position", position));
        }
        self.importer.finish(&self.header);
        Ok(())
    }
}
