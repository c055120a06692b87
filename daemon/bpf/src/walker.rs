//! The program that walks a sample's stack, with its maps.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::{Mutex, PoisonError};

use libbpf_rs::{Map, MapCore, MapFlags, Object, OpenObject, ProgramInput, ProgramMut};
use memmap2::MmapOptions;
use rustix::fs::{MemfdFlags, SealFlags, fcntl_get_seals, memfd_create};

use crate::memory::TableMemory;
use crate::{Notes, Unavailable, load, open};

const OUTPUT_SLOTS: u32 = 32;
/// The slot of the outputs that other programs write their walks to.
pub const PROBE_SLOT: u32 = OUTPUT_SLOTS - 1;

const FIRST: [u8; 4] = [0; 4];
/// Few binaries have more bytes of table.
const USUAL_TABLE: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableError {
    /// The recording's quota of bytes or of files is used up.
    Full,
    Invalid,
}

pub struct Walker {
    object: Object,
    program: OwnedFd,
    tables: Mutex<TableMemory>,
    /// Held while `identify_file` runs, which has one buffer.
    identifying: Mutex<()>,
}

impl Walker {
    /// It walks nothing until it is [enabled](Self::enable).
    pub fn load() -> Result<Self, Unavailable> {
        let mut object = open(object!("sample"))?;
        let cpus = libbpf_rs::num_possible_cpus()? as u32;
        for mut map in object.maps_mut() {
            if map.name() == "walks" {
                map.set_max_entries(cpus)?;
            } else if map.name() == "outputs" {
                map.set_max_entries(cpus * OUTPUT_SLOTS * 2)?;
            }
        }
        let object = load(object)?;
        run(&object, "note_namespace", &mut [0])?;
        let program = program(&object, "walk_sample").as_fd().try_clone_to_owned();
        let program = program.map_err(|error| Unavailable::Refused(error.to_string()))?;
        let walker = Self {
            object,
            program,
            tables: Mutex::new(TableMemory::EMPTY),
            identifying: Mutex::new(()),
        };
        if !walker.finds_own_mappings() {
            return Err(Unavailable::SelfTest);
        }
        Ok(walker)
    }

    /// The tree of mappings is private to the kernel, which may change it.
    fn finds_own_mappings(&self) -> bool {
        let new_file = || memfd_create("smolder", MemfdFlags::CLOEXEC).ok().map(File::from);
        let Some((one, other)) = new_file().zip(new_file()) else { return false };
        let keys = [&one, &one, &other].map(|file| self.key_of(file));
        keys.iter().all(Option::is_some) && keys[0] == keys[1] && keys[0] != keys[2]
    }

    /// Loads another object, which shares the maps that it has in common with this one.
    pub fn load_beside(&self, mut other: OpenObject) -> Result<Object, Unavailable> {
        // Those with a dot hold an object's own variables.
        for mut theirs in other.maps_mut().filter(|it| !it.name().to_string_lossy().contains('.')) {
            if let Some(ours) = self.object.maps().find(|ours| ours.name() == theirs.name()) {
                theirs.reuse_fd(ours.as_fd())?;
            }
        }
        load(other)
    }

    /// For the events whose `sig_data` is a slot that has its outputs.
    pub fn program(&self) -> BorrowedFd<'_> {
        self.program.as_fd()
    }

    /// `event` is a `bpf-output` event on that CPU. The one that `copies` takes unfinished walks.
    pub fn set_output(
        &self,
        cpu: u32,
        slot: u32,
        copies: bool,
        event: BorrowedFd,
    ) -> io::Result<()> {
        let index = (cpu * OUTPUT_SLOTS + slot) * 2 + u32::from(copies);
        self.update("outputs", &index.to_ne_bytes(), &event.as_raw_fd().to_ne_bytes())
    }

    /// With `keeps_copies`, every walk comes with a copy of the stack.
    pub fn enable(&self, keeps_copies: bool) {
        let settings = map(&self.object, "settings").lookup(&FIRST, MapFlags::ANY);
        if let Ok(Some(mut settings)) = settings {
            settings[..8].copy_from_slice(bytemuck::cast_slice(&[1, u32::from(keeps_copies)]));
            let _ = self.update("settings", &FIRST, &settings);
        }
    }

    /// What a walk knows this file by. It can hang, if the file's file system does.
    pub fn key_of(&self, file: &File) -> Option<u64> {
        let length = rustix::param::page_size();
        let mapping = MmapOptions::new().len(length).map_raw_read_only(file).ok()?;
        let address = mapping.as_ptr().addr() as u64;
        let _turn = self.identifying.lock().unwrap_or_else(PoisonError::into_inner);
        // Another thread may be changing this process's mappings.
        (0..3).find_map(|_| {
            let mut question = [address, 0, 0, 0];
            run(&self.object, "identify_file", &mut question).ok()?;
            let [_, start, end, key] = question;
            (start == address && end > start).then_some(key)
        })
    }

    /// Makes room ahead of the next table, which then need not wait for it.
    pub fn prepare_for_table(&self) {
        let mut tables = self.tables.lock().unwrap_or_else(PoisonError::into_inner);
        let _ = tables.reserve(&map(&self.object, "tables"), USUAL_TABLE);
    }

    /// Copies a table in, and only then lets walks find it. Being a sealed memfd, it cannot hang,
    /// but the kernel can take tens of milliseconds to make room for it.
    pub fn add_table(&self, key: u64, table: &File) -> Result<(), TableError> {
        let is_sealed = fcntl_get_seals(table)
            .is_ok_and(|seals| seals.contains(SealFlags::WRITE | SealFlags::SHRINK));
        if !is_sealed {
            return Err(TableError::Invalid);
        }
        let length = table.metadata().map_err(|_| TableError::Invalid)?.len();
        let mut tables = self.tables.lock().unwrap_or_else(PoisonError::into_inner);
        if length > tables.room() as u64 {
            return Err(TableError::Full);
        }
        let length = length as usize;
        tables.reserve(&map(&self.object, "tables"), length).map_err(|_| TableError::Full)?;
        let start = tables.append(table, length).map_err(|_| TableError::Invalid)?;
        self.publish(key, &start.to_ne_bytes())
    }

    /// Gives a file the table of another with the same contents, if that has one.
    pub fn share_table(&self, key: u64, known_key: u64) -> Result<(), TableError> {
        let starts = map(&self.object, "table_starts");
        match starts.lookup(&known_key.to_ne_bytes(), MapFlags::ANY) {
            Ok(Some(start)) => self.publish(key, &start),
            _ => Ok(()),
        }
    }

    fn publish(&self, key: u64, start: &[u8]) -> Result<(), TableError> {
        self.update("table_starts", &key.to_ne_bytes(), start).map_err(|_| TableError::Full)
    }

    /// `address` is in the code of a binary whose table is marked as a runtime.
    pub fn hint_runtime(&self, pid: i32, address: u64) {
        let _ = self.update("runtime_hints", &pid.to_ne_bytes(), &address.to_ne_bytes());
    }

    /// There should be one reader.
    pub fn notes(&self) -> Option<Notes> {
        Notes::new(&map(&self.object, "notes")).ok()
    }

    fn update(&self, name: &str, key: &[u8], value: &[u8]) -> io::Result<()> {
        map(&self.object, name).update(key, value, MapFlags::ANY).map_err(io::Error::other)
    }
}

pub(crate) fn map<'a>(object: &'a Object, name: &str) -> Map<'a> {
    object.maps().find(|map| map.name() == name).expect("the program has this map")
}

pub(crate) fn program<'a>(object: &'a Object, name: &str) -> ProgramMut<'a> {
    object.progs_mut().find(|program| program.name() == name).expect("the object has this program")
}

/// The program may write to `context`.
pub(crate) fn run(object: &Object, name: &str, context: &mut [u64]) -> libbpf_rs::Result<()> {
    let context_in = Some(bytemuck::cast_slice_mut(context));
    program(object, name).test_run(ProgramInput { context_in, ..ProgramInput::default() }).map(drop)
}
