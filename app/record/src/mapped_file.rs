//! Opens a file that a process has mapped, with the user's own rights.
//!
//! These reach further than root's in one place: a FUSE mount, such as an AppImage's.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use smolder_maps::MapsLine;
use smolder_symbols::Binary;
use smolder_unwind::{ModuleSource, Obstacle};

/// A file system can hang.
const PATIENCE: Duration = Duration::from_secs(3);

pub(crate) struct MappedFile {
    pub pid: i32,
    pub addresses: Range<u64>,
    /// As the process saw it.
    pub path: PathBuf,
    /// Empty if it is not known.
    pub build_id: Vec<u8>,
    /// If this is not known either, the process is asked.
    pub inode: Option<u64>,
}

impl MappedFile {
    /// The very file that was mapped: by build id where there is one, or else by inode.
    pub fn open(self) -> ModuleSource {
        let (sender, receiver) = mpsc::channel();
        let thread = std::thread::Builder::new().name("opening".into());
        let outcome = match thread.spawn(move || drop(sender.send(self.find()))) {
            Ok(_) => receiver.recv_timeout(PATIENCE).unwrap_or(Err(Obstacle::TimedOut)),
            Err(error) => Err(Obstacle::Unreadable(format!("it cannot be read: {error}"))),
        };
        outcome.map_or_else(ModuleSource::Missing, ModuleSource::File)
    }

    fn find(&self) -> Result<File, Obstacle> {
        let process = PathBuf::from(format!("/proc/{}", self.pid));
        let maps = fs::read(process.join("maps")).unwrap_or_default();
        let inode = self.inode.or_else(|| self.inode_in(&maps));
        let in_its_root =
            process.join("root").join(self.path.strip_prefix("/").unwrap_or(&self.path));
        let Range { start, end } = self.addresses;
        let candidates = [
            self.path.clone(),
            in_its_root.clone(),
            process.join("exe"),
            process.join(format!("map_files/{start:x}-{end:x}")),
        ];
        let candidates = candidates.into_iter().chain(self.open_descriptors(&process));
        let mut files = candidates.filter_map(|path| open_regular(&path, 0).ok());
        if let Some(file) = files.find(|file| self.is_mapped(file, inode)) {
            return Ok(file);
        }

        let has_ended = maps.is_empty();
        let obstacle = match open_regular(if has_ended { &self.path } else { &in_its_root }, 0) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => self.denial(&process),
            Ok(file) if inode.is_none() && is_not_elf(&file) => Obstacle::NotElf,
            _ if has_ended => Obstacle::ProcessEnded,
            _ => Obstacle::Gone,
        };
        Err(obstacle)
    }

    fn is_mapped(&self, file: &File, inode: Option<u64>) -> bool {
        if self.build_id.is_empty() {
            return file.metadata().is_ok_and(|status| Some(status.ino()) == inode);
        }
        let binary = file.try_clone().ok().and_then(|file| Binary::open(file).ok());
        binary.is_some_and(|binary| binary.has_build_id(&self.build_id))
    }

    fn inode_in(&self, maps: &[u8]) -> Option<u64> {
        let mut lines = MapsLine::all(maps);
        let line = lines.find(|line| (line.start..line.end).contains(&self.addresses.start))?;
        self.is_called(Path::new(OsStr::from_bytes(line.path))).then_some(line.inode)
    }

    /// Without privilege, only a descriptor leads to a memfd or a deleted library.
    fn open_descriptors(&self, process: &Path) -> impl Iterator<Item = PathBuf> {
        let links = process.join("fd").read_dir().into_iter().flatten().flatten();
        let links = links.map(|link| link.path());
        links.filter(|link| link.read_link().is_ok_and(|target| self.is_called(&target)))
    }

    fn is_called(&self, path: &Path) -> bool {
        let rest = path.as_os_str().as_bytes().strip_prefix(self.path.as_os_str().as_bytes());
        matches!(rest, Some(b"" | b" (deleted)"))
    }

    fn denial(&self, process: &Path) -> Obstacle {
        let mounts = fs::read(process.join("mounts")).or_else(|_| fs::read("/proc/self/mounts"));
        let mounts = mounts.unwrap_or_default();
        let is_private_fuse = |mount: &str| match mount.split(' ').collect::<Vec<_>>()[..] {
            [_, directory, kind, options, ..] => {
                kind.starts_with("fuse")
                    && self.path.starts_with(directory.replace("\\040", " "))
                    && !options.split(',').any(|option| option == "allow_other")
            }
            _ => false,
        };
        if String::from_utf8_lossy(&mounts).lines().any(is_private_fuse) {
            Obstacle::PrivateFuseMount
        } else {
            Obstacle::Denied
        }
    }
}

fn is_not_elf(file: &File) -> bool {
    let binary = file.try_clone().map(Binary::open);
    matches!(binary, Ok(Err(smolder_symbols::Error::NotElf)))
}

/// Checks the type first, since merely opening a device or a FIFO has effects.
pub(crate) fn open_regular(path: &Path, flags: i32) -> std::io::Result<File> {
    if !path.metadata()?.is_file() {
        return Err(ErrorKind::InvalidInput.into());
    }
    File::options().read(true).custom_flags(libc::O_NONBLOCK | flags).open(path)
}
