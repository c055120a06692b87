//! The first bytes of a file.

use std::io::Read;

use crate::Error;

const MAGIC: [u8; 8] = *b"\x89SMOLDR\n";
pub const VERSION: u32 = 1;
pub(crate) const SIZE: u64 = 12;

/// Whether a file that starts with these bytes is a `.smolder` file, or the start of one.
pub fn is_smolder(start: &[u8]) -> bool {
    !start.is_empty() && start.iter().zip(MAGIC).all(|(byte, expected)| *byte == expected)
}

pub(crate) fn bytes() -> Vec<u8> {
    [&MAGIC[..], &VERSION.to_le_bytes()].concat()
}

pub(crate) fn check(input: impl Read) -> Result<(), Error> {
    let mut header = Vec::new();
    input.take(SIZE).read_to_end(&mut header)?;
    if !is_smolder(&header) {
        return Err(Error::NotSmolder);
    }
    match header.get(MAGIC.len()..).and_then(<[u8]>::first_chunk).copied().map(u32::from_le_bytes) {
        Some(version) if version > VERSION => Err(Error::NewerVersion(version)),
        _ => Ok(()),
    }
}
