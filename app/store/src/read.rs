//! Reads a recording, as it comes or all at once.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

use rayon::prelude::*;
use smolder_model::{Accumulator, NewStack, Segment, Snapshot};

use crate::chunk::{Chunk, Next};
use crate::decode::{Decoded, decode};
use crate::error::MAX_EXPANSION;
use crate::{Damage, Error, header, untyped};

/// A file may take this much memory, plus [`MAX_EXPANSION`] times its size.
const MEMORY_ALLOWANCE: u64 = 256 << 20;
/// A smaller file's stacks are read with the rest of it.
const DEFERRING_SIZE: u64 = 4 << 20;
/// How many bytes of records each thread decodes before they are added.
const BATCH_SIZE: usize = 6 << 20;
const MAX_BATCH_THREADS: usize = 8;

pub struct Opened {
    /// Its last warning tells of any damage.
    pub snapshot: Snapshot,
    pub damage: Option<Damage>,
}

/// Reads a recording in memory as far as it is sound.
pub fn read(bytes: &[u8]) -> Result<Snapshot, Error> {
    Ok(Loader::new(bytes, bytes.len() as u64, false)?.load(|_| true)?.finish(None).snapshot)
}

/// Reads a pipe to its end, and holds none of it but what it says. `go_on` hears how many bytes are
/// done, and cancels by returning false.
pub fn read_stream(
    input: impl Read + Send,
    go_on: impl FnMut(u64) -> bool,
) -> Result<Opened, Error> {
    Ok(Loader::new(input, 0, false)?.load(go_on)?.finish(None))
}

/// Reads a regular file from its start, without moving its offset. A large one stays open, and its
/// stacks are read when they are first needed.
pub fn read_file(file: File, go_on: impl FnMut(u64) -> bool) -> Result<Opened, Error> {
    let size = file.metadata()?.len();
    let input = FileReader { file: &file, position: 0 };
    let loaded = Loader::new(input, size, size >= DEFERRING_SIZE)?.load(go_on)?;
    Ok(loaded.finish(Some(file)))
}

/// Gives a recording's segments one by one, each as soon as it has arrived.
pub struct SegmentReader<R> {
    input: R,
    position: u64,
    /// Set once there is nothing more to read.
    ending: Option<Option<Damage>>,
    is_whole: bool,
}

impl<R: Read> SegmentReader<R> {
    pub fn new(mut input: R) -> Result<Self, Error> {
        header::check(&mut input)?;
        Ok(Self { input, position: header::SIZE, ending: None, is_whole: false })
    }

    /// `None` at the end. Its ids are unchecked until an [`Accumulator`] takes it.
    pub fn next_segment(&mut self) -> io::Result<Option<Segment>> {
        let Some(chunk) = self.next_chunk()? else { return Ok(None) };
        let Some(decoded) = chunk.with_records(decode) else {
            self.ending = Some(Some(Damage::At(chunk.position)));
            return Ok(None);
        };
        self.is_whole = decoded.is_end;
        Ok(Some(decoded.segment))
    }

    /// Why the segments ended early, if they did.
    pub fn damage(&self) -> Option<Damage> {
        self.ending?.or((!self.is_whole).then_some(Damage::CutShort))
    }

    fn next_chunk(&mut self) -> io::Result<Option<Chunk>> {
        if self.ending.is_none() {
            match Chunk::read(&mut self.input, self.position)? {
                Next::Chunk(chunk) => {
                    self.position = chunk.end();
                    return Ok(Some(chunk));
                }
                Next::End => self.ending = Some(None),
                Next::Damage(damage) => self.ending = Some(Some(damage)),
            }
        }
        Ok(None)
    }

    fn next_batch(&mut self) -> io::Result<Vec<Chunk>> {
        let mut batch = Vec::new();
        let mut room = BATCH_SIZE * rayon::current_num_threads().min(MAX_BATCH_THREADS);
        while room > 0
            && let Some(chunk) = self.next_chunk()?
        {
            let size = chunk.records_size().max((chunk.end() - chunk.position) as usize);
            room = room.saturating_sub(size + size_of::<Decoded>());
            batch.push(chunk);
        }
        Ok(batch)
    }
}

/// Stacks that are not in the snapshot yet.
enum Deferred {
    Decoded(Vec<NewStack>),
    InChunk { position: u64, checksum: u32, count: usize },
}

enum Content {
    Decoded(Box<Decoded>),
    Stacks { checksum: u32, count: usize },
    Damaged,
}

/// A chunk that is ready to be added.
struct Part {
    position: u64,
    records_size: usize,
    content: Content,
}

impl Part {
    fn new(chunk: Chunk, defers_stacks: bool) -> Self {
        // Each stack takes two bytes at the least.
        let count = chunk.only_stacks().filter(|&count| count <= chunk.records_size() / 2);
        let content = match count.filter(|_| defers_stacks) {
            Some(count) if chunk.is_intact() => {
                Content::Stacks { checksum: chunk.checksum(), count }
            }
            _ => {
                chunk.with_records(decode).map(Box::new).map_or(Content::Damaged, Content::Decoded)
            }
        };
        Self { position: chunk.position, records_size: chunk.records_size(), content }
    }
}

struct Loader<R> {
    reader: SegmentReader<R>,
    loaded: Loaded,
}

struct Loaded {
    /// 0 where it is not known beforehand.
    file_size: u64,
    accumulator: Accumulator,
    deferred: Option<Vec<Deferred>>,
    expanded: u64,
    is_whole: bool,
    damage: Option<Damage>,
}

impl<R: Read + Send> Loader<R> {
    fn new(input: R, file_size: u64, defers_stacks: bool) -> Result<Self, Error> {
        let loaded = Loaded {
            file_size,
            accumulator: Accumulator::default(),
            deferred: defers_stacks.then(Vec::new),
            expanded: 0,
            is_whole: false,
            damage: None,
        };
        Ok(Self { reader: SegmentReader::new(input)?, loaded })
    }

    /// Each batch is read and decoded while the one before is added.
    fn load(self, mut go_on: impl FnMut(u64) -> bool) -> Result<Loaded, Error> {
        let Self { mut reader, mut loaded } = self;
        let defers_stacks = loaded.deferred.is_some();
        let mut parts = Vec::new();
        loop {
            if !go_on(reader.position) {
                return Err(Error::Cancelled);
            }
            let decode_next = || -> io::Result<Vec<Part>> {
                let batch = reader.next_batch()?.into_par_iter();
                Ok(batch.map(|chunk| Part::new(chunk, defers_stacks)).collect())
            };
            let (next, added) = rayon::join(decode_next, || loaded.add_all(parts));
            added?;
            parts = next?;
            if parts.is_empty() || loaded.damage.is_some() {
                reader.is_whole = loaded.is_whole;
                loaded.damage = loaded.damage.or(reader.damage());
                return Ok(loaded);
            }
        }
    }
}

impl Loaded {
    fn add_all(&mut self, parts: Vec<Part>) -> Result<(), Error> {
        let mut read = self.file_size;
        for part in parts {
            read = read.max(part.position);
            self.expanded += part.records_size as u64;
            if self.add(part.position, part.content).is_none() {
                self.damage = Some(Damage::At(part.position));
                break;
            }
        }
        let limit = MEMORY_ALLOWANCE.saturating_add(read.saturating_mul(MAX_EXPANSION));
        if self.expanded.max(self.accumulator.byte_size() as u64) > limit {
            return Err(Error::TooLarge);
        }
        Ok(())
    }

    fn add(&mut self, position: u64, content: Content) -> Option<()> {
        match content {
            Content::Damaged => return None,
            Content::Stacks { checksum, count } => {
                self.accumulator.skip_stacks(count).ok()?;
                self.deferred.as_mut()?.push(Deferred::InChunk { position, checksum, count });
                self.is_whole = false;
            }
            Content::Decoded(mut decoded) => {
                if let Some(deferred) = &mut self.deferred {
                    let stacks = std::mem::take(&mut decoded.segment.stacks);
                    self.accumulator.skip_stacks(stacks.len()).ok()?;
                    deferred.push(Deferred::Decoded(stacks));
                }
                self.accumulator.append(decoded.segment).ok()?;
                self.is_whole = decoded.is_end;
            }
        }
        Some(())
    }

    fn finish(self, file: Option<File>) -> Opened {
        let mut snapshot = match self.deferred.zip(file) {
            Some((deferred, file)) => self.accumulator.finish_with_stacks(move |add| {
                let stacks = deferred.into_iter().map_while(|part| part.read(&file));
                stacks.for_each(|stacks| add(&stacks));
            }),
            None => self.accumulator.finish(),
        };
        snapshot.classify_advice(untyped::advice_kind);
        snapshot.warnings_mut().extend(self.damage.map(Damage::warning));
        Opened { snapshot, damage: self.damage }
    }
}

impl Deferred {
    /// `None` if the file is no longer what it was.
    fn read(self, file: &File) -> Option<Vec<NewStack>> {
        match self {
            Self::Decoded(stacks) => Some(stacks),
            Self::InChunk { position, checksum, count } => {
                let Ok(Next::Chunk(chunk)) = Chunk::read(FileReader { file, position }, position)
                else {
                    return None;
                };
                let stacks = chunk.with_records(decode)?.segment.stacks;
                (chunk.checksum() == checksum && stacks.len() == count).then_some(stacks)
            }
        }
    }
}

/// Files are read, not mapped, so that another program that shortens one cannot crash us.
struct FileReader<'a> {
    file: &'a File,
    position: u64,
}

impl Read for FileReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.position)?;
        self.position += count as u64;
        Ok(count)
    }
}
