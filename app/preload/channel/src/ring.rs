//! One process's ring: any of its threads writes, and the recorder reads.
//!
//! A writer claims words by advancing `head`, notes their number in the first of them, fills the
//! rest, and then marks the first word as finished. The reader takes finished records in order,
//! zeroes their words and advances `tail`. The order of claims is the order of events: a free
//! claims its slot before the memory is released, so it precedes the next use of that address.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::{Record, Stamp, Word};

/// The words that every record has: the first word and the time.
const PREFIX_WORDS: usize = 2;

/// Keeps the words that different sides write from sharing a cache line.
#[derive(Default)]
#[repr(C, align(128))]
struct Apart(AtomicU64);

/// The start of the shared memory. All zeros is an empty ring.
#[derive(Default)]
#[repr(C)]
pub struct Header {
    head: Apart,
    tail: Apart,
    /// The recorder changes this for as long as it runs, even when it is too busy to read.
    pub heartbeat: AtomicU64,
    /// Not 0 while the recorder wants no samples or allocations. It still wants frees.
    pub paused: AtomicU64,
    pub lost_samples: AtomicU64,
    pub lost_heap_events: AtomicU64,
    /// Threads for which the kernel refused a timer.
    pub untimed_threads: AtomicU64,
    /// Threads whose timers are held, because their signal stacks are too small for ours.
    pub small_signal_stacks: AtomicU64,
}

impl Header {
    /// The heartbeat once the recording is over.
    pub const OVER: u64 = u64::MAX;
}

/// A record's first word. It is never 0.
#[derive(Clone, Copy)]
struct First {
    tid: u32,
    words: u16,
    kind: u8,
    finished: bool,
}

impl First {
    #[inline]
    fn pack(self) -> u64 {
        u64::from(self.tid)
            | u64::from(self.words) << 32
            | u64::from(self.kind) << 48
            | u64::from(self.finished) << 56
    }

    #[inline]
    fn unpack(word: u64) -> Self {
        let words = (word >> 32) as u16;
        let kind = (word >> 48) as u8;
        Self { tid: word as u32, words, kind, finished: word >> 56 != 0 }
    }
}

/// How full a writer may make the ring.
#[derive(Clone, Copy)]
pub enum Share {
    /// For writers that can wait. It leaves room for those that cannot.
    Half,
    All,
}

#[derive(Clone, Copy)]
pub struct Ring<'a> {
    pub header: &'a Header,
    words: &'a [AtomicU64],
}

impl<'a> Ring<'a> {
    /// The number of `words` must be a power of two.
    #[inline]
    pub fn new(header: &'a Header, words: &'a [AtomicU64]) -> Self {
        Self { header, words }
    }

    #[inline]
    fn word(&self, position: u64) -> &AtomicU64 {
        &self.words[position as usize & (self.words.len() - 1)]
    }

    /// Gives the position after the last word.
    #[inline(always)]
    fn store(&self, position: u64, words: impl Iterator<Item = u64>) -> u64 {
        words.fold(position, |position, word| {
            self.word(position).store(word, Relaxed);
            position.wrapping_add(1)
        })
    }

    /// Claims room for `record` or a shorter one, unless the ring is too full. The reader waits at
    /// the slot until it is filled.
    #[inline(always)]
    pub fn claim(self, record: &Record, share: Share) -> Option<Slot<'a>> {
        let words = record.encode(|_, fixed, [one, two]| {
            PREFIX_WORDS + fixed.len() + one.len().div_ceil(8) + two.len().div_ceil(8)
        });
        let words = u16::try_from(words).ok()?;
        let limit = match share {
            Share::Half => self.words.len() as u64 / 2,
            Share::All => self.words.len() as u64,
        };
        let advance = |head: u64| {
            let end = head.wrapping_add(words.into());
            // With a stale `head` the difference can be negative, and then the exchange fails.
            let used = end.wrapping_sub(self.header.tail.0.load(Acquire)) as i64;
            (used <= limit as i64).then_some(end)
        };
        let start = self.header.head.0.fetch_update(AcqRel, Relaxed, advance).ok()?;
        self.word(start).store(First { tid: 0, words, kind: 0, finished: false }.pack(), Relaxed);
        Some(Slot { ring: self, start, words })
    }
}

/// Claimed room in a ring.
#[must_use]
pub struct Slot<'a> {
    ring: Ring<'a>,
    start: u64,
    words: u16,
}

impl Slot<'_> {
    #[inline(always)]
    pub fn fill(self, stamp: Stamp, record: &Record) {
        let kind = record.encode(|kind, fixed, tails| {
            let fixed = std::iter::once(stamp.time as u64).chain(fixed.iter().copied());
            let mut position = self.ring.store(self.start.wrapping_add(1), fixed);
            for tail in tails.into_iter().filter(|tail| !tail.is_empty()) {
                let (whole, rest) = tail.as_chunks();
                position = self.ring.store(position, whole.iter().copied().map(u64::from_ne_bytes));
                position = self.ring.store(position, rest.chunks(8).map(padded));
            }
            kind
        });
        let first = First { tid: stamp.tid, words: self.words, kind, finished: true };
        self.ring.word(self.start).store(first.pack(), Release);
    }
}

fn padded(bytes: &[u8]) -> u64 {
    u64::from_ne_bytes(std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)))
}

/// The process wrote something to its ring that the library never would.
#[derive(Debug, PartialEq, Eq)]
pub struct Damaged;

/// The recorder's place in a ring. It keeps its own, since the process can change the shared one.
#[derive(Default)]
pub struct Reader {
    tail: u64,
}

impl Reader {
    /// Moves finished records to `out`, up to the first that is still being written.
    pub fn take(&mut self, ring: Ring, out: &mut Vec<Word>) -> Result<(), Damaged> {
        let head = self.head(ring)?;
        let taken = self.take_until(head, ring, out);
        ring.header.tail.0.store(self.tail, Release);
        taken
    }

    /// Empties a ring whose writers are gone, skipping the records that they never finished.
    pub fn take_rest(&mut self, ring: Ring, out: &mut Vec<Word>) -> Result<(), Damaged> {
        let head = self.head(ring)?;
        loop {
            self.take_until(head, ring, out)?;
            if self.tail == head {
                return Ok(());
            }
            // A writer that died before it noted its length left only zeros.
            let torn = First::unpack(ring.word(self.tail).load(Relaxed));
            self.tail += u64::from(torn.words).clamp(1, head - self.tail);
        }
    }

    /// The records in words that were taken from a ring. Ends after the first error.
    pub fn records(
        mut words: &[Word],
    ) -> impl Iterator<Item = Result<(Stamp, Record<'_>), Damaged>> {
        std::iter::from_fn(move || {
            let all = std::mem::take(&mut words);
            let first = First::unpack(u64::from_ne_bytes(*all.first()?));
            let Some(([_, time, body @ ..], rest)) = all.split_at_checked(first.words.into())
            else {
                return Some(Err(Damaged));
            };
            let Some(record) = Record::decode(first.kind, body) else { return Some(Err(Damaged)) };
            words = rest;
            Some(Ok((Stamp { time: i64::from_ne_bytes(*time), tid: first.tid }, record)))
        })
    }

    fn head(&self, ring: Ring) -> Result<u64, Damaged> {
        let head = ring.header.head.0.load(Acquire);
        let used = head.checked_sub(self.tail).ok_or(Damaged)?;
        if used <= ring.words.len() as u64 { Ok(head) } else { Err(Damaged) }
    }

    fn take_until(&mut self, head: u64, ring: Ring, out: &mut Vec<Word>) -> Result<(), Damaged> {
        while self.tail < head {
            let first = First::unpack(ring.word(self.tail).load(Acquire));
            if !first.finished {
                break;
            }
            let end = self.tail + u64::from(first.words);
            if usize::from(first.words) < PREFIX_WORDS || end > head {
                return Err(Damaged);
            }
            out.extend((self.tail..end).map(|position| {
                let word = ring.word(position);
                let value = word.load(Relaxed);
                word.store(0, Relaxed);
                value.to_ne_bytes()
            }));
            self.tail = end;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
