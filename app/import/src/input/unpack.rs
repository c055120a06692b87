//! Turns pipes and compressed files into inputs that can be read in any order.

use std::borrow::Cow;
use std::cell::Cell;
use std::io::{self, Read, Write};

use smolder_model::N_;
use tempfile::{SpooledData, SpooledTempFile};

use super::Input;
use crate::limits::Budget;
use crate::{Error, limits};

/// Larger inputs move to an unnamed temporary file.
const SPOOL_IN_MEMORY_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Compression {
    Gzip,
    Xz,
    Zstd,
}

impl Compression {
    pub fn detect(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            // pzstd starts with a skippable frame.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Xz => "xz",
            Self::Zstd => "zstd",
        }
    }

    /// `consumed` counts the compressed bytes as they are read.
    pub fn decoder<'a>(
        self,
        source: impl Read + 'a,
        consumed: &'a Cell<u64>,
    ) -> io::Result<Box<dyn Read + 'a>> {
        let source = Counted { source: io::BufReader::new(source), consumed };
        Ok(match self {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(source)),
            Self::Xz => {
                let kibibytes = (limits::DICTIONARY_BYTES >> 10) as u32;
                Box::new(lzma_rust2::XzReader::new_mem_limit(source, true, kibibytes))
            }
            Self::Zstd => {
                let mut decoder = zstd::Decoder::new(source)?;
                decoder.window_log_max(limits::DICTIONARY_BYTES.ilog2())?;
                Box::new(decoder)
            }
        })
    }
}

struct Counted<'a, R> {
    source: R,
    consumed: &'a Cell<u64>,
}

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // Small reads keep the count close to what the decoder has really used.
        let size = buffer.len().min(4096);
        let count = self.source.read(&mut buffer[..size])?;
        self.consumed.set(self.consumed.get() + count as u64);
        Ok(count)
    }
}

/// Copies a stream, showing `watch` each piece, and the size so far. Also returns the error that
/// ended the stream early, since what came before it is still of use.
pub(crate) fn spool(
    mut source: impl Read,
    mut watch: impl FnMut(&[u8], u64) -> Result<(), Error>,
) -> Result<(Input<'static>, Option<io::Error>), Error> {
    const PIECE_BYTES: u64 = 1 << 20;
    let mut spool = SpooledTempFile::new(SPOOL_IN_MEMORY_BYTES);
    let mut piece = Vec::new();
    let mut size = 0;
    let failure = loop {
        piece.clear();
        let outcome = (&mut source).take(PIECE_BYTES).read_to_end(&mut piece);
        size += piece.len() as u64;
        limits::check_size(N_("piped or unpacked input"), size, limits::SPOOLED_BYTES)?;
        watch(&piece, size)?;
        spool.write_all(&piece).map_err(|error| {
            let directory = std::env::temp_dir();
            let place = directory.display();
            io::Error::other(format!("cannot unpack it in {place} (set TMPDIR): {error}"))
        })?;
        if outcome.is_err() || (piece.len() as u64) < PIECE_BYTES {
            break outcome.err();
        }
    };
    let input = match spool.into_inner() {
        SpooledData::InMemory(bytes) => Input::Memory(Cow::Owned(bytes.into_inner())),
        SpooledData::OnDisk(file) => Input::File { file, size },
    };
    Ok((input, failure))
}

/// Unpacks a file that is embedded in another, as far as it is intact.
pub(crate) fn gunzip(packed: &[u8], budget: Budget) -> Result<Vec<u8>, Error> {
    let (input, _) = spool(flate2::read::MultiGzDecoder::new(packed), |_, size| {
        budget.check_unpacked(size)?;
        limits::check_fits(N_("an embedded file"), size)
    })?;
    Ok(input.whole()?.into_owned())
}
