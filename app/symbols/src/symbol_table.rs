//! The functions that `.symtab` and `.dynsym` name, merged from any number of files.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use object::read::elf::Sym;
use object::{Endianness, elf};

use crate::demangle::{demangle, hash, is_rust, obscurity, without_suffixes, without_version};
use crate::symbol_names::{MANY_NAMES, ONE_NAME, SymbolNames};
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
    is_chooser: bool,
}

/// A function that a symbol names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedFunction {
    /// As reports show it.
    pub name: String,
    pub start: ElfAddress,
    /// The code only chooses the real function when the program is loaded, as for `memcpy`.
    pub is_chooser: bool,
}

#[derive(Default)]
pub(crate) struct SymbolTable {
    /// By address once [`Self::sort`] has run.
    symbols: Vec<Symbol>,
    names: SymbolNames,
    /// Hashes of names up to any dot or version, each with an index into `symbols`.
    by_name: OnceCell<Vec<(u32, u32)>>,
    /// Static functions are listed, so a gap between symbols hides no other function.
    complete: bool,
    /// Go separates packages with dots, so `main.cold` is a whole name there.
    go: bool,
}

impl SymbolTable {
    /// Adds the file's table of that kind. Returns whether it has one.
    pub fn add(&mut self, file: &Arc<Binary>, kind: elf::SectionType) -> Result<bool, Error> {
        let table = file.sections().iter().find(|s| s.kind == kind && !s.file_range.is_empty());
        let Some(table) = table else { return Ok(false) };
        let names = file.section_at(table.link).filter(|names| names.kind == elf::SHT_STRTAB);
        let names = names.ok_or_else(|| Error::damaged("its symbols have no names"))?;
        let entries = file.read_section(table)?;
        let names = self.names.add_section(file, names)?;
        if file.is_64_bit() {
            self.add_entries::<elf::Sym64<Endianness>>(file, &entries, &names);
        } else {
            self.add_entries::<elf::Sym32<Endianness>>(file, &entries, &names);
        }
        self.go |= file.sections().iter().any(go::is_function_table);
        Ok(true)
    }

    fn add_entries<S: Sym<Endian = Endianness>>(
        &mut self,
        file: &Binary,
        entries: &[u8],
        names: &Range<u32>,
    ) {
        let endian = file.endianness();
        // The lowest bit of a 32-bit Arm function's address only selects the instruction set.
        let mask = if file.architecture() == Architecture::Arm { !1 } else { !0 };
        let mut sources = 0;
        let mut source = 0;
        for entry in whole_entries::<S>(entries) {
            // Offset 0 is the empty name.
            let name = names.start.saturating_add(entry.st_name(endian));
            let has_name = name != names.start && name < names.end;
            let label = match entry.st_type() {
                elf::STT_FUNC | elf::STT_GNU_IFUNC => false,
                elf::STT_NOTYPE => true,
                elf::STT_FILE => {
                    // GNU ld lists hidden functions under a file without a name.
                    sources += 1;
                    source = if has_name { sources } else { 0 };
                    continue;
                }
                _ => continue,
            };
            let start = entry.st_value(endian).into() & mask;
            if !has_name || !file.is_code(entry.st_shndx(endian).0.into(), start) {
                continue;
            }
            // Arm's `$x` and `$d`, and `.L` labels, mark places inside functions.
            let is_mark = |name: &[u8]| matches!(name, [] | [b'$' | b'.', ..]);
            if label && self.names.with(name, ONE_NAME, is_mark) {
                continue;
            }
            let local = entry.is_local();
            let is_static = local && entry.st_visibility() == elf::STV_DEFAULT;
            self.complete |= local && !label;
            self.symbols.push(Symbol {
                start,
                size: entry.st_size(endian).into().try_into().unwrap_or(0),
                name,
                source: if is_static { source } else { 0 },
                local,
                label,
                is_chooser: entry.st_type() == elf::STT_GNU_IFUNC,
            });
        }
    }

    /// Adds the functions that a Go program lists for its own stack traces.
    pub fn add_go(&mut self, binary: &Binary) -> Result<bool, Error> {
        let Some(table) = binary.go_table()? else { return Ok(false) };
        self.go = true;
        let functions = table.functions().map_while(Result::ok);
        let names = functions.flat_map(|(_, name)| name.iter().copied().chain([0]));
        let mut next_name = self.names.add_bytes(names.collect())?.start;
        for function in table.functions() {
            let (code, name) = function?;
            self.symbols.push(Symbol {
                start: code.start,
                size: (code.end - code.start) as u32,
                name: next_name,
                source: 0,
                local: false,
                label: false,
                is_chooser: false,
            });
            next_name += name.len() as u32 + 1;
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
            let body = binary.function_range(target)?;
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
        self.symbols.shrink_to_fit();
    }

    pub fn byte_size(&self) -> usize {
        let by_name = self.by_name.get().map_or(0, |rows| size_of_val(&rows[..]));
        size_of_val(&self.symbols[..]) + by_name + self.names.byte_size()
    }

    /// Why names have come out empty since the last call, if any has.
    pub fn take_failure(&self) -> Option<Error> {
        self.names.take_failure()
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
        match binary.function_range(ElfAddress(address)) {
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
            let mut name = self.names.get(symbol.name);
            name.truncate(memchr::memchr(b'@', &name).unwrap_or(name.len()));
            (symbol.label, symbol.local, obscurity(&name), name)
        };
        match self.aliases(start) {
            [only] => Some(*only).filter(accept),
            aliases => aliases.iter().filter(|symbol| accept(symbol)).min_by_key(rank).copied(),
        }
    }

    /// The functions that can be called, of those whose symbols contain `hint`. An alias that is
    /// less public comes after the others.
    pub fn functions(&self, hint: &str) -> Vec<NamedFunction> {
        let finder = memchr::memmem::Finder::new(hint);
        let mut symbols = Vec::from_iter(self.symbols.iter().filter(|symbol| !symbol.label));
        symbols.sort_unstable_by_key(|symbol| symbol.name);
        let mut found = Vec::new();
        for symbol in symbols {
            let is_wanted = |name: &[u8]| {
                finder.find(name).is_some()
                    && (self.go || memchr::memmem::find(name, b".cold").is_none())
            };
            if self.names.with(symbol.name, MANY_NAMES, is_wanted) {
                let name = demangle(&self.base_name(symbol)).name;
                let rank = (symbol.start, symbol.local, obscurity(name.as_bytes()));
                let start = ElfAddress(symbol.start);
                found.push((rank, NamedFunction { name, start, is_chooser: symbol.is_chooser }));
            }
        }
        found.sort_by_key(|(rank, _)| *rank);
        found.into_iter().map(|(_, function)| function).collect()
    }

    pub fn full_name(&self, symbol: &Symbol) -> String {
        self.names.with(symbol.name, ONE_NAME, |name| String::from_utf8_lossy(name).into_owned())
    }

    /// Still mangled, but the same for all parts and copies of a function.
    pub fn base_name(&self, symbol: &Symbol) -> String {
        self.names.with(symbol.name, ONE_NAME, |name| {
            let name = name.utf8_chunks().next().map_or("", |chunk| chunk.valid());
            if self.go { name.trim_end_matches(".abi0") } else { without_suffixes(name) }.to_owned()
        })
    }

    fn is_copy(&self, symbol: &Symbol) -> bool {
        let name = self.full_name(symbol);
        // These two suffixes keep different static functions apart.
        let renamed = name.contains(".lto_priv.") || name.contains(".llvm.");
        name.ends_with(".cold") || !renamed && without_version(&name) != self.base_name(symbol)
    }

    /// The whole functions that share the symbol's base name, by address.
    fn namesakes(&self, symbol: &Symbol) -> Vec<Symbol> {
        let key = |name: &[u8]| {
            hash(&name[..memchr::memchr2(b'.', b'@', name).unwrap_or(name.len())]) as u32
        };
        let by_name = self.by_name.get_or_init(|| {
            // In the order of their offsets, the names take one pass over the file.
            let mut rows: Vec<_> = self.symbols.iter().map(|it| it.name).zip(0..).collect();
            rows.sort_unstable();
            for (name, _) in &mut rows {
                *name = self.names.with(*name, MANY_NAMES, key);
            }
            rows.sort_unstable();
            rows
        });
        let name = self.base_name(symbol);
        let key = self.names.with(symbol.name, ONE_NAME, key);
        let rows = &by_name[by_name.partition_point(|row| row.0 < key)..];
        let rows = rows.iter().take_while(|row| row.0 == key);
        let symbols = rows.map(|row| self.symbols[row.1 as usize]);
        symbols.filter(|other| self.base_name(other) == name && !self.is_copy(other)).collect()
    }

    /// Names the function that the symbol is, or is a part of.
    pub fn frame(&self, symbol: Symbol) -> Frame {
        // Go's and Rust's names are unique as they are, and large programs have many.
        let is_unique = self.go || is_rust(&self.base_name(&symbol)) && !self.is_copy(&symbol);
        let (symbol, rank) =
            if symbol.local && !is_unique { self.resolve_local(symbol) } else { (symbol, 0) };
        let demangled = demangle(&self.base_name(&symbol));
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
