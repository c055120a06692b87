//! The program's loaded objects.

use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;

use libc::{Elf64_Phdr, dl_phdr_info};

use crate::next;

/// An object in the loader's list, while that is locked.
#[derive(Clone, Copy)]
pub struct Object<'a>(&'a dl_phdr_info);

impl<'a> Object<'a> {
    /// Empty for the program itself.
    pub fn path(self) -> &'a [u8] {
        // SAFETY: the loader gives a C string.
        unsafe { CStr::from_ptr(self.0.dlpi_name) }.to_bytes()
    }

    pub fn runtime_address(self, elf_address: u64) -> usize {
        self.0.dlpi_addr.wrapping_add(elf_address) as usize
    }

    pub fn segments(self, kind: u32) -> impl DoubleEndedIterator<Item = Range<usize>> {
        let headers = self.headers().iter().filter(move |header| header.p_type == kind);
        headers.map(move |header| self.extent(header))
    }

    pub fn contains(self, address: usize) -> bool {
        self.segments(libc::PT_LOAD).any(|segment| segment.contains(&address))
    }

    /// The `PF_` flags of the segment that holds `address`, or 0.
    pub fn permissions_at(self, address: usize) -> u32 {
        let mut loaded = self.headers().iter().filter(|header| header.p_type == libc::PT_LOAD);
        let found = loaded.find(|header| self.extent(header).contains(&address));
        found.map_or(0, |header| header.p_flags)
    }

    fn headers(self) -> &'a [Elf64_Phdr] {
        // SAFETY: the loader gives that many program headers.
        unsafe { std::slice::from_raw_parts(self.0.dlpi_phdr, self.0.dlpi_phnum.into()) }
    }

    fn extent(self, header: &Elf64_Phdr) -> Range<usize> {
        let start = self.runtime_address(header.p_vaddr);
        start..start + header.p_memsz as usize
    }

    fn layout(self) -> Option<Layout> {
        let start = self.segments(libc::PT_LOAD).next()?.start;
        let end = self.segments(libc::PT_LOAD).next_back()?.end;
        let eh_frame_hdr = self.segments(libc::PT_GNU_EH_FRAME).next().unwrap_or_default().start;
        Some(Layout { addresses: start..end, eh_frame_hdr })
    }
}

/// Where an object is in memory.
pub struct Layout {
    pub addresses: Range<usize>,
    /// 0 if it has no `.eh_frame_hdr`.
    pub eh_frame_hdr: usize,
}

/// The object that holds `address`.
pub fn containing(address: usize) -> Option<Layout> {
    // Since glibc 2.35 there is a way that does not take the loader's lock.
    let Some(find_object) = next::functions()._dl_find_object else {
        return find_map(|object| object.layout().filter(|it| it.addresses.contains(&address)));
    };
    let mut found = [0_usize; 12];
    // SAFETY: `found` has the size and alignment of a `struct dl_find_object`.
    let status = unsafe { find_object(address, found.as_mut_ptr().cast()) };
    let [_flags, start, end, _link_map, eh_frame_hdr, ..] = found;
    (status == 0).then_some(Layout { addresses: start..end, eh_frame_hdr })
}

/// How many objects the loader has added so far, and how many it has removed.
pub fn additions_and_removals() -> (u64, u64) {
    find_map(|object| Some((object.0.dlpi_adds, object.0.dlpi_subs))).unwrap_or_default()
}

/// In the order of loading, which starts with the program.
pub fn for_each(mut visit: impl FnMut(Object)) {
    find_map(|object| {
        visit(object);
        None::<()>
    });
}

/// The first answer that `ask` gives about a loaded object.
pub fn find_map<T>(mut ask: impl FnMut(Object) -> Option<T>) -> Option<T> {
    type Visit<'a> = &'a mut dyn FnMut(Object) -> bool;
    unsafe extern "C" fn call(object: *mut dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid object, and the pointer given below.
        unsafe { (*visit.cast::<Visit>())(Object(&*object)).into() }
    }

    let mut answer = None;
    let mut visit: Visit = &mut |object| {
        answer = ask(object);
        answer.is_some()
    };
    // SAFETY: `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(call), (&raw mut visit).cast()) };
    answer
}
