//! Checked reading of integers and text from binary records, in either byte order. This crate
//! never knows a format or where the bytes came from.

use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endian {
    Little,
    Big,
}

impl Endian {
    pub const NATIVE: Self = if cfg!(target_endian = "little") { Self::Little } else { Self::Big };
}

/// Reads from the front of a record. Every method gives `None` past the end.
#[derive(Clone, Copy, Debug)]
pub struct Cursor<'a> {
    pub rest: &'a [u8],
    pub endian: Endian,
}

macro_rules! integers {
    ($($name:ident),*) => {$(
        #[inline]
        pub fn $name(&mut self) -> Option<$name> {
            let (bytes, rest) = self.rest.split_first_chunk()?;
            self.rest = rest;
            Some(match self.endian {
                Endian::Little => $name::from_le_bytes(*bytes),
                Endian::Big => $name::from_be_bytes(*bytes),
            })
        }
    )*};
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(rest: &'a [u8], endian: Endian) -> Self {
        Self { rest, endian }
    }

    integers!(u8, u16, u32, u64, i16, i32, i64);

    /// An address or another integer of the writer's native width.
    pub fn word(&mut self, is_64_bit: bool) -> Option<u64> {
        if is_64_bit { self.u64() } else { self.u32().map(u64::from) }
    }

    #[inline]
    pub fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        let (taken, rest) = self.rest.split_at_checked(count)?;
        self.rest = rest;
        Some(taken)
    }

    #[inline]
    pub fn skip(&mut self, count: usize) -> Option<&mut Self> {
        self.take(count)?;
        Some(self)
    }

    /// A field of fixed size that holds text up to its first NUL.
    pub fn text_field(&mut self, size: usize) -> Option<Cow<'a, str>> {
        self.take(size).map(text)
    }

    /// Text up to the next NUL, which is consumed, or else up to the end.
    pub fn text(&mut self) -> Cow<'a, str> {
        let bytes = until_nul(self.rest);
        self.rest = self.rest.get(bytes.len() + 1..).unwrap_or_default();
        String::from_utf8_lossy(bytes)
    }
}

/// The text before the first NUL, with bad UTF-8 replaced.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(until_nul(bytes))
}

fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}
