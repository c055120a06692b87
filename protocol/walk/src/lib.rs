//! What the kernel's walk of a stack reads and writes: a [`table`] for each binary, and a [`Walk`]
//! for each sample. This crate never knows what a rule means, or whose code an address is.
//!
//! `daemon/bpf/programs` has the same layouts in C.

pub mod table;

const INTERRUPTED: u64 = 1 << 63;
const GUESSED: u64 = 1 << 62;
const SCRIPT_FRAME_WORDS: usize = 4;

/// A user stack as the kernel walked it. It is empty for a sample that was not walked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Walk<'a> {
    /// Leaf first. See [`native_frames`](Self::native_frames).
    pub frames: &'a [u64],
    /// One for each frame if there are script frames, and otherwise none.
    pub stack_pointers: &'a [u64],
    /// See [`script_frames`](Self::script_frames).
    pub script: &'a [u64],
    /// It reached the entry point of the thread or fiber.
    pub is_complete: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NativeFrame {
    pub address: u64,
    /// A sample or a signal stopped it at that address. Otherwise a call returns there.
    pub is_interrupted: bool,
    /// The next frame was found along the frame pointer, with no rule to vouch for that.
    pub is_caller_guessed: bool,
}

/// A frame of an interpreted or generated function. Only its runtime knows what the numbers mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ScriptFrame {
    /// It lies in the native frame that runs this one.
    pub stack_address: u64,
    pub runtime: u32,
    pub detail: u32,
    pub a: u64,
    pub b: u64,
}

impl<'a> Walk<'a> {
    /// Reads `struct record`. Also gives the words that are its sender's own.
    #[inline]
    pub fn from_record(record: &'a [u64]) -> Option<([u64; 4], Self)> {
        let (&[flags, data @ .., counts], mut words) = record.split_first_chunk::<6>()?;
        let frame_count = counts as u32 as usize;
        let script_count = (counts >> 32) as usize;
        let walk = Self {
            frames: words.split_off(..frame_count)?,
            stack_pointers: words.split_off(..if script_count > 0 { frame_count } else { 0 })?,
            script: words.split_off(..script_count.checked_mul(SCRIPT_FRAME_WORDS)?)?,
            is_complete: flags >> 32 != 0,
        };
        Some((data, walk))
    }

    /// Leaf first.
    #[inline]
    pub fn native_frames(self) -> impl Iterator<Item = NativeFrame> + 'a {
        self.frames.iter().map(|&word| NativeFrame {
            address: word & !(INTERRUPTED | GUESSED),
            is_interrupted: word & INTERRUPTED != 0,
            is_caller_guessed: word & GUESSED != 0,
        })
    }

    /// Leaf first.
    pub fn script_frames(self) -> impl DoubleEndedIterator<Item = ScriptFrame> + 'a {
        self.script.as_chunks::<SCRIPT_FRAME_WORDS>().0.iter().map(
            |&[stack_address, kind, a, b]| ScriptFrame {
                stack_address,
                runtime: kind as u32,
                detail: (kind >> 32) as u32,
                a,
                b,
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_is_read_whole_or_not_at_all() {
        let record = [
            1 << 32,
            5,
            6,
            7,
            8,
            1 << 32 | 2,
            INTERRUPTED | 10,
            20,
            100,
            200,
            150,
            9 << 32 | 1,
            3,
            4,
        ];
        let (data, walk) = Walk::from_record(&record).unwrap();
        assert_eq!(
            (data, walk.stack_pointers, walk.is_complete),
            ([5, 6, 7, 8], &[100, 200][..], true)
        );
        let frames = walk.native_frames().map(|frame| (frame.address, frame.is_interrupted));
        assert_eq!(Vec::from_iter(frames), [(10, true), (20, false)]);
        let script = ScriptFrame { stack_address: 150, runtime: 1, detail: 9, a: 3, b: 4 };
        assert_eq!(Vec::from_iter(walk.script_frames()), [script]);
        for length in 0..record.len() {
            assert_eq!(Walk::from_record(&record[..length]), None);
        }
    }
}
