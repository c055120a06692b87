//! The jitdump format, as the kernel's `jitdump-specification.txt` gives it.

use std::sync::Arc;

use gimli::{EndianSlice, Reader as _, RunTimeEndian};

use super::{FunctionIndex, JitFunction};

const MAGIC: u32 = 0x4a69_5444;
const HEADER_SIZE: usize = 40;
const RECORD_HEADER_SIZE: usize = 16;
/// The times are the processor's own counter, which samples cannot be compared with.
const ARCH_TIMESTAMP: u64 = 1;

const CODE_LOAD: u32 = 0;
const CODE_MOVE: u32 = 1;
const DEBUG_INFO: u32 = 2;

type Bytes<'a> = EndianSlice<'a, RunTimeEndian>;

pub(super) struct Reader {
    endian: RunTimeEndian,
    /// From the file's header, once that has been read.
    flags: Option<u64>,
    /// Lines are listed just before their code: its address, and the lines.
    lines: (u64, Vec<(u64, Arc<str>, u32)>),
}

impl Reader {
    pub fn for_magic(magic: [u8; 4]) -> Option<Self> {
        let endian = match magic {
            _ if magic == MAGIC.to_le_bytes() => RunTimeEndian::Little,
            _ if magic == MAGIC.to_be_bytes() => RunTimeEndian::Big,
            _ => return None,
        };
        Some(Self { endian, flags: None, lines: Default::default() })
    }

    /// Returns how many bytes were whole records, or `None` if the file is damaged.
    pub fn parse(&mut self, bytes: &[u8], index: &mut FunctionIndex) -> Option<usize> {
        let mut used = 0;
        loop {
            let rest = Bytes::new(&bytes[used..], self.endian);
            let (least, size_at) =
                if self.flags.is_none() { (HEADER_SIZE, 8) } else { (RECORD_HEADER_SIZE, 4) };
            if rest.len() < least {
                return Some(used);
            }
            let size = rest.range_from(size_at..).read_u32().ok()? as usize;
            if size < least {
                return None;
            } else if size > rest.len() {
                return Some(used);
            }
            match self.flags {
                None => self.flags = Some(rest.range_from(32..).read_u64().ok()?),
                // The size is sound, so a record that is not costs only itself.
                Some(flags) => drop(self.record(rest.range_to(..size), flags, index)),
            }
            used += size;
        }
    }

    fn record(
        &mut self,
        mut record: Bytes,
        flags: u64,
        index: &mut FunctionIndex,
    ) -> gimli::Result<()> {
        let kind = record.read_u32()?;
        let _size = record.read_u32()?;
        let time = record.read_u64()?;
        let time = if flags & ARCH_TIMESTAMP == 0 { time } else { 0 };
        match kind {
            CODE_LOAD => {
                let [_pid_and_tid, _vma, start, size, _number] = words(&mut record)?;
                let name = record.read_null_terminated_slice()?.to_string_lossy().into();
                let (described, lines) = std::mem::take(&mut self.lines);
                let lines = if described == start { lines } else { Vec::new() };
                index.add(JitFunction {
                    addresses: start..start.saturating_add(size),
                    time,
                    name,
                    lines,
                });
            }
            CODE_MOVE => {
                let [_pid_and_tid, _vma, old, start, size] = words(&mut record)?;
                if let Some(code) = index.find(old, time).cloned() {
                    index.add(JitFunction {
                        addresses: start..start.saturating_add(size),
                        time,
                        ..code
                    });
                }
            }
            DEBUG_INFO => {
                let [start, count] = words(&mut record)?;
                self.lines = (start, lines(record, start, count)?);
            }
            _ => {}
        }
        Ok(())
    }
}

fn words<const N: usize>(record: &mut Bytes) -> gimli::Result<[u64; N]> {
    let mut words = [0; N];
    for word in &mut words {
        *word = record.read_u64()?;
    }
    Ok(words)
}

fn lines(mut record: Bytes, start: u64, count: u64) -> gimli::Result<Vec<(u64, Arc<str>, u32)>> {
    let mut lines: Vec<(u64, Arc<str>, u32)> = Vec::new();
    for _ in 0..count {
        let address = record.read_u64()?;
        let line = record.read_u32()?;
        let _column = record.read_u32()?;
        let name = record.read_null_terminated_slice()?;
        let file = match lines.last() {
            // 0xff stands for the file before.
            Some((_, file, _)) if *name == [0xff] || *name == *file.as_bytes() => file.clone(),
            _ => name.to_string_lossy().into(),
        };
        lines.push((address.wrapping_sub(start), file, line));
    }
    lines.sort_by_key(|line| line.0);
    Ok(lines)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::super::tests::{following, name};
    use super::*;

    fn record(kind: u32, time: u64, words: &[u64], text: &str) -> Vec<u8> {
        let size = (16 + 8 * words.len() + text.len() + 1) as u64;
        let words = [size << 32 | u64::from(kind), time].into_iter().chain(words.iter().copied());
        words.flat_map(u64::to_le_bytes).chain(text.bytes()).chain([0]).collect()
    }

    fn dump() -> Vec<u8> {
        let header = [1 << 32 | u64::from(MAGIC), 40, 0, 0, 0].map(u64::to_le_bytes).concat();
        [
            header,
            record(DEBUG_INFO, 10, &[0x1000, 1, 0x1008, 7], "mill.js"),
            record(CODE_LOAD, 10, &[0, 0x1000, 0x1000, 0x40, 1], "grind"),
            record(99, 15, &[1, 2], "of a later version"),
            record(CODE_MOVE, 20, &[0, 0x5000, 0x1000, 0x5000, 0x40, 1], ""),
            record(CODE_LOAD, 30, &[0, 0x1000, 0x1000, 0x40, 2], "sift"),
        ]
        .concat()
    }

    #[test]
    fn code_is_named_by_time_however_the_writes_fall() {
        let mut file = tempfile::tempfile().unwrap();
        let mut symbols = following(&file);
        for byte in dump() {
            file.write_all(&[byte]).unwrap();
            symbols.refresh();
        }
        assert_eq!(name(&symbols, 0x1010, 15), "grind");
        assert_eq!(name(&symbols, 0x1010, 35), "sift");
        let moved = symbols.lookup(0x5010, 35).unwrap();
        assert_eq!(
            (&*moved.name, moved.file.as_deref(), moved.line),
            ("grind", Some("mill.js"), 7)
        );
    }

    #[test]
    fn damage_spares_the_records_before_it() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let mut tail = dump().split_off(HEADER_SIZE);
            let at = random.usize(..tail.len());
            tail[at] = random.u8(..);
            let mut file = tempfile::tempfile().unwrap();
            file.write_all(&[dump(), tail].concat()).unwrap();
            assert_ne!(name(&following(&file), 0x5010, 25), "");
        }
    }
}
