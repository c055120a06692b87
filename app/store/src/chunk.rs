//! Compressed, checksummed chunks of records.

use std::cell::RefCell;
use std::io::{self, Read};

use zstd::bulk::Decompressor;

use crate::Damage;

/// The most that a chunk may hold once decompressed.
pub const MAX_RECORDS_SIZE: usize = 16 << 20;
const HEADER_SIZE: usize = 12;
/// Starts a zstd frame that decompression passes over, with four bytes of content.
const LABEL: [u8; 8] = [0x50, 0x2a, 0x4d, 0x18, 4, 0, 0, 0];
const LEVEL: i32 = 3;
/// Leaves out the entropy coding, which would halve the speed of reading.
const INDEX_LEVEL: i32 = -1;

#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Mixed,
    /// Nothing but this many stacks, which a reader can leave for later.
    Stacks(u32),
    Index,
}

/// The records of one chunk, uncompressed.
pub struct Records {
    pub bytes: Vec<u8>,
    pub content: Content,
}

fn checksum(sizes: &[u8], compressed: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(sizes);
    hasher.update(compressed);
    hasher.finalize()
}

impl Records {
    pub fn pack(&self) -> io::Result<Vec<u8>> {
        let mut compressed = Vec::new();
        if let Content::Stacks(count) = self.content {
            compressed.extend(LABEL.into_iter().chain(count.to_le_bytes()));
        }
        let level = if self.content == Content::Index { INDEX_LEVEL } else { LEVEL };
        compressed.extend(zstd::bulk::compress(&self.bytes, level)?);
        let sizes = [compressed.len(), self.bytes.len()].map(|size| (size as u32).to_le_bytes());
        let sizes = sizes.as_flattened();
        Ok([sizes, &checksum(sizes, &compressed).to_le_bytes(), &compressed].concat())
    }
}

/// As it is in the file, and not yet checked.
pub struct Chunk {
    pub position: u64,
    header: [[u8; 4]; 3],
    compressed: Vec<u8>,
}

pub enum Next {
    Chunk(Chunk),
    End,
    Damage(Damage),
}

impl Chunk {
    /// Reads the chunk that starts at `position`, where `input` stands.
    pub fn read(mut input: impl Read, position: u64) -> io::Result<Next> {
        let mut header = Vec::with_capacity(HEADER_SIZE);
        input.by_ref().take(HEADER_SIZE as u64).read_to_end(&mut header)?;
        let Ok(header) = <[[u8; 4]; 3]>::try_from(header.as_chunks().0) else {
            return Ok(if header.is_empty() { Next::End } else { Next::Damage(Damage::CutShort) });
        };
        let [compressed_size, size, _] = header.map(|field| u32::from_le_bytes(field) as usize);
        if size > MAX_RECORDS_SIZE || compressed_size > 2 * MAX_RECORDS_SIZE {
            return Ok(Next::Damage(Damage::At(position)));
        }
        let mut compressed = vec![0; compressed_size];
        match input.read_exact(&mut compressed) {
            Ok(()) => Ok(Next::Chunk(Self { position, header, compressed })),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Ok(Next::Damage(Damage::CutShort))
            }
            Err(error) => Err(error),
        }
    }

    /// The position of the next chunk.
    pub fn end(&self) -> u64 {
        self.position + (HEADER_SIZE + self.compressed.len()) as u64
    }

    pub fn records_size(&self) -> usize {
        u32::from_le_bytes(self.header[1]) as usize
    }

    pub fn checksum(&self) -> u32 {
        u32::from_le_bytes(self.header[2])
    }

    pub fn is_intact(&self) -> bool {
        checksum(self.header[..2].as_flattened(), &self.compressed) == self.checksum()
    }

    /// How many stacks it holds, if it says that it holds nothing else.
    pub fn only_stacks(&self) -> Option<usize> {
        let count = self.compressed.strip_prefix(&LABEL)?.first_chunk()?;
        Some(u32::from_le_bytes(*count) as usize)
    }

    /// `None` for a damaged chunk.
    pub fn with_records<T>(&self, parse: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        thread_local! {
            // Fresh memory would cost more than decompressing into it does.
            static SCRATCH: RefCell<(Decompressor<'static>, Vec<u8>)> = RefCell::default();
        }
        if !self.is_intact() {
            return None;
        }
        SCRATCH.with_borrow_mut(|(decompressor, records)| {
            records.clear();
            records.reserve(self.records_size());
            let size = decompressor.decompress_to_buffer(&self.compressed, records).ok()?;
            if size == self.records_size() { parse(records) } else { None }
        })
    }
}
