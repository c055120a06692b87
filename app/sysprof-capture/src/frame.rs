//! One frame of a capture or a ring.

use std::borrow::Cow;

use smolder_bytes::Cursor;
use smolder_model::{Bus, Nanos, Severity, clamp_time};

use crate::Endian;

pub const FRAME_HEADER_BYTES: usize = 24;

/// The numbers that stand for the types of frame.
pub mod code {
    pub const TIMESTAMP: u8 = 1;
    pub const SAMPLE: u8 = 2;
    pub const MAP: u8 = 3;
    pub const PROCESS: u8 = 4;
    pub const FORK: u8 = 5;
    pub const EXIT: u8 = 6;
    pub const JITMAP: u8 = 7;
    pub const COUNTER_DEFINITIONS: u8 = 8;
    pub const COUNTER_VALUES: u8 = 9;
    pub const MARK: u8 = 10;
    pub const METADATA: u8 = 11;
    pub const LOG: u8 = 12;
    pub const FILE_CHUNK: u8 = 13;
    pub const ALLOCATION: u8 = 14;
    pub const TRACE: u8 = 16;
    pub const BUS_MESSAGE: u8 = 17;
    pub const THREAD_EXIT: u8 = 255;
}

/// GLib's log levels, gravest first.
pub const LOG_LEVELS: [(u16, Severity); 6] = [
    (4, Severity::Error),
    (8, Severity::Critical),
    (16, Severity::Warning),
    (32, Severity::Message),
    (64, Severity::Info),
    (128, Severity::Debug),
];

#[derive(Clone, Debug)]
pub struct Frame<'a> {
    /// -1 when unknown.
    pub cpu: i16,
    /// -1 for none.
    pub pid: i32,
    pub time: Nanos,
    pub body: Body<'a>,
}

#[derive(Clone, Debug)]
pub enum Body<'a> {
    Sample {
        tid: i32,
        stack: Addresses<'a>,
    },
    /// A function was entered or left.
    Trace {
        tid: i32,
        entering: bool,
        stack: Addresses<'a>,
    },
    /// A size of 0 is a free.
    Allocation {
        tid: i32,
        address: u64,
        size: i64,
        stack: Addresses<'a>,
    },
    Map(Map<'a>),
    /// A command line, or the kernel's short name.
    Process(Cow<'a, str>),
    /// The child can be a thread.
    Fork {
        child: i32,
    },
    Exit,
    Jitmap(Vec<(u64, Cow<'a, str>)>),
    CounterDefinitions(Vec<CounterDefinition<'a>>),
    /// Ids, each with the bits of an integer or a float.
    CounterValues(Vec<(u32, u64)>),
    Mark {
        duration: Nanos,
        group: Cow<'a, str>,
        name: Cow<'a, str>,
        message: Cow<'a, str>,
    },
    Metadata {
        key: Cow<'a, str>,
        value: Cow<'a, str>,
    },
    Log {
        severity: Severity,
        domain: Cow<'a, str>,
        message: Cow<'a, str>,
    },
    FileChunk {
        path: Cow<'a, str>,
        is_last: bool,
        data: &'a [u8],
    },
    /// In wire format; empty where it was too large to store.
    BusMessage {
        bus: Bus,
        message: &'a [u8],
    },
    /// The thread that owns the ring has ended.
    ThreadExit,
    /// Timestamps, indexes, overlays and types that are not known yet.
    Other,
}

#[derive(Clone, Debug)]
pub struct Map<'a> {
    pub start: u64,
    pub end: u64,
    pub file_offset: u64,
    /// 0 when unknown.
    pub inode: u64,
    pub path: Cow<'a, str>,
    /// Hexadecimal, or empty.
    pub build_id: String,
}

#[derive(Clone, Debug)]
pub struct CounterDefinition<'a> {
    pub id: u32,
    pub category: Cow<'a, str>,
    pub name: Cow<'a, str>,
    pub description: Cow<'a, str>,
    pub is_float: bool,
}

/// A stack, leaf first, with the kernel's context markers still in it.
#[derive(Clone, Copy, Debug)]
pub struct Addresses<'a> {
    words: &'a [[u8; 8]],
    endian: Endian,
}

impl<'a> Addresses<'a> {
    #[inline]
    fn read(cursor: &mut Cursor<'a>, count: u16) -> Option<Self> {
        let words = cursor.take(usize::from(count) * 8)?.as_chunks().0;
        Some(Self { words, endian: cursor.endian })
    }

    pub fn bytes(self) -> &'a [u8] {
        self.words.as_flattened()
    }

    #[inline]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = u64> + 'a {
        self.words.iter().map(move |word| match self.endian {
            Endian::Little => u64::from_le_bytes(*word),
            Endian::Big => u64::from_be_bytes(*word),
        })
    }
}

/// The length of the frame that `bytes` start with, or `None` if no frame can have it.
/// It takes only the first two bytes.
#[inline]
pub fn frame_length(bytes: &[u8], endian: Endian) -> Option<usize> {
    let length = usize::from(Cursor::new(bytes, endian).u16()?);
    (length >= FRAME_HEADER_BYTES && length % 8 == 0).then_some(length)
}

impl<'a> Frame<'a> {
    /// Reads the frame at the start of `bytes`. Gives `None` if it is cut short or damaged.
    #[inline]
    pub fn parse(bytes: &'a [u8], endian: Endian) -> Option<Self> {
        let mut cursor = Cursor::new(bytes.get(2..frame_length(bytes, endian)?)?, endian);
        let cpu = cursor.i16()?;
        let pid = cursor.i32()?;
        let time = cursor.i64()?;
        let code = cursor.u8()?;
        let cursor = cursor.skip(7)?;
        let body = if code == code::SAMPLE {
            let count = cursor.u16()?;
            let tid = cursor.skip(2)?.i32()?;
            Body::Sample { tid, stack: Addresses::read(cursor, count)? }
        } else {
            parse_body(code, cursor)?
        };
        Some(Self { cpu, pid, time: clamp_time(time), body })
    }
}

fn parse_body<'a>(code: u8, cursor: &mut Cursor<'a>) -> Option<Body<'a>> {
    Some(match code {
        code::TRACE => {
            let count = cursor.u16()?;
            let entering = flag(cursor)?;
            let tid = cursor.skip(1)?.i32()?;
            Body::Trace { tid, entering, stack: Addresses::read(cursor, count)? }
        }
        code::ALLOCATION => {
            let address = cursor.u64()?;
            let size = cursor.i64()?;
            let tid = cursor.i32()?;
            let count = cursor.u16()?;
            Body::Allocation { tid, address, size, stack: Addresses::read(cursor.skip(2)?, count)? }
        }
        code::MAP => Body::Map(parse_map(cursor)?),
        code::PROCESS => Body::Process(cursor.text()),
        code::FORK => Body::Fork { child: cursor.i32()? },
        code::EXIT => Body::Exit,
        code::JITMAP => {
            let names = (0..cursor.u32()?).map(|_| Some((cursor.u64()?, cursor.text())));
            Body::Jitmap(names.collect::<Option<_>>()?)
        }
        code::COUNTER_DEFINITIONS => {
            let count = cursor.u16()?;
            let cursor = cursor.skip(6)?;
            let definitions = (0..count).map(|_| parse_counter_definition(cursor));
            Body::CounterDefinitions(definitions.collect::<Option<_>>()?)
        }
        code::COUNTER_VALUES => Body::CounterValues(parse_counter_values(cursor)?),
        code::MARK => Body::Mark {
            duration: clamp_time(cursor.i64()?.max(0)),
            group: cursor.text_field(24)?,
            name: cursor.text_field(40)?,
            message: cursor.text(),
        },
        code::METADATA => Body::Metadata { key: cursor.text_field(40)?, value: cursor.text() },
        code::LOG => {
            let level = cursor.u16()?;
            let severity = LOG_LEVELS.iter().find(|(bit, _)| level & bit != 0);
            let severity = severity.map(|&(_, severity)| severity).unwrap_or_default();
            Body::Log { severity, domain: cursor.skip(6)?.text_field(32)?, message: cursor.text() }
        }
        code::FILE_CHUNK => {
            let is_last = flag(cursor)?;
            let size = cursor.skip(1)?.u16()?;
            let path = cursor.text_field(256)?;
            Body::FileChunk { path, is_last, data: cursor.take(size.into())? }
        }
        code::BUS_MESSAGE => {
            let bits = cursor.u16()?;
            let size = cursor.u16()?;
            let bus = match if cursor.endian == Endian::Little { bits & 3 } else { bits >> 14 } {
                1 => Bus::System,
                2 => Bus::Session,
                _ => Bus::Other,
            };
            Body::BusMessage { bus, message: cursor.take(size.into())? }
        }
        code::THREAD_EXIT => Body::ThreadExit,
        _ => Body::Other,
    })
}

/// The first bit field of a byte, which big-endian compilers put at the top.
fn flag(cursor: &mut Cursor) -> Option<bool> {
    let mask = if cursor.endian == Endian::Little { 0x01 } else { 0x80 };
    Some(cursor.u8()? & mask != 0)
}

fn parse_map<'a>(cursor: &mut Cursor<'a>) -> Option<Map<'a>> {
    let start = cursor.u64()?;
    let end = cursor.u64()?;
    let file_offset = cursor.u64()?;
    let inode = cursor.u64()?;
    let path = cursor.text();
    let extra = cursor.text();
    // Older writers leave stale bytes after the path.
    let is_hex = |id: &&str| id.len() >= 8 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    let build_id = extra.strip_prefix('@').filter(is_hex).unwrap_or_default().to_lowercase();
    Some(Map { start, end, file_offset, inode, path, build_id })
}

fn parse_counter_definition<'a>(cursor: &mut Cursor<'a>) -> Option<CounterDefinition<'a>> {
    let category = cursor.text_field(32)?;
    let name = cursor.text_field(32)?;
    let description = cursor.text_field(52)?;
    let bits = cursor.u32()?;
    let (id, kind) = match cursor.skip(8)?.endian {
        Endian::Little => (bits & 0xff_ffff, bits >> 24),
        Endian::Big => (bits >> 8, bits & 0xff),
    };
    Some(CounterDefinition { id, category, name, description, is_float: kind == 1 })
}

fn parse_counter_values(cursor: &mut Cursor) -> Option<Vec<(u32, u64)>> {
    let groups = cursor.u16()?;
    let cursor = cursor.skip(6)?;
    let mut values = Vec::new();
    for _ in 0..groups {
        let mut ids = Cursor::new(cursor.take(8 * 4)?, cursor.endian);
        for _ in 0..8 {
            let id = ids.u32()?;
            let bits = cursor.u64()?;
            if id != 0 {
                values.push((id, bits));
            }
        }
    }
    Some(values)
}
