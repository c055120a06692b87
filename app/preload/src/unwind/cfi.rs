//! Works out a call site's rule from the `.eh_frame` in memory.

use gimli::{
    BaseAddresses, EhFrame, EhFrameHdr, EndianSlice, NativeEndian, Register, RegisterRule,
    UnwindContext, UnwindContextStorage, UnwindSection, UnwindTableRow,
};
use smolder_rule::{Kind, Rule};

use super::fiber;
use crate::loader::objects;
use crate::{arch, spare_stack};

type Section = EhFrame<EndianSlice<'static, NativeEndian>>;
type Entry = gimli::FrameDescriptionEntry<EndianSlice<'static, NativeEndian>>;

/// Enough for what compilers emit, without allocating.
struct OnStack;

impl UnwindContextStorage<usize> for OnStack {
    type Rules = [(Register, RegisterRule<usize>); 24];
    type Stack = [UnwindTableRow<usize, Self>; 4];
}

pub fn rule_at(site: usize) -> Rule {
    if fiber::is_ucontext_exit(site.wrapping_add(1)) {
        return Rule::plain(Kind::FiberExit);
    }
    // This may take the loader's lock, so it cannot be done on the spare stack.
    let eh_frame_hdr = objects::containing(site).map_or(0, |object| object.eh_frame_hdr);
    let mut rule = Rule::plain(Kind::Unknown);
    spare_stack::run(|| rule = read_rule(eh_frame_hdr, site));
    rule
}

/// This needs over 10 KiB of stack.
#[inline(never)]
fn read_rule(eh_frame_hdr: usize, site: usize) -> Rule {
    let return_address = site.wrapping_add(1);
    let found = find_entry(eh_frame_hdr, site);
    // Some kernels and emulators give the trampoline no rules, so its instructions tell.
    let may_be_trampoline = found.as_ref().is_none_or(|(_, _, entry)| entry.is_signal_trampoline());
    if may_be_trampoline && arch::is_signal_return(return_address) {
        return Rule::plain(Kind::Signal);
    }
    match found {
        Some((section, bases, entry)) => {
            evaluate(&section, &bases, &entry, site).unwrap_or(Rule::plain(Kind::Unknown))
        }
        None if arch::is_boost_fiber_exit(return_address) => Rule::plain(Kind::FiberExit),
        None => Rule::plain(Kind::Undescribed),
    }
}

fn find_entry(eh_frame_hdr: usize, site: usize) -> Option<(Section, BaseAddresses, Entry)> {
    // The sections' lengths are not in memory. Their contents say where they end.
    let from = |start: usize| {
        let length = isize::MAX as usize - start;
        // SAFETY: we read only where the tables point, as a C++ exception would.
        (start != 0).then(|| unsafe { std::slice::from_raw_parts(start as *const u8, length) })
    };
    let bases = BaseAddresses::default().set_eh_frame_hdr(eh_frame_hdr as u64);
    let header = EhFrameHdr::new(from(eh_frame_hdr)?, NativeEndian).parse(&bases, 8).ok()?;
    let start = header.eh_frame_ptr().direct().ok()?;
    let mut section = EhFrame::new(from(start as usize)?, NativeEndian);
    section.set_vendor(arch::VENDOR);
    let bases = bases.set_eh_frame(start);
    let table = header.table()?;
    let entry = table.fde_for_address(&section, &bases, site as u64, Section::cie_from_offset);
    Some((section, bases, entry.ok()?))
}

fn evaluate(section: &Section, bases: &BaseAddresses, entry: &Entry, site: usize) -> Option<Rule> {
    let mut context = UnwindContext::<usize, OnStack>::new_in();
    let row = entry.unwind_info_for_address(section, bases, &mut context, site as u64).ok()?;
    Some(Rule::from_row(row, section, entry))
}
