//! Writes a recording, as it goes or all at once.

use std::io::{self, Write};

use rayon::prelude::*;
use smolder_model::*;

use crate::chunk::Records;
use crate::encode::{Encoder, ROWS_PER_RECORD};
use crate::header;

/// Appends one builder's segments. The output is at all times the start of a valid file: what a
/// failed write left over is kept, and the next [`flush`](Self::flush) goes on from that very byte.
pub struct Writer<W> {
    output: W,
    joiner: Joiner,
    indexer: Indexer,
    unwritten: Vec<u8>,
    written: u64,
}

impl<W: Write> Writer<W> {
    pub fn new(output: W) -> Self {
        Self {
            output,
            joiner: Joiner::default(),
            indexer: Indexer::default(),
            unwritten: header::bytes(),
            written: 0,
        }
    }

    /// Encodes a segment for the next flush. It does no I/O, but now and then it takes tens of
    /// milliseconds to index a block of samples.
    pub fn append(&mut self, mut segment: Segment) -> io::Result<()> {
        if self.joiner.is_full() {
            return Err(io::Error::other("one file cannot hold more than four billion stacks"));
        }
        if segment.restart.is_some() {
            self.append_indexes()?;
        }
        let indexes = self.indexer.add(&segment);
        segment.indexes.extend(indexes);
        self.encode(segment)
    }

    /// Marks the recording as whole, for the next flush.
    pub fn end(&mut self) -> io::Result<()> {
        self.append_indexes()?;
        self.unwritten.extend(ending()?);
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        while !self.unwritten.is_empty() {
            match self.output.write(&self.unwritten) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(count) => {
                    self.unwritten.drain(..count);
                    self.written += count as u64;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        self.output.flush()
    }

    /// How many bytes the output has taken.
    pub fn written(&self) -> u64 {
        self.written
    }

    /// What comes after those, and waits for a flush.
    pub fn unwritten(&self) -> &[u8] {
        &self.unwritten
    }

    pub fn output(&self) -> &W {
        &self.output
    }

    pub fn into_output(self) -> W {
        self.output
    }

    fn append_indexes(&mut self) -> io::Result<()> {
        let indexes = self.indexer.flush();
        if indexes.is_empty() {
            Ok(())
        } else {
            self.encode(Segment { indexes, ..Segment::default() })
        }
    }

    fn encode(&mut self, segment: Segment) -> io::Result<()> {
        let mut encoder = Encoder::default();
        encoder.segment(&self.joiner.join(segment));
        for records in &encoder.chunks {
            self.unwritten.extend(records.pack()?);
        }
        Ok(())
    }
}

/// The bytes that, put after a copy of all that a [`Writer`] was given, make it a whole recording.
pub fn ending() -> io::Result<Vec<u8>> {
    let mut encoder = Encoder::default();
    encoder.end();
    encoder.chunks[0].pack()
}

/// Writes a whole recording, with an index if it is large.
pub fn write(snapshot: &Snapshot, mut output: impl Write) -> io::Result<()> {
    output.write_all(&header::bytes())?;
    let mut encoder = Encoder::default();
    encoder.segment(&snapshot.to_segment());

    let mut stacks = snapshot.new_stacks(1).peekable();
    while stacks.peek().is_some() {
        encoder.stacks(&Vec::from_iter(stacks.by_ref().take(32 * ROWS_PER_RECORD)));
        write_full_chunks(&mut encoder, &mut output)?;
    }
    let is_indexed = snapshot.sample_count() >= FEWEST_INDEXED_SAMPLES;
    for (event, samples) in snapshot.samples.entries() {
        let mut first = 0;
        for blocks in samples.blocks().chunks(rayon::current_num_threads()) {
            if is_indexed {
                blocks.par_iter().for_each(|block| _ = block.paths(snapshot));
            }
            for block in blocks {
                encoder.samples(event, block.samples());
                if is_indexed {
                    add_index(snapshot, event, first, block, &mut encoder);
                }
                first += block.samples().len() as u64;
            }
            write_full_chunks(&mut encoder, &mut output)?;
        }
    }
    encoder.tables(&snapshot.tables);
    encoder.end();
    write_chunks(&encoder.chunks, &mut output)?;
    output.flush()
}

fn add_index(snapshot: &Snapshot, event: EventId, first: u64, block: &Block, to: &mut Encoder) {
    let paths = block.paths(snapshot);
    if paths.byte_size() <= IndexedSamples::MAX_BYTES {
        return to.index(event, first, paths);
    }
    let mut parts = Vec::new();
    IndexedSamples::build(snapshot, event, first, block.samples(), &mut parts);
    for part in parts {
        to.index(event, part.first, &part.paths);
    }
}

/// The last chunk may still have room.
fn write_full_chunks(encoder: &mut Encoder, output: impl Write) -> io::Result<()> {
    let full = encoder.chunks.len().saturating_sub(1);
    write_chunks(&Vec::from_iter(encoder.chunks.drain(..full)), output)
}

fn write_chunks(chunks: &[Records], mut output: impl Write) -> io::Result<()> {
    let packed: Vec<_> = chunks.par_iter().map(Records::pack).collect();
    packed.into_iter().try_for_each(|chunk| output.write_all(&chunk?))
}
