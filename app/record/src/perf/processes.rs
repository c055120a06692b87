//! Tells the assembler of the stream's processes, mappings and files.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;
use smolder_model::{Nanos, Warning, WarningKind};
use smolder_protocol::{self as protocol, FileId, FileRole, Record};
use smolder_symbols::KernelSymbols;
use smolder_unwind::{
    Mapping, Module, ModuleInfo, ModuleSource, Obstacle, ProcessDetails, RuntimeAddress, Unmapping,
};

use crate::mapped_file::MappedFile;
use crate::state::{State, now};

const MAX_UNSENT: usize = 4096;

fn text(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

fn module_info<'a>(path: &'a [u8], build_id: &'a [u8], id: FileId) -> ModuleInfo<'a> {
    ModuleInfo { path: Path::new(OsStr::from_bytes(path)), build_id: Some(build_id), identity: id }
}

#[derive(Default)]
pub(super) struct Processes {
    modules: FxHashMap<FileId, Arc<Module>>,
    /// The files that the collector could not open, by pid, path and build id.
    unsent: FxHashMap<(i32, Vec<u8>, Vec<u8>), Weak<Module>>,
}

impl Processes {
    /// Gives back the records that are also, or only, of interest in the order of the samples.
    pub fn apply<'a>(&mut self, record: Record<'a>, state: &mut State) -> Option<Record<'a>> {
        let State { builder, assembler, .. } = state;
        let tasks = &mut assembler.tasks;
        match record {
            Record::Fork(fork) => {
                let parent = (fork.parent_pid, fork.parent_tid);
                let child = (fork.pid, fork.tid);
                tasks.fork(builder, fork.time as Nanos, parent, child);
            }
            Record::Exec(exec) => {
                tasks.exec(builder, exec.time as Nanos, exec.pid, &text(exec.name))
            }
            Record::Rename(rename) => {
                tasks.rename(
                    builder,
                    rename.time as Nanos,
                    rename.pid,
                    rename.tid,
                    &text(rename.name),
                );
            }
            Record::Exit(ref exit) => {
                tasks.exit(builder, exit.time as Nanos, exit.pid, exit.tid);
                return Some(record);
            }
            Record::Process(process) => describe(&process, state),
            Record::Mapping(mapping) => self.map(&mapping, state),
            Record::Unmapped(unmapped) => {
                let time = unmapped.time as Nanos;
                let ranges = unmapped.bounds.as_chunks().0.iter().map(|&[start, end]| start..end);
                tasks.space(builder, time, unmapped.pid).unmap(Unmapping {
                    ranges: ranges.collect(),
                    since: unmapped.since as Nanos,
                    time,
                    learned: now(),
                });
            }
            Record::File(about, Some(descriptor)) => {
                self.add_file(&about, descriptor.into(), state)
            }
            Record::File(_, None) => builder.warn(Warning::new(
                WarningKind::Incomplete,
                "The limit on open files was reached, so some binaries have no names. Raise it \
                 with ulimit -Hn.",
            )),
            Record::RuntimeNote(note) => assembler.add_runtime_note(note.time as Nanos, note.bytes),
            Record::FileRetired(file) => drop(self.modules.remove(&file.id)),
            Record::KernelSymbol(symbol) if !symbol.removed => {
                let name = text(symbol.name);
                let module = if name.starts_with("bpf_") { "bpf" } else { "generated" };
                assembler.add_kernel_symbol(symbol.address, symbol.length.into(), &name, module);
            }
            other => return Some(other),
        }
        None
    }

    fn map(&mut self, mapping: &protocol::Mapping, state: &mut State) {
        let addresses = mapping.start..mapping.start.saturating_add(mapping.length);
        let sent = self.modules.get(&mapping.file).cloned();
        if let Some(module) = &sent {
            let start = RuntimeAddress(mapping.start);
            state.assembler.walk_tables().note_mapping(module, mapping.pid, start);
        }
        let module = sent.or_else(|| self.unsent_module(mapping, state));
        let space =
            state.assembler.tasks.space(&mut state.builder, mapping.time as Nanos, mapping.pid);
        space.map(Mapping::new(addresses, mapping.file_offset, module));
    }

    fn unsent_module(
        &mut self,
        mapping: &protocol::Mapping,
        state: &mut State,
    ) -> Option<Arc<Module>> {
        let info = module_info(mapping.path, mapping.build_id, mapping.file);
        // The collector has promised the file, and is still waiting for it.
        if mapping.file != 0 {
            return state.assembler.module(info, ModuleSource::Missing(Obstacle::TimedOut));
        }
        if mapping.path == b"[vdso]" {
            return state.assembler.module(info, ModuleSource::Missing(Obstacle::VdsoNotCopied));
        }
        // Anonymous memory has no path, and a memfd without a build id is a JIT's.
        let is_memory = mapping.path.starts_with(b"/memfd:") && mapping.build_id.is_empty();
        if is_memory || !info.path.is_absolute() {
            return state.assembler.module(info, ModuleSource::Missing(Obstacle::NotElf));
        }
        let key = (mapping.pid, mapping.path.to_vec(), mapping.build_id.to_vec());
        if let Some(module) = self.unsent.get(&key).and_then(Weak::upgrade) {
            return Some(module);
        }
        let file = MappedFile {
            pid: mapping.pid,
            addresses: mapping.start..mapping.start.saturating_add(mapping.length),
            path: info.path.into(),
            build_id: mapping.build_id.into(),
            inode: None,
        };
        let source = file.open();
        let identity = match &source {
            ModuleSource::File(file) => file.metadata().map_or(0, |status| status.ino()),
            _ => 0,
        };
        let module = state.assembler.module(ModuleInfo { identity, ..info }, source)?;
        if self.unsent.len() == MAX_UNSENT {
            self.unsent.clear();
        }
        self.unsent.insert(key, Arc::downgrade(&module));
        Some(module)
    }

    fn add_file(&mut self, about: &protocol::File, file: File, state: &mut State) {
        if let Some(files) = &mut state.mapped_files {
            files.note(about, &file);
        }
        match about.role {
            FileRole::Binary => {
                let info = module_info(about.path, about.build_id, about.id);
                let module = state.assembler.module(info, ModuleSource::File(file));
                if let (Some(module), Some(key)) = (&module, about.walk_key) {
                    state.assembler.walk_tables().add_key(module, key);
                }
                self.modules.extend(module.map(|module| (about.id, module)));
            }
            FileRole::Debug | FileRole::DebugAlt => {
                if let Some(module) = self.modules.get(&about.id) {
                    module.add_debug_file(file);
                }
            }
            FileRole::PerfMap | FileRole::JitDump => {
                let offset = state.clock_offsets.of(about.pid);
                // Files carry no time: this one is for whichever process has the pid now.
                let tasks = &mut state.assembler.tasks;
                tasks.space(&mut state.builder, Nanos::MAX, about.pid).add_jit_file(file, offset);
            }
            FileRole::Kallsyms => {
                let mut kallsyms = Vec::new();
                let length = file.metadata().map_or(0, |status| status.len());
                if crate::output::copy(&file, 0..length, &mut kallsyms).is_ok() {
                    state.assembler.set_kernel_symbols(KernelSymbols::parse(kallsyms));
                }
            }
            FileRole::Other => {}
        }
    }
}

fn describe(process: &protocol::Process, state: &mut State) {
    state.inner_pids.note(process.pid, process.namespace_pid);
    if !process.found {
        state.clock_offsets.note(process.pid);
    }
    let tasks = &mut state.assembler.tasks;
    let time = process.time as Nanos;
    if process.found {
        tasks.found(&mut state.builder, time, process.pid, process.start as Nanos);
    }
    let details = ProcessDetails {
        parent_pid: process.parent_pid,
        // `/proc` is read a little late, when a process that is being followed may have exec'd.
        name: &if process.found { text(process.name) } else { "".into() },
        command_line: &text(process.command_line).trim_end_matches('\0').replace('\0', " "),
        cgroup: &text(process.cgroup),
    };
    tasks.describe(&mut state.builder, time, process.pid, details);
}
