//! Reads the ring of hits. The layouts are those of `programs/probes.bpf.c`.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex, PoisonError};

use libbpf_rs::{Map, MapCore, MapFlags, MapHandle, RingBuffer, RingBufferBuilder};

/// Of [`Hit::registers`], as perf numbers them: the general registers, and the flags.
pub const REGISTER_MASK: u64 = 0x00ff_03ff;
const STACK_POINTER: usize = 7;
/// A copy starts at a multiple of this.
const PIECE: u64 = 512;
const HEADER_WORDS: usize = 6 + 18;

/// What the program is told of a site.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cookie {
    pub tag: u32,
    pub probe: u16,
    /// Which word of memory to read.
    pub word: u8,
    pub copies_stack: bool,
    /// Only comes back.
    pub is_costly: bool,
}

impl Cookie {
    pub(super) fn to_word(self) -> u64 {
        u64::from(self.tag)
            | u64::from(self.probe) << 32
            | u64::from(self.word) << 48
            | u64::from(self.copies_stack) << 56
            | u64::from(self.is_costly) << 57
    }

    fn from_word(word: u64) -> Self {
        Self {
            tag: word as u32,
            probe: (word >> 32) as u16,
            word: (word >> 48) as u8,
            copies_stack: word >> 56 & 1 == 1,
            is_costly: word >> 57 & 1 == 1,
        }
    }
}

pub struct Hit {
    pub time: u64,
    pub cookie: Cookie,
    pub word: u64,
    /// How long its thread has waited for a CPU so far, in nanoseconds.
    pub delay: u64,
    pub pid: i32,
    pub tid: i32,
    pub cpu: u32,
    pub registers: [u64; 18],
    /// From the stack pointer up.
    pub stack: Vec<u8>,
}

impl Hit {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let (header, copy) = bytes.split_at_checked(HEADER_WORDS * size_of::<u64>())?;
        let [time, cookie, word, delay, ids, sizes, registers @ ..]: [u64; HEADER_WORDS] =
            bytemuck::pod_read_unaligned(header);
        let used = (registers[STACK_POINTER] % PIECE) as usize..(sizes >> 32) as usize;
        Some(Self {
            time,
            cookie: Cookie::from_word(cookie),
            word,
            delay,
            pid: ids as i32,
            tid: (ids >> 32) as i32,
            cpu: sizes as u32,
            registers,
            stack: copy.get(used).unwrap_or_default().into(),
        })
    }
}

#[derive(Default)]
struct Taken {
    hits: Vec<Hit>,
    horizon: u64,
}

pub struct Hits {
    ring: RingBuffer<'static>,
    ring_map: MapHandle,
    taken: Arc<Mutex<Taken>>,
    lost: MapHandle,
    lost_so_far: u64,
}

impl Hits {
    pub(super) fn new(ring_map: &Map, lost: &Map) -> libbpf_rs::Result<Self> {
        let taken = Arc::<Mutex<Taken>>::default();
        let shared = Arc::clone(&taken);
        let mut builder = RingBufferBuilder::new();
        builder.add(ring_map, move |bytes| {
            let mut taken = shared.lock().unwrap_or_else(PoisonError::into_inner);
            let Some(hit) = Hit::parse(bytes) else { return 0 };
            // An error ends the reading, which hits that keep coming would not.
            let status = if hit.time < taken.horizon { 0 } else { -1 };
            taken.hits.push(hit);
            status
        })?;
        let ring = builder.build()?;
        let ring_map = MapHandle::try_from(ring_map)?;
        Ok(Self { ring, ring_map, taken, lost: MapHandle::try_from(lost)?, lost_so_far: 0 })
    }

    /// Becomes readable when hits pile up.
    pub fn alarm(&self) -> BorrowedFd<'_> {
        self.ring_map.as_fd()
    }

    /// Each thread's are in the order of their times.
    pub fn take_before(&mut self, horizon: u64) -> Vec<Hit> {
        let taken = || self.taken.lock().unwrap_or_else(PoisonError::into_inner);
        taken().horizon = horizon;
        self.ring.consume_raw();
        taken().hits.extract_if(.., |hit| hit.time < horizon).collect()
    }

    /// How many found the ring full since the last call.
    pub fn take_lost(&mut self) -> u64 {
        let value = self.lost.lookup(&0u32.to_ne_bytes(), MapFlags::ANY).ok().flatten();
        let total = value.and_then(|bytes| Some(u64::from_ne_bytes(bytes.try_into().ok()?)));
        let total = total.unwrap_or(self.lost_so_far);
        total - std::mem::replace(&mut self.lost_so_far, total)
    }
}
