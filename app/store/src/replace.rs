//! Writes a file so that a failure at any point leaves the older one as it was.

use std::fs::{File, Metadata, OpenOptions, Permissions};
use std::io::{self, BufWriter, ErrorKind, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{
    AtFlags, CWD, FallocateFlags, Mode, OFlags, PROC_SUPER_MAGIC, fallocate, linkat, open, statfs,
};
use rustix::io::Errno;
use tempfile::{NamedTempFile, TempPath};

const OWNER_ONLY: u32 = 0o600;
const MAX_LINKS: usize = 40;

/// Who may read the new file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Only its owner, since a recording says what every process on the machine was doing.
    Private,
    /// Whoever could read the older file, or else whoever the umask allows.
    Usual,
}

/// Puts what `content` writes at `path` once all of it is on the disk, and returns the file, open
/// for writing at its end. A symbolic link is followed. A pipe or a device is simply written to.
///
/// A file whose name cannot be given to another is overwritten once the new content is complete and
/// has room. Only there can a failing disk or a kill leave a mixture of the two.
pub fn replace<E: From<io::Error>>(
    path: &Path,
    access: Access,
    content: impl FnOnce(&mut dyn Write) -> Result<(), E>,
) -> Result<File, E> {
    // This also refuses a file that is write-protected, which renaming would not.
    let older = match OpenOptions::new().write(true).open(path) {
        Ok(file) => Some((file.metadata()?, file)),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(error.into()),
    };
    let (metadata, older) = older.unzip();
    let older = match older {
        Some(device) if metadata.as_ref().is_some_and(|it| !it.is_file()) => {
            fill(&device, content)?;
            return Ok(device);
        }
        older => older,
    };

    // Whoever holds a descriptor of the file would not see a new one under its name.
    let Some(path) = follow_links(path)? else {
        let older = older.ok_or(io::Error::from(Errno::NOENT))?;
        return overwrite(older, access, content);
    };
    let (temporary, older) = match (Temporary::beside(&path, access, metadata.as_ref()), older) {
        (Ok(temporary), older) => (temporary, older),
        (Err(error), Some(older)) if is_fixed_in_place(&error) => {
            return overwrite(older, access, content);
        }
        (Err(error), _) => return Err(error.into()),
    };
    fill(&temporary.file, content)?;
    temporary.file.sync_all()?;
    let Temporary { file, name } = temporary;
    match (rename(&file, name, &path), older) {
        (Ok(()), _) => Ok(file),
        (Err(error), Some(older)) if is_fixed_in_place(&error) => {
            Ok(copy_into(older, &file, access)?)
        }
        (Err(error), _) => Err(error.into()),
    }
}

fn fill<E: From<io::Error>>(
    file: &File,
    content: impl FnOnce(&mut dyn Write) -> Result<(), E>,
) -> Result<(), E> {
    let mut output = BufWriter::new(file);
    content(&mut output)?;
    Ok(output.flush()?)
}

/// Unlike `canonicalize`, this also follows a link to a file that does not exist yet. It gives
/// `None` for a link that stands for a descriptor, as `/dev/stdout` does.
fn follow_links(path: &Path) -> io::Result<Option<PathBuf>> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let Ok(target) = path.read_link() else { break };
        path.pop();
        if statfs(&path).is_ok_and(|it| it.f_type == PROC_SUPER_MAGIC) {
            return Ok(None);
        }
        path.push(target);
    }
    Ok(Some(path))
}

/// Where the file system allows, it has no name until it is complete, so that a program that is
/// killed leaves nothing behind.
struct Temporary {
    file: File,
    name: Option<TempPath>,
}

impl Temporary {
    fn beside(path: &Path, access: Access, older: Option<&Metadata>) -> io::Result<Self> {
        let is_open_to_all = access == Access::Usual && older.is_none();
        let mode = Mode::from_raw_mode(if is_open_to_all { 0o666 } else { OWNER_ONLY });
        let flags = OFlags::RDWR | OFlags::CLOEXEC;
        let unnamed = open(folder(path), flags | OFlags::TMPFILE, mode).map(File::from);
        let temporary = match unnamed {
            Ok(file) if descriptor_link(&file).exists() => Self { file, name: None },
            _ => {
                let create =
                    |name: &Path| Ok(open(name, flags | OFlags::CREATE | OFlags::EXCL, mode)?);
                let (file, name) = with_spare_name(path, create)?.into_parts();
                Self { file: file.into(), name: Some(name) }
            }
        };
        if let Some(older) = older {
            // Only root may give a file away, and some file systems have no modes.
            _ = fchown(&temporary.file, None, Some(older.gid()));
            _ = fchown(&temporary.file, Some(older.uid()), None);
            if access == Access::Usual {
                _ = temporary.file.set_permissions(older.permissions());
            }
        }
        Ok(temporary)
    }
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn descriptor_link(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

fn with_spare_name<T>(
    beside: &Path,
    make: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<NamedTempFile<T>> {
    tempfile::Builder::new().prefix(".smolder-").make_in(folder(beside), make)
}

fn rename(file: &File, name: Option<TempPath>, path: &Path) -> io::Result<()> {
    let link =
        |name: &Path| Ok(linkat(CWD, descriptor_link(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?);
    let name = match name {
        Some(name) => name,
        None => with_spare_name(path, link)?.into_temp_path(),
    };
    name.persist(path)?;
    // The file is in place by now. If this fails, a power cut can only bring the older one back.
    _ = File::open(folder(path)).and_then(|folder| folder.sync_all());
    Ok(())
}

/// The file may be written, but its name may not: its folder is read-only, or it is a mount.
fn is_fixed_in_place(error: &io::Error) -> bool {
    use ErrorKind::{PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    matches!(error.kind(), PermissionDenied | ReadOnlyFilesystem | ResourceBusy)
}

/// Touches the older file only when the new content is complete.
fn overwrite<E: From<io::Error>>(
    older: File,
    access: Access,
    content: impl FnOnce(&mut dyn Write) -> Result<(), E>,
) -> Result<File, E> {
    let complete = tempfile::tempfile()?;
    fill(&complete, content)?;
    Ok(copy_into(older, &complete, access)?)
}

/// The room is reserved first, so that a full disk still leaves the older content.
fn copy_into(mut older: File, mut complete: &File, access: Access) -> io::Result<File> {
    let size = complete.stream_position()?;
    match fallocate(&older, FallocateFlags::KEEP_SIZE, 0, size.max(1)) {
        Ok(()) | Err(Errno::OPNOTSUPP) => {}
        Err(error) => return Err(error.into()),
    }
    if access == Access::Private {
        _ = older.set_permissions(Permissions::from_mode(OWNER_ONLY));
    }
    complete.rewind()?;
    io::copy(&mut complete, &mut older)?;
    older.set_len(size)?;
    older.sync_all()?;
    Ok(older)
}
