//! A ring buffer that the kernel writes records to.

#![allow(unsafe_code)]

use std::io;
use std::slice;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings::perf_event_mmap_page;
use rustix::param::page_size;

use super::decode::header;
use crate::sys::Event;

pub struct Ring {
    pub owner: Event,
    /// The control page, which `size` bytes of data follow.
    mapping: MmapRaw,
    size: usize,
    /// How many bytes have been drained.
    position: u64,
}

impl Ring {
    /// `size` is a power of two, and at least a page.
    pub fn map(owner: Event, size: usize) -> io::Result<Self> {
        let mapping = MmapOptions::new().len(page_size() + size).map_raw(&owner.0)?;
        Ok(Self { owner, mapping, size, position: 0 })
    }

    /// Visits records until `visit` declines one, and frees those that it took. Returns the
    /// least room that the ring had, in bytes. The kernel itself tells of a record that did not
    /// fit only when it next writes.
    pub fn drain(&mut self, scratch: &mut Vec<u64>, visit: impl FnMut(&[u64]) -> bool) -> usize {
        let page = self.mapping.as_mut_ptr().cast::<perf_event_mmap_page>();
        // SAFETY: both fields are aligned, live as long as `self`, and are only used atomically.
        let [head, tail] = unsafe {
            [&raw mut (*page).data_head, &raw mut (*page).data_tail].map(|p| AtomicU64::from_ptr(p))
        };
        let start = self.position;
        let filled = (head.load(Ordering::Acquire).wrapping_sub(start) as usize).min(self.size);
        let offset = start as usize & (self.size - 1);
        let before_end = filled.min(self.size - offset);
        // SAFETY: both parts lie in the data pages, at multiples of 8. The kernel finished them
        // before it moved the head, and leaves them alone until the tail passes them.
        let (first, second) = unsafe {
            let data = page.byte_add(page_size()).cast::<u64>();
            let first = slice::from_raw_parts(data.byte_add(offset), before_end / 8);
            (first, slice::from_raw_parts(data, (filled - before_end) / 8))
        };
        let taken = visit_records(first, second, scratch, visit);
        let peak = head.load(Ordering::Relaxed).wrapping_sub(start) as usize;
        self.position += taken as u64 * 8;
        tail.store(self.position, Ordering::Release);
        self.size.saturating_sub(peak)
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn size(&self) -> usize {
        self.size
    }
}

/// Visits the records in `first` followed by `second`, and returns how many words were taken.
fn visit_records<'a>(
    mut first: &'a [u64],
    mut second: &'a [u64],
    scratch: &mut Vec<u64>,
    mut visit: impl FnMut(&[u64]) -> bool,
) -> usize {
    let (total, mut taken) = (first.len() + second.len(), 0);
    while taken < total {
        if first.is_empty() {
            first = std::mem::take(&mut second);
        }
        let length = header(first[0]).words;
        if length == 0 || length > total - taken {
            // Nothing after a broken header can be found again.
            return total;
        }
        let record = match first.split_off(..length) {
            Some(record) => record,
            None => {
                let (wrapped, rest) = second.split_at(length - first.len());
                scratch.clear();
                scratch.extend_from_slice(first);
                scratch.extend_from_slice(wrapped);
                (first, second) = (rest, &[]);
                &scratch[..]
            }
        };
        if !visit(record) {
            break;
        }
        taken += length;
    }
    taken
}

#[cfg(test)]
mod tests {
    use super::super::decode::tests::record;
    use super::*;

    #[test]
    fn records_read_alike_wherever_the_ring_wraps() {
        let records = [record(9, 0, &[1, 2, 3]), record(3, 0, &[]), record(9, 0, &[7; 20])];
        let ring = records.concat();
        for wrap in 0..=ring.len() {
            let (first, second) = ring.split_at(wrap);
            for wanted in 0..=records.len() {
                let mut seen = Vec::new();
                let taken = visit_records(first, second, &mut Vec::new(), |words| {
                    (seen.len() < wanted).then(|| seen.push(words.to_vec())).is_some()
                });
                assert_eq!(seen, records[..wanted], "wrapping at {wrap}");
                assert_eq!(taken, seen.concat().len());
            }
        }
    }

    #[test]
    fn a_broken_header_empties_the_ring() {
        for broken in [0, record(9, 0, &[0; 50])[0]] {
            assert_eq!(visit_records(&[broken, 1], &[2], &mut Vec::new(), |_| panic!()), 3);
        }
    }
}
