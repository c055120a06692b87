//! Finds a binary's separate debug file, and the file that dwz shares among several.

use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use smolder_protocol::FileRole;

use super::elf::{self, Summary};
use super::root::{self, Root, Symlinks, as_path};
use super::{Attachment, flatpak};

const MAX_CHECKSUMMED: u64 = 4 << 30;

struct Found {
    path: PathBuf,
    file: File,
    summary: Summary,
}

struct Search<'a> {
    roots: &'a [&'a Root],
    directories: Vec<PathBuf>,
}

/// `roots` starts with the target's.
pub fn find(roots: &[&Root], path: &Path, binary: &File, summary: &Summary) -> Vec<Attachment> {
    let mut directories = vec!["/usr/lib/debug".into(), "/app/lib/debug".into()];
    directories.extend(roots.first().into_iter().flat_map(|root| flatpak::debug_directories(root)));
    let search = Search { roots, directories };
    let debug = if summary.has_dwarf { None } else { search.debug_file(path, binary, summary) };
    let shared = match &debug {
        Some(debug) => search.shared_file(&debug.path, &debug.file, &debug.summary),
        None => search.shared_file(path, binary, summary),
    };
    let attach = |(role, found): (_, Option<Found>)| {
        let Found { path, file, summary } = found?;
        let attachment = Attachment::new(role, path.as_os_str().as_bytes(), file);
        Some(Attachment { build_id: summary.build_id, ..attachment })
    };
    [(FileRole::Debug, debug), (FileRole::DebugAlt, shared)]
        .into_iter()
        .filter_map(attach)
        .collect()
}

impl Search<'_> {
    fn debug_file(&self, path: &Path, binary: &File, summary: &Summary) -> Option<Found> {
        let mut candidates = self.by_build_id(&summary.build_id);
        let link = summary.debug_link.as_ref().filter(|(name, _)| !name.contains(&b'/'));
        if let (Some((name, _)), Some(directory)) = (link, path.parent()) {
            candidates.extend(self.by_link(directory, as_path(name)));
        }
        self.first(candidates, |file, found| {
            let belongs = if summary.build_id.is_empty() {
                link.is_some_and(|(_, crc)| checksum(file) == Some(*crc))
            } else {
                found.build_id == summary.build_id
            };
            belongs && (found.has_dwarf || found.has_symbols) && inode(file) != inode(binary)
        })
    }

    fn shared_file(&self, path: &Path, file: &File, summary: &Summary) -> Option<Found> {
        let (link, build_id) = summary.alt_link.as_ref().filter(|(_, id)| !id.is_empty())?;
        let link = as_path(link);
        // A relative link counts from where the file really is, not from a symlink to it.
        let origins = root::real_path(file).into_iter().chain([path.into()]);
        let mut candidates: Vec<_> =
            origins.filter_map(|from| Some(from.parent()?.join(link))).collect();
        candidates.extend(self.by_build_id(build_id));
        if let Some(name) = link.file_name() {
            candidates.extend(self.directories.iter().map(|top| top.join(".dwz").join(name)));
        }
        self.first(candidates, |_, found| found.build_id == *build_id)
    }

    fn by_build_id(&self, build_id: &[u8]) -> Vec<PathBuf> {
        let hex: String = build_id.iter().map(|byte| format!("{byte:02x}")).collect();
        let Some((head, rest)) = hex.split_at_checked(2) else { return Vec::new() };
        let names = [format!(".build-id/{head}/{rest}.debug"), format!(".build-id/{head}/{hex}")];
        self.directories
            .iter()
            .flat_map(|top| names.each_ref().map(|name| top.join(name)))
            .collect()
    }

    fn by_link(&self, directory: &Path, name: &Path) -> Vec<PathBuf> {
        let mut paths = vec![directory.join(name), directory.join(".debug").join(name)];
        // Flatpak leaves out the prefix: /app/bin is mirrored at /app/lib/debug/bin.
        for mirrored in
            ["/", "/usr", "/app"].iter().flat_map(|prefix| directory.strip_prefix(prefix))
        {
            paths.extend(self.directories.iter().map(|top| top.join(mirrored).join(name)));
        }
        paths
    }

    fn first(
        &self,
        paths: Vec<PathBuf>,
        accept: impl Fn(&File, &Summary) -> bool,
    ) -> Option<Found> {
        let places = self.roots.iter().flat_map(|root| paths.iter().map(move |path| (root, path)));
        places.into_iter().find_map(|(root, path)| {
            // Build-id directories are made of symlinks, but anyone can point one at a private file.
            let linked = || root.open(path, Symlinks::Follow).filter(is_public);
            let file = root.open(path, Symlinks::Refuse).or_else(linked)?;
            let summary = elf::summarize(&file).filter(|summary| accept(&file, summary))?;
            Some(Found { path: path.clone(), file, summary })
        })
    }
}

fn is_public(file: &File) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.mode() & libc::S_IROTH != 0)
}

fn inode(file: &File) -> Option<(u64, u64)> {
    file.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

fn checksum(file: &File) -> Option<u32> {
    let size = Some(file.metadata().ok()?.len()).filter(|&size| size <= MAX_CHECKSUMMED)?;
    let mut hasher = crc32fast::Hasher::new();
    let mut buffer = vec![0; 1 << 16];
    for offset in (0..size).step_by(buffer.len()) {
        let chunk = &mut buffer[..(size - offset).min(1 << 16) as usize];
        file.read_exact_at(chunk, offset).ok()?;
        hasher.update(chunk);
    }
    Some(hasher.finalize())
}
