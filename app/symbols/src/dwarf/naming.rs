//! Gives a function the one name and identity that all its copies share.

use std::sync::Arc;

use gimli::DwLang;

use super::units::{Place, Units};
use crate::demangle::{self, Demangled, hash};
use crate::symbol_table::SymbolTable;
use crate::{Error, Frame};

/// Real chains of origins have three links; a longer one is a loop.
const MAX_ORIGINS: usize = 16;
const MAX_SCOPES: usize = 32;

/// What a function's entry says, together with the entries that it is a copy of.
struct Description {
    name: Option<String>,
    linkage_name: Option<String>,
    external: bool,
    file: Option<Arc<str>>,
    line: Option<u64>,
    /// The last of the entries, which lies inside the function's namespace or class.
    declaration: Place,
}

pub(super) struct Namer<'a> {
    pub units: &'a mut Units,
    pub symbols: &'a SymbolTable,
    pub language: Option<DwLang>,
}

impl Namer<'_> {
    /// `copy` is the start of an out-of-line copy of the function, if one is known.
    pub fn frame(&mut self, function: Place, copy: Option<u64>) -> Result<Option<Frame>, Error> {
        let described = self.describe(function)?;
        let symbol = copy.and_then(|start| self.symbols.best_at(start, |_| true));
        let mangled = described.linkage_name.as_deref().filter(|name| demangle::is_mangled(name));
        let from_symbol = symbol.filter(|_| mangled.is_none()).and_then(|symbol| {
            let frame = self.symbols.frame(symbol);
            let is_mangled = demangle::is_mangled(&self.symbols.base_name(&symbol));
            described.is_called(&frame.name, is_mangled).then_some(frame)
        });
        let Demangled { name, signature } = match (mangled, &from_symbol, &described.name) {
            (Some(mangled), ..) => demangle::demangle(demangle::without_suffixes(mangled)),
            (None, Some(frame), _) => Demangled { name: frame.name.to_string(), signature: 0 },
            (None, None, Some(name)) => {
                Demangled { name: self.qualified(name, &described.declaration)?, signature: 0 }
            }
            (None, None, None) => return Ok(None),
        };
        let identity = match (&described.file, self.language) {
            (None, _) => from_symbol.map_or(signature, |frame| frame.identity),
            // This joins a generic's instances where they share a name, and parts its closures.
            (Some(file), Some(gimli::DW_LANG_Rust)) => hash((file, described.line)),
            (Some(_), _) if described.external => signature,
            (Some(file), _) if mangled.is_some() || !self.has_scopes() => hash((file, signature)),
            // GCC gives no linkage name to internal functions, so the line parts their overloads.
            (Some(file), _) => hash((file, described.line)),
        };
        Ok(Some(Frame::new(&name, identity)))
    }

    fn describe(&mut self, function: Place) -> Result<Description, Error> {
        let mut found = Description {
            name: None,
            linkage_name: None,
            external: false,
            file: None,
            line: None,
            declaration: function,
        };
        for _ in 0..MAX_ORIGINS {
            let Place { unit, offset } = found.declaration.clone();
            let entry = unit.entry(offset)?;
            if found.name.is_none() {
                found.name = unit.text(entry.name.as_ref())?;
            }
            if found.linkage_name.is_none() {
                found.linkage_name = unit.text(entry.linkage_name.as_ref())?;
            }
            if let (None, Some(index)) = (&found.file, entry.declared_file) {
                found.file = unit.file_path(index)?;
            }
            found.line = found.line.or(entry.declared_line);
            found.external |= entry.external;
            let Some(origin) = entry.origin else { break };
            let Some(origin) = self.units.follow(&unit, origin)? else { break };
            found.declaration = origin;
        }
        Ok(found)
    }

    fn has_scopes(&self) -> bool {
        use gimli::{DW_LANG_C, DW_LANG_C11, DW_LANG_C17, DW_LANG_C89, DW_LANG_C99, DW_LANG_Go};
        let flat = [DW_LANG_C, DW_LANG_C89, DW_LANG_C99, DW_LANG_C11, DW_LANG_C17, DW_LANG_Go];
        !self.language.is_some_and(|language| flat.contains(&language))
    }

    /// Puts the namespaces and classes around a declaration before its name.
    fn qualified(&mut self, name: &str, declaration: &Place) -> Result<String, Error> {
        let mut parts = vec![name.to_owned()];
        let mut inner = declaration.clone();
        while self.has_scopes() && parts.len() < MAX_SCOPES {
            let Some(scope) = inner.unit.outline()?.scopes_around(inner.offset).next() else {
                break;
            };
            let tag = scope.tag;
            let offset = scope.entries.start;
            let outer = self.describe(Place { offset, ..inner })?;
            if let Some(mangled) = outer.linkage_name.filter(|_| tag == gimli::DW_TAG_subprogram) {
                parts.push(demangle::display_name(&mangled));
                break;
            }
            let nameless = match tag {
                gimli::DW_TAG_namespace => "(anonymous namespace)",
                _ if name.starts_with("operator()") => "{lambda}",
                _ => "{unnamed type}",
            };
            parts.push(outer.name.unwrap_or(nameless.into()));
            inner = outer.declaration;
        }
        parts.reverse();
        Ok(demangle::abridge(&parts.join("::")))
    }
}

impl Description {
    /// Whether a symbol at the function's address names this function, and not another that the
    /// linker folded into it for having the same code.
    fn is_called(&self, symbol: &str, is_mangled: bool) -> bool {
        let Some(name) = &self.name else { return true };
        if is_mangled {
            return symbol.contains(name.split('<').next().unwrap_or_default());
        }
        // glibc defines `__libc_malloc` and exports it as `malloc`.
        let mut own_names = self.linkage_name.iter().chain([name]);
        name == symbol || own_names.any(|own| own.starts_with('_') && own.contains(symbol))
    }
}
