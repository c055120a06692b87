//! Names the addresses of one binary, from the best of the tables that describe it.

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use object::elf;
use rustc_hash::FxHashMap;

use crate::debug_files::{DebugFiles, has_dwarf, mini_debug_info};
use crate::dwarf::Dwarf;
use crate::once::once;
use crate::plt::Stubs;
use crate::python_methods::python_methods;
use crate::symbol_table::{NamedFunction, SymbolTable};
use crate::{Binary, DebugSearch, ElfAddress, Error};

/// One function's part in an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    pub name: Arc<str>,
    /// Tells apart the functions of one binary that share a name. It is the same for all of a
    /// function's inlined copies, clones and cold parts.
    pub identity: u64,
    pub file: Option<Arc<str>>,
    /// 0 when unknown. For all but the innermost frame, the line of the inlined call.
    pub line: u32,
}

impl Frame {
    /// In bytes, with its name and its place in a cache.
    pub(crate) const USUAL_SIZE: usize = 256;

    pub(crate) fn new(name: &str, identity: u64) -> Self {
        Self { name: name.into(), identity, file: None, line: 0 }
    }
}

/// The best that a binary's tables can say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quality {
    Nothing,
    /// The binary is stripped, so only exported functions have names.
    Exports,
    Functions,
    /// Source lines and inlined functions too.
    Lines,
}

pub struct Symbolizer {
    binary: Arc<Binary>,
    debug_files: DebugFiles,
    tables: Option<Tables>,
    /// Only the first is kept, because the rest tend to follow from it.
    trouble: Option<Error>,
    warned: bool,
}

struct Tables {
    symbols: SymbolTable,
    symbol_frames: FxHashMap<u64, Frame>,
    stubs: OnceLock<Stubs>,
    python_methods: OnceLock<FxHashMap<u64, Frame>>,
    dwarf: Option<Dwarf>,
    missing_supplement: Option<Vec<u8>>,
    quality: Quality,
}

impl Tables {
    fn lookup(
        &mut self,
        binary: &Binary,
        address: u64,
        frames: &mut Vec<Frame>,
    ) -> Result<(), Error> {
        let outcome = self.find_frames(binary, address, frames);
        // A name that could not be read is empty, and its callees would pass for its caller's.
        frames.truncate(frames.iter().take_while(|frame| !frame.name.is_empty()).count());
        self.symbols.take_failure().map_or(outcome, Err)
    }

    fn find_frames(
        &mut self,
        binary: &Binary,
        address: u64,
        frames: &mut Vec<Frame>,
    ) -> Result<(), Error> {
        let symbols = &self.symbols;
        if Stubs::may_hold(binary, address) {
            frames.extend(once(&self.stubs, || Stubs::read(binary))?.frame(address, symbols));
            return Ok(());
        }
        if let Some((symbol, _)) = symbols.find(binary, address) {
            let known = self.symbol_frames.entry(symbol.start);
            frames.push(known.or_insert_with(|| symbols.frame(symbol)).clone());
        } else if self.quality <= Quality::Exports {
            let methods = self.python_methods.get_or_init(|| python_methods(binary));
            let function = || binary.function_range(ElfAddress(address));
            let function = (!methods.is_empty()).then(function).flatten();
            frames.extend(function.and_then(|function| methods.get(&function.start.0)).cloned());
        }
        self.dwarf.as_mut().map_or(Ok(()), |dwarf| dwarf.refine(address, symbols, frames))
    }
}

impl Symbolizer {
    /// Reads nothing yet. `path` is where the profiled process saw the binary. `debug_files` are
    /// tried before `search`, and ignored unless they belong to the binary.
    pub fn new(
        binary: Arc<Binary>,
        path: &Path,
        debug_files: Vec<Binary>,
        search: &DebugSearch,
    ) -> Self {
        let debug_files = DebugFiles {
            binary_path: path.to_owned(),
            passed: debug_files.into_iter().map(Arc::new).collect(),
            search: search.clone(),
        };
        Self { binary, debug_files, tables: None, trouble: None, warned: false }
    }

    pub fn binary(&self) -> &Arc<Binary> {
        &self.binary
    }

    /// Replaces `frames` with the function at `address` and those inlined there, outermost first.
    /// Leaves it empty if nothing names the address: see [`Self::function_start`].
    pub fn lookup(&mut self, address: ElfAddress, frames: &mut Vec<Frame>) {
        frames.clear();
        let binary = self.binary.clone();
        let outcome = self.tables().lookup(&binary, address.0, frames);
        self.note(outcome);
    }

    /// Where the unnamed function around `address` starts; `address` itself if nothing tells.
    pub fn function_start(&self, address: ElfAddress) -> ElfAddress {
        self.binary.function_range(address).map_or(address, |range| range.start)
    }

    /// The unbroken stretch of one function's code around `address`, named or not.
    pub fn function_range(&mut self, address: ElfAddress) -> Option<Range<ElfAddress>> {
        let binary = self.binary.clone();
        match self.tables().symbols.find(&binary, address.0) {
            Some((_, range)) => Some(ElfAddress(range.start)..ElfAddress(range.end)),
            None => binary.function_range(address),
        }
    }

    /// The functions whose symbols, still mangled, contain `hint`.
    pub fn functions(&mut self, hint: &str) -> Vec<NamedFunction> {
        self.tables().symbols.functions(hint)
    }

    /// The symbol that starts at `address`, as the linker has it.
    pub(crate) fn symbol_at(&mut self, address: ElfAddress) -> Option<String> {
        let symbols = &self.tables().symbols;
        symbols.best_at(address.0, |_| true).map(|symbol| symbols.full_name(&symbol))
    }

    /// Names of functions that hold an inlined copy of a wanted one: of those that were compiled
    /// together with the code at `beside`, or else of all that are read before the `deadline`.
    pub fn inlined_into(
        &mut self,
        is_wanted: &dyn Fn(&str) -> bool,
        beside: Option<ElfAddress>,
        deadline: Instant,
    ) -> Vec<Arc<str>> {
        let Tables { dwarf: Some(dwarf), symbols, .. } = self.tables() else { return Vec::new() };
        let outcome = dwarf.inlined_into(is_wanted, beside.map(|it| it.0), deadline, symbols);
        self.note(outcome)
    }

    pub fn quality(&mut self) -> Quality {
        self.tables().quality
    }

    /// The build id of a dwz file that the DWARF needs, if it was not found.
    pub fn missing_supplement(&mut self) -> Option<Vec<u8>> {
        self.tables().missing_supplement.clone()
    }

    /// A sentence about damage that the lookups so far have met. There is at most one.
    pub fn take_warning(&mut self) -> Option<String> {
        let trouble = self.trouble.as_ref().or(self.binary.section_damage());
        let trouble = trouble.filter(|_| !self.warned)?;
        self.warned = true;
        let path = self.debug_files.binary_path.display();
        Some(format!("Names in {path} may be missing, because {trouble}."))
    }

    /// Roughly how much memory [`Self::drop_tables`] would free.
    pub fn byte_size(&self) -> usize {
        let Some(tables) = &self.tables else { return 0 };
        let dwarf = tables.dwarf.as_ref().map_or(0, Dwarf::byte_size);
        tables.symbols.byte_size() + tables.symbol_frames.len() * Frame::USUAL_SIZE + dwarf
    }

    /// The next lookup reads them again.
    pub fn drop_tables(&mut self) {
        self.tables = None;
    }

    fn tables(&mut self) -> &mut Tables {
        let tables = self.tables.take().unwrap_or_else(|| self.load());
        self.tables.insert(tables)
    }

    fn load(&mut self) -> Tables {
        let files = &self.debug_files;
        let own = Some(self.binary.clone()).filter(|binary| has_dwarf(binary));
        let debug_file = own.or_else(|| files.for_binary(&self.binary));
        let mut missing_supplement = None;
        let dwarf = debug_file.as_ref().filter(|file| has_dwarf(file)).map(|file| {
            let supplement = files.supplement_for(file);
            missing_supplement = file.supplement_id().filter(|_| supplement.is_none());
            Dwarf::new(file.clone(), supplement, &files.binary_path, &files.search)
        });
        let (symbols, quality) = self.load_symbols(debug_file.as_ref());
        let quality = if dwarf.is_some() { Quality::Lines } else { quality };
        Tables {
            symbols,
            symbol_frames: Default::default(),
            stubs: Default::default(),
            python_methods: Default::default(),
            dwarf,
            missing_supplement,
            quality,
        }
    }

    fn load_symbols(&mut self, debug_file: Option<&Arc<Binary>>) -> (SymbolTable, Quality) {
        let binary = self.binary.clone();
        let mut symbols = SymbolTable::default();
        let mut files = debug_file.into_iter().chain([&binary]);
        let mut listed = files.any(|file| self.note(symbols.add(file, elf::SHT_SYMTAB)));
        if !listed {
            let inner = self.note(mini_debug_info(&binary)).map(Arc::new);
            listed = inner.is_some_and(|inner| self.note(symbols.add(&inner, elf::SHT_SYMTAB)));
            listed |= self.note(symbols.add_go(&binary));
            self.note(symbols.add(&binary, elf::SHT_DYNSYM));
            if self.debug_files.binary_path == Path::new("[vdso]") {
                symbols.add_vdso_bodies(&binary);
            }
        }
        symbols.sort();
        let quality = if listed { Quality::Functions } else { Quality::Exports };
        let quality = if symbols.is_empty() { Quality::Nothing } else { quality };
        (symbols, quality)
    }

    fn note<T: Default>(&mut self, outcome: Result<T, Error>) -> T {
        outcome.unwrap_or_else(|error| {
            self.trouble.get_or_insert(error);
            T::default()
        })
    }
}
