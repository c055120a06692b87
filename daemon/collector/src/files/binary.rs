//! Finds the file behind a mapping.

use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Weak;

use smolder_bpf::Walker;
use smolder_protocol::{FileRole, table};

use super::elf::{self, Summary};
use super::root::{self, Root, Symlinks, as_path};
use super::{Attachment, Backing, FileKey, Mapped, OpenedFiles, debug, kernel};

/// Files with the same identity are sent once. A build id is none, since two files can share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Identity {
    File { build_id: Vec<u8>, device: u64, inode: u64, size: u64, modified: (i64, i64) },
    Vdso { narrow: bool },
}

impl Identity {
    pub fn of_vdso(mapped: &Mapped) -> Option<Self> {
        (mapped.backing() == Backing::Vdso).then(|| Self::Vdso { narrow: is_narrow(mapped) })
    }

    fn of_file(file: &File, summary: &Summary) -> Option<Self> {
        let stat = file.metadata().ok()?;
        Some(Self::File {
            build_id: summary.build_id.clone(),
            device: stat.dev(),
            inode: stat.ino(),
            size: stat.len(),
            modified: (stat.mtime(), stat.mtime_nsec()),
        })
    }
}

/// It belongs to a 32-bit process on a 64-bit kernel, and so has another vDSO than ours.
fn is_narrow(mapped: &Mapped) -> bool {
    cfg!(target_pointer_width = "64") && mapped.range.end <= 1 << 32
}

pub struct Binary {
    pub identity: Identity,
    pub build_id: Vec<u8>,
    /// The file, then its debug files.
    pub files: OpenedFiles,
}

/// It can hang for ever, and so does not keep the `walker` loaded.
pub fn open(mapped: &Mapped, target_root: Option<&Root>, walker: &Weak<Walker>) -> Option<Binary> {
    // /proc gives the paths of a chrooted process from our root, and debug files can be in either.
    let own_root = Root::at(Path::new("/"));
    let roots: Vec<&Root> = target_root.into_iter().chain(&own_root).collect();
    let (file, summary) = match mapped.backing() {
        Backing::Vdso => {
            let image =
                if is_narrow(mapped) { kernel::copy_mapping(mapped) } else { kernel::own_vdso() }?;
            elf::summarize(&image).map(|summary| (image, summary))?
        }
        _ => find(mapped, &roots)?,
    };
    let identity = Identity::of_vdso(mapped).or_else(|| Identity::of_file(&file, &summary))?;
    let path = mapped.undeleted_path();
    let build_id = summary.build_id.clone();
    let debug_files = debug::find(&roots, as_path(path), &file, &summary);
    let walk_key = walker.upgrade().and_then(|walker| match identity {
        Identity::File { .. } => walker.key_of(&file),
        Identity::Vdso { narrow } => (!narrow).then_some(table::VDSO_KEY),
    });
    let binary = Attachment {
        build_id: summary.build_id,
        walk_key,
        ..Attachment::new(FileRole::Binary, path, file)
    };
    Some(Binary { identity, build_id, files: [binary].into_iter().chain(debug_files).collect() })
}

/// The process may have moved on since it made the mapping, so even `/proc`'s links are checked.
fn find(mapped: &Mapped, roots: &[&Root]) -> Option<(File, Summary)> {
    let check = |file: File, through_proc: bool| {
        let archive = || elf::has_header_before(&file, mapped.file_offset).then(Summary::default);
        let summary = elf::summarize(&file).or_else(archive)?;
        let matches = match mapped.file_key {
            FileKey::BuildId(ref id) => summary.build_id == *id,
            // On btrfs and overlayfs, stat gives another device than the mapping, and on
            // overlayfs it can give another inode.
            FileKey::Inode { inode, .. } => {
                let has_path = || {
                    root::real_path(&file)
                        .is_some_and(|path| path.as_os_str().as_bytes() == mapped.path)
                };
                file.metadata().ok()?.ino() == inode || (through_proc && has_path())
            }
        };
        matches.then_some((file, summary))
    };
    let path = as_path(mapped.undeleted_path());
    root::open_mapped(mapped)
        .and_then(|file| check(file, true))
        .or_else(|| roots.iter().find_map(|root| check(root.open(path, Symlinks::Refuse)?, false)))
        .or_else(|| check(root::open_program(mapped.pid)?, false))
}
