//! Reads parts of a section, decompressing no further than the part that is asked for.

use std::borrow::Cow;
use std::io::{self, Read};
use std::ops::Range;

use object::read::elf::CompressionHeader;
use object::{Endianness, elf};

use crate::{Binary, Error, Section};

/// Debug information compresses about fivefold; far more than that is damage or an attack.
pub(crate) const MAX_COMPRESSION_RATIO: u64 = 200;
/// Of a larger table of names or unwinding rules, only the entries that are needed are read.
pub(crate) const LARGEST_KEPT_WHOLE: u64 = 128 << 10;
const STEP: usize = 32 << 10;

pub(crate) enum SectionData {
    Plain(Range<u64>),
    Compressed(Box<Compressed>),
}

pub(crate) struct Compressed {
    decoder: Decoder,
    size: u64,
    unread: Range<u64>,
    input: io::Cursor<Vec<u8>>,
    output: Vec<u8>,
}

enum Decoder {
    Zlib(zlib_rs::Inflate),
    Zstd(zstd::stream::raw::Decoder<'static>),
}

impl SectionData {
    pub fn new(binary: &Binary, section: &Section) -> Result<Self, Error> {
        let stored = section.file_range.clone();
        let (decoder, size, header_size) = if section.compressed && binary.is_64_bit() {
            compression::<elf::CompressionHeader64<Endianness>>(binary, stored.start)?
        } else if section.compressed {
            compression::<elf::CompressionHeader32<Endianness>>(binary, stored.start)?
        } else if section.name.starts_with(".zdebug_") {
            // The older GNU form: "ZLIB", then the size.
            let mut size = [0; 8];
            binary.read_at(stored.start.saturating_add(4), 8)?.as_slice().read_exact(&mut size)?;
            (Decoder::zlib(), u64::from_be_bytes(size), 12)
        } else {
            return Ok(Self::Plain(stored));
        };
        if size / MAX_COMPRESSION_RATIO > section.size.min(binary.size()).max(1 << 16) {
            return Err(Error::Damaged(format!("{} claims an impossible size", section.name)));
        }
        let unread = (stored.start + header_size).min(stored.end)..stored.end;
        Ok(Self::Compressed(Box::new(Compressed {
            decoder,
            size,
            unread,
            input: Default::default(),
            output: Default::default(),
        })))
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::Plain(range) => range.end - range.start,
            Self::Compressed(section) => section.size,
        }
    }

    /// How much it holds in memory.
    pub fn byte_size(&self) -> usize {
        match self {
            Self::Plain(_) => 0,
            Self::Compressed(section) => section.output.len(),
        }
    }

    /// `length` bytes, or as many as the section has from `offset` on.
    pub fn read(
        &mut self,
        binary: &Binary,
        offset: u64,
        length: u64,
    ) -> Result<Cow<'_, [u8]>, Error> {
        let available = self.size().checked_sub(offset);
        let available = available.ok_or_else(|| Error::damaged("an offset is out of range"))?;
        let length = length.min(available);
        match self {
            Self::Plain(range) => Ok(binary.read_at(range.start + offset, length)?.into()),
            Self::Compressed(section) => {
                let end = (offset + length) as usize;
                section.decompress_to(binary, end)?;
                Ok(section.output[offset as usize..end].into())
            }
        }
    }

    pub fn into_bytes(self, binary: &Binary) -> Result<Vec<u8>, Error> {
        let size = self.size();
        match self {
            Self::Plain(range) => binary.read_at(range.start, size),
            Self::Compressed(mut section) => {
                section.decompress_to(binary, size as usize)?;
                section.output.truncate(size as usize);
                Ok(section.output)
            }
        }
    }
}

/// The decoder, the full size and the header's size of the compressed section at `offset`.
fn compression<Header: CompressionHeader<Endian = Endianness>>(
    binary: &Binary,
    offset: u64,
) -> Result<(Decoder, u64, u64), Error> {
    let bytes = binary.read_at(offset, size_of::<Header>() as u64)?;
    let (header, _) = object::from_bytes::<Header>(&bytes)
        .map_err(|()| Error::damaged("a compressed section has no header"))?;
    let decoder = match header.ch_type(binary.endianness()) {
        elf::ELFCOMPRESS_ZLIB => Decoder::zlib(),
        elf::ELFCOMPRESS_ZSTD => Decoder::Zstd(zstd::stream::raw::Decoder::new()?),
        _ => return Err(Error::damaged("a section is compressed in an unknown way")),
    };
    Ok((decoder, header.ch_size(binary.endianness()).into(), bytes.len() as u64))
}

impl Compressed {
    fn decompress_to(&mut self, binary: &Binary, end: usize) -> Result<(), Error> {
        while self.output.len() < end {
            if self.input.position() == self.input.get_ref().len() as u64 {
                let length = (self.unread.end - self.unread.start).min(STEP as u64);
                self.input = io::Cursor::new(binary.read_at(self.unread.start, length)?);
                self.unread.start += length;
            }
            let position = self.input.position();
            let filled = self.output.len();
            self.output.resize(filled + 4 * STEP, 0);
            let input = &self.input.get_ref()[position as usize..];
            let (taken, given) = self.decoder.run(input, &mut self.output[filled..]);
            self.output.truncate(filled + given);
            self.input.set_position(position + taken);
            if (taken, given) == (0, 0) {
                return Err(Error::damaged("a section cannot be decompressed"));
            }
        }
        Ok(())
    }
}

impl Decoder {
    fn zlib() -> Self {
        Self::Zlib(zlib_rs::Inflate::new(true, 15))
    }

    /// Returns how many bytes it took and gave; none of either after an error.
    fn run(&mut self, input: &[u8], output: &mut [u8]) -> (u64, usize) {
        use zstd::stream::raw::Operation;
        match self {
            Self::Zlib(zlib) => {
                let taken = zlib.total_in();
                let given = zlib.total_out();
                match zlib.decompress(input, output, zlib_rs::InflateFlush::NoFlush) {
                    Ok(_) => (zlib.total_in() - taken, (zlib.total_out() - given) as usize),
                    Err(_) => (0, 0),
                }
            }
            Self::Zstd(zstd) => zstd
                .run_on_buffers(input, output)
                .map_or((0, 0), |status| (status.bytes_read as u64, status.bytes_written)),
        }
    }
}
