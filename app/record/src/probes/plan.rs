//! Turns functions into probes, and into the table by which their hits are understood.
//!
//! A call lasts until its caller gets control back. So the exits of what a function jumps to in a
//! tail call are probed too, as far as the binaries say where such a jump leads.

use std::fs::File;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Instant;

use rustc_hash::FxHashMap;
use smolder_model::{Warning, WarningKind};
use smolder_protocol::{Probe, ProbeSite, ProbeWord};
use smolder_symbols::{
    Condition, Destination, ElfAddress, FunctionSites, NamedFunction, Unprobeable,
};

use super::binaries::Code;
use super::error::{Error, MAX_FUNCTIONS, listed};
use super::heap::Allocator;
use super::lookup::{INLINING_PATIENCE, Matches, first_names};

/// How many tail calls in a row are followed.
const MAX_TAIL_CALLS: usize = 4;

/// An index into [`Sites::bodies`].
pub type BodyId = usize;

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    Timed(String),
    Allocator(Allocator),
    /// Only its exits are probed.
    TailCallee,
}

/// The code of one function.
pub struct Body {
    pub role: Role,
    pub is_for_heap: bool,
    pub is_go: bool,
    pub code: Vec<Range<ElfAddress>>,
    pub probe: u16,
}

#[derive(Clone, Copy, Debug)]
pub enum Exit {
    Return,
    /// A tail call that will return its first argument, as that of `calloc` to `memset` does.
    ReturnOfArgument,
    /// `None` where the jump cannot be followed.
    TailCall(Option<BodyId>),
    /// A tail call, unless the register of this number points into the body.
    ThroughRegister(u8),
    /// The next entry to this body belongs to the same call.
    JumpWithinCall(Option<BodyId>),
    CallWithinCall(Option<BodyId>),
}

#[derive(Clone, Copy)]
pub struct Site {
    pub body: BodyId,
    pub address: ElfAddress,
    pub is_entry: bool,
    pub exit: Option<Exit>,
    pub condition: Option<Condition>,
}

#[derive(Default)]
pub struct Sites {
    pub bodies: Vec<Body>,
    /// By tag.
    pub sites: Vec<Site>,
}

pub struct PlannedProbe {
    pub path: PathBuf,
    pub file: File,
    pub probe: Probe,
}

#[derive(Default)]
pub struct Plan {
    pub probes: Vec<PlannedProbe>,
    pub sites: Sites,
    pub warnings: Vec<Warning>,
}

/// A body whose sites are yet to be added.
struct Found {
    binary: usize,
    sites: FunctionSites,
    tail_calls: usize,
}

struct Planner {
    binaries: Vec<Code>,
    plan: Plan,
    /// By [`BodyId`].
    found: Vec<Found>,
    /// By binary, start, and whether it is for the heap.
    known: FxHashMap<(usize, ElfAddress, bool), BodyId>,
    /// The heap is followed whole or not at all, so each binary has one probe for it.
    heap_probes: FxHashMap<usize, u16>,
}

impl Plan {
    pub fn new(binaries: Vec<Code>, matches: Vec<Matches>, heap: bool) -> Result<Self, Error> {
        let count = matches.iter().map(|it| it.functions.len()).sum();
        if count > MAX_FUNCTIONS {
            return Err(Error::TooMany(count));
        }
        let (plan, found, known, heap_probes) = Default::default();
        let mut planner = Planner { binaries, plan, found, known, heap_probes };
        for matches in matches {
            planner.add_timed(matches)?;
        }
        if heap {
            planner.add_allocators()?;
        }
        let mut body = 0;
        while body < planner.found.len() {
            planner.add_sites(body);
            body += 1;
        }
        Ok(planner.plan)
    }
}

impl Planner {
    /// Of the matches of a wildcard, those that cannot be probed are left out.
    fn add_timed(&mut self, matches: Matches) -> Result<(), Error> {
        let deadline = Instant::now() + INLINING_PATIENCE;
        let mut refused = Vec::new();
        let count = matches.functions.len();
        for (binary, function) in matches.functions {
            let NamedFunction { name, start, is_chooser } = function;
            if is_chooser {
                refused.push((name.clone(), Error::ChosenAtLoad(name)));
            } else if let Err(cause) = self.add(binary, start, Role::Timed(name.clone()), None) {
                refused.push((name.clone(), Error::Unsafe { name, cause }));
            } else {
                self.warn_of_inlining(binary, start, &name, deadline);
            }
        }
        if !refused.is_empty() && (matches.is_exact || refused.len() == count) {
            return Err(refused.swap_remove(0).1);
        }
        if !refused.is_empty() {
            let warning = Warning::new(
                WarningKind::Incomplete,
                "{count} of the matching functions cannot be traced safely, such as {names}. Name \
                 one of them to learn why.",
            );
            let names = first_names(refused.iter().map(|(name, _)| name.as_str()));
            let warning = warning.with("count", refused.len()).with("names", listed(&names));
            self.plan.warnings.push(warning);
        }
        Ok(())
    }

    fn warn_of_inlining(
        &mut self,
        binary: usize,
        start: ElfAddress,
        name: &str,
        deadline: Instant,
    ) {
        let symbolizer = &mut self.binaries[binary].symbolizer;
        let mut hosts = symbolizer.inlined_into(&|it| it == name, Some(start), deadline);
        // GCC describes a part that it has split off, and then joined again, as an inlined copy.
        hosts.retain(|host| &**host != name);
        if !hosts.is_empty() {
            let warning = Warning::new(
                WarningKind::Incomplete,
                "The compiler has also inlined `{name}` into {hosts}. Those copies are never \
                 called, so they are not counted.",
            );
            let hosts = listed(&first_names(hosts.iter().map(|host| &**host)));
            self.plan.warnings.push(warning.with("name", name).with("hosts", hosts));
        }
    }

    fn add_allocators(&mut self) -> Result<(), Error> {
        for binary in 0..self.binaries.len() {
            let code = &mut self.binaries[binary];
            let defined = Allocator::NAMES.map(|(name, role)| (name, role, defined(code, name)));
            let has =
                |wanted| defined.iter().any(|(name, _, start)| *name == wanted && start.is_some());
            if code.is_loader() || !has("malloc") || !has("free") {
                continue;
            }
            for (name, role, start) in defined {
                let Some(start) = start else { continue };
                let added = self.add(binary, start, Role::Allocator(role), None);
                added.map_err(|cause| Error::Unsafe { name: name.into(), cause })?;
            }
        }
        if self.heap_probes.is_empty() {
            return Err(Error::NoAllocator);
        }
        self.plan.warnings.push(Warning::new(
            WarningKind::Inexact,
            "The heap covers only what was allocated since the recording began. Each allocation \
             and its release took the program about 10 µs longer.",
        ));
        Ok(())
    }

    /// `caller` is the body that jumps to this one.
    fn add(
        &mut self,
        binary: usize,
        start: ElfAddress,
        role: Role,
        caller: Option<BodyId>,
    ) -> Result<BodyId, Unprobeable> {
        let bodies = &self.plan.sites.bodies;
        let is_for_heap =
            caller.map_or(matches!(role, Role::Allocator(_)), |id| bodies[id].is_for_heap);
        let key = (binary, start, is_for_heap);
        if let Some(&body) = self.known.get(&key) {
            return Ok(body);
        }
        let tail_calls = caller.map_or(0, |id| self.found[id].tail_calls + 1);
        let mut sites = self.binaries[binary].symbolizer.probe_sites(start)?;
        if role == Role::Allocator(Allocator::Free) {
            sites.exits.clear();
        }
        if tail_calls > MAX_TAIL_CALLS || sites.exits.len() >= Probe::MAX_SITES {
            return Err(Unprobeable::TooLarge);
        }
        let probe = match caller {
            // It never returns, and so has nothing to probe.
            Some(caller) if sites.exits.is_empty() => self.plan.sites.bodies[caller].probe,
            _ => self.probe_for(binary, is_for_heap)?,
        };
        let body = Body { role, is_for_heap, is_go: sites.is_go, code: sites.code.clone(), probe };
        self.plan.sites.bodies.push(body);
        self.found.push(Found { binary, sites, tail_calls });
        self.known.insert(key, self.found.len() - 1);
        Ok(self.found.len() - 1)
    }

    fn probe_for(&mut self, binary: usize, is_for_heap: bool) -> Result<u16, Unprobeable> {
        if let Some(&probe) = self.heap_probes.get(&binary).filter(|_| is_for_heap) {
            return Ok(probe);
        }
        let number = self.plan.probes.len();
        let code = &self.binaries[binary];
        let file = code.symbolizer.binary().file().filter(|_| number < Probe::MAX_COUNT);
        let file = file.ok_or(Unprobeable::TooLarge)?.try_clone();
        let file = file.map_err(smolder_symbols::Error::from)?;
        let may_cover_file = !code.is_of_system();
        let probe = Probe { may_cover_file, is_costly: is_for_heap, sites: Vec::new() };
        self.plan.probes.push(PlannedProbe { path: code.path.clone(), file, probe });
        self.heap_probes.extend(is_for_heap.then_some((binary, number as u16)));
        Ok(number as u16)
    }

    fn add_sites(&mut self, body: BodyId) {
        let FunctionSites { entry, exits, .. } = self.found[body].sites.clone();
        let has_entry = self.plan.sites.bodies[body].role != Role::TailCallee;
        if has_entry && exits.iter().all(|exit| exit.address != entry) {
            self.add_site(Site {
                body,
                address: entry,
                is_entry: true,
                exit: None,
                condition: None,
            });
        }
        for site in exits {
            let exit = Some(self.exit(body, site.destination));
            let is_entry = has_entry && site.address == entry;
            self.add_site(Site {
                body,
                address: site.address,
                is_entry,
                exit,
                condition: site.condition,
            });
        }
    }

    fn exit(&mut self, body: BodyId, destination: Destination) -> Exit {
        let own = self.found[body].binary;
        match destination {
            Destination::Caller => Exit::Return,
            Destination::Function(start) => Exit::TailCall(self.follow(body, own, start)),
            Destination::Import(name)
                if self.plan.sites.bodies[body].is_for_heap && returns_argument(&name) =>
            {
                Exit::ReturnOfArgument
            }
            Destination::Import(name) => {
                let callee = self.only_definition(&name);
                Exit::TailCall(callee.and_then(|(binary, start)| self.follow(body, binary, start)))
            }
            Destination::Register(number) => Exit::ThroughRegister(number),
            Destination::Unknown => Exit::TailCall(None),
            Destination::SameCall(start) => Exit::JumpWithinCall(self.follow(body, own, start)),
            Destination::CalledPart(start) => {
                let is_for_heap = self.plan.sites.bodies[body].is_for_heap;
                Exit::CallWithinCall(self.known.get(&(own, start, is_for_heap)).copied())
            }
        }
    }

    fn follow(&mut self, caller: BodyId, binary: usize, start: ElfAddress) -> Option<BodyId> {
        self.add(binary, start, Role::TailCallee, Some(caller)).ok()
    }

    /// Which of several the loader will choose is not known.
    fn only_definition(&mut self, name: &str) -> Option<(usize, ElfAddress)> {
        let binaries = self.binaries.iter_mut().enumerate().filter(|(_, code)| !code.is_loader());
        let mut all = binaries.filter_map(|(index, code)| Some((index, defined(code, name)?)));
        all.next().filter(|_| all.next().is_none())
    }

    fn add_site(&mut self, site: Site) {
        let Sites { bodies, sites } = &mut self.plan.sites;
        let body = &bodies[site.body];
        let binary = self.binaries[self.found[site.body].binary].symbolizer.binary();
        let Some(offset) = binary.file_offset(site.address) else { return };
        let word = match body.role {
            _ if body.is_go => ProbeWord::GoStackEnd,
            Role::Allocator(Allocator::PosixMemalign) if site.is_entry => ProbeWord::KeepArgument,
            Role::Allocator(Allocator::PosixMemalign) => ProbeWord::KeptArgument,
            _ => ProbeWord::None,
        };
        self.plan.probes[usize::from(body.probe)].probe.sites.push(ProbeSite {
            file_offset: offset.0,
            tag: sites.len() as u32,
            copies_stack: site.needs_stack(body),
            word,
        });
        sites.push(site);
    }
}

impl Site {
    pub fn needs_stack(&self, body: &Body) -> bool {
        self.is_entry && body.role != Role::Allocator(Allocator::Free)
    }
}

fn returns_argument(function: &str) -> bool {
    ["memset", "memcpy", "memmove"].iter().any(|name| function.ends_with(name))
}

/// The one function of this name in a binary, unless it is chosen when the program starts.
fn defined(code: &mut Code, name: &str) -> Option<ElfAddress> {
    let hint = super::pattern::Pattern { library: None, function: name }.hint();
    let mut named = code.symbolizer.functions(hint);
    named.retain(|function| function.name == name);
    let first = named.first()?.start;
    named.iter().all(|it| it.start == first && !it.is_chooser).then_some(first)
}
