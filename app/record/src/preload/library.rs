//! Finds `libsmolder_preload.so`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use etcetera::BaseStrategy;
use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::process::geteuid;

use super::Error;

pub const NAME: &str = "libsmolder_preload.so";

/// Empty unless this is a release build that no package made.
const BUILT_IN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libsmolder_preload.so"));

/// A path that `LD_PRELOAD` can hold.
pub fn find() -> Result<PathBuf, Error> {
    let beside = env::current_exe().ok().map(|program| program.with_file_name(NAME));
    let installed =
        option_env!("SMOLDER_PKGLIBDIR").map(|directory| Path::new(directory).join(NAME));
    match beside.into_iter().chain(installed).find(|path| path.is_file()) {
        Some(path) if fits_in_list(&path) => Ok(path),
        Some(path) => fs::read(path).and_then(|bytes| unpack(&bytes)).map_err(Error::Unpack),
        None if BUILT_IN.is_empty() => Err(Error::NoLibrary),
        None => unpack(BUILT_IN).map_err(Error::Unpack),
    }
}

/// Spaces and colons separate the entries of `LD_PRELOAD`, and cannot be escaped.
fn fits_in_list(path: &Path) -> bool {
    path.is_absolute() && !path.as_os_str().as_bytes().iter().any(|byte| b" :".contains(byte))
}

/// The copy stays, because the command's children may start long after the recording has ended.
fn unpack(library: &[u8]) -> io::Result<PathBuf> {
    let cache = etcetera::choose_base_strategy().ok().map(|folders| folders.cache_dir());
    let temporary = env::temp_dir().join(format!("smolder-{}", geteuid().as_raw()));
    let in_cache = cache.and_then(|cache| unpack_in(&cache.join("smolder"), library).ok());
    in_cache.map_or_else(|| unpack_in(&temporary, library), Ok)
}

fn unpack_in(directory: &Path, library: &[u8]) -> io::Result<PathBuf> {
    let refuse = |why| Err(io::Error::other(format!("{} {why}", directory.display())));
    if !fits_in_list(directory) {
        return refuse("cannot be named in LD_PRELOAD");
    }
    let mut create = fs::DirBuilder::new();
    create.recursive(true).mode(0o755).create(directory)?;
    let status = fs::symlink_metadata(directory)?;
    if !status.is_dir() || status.uid() != geteuid().as_raw() || status.mode() & 0o022 != 0 {
        return refuse("is not a directory that only you can change");
    }
    if statvfs(directory)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        return refuse("is on a file system that forbids programs");
    }

    let mut version = DefaultHasher::new();
    library.hash(&mut version);
    let path = directory.join(format!("preload-{:016x}", version.finish())).join(NAME);
    if fs::read(&path).is_ok_and(|present| present == library) {
        return Ok(path);
    }
    create.create(path.parent().unwrap_or(directory))?;
    let partial = path.with_extension(std::process::id().to_string());
    fs::write(&partial, library)?;
    fs::set_permissions(&partial, fs::Permissions::from_mode(0o644))?;
    fs::rename(partial, &path).map(|()| path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_version_is_unpacked_to_a_place_of_its_own_and_mended() {
        let root = tempfile::tempdir().unwrap();
        let cache = root.path().join("cache/smolder");
        let [one, two] = [b"one", b"two"].map(|library| unpack_in(&cache, library).unwrap());
        assert_ne!(one, two);
        fs::write(&one, "damaged").unwrap();
        assert_eq!(unpack_in(&cache, b"one").unwrap(), one);
        assert_eq!([fs::read(one).unwrap(), fs::read(two).unwrap()], [b"one", b"two"]);
    }

    #[test]
    fn a_directory_that_others_can_change_is_refused() {
        let root = tempfile::tempdir().unwrap();
        fs::set_permissions(root.path(), fs::Permissions::from_mode(0o777)).unwrap();
        let error = unpack_in(root.path(), b"one").unwrap_err();
        assert!(error.to_string().contains("only you"), "{error}");
    }
}
