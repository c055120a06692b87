//! Copies of what has no file that could be handed over: the kernel's symbols and the vDSO.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use rustix::fs::{MemfdFlags, memfd_create};
use smolder_protocol::FileRole;

use super::{Attachment, Backing, Mapped, OpenedFiles, root};
use crate::procfs;

const MAX_VDSO: u64 = 256 << 10;

pub fn symbols() -> OpenedFiles {
    const PATH: &str = "/proc/kallsyms";
    let listing = File::open(PATH).ok().and_then(copy).into_iter();
    listing.map(|file| Attachment::new(FileRole::Kallsyms, PATH.as_bytes(), file)).collect()
}

/// The name and address of each module. It changes when there are new symbols.
pub fn modules() -> Vec<String> {
    let listing = std::fs::read_to_string("/proc/modules").unwrap_or_default();
    let identity = |line: &str| {
        // Between them are the size, the users and the state.
        let mut fields = line.split(' ');
        Some(format!("{} {}", fields.next()?, fields.nth(4)?))
    };
    listing.lines().filter_map(identity).collect()
}

/// Every process of our own width has the same one.
pub fn own_vdso() -> Option<File> {
    let pid = std::process::id() as i32;
    let mappings = procfs::mappings(pid, pid, 0);
    copy_mapping(mappings.iter().find(|mapped| mapped.backing() == Backing::Vdso)?)
}

pub fn copy_mapping(mapped: &Mapped) -> Option<File> {
    let mut memory = File::open(format!("/proc/{}/mem", mapped.pid)).ok()?;
    memory.seek(SeekFrom::Start(mapped.range.start)).ok()?;
    copy(memory.take((mapped.range.end - mapped.range.start).min(MAX_VDSO)))
}

fn copy(source: impl Read) -> Option<File> {
    let mut copy = File::from(memfd_create("smolder", MemfdFlags::CLOEXEC).ok()?);
    io::copy(&mut BufReader::with_capacity(1 << 16, source), &mut copy).ok()?;
    root::reopen(&copy)
}
