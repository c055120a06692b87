//! The functions that `.symtab` and `.dynsym` name, merged from any number of files.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;

use object::read::elf::Sym;
use object::{Endianness, elf};

use crate::demangle::{demangle, hash, is_rust, obscurity, without_suffixes, without_version};
use crate::headers::string_at;
use crate::{Architecture, Binary, ElfAddress, Error, Frame, Instruction, disassemble, go};

/// How far back to look for a function that holds smaller symbols inside it.
const MAX_NESTED: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Symbol {
    pub start: u64,
    size: u32,
    name: u32,
    /// Counts the `STT_FILE` entries before a static function; 0 for any other function.
    source: u32,
    local: bool,
    /// Not marked as a function, as is common in assembly.
    label: bool,
}

#[derive(Default)]
pub(crate) struct SymbolTable {
    /// By address once [`Self::sort`] has run.
    symbols: Vec<Symbol>,
    names: Vec<u8>,
    /// Hashes of names up to any dot or version, each with an index into `symbols`.
    by_name: OnceCell<Vec<(u32, u32)>>,
    /// Static functions are listed, so a gap between symbols hides no other function.
    complete: bool,
    /// Go separates packages with dots, so `main.cold` is a whole name there.
    go: bool,
}

impl SymbolTable {
    /// Adds the file's table of that kind. Returns whether it has one.
    pub fn add(&mut self, file: &Binary, kind: elf::SectionType) -> Result<bool, Error> {
        let table = file.sections().iter().find(|s| s.kind == kind && !s.file_range.is_empty());
        let Some(table) = table else { return Ok(false) };
        let names = file.section_at(table.link).filter(|names| names.kind == elf::SHT_STRTAB);
        let names = names.ok_or_else(|| Error::damaged("its symbols have no names"))?;
        let entries = file.read_section(table)?;
        let mut names = file.read_section(names)?;
        if self.names.len() + names.len() >= u32::MAX as usize {
            return Err(Error::damaged("its symbol table is too large"));
        }
        if file.is_64_bit() {
            self.add_entries::<elf::Sym64<Endianness>>(file, &entries, &names);
        } else {
            self.add_entries::<elf::Sym32<Endianness>>(file, &entries, &names);
        }
        self.go |= file.sections().iter().any(go::is_function_table);
        if self.names.is_empty() {
            self.names = names;
        } else {
            self.names.push(0);
            self.names.append(&mut names);
        }
        Ok(true)
    }

    fn add_entries<S: Sym<Endian = Endianness>>(
        &mut self,
        file: &Binary,
        entries: &[u8],
        names: &[u8],
    ) {
        let endian = file.endianness();
        let first_name = if self.names.is_empty() { 0 } else { self.names.len() as u32 + 1 };
        // The lowest bit of a 32-bit Arm function's address only selects the instruction set.
        let mask = if file.architecture() == Architecture::Arm { !1 } else { !0 };
        let mut sources = 0;
        let mut source = 0;
        for entry in whole_entries::<S>(entries) {
            let name = entry.st_name(endian);
            let initial = names.get(name as usize).copied().unwrap_or(0);
            let label = match entry.st_type() {
                elf::STT_FUNC | elf::STT_GNU_IFUNC => false,
                // Arm's `$x` and `$d`, and `.L` labels, mark places inside functions.
                elf::STT_NOTYPE if !matches!(initial, b'$' | b'.') => true,
                elf::STT_FILE => {
                    // GNU ld lists hidden functions under a file without a name.
                    sources += 1;
                    source = if initial == 0 { 0 } else { sources };
                    continue;
                }
                _ => continue,
            };
            let start = entry.st_value(endian).into() & mask;
            if initial == 0 || !file.is_code(entry.st_shndx(endian).0.into(), start) {
                continue;
            }
            let local = entry.is_local();
            let is_static = local && entry.st_visibility() == elf::STV_DEFAULT;
            self.complete |= local && !label;
            self.symbols.push(Symbol {
                start,
                size: entry.st_size(endian).into().try_into().unwrap_or(0),
                name: first_name + name,
                source: if is_static { source } else { 0 },
                local,
                label,
            });
        }
    }

    /// Adds the functions that a Go program lists for its own stack traces.
    pub fn add_go(&mut self, binary: &Binary) -> Result<bool, Error> {
        let Some(table) = binary.go_table()? else { return Ok(false) };
        self.go = true;
        for function in table.functions() {
            let (code, name) = function?;
            self.names.push(0);
            self.symbols.push(Symbol {
                start: code.start,
                size: (code.end - code.start) as u32,
                name: self.names.len() as u32,
                source: 0,
                local: false,
                label: false,
            });
            self.names.extend(name);
        }
        Ok(true)
    }

    /// The vDSO is stripped, and in many kernels an export is only a jump to its own body.
    pub fn add_vdso_bodies(&mut self, binary: &Binary) {
        let body = |export: &Symbol| {
            let end = export.start.checked_add(export.size.into()).filter(|_| export.size < 16)?;
            let code = disassemble(binary, ElfAddress(export.start)..ElfAddress(end)).ok()?;
            let is_jump =
                |last: &&Instruction| matches!(last.text.split(' ').next(), Some("jmp" | "b"));
            let target = code.last().filter(is_jump)?.target?;
            let body = binary.frame_tables().function_range(target)?;
            let size = u32::try_from(body.end.0.checked_sub(target.0)?).ok()?;
            let is_unnamed = self.symbols.iter().all(|symbol| symbol.start != target.0);
            (is_unnamed && body.start == target).then_some(Symbol {
                start: target.0,
                size,
                ..*export
            })
        };
        let bodies: Vec<_> = self.symbols.iter().filter_map(body).collect();
        self.symbols.extend(bodies);
    }

    pub fn sort(&mut self) {
        self.symbols.sort_unstable_by_key(|symbol| symbol.start);
    }

    pub fn is_empty(&self) -> bool {
        self.symbols.is_empty()
    }

    /// The symbol that covers `address`, and its extent. Never merely the nearest one.
    pub fn find(&self, binary: &Binary, address: u64) -> Option<(Symbol, Range<u64>)> {
        let after = self.symbols.partition_point(|symbol| symbol.start <= address);
        let mut before = self.symbols[..after].iter().rev().take(MAX_NESTED);
        let covers = |symbol: &Symbol| address - symbol.start < symbol.size.into();
        if let Some(covering) = before.find(|symbol| covers(symbol)) {
            let best = self.best_at(covering.start, covers)?;
            return Some((best, best.start..best.start.saturating_add(best.size.into())));
        }
        let start = self.symbols[..after].last()?.start;
        if self.aliases(start).iter().any(|symbol| symbol.size > 0) {
            return None;
        }
        let next = self.symbols.get(after).map_or(u64::MAX, |symbol| symbol.start);
        let end = self.end_of_unsized(binary, start, address)?.min(next);
        Some((self.best_at(start, |_| true)?, start..end))
    }

    /// A symbol without a size reaches `address` only if no other function can lie between them.
    fn end_of_unsized(&self, binary: &Binary, start: u64, address: u64) -> Option<u64> {
        match binary.frame_tables().function_range(ElfAddress(address)) {
            // glibc starts the rules for a signal's return stub one byte early.
            Some(function) => (start.checked_sub(function.start.0)? <= 1).then_some(function.end.0),
            None if self.complete => {
                let section = binary.sections().iter().find(|s| s.holds_code(start))?;
                Some(section.addresses().end).filter(|&end| address < end)
            }
            None => None,
        }
    }

    fn aliases(&self, start: u64) -> &[Symbol] {
        let rest = &self.symbols[self.symbols.partition_point(|symbol| symbol.start < start)..];
        &rest[..rest.partition_point(|symbol| symbol.start == start)]
    }

    /// The most public of the accepted names for the code at `start`.
    pub fn best_at(&self, start: u64, accept: impl Fn(&Symbol) -> bool) -> Option<Symbol> {
        let rank = |symbol: &&Symbol| {
            let name = self.raw_name(symbol);
            let name = &name[..memchr::memchr(b'@', name).unwrap_or(name.len())];
            (symbol.label, symbol.local, obscurity(name), name)
        };
        self.aliases(start).iter().filter(|symbol| accept(symbol)).min_by_key(rank).copied()
    }

    fn raw_name(&self, symbol: &Symbol) -> &[u8] {
        string_at(&self.names, symbol.name as usize)
    }

    fn full_name(&self, symbol: &Symbol) -> Cow<'_, str> {
        String::from_utf8_lossy(self.raw_name(symbol))
    }

    /// Still mangled, but the same for all parts and copies of a function.
    pub fn base_name(&self, symbol: &Symbol) -> &str {
        let name = self.raw_name(symbol);
        let name = name.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        if self.go { name.trim_end_matches(".abi0") } else { without_suffixes(name) }
    }

    fn is_copy(&self, symbol: &Symbol) -> bool {
        let name = self.full_name(symbol);
        // These two suffixes keep different static functions apart.
        let renamed = name.contains(".lto_priv.") || name.contains(".llvm.");
        name.ends_with(".cold") || !renamed && without_version(&name) != self.base_name(symbol)
    }

    /// The whole functions that share the symbol's base name, by address.
    fn namesakes(&self, symbol: &Symbol) -> Vec<Symbol> {
        let key = |symbol: &Symbol| {
            let rest = self.names.get(symbol.name as usize..).unwrap_or_default();
            hash(&rest[..memchr::memchr3(0, b'.', b'@', rest).unwrap_or(rest.len())]) as u32
        };
        let by_name = self.by_name.get_or_init(|| {
            let mut by_name: Vec<_> = self.symbols.iter().map(key).zip(0..).collect();
            by_name.sort_unstable();
            by_name
        });
        let name = self.base_name(symbol);
        let key = key(symbol);
        let rows = &by_name[by_name.partition_point(|row| row.0 < key)..];
        let rows = rows.iter().take_while(|row| row.0 == key);
        let symbols = rows.map(|row| self.symbols[row.1 as usize]);
        symbols.filter(|other| self.base_name(other) == name && !self.is_copy(other)).collect()
    }

    /// Names the function that the symbol is, or is a part of.
    pub fn frame(&self, symbol: Symbol) -> Frame {
        // Go's and Rust's names are unique as they are, and large programs have many.
        let is_unique = self.go || is_rust(self.base_name(&symbol)) && !self.is_copy(&symbol);
        let (symbol, rank) =
            if symbol.local && !is_unique { self.resolve_local(symbol) } else { (symbol, 0) };
        let demangled = demangle(self.base_name(&symbol));
        Frame::new(&demangled.name, demangled.signature.wrapping_add(rank))
    }

    /// Returns the whole function, and a number that sets it apart from its namesakes.
    fn resolve_local(&self, symbol: Symbol) -> (Symbol, u64) {
        let mut namesakes = self.namesakes(&symbol);
        let mut whole = symbol;
        if self.is_copy(&symbol) {
            let with_source = |source| {
                let mut matching = namesakes.iter().filter(|other| other.source == source);
                matching.next().filter(|first| matching.all(|other| other.start == first.start))
            };
            match with_source(symbol.source).or_else(|| with_source(0)) {
                Some(found) => whole = *found,
                None => return (symbol, hash(symbol.source)),
            }
        }
        namesakes.sort_by_key(|other| other.local);
        let rank = namesakes.iter().position(|other| other.start == whole.start).unwrap_or(0);
        match self.best_at(whole.start, |_| true) {
            Some(public) if !public.local => (public, 0),
            Some(best) if whole != symbol => (best, rank as u64),
            _ => (whole, rank as u64),
        }
    }
}

/// The table's entries, without any that is cut short.
pub(crate) fn whole_entries<T: object::Pod>(bytes: &[u8]) -> &[T] {
    let entries = object::slice_from_bytes(bytes, bytes.len() / size_of::<T>());
    entries.map_or(&[], |(entries, _)| entries)
}
