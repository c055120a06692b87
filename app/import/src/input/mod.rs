//! Gives readers the plain bytes of an input, without holding a large one in memory.

mod reader;
mod text;
mod unpack;

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::time::SystemTime;

pub(crate) use reader::Reader;
pub(crate) use text::{Lines, SkippedLines, decoded, has_mark};
pub(crate) use unpack::{Compression, gunzip, spool};

use smolder_model::N_;

use crate::{Error, limits};

/// Bytes that can be read in any order. Files are read, not mapped, so that another program
/// that shortens one cannot crash us.
pub(crate) enum Input<'a> {
    File { file: File, size: u64 },
    Memory(Cow<'a, [u8]>),
}

impl Input<'_> {
    pub fn size(&self) -> u64 {
        match self {
            Self::File { size, .. } => *size,
            Self::Memory(bytes) => bytes.len() as u64,
        }
    }

    /// When a file was last written to. Anything else is as new as can be.
    pub fn written(&self) -> SystemTime {
        match self {
            Self::File { file, .. } => file.metadata().and_then(|it| it.modified()).ok(),
            Self::Memory(_) => None,
        }
        .unwrap_or_else(SystemTime::now)
    }

    /// Fills the buffer, unless the input ends first. Returns how much was read.
    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let wanted = self.size().saturating_sub(offset).min(buffer.len() as u64) as usize;
        let mut filled = 0;
        while filled < wanted {
            let target = &mut buffer[filled..wanted];
            let from = offset + filled as u64;
            filled += match self {
                Self::File { file, .. } => match file.read_at(target, from) {
                    Ok(0) => break,
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => 0,
                    outcome => outcome?,
                },
                Self::Memory(bytes) => {
                    target.copy_from_slice(&bytes[from as usize..][..target.len()]);
                    target.len()
                }
            };
        }
        Ok(filled)
    }

    /// Up to `length` bytes: fewer where the input ends first.
    pub fn section(&self, offset: u64, length: u64) -> Result<Cow<'_, [u8]>, Error> {
        let offset = offset.min(self.size());
        let length = length.min(self.size() - offset);
        limits::check_fits(N_("the data"), length)?;
        if let Self::Memory(bytes) = self {
            return Ok(Cow::Borrowed(&bytes[offset as usize..][..length as usize]));
        }
        let mut bytes = vec![0; length as usize];
        let filled = self.read_at(&mut bytes, offset)?;
        bytes.truncate(filled);
        Ok(Cow::Owned(bytes))
    }

    pub fn whole(&self) -> Result<Cow<'_, [u8]>, Error> {
        self.section(0, self.size())
    }

    pub fn stream(&self) -> impl io::Read {
        Stream { input: self, position: 0 }
    }
}

struct Stream<'a> {
    input: &'a Input<'a>,
    position: u64,
}

impl io::Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read_at(buffer, self.position)?;
        self.position += count as u64;
        Ok(count)
    }
}
