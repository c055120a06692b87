//! Finds the processes that a recording is of, and what `/proc` says of their memory.

use std::fs;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use smolder_collector::cgroup::Hierarchy;

use crate::sources::counters::probe::{LiveFile, numbers};
use crate::{Target, cgroup};

/// In `/proc/PID/stat`: it has forked, and has run no program since.
const FORKED_FLAG: u64 = 0x40;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    pub name: String,
    pub parent: i32,
    /// In bytes. 0 for a kernel thread, and for a process that has ended.
    pub resident: u64,
    /// The most that was resident since its last exec.
    pub peak: u64,
}

impl Status {
    pub fn parse(text: &[u8]) -> Self {
        let mut status = Self::default();
        for line in String::from_utf8_lossy(text).lines() {
            let Some((key, value)) = line.split_once(":\t") else { continue };
            let bytes = || numbers::<1>(value)[0].saturating_mul(1024);
            match key {
                "Name" => status.name = value.into(),
                "PPid" => status.parent = value.parse().unwrap_or(0),
                "VmHWM" => status.peak = bytes(),
                "VmRSS" => return Self { resident: bytes(), ..status },
                _ => {}
            }
        }
        status
    }
}

enum Rule {
    Everything,
    /// These and their descendants.
    Families(Vec<i32>),
    Cgroup(Hierarchy, PathBuf),
}

pub struct Members {
    proc: PathBuf,
    rule: Rule,
    /// Every process that was there at the last look, and whether it is recorded.
    known: FxHashMap<i32, bool>,
    /// It ends with the newest pid. While that stays the same, there is no new process to find.
    load: Option<LiveFile>,
    newest_pid: Option<String>,
}

impl Members {
    pub fn new(proc: &Path, target: &Target, command: Option<i32>) -> Self {
        let rule = match (target, command) {
            (Target::Command, Some(pid)) => Rule::Families(vec![pid]),
            (Target::System | Target::Command, _) => Rule::Everything,
            (Target::Processes(pids), _) => Rule::Families(pids.clone()),
            _ => cgroup_rule(target).unwrap_or(Rule::Families(Vec::new())),
        };
        let mut members = Self {
            proc: proc.into(),
            rule,
            known: FxHashMap::default(),
            load: LiveFile::open(proc.join("loadavg")).ok(),
            newest_pid: None,
        };
        // A command that has yet to run has no descendants, so nothing else need be read.
        if *target == Target::Command && command.is_some() {
            let others = members.pids().into_iter().filter(|&pid| Some(pid) != command);
            members.known = others.map(|pid| (pid, false)).collect();
        }
        members
    }

    pub fn is_everything(&self) -> bool {
        matches!(self.rule, Rule::Everything)
    }

    pub fn status_path(&self, pid: i32) -> PathBuf {
        self.proc.join(format!("{pid}/status"))
    }

    /// Until its exec, a launched command is a copy of the recorder.
    pub fn is_only_forked(&self, pid: i32) -> bool {
        let stat = fs::read(self.proc.join(format!("{pid}/stat"))).unwrap_or_default();
        let stat = String::from_utf8_lossy(&stat);
        let [.., flags] = numbers::<7>(stat.rsplit_once(')').unwrap_or_default().1);
        flags & FORKED_FLAG != 0
    }

    /// The recorded processes that have appeared since the last call.
    pub fn newcomers(&mut self) -> Vec<(i32, Status)> {
        let load = self.load.as_mut().and_then(LiveFile::text);
        let newest = load.and_then(|text| text.split_whitespace().last()).map(String::from);
        if newest.is_some() && newest == self.newest_pid {
            return Vec::new();
        }
        self.newest_pid = newest;
        self.list()
    }

    /// All recorded processes but those that `skip` is true of.
    pub fn survey(&mut self, skip: impl Fn(i32) -> bool) -> Vec<(i32, Status)> {
        // Processes move between cgroups.
        if matches!(self.rule, Rule::Cgroup(..)) {
            self.known.retain(|&pid, _| skip(pid));
        }
        let old = self.known.iter().filter(|&(&pid, &is_member)| is_member && !skip(pid));
        let mut found: Vec<_> = old.filter_map(|(&pid, _)| self.status(pid)).collect();
        found.extend(self.list());
        found
    }

    fn list(&mut self) -> Vec<(i32, Status)> {
        let before = std::mem::take(&mut self.known);
        let mut undecided = Vec::new();
        for pid in self.pids() {
            self.known.insert(pid, before.get(&pid) == Some(&true));
            if !before.contains_key(&pid) {
                undecided.extend(self.status(pid));
            }
        }
        // Once pids have wrapped around, a child can be listed before its parent.
        let mut members = Vec::new();
        loop {
            let found: Vec<_> =
                undecided.extract_if(.., |(pid, status)| self.is_member(*pid, status)).collect();
            if found.is_empty() {
                return members;
            }
            self.known.extend(found.iter().map(|(pid, _)| (*pid, true)));
            members.extend(found);
        }
    }

    fn is_member(&self, pid: i32, status: &Status) -> bool {
        match &self.rule {
            Rule::Everything => true,
            Rule::Families(heads) => {
                heads.contains(&pid) || self.known.get(&status.parent) == Some(&true)
            }
            Rule::Cgroup(hierarchy, top) => {
                hierarchy.directory_of(pid).is_some_and(|directory| directory.starts_with(top))
            }
        }
    }

    fn pids(&self) -> Vec<i32> {
        let entries = fs::read_dir(&self.proc).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }

    fn status(&self, pid: i32) -> Option<(i32, Status)> {
        Some((pid, Status::parse(&fs::read(self.status_path(pid)).ok()?)))
    }
}

fn cgroup_rule(target: &Target) -> Option<Rule> {
    let hierarchy = Hierarchy::find().ok()?;
    let found = match target {
        Target::CgroupOf(pid) => cgroup::by_path(&hierarchy.directory_of(*pid)?),
        Target::Cgroup(path) => cgroup::by_path(path),
        Target::Unit(name) => cgroup::of_unit(name),
        _ => return None,
    };
    let smolder_protocol::Target::Cgroup(id) = found.ok()? else { return None };
    let (_, directory) = hierarchy.all().into_iter().find(|cgroup| cgroup.0 == id)?;
    Some(Rule::Cgroup(hierarchy, directory))
}
