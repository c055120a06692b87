//! Tables on disk. A file is a table's body followed by its CRC-32.
//!
//! A damaged table can give stacks that look complete, so nothing is used unchecked.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::SystemTime;

use etcetera::BaseStrategy;
use etcetera::base_strategy::Xdg;
use smolder_symbols::{Binary, build_id_to_hex};
use smolder_walk::table;

const SIZE_LIMIT: u64 = 256 << 20;
/// How much of each end of a binary tells it from another with the same build id.
const END_SIZE: u64 = 16 << 10;

pub(super) struct Cache {
    directory: PathBuf,
    /// What may be written before the directory's size is looked at again.
    room: u64,
}

impl Cache {
    /// Under `sudo`, the home can be another user's, which root neither trusts nor writes to.
    pub fn open() -> Option<Self> {
        let directory = Xdg::new().ok()?.cache_dir().join("smolder/unwinding-tables");
        let nearest = directory.ancestors().find_map(|path| path.metadata().ok())?;
        (nearest.uid() == rustix::process::geteuid().as_raw())
            .then_some(Self { directory, room: 0 })
    }

    fn path(&self, binary: &Binary, debug_file: Option<&Binary>) -> Option<PathBuf> {
        let name = match binary.build_id().filter(|id| (1..=64).contains(&id.len())) {
            Some(id) => build_id_to_hex(id),
            None => format!("rules-{:08x}", checksum_of_rules(binary)?),
        };
        let mut variant = crc32fast::Hasher::new();
        variant.update(env!("CARGO_PKG_VERSION").as_bytes());
        variant.update(&table::FORMAT.to_le_bytes());
        for file in [binary].into_iter().chain(debug_file) {
            let length = file.size().min(END_SIZE);
            variant.update(&file.size().to_le_bytes());
            variant.update(&file.read_at(0, length).ok()?);
            variant.update(&file.read_at(file.size() - length, length).ok()?);
        }
        Some(self.directory.join(format!("{name}-{:08x}", variant.finalize())))
    }

    pub fn read(&self, binary: &Binary, debug_file: Option<&Binary>) -> Option<Vec<u8>> {
        let path = self.path(binary, debug_file)?;
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
        let length = file.metadata().ok()?.len().min(table::QUOTA as u64);
        let mut bytes = Vec::with_capacity(length as usize);
        (&file).take(length).read_to_end(&mut bytes).ok()?;
        let (body, checksum) = bytes.split_last_chunk()?;
        if body.is_empty() || crc32fast::hash(body) != u32::from_le_bytes(*checksum) {
            return None;
        }
        // The time says which were last used.
        let _ = file.set_modified(SystemTime::now());
        bytes.truncate(body.len());
        Some(bytes)
    }

    pub fn write(
        &mut self,
        binary: &Binary,
        debug_file: Option<&Binary>,
        body: &[u8],
    ) -> io::Result<()> {
        let path = self.path(binary, debug_file).filter(|_| body.len() < table::QUOTA);
        let Some(path) = path else { return Ok(()) };
        DirBuilder::new().recursive(true).mode(0o700).create(&self.directory)?;
        let size = size_on_disk(body.len() as u64 + 4);
        if size > self.room {
            self.room = self.make_room(size)?;
        }
        self.room -= size;
        let mut file = tempfile::NamedTempFile::new_in(&self.directory)?;
        file.write_all(body)?;
        file.write_all(&crc32fast::hash(body).to_le_bytes())?;
        file.persist(path)?;
        Ok(())
    }

    /// Removes the least recently used files until `wanted` bytes fit, and gives how many do.
    fn make_room(&self, wanted: u64) -> io::Result<u64> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.directory)?.flatten() {
            if let Ok(status) = entry.metadata() {
                files.push((status.modified()?, size_on_disk(status.len()), entry.path()));
            }
        }
        files.sort_unstable_by(|one, other| other.cmp(one));
        let mut used = files.iter().fold(0, |total: u64, file| total.saturating_add(file.1));
        while let Some((_, size, path)) = files.pop_if(|_| used > SIZE_LIMIT - wanted) {
            let _ = fs::remove_file(path);
            used = used.saturating_sub(size);
        }
        Ok(SIZE_LIMIT.saturating_sub(used).max(wanted))
    }
}

/// In place of a build id, which rustc's own libraries lack.
fn checksum_of_rules(binary: &Binary) -> Option<u32> {
    let mut checksum = crc32fast::Hasher::new();
    for name in [".eh_frame", ".debug_frame", ".zdebug_frame", ".sframe"] {
        if let Some(section) = binary.section(name) {
            checksum.update(&binary.read_section(section).ok()?);
        }
    }
    Some(checksum.finalize())
}

fn size_on_disk(length: u64) -> u64 {
    length.next_multiple_of(4096)
}
