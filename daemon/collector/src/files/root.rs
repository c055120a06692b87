//! Opens paths as a process sees them, even after it has gone.

use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, ResolveFlags, StatxFlags};
use rustix::io::Errno;

use super::Mapped;

const LOCATE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

pub struct Root {
    directory: OwnedFd,
    /// A namespace's mounts are taken apart when its last user leaves.
    _namespace: Option<OwnedFd>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Symlinks {
    Follow,
    Refuse,
}

impl Root {
    pub fn at(directory: &Path) -> Option<Self> {
        Some(Self { directory: fs::open(directory, LOCATE, Mode::empty()).ok()?, _namespace: None })
    }

    /// Opens a regular file for reading. No path or symlink leads out of this root.
    pub fn open(&self, path: &Path, symlinks: Symlinks) -> Option<File> {
        let mut resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
        resolve.set(ResolveFlags::NO_SYMLINKS, symlinks == Symlinks::Refuse);
        // A rename or mount anywhere can make the kernel unsure of a "..".
        let mut attempts =
            (0..8).map(|_| fs::openat2(&self.directory, path, LOCATE, Mode::empty(), resolve));
        let located = match attempts.find(|result| !matches!(result, Err(Errno::AGAIN)))? {
            // Before Linux 5.6, what the file holds and who owns it are the only guards.
            Err(Errno::NOSYS) => {
                let relative = path.strip_prefix("/").unwrap_or(path);
                let mut flags = LOCATE;
                flags.set(OFlags::NOFOLLOW, symlinks == Symlinks::Refuse);
                fs::openat(&self.directory, relative, flags, Mode::empty())
            }
            result => result,
        };
        open_located(&located.ok()?)
    }
}

/// Reaches deleted files too, but only with privilege, and only while the mapping exists.
pub fn open_mapped(mapped: &Mapped) -> Option<File> {
    let pid = mapped.pid;
    let start = mapped.range.start;
    let end = mapped.range.end;
    open_link(format!("/proc/{pid}/map_files/{start:x}-{end:x}"))
}

/// A process's main program, deleted or not, which needs no privilege.
pub fn open_program(pid: i32) -> Option<File> {
    open_link(format!("/proc/{pid}/exe"))
}

fn open_link(link: String) -> Option<File> {
    open_located(&fs::open(link, LOCATE, Mode::empty()).ok()?)
}

/// Checks the type first, since merely opening a device or a FIFO has effects.
fn open_located(located: &OwnedFd) -> Option<File> {
    let is_regular = FileType::from_raw_mode(fs::fstat(located).ok()?.st_mode).is_file();
    is_regular.then(|| reopen(located))?
}

/// A new read-only descriptor for the same file.
pub fn reopen(file: &impl AsRawFd) -> Option<File> {
    // Without NONBLOCK, a lease on the file would hold this up.
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK;
    Some(fs::open(link_to(file), flags, Mode::empty()).ok()?.into())
}

/// Where a file is, with symlinks resolved.
pub fn real_path(file: &File) -> Option<PathBuf> {
    std::fs::read_link(link_to(file)).ok()
}

fn link_to(file: &impl AsRawFd) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

pub fn as_path(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}

/// Holds each root once, for as long as a process or a job refers to it.
#[derive(Default)]
pub struct Roots(FxHashMap<[u64; 3], Weak<Root>>);

impl Roots {
    /// Asks nothing of the root's file system, so it cannot hang.
    pub fn of(&mut self, pid: i32) -> Option<Arc<Root>> {
        let directory = fs::open(format!("/proc/{pid}/root"), LOCATE, Mode::empty()).ok()?;
        let namespace = OwnedFd::from(File::open(format!("/proc/{pid}/ns/mnt")).ok()?);
        let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC;
        let place = fs::statx(&directory, "", flags, StatxFlags::INO | StatxFlags::MNT_ID).ok()?;
        let key = [fs::fstat(&namespace).ok()?.st_ino, place.stx_mnt_id, place.stx_ino];
        let held = self.0.entry(key).or_default();
        Some(held.upgrade().unwrap_or_else(|| {
            let root = Arc::new(Root { directory, _namespace: Some(namespace) });
            *held = Arc::downgrade(&root);
            root
        }))
    }

    pub fn sweep(&mut self) {
        self.0.retain(|_, root| root.strong_count() > 0);
    }
}
