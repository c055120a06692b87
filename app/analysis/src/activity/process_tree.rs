//! Processes under their parents, each with the time that it lived.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smolder_model::{Nanos, ProcessId, Table};

use super::Activity;
use crate::is_overhead;

/// A pid from its fork to its exit.
#[derive(Clone, Debug, PartialEq)]
pub struct ProcessNode {
    /// The programs that it ran one after another. Never empty.
    pub images: Vec<ProcessId>,
    /// Its position in the tree's list.
    pub parent: Option<usize>,
    pub depth: usize,
    pub has_children: bool,
    /// Within the recording.
    pub life: Range<Nanos>,
    /// It began and ended in the recording, so `life` is all of it.
    pub is_whole: bool,
}

impl ProcessNode {
    /// The program that it ran last.
    pub fn process(&self) -> ProcessId {
        self.images[self.images.len() - 1]
    }

    pub fn duration(&self) -> Nanos {
        self.life.end.saturating_sub(self.life.start)
    }

    /// Where its life lies on an axis, from 0 to 1.
    pub fn place_on(&self, axis: &Range<Nanos>) -> Range<f64> {
        let length = axis.end.saturating_sub(axis.start).max(1) as f64;
        let place = |time: Nanos| (time.saturating_sub(axis.start) as f64 / length).clamp(0.0, 1.0);
        place(self.life.start)..place(self.life.end)
    }
}

impl Activity {
    /// These processes and their ancestors. Each is followed by its descendants, oldest first.
    pub fn process_tree(&self, wanted: impl IntoIterator<Item = ProcessId>) -> Vec<ProcessNode> {
        let processes = &self.profile.processes;
        let (lives, life_of) = self.lives();
        let mut is_wanted = vec![false; lives.len()];
        wanted.into_iter().for_each(|process| is_wanted[life_of[process]] = true);
        let parent_of = |life: usize| {
            let first = &processes[lives[life][0]];
            let born = first.start.unwrap_or(self.profile.start);
            let parent = self.process_at(first.parent_pid, born)?;
            // It may be a later process that took the pid of one that was not recorded.
            let is_older = processes[parent].start.is_none_or(|start| start <= born);
            // The recorder stands above a command, but is no part of it.
            let is_part = is_wanted[life_of[parent]] || !is_overhead(&self.profile, parent);
            (is_older && is_part).then_some(life_of[parent])
        };

        let mut is_listed = vec![false; lives.len()];
        let mut children: FxHashMap<Option<usize>, Vec<usize>> = FxHashMap::default();
        for life in (0..lives.len()).filter(|&life| is_wanted[life]) {
            let mut line = Vec::new();
            let mut next = Some(life);
            while let Some(life) = next.filter(|&life| !is_listed[life]) {
                is_listed[life] = true;
                line.push(life);
                next = parent_of(life);
            }
            // A damaged file can make a process its own ancestor.
            let mut parent = next.filter(|life| !line.contains(life));
            for life in line.into_iter().rev() {
                children.entry(parent).or_default().push(life);
                parent = Some(life);
            }
        }

        let mut nodes: Vec<ProcessNode> = Vec::new();
        let mut pending = Vec::new();
        let mut take_children = |life: Option<usize>| {
            let mut found = children.remove(&life).unwrap_or_default();
            found.sort_by_key(|&it| (processes[lives[it][0]].start, processes[lives[it][0]].pid));
            found.into_iter().rev()
        };
        pending.extend(take_children(None).map(|life| (life, None)));
        while let Some((life, parent)) = pending.pop() {
            let below = take_children(Some(life));
            let depth = parent.map_or(0, |parent: usize| nodes[parent].depth + 1);
            let has_children = below.len() > 0;
            pending.extend(below.map(|life| (life, Some(nodes.len()))));
            nodes.push(ProcessNode { parent, depth, has_children, ..self.node(&lives[life]) });
        }
        nodes
    }

    /// Every program that ran under a process's pid, or under those of its descendants.
    pub fn with_descendants(&self, process: ProcessId) -> Vec<ProcessId> {
        let tree = self.process_tree(self.profile.processes.ids());
        let mut nodes = tree.into_iter().skip_while(|node| !node.images.contains(&process));
        let Some(top) = nodes.next() else { return Vec::new() };
        let below = nodes.take_while(|node| node.depth > top.depth).flat_map(|node| node.images);
        top.images.iter().copied().chain(below).collect()
    }

    /// The names of the programs that it ran, such as `env → cc`. `name` gives that of one.
    pub fn node_name<'a>(&self, node: &ProcessNode, name: impl Fn(ProcessId) -> &'a str) -> String {
        const MOST_NAMES: usize = 3;
        // Until its first exec, a forked process is a copy of its parent.
        let was_forked = self.profile.processes[node.images[0]].start.is_some();
        let own = &node.images[usize::from(was_forked && node.images.len() > 1)..];
        let mut names = Vec::from_iter(own.iter().map(|&id| name(id)));
        names.dedup();
        names[names.len().saturating_sub(MOST_NAMES)..].join(" → ")
    }

    fn node(&self, images: &[ProcessId]) -> ProcessNode {
        let profile = &*self.profile;
        let born = profile.processes[images[0]].start.filter(|&start| start >= profile.start);
        let ended = profile.processes[images[images.len() - 1]].end;
        let start = born.unwrap_or(profile.start);
        ProcessNode {
            images: images.to_vec(),
            parent: None,
            depth: 0,
            has_children: false,
            life: start..ended.unwrap_or(profile.end).max(start),
            is_whole: born.is_some() && ended.is_some(),
        }
    }

    /// Groups the rows that follow each other by an exec, and says which group each is in.
    fn lives(&self) -> (Vec<Vec<ProcessId>>, Table<ProcessId, usize>) {
        let processes = &self.profile.processes;
        let mut ids = Vec::from_iter(processes.ids());
        ids.sort_by_key(|&id| (processes[id].pid, processes[id].start));
        let is_exec = |&before: &ProcessId, &after: &ProcessId| {
            let before = &processes[before];
            let after = &processes[after];
            before.pid == after.pid && before.end.is_some() && before.end == after.start
        };
        let lives = Vec::from_iter(ids.chunk_by(is_exec).map(<[_]>::to_vec));
        let mut life_of: Table<ProcessId, usize> = vec![0; processes.len()].into();
        for (life, images) in lives.iter().enumerate() {
            images.iter().for_each(|&id| life_of[id] = life);
        }
        (lives, life_of)
    }
}
