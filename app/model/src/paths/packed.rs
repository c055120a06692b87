//! Numbers in as few whole bytes as the largest needs.

use std::ops::Range;

/// So that the last number can be read as four bytes too.
const PADDING: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub struct Packed {
    bytes: Vec<u8>,
    width: usize,
    len: usize,
}

impl Packed {
    pub fn new(numbers: &[u32]) -> Self {
        let largest = numbers.iter().copied().max().unwrap_or(0);
        let width = largest.max(1).ilog2() as usize / 8 + 1;
        let mut bytes = vec![0; numbers.len() * width + PADDING];
        // Each number overwrites the unused bytes of the one before.
        for (index, number) in numbers.iter().enumerate() {
            bytes[index * width..][..4].copy_from_slice(&number.to_le_bytes());
        }
        Self { bytes, width, len: numbers.len() }
    }

    /// From little-endian numbers of `width` bytes each.
    pub fn from_bytes(width: u8, bytes: &[u8]) -> Option<Self> {
        let width = usize::from(width);
        let is_sound = (1..=4).contains(&width) && bytes.len().is_multiple_of(width);
        is_sound.then(|| Self {
            bytes: [bytes, &[0; PADDING]].concat(),
            width,
            len: bytes.len() / width,
        })
    }

    pub fn to_bytes(&self) -> (u8, &[u8]) {
        (self.width as u8, &self.bytes[..self.len * self.width])
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> u32 {
        let bytes = &self.bytes[index * self.width..][..4];
        u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]])
            & u32::MAX >> (32 - 8 * self.width)
    }

    #[inline]
    pub(crate) fn range(
        &self,
        indices: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = u32> + ExactSizeIterator + '_ {
        indices.map(|index| self.get(index))
    }

    pub(crate) fn are_all_below(&self, limit: usize) -> bool {
        // Most frames take two bytes, and the compiler checks many of those at once.
        let largest = match self.to_bytes() {
            (2, bytes) => bytes
                .as_chunks()
                .0
                .iter()
                .map(|&pair| u16::from_le_bytes(pair))
                .max()
                .map(u32::from),
            _ => self.range(0..self.len).max(),
        };
        largest.is_none_or(|largest| (largest as usize) < limit)
    }
}
