//! The unwinder's two views of a sampled process: one that fills the caches, and one that only
//! reads them.

use smolder_model::{Builder, LocationId};
use smolder_symbols::unwind::{ExecutableMemory, Rule};
use smolder_symbols::{FrameAddress, RuntimeAddress};

use crate::jit::JitSites;
use crate::naming::unknown_location;
use crate::runtime::Runtime;
use crate::sites::{SiteCache, Sites};
use crate::{AddressSpace, Architecture, RawStack};

static JIT_RULE: Rule = Rule::FRAME_POINTER;
static OLD_GJS_RULE: Rule = Rule::OLD_SPIDERMONKEY;
static PYTHON_RULE: Rule = Rule::PYTHON_STUB;

/// Finds out whatever the caches lack.
pub(crate) struct CachingMemory<'a> {
    pub builder: &'a mut Builder,
    pub sites: &'a mut Sites,
    pub jit_sites: &'a mut JitSites,
    pub raw: RawStack<'a>,
}

impl ExecutableMemory for CachingMemory<'_> {
    type Frame = LocationId;

    #[inline]
    fn locate(&mut self, frame: FrameAddress) -> Option<(LocationId, &Rule)> {
        let space = self.raw.space;
        let address = frame.instruction();
        let mapping = space.find(address)?;
        if let Some(module) = &mapping.module {
            let offset = mapping.offset_of(address);
            return Some(self.sites.location_and_rule(self.builder, module, offset, frame.kind));
        }
        let location = self.jit_sites.location(self.builder, space, address, self.raw.time)?;
        let rule = match (space.runtime, self.raw.user.architecture) {
            // On aarch64, Python's stubs keep a frame pointer.
            (Runtime::Python, Architecture::X86_64) => &PYTHON_RULE,
            (Runtime::OldGjs, Architecture::X86_64) => &OLD_GJS_RULE,
            _ => &JIT_RULE,
        };
        Some((location, rule))
    }

    fn unknown_caller(&mut self) -> Option<LocationId> {
        Some(unknown_location(self.builder))
    }

    fn is_return_address(&mut self, address: RuntimeAddress) -> bool {
        let Some(mapping) = self.raw.space.find(address) else { return false };
        let Some(module) = &mapping.module else { return true };
        self.sites.follows_call(module, mapping.offset_of(address))
    }

    fn frame_depth(&mut self, address: RuntimeAddress) -> Option<u64> {
        let mapping = self.raw.space.find(address)?;
        let binary = mapping.module.as_ref()?.binary().ok()?;
        binary.frame_depth(binary.elf_address(mapping.offset_of(address))?)
    }
}

/// Only reads the caches, so that threads can share them. A sample that needs more is redone.
pub(crate) struct CachedMemory<'a> {
    pub sites: &'a SiteCache,
    pub space: &'a AddressSpace,
    pub missed: bool,
}

impl ExecutableMemory for CachedMemory<'_> {
    type Frame = LocationId;

    #[inline]
    fn locate(&mut self, frame: FrameAddress) -> Option<(LocationId, &Rule)> {
        let address = frame.instruction();
        let mapping = self.space.find(address)?;
        let offset = mapping.offset_of(address);
        let site = mapping.module.as_ref().and_then(|module| self.sites.get(module, offset));
        self.missed |= site.is_none();
        site
    }

    fn unknown_caller(&mut self) -> Option<LocationId> {
        self.missed = true;
        None
    }

    fn is_return_address(&mut self, address: RuntimeAddress) -> bool {
        let Some(mapping) = self.space.find(address) else { return false };
        let Some(module) = &mapping.module else { return true };
        let known = self.sites.follows_call(module, mapping.offset_of(address));
        self.missed |= known.is_none();
        known.unwrap_or(false)
    }

    fn frame_depth(&mut self, _: RuntimeAddress) -> Option<u64> {
        self.missed = true;
        None
    }
}
