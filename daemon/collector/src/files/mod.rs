//! The files that a client needs to unwind and name samples, and cannot always open itself.
//!
//! Paths come from the target and prove nothing. A file is handed over only if it is regular and
//! its content or owner ties it to the recording.

mod binary;
mod debug;
mod elf;
mod flatpak;
pub mod jit;
pub mod kernel;
mod root;
mod table;

use std::fs::File;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use smolder_protocol::{FileId, FileRole, Mapping, Nanos, Sender};

pub use root::{Root, Roots};
pub use table::{Binaries, Lookup};

/// What the kernel says is mapped.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FileKey {
    BuildId(Vec<u8>),
    Inode { device: u64, inode: u64 },
}

/// An executable mapping.
#[derive(Clone, Debug, PartialEq)]
pub struct Mapped {
    pub time: Nanos,
    pub pid: i32,
    pub range: Range<u64>,
    pub file_offset: u64,
    pub shared: bool,
    pub path: Vec<u8>,
    pub file_key: FileKey,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backing {
    File,
    Vdso,
    /// Where a JIT compiler puts code.
    Anonymous,
    /// Mapped only to tell profilers that it exists.
    JitDump,
    /// `[vsyscall]` and its like.
    Special,
}

impl Mapped {
    pub fn backing(&self) -> Backing {
        let starts =
            |prefixes: &[&str]| prefixes.iter().any(|p| self.path.starts_with(p.as_bytes()));
        let name = file_name(self.undeleted_path());
        if self.path.is_empty()
            || starts(&[
                "//anon",
                "[anon",
                "[heap]",
                "[stack",
                "/dev/zero",
                "/anon_hugepage",
                "/SYSV",
            ])
            || (self.shared
                && starts(&["/memfd:"])
                && matches!(self.file_key, FileKey::Inode { .. }))
        {
            Backing::Anonymous
        } else if self.path == b"[vdso]" {
            Backing::Vdso
        } else if !starts(&["/"]) {
            Backing::Special
        } else if name.starts_with(b"jit-") && name.ends_with(b".dump") {
            Backing::JitDump
        } else {
            Backing::File
        }
    }

    fn undeleted_path(&self) -> &[u8] {
        self.path.strip_suffix(b" (deleted)").unwrap_or(&self.path)
    }

    pub fn record<'a>(&'a self, file: FileId, build_id: &'a [u8]) -> Mapping<'a> {
        let (path, file_offset) = match self.backing() {
            Backing::Anonymous => (&[][..], 0),
            Backing::File => (self.undeleted_path(), self.file_offset),
            _ => (&self.path[..], 0),
        };
        let start = self.range.start;
        let length = self.range.end - start;
        Mapping { time: self.time, start, length, file_offset, file, pid: self.pid, path, build_id }
    }
}

/// Picks the code among a process's mappings, each of which comes with whether it is executable.
///
/// A program that has moved all of its code onto huge pages has no executable mapping of its file
/// left. The mapping below such code is kept too, since it says whose code that is.
pub fn code_mappings(all: &[(Mapped, bool)]) -> Vec<Mapped> {
    let precedes_moved_code = |index: usize| match &all[index..] {
        [(below, _), (code, true), (above, _), ..] => {
            below.backing() == Backing::File
                && below.file_key == above.file_key
                && below.file_key != code.file_key
                && below.range.end == code.range.start
        }
        _ => false,
    };
    let kept = (0..all.len()).filter(|&index| all[index].1 || precedes_moved_code(index));
    kept.map(|index| all[index].0.clone()).collect()
}

pub struct Attachment {
    role: FileRole,
    path: Vec<u8>,
    build_id: Vec<u8>,
    walk_key: Option<u64>,
    file: File,
}

impl Attachment {
    fn new(role: FileRole, path: &[u8], file: File) -> Self {
        Self { role, path: path.into(), build_id: Vec::new(), walk_key: None, file }
    }
}

/// Files that a worker opened, to be sent once.
#[derive(Default)]
pub struct OpenedFiles(Mutex<Vec<Attachment>>);

impl OpenedFiles {
    fn take(&self) -> Vec<Attachment> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn send(&self, id: FileId, pid: i32, sender: &mut Sender) {
        for Attachment { role, path, build_id, walk_key, file } in self.take() {
            let record = smolder_protocol::File {
                id,
                pid,
                role,
                path: &path,
                build_id: &build_id,
                walk_key,
            };
            sender.push_file(&record, file.into());
        }
    }
}

impl FromIterator<Attachment> for OpenedFiles {
    fn from_iter<I: IntoIterator<Item = Attachment>>(attachments: I) -> Self {
        Self(Mutex::new(attachments.into_iter().collect()))
    }
}

pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}
