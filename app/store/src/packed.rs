//! One segment as its builder sealed it, for a connection: its restart, then a file's chunks.

use std::io;

use smolder_model::{Renumbering, Segment};

use crate::chunk::{Chunk, Next};
use crate::decode::decode;
use crate::encode::Encoder;

/// Half a second of any machine takes far less, once decompressed.
const MAX_RECORDS_SIZE: usize = 512 << 20;

pub fn pack_segment(segment: &Segment) -> io::Result<Vec<u8>> {
    let restart = segment.restart.as_ref().map(Renumbering::to_lists);
    let mut bytes = postcard::to_stdvec(&restart).map_err(io::Error::other)?;
    let mut encoder = Encoder::default();
    encoder.segment(segment);
    for records in &encoder.chunks {
        bytes.extend(records.pack()?);
    }
    Ok(bytes)
}

/// `None` if it is damaged. Its ids are unchecked until a
/// [`SegmentChecker`](smolder_model::SegmentChecker) takes it.
pub fn unpack_segment(bytes: &[u8]) -> Option<Segment> {
    let (restart, mut chunks): (Option<_>, _) = postcard::take_from_bytes(bytes).ok()?;
    let mut all = Vec::new();
    while !chunks.is_empty() {
        let Ok(Next::Chunk(chunk)) = Chunk::read(&mut chunks, 0) else { return None };
        chunk.with_records(|records| {
            all.extend_from_slice(records);
            (all.len() <= MAX_RECORDS_SIZE).then_some(())
        })?;
    }
    let restart = restart.map(Renumbering::from_lists);
    Some(Segment { restart, indexes: Vec::new(), ..decode(&all)?.segment })
}
