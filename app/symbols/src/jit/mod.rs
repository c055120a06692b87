//! Names for one process's generated code, from the files in which its runtime lists it.

mod address_set;
mod dump;

use std::cmp::Reverse;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::Frame;
use address_set::AddressSet;

const READ_SIZE: usize = 256 << 10;
/// A line or record that is still unfinished at this size is taken for damage.
const MAX_PENDING: usize = 64 << 20;
const TAIL_SIZE: usize = 256;
const BUCKET_BITS: u32 = 12;
const MAX_BUCKETS_EACH: u64 = 256;
/// Fewer entries are not worth a search for those that are out of date.
const FEWEST_TO_PRUNE: usize = 4096;

/// Reads perf maps (`/tmp/perf-PID.map`) and jitdump files (`jit-PID.dump`).
#[derive(Default)]
pub struct JitSymbols {
    listings: Vec<Listing>,
    code: FunctionIndex,
}

struct Listing {
    file: File,
    offset: u64,
    /// The last bytes before `offset`, which show whether the file has been written afresh.
    tail: Vec<u8>,
    /// What has been read of an entry that the runtime is still writing.
    pending: Vec<u8>,
    format: Format,
}

enum Format {
    Undecided,
    Map,
    Dump(dump::Reader),
    Damaged,
}

#[derive(Clone)]
struct JitFunction {
    addresses: Range<u64>,
    /// When it was generated; 0 if the listing does not say.
    time: u64,
    name: Arc<str>,
    /// Each line's first byte as an offset from the start, in order.
    lines: Vec<(u64, Arc<str>, u32)>,
}

/// Entries overlap where code was replaced, so each page lists all that touch it, oldest first.
#[derive(Default)]
struct FunctionIndex {
    /// Each with how many were read before it.
    entries: Vec<(u64, JitFunction)>,
    entries_read: u64,
    buckets: FxHashMap<u64, Vec<usize>>,
    oversized: Vec<usize>,
    /// How many entries the last pruning left.
    pruned_to: usize,
}

impl JitSymbols {
    /// Reads a file of either format, and keeps it for [`Self::refresh`].
    pub fn add_file(&mut self, file: File) {
        let format = Format::Undecided;
        self.listings.push(Listing {
            file,
            offset: 0,
            tail: Vec::new(),
            pending: Vec::new(),
            format,
        });
        self.refresh();
    }

    /// Reads what the files have gained. Returns whether there were new entries.
    pub fn refresh(&mut self) -> bool {
        let before = self.code.entries.len();
        for listing in &mut self.listings {
            listing.read_on(&mut self.code);
        }
        self.code.entries.len() > before
    }

    /// Forgets the entries that no lookup at `time` or later can find, once they may be many.
    pub fn forget_replaced(&mut self, time: u64) {
        if self.code.entries.len() >= FEWEST_TO_PRUNE.max(2 * self.code.pruned_to) {
            self.code.forget_replaced(time);
        }
    }

    /// Including those that have been forgotten.
    pub fn entries_read(&self) -> u64 {
        self.code.entries_read
    }

    /// Forgets those of the `first` entries that lie inside one of `ranges`, which are in order.
    pub fn forget_unmapped(&mut self, ranges: &[Range<u64>], first: u64) {
        let is_unmapped = |code: &Range<u64>| {
            let around = ranges.get(ranges.partition_point(|range| range.end <= code.start));
            around.is_some_and(|range| range.start <= code.start && code.end <= range.end)
        };
        let entries = &mut self.code.entries;
        let before = entries.len();
        entries.retain(|(number, code)| *number >= first || !is_unmapped(&code.addresses));
        if entries.len() < before {
            self.code.reindex();
        }
    }

    /// Whether the runtime has never listed anything.
    pub fn is_empty(&self) -> bool {
        self.code.entries_read == 0
    }

    /// The function at `address` at `time`, in nanoseconds on `CLOCK_MONOTONIC`. A perf map has
    /// no times, so there the latest entry that has been read wins.
    pub fn lookup(&self, address: u64, time: u64) -> Option<Frame> {
        let code = self.code.find(address, time)?;
        let offset = address - code.addresses.start;
        let line = code.lines[..code.lines.partition_point(|line| line.0 <= offset)].last();
        let (file, line) = line.map_or((None, 0), |line| (Some(line.1.clone()), line.2));
        Some(Frame { name: code.name.clone(), identity: 0, file, line })
    }
}

impl Listing {
    fn read_on(&mut self, index: &mut FunctionIndex) {
        let size = self.file.metadata().map_or(0, |metadata| metadata.len());
        // The JVM writes its map afresh each time that it is asked to.
        if size != self.offset && !self.has_same_tail() {
            (self.offset, self.format) = (0, Format::Undecided);
            self.tail.clear();
            self.pending.clear();
        }
        while self.offset < size && !matches!(self.format, Format::Damaged) {
            let kept = self.pending.len();
            self.pending.resize(kept + READ_SIZE.min((size - self.offset) as usize), 0);
            let count = self.file.read_at(&mut self.pending[kept..], self.offset).unwrap_or(0);
            self.pending.truncate(kept + count);
            if count == 0 {
                return;
            }
            self.offset += count as u64;
            self.tail = self.pending[kept + count.saturating_sub(TAIL_SIZE)..].to_vec();
            match self.parse_pending(index).filter(|_| kept < MAX_PENDING) {
                Some(used) => drop(self.pending.drain(..used)),
                None => (self.format, self.pending) = (Format::Damaged, Vec::new()),
            }
        }
    }

    fn has_same_tail(&self) -> bool {
        let mut tail = vec![0; self.tail.len()];
        let outcome = self.file.read_exact_at(&mut tail, self.offset - self.tail.len() as u64);
        outcome.is_ok() && tail == self.tail
    }

    /// Returns how many bytes were whole entries, or `None` if the file is damaged.
    fn parse_pending(&mut self, index: &mut FunctionIndex) -> Option<usize> {
        if let (Format::Undecided, Some(magic)) = (&self.format, self.pending.first_chunk()) {
            self.format = dump::Reader::for_magic(*magic).map_or(Format::Map, Format::Dump);
        }
        match &mut self.format {
            Format::Map => {
                let whole = memchr::memrchr(b'\n', &self.pending).map_or(0, |end| end + 1);
                let text = String::from_utf8_lossy(&self.pending[..whole]);
                text.lines().filter_map(map_entry).for_each(|code| index.add(code));
                Some(whole)
            }
            Format::Dump(reader) => reader.parse(&self.pending, index),
            Format::Undecided | Format::Damaged => Some(0),
        }
    }
}

/// `START SIZE NAME`, the numbers in hexadecimal.
fn map_entry(line: &str) -> Option<JitFunction> {
    let number = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).ok();
    let (start, rest) = line.trim().split_once([' ', '\t'])?;
    let (size, name) = rest.trim_start().split_once([' ', '\t'])?;
    let addresses = number(start)?..number(start)?.checked_add(number(size)?)?;
    Some(JitFunction { addresses, time: 0, name: name.trim_start().into(), lines: Vec::new() })
}

impl FunctionIndex {
    fn add(&mut self, code: JitFunction) {
        if code.addresses.is_empty() {
            return;
        }
        self.entries.push((self.entries_read, code));
        self.entries_read += 1;
        self.index(self.entries.len() - 1);
    }

    fn index(&mut self, entry: usize) {
        let (_, code) = &self.entries[entry];
        let first = code.addresses.start >> BUCKET_BITS;
        let last = (code.addresses.end - 1) >> BUCKET_BITS;
        if last - first > MAX_BUCKETS_EACH {
            self.oversized.push(entry);
        } else {
            (first..=last).for_each(|at| self.buckets.entry(at).or_default().push(entry));
        }
    }

    fn reindex(&mut self) {
        self.buckets = FxHashMap::default();
        self.oversized.clear();
        (0..self.entries.len()).for_each(|entry| self.index(entry));
    }

    /// Drops the entries that later ones had wholly covered by `time`.
    fn forget_replaced(&mut self, time: u64) {
        self.entries.sort_by_key(|(number, code)| Reverse((code.time, *number)));
        let mut covered = AddressSet::default();
        self.entries.retain(|(_, code)| code.time > time || covered.insert(code.addresses.clone()));
        self.entries.reverse();
        self.pruned_to = self.entries.len();
        self.reindex();
    }

    fn find(&self, address: u64, time: u64) -> Option<&JitFunction> {
        let bucket = self.buckets.get(&(address >> BUCKET_BITS)).into_iter().flatten();
        let nearby = bucket.chain(&self.oversized).map(|&index| &self.entries[index]);
        let covering = nearby.filter(|(_, code)| code.addresses.contains(&address));
        let existing = covering.clone().filter(|(_, code)| code.time <= time);
        let latest = existing.max_by_key(|(number, code)| (code.time, *number));
        // A runtime may start running code just before it lists it.
        latest.or_else(|| covering.min_by_key(|(_, code)| code.time)).map(|(_, code)| code)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    pub fn following(file: &File) -> JitSymbols {
        let mut symbols = JitSymbols::default();
        symbols.add_file(file.try_clone().unwrap());
        symbols
    }

    pub fn name(symbols: &JitSymbols, address: u64, time: u64) -> String {
        symbols.lookup(address, time).map_or(String::new(), |frame| frame.name.to_string())
    }

    #[test]
    fn a_map_is_followed_as_it_grows() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(b"1000 2000 JS:~grind a.js:1\r\njunk\n0x9000 0x10 \xffsift\n1f00 20 ha")
            .unwrap();
        let mut symbols = following(&file);
        assert_eq!(name(&symbols, 0x1f10, 0), "JS:~grind a.js:1");
        assert_eq!(name(&symbols, 0x900f, 0), "\u{fffd}sift");
        assert_eq!(name(&symbols, 0x3000, 0), "");
        assert!(!symbols.refresh());

        file.write_all(b"lf\n100000 ffffffff vast\nffffffffffffffff 9 wraps\n").unwrap();
        assert!(symbols.refresh());
        assert_eq!(name(&symbols, 0x1f10, 0), "half");
        assert_eq!(name(&symbols, 0x1f20, 0), "JS:~grind a.js:1");
        assert_eq!(name(&symbols, 0x7000_0000, 0), "vast");
    }

    #[test]
    fn a_map_that_is_written_afresh_is_read_again() {
        let file = tempfile::tempfile().unwrap();
        file.write_all_at(b"1000 10 early\n", 0).unwrap();
        let mut symbols = following(&file);
        file.write_all_at(b"1000 10 later\n2000 10 more\n", 0).unwrap();
        symbols.refresh();
        assert_eq!([0x1000, 0x2000].map(|at| name(&symbols, at, 0)), ["later", "more"]);
    }

    #[test]
    fn forgetting_replaced_code_changes_no_later_answer() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut symbols = JitSymbols::default();
        for number in 0..10_000 {
            let start = random.u64(..0x8000);
            let addresses = start..start + random.u64(1..0x200);
            let name = number.to_string().into();
            symbols.code.add(JitFunction { addresses, time: number / 3, name, lines: Vec::new() });
        }
        let answers = |symbols: &JitSymbols| -> Vec<String> {
            let addresses = (0..0x8000).step_by(61);
            addresses.flat_map(|at| [3200, 3300].map(|time| name(symbols, at, time))).collect()
        };
        let before = answers(&symbols);
        symbols.forget_replaced(3200);
        assert_eq!(answers(&symbols), before);
        assert!(symbols.code.entries.len() < 1000);
    }
}
