//! The flight recorder: it keeps the recent past in memory, and now and then replaces its file.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use smolder_model::{History, NANOS_PER_SECOND, Nanos, Segment};
use smolder_store::Access;

use super::destination::{Destination, Place, rewound};
use super::pipe::Pipe;
use super::store::{Content, Store, take_names};
use crate::state::now;
use crate::totals::Totals;

/// The file lags by this part of what it holds, or by a second.
const WRITES_PER_SPAN: Nanos = 4;

pub(super) struct Recent {
    destination: Destination,
    history: History,
    span: Nanos,
    started: Nanos,
    next_write: Nanos,
    stored: Totals,
    /// While a snapshot waits for its names, all but the names of the later segments.
    held_back: Option<Vec<Segment>>,
    has_ended: bool,
    /// A pipe gets one file, at the end.
    for_pipe: Option<(Vec<u8>, Totals)>,
}

impl Recent {
    pub fn new(destination: Destination, span: Nanos) -> Self {
        Self {
            destination,
            history: History::new(Some(span)),
            span,
            started: now(),
            next_write: now() + NANOS_PER_SECOND,
            stored: Totals::default(),
            held_back: None,
            has_ended: false,
            for_pipe: None,
        }
    }

    fn write_file(&mut self) -> io::Result<()> {
        let recent = self.history.snapshot();
        let content = |output: &mut dyn Write| smolder_store::write(&recent, output);
        let Destination { file, place } = &mut self.destination;
        match place {
            Place::Path(path) => *file = smolder_store::replace(path, Access::Private, content)?,
            _ => content(&mut BufWriter::new(&*file))?,
        }
        self.stored = Totals { bytes: file.metadata()?.len(), ..Totals::of_snapshot(&recent) };
        let held = self.span.min(now() - self.started);
        self.next_write = now() + NANOS_PER_SECOND.max(held / WRITES_PER_SPAN);
        Ok(())
    }

    fn write_to_pipe(&mut self) -> io::Result<()> {
        let Some((bytes, totals)) = &self.for_pipe else { return Ok(()) };
        let mut pipe = Pipe::new(self.destination.file.try_clone()?);
        self.stored.bytes += pipe.write(&bytes[self.stored.bytes as usize..])? as u64;
        if self.stored.bytes < bytes.len() as u64 {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        self.stored = Totals { bytes: self.stored.bytes, ..*totals };
        Ok(())
    }
}

impl Store for Recent {
    fn add(&mut self, mut segment: Arc<Segment>, _: Totals) -> io::Result<()> {
        if let Some(held_back) = &mut self.held_back {
            let mut rest = Arc::unwrap_or_clone(segment);
            segment = Arc::new(take_names(&mut rest));
            held_back.push(rest);
        }
        self.history.push(segment);
        Ok(())
    }

    fn end(&mut self) -> io::Result<()> {
        self.has_ended = true;
        if let Place::Stream = self.destination.place {
            let recent = self.history.snapshot();
            let mut bytes = Vec::new();
            smolder_store::write(&recent, &mut bytes)?;
            self.for_pipe = Some((bytes, Totals::of_snapshot(&recent)));
        }
        Ok(())
    }

    fn write(&mut self) -> io::Result<()> {
        match self.destination.place {
            Place::Stream => self.write_to_pipe(),
            _ if self.has_ended => self.write_file(),
            Place::Path(_) if now() >= self.next_write && self.held_back.is_none() => {
                self.write_file()
            }
            Place::Path(_) | Place::Memory => Ok(()),
        }
    }

    fn begin_snapshot(&mut self) {
        self.held_back = Some(Vec::new());
    }

    fn end_snapshot(&mut self) -> io::Result<Content> {
        let recent = self.history.snapshot();
        for segment in self.held_back.take().unwrap_or_default() {
            self.history.push(Arc::new(segment));
        }
        Ok(Box::new(move |output| smolder_store::write(&recent, output)))
    }

    fn stored(&self) -> Totals {
        self.stored
    }

    fn byte_size(&self) -> u64 {
        match self.destination.place {
            Place::Path(_) => self.stored.bytes,
            Place::Memory | Place::Stream => self.history.byte_size() as u64,
        }
    }

    fn into_file(self: Box<Self>) -> File {
        match self.destination.place {
            Place::Stream => self.destination.file,
            Place::Path(_) | Place::Memory => rewound(self.destination.file),
        }
    }
}
