//! `.eh_frame` and `.debug_frame`.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::OnceLock;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, EndianSlice,
    FrameDescriptionEntry, LittleEndian, RegisterRule, UnwindContext, UnwindSection, Vendor,
};

use super::registers::{Layout, Registers};
use super::rule::{Cfa, Description, Method, Place};
use crate::{Architecture, Binary, ElfAddress};

type Bytes<'a> = EndianSlice<'a, LittleEndian>;
type Entry<'a> = FrameDescriptionEntry<Bytes<'a>>;

thread_local! {
    static CONTEXT: RefCell<UnwindContext<usize>> = RefCell::new(UnwindContext::new());
}

/// A binary's call frame information. Missing or damaged tables are empty.
#[derive(Default)]
pub struct FrameTables {
    eh_frame: Table,
    eh_frame_header: Vec<u8>,
    debug_frame: Table,
    bases: BaseAddresses,
    address_size: u8,
    is_aarch64: bool,
}

#[derive(Default)]
struct Table {
    bytes: Vec<u8>,
    /// Each entry's first address and offset, sorted. Built only where no header has them.
    index: OnceLock<Vec<(u64, usize)>>,
}

impl FrameTables {
    pub(crate) fn load(binary: &Binary) -> Self {
        let read = |name: &str| {
            let section = binary.section(name).filter(|_| binary.is_little_endian());
            section.and_then(|section| binary.read_section(section).ok()).unwrap_or_default()
        };
        let address = |name: &str| binary.section(name).map_or(0, |section| section.address.0);
        let debug_frame = binary.section(".zdebug_frame").map_or(".debug_frame", |s| &s.name);
        Self {
            eh_frame: Table { bytes: read(".eh_frame"), ..Table::default() },
            eh_frame_header: read(".eh_frame_hdr"),
            debug_frame: Table { bytes: read(debug_frame), ..Table::default() },
            bases: BaseAddresses::default()
                .set_eh_frame(address(".eh_frame"))
                .set_eh_frame_hdr(address(".eh_frame_hdr"))
                .set_text(address(".text"))
                .set_got(address(".got")),
            address_size: if binary.is_64_bit() { 8 } else { 4 },
            is_aarch64: binary.architecture() == Architecture::Aarch64,
        }
    }

    /// The extent of the function around `address`, even where no symbol names it.
    pub fn function_range(&self, address: ElfAddress) -> Option<Range<ElfAddress>> {
        let entry = self.eh_frame_entry(address).or_else(|| self.debug_frame_entry(address))?;
        Some(ElfAddress(entry.initial_address())..ElfAddress(entry.end_address()))
    }

    /// What `.eh_frame` says at `address`.
    pub(super) fn eh_frame_method(&self, address: ElfAddress, layout: &Layout) -> Option<Method> {
        Some(self.method(&self.eh_frame(), &self.eh_frame_entry(address)?, address, layout))
    }

    pub(super) fn debug_frame_method(
        &self,
        address: ElfAddress,
        layout: &Layout,
    ) -> Option<Method> {
        Some(self.method(&self.debug_frame(), &self.debug_frame_entry(address)?, address, layout))
    }

    fn vendor(&self) -> Vendor {
        if self.is_aarch64 { Vendor::AArch64 } else { Vendor::Default }
    }

    fn eh_frame(&self) -> EhFrame<Bytes<'_>> {
        let mut section = EhFrame::new(&self.eh_frame.bytes, LittleEndian);
        section.set_address_size(self.address_size);
        section.set_vendor(self.vendor());
        section
    }

    fn debug_frame(&self) -> DebugFrame<Bytes<'_>> {
        let mut section = DebugFrame::new(&self.debug_frame.bytes, LittleEndian);
        section.set_address_size(self.address_size);
        section.set_vendor(self.vendor());
        section
    }

    fn eh_frame_entry(&self, address: ElfAddress) -> Option<Entry<'_>> {
        let section = self.eh_frame();
        let header = EhFrameHdr::new(&self.eh_frame_header, LittleEndian);
        let header = header.parse(&self.bases, self.address_size).ok();
        let Some(table) = header.as_ref().and_then(|header| header.table()) else {
            return self.eh_frame.entry(&section, &self.bases, address);
        };
        let offset = table.pointer_to_offset(table.lookup(address.0, &self.bases).ok()?).ok()?;
        let entry = section.fde_from_offset(&self.bases, offset, EhFrame::cie_from_offset).ok()?;
        entry.contains(address.0).then_some(entry)
    }

    fn debug_frame_entry(&self, address: ElfAddress) -> Option<Entry<'_>> {
        self.debug_frame.entry(&self.debug_frame(), &self.bases, address)
    }

    fn method<'a>(
        &self,
        section: &impl UnwindSection<Bytes<'a>>,
        entry: &Entry<'a>,
        address: ElfAddress,
        layout: &Layout,
    ) -> Method {
        let method = CONTEXT.with_borrow_mut(|context| {
            let row =
                entry.unwind_info_for_address(section, &self.bases, context, address.0).ok()?;
            let code = |code: &gimli::UnwindExpression<usize>| {
                code.get(section).ok().map(|code| Box::from(code.0.slice()))
            };
            let place = |number: u16, rule: &RegisterRule<usize>| match rule {
                RegisterRule::SameValue => Some(Place::Register(number)),
                RegisterRule::Offset(offset) => Some(Place::At(*offset)),
                RegisterRule::ValOffset(offset) => Some(Place::Is(*offset)),
                RegisterRule::Register(register) => Some(Place::Register(register.0)),
                RegisterRule::Expression(at) => code(at).map(Place::AtExpression),
                RegisterRule::ValExpression(value) => code(value).map(Place::IsExpression),
                _ => Some(Place::Lost),
            };
            let column = entry.cie().return_address_register();
            let return_address = match row.register(column) {
                Some(RegisterRule::Undefined) => return Some(Method::Root),
                Some(rule) => place(column.0, &rule)?,
                None => Place::Register(column.0),
            };
            let is_signal_frame = entry.is_signal_trampoline();
            let saved = row.registers().filter(|(register, _)| {
                let is_link = layout.has_link_register && is_signal_frame;
                Registers::is_tracked(register.0) && (*register != column || is_link)
            });
            let saved = saved.map(|(register, rule)| Some((register.0, place(register.0, rule)?)));
            let cfa = match row.cfa() {
                CfaRule::RegisterAndOffset { register, offset } => {
                    Cfa::Register(register.0, *offset)
                }
                CfaRule::Expression(expression) => Cfa::Expression(code(expression)?),
            };
            let saved = saved.collect::<Option<_>>()?;
            Some(Method::Described(Description { cfa, return_address, saved, is_signal_frame }))
        });
        method.unwrap_or(Method::Opaque)
    }
}

impl Table {
    fn entry<'a, Section: UnwindSection<Bytes<'a>>>(
        &self,
        section: &Section,
        bases: &BaseAddresses,
        address: ElfAddress,
    ) -> Option<Entry<'a>> {
        let index = self.index.get_or_init(|| {
            let mut index = Vec::new();
            let mut entries = section.entries(bases);
            while let Ok(Some(entry)) = entries.next() {
                // Linkers leave the entries of discarded functions at address 0.
                if let CieOrFde::Fde(partial) = entry
                    && let Ok(entry) = partial.parse(Section::cie_from_offset)
                    && entry.initial_address() != 0
                {
                    index.push((entry.initial_address(), entry.offset()));
                }
            }
            index.sort_unstable();
            index
        });
        let (_, offset) =
            index[..index.partition_point(|(start, _)| *start <= address.0)].last()?;
        let entry =
            section.fde_from_offset(bases, (*offset).into(), Section::cie_from_offset).ok()?;
        entry.contains(address.0).then_some(entry)
    }
}
