//! Tells the recorder where code is mapped. It could read `/proc` itself, but not once a
//! short-lived process is gone.

use libc::{Elf64_Ehdr, Elf64_Phdr};
use rustix::fs::{Mode, OFlags};
use smolder_channel::{Record, Ring};
use smolder_maps::MapsLine;

use crate::connection;
use crate::system::{PAGE_BYTES, is_readable};
use crate::thread::Thread;

/// Room for a line of `/proc/self/maps` with the longest path.
pub const LINE_BYTES: usize = 4096 + 256;

#[inline(never)]
pub fn send(ring: Ring<'static>, thread: &Thread, buffer: &mut [u8]) {
    // The inode and address of the last mapping that starts at the beginning of its file.
    let mut file_start = (0, 0);
    for_each_line(buffer, |line| {
        let Some(mapping) = MapsLine::parse(line) else { return };
        if mapping.file_offset == 0 {
            file_start = (mapping.inode, mapping.start as usize);
        }
        if mapping.executable {
            let is_file = mapping.inode != 0 && mapping.inode == file_start.0;
            let build_id = is_file.then(|| build_id(file_start.1)).flatten().unwrap_or_default();
            connection::send(ring, thread, &Record::Mapping { line, build_id });
        }
    });
}

fn for_each_line(buffer: &mut [u8], mut visit: impl FnMut(&[u8])) {
    let flags = OFlags::RDONLY | OFlags::CLOEXEC;
    let Ok(file) = rustix::fs::open(c"/proc/thread-self/maps", flags, Mode::empty()) else {
        return;
    };
    let mut filled = 0;
    while let Ok(count @ 1..) = rustix::io::read(&file, &mut buffer[filled..]) {
        filled += count;
        let whole = buffer[..filled].iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        buffer[..whole].split(|&byte| byte == b'\n').for_each(&mut visit);
        buffer.copy_within(whole..filled, 0);
        filled -= whole;
    }
}

/// By the time that the recorder opens a path, it may hold another build. Like the kernel, this
/// looks only in the file's first page.
fn build_id(file_start: usize) -> Option<&'static [u8]> {
    if !is_readable(file_start) {
        return None;
    }
    // SAFETY: the page is readable. We run alone or under the loader's lock, so it stays.
    let page = unsafe { std::slice::from_raw_parts(file_start as *const u8, PAGE_BYTES) };
    if !page.starts_with(b"\x7fELF\x02") {
        return None;
    }
    // SAFETY: the page is large enough and aligned, and the header is plain numbers.
    let header = unsafe { &*page.as_ptr().cast::<Elf64_Ehdr>() };
    let table = page.get(header.e_phoff as usize..)?.chunks_exact(size_of::<Elf64_Phdr>());
    let segments = table.take(header.e_phnum.into());
    // SAFETY: each chunk has the size of a program header, which is plain numbers.
    let segments =
        segments.map(|bytes| unsafe { bytes.as_ptr().cast::<Elf64_Phdr>().read_unaligned() });
    segments.filter(|segment| segment.p_type == libc::PT_NOTE).find_map(|segment| {
        build_id_note(page.get(segment.p_offset as usize..)?.get(..segment.p_filesz as usize)?)
    })
}

fn build_id_note(mut notes: &[u8]) -> Option<&[u8]> {
    const NT_GNU_BUILD_ID: usize = 3;
    loop {
        let (header, rest) = notes.split_first_chunk::<12>()?;
        let field = |index: usize| u32::from_ne_bytes(header.as_chunks().0[index]) as usize;
        let (name, rest) = rest.split_at_checked(field(0).next_multiple_of(4))?;
        if name == b"GNU\0" && field(2) == NT_GNU_BUILD_ID {
            return rest.get(..field(1));
        }
        notes = rest.get(field(1).next_multiple_of(4)..)?;
    }
}
