//! Finds the library and the function for an address in a capture.

use rustc_hash::FxHashMap;
use smolder_model::*;
use smolder_symbols::KernelSymbols;
use smolder_sysprof_capture::bundle::Bundle;

use super::tasks::{Epoch, Histories};
use crate::code::{Code, unnamed_location};

/// A word of a stack, with what its position says about it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Address {
    pub value: u64,
    pub in_kernel: bool,
    /// It is a return address.
    pub is_caller: bool,
}

impl Address {
    /// Its flags, as a number below 4.
    #[inline]
    pub fn role(self) -> usize {
        usize::from(self.in_kernel) << 1 | usize::from(self.is_caller)
    }
}

/// The capture's own names come first, then those of binaries on this machine.
pub(super) struct Names<'a> {
    pub bundle: Bundle,
    pub kernel: KernelSymbols,
    pub jit_names: FxHashMap<u64, StringId>,
    pub code: &'a mut Code,
}

impl Names<'_> {
    /// `None` for an address that is not known to be code.
    pub fn locate(
        &mut self,
        histories: &Histories,
        epoch: Epoch,
        address: Address,
        builder: &mut Builder,
    ) -> Option<LocationId> {
        if let Some(&name) = self.jit_names.get(&address.value) {
            return Some(builder.location_of(Function {
                name,
                kind: CodeKind::Jit,
                ..Default::default()
            }));
        }
        let instruction = address.value.saturating_sub(address.is_caller.into());
        let bundled = self.bundle.find(epoch.pid, address.value, instruction);
        let bundled = bundled.map(|texts| texts.map(|text| builder.string(&text)));
        if address.in_kernel {
            return Some(self.locate_in_kernel(
                instruction,
                bundled.map(|[name, _]| name),
                builder,
            ));
        }
        let mapping = histories.mapping(epoch, instruction);
        let Some([name, tag]) = bundled else {
            let mapping = mapping?;
            let offset = (instruction - mapping.start).wrapping_add(mapping.file_offset);
            return Some(self.code.locate(mapping.file, offset, builder));
        };
        let library = match mapping {
            Some(mapping) => Some(self.code.library(mapping.file, builder)),
            None => (tag != StringId::EMPTY).then(|| self.code.plain_library(tag, builder)),
        };
        let kind = match library {
            None if &builder.definitions().strings[name] == TRUNCATED => CodeKind::Truncated,
            _ => library.map(|id| builder.definitions().libraries[id].kind).unwrap_or_default(),
        };
        Some(builder.location_of(Function { name, library, kind, ..Function::default() }))
    }

    fn locate_in_kernel(
        &mut self,
        address: u64,
        bundled: Option<StringId>,
        builder: &mut Builder,
    ) -> LocationId {
        let symbol = self.kernel.lookup(address);
        let module = symbol.as_ref().and_then(|symbol| symbol.module.as_ref());
        let path =
            builder.string(&module.map_or(KERNEL_LIBRARY.into(), |module| format!("{module}.ko")));
        let library = Some(self.code.plain_library(path, builder));
        match bundled.or_else(|| Some(builder.string(&symbol?.name))) {
            Some(name) => builder.location_of(Function {
                name,
                library,
                kind: CodeKind::Kernel,
                ..Default::default()
            }),
            None => unnamed_location(library, builder),
        }
    }
}
