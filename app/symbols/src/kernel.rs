//! Names in the kernel, its modules and BPF programs, from the text of `/proc/kallsyms`.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::demangle::{demangle, obscurity, without_suffixes};

/// kallsyms gives no sizes, so nothing bounds a module's last function but this guess.
const LAST_FUNCTION_SIZE: u64 = 16 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelSymbol {
    pub name: String,
    /// Tells apart static functions that share a name.
    pub identity: u64,
    /// Without brackets, such as `ext4` or `bpf`. `None` in the kernel proper.
    pub module: Option<String>,
}

#[derive(Default)]
pub struct KernelSymbols {
    text: Vec<u8>,
    /// Each symbol's address, and where the rest of its line starts. By address.
    rows: Vec<(u64, usize)>,
    /// Code that came later, by its start: its end, name and module.
    added: BTreeMap<u64, (u64, String, String)>,
    first_with_name: FxHashMap<String, u64>,
}

struct Line<'a> {
    kind: u8,
    name: &'a str,
    module: Option<&'a str>,
}

impl KernelSymbols {
    /// Only indexes the lines; their names are read when they are looked up.
    pub fn parse(mut kallsyms: Vec<u8>) -> Self {
        let mut rows = Vec::with_capacity(kallsyms.len() / 36);
        let mut start = 0;
        // The lines move up over their addresses, which are over a third of the text.
        let mut kept = 0;
        while start < kallsyms.len() {
            let rest = &kallsyms[start..];
            let line = &rest[..memchr::memchr(b'\n', rest).map_or(rest.len(), |at| at + 1)];
            let end = start + line.len();
            if let Some((address @ 1.., width)) = leading_address(line) {
                let fields = start + width + 1..end;
                rows.push((address, kept));
                kallsyms.copy_within(fields.clone(), kept);
                kept += fields.len();
            }
            start = end;
        }
        kallsyms.truncate(kept);
        kallsyms.shrink_to_fit();
        // The kernel proper is in order already, which this sort is quick to see.
        rows.sort_by_key(|row| row.0);
        Self { text: kallsyms, rows, ..Self::default() }
    }

    /// Takes a later listing, such as one with another module. Namesakes keep their identities.
    pub fn replace(&mut self, later: Self) {
        *self = Self { first_with_name: std::mem::take(&mut self.first_with_name), ..later };
    }

    /// True when the kernel hid its addresses, as `kernel.kptr_restrict` makes it do.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Adds code that was loaded later, such as a BPF program. It replaces any in its place.
    pub fn add(&mut self, start: u64, length: u64, name: &str, module: &str) {
        let end = start.saturating_add(length);
        while let Some((&old, _)) = self.added.range(..end).next_back().filter(|o| o.1.0 > start) {
            self.added.remove(&old);
        }
        self.added.insert(start, (end, name.to_owned(), module.to_owned()));
    }

    pub fn lookup(&mut self, address: u64) -> Option<KernelSymbol> {
        if let Some((_, (end, name, module))) = self.added.range(..=address).next_back()
            && address < *end
        {
            let module = Some(module.clone());
            return Some(KernelSymbol { name: name.clone(), identity: 0, module });
        }
        let (start, line) = match self.covering(address)? {
            // Padding never runs, so this is the return address of a call that ends a function.
            (start, line) if start == address && line.name.starts_with("__pfx_") => {
                self.covering(address - 1)?
            }
            found => found,
        };
        let base = without_suffixes(line.name);
        let is_whole_static = line.kind == b't' && base == line.name;
        let name = demangle(base).name;
        let module = line.module.map(str::to_owned);
        let is_namesake =
            is_whole_static && *self.first_with_name.entry(name.clone()).or_insert(start) != start;
        Some(KernelSymbol { name, identity: if is_namesake { start } else { 0 }, module })
    }

    fn covering(&self, address: u64) -> Option<(u64, Line<'_>)> {
        let after = self.rows.partition_point(|row| row.0 <= address);
        let start = self.rows[..after].last()?.0;
        let aliases = self.rows[..after].iter().rev().take_while(|row| row.0 == start);
        let functions = aliases.filter_map(|row| self.line(row.1)).filter(Line::is_function);
        let line = functions.min_by_key(|line| obscurity(line.name.as_bytes()))?;
        let next = self.rows.get(after).and_then(|row| self.line(row.1));
        let is_last = next.is_none_or(|next| next.module != line.module || !next.is_function());
        (!is_last || address - start < LAST_FUNCTION_SIZE).then_some((start, line))
    }

    fn line(&self, offset: usize) -> Option<Line<'_>> {
        let rest = self.text.get(offset..)?;
        let rest = &rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())];
        let mut fields = str::from_utf8(rest).ok()?.split_ascii_whitespace();
        let kind = fields.next()?.bytes().next()?;
        let name = fields.next()?;
        Some(Line { kind, name, module: fields.next().map(|name| name.trim_matches(['[', ']'])) })
    }
}

impl Line<'_> {
    /// The linker's marks at the ends of sections are listed as code too.
    fn is_function(&self) -> bool {
        let is_mark = matches!(self.name, "_text" | "_stext" | "_etext" | "_einittext")
            || self.name.starts_with("__") && self.name.ends_with("text_end");
        matches!(self.kind, b't' | b'T' | b'w' | b'W') && !is_mark
    }
}

/// A line's address and its width, which is 16 digits or, on a 32-bit kernel, 8.
fn leading_address(line: &[u8]) -> Option<(u64, usize)> {
    let high = eight_digits(*line.first_chunk()?);
    if *line.get(8)? == b' ' {
        return Some((high, 8));
    }
    let low = eight_digits(*line[8..].first_chunk()?);
    (*line.get(16)? == b' ').then_some((high << 32 | low, 16))
}

/// Converts eight hexadecimal digits at once. Letters have bit 6 set, and lie 9 short.
fn eight_digits(digits: [u8; 8]) -> u64 {
    let text = u64::from_be_bytes(digits);
    let nibbles = (text & 0x0f0f_0f0f_0f0f_0f0f) + 9 * (text >> 6 & 0x0101_0101_0101_0101);
    let bytes = (nibbles | nibbles >> 4) & 0x00ff_00ff_00ff_00ff;
    let pairs = (bytes | bytes >> 8) & 0x0000_ffff_0000_ffff;
    (pairs | pairs >> 16) & 0xffff_ffff
}

#[cfg(test)]
mod tests {
    use super::*;

    const KALLSYMS: &str = "\
0000000000000000 A fixed_percpu_data
ffffffff81000000 T _stext
ffffffff81000000 T startup_64
ffffffff81000100 t show
ffffffff81000200 t show
ffffffff810002f0 T __pfx_schedule
ffffffff81000300 T schedule
ffffffff81000400 t schedule.cold
ffffffff81000500 T _etext
ffffffff82000000 D jiffies
ffffffffc0002000 t ext4_write\t[ext4]
ffffffffc0001000 t ext4_read\t[ext4]
ffffffffc00fff00 d ext4_table\t[ext4]
ffffffffc0100000 t bpf_prog_6deef7357e7b4530_old\t[bpf]
";

    fn name(symbols: &mut KernelSymbols, address: u64) -> Option<String> {
        let symbol = symbols.lookup(address)?;
        Some(format!("{} {}", symbol.name, symbol.module.unwrap_or_default()).trim().to_owned())
    }

    #[test]
    fn names_cover_code_and_nothing_else() {
        let mut symbols = KernelSymbols::parse(KALLSYMS.into());
        for (address, expected) in [
            (0x1000, None),
            (0xffffffff81000010, Some("startup_64")),
            (0xffffffff810002f0, Some("show")),
            (0xffffffff810004ff, Some("schedule")),
            (0xffffffff81000500, None),
            (0xffffffff82000008, None),
            (0xffffffffc0001abc, Some("ext4_read ext4")),
            (0xffffffffc0002010, Some("ext4_write ext4")),
            (0xffffffffc00f0000, None),
        ] {
            assert_eq!(name(&mut symbols, address).as_deref(), expected, "{address:#x}");
        }
    }

    #[test]
    fn static_namesakes_differ_and_cold_parts_do_not() {
        let mut symbols = KernelSymbols::parse(KALLSYMS.into());
        assert_ne!(symbols.lookup(0xffffffff81000100), symbols.lookup(0xffffffff81000200));
        assert_eq!(symbols.lookup(0xffffffff81000300), symbols.lookup(0xffffffff81000400));
    }

    #[test]
    fn later_programs_replace_earlier_ones() {
        let mut symbols = KernelSymbols::parse(KALLSYMS.into());
        symbols.add(0xffffffffc0100040, 0x40, "second", "bpf");
        symbols.add(0xffffffffc0100000, 0x60, "third", "bpf");
        assert_eq!(name(&mut symbols, 0xffffffffc0100050).as_deref(), Some("third bpf"));
    }

    #[test]
    fn hidden_addresses_name_nothing() {
        let hidden = "0000000000000000 T schedule\n0000000000000000 t ext4_read\t[ext4]\n";
        let mut symbols = KernelSymbols::parse(hidden.into());
        assert!(symbols.is_empty());
        assert_eq!(symbols.lookup(0xffffffff81000300), None);
    }

    #[test]
    fn reads_32_bit_kernels_and_survives_junk() {
        let mut symbols =
            KernelSymbols::parse(b"junk\n\n\xff\xfe\r\nc1abcdef T schedule\r\nc1".into());
        assert_eq!(name(&mut symbols, 0xc1abcdef).as_deref(), Some("schedule"));
        assert_eq!(symbols.lookup(0xc1abcdee), None);
    }
}
