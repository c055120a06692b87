//! Text as people save it: any line ending, any encoding that has a byte-order mark, and bad UTF-8.

use std::borrow::Cow;
use std::io::Read;

use smolder_model::{Builder, N_, Warning, WarningKind};

use super::{Input, Reader};
use crate::progress::Stage;
use crate::{Error, limits};

const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";

pub(crate) struct Lines<'a> {
    reader: Reader<'a>,
    /// Of the line that was returned last, from 1.
    number: u64,
    ends_with_break: bool,
}

pub(crate) struct Line<'a> {
    pub text: Cow<'a, str>,
    pub number: u64,
}

impl<'a> Lines<'a> {
    pub fn new(input: &'a Input<'a>, stage: Stage<'a>) -> Self {
        Self { reader: Reader::new(input, 0, stage), number: 0, ends_with_break: true }
    }

    /// Whether the line that was returned last had a line break.
    pub fn ends_with_break(&self) -> bool {
        self.ends_with_break
    }

    pub fn next(&mut self) -> Result<Option<Line<'_>>, Error> {
        let mut wanted = 2;
        let (length, ending) = loop {
            let bytes = self.reader.peek(wanted)?;
            let is_last = bytes.len() < wanted;
            match memchr::memchr2(b'\n', b'\r', bytes) {
                Some(at) if bytes[at..].starts_with(b"\r\n") => break (at, 2),
                Some(at) if at + 1 < bytes.len() || is_last => break (at, 1),
                None if bytes.is_empty() => return Ok(None),
                None if is_last => break (bytes.len(), 0),
                _ => limits::check_size(N_("a line"), bytes.len() as u64, limits::LINE_BYTES)?,
            }
            wanted = bytes.len() * 2;
        };
        limits::check_size(N_("a line"), length as u64, limits::LINE_BYTES)?;
        self.number += 1;
        self.ends_with_break = ending > 0;
        let line = self.reader.take(length + ending)?.get(..length).unwrap_or_default();
        // Files that were joined end to end have marks on later lines too.
        let line = line.strip_prefix(UTF8_MARK).unwrap_or(line);
        Ok(Some(Line { text: String::from_utf8_lossy(line), number: self.number }))
    }
}

/// The lines that a reader could make nothing of.
#[derive(Default)]
pub(crate) struct SkippedLines {
    count: u64,
    first: u64,
}

impl SkippedLines {
    pub fn add(&mut self, line_number: u64) {
        if self.count == 0 {
            self.first = line_number;
        }
        self.count += 1;
    }

    /// `expected` says what a good line is.
    pub fn warn(&self, expected: &str, builder: &mut Builder) {
        let Self { count, first } = self;
        match count {
            0 => {}
            1 => builder.warn(
                Warning::new(
                    WarningKind::Damaged,
                    "Skipped 1 line that is not {expected}: line {first}.",
                )
                .with("expected", expected)
                .with("first", first),
            ),
            _ => builder.warn(
                Warning::new(
                    WarningKind::Damaged,
                    "Skipped {count} lines that are not {expected}; the first is line {first}.",
                )
                .with("count", count)
                .with("expected", expected)
                .with("first", first),
            ),
        }
    }
}

/// Whether text starts with a byte-order mark.
pub(crate) fn has_mark(head: &[u8]) -> bool {
    encoding_rs::Encoding::for_bom(head).is_some()
}

/// Reads text as UTF-8 without a mark, whichever encoding its mark names.
pub(crate) fn decoded(source: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(source)
}
