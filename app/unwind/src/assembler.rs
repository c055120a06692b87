//! From raw samples to stacks.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use smolder_model::{Builder, LibraryId, LocationId, Nanos, Renumbering, ScriptLocations, StackId};
use smolder_symbols::unwind::{Ending, UserState};
use smolder_symbols::{DebugSearch, FileOffset, FrameAddress, KernelSymbols, RuntimeAddress};
use smolder_walk::Walk;

use crate::allocator::return_free_memory;
use crate::interner::Interner;
use crate::jit::JitSites;
use crate::kernel::KernelSites;
use crate::memory::{CachedMemory, CachingMemory};
use crate::modules::Modules;
use crate::naming::{NamingPoint, unknown_location};
use crate::runtimes::ScriptSites;
use crate::sites::{SiteCache, Sites};
use crate::walked::{Tally, Unwound, finish_by_copy, user_stack};
use crate::{AddressSpace, Module, ModuleInfo, ModuleSource, Tasks, WalkTables};

/// Fewer are unwound sooner than another thread wakes.
const MIN_SAMPLES_PER_THREAD: usize = 128;
const MAX_THREADS: usize = 8;

/// A sample as the kernel, or a signal handler, took it.
#[derive(Clone, Copy)]
pub struct RawStack<'a> {
    pub time: Nanos,
    /// The process's memory at that time.
    pub space: &'a AddressSpace,
    /// Leaf first, without context markers.
    pub kernel: &'a [u64],
    /// With no registers, no chain and no walk, the thread has no user stack.
    pub user: UserState<'a>,
    pub walk: Walk<'a>,
}

pub struct Assembler {
    pub tasks: Tasks,
    modules: Modules,
    sites: Sites,
    jit_sites: JitSites,
    script_sites: ScriptSites,
    kernel_sites: KernelSites,
    interner: Interner,
    tally: Tally,
    /// The stack in hand, leaf first.
    locations: Vec<LocationId>,
    /// One for each thread that may unwind.
    chunks: Vec<UnwoundChunk>,
    /// Started by the first backlog.
    pool: Option<ThreadPool>,
}

impl Assembler {
    pub fn new(search: DebugSearch) -> Self {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        Self {
            tasks: Tasks::default(),
            modules: Modules::new(search),
            sites: Sites::default(),
            jit_sites: JitSites::default(),
            script_sites: ScriptSites::default(),
            kernel_sites: KernelSites::default(),
            interner: Interner::default(),
            tally: Tally::default(),
            locations: Vec::new(),
            chunks: (0..threads).map(|_| UnwoundChunk::default()).collect(),
            pool: None,
        }
    }

    /// The module for a [`Mapping`](crate::Mapping): `None` for anonymous memory. `source` is
    /// dropped if the binary is known already.
    pub fn module(&mut self, info: ModuleInfo, source: ModuleSource) -> Option<Arc<Module>> {
        self.modules.get(info, source)
    }

    /// The location of the instruction at `file_offset`, for importers that build their own stacks.
    pub fn location(
        &mut self,
        builder: &mut Builder,
        module: &Arc<Module>,
        file_offset: FileOffset,
    ) -> LocationId {
        self.sites.location(builder, module, file_offset)
    }

    pub fn library(&mut self, builder: &mut Builder, module: &Module) -> LibraryId {
        self.sites.library(builder, module)
    }

    pub fn walk_tables(&mut self) -> &mut WalkTables {
        &mut self.sites.walk_tables
    }

    /// Stores how many stacks came from each source since the last call.
    pub fn store_stack_counts(&mut self, builder: &mut Builder, time: Nanos) {
        self.tally.take(time).for_each(|row| builder.add(row));
    }

    /// Takes what the kernel's walk tells once of a script's code, before the samples that need it.
    pub fn add_runtime_note(&mut self, time: Nanos, bytes: &[u8]) {
        self.script_sites.notes.add(time, bytes);
    }

    pub fn script_locations(&mut self) -> &mut ScriptLocations {
        &mut self.jit_sites.scripts
    }

    /// Without symbols, a sample's kernel part is one frame, `[kernel]`.
    pub fn set_kernel_symbols(&mut self, symbols: KernelSymbols) {
        self.kernel_sites.set_symbols(symbols);
    }

    pub fn add_kernel_symbol(&mut self, start: u64, length: u64, name: &str, module: &str) {
        self.kernel_sites.add_symbol(start, length, name, module);
    }

    /// Unwinds a sample. It allocates only for addresses and stacks that are new.
    pub fn unwind(&mut self, builder: &mut Builder, raw: RawStack) -> StackId {
        self.locations.clear();
        self.kernel_sites.extend(builder, raw.kernel, &mut self.locations);
        let first = self.locations.len();
        let mut memory =
            CachingMemory { builder, sites: &mut self.sites, jit_sites: &mut self.jit_sites, raw };
        let unwound = user_stack(raw, &mut memory, &mut self.locations);
        self.tally.add(unwound);
        let mut ending = unwound.ending;
        if !raw.walk.script.is_empty() {
            let finished = finish_by_copy(raw, &mut memory, &mut self.locations, first);
            let stack_pointers = finished.as_deref().unwrap_or(raw.walk.stack_pointers);
            let raw = RawStack { walk: Walk { stack_pointers, ..raw.walk }, ..raw };
            if finished.is_some() {
                ending = Ending::Complete;
            }
            let Self { script_sites, jit_sites: JitSites { scripts, .. }, locations, .. } = self;
            ending = script_sites.merge(builder, scripts, raw, locations, first, ending);
        }
        if self.locations.is_empty() {
            self.locations.push(unknown_location(builder));
        }
        self.interner.intern(builder, raw.space.fingerprint(), &self.locations, ending)
    }

    /// Unwinds `count` samples, on several threads if that pays, and appends their stacks.
    pub fn unwind_all<'a>(
        &mut self,
        builder: &mut Builder,
        count: usize,
        sample: impl Fn(usize) -> RawStack<'a> + Sync,
        stacks: &mut Vec<StackId>,
    ) {
        let threads = (count / MIN_SAMPLES_PER_THREAD).min(self.chunks.len());
        if threads > 1 && self.pool.is_none() {
            let pool = ThreadPoolBuilder::new().num_threads(self.chunks.len());
            self.pool = pool.thread_name(|_| "unwinding".into()).build().ok();
        }
        let Some(pool) = self.pool.as_ref().filter(|_| threads > 1) else {
            return stacks.extend((0..count).map(|index| self.unwind(builder, sample(index))));
        };
        let indices = |chunk: usize| -> Range<usize> {
            count * chunk / threads..count * (chunk + 1) / threads
        };
        let mut chunks = std::mem::take(&mut self.chunks);
        let sites = &self.sites.cache;
        pool.install(|| {
            chunks[..threads].par_iter_mut().enumerate().for_each(|(number, chunk)| {
                chunk.unwind(sites, indices(number).map(&sample));
            });
        });
        for (number, chunk) in chunks[..threads].iter().enumerate() {
            for (position, raw) in indices(number).map(&sample).enumerate() {
                stacks.push(match chunk.get(position) {
                    Some((user, unwound)) => self.join(builder, raw, user, unwound),
                    None => self.unwind(builder, raw),
                });
            }
        }
        self.chunks = chunks;
    }

    fn join(
        &mut self,
        builder: &mut Builder,
        raw: RawStack,
        user: &[LocationId],
        unwound: Unwound,
    ) -> StackId {
        self.tally.add(unwound);
        self.locations.clear();
        self.kernel_sites.extend(builder, raw.kernel, &mut self.locations);
        self.locations.extend_from_slice(user);
        self.interner.intern(builder, raw.space.fingerprint(), &self.locations, unwound.ending)
    }

    /// Takes `raw.user.chain` as it is, for stacks that something else has unwound: the address
    /// of an instruction, then return addresses. Those in unmapped memory become `[unknown]`.
    pub fn trust_chain(&mut self, builder: &mut Builder, raw: RawStack, ending: Ending) -> StackId {
        self.locations.clear();
        self.kernel_sites.extend(builder, raw.kernel, &mut self.locations);
        for (depth, &address) in raw.user.chain.iter().enumerate() {
            let address = match depth {
                0 => FrameAddress::interrupted_at(address),
                _ => FrameAddress::returning_to(address),
            };
            let location = self.location_at(builder, raw.space, address.instruction(), raw.time);
            self.locations.push(location);
        }
        self.interner.intern(builder, raw.space.fingerprint(), &self.locations, ending)
    }

    /// The instruction at a runtime address in user space, or `[unknown]` in unmapped memory.
    #[inline]
    pub fn location_at(
        &mut self,
        builder: &mut Builder,
        space: &AddressSpace,
        address: RuntimeAddress,
        time: Nanos,
    ) -> LocationId {
        let location = space.find(address).and_then(|mapping| match &mapping.module {
            Some(module) => Some(self.sites.location(builder, module, mapping.offset_of(address))),
            None => self.jit_sites.location(builder, space, address, time),
        });
        location.unwrap_or_else(|| unknown_location(builder))
    }

    /// Lets naming go on in the background, and stores what it has found. Call it now and then.
    pub fn advance_naming(&mut self, builder: &mut Builder) {
        self.sites.exchange_names(builder, false);
    }

    /// Sets about naming every address so far, and does not wait for it.
    pub fn ask_for_names(&mut self, builder: &mut Builder) -> NamingPoint {
        self.advance_naming(builder);
        self.jit_sites.name_late_entries(builder);
        self.jit_sites.advise(builder, &self.tasks);
        self.sites.namer.point()
    }

    /// Whether [`advance_naming`](Self::advance_naming) has stored all of those names.
    pub fn has_names_up_to(&self, point: NamingPoint) -> bool {
        self.sites.namer.has_answered(point)
    }

    /// Waits until every address so far has its names.
    pub fn finish_naming(&mut self, builder: &mut Builder) {
        self.ask_for_names(builder);
        self.sites.exchange_names(builder, true);
    }

    /// Forgets the processes and threads that ended `before`, and closes the binaries that only
    /// they mapped. Their rows stay in the profile. It also frees what can be read again.
    pub fn forget_ended(&mut self, builder: &mut Builder, before: Nanos) {
        self.jit_sites.name_late_entries(builder);
        self.tasks.forget_ended(builder, before);
        self.jit_sites.drop_unused();
        self.script_sites.forget_old(before);
        // A module that is being named is held by its request, and so stays.
        let remaining = self.modules.drop_unused().collect();
        self.advance_naming(builder);
        self.sites.keep_only(&remaining);
        self.sites.table_budget.enforce();
        return_free_memory();
    }

    /// Follows the builder over a [`restart`](Builder::restart).
    pub fn renumber(&mut self, ids: &Renumbering) {
        self.tasks.renumber(ids);
        self.sites.renumber(ids);
        self.jit_sites.renumber(ids);
        self.script_sites.renumber(ids);
        self.kernel_sites.renumber(ids);
        self.interner = Interner::default();
    }
}

/// The user stacks of the samples that one thread unwound.
#[derive(Default)]
struct UnwoundChunk {
    locations: Vec<LocationId>,
    /// Where each sample's locations end, and how its walk did unless it missed.
    walks: Vec<(usize, Option<Unwound>)>,
}

impl UnwoundChunk {
    fn unwind<'a>(&mut self, sites: &SiteCache, samples: impl Iterator<Item = RawStack<'a>>) {
        self.locations.clear();
        self.walks.clear();
        for raw in samples {
            // Script frames are named by the thread that may write.
            let missed = !raw.walk.script.is_empty();
            let mut memory = CachedMemory { sites, space: raw.space, missed };
            let unwound = (!missed).then(|| user_stack(raw, &mut memory, &mut self.locations));
            self.walks.push((self.locations.len(), unwound.filter(|_| !memory.missed)));
        }
    }

    fn get(&self, position: usize) -> Option<(&[LocationId], Unwound)> {
        let start = position.checked_sub(1).and_then(|before| self.walks.get(before));
        let (end, unwound) = *self.walks.get(position)?;
        let locations = &self.locations[start.map_or(0, |walk| walk.0)..end];
        Some((locations, unwound.filter(|_| !locations.is_empty())?))
    }
}
