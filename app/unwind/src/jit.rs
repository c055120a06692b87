//! Code that was generated at run time, where one address can hold several functions in turn.

use std::fs::File;
use std::sync::atomic::{AtomicI64, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};
use smolder_model::{
    Builder, CodeKind, LibraryId, ListedName, LocationId, Nanos, Renumbering, ScriptCall,
    ScriptLocations,
};
use smolder_symbols::{Advice, Frame, JitSymbols, RuntimeAddress};

use crate::mappings::Unmapping;
use crate::naming::{Names, add_library, name_location, stored_advice};
use crate::runtime::Runtime;
use crate::{AddressSpace, Tasks};

const REFRESH_INTERVAL: u64 = 20_000_000;
const LIBRARY: &str = "[jit]";
const UNNAMED: &str = "[anonymous code]";

/// One process's JIT names.
pub(crate) struct Jit {
    number: u64,
    /// With the sample time at which their files were last read.
    symbols: Mutex<(JitSymbols, u64)>,
    /// How far the process's clock is ahead, in a time namespace.
    clock_offset: AtomicI64,
    /// A child of `fork` runs code that is in its parent's files.
    inherited: Option<Arc<Jit>>,
    /// How many others inherit from this one.
    heirs: AtomicUsize,
    unmappings: Mutex<Unmappings>,
}

/// A listing is read ahead of the samples, so it may already name newer code at unmapped addresses.
/// Only entries that were read before the memory was looked at can be taken for gone.
#[derive(Default)]
struct Unmappings {
    /// Times, each with how many entries had been read by then. Oldest first.
    progress: Vec<(Nanos, u64)>,
    /// Those whose samples may still be on their way, each with how many entries it speaks of.
    pending: Vec<(Unmapping, u64)>,
}

impl Drop for Jit {
    fn drop(&mut self) {
        if let Some(parent) = &self.inherited {
            parent.heirs.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

impl Default for Jit {
    fn default() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        Self {
            number,
            symbols: Mutex::default(),
            clock_offset: AtomicI64::new(0),
            inherited: None,
            heirs: AtomicUsize::new(0),
            unmappings: Mutex::default(),
        }
    }
}

impl Jit {
    pub fn fork(parent: &Arc<Self>) -> Arc<Self> {
        let has_own = !parent.symbols().0.is_empty();
        let inherited = parent.inherited.as_ref().filter(|_| !has_own).unwrap_or(parent);
        inherited.heirs.fetch_add(1, Ordering::Relaxed);
        let mut child = Self::default();
        child.inherited = Some(inherited.clone());
        Arc::new(child)
    }

    fn symbols(&self) -> MutexGuard<'_, (JitSymbols, u64)> {
        self.symbols.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add_file(&self, file: File, clock_offset: Nanos) {
        self.clock_offset.store(clock_offset, Ordering::Relaxed);
        self.symbols().0.add_file(file);
    }

    fn refresh(&self) {
        self.symbols().0.refresh();
    }

    pub fn note_unmapping(&self, unmapping: Unmapping) {
        let Unmappings { progress, pending } = &mut *self.unmappings();
        progress.push((unmapping.learned, self.symbols().0.entries_read()));
        if let Some(last) = progress.iter().rposition(|&(time, _)| time <= unmapping.since) {
            pending.push((unmapping, progress[last].1));
            progress.drain(..last);
        }
    }

    fn unmappings(&self) -> MutexGuard<'_, Unmappings> {
        self.unmappings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Forgets the names of code that was replaced or unmapped `before`.
    pub fn forget_ended(&self, before: Nanos) {
        let mut unmappings = self.unmappings();
        let (symbols, _) = &mut *self.symbols();
        let settled = unmappings.pending.extract_if(.., |(unmapping, _)| unmapping.time < before);
        // A child still has what its parent unmaps.
        let has_heirs = self.heirs.load(Ordering::Relaxed) > 0;
        for (unmapping, entries) in settled.filter(|_| !has_heirs) {
            symbols.forget_unmapped(&unmapping.ranges, entries);
        }
        let own_time = before.saturating_add(self.clock_offset.load(Ordering::Relaxed));
        symbols.forget_replaced(own_time.max(0) as u64);
    }

    fn with_ancestors(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |jit| jit.inherited.as_deref())
    }

    fn has_listing(&self) -> bool {
        self.with_ancestors().any(|jit| !jit.symbols().0.is_empty())
    }

    fn lookup(&self, address: RuntimeAddress, time: Nanos) -> Option<Frame> {
        self.with_ancestors().find_map(|jit| {
            let (symbols, refreshed) = &mut *jit.symbols();
            if refreshed.abs_diff(time as u64) >= REFRESH_INTERVAL {
                *refreshed = time as u64;
                symbols.refresh();
            }
            let own_time = time.saturating_add(jit.clock_offset.load(Ordering::Relaxed));
            symbols.lookup(address.0, own_time as u64)
        })
    }
}

struct Site {
    location: LocationId,
    /// `None` while the process has not said what is there.
    frame: Option<Frame>,
    time: Nanos,
}

struct ProcessSites {
    jit: Arc<Jit>,
    runtime: Runtime,
    sites: FxHashMap<RuntimeAddress, Site>,
}

#[derive(Default)]
pub(crate) struct JitSites {
    /// Each runtime has its own, because its advice differs.
    libraries: FxHashMap<Runtime, LibraryId>,
    processes: FxHashMap<u64, ProcessSites>,
    /// The runtimes of forgotten processes that listed no code.
    unlisted: FxHashSet<Runtime>,
    pub scripts: ScriptLocations,
}

impl JitSites {
    /// `None` if the process has no anonymous code.
    pub fn location(
        &mut self,
        builder: &mut Builder,
        space: &AddressSpace,
        address: RuntimeAddress,
        time: Nanos,
    ) -> Option<LocationId> {
        let jit = space.jit.as_ref()?;
        let runtime = space.runtime;
        let frame = jit.lookup(address, time);
        let new = || ProcessSites { jit: jit.clone(), runtime, sites: FxHashMap::default() };
        let process = self.processes.entry(jit.number).or_insert_with(new);
        process.runtime = runtime;
        let sites = &mut process.sites;
        let same = |old: &Frame, new: &Frame| old.name == new.name && old.line == new.line;
        let location = match sites.get(&address).map(|site| (site.location, &site.frame, &frame)) {
            Some((location, None, None)) => return Some(location),
            Some((location, Some(old), Some(new))) if same(old, new) => return Some(location),
            // Programs write their maps late, so the earlier samples were in this function too.
            Some((location, None, Some(_))) => location,
            _ => {
                let add = || add_library(builder, LIBRARY, CodeKind::Jit, Some(runtime.advice()));
                let library = *self.libraries.entry(runtime).or_insert_with(add);
                builder.add_location(Some(library), address.0)
            }
        };
        match &frame {
            Some(entry) => name_as_listed(builder, &mut self.scripts, location, entry),
            None => name_location(builder, location, &Names::MadeUp(UNNAMED.into())),
        }
        sites.insert(address, Site { location, frame, time });
        Some(location)
    }

    /// Tries the unnamed addresses again. Some runtimes write their map only as they exit.
    pub fn name_late_entries(&mut self, builder: &mut Builder) {
        for ProcessSites { jit, sites, .. } in self.processes.values_mut() {
            jit.refresh();
            for (&address, site) in sites.iter_mut().filter(|(_, site)| site.frame.is_none()) {
                site.frame = jit.lookup(address, site.time);
                if let Some(entry) = &site.frame {
                    name_as_listed(builder, &mut self.scripts, site.location, entry);
                }
            }
        }
    }

    /// Advises a listing only where one is missing.
    pub fn advise(&self, builder: &mut Builder, tasks: &Tasks) {
        for (runtime, &library) in &self.libraries {
            let mut processes = self.processes.values().filter(|it| it.runtime == *runtime);
            let lacks_listing = self.unlisted.contains(runtime)
                || processes.any(|process| !process.jit.has_listing());
            let advice = if !lacks_listing {
                Advice::NotInListing
            } else if *runtime == Runtime::Java && will_list_at_exit(builder, tasks) {
                Advice::AwaitJavaMap
            } else {
                runtime.advice()
            };
            builder.library_mut(library).advice = Some(stored_advice(builder, &advice));
        }
    }

    pub fn drop_unused(&mut self) {
        let unused = self.processes.extract_if(|_, process| Arc::strong_count(&process.jit) == 1);
        let unlisted = unused.filter(|(_, process)| !process.jit.has_listing());
        self.unlisted.extend(unlisted.map(|(_, process)| process.runtime));
    }

    pub fn renumber(&mut self, ids: &Renumbering) {
        self.libraries.retain(|_, id| ids.update(id));
        self.scripts.renumber(ids);
        for ProcessSites { sites, .. } in self.processes.values_mut() {
            sites.retain(|_, site| ids.update(&mut site.location));
        }
    }
}

/// Whether a JVM that still runs has been asked for its map.
fn will_list_at_exit(builder: &Builder, tasks: &Tasks) -> bool {
    let profile = builder.definitions();
    let mut processes = tasks.processes_of(Runtime::Java).map(|id| &profile.processes[id]);
    processes.any(|process| {
        let command_line = &profile.strings[process.command_line];
        process.end.is_none() && command_line.contains("-XX:+DumpPerfMapAtExit")
    })
}

/// Gives a location the function that a runtime means by an entry of its listing.
pub(crate) fn name_as_listed(
    builder: &mut Builder,
    scripts: &mut ScriptLocations,
    location: LocationId,
    entry: &Frame,
) {
    let ListedName { name, file, line } = ListedName::parse(&entry.name);
    if file.is_empty() {
        let frame = Frame { name: name.into(), ..entry.clone() };
        return name_location(builder, location, &Names::Found(vec![frame]));
    }
    // A jitdump's line may be that of a function that was inlined from another file.
    let line = if entry.file.as_deref() == Some(&file) { entry.line } else { line };
    let frame = scripts.frame(builder, &ScriptCall { name: name.into(), file: file.into(), line });
    builder.name_location(location, &[frame]);
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn names_go_with_their_memory_unless_they_are_newer_or_a_child_has_it() {
        let mut map = tempfile::tempfile().unwrap();
        let jit = Arc::new(Jit::default());
        map.write_all(b"1000 10 gone\n5000 10 alive\n").unwrap();
        jit.add_file(map.try_clone().unwrap(), 0);
        let unmap = |since| {
            let ranges = vec![0..0x4000, 0x6000..0x7000];
            jit.note_unmapping(Unmapping { ranges, since, time: since + 1, learned: since + 2 });
        };
        let named =
            || [0x1000, 0x2000, 0x5000].map(|at| jit.lookup(RuntimeAddress(at), 0).is_some());
        unmap(0);
        let child = Jit::fork(&jit);
        unmap(10);
        jit.forget_ended(20);
        drop(child);
        map.write_all(b"2000 10 newer\n").unwrap();
        jit.refresh();
        unmap(20);
        jit.forget_ended(21);
        assert_eq!(named(), [true; 3]);
        jit.forget_ended(22);
        assert_eq!(named(), [false, true, true]);
    }
}
