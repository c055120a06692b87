//! Writes a file so that a failure at any point leaves the older one as it was.

use std::fs::{File, Metadata, OpenOptions, Permissions};
use std::io::{self, BufWriter, ErrorKind, Seek, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{FallocateFlags, fallocate};
use tempfile::NamedTempFile;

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

    let path = follow_links(path)?;
    let temporary = match temporary_beside(&path, access, metadata.as_ref()) {
        Ok(temporary) => temporary,
        Err(error) if error.kind() == ErrorKind::PermissionDenied && older.is_some() => {
            NamedTempFile::new()?
        }
        Err(error) => return Err(error.into()),
    };
    fill(temporary.as_file(), content)?;
    temporary.as_file().sync_all()?;
    let is_linked = metadata.is_none_or(|metadata| metadata.nlink() > 0);
    match (is_linked, older) {
        (false, Some(older)) => Ok(copy_into(older, temporary.as_file(), access)?),
        (_, older) => match (temporary.persist(&path), older) {
            (Ok(file), _) => Ok(file),
            (Err(refused), Some(older)) if is_fixed_in_place(&refused.error) => {
                Ok(copy_into(older, refused.file.as_file(), access)?)
            }
            (Err(refused), _) => Err(refused.error.into()),
        },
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

/// Unlike `canonicalize`, this also follows a link to a file that does not exist yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let Ok(target) = path.read_link() else { break };
        path.pop();
        path.push(target);
    }
    Ok(path)
}

fn temporary_beside(
    path: &Path,
    access: Access,
    older: Option<&Metadata>,
) -> io::Result<NamedTempFile> {
    let is_open_to_all = access == Access::Usual && older.is_none();
    let mode = Permissions::from_mode(if is_open_to_all { 0o666 } else { OWNER_ONLY });
    let directory = path.parent().unwrap_or(path);
    let made =
        tempfile::Builder::new().prefix(".smolder-").permissions(mode).tempfile_in(directory);
    // The crate's message would name the temporary file.
    let temporary = made.map_err(|error| io::Error::from(error.kind()))?;
    if let Some(older) = older {
        // Only root may give a file away, and some file systems have no modes.
        _ = fchown(&temporary, Some(older.uid()), Some(older.gid()));
        if access == Access::Usual {
            _ = temporary.as_file().set_permissions(older.permissions());
        }
    }
    Ok(temporary)
}

/// The file may be written, but its name may not: its folder is read-only, or it is a mount.
fn is_fixed_in_place(error: &io::Error) -> bool {
    use ErrorKind::{CrossesDevices, PermissionDenied, ResourceBusy};
    matches!(error.kind(), PermissionDenied | ResourceBusy | CrossesDevices)
}

/// The room is reserved first, so that a full disk still leaves the older content.
fn copy_into(mut older: File, mut complete: &File, access: Access) -> io::Result<File> {
    let size = complete.stream_position()?;
    match fallocate(&older, FallocateFlags::KEEP_SIZE, 0, size.max(1)) {
        Ok(()) | Err(rustix::io::Errno::OPNOTSUPP) => {}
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
