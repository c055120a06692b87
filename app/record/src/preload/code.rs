//! A process's executable memory, as its library reported it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use rustc_hash::FxHashMap;
use smolder_maps::MapsLine;
use smolder_model::{NANOS_PER_SECOND, Nanos};
use smolder_protocol::{clock_offset, own_clock_offset};
use smolder_unwind::{
    AddressSpace, Assembler, Mapping, Module, ModuleInfo, ModuleSource, Obstacle, RuntimeAddress,
};

use super::memory::Origin;
use crate::mapped_file::{MappedFile, open_regular};

/// The least time between readings of one process's `/proc/PID/maps`.
const REREAD_INTERVAL: Nanos = NANOS_PER_SECOND / 10;

/// Opens each binary once, however many processes map it.
pub struct Binaries {
    /// By path, inode and build id.
    known: FxHashMap<(Vec<u8>, u64, Vec<u8>), Weak<Module>>,
    /// Older JIT files belong to earlier owners of a pid.
    began: SystemTime,
}

impl Binaries {
    pub fn new() -> Self {
        Self {
            known: FxHashMap::default(),
            began: SystemTime::now() - std::time::Duration::from_secs(1),
        }
    }

    fn module(
        &mut self,
        assembler: &mut Assembler,
        pid: i32,
        line: &MapsLine,
        build_id: &[u8],
    ) -> Option<Arc<Module>> {
        let key = (line.path.to_vec(), line.inode, build_id.to_vec());
        if let Some(module) = self.known.get(&key).and_then(Weak::upgrade) {
            return Some(module);
        }
        let path = Path::new(OsStr::from_bytes(line.path));
        let source = match line.path {
            b"[vdso]" => Some(
                own_vdso()
                    .map_or(ModuleSource::Missing(Obstacle::VdsoNotCopied), ModuleSource::Image),
            ),
            [b'/', ..] => {
                let file = MappedFile {
                    pid,
                    addresses: line.start..line.end,
                    path: path.into(),
                    build_id: build_id.into(),
                    inode: Some(line.inode),
                };
                Some(file.open())
            }
            _ => None,
        };
        let build_id = Some(build_id).filter(|id| !id.is_empty());
        let info = ModuleInfo { path, build_id, identity: line.inode };
        let source = source.unwrap_or(ModuleSource::Missing(Obstacle::NotElf));
        let module = assembler.module(info, source)?;
        if self.known.len() == self.known.capacity() {
            self.known.retain(|_, module| module.strong_count() > 0);
        }
        self.known.insert(key, Arc::downgrade(&module));
        Some(module)
    }

    fn open_jit_file(&self, path: &Path) -> Option<File> {
        open_regular(path, libc::O_NOFOLLOW).ok().filter(|file| {
            file.metadata().is_ok_and(|status| {
                status.uid() == rustix::process::geteuid().as_raw()
                    && status.modified().is_ok_and(|time| time >= self.began)
            })
        })
    }
}

pub struct ProcessCode {
    origin: Origin,
    pub space: AddressSpace,
    /// Changes whenever an address may have come to mean something else.
    pub version: u64,
    lacks_perf_map: bool,
    has_generated_code: bool,
    next_reading: Nanos,
}

impl ProcessCode {
    fn clock_offset(&self) -> Nanos {
        clock_offset(self.origin.pid).unwrap_or_else(own_clock_offset)
    }

    pub fn new(origin: Origin) -> Self {
        let space = AddressSpace::default();
        Self {
            origin,
            space,
            version: 0,
            lacks_perf_map: true,
            has_generated_code: false,
            next_reading: 0,
        }
    }

    pub fn map(
        &mut self,
        binaries: &mut Binaries,
        assembler: &mut Assembler,
        line: &MapsLine,
        build_id: &[u8],
    ) {
        let module = binaries.module(assembler, self.origin.pid, line, build_id);
        let is_anonymous = module.is_none();
        if !self.space.map(Mapping::new(line.start..line.end, line.file_offset, module)) {
            return;
        }
        // A JIT maps its dump file only to announce it.
        if line.path.ends_with(b".dump")
            && let Some(dump) = binaries.open_jit_file(Path::new(OsStr::from_bytes(line.path)))
        {
            self.space.add_jit_file(dump, self.clock_offset());
        }
        self.has_generated_code |= is_anonymous;
        self.version += 1;
    }

    pub fn may_reread(&self, time: Nanos) -> bool {
        time >= self.next_reading
    }

    /// Looks for code that came without the loader's help, such as a JIT's. Gives whether it
    /// found any.
    pub fn reread(
        &mut self,
        binaries: &mut Binaries,
        assembler: &mut Assembler,
        time: Nanos,
    ) -> bool {
        self.next_reading = time + REREAD_INTERVAL;
        let before = self.version;
        let maps = current_maps(self.origin).unwrap_or_default();
        for line in MapsLine::all(&maps).filter(|line| line.executable) {
            // This is the present, so it must not replace what was mapped at `time`.
            let is_free = |address| {
                self.space.find(RuntimeAddress(address)).is_none_or(|old| old.module.is_none())
            };
            if is_free(line.start) && is_free(line.end - 1) {
                self.map(binaries, assembler, &line, &[]);
            }
        }
        self.find_perf_map(binaries);
        self.version != before
    }

    /// Names that are found late still reach the addresses that were seen earlier.
    pub fn find_perf_map(&mut self, binaries: &Binaries) {
        if self.has_generated_code
            && self.lacks_perf_map
            && let Some(map) =
                binaries.open_jit_file(format!("/tmp/perf-{}.map", self.origin.pid).as_ref())
        {
            self.space.add_jit_file(map, self.clock_offset());
            self.lacks_perf_map = false;
        }
    }
}

/// `None` once the pid runs another program, or none.
pub fn current_maps(origin: Origin) -> Option<Vec<u8>> {
    let maps = fs::read(format!("/proc/{}/maps", origin.pid)).ok()?;
    let has_ring = MapsLine::all(&maps)
        .any(|line| line.inode == origin.inode && line.path.starts_with(b"/memfd:"));
    has_ring.then_some(maps)
}

/// Every process of our own width has the same one.
fn own_vdso() -> Option<Vec<u8>> {
    let maps = fs::read("/proc/self/maps").ok()?;
    let line = MapsLine::all(&maps).find(|line| line.path == b"[vdso]")?;
    let mut image = vec![0; (line.end - line.start) as usize];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut image, line.start).ok()?;
    Some(image)
}
