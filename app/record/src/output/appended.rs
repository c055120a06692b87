//! Keeps everything, in a file that only grows.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use smolder_model::Segment;
use smolder_store::Writer;

use super::destination::{Destination, Place, copy, readable, rewound};
use super::pipe::Pipe;
use super::store::{Content, Store, take_names};
use crate::totals::Totals;

/// Minutes of a busy machine's samples.
const MAX_UNWRITTEN: usize = 64 << 20;

pub(super) struct Appended {
    destination: Destination,
    writer: Writer<Box<dyn Write + Send>>,
    /// The segments that the output has not wholly taken, each with the offset of its end.
    unwritten: VecDeque<(u64, Totals)>,
    stored: Totals,
    /// The parts of the file that make up the snapshot that has begun.
    snapshot: Option<Vec<Range<u64>>>,
    has_ended: bool,
}

impl Appended {
    pub fn new(destination: Destination) -> io::Result<Self> {
        let file = destination.file.try_clone()?;
        Ok(match destination.place {
            Place::Stream => Self::through(Box::new(Pipe::new(file)), destination),
            Place::Path(_) | Place::Memory => Self::through(Box::new(file), destination),
        })
    }

    /// `output` leads to the destination.
    pub fn through(output: Box<dyn Write + Send>, destination: Destination) -> Self {
        Self {
            destination,
            writer: Writer::new(output),
            unwritten: VecDeque::new(),
            stored: Totals::default(),
            snapshot: None,
            has_ended: false,
        }
    }

    /// The file's size once all is written.
    fn length(&self) -> u64 {
        self.writer.written() + self.writer.unwritten().len() as u64
    }
}

impl Store for Appended {
    fn add(&mut self, segment: Arc<Segment>, totals: Totals) -> io::Result<()> {
        let mut segment = Arc::unwrap_or_clone(segment);
        if let Some(mut parts) = self.snapshot.take() {
            let start = self.length();
            self.writer.append(take_names(&mut segment))?;
            parts.push(start..self.length());
            self.snapshot = Some(parts);
        }
        self.writer.append(segment)?;
        self.unwritten.push_back((self.length(), totals));
        Ok(())
    }

    fn end(&mut self) -> io::Result<()> {
        self.has_ended = true;
        self.writer.end()
    }

    fn write(&mut self) -> io::Result<()> {
        let outcome = self.writer.flush();
        let written = self.writer.written();
        while let Some((_, totals)) = self.unwritten.pop_front_if(|(end, _)| *end <= written) {
            self.stored = self.stored + totals;
        }
        self.stored.bytes = written;
        let is_stream = matches!(self.destination.place, Place::Stream);
        if is_stream && !self.has_ended && self.writer.unwritten().len() > MAX_UNWRITTEN {
            let behind = MAX_UNWRITTEN >> 20;
            return Err(io::Error::other(format!("its reader fell {behind} MiB behind")));
        }
        outcome
    }

    fn begin_snapshot(&mut self) {
        let so_far = 0..self.length();
        self.snapshot = Some(vec![so_far]);
    }

    /// It also has what a full disk has refused, so it can save a recording to another disk.
    fn end_snapshot(&mut self) -> io::Result<Content> {
        let parts = self.snapshot.take().ok_or(io::ErrorKind::InvalidInput)?;
        if let Place::Stream = self.destination.place {
            return Err(io::Error::other("the recording is not going to a regular file"));
        }
        let file = readable(&self.destination.file)?;
        let written = self.writer.written();
        let unwritten = self.writer.unwritten().to_vec();
        Ok(Box::new(move |output| {
            for part in parts {
                copy(&file, part.start.min(written)..part.end.min(written), output)?;
                let start = part.start.saturating_sub(written) as usize;
                let end = part.end.saturating_sub(written) as usize;
                output.write_all(&unwritten[start..end])?;
            }
            output.write_all(&smolder_store::ending()?)
        }))
    }

    fn stored(&self) -> Totals {
        self.stored
    }

    fn into_file(self: Box<Self>) -> File {
        match self.destination.place {
            Place::Stream => self.destination.file,
            Place::Path(_) | Place::Memory => rewound(self.destination.file),
        }
    }
}
