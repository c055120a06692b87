//! Puts frames on the recording's clock. A program writes the times that it sees itself.

use rustc_hash::FxHashMap;
use smolder_model::Nanos;
use smolder_sysprof_capture::Endian;
use smolder_sysprof_capture::frame_length;

const PID_OFFSET: usize = 4;
const TIME_OFFSET: usize = 8;

/// Takes from each whole frame's time what `offset_of` gives for its pid.
pub fn translate(mut bytes: &mut [u8], mut offset_of: impl FnMut(i32) -> Nanos) {
    let mut offsets = FxHashMap::default();
    while let Some(length) = frame_length(bytes, Endian::NATIVE)
        && let Some(frame) = bytes.split_off_mut(..length)
        && let Some(&pid) = frame.get(PID_OFFSET..).and_then(<[u8]>::first_chunk)
        && let Some(time) = frame.get_mut(TIME_OFFSET..).and_then(<[u8]>::first_chunk_mut)
    {
        let pid = i32::from_ne_bytes(pid);
        let offset = *offsets.entry(pid).or_insert_with(|| offset_of(pid));
        *time = Nanos::from_ne_bytes(*time).saturating_sub(offset).to_ne_bytes();
    }
}
