//! Inlined functions and source lines from DWARF.
//!
//! A recording touches few of a binary's units, so nothing is read, decompressed or parsed until
//! an address needs it. The addr2line crate is not used because it parses every unit's header
//! first, needs whole sections in memory, and does not say where a function was declared.

mod entry;
mod file;
mod lines;
mod naming;
mod outline;
mod range_index;
mod split;
mod unit;
mod units;

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use rustc_hash::FxHashMap;

use crate::symbol_table::SymbolTable;
use crate::{Binary, DebugSearch, Error, Frame};
use entry::Reference;
use file::DwarfFile;
use naming::Namer;
use unit::{Home, Unit};
use units::Units;

pub(crate) struct Dwarf {
    units: Units,
    /// By the address of the unit that refers to the function, and its reference.
    names: FxHashMap<(usize, Reference), Option<Frame>>,
}

impl Dwarf {
    pub fn new(
        file: Arc<Binary>,
        supplement: Option<Arc<Binary>>,
        binary_path: &Path,
        search: &DebugSearch,
    ) -> Self {
        let open = |file| Arc::new(DwarfFile::new(file));
        let home = Home::new(open(file), supplement.map(open));
        Self { units: Units::new(home, binary_path, search), names: FxHashMap::default() }
    }

    pub fn byte_size(&self) -> usize {
        self.units.byte_size() + self.names.len() * Frame::USUAL_SIZE
    }

    /// Improves `frames`, which holds what the symbol tables say of `address`, if anything.
    /// After an error it is still true as far as it goes.
    pub fn refine(
        &mut self,
        address: u64,
        symbols: &SymbolTable,
        frames: &mut Vec<Frame>,
    ) -> Result<(), Error> {
        let Some(unit) = self.units.at_address(address)? else { return Ok(()) };
        // Assemblers describe each alias as a function, and the symbols choose better among them.
        let is_assembly = unit.root.language == Some(gimli::DW_LANG_Mips_Assembler);
        let outline = unit.outline()?;
        if let Some(function) = outline.function_at(address).filter(|_| !is_assembly) {
            let own = Reference::Unit(function.offset);
            if let Some(frame) = self.name(&unit, own, Some(function.address), symbols)? {
                frames.clear();
                frames.push(frame);
            }
            for call in function.calls_at(&unit, address)? {
                let Some(caller) = frames.last_mut() else { break };
                caller.file = call.file.map_or(Ok(None), |index| unit.file_path(index))?;
                caller.line = call.line;
                let named =
                    call.callee.map(|to| self.name(&unit, to, outline.copy_of(to), symbols));
                // Without the callee's name, its lines would be charged to the caller.
                let Some(callee) = named.transpose()?.flatten() else { return Ok(()) };
                frames.push(callee);
            }
        }
        if let (Some(innermost), Some(row)) = (frames.last_mut(), unit.lines()?.find(address)) {
            (innermost.file, innermost.line) = (unit.file_path(row.file.into())?, row.line);
        }
        Ok(())
    }

    /// See [`Symbolizer::inlined_into`](crate::Symbolizer::inlined_into).
    pub fn inlined_into(
        &mut self,
        is_wanted: &dyn Fn(&str) -> bool,
        beside: Option<u64>,
        deadline: Instant,
        symbols: &SymbolTable,
    ) -> Result<Vec<Arc<str>>, Error> {
        let mut hosts = Vec::new();
        let addresses = match beside {
            Some(address) => vec![address],
            None => self.units.address_in_each()?,
        };
        for address in addresses.into_iter().take_while(|_| Instant::now() < deadline) {
            let Some(unit) = self.units.at_address(address)? else { continue };
            let outline = unit.outline()?;
            for function in outline.functions() {
                for callee in function.callees(&unit)? {
                    let callee = self.name(&unit, callee, outline.copy_of(callee), symbols)?;
                    if callee.is_some_and(|callee| is_wanted(&callee.name)) {
                        let own = Reference::Unit(function.offset);
                        let host = self.name(&unit, own, Some(function.address), symbols)?;
                        hosts.extend(host.map(|host| host.name));
                        break;
                    }
                }
            }
        }
        Ok(hosts)
    }

    fn name(
        &mut self,
        unit: &Arc<Unit>,
        function: Reference,
        copy: Option<u64>,
        symbols: &SymbolTable,
    ) -> Result<Option<Frame>, Error> {
        let key = (Arc::as_ptr(unit).addr(), function);
        if let Some(known) = self.names.get(&key) {
            return Ok(known.clone());
        }
        let slot = self.names.entry(key).or_default();
        if let Some(place) = self.units.follow(unit, function)? {
            let mut namer = Namer { units: &mut self.units, symbols, language: unit.root.language };
            *slot = namer.frame(place, copy)?;
        }
        Ok(slot.clone())
    }
}
