//! Finds the command's descendants that run without the library, so that the gap can be named.

use std::fs;
use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};
use smolder_model::{NANOS_PER_SECOND, Nanos};

use super::code::current_maps;
use super::memory::Origin;
use super::program;

const INTERVAL: Nanos = NANOS_PER_SECOND / 4;
/// A program needs a moment to load the library, and longer on a busy machine.
const LOOKS_BEFORE_WARNING: u32 = 4;
/// A process that has run for fewer hundredths of a second leaves no gap worth a warning.
const IDLE_TICKS: u64 = 5;

/// The first part of a sentence: who it is, and why it has no library.
pub struct Uninstrumented(pub String);

#[derive(Default)]
struct Watched {
    /// `None` if it may not be read.
    program: Option<PathBuf>,
    /// It is known to have the library, or has been reported.
    settled: bool,
    looks: u32,
}

pub struct UninstrumentedChildren {
    command: i32,
    watched: FxHashMap<i32, Watched>,
    last_look: Nanos,
}

impl UninstrumentedChildren {
    pub fn new(command: i32) -> Self {
        Self { command, watched: FxHashMap::default(), last_look: 0 }
    }

    /// Those not yet reported, if it is time to look.
    pub fn look(
        &mut self,
        time: Nanos,
        members: impl Iterator<Item = Origin>,
    ) -> Vec<Uninstrumented> {
        if time - self.last_look < INTERVAL {
            return Vec::new();
        }
        self.last_look = time;
        let members: FxHashMap<i32, Origin> = members.map(|origin| (origin.pid, origin)).collect();
        let family = descendants(members.keys().copied().chain([self.command]).collect());
        self.watched.retain(|pid, _| family.contains(pid));
        family.into_iter().filter_map(|pid| self.examine(pid, members.get(&pid))).collect()
    }

    fn examine(&mut self, pid: i32, origin: Option<&Origin>) -> Option<Uninstrumented> {
        let program = match fs::read_link(format!("/proc/{pid}/exe")) {
            Ok(program) => Some(program),
            // A member can hide from us and still have its ring.
            Err(error)
                if error.kind() == std::io::ErrorKind::PermissionDenied && origin.is_none() =>
            {
                None
            }
            Err(_) => return None,
        };
        let watched = self.watched.entry(pid).or_default();
        if watched.program != program {
            *watched = Watched { program, ..Watched::default() };
        }
        watched.looks = watched.looks.saturating_add(1);
        watched.settled = watched.settled || origin.is_some_and(|it| current_maps(*it).is_some());
        if watched.settled {
            return None;
        }
        let obstacle = watched.program.as_deref().and_then(program::obstacle);
        if obstacle.is_none()
            && (watched.looks <= LOOKS_BEFORE_WARNING || cpu_ticks(pid)? < IDLE_TICKS)
        {
            return None;
        }
        watched.settled = true;
        let name = fs::read(format!("/proc/{pid}/comm")).ok()?;
        Some(Uninstrumented(
            obstacle.map_or_else(|| without_library(&name), |obstacle| obstacle.to_string()),
        ))
    }
}

/// In user and kernel mode together.
fn cpu_ticks(pid: i32) -> Option<u64> {
    let status = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let after_name = str::from_utf8(status.rsplit(|&byte| byte == b')').next()?).ok()?;
    after_name.split_whitespace().skip(11).take(2).map(|field| field.parse::<u64>().ok()).sum()
}

fn without_library(name: &[u8]) -> String {
    format!(
        "{} ran without Smolder's library (it may be setuid, be in a sandbox, or have had its \
         environment cleared)",
        String::from_utf8_lossy(name.trim_ascii_end())
    )
}

/// The processes themselves too.
fn descendants(mut pending: Vec<i32>) -> FxHashSet<i32> {
    let mut family = FxHashSet::default();
    while let Some(pid) = pending.pop() {
        if !family.insert(pid) {
            continue;
        }
        for thread in fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten() {
            let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            pending.extend(children.split_whitespace().filter_map(|pid| pid.parse::<i32>().ok()));
        }
    }
    family
}
