//! Which program a pid was running at each time, and what it had mapped.
//!
//! A capture tells less than the kernel did: a fork may be a new thread, a new name may be an
//! `exec`, and what was read from `/proc` at the start is stamped later than the first samples.

use rustc_hash::FxHashMap;
use smolder_model::*;
use smolder_sysprof_capture::conventions::{MAX_COMM_BYTES, program_name};
use smolder_sysprof_capture::{Body, Frame};

use crate::code::MappedFile;

/// Forks without `exec` rarely nest deeper, and damaged files can make them loop.
const MAX_ANCESTORS: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Mapping {
    pub start: u64,
    end: u64,
    pub file_offset: u64,
    pub file: MappedFile,
    time: Nanos,
    /// The highest end of this mapping and all that start before it.
    reach: u64,
}

#[derive(Clone, Copy)]
enum Change {
    Fork { parent: i32 },
    Name { name: StringId, command_line: StringId },
    Exit,
}

#[derive(Default)]
struct History {
    changes: Vec<(Nanos, Change)>,
    /// By start address.
    mappings: Vec<Mapping>,
    /// By time; empty until the pid is first asked for.
    epochs: Vec<Epoch>,
}

/// A stretch of a pid's life in which each address means one thing.
#[derive(Clone, Copy)]
pub(super) struct Epoch {
    pub pid: i32,
    pub process: ProcessId,
    pub start: Nanos,
    pub end: Nanos,
}

#[derive(Default)]
pub(super) struct Histories {
    by_pid: FxHashMap<i32, History>,
    threads: FxHashMap<(ProcessId, i32), ThreadId>,
    /// The pid of each tid that was seen in a stack's frame.
    owners: FxHashMap<i32, i32>,
}

impl Histories {
    pub fn add(&mut self, frame: &Frame, builder: &mut Builder) {
        let (pid, change) = match &frame.body {
            Body::Map(map) => {
                let path = builder.string(&map.path);
                let build_id = builder.string(&map.build_id);
                let &smolder_sysprof_capture::Map { start, end, file_offset, inode, .. } = map;
                let file = MappedFile { path, build_id, inode };
                let row = Mapping { start, end, file_offset, file, time: frame.time, reach: 0 };
                return self.by_pid.entry(frame.pid).or_default().mappings.push(row);
            }
            Body::Process(text) => {
                // Names that come from the kernel's events have a CPU; command lines do not.
                let is_comm = frame.cpu >= 0 && text.len() <= MAX_COMM_BYTES;
                let name = builder.string(if is_comm { text } else { program_name(text) });
                let command_line = builder.string(if is_comm { "" } else { text.trim_end() });
                (frame.pid, Change::Name { name, command_line })
            }
            Body::Fork { child } => (*child, Change::Fork { parent: frame.pid }),
            _ => (frame.pid, Change::Exit),
        };
        self.by_pid.entry(pid).or_default().changes.push((frame.time, change));
    }

    /// Call once all frames are added. Gives a row to each process that has a name.
    pub fn settle(&mut self, builder: &mut Builder) {
        let mut named = Vec::new();
        for (&pid, history) in &mut self.by_pid {
            history.changes.sort_by_key(|&(time, _)| time);
            history.mappings.sort_by_key(|mapping| mapping.start);
            let mut reach = 0;
            for mapping in &mut history.mappings {
                reach = mapping.end.max(reach);
                mapping.reach = reach;
            }
            if history.changes.iter().any(|(_, change)| matches!(change, Change::Name { .. })) {
                named.push(pid);
            }
        }
        named.sort_unstable();
        for pid in named {
            self.epoch(pid, 0, builder);
        }
    }

    pub fn epoch(&mut self, pid: i32, time: Nanos, builder: &mut Builder) -> Epoch {
        if self.by_pid.entry(pid).or_default().epochs.is_empty() {
            let epochs = self.divide(pid, builder);
            self.by_pid.entry(pid).or_default().epochs = epochs;
        }
        let epochs = &self.by_pid[&pid].epochs;
        epochs[epochs.partition_point(|epoch| epoch.start <= time) - 1]
    }

    /// Starts an epoch with each process, and whenever a mapping replaces another.
    fn divide(&self, pid: i32, builder: &mut Builder) -> Vec<Epoch> {
        let lives = self.lives(pid, builder);
        let mut cuts: Vec<Nanos> = lives.iter().map(|&(start, _)| start).collect();
        for [a, b] in self.by_pid[&pid].mappings.array_windows() {
            let place = |mapping: &Mapping| mapping.start.wrapping_sub(mapping.file_offset);
            if b.start < a.reach && (a.file.path, place(a)) != (b.file.path, place(b)) {
                cuts.extend([a.time, b.time]);
            }
        }
        cuts.sort_unstable();
        cuts.dedup();
        let epoch = |(index, &start): (usize, &Nanos)| {
            let (_, process) = lives[lives.partition_point(|life| life.0 <= start) - 1];
            Epoch { pid, process, start, end: cuts.get(index + 1).copied().unwrap_or(Nanos::MAX) }
        };
        cuts.iter().enumerate().map(epoch).collect()
    }

    /// The processes that had this pid, each with the time from which it had it.
    fn lives(&self, pid: i32, builder: &mut Builder) -> Vec<(Nanos, ProcessId)> {
        let blank = Process { pid: pid.max(0), ..Process::default() };
        let mut lives = vec![(Nanos::MIN, blank)];
        for &(time, change) in &self.by_pid[&pid].changes {
            let Some((_, current)) = lives.last_mut() else { break };
            let next = match change {
                Change::Exit => {
                    current.end = Some(time);
                    continue;
                }
                Change::Fork { parent } => {
                    let name = self.name_at(parent, time);
                    let parent_pid = parent.max(0);
                    Process { name, parent_pid, start: Some(time), ..blank }
                }
                Change::Name { name, command_line } if *current == blank => {
                    Process { name, command_line, ..blank }
                }
                Change::Name { name, command_line } if name == current.name => {
                    current.command_line = current.command_line.max(command_line);
                    continue;
                }
                Change::Name { name, command_line } => {
                    Process { name, command_line, start: Some(time), end: None, ..*current }
                }
            };
            if *current == blank {
                *current = next;
            } else {
                current.end.get_or_insert(time);
                lives.push((time, next));
            }
        }
        let add = |(start, mut process): (Nanos, Process)| {
            if process.name == StringId::EMPTY {
                process.name = builder.string(&format!("[pid {}]", process.pid));
            }
            (start, builder.add_process(process))
        };
        lives.into_iter().map(add).collect()
    }

    /// The latest name by `time`, or else the first, or else the parent's.
    fn name_at(&self, mut pid: i32, time: Nanos) -> StringId {
        for _ in 0..MAX_ANCESTORS {
            let Some(history) = self.by_pid.get(&pid) else { break };
            let (past, future) = history.split_changes(time);
            match past.iter().rev().chain(future).find(|(_, c)| !matches!(c, Change::Exit)) {
                Some(&(_, Change::Name { name, .. })) => return name,
                Some(&(_, Change::Fork { parent })) => pid = parent,
                _ => break,
            }
        }
        StringId::EMPTY
    }

    pub fn has_mappings(&self, pid: i32) -> bool {
        self.by_pid.get(&pid).is_some_and(|history| !history.mappings.is_empty())
    }

    /// The latest mapping of the address by the end of the epoch, or the one inherited by a fork.
    pub fn mapping(&self, epoch: Epoch, address: u64) -> Option<Mapping> {
        let mut pid = epoch.pid;
        let mut before = epoch.end;
        for _ in 0..MAX_ANCESTORS {
            let history = self.by_pid.get(&pid)?;
            let (past, _) = history.split_changes(before);
            let fork = past.iter().rev().find_map(|&(time, change)| match change {
                Change::Fork { parent } => Some((parent, time)),
                _ => None,
            });
            let lifetime = fork.map_or(Nanos::MIN, |(_, time)| time)..before;
            let below =
                &history.mappings[..history.mappings.partition_point(|m| m.start <= address)];
            let covering = below.iter().rev().take_while(|mapping| mapping.reach > address);
            let covering = covering.filter(|m| m.end > address && lifetime.contains(&m.time));
            if let Some(mapping) = covering.max_by_key(|mapping| mapping.time) {
                return Some(*mapping);
            }
            // The parent may be given as a thread, which saw all that its process mapped meanwhile.
            let (parent, forked) = fork?;
            let is_thread = pid != epoch.pid && history.mappings.is_empty();
            pid = parent;
            before = if is_thread { before } else { forked };
        }
        None
    }

    pub fn thread(&mut self, epoch: Epoch, tid: i32, builder: &mut Builder) -> ThreadId {
        let process = epoch.process;
        let tid = if tid > 0 { tid } else { epoch.pid.max(0) };
        *self.threads.entry((process, tid)).or_insert_with(|| {
            self.owners.insert(tid, epoch.pid);
            let name = builder.definitions().processes[process].name;
            builder.add_thread(Thread { process, tid, name, ..Thread::default() })
        })
    }

    /// The process that a thread is known to be in, or else the tid itself.
    pub fn owner(&self, tid: i32) -> i32 {
        self.owners.get(&tid).copied().unwrap_or(tid)
    }
}

type Changes = [(Nanos, Change)];

impl History {
    fn split_changes(&self, time: Nanos) -> (&Changes, &Changes) {
        self.changes.split_at(self.changes.partition_point(|&(at, _)| at < time))
    }
}
