//! Names generated code from perf maps that were written after the recording, as a JVM's is.

use std::fs::File;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};
use smolder_model::{
    Builder, CodeKind, LibraryId, LocationId, NANOS_PER_SECOND, Nanos, Process, ProcessId,
    ScriptLocations, Snapshot, StackId,
};
use smolder_symbols::{Advice, Frame, JitSymbols};

use super::{Options, Outcome, is_unnamed};
use crate::jit::name_as_listed;
use crate::naming::stored_advice;

/// Start times, file times and old recordings' dates are all coarse.
const CLOCK_SLACK: Nanos = 2 * NANOS_PER_SECOND;

/// The unnamed generated code of the processes that have a map, with what the map says of it.
#[derive(Default)]
pub(super) struct LateNames(FxHashMap<LibraryId, Vec<(LocationId, Option<Frame>)>>);

pub(super) fn find_names(profile: &Snapshot, options: &Options) -> LateNames {
    let library_of = |location: LocationId| {
        let library = profile.locations[location].library?;
        let is_wanted = options.only.as_ref().is_none_or(|only| only.contains(&library));
        let is_generated = profile.libraries[library].kind == CodeKind::Jit;
        (is_wanted && is_generated && is_unnamed(profile, location)).then_some(library)
    };
    let mut found = LateNames::default();
    if !profile.locations.ids().any(|location| library_of(location).is_some()) {
        return found;
    }
    let maps = profile.processes.entries().filter_map(|(id, process)| {
        let mut symbols = JitSymbols::default();
        symbols.add_file(open_map(profile, process, options)?);
        Some((id, symbols))
    });
    let maps: FxHashMap<ProcessId, JitSymbols> = maps.collect();
    for (location, process) in locations_by_process(profile, |id| maps.contains_key(&id)) {
        let Some(library) = library_of(location) else { continue };
        let entry = maps[&process].lookup(profile.locations[location].address, 0);
        found.0.entry(library).or_default().push((location, entry));
    }
    found
}

impl LateNames {
    pub fn store(self, builder: &mut Builder) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        let mut scripts = ScriptLocations::default();
        for (library, locations) in self.0 {
            let profile = builder.definitions();
            let name = profile.strings[profile.libraries[library].name].to_owned();
            let mut outcome = Outcome { library: name, ..Outcome::default() };
            for (location, entry) in locations {
                match entry {
                    Some(entry) => {
                        name_as_listed(builder, &mut scripts, location, &entry);
                        outcome.gained_names += 1;
                    }
                    None => outcome.still_unnamed += 1,
                }
            }
            if outcome.has_gained() {
                let advice = stored_advice(builder, &Advice::NotInListing);
                builder.library_mut(library).advice = Some(advice);
                outcomes.push(outcome);
            }
        }
        outcomes
    }
}

/// The locations in the stacks of some processes. One in generated code has only one process.
fn locations_by_process(
    profile: &Snapshot,
    is_wanted: impl Fn(ProcessId) -> bool,
) -> FxHashMap<LocationId, ProcessId> {
    let samples = profile.samples.iter().flat_map(|samples| samples.iter());
    let sampled = samples.map(|sample| (sample.thread, sample.stack));
    let allocating = profile.tables.heap.iter().map(|event| (event.thread, event.stack));
    let waiting = profile.tables.waits.iter().map(|wait| (wait.thread, wait.stack));
    let mut seen = FxHashSet::from_iter([StackId::EMPTY]);
    let mut processes = FxHashMap::default();
    for (thread, mut stack) in sampled.chain(allocating).chain(waiting) {
        let process = profile.threads[thread].process;
        while is_wanted(process) && seen.insert(stack) {
            processes.insert(profile.stacks[stack].location, process);
            stack = profile.stacks[stack].parent;
        }
    }
    processes
}

/// A map in a directory that the user named is taken on trust.
fn open_map(profile: &Snapshot, process: &Process, options: &Options) -> Option<File> {
    let name = format!("perf-{}.map", process.pid);
    let mut directories = options.debug_directories.iter();
    directories.find_map(|directory| open_regular(&directory.join(&name), 0)).or_else(|| {
        let file = open_regular(&Path::new("/tmp").join(&name), libc::O_NOFOLLOW)?;
        is_from_lifetime(profile, process, &file)?.then_some(file)
    })
}

fn open_regular(path: &Path, flags: i32) -> Option<File> {
    let file = File::options().read(true).custom_flags(flags | libc::O_NONBLOCK).open(path).ok()?;
    file.metadata().ok()?.is_file().then_some(file)
}

/// Nobody deletes maps, so an earlier or a later process with the same pid may have written it.
fn is_from_lifetime(profile: &Snapshot, process: &Process, file: &File) -> Option<bool> {
    let metadata = file.metadata().ok()?;
    let modified = i128::from(metadata.mtime()) * i128::from(NANOS_PER_SECOND);
    let since_start = Nanos::try_from(modified - profile.date()?.as_nanosecond()).ok()?;
    let written = profile.start.saturating_add(since_start);
    let earliest = process.start.unwrap_or(profile.start).saturating_sub(CLOCK_SLACK);
    let latest = process.end.unwrap_or(Nanos::MAX).saturating_add(CLOCK_SLACK);
    Some(metadata.nlink() == 1 && (earliest..=latest).contains(&written))
}
