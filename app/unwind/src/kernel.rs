//! Names kernel addresses.

use rustc_hash::FxHashMap;
use smolder_model::{Builder, CodeKind, Function, LibraryId, LocationId, Renumbering};
use smolder_symbols::{Advice, Frame, KernelSymbols};

use crate::naming::{Names, add_library, name_location};

const KERNEL: &str = "[kernel]";

#[derive(Default)]
pub(crate) struct KernelSites {
    symbols: KernelSymbols,
    libraries: FxHashMap<Option<String>, LibraryId>,
    locations: FxHashMap<u64, LocationId>,
}

impl KernelSites {
    pub fn set_symbols(&mut self, symbols: KernelSymbols) {
        self.symbols.replace(symbols);
        self.locations.clear();
    }

    pub fn add_symbol(&mut self, start: u64, length: u64, name: &str, module: &str) {
        self.symbols.add(start, length, name, module);
        self.locations.retain(|address, _| address.wrapping_sub(start) >= length);
    }

    /// Appends a chain's locations. An interrupted function's address is not a return address,
    /// and nothing marks it, so all are looked up as they are.
    pub fn extend(&mut self, builder: &mut Builder, chain: &[u64], to: &mut Vec<LocationId>) {
        let shown = if self.symbols.is_empty() { chain.len().min(1) } else { chain.len() };
        for &address in &chain[..shown] {
            let known = self.locations.get(&address).copied();
            to.push(known.unwrap_or_else(|| self.learn(builder, address)));
        }
    }

    #[cold]
    fn learn(&mut self, builder: &mut Builder, address: u64) -> LocationId {
        let symbol = self.symbols.lookup(address);
        let module = symbol.as_ref().and_then(|symbol| symbol.module.clone());
        let advice = self.symbols.is_empty().then_some(Advice::KernelHidden);
        let library = *self.libraries.entry(module).or_insert_with_key(|module| {
            let name = module.as_ref().map_or(KERNEL.into(), |module| format!("[{module}]"));
            add_library(builder, &name, CodeKind::Kernel, advice)
        });
        let location = match symbol {
            Some(symbol) => {
                let frame = Frame {
                    name: symbol.name.into(),
                    identity: symbol.identity,
                    file: None,
                    line: 0,
                };
                let location = builder.add_location(Some(library), address);
                name_location(builder, location, &Names::Found(vec![frame]));
                location
            }
            None => {
                let name = builder.string(KERNEL);
                let kind = CodeKind::Kernel;
                let function =
                    Function { name, library: Some(library), kind, identity: 0, unnamed: true };
                builder.location_of(function)
            }
        };
        self.locations.insert(address, location);
        location
    }

    pub fn renumber(&mut self, ids: &Renumbering) {
        self.libraries.retain(|_, id| ids.update(id));
        self.locations.retain(|_, id| ids.update(id));
    }
}
