//! `.eh_frame`, `.debug_frame` and `.sframe`.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::{Mutex, OnceLock, PoisonError};

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, EhFrameOffset, EndianSlice,
    FrameDescriptionEntry, LittleEndian, RegisterRule, UnwindContext, UnwindSection, Vendor,
};

use super::excerpt::Excerpt;
use super::registers::{Layout, Registers};
use super::rule::{Cfa, Description, Method, Place};
use super::sframe;
use crate::section_data::LARGEST_KEPT_WHOLE;
use crate::{Architecture, Binary, ElfAddress};

pub(super) type Bytes<'a> = EndianSlice<'a, LittleEndian>;
pub(super) type Entry<'a> = FrameDescriptionEntry<Bytes<'a>>;

/// A program that is built without `.eh_frame` still gets less than this from its start-up files.
const START_UP_FRAMES_SIZE: u64 = 4096;

thread_local! {
    static CONTEXT: RefCell<UnwindContext<usize>> = RefCell::new(UnwindContext::new());
}

/// A binary's call frame information. Missing or damaged tables are empty.
#[derive(Default)]
pub struct FrameTables {
    /// Empty if it is left in the file.
    eh_frame: Table,
    /// Where it is then, and the entry that was last read.
    eh_frame_in_file: Option<(Range<u64>, Mutex<Excerpt>)>,
    eh_frame_address: u64,
    eh_frame_header: Vec<u8>,
    debug_frame: Table,
    pub(super) sframe: Vec<sframe::Row>,
    pub(super) bases: BaseAddresses,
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
        let mut tables = Self {
            eh_frame: Table::default(),
            eh_frame_in_file: None,
            eh_frame_address: address(".eh_frame"),
            eh_frame_header: read(".eh_frame_hdr"),
            debug_frame: Table { bytes: read(debug_frame), ..Table::default() },
            sframe: Vec::new(),
            bases: BaseAddresses::default()
                .set_eh_frame(address(".eh_frame"))
                .set_eh_frame_hdr(address(".eh_frame_hdr"))
                .set_text(address(".text"))
                .set_got(address(".got")),
            address_size: if binary.is_64_bit() { 8 } else { 4 },
            is_aarch64: binary.architecture() == Architecture::Aarch64,
        };
        // It adds nothing to a full `.eh_frame`.
        if binary.section(".eh_frame").is_none_or(|section| section.size < START_UP_FRAMES_SIZE) {
            tables.sframe = sframe::rows(&read(".sframe"), address(".sframe"));
        }
        let is_indexed = tables.header().is_some_and(|header| header.table().is_some());
        match binary.section(".eh_frame") {
            Some(section) if is_indexed && section.size > LARGEST_KEPT_WHOLE => {
                tables.eh_frame_in_file = Some((section.file_range.clone(), Mutex::default()));
            }
            _ => tables.eh_frame.bytes = read(".eh_frame"),
        }
        tables
    }

    /// What `.eh_frame` says at `address`.
    pub(super) fn eh_frame_method(
        &self,
        binary: &Binary,
        address: ElfAddress,
        layout: &Layout,
    ) -> Option<Method> {
        self.with_eh_frame_entry(binary, address, |section, bases, entry| {
            method(section, bases, entry, address, layout)
        })
    }

    pub(super) fn debug_frame_method(
        &self,
        address: ElfAddress,
        layout: &Layout,
    ) -> Option<Method> {
        let entry = self.debug_frame_entry(address)?;
        Some(method(&self.debug_frame(), &self.bases, &entry, address, layout))
    }

    pub(super) fn sframe_method(&self, address: ElfAddress, layout: &Layout) -> Option<Method> {
        let after = self.sframe.partition_point(|row| row.addresses.start <= address.0);
        let row = self.sframe[..after].last().filter(|row| row.addresses.contains(&address.0))?;
        Some(row.method(layout))
    }

    fn vendor(&self) -> Vendor {
        if self.is_aarch64 { Vendor::AArch64 } else { Vendor::Default }
    }

    pub(super) fn eh_frame<'a>(&self, bytes: &'a [u8]) -> EhFrame<Bytes<'a>> {
        let mut section = EhFrame::new(bytes, LittleEndian);
        section.set_address_size(self.address_size);
        section.set_vendor(self.vendor());
        section
    }

    pub(super) fn debug_frame(&self) -> DebugFrame<Bytes<'_>> {
        let mut section = DebugFrame::new(&self.debug_frame.bytes, LittleEndian);
        section.set_address_size(self.address_size);
        section.set_vendor(self.vendor());
        section
    }

    fn header(&self) -> Option<gimli::ParsedEhFrameHdr<Bytes<'_>>> {
        let header = EhFrameHdr::new(&self.eh_frame_header, LittleEndian);
        header.parse(&self.bases, self.address_size).ok()
    }

    fn with_eh_frame_entry<T>(
        &self,
        binary: &Binary,
        address: ElfAddress,
        take: impl for<'a> FnOnce(&EhFrame<Bytes<'a>>, &BaseAddresses, &Entry<'a>) -> T,
    ) -> Option<T> {
        let header = self.header();
        let Some(table) = header.as_ref().and_then(|header| header.table()) else {
            let section = self.eh_frame(&self.eh_frame.bytes);
            let entry = self.eh_frame.entry(&section, &self.bases, address)?;
            return Some(take(&section, &self.bases, &entry));
        };
        let entry_address = table.lookup(address.0, &self.bases).ok()?.direct().ok()?;
        let offset = entry_address.checked_sub(self.eh_frame_address)?;
        let take_at = |bytes: &[u8], start: usize| {
            let section = self.eh_frame(bytes);
            // An entry's addresses are relative to its own.
            let bases = self.bases.clone().set_eh_frame(entry_address.wrapping_sub(start as u64));
            let entry =
                section.fde_from_offset(&bases, EhFrameOffset(start), EhFrame::cie_from_offset);
            let entry = entry.ok().filter(|entry| entry.contains(address.0))?;
            Some(take(&section, &bases, &entry))
        };
        let Some((file_range, excerpt)) = &self.eh_frame_in_file else {
            return take_at(&self.eh_frame.bytes, offset as usize);
        };
        let mut excerpt = excerpt.lock().unwrap_or_else(PoisonError::into_inner);
        excerpt.read(binary, file_range, offset)?;
        take_at(&excerpt.bytes, excerpt.entry_start)
    }

    fn debug_frame_entry(&self, address: ElfAddress) -> Option<Entry<'_>> {
        self.debug_frame.entry(&self.debug_frame(), &self.bases, address)
    }
}

impl Binary {
    /// The extent of the function around `address`, even where no symbol names it.
    pub fn function_range(&self, address: ElfAddress) -> Option<Range<ElfAddress>> {
        let tables = self.frame_tables();
        let range =
            |entry: &Entry| ElfAddress(entry.initial_address())..ElfAddress(entry.end_address());
        let in_eh_frame = tables.with_eh_frame_entry(self, address, |_, _, entry| range(entry));
        in_eh_frame.or_else(|| tables.debug_frame_entry(address).as_ref().map(range))
    }
}

fn method<'a>(
    section: &impl UnwindSection<Bytes<'a>>,
    bases: &BaseAddresses,
    entry: &Entry<'a>,
    address: ElfAddress,
    layout: &Layout,
) -> Method {
    let method = CONTEXT.with_borrow_mut(|context| {
        let row = entry.unwind_info_for_address(section, bases, context, address.0).ok()?;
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
            CfaRule::RegisterAndOffset { register, offset } => Cfa::Register(register.0, *offset),
            CfaRule::Expression(expression) => Cfa::Expression(code(expression)?),
        };
        let saved = saved.collect::<Option<_>>()?;
        Some(Method::Described(Description { cfa, return_address, saved, is_signal_frame }))
    });
    method.unwrap_or(Method::Opaque)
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
