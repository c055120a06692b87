//! The thread that places and removes probes, each of which can take the kernel tens of
//! milliseconds.
//!
//! A probe is in place while its descriptor is open, so none outlives a collector that is killed.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};

use rustc_hash::{FxHashMap, FxHashSet};
use smolder_bpf::probes::{Cookie, Links, Program};
use smolder_protocol::Probe;

use crate::{Handle, procfs};

/// Pairs of a probe and a process.
const MAX_PLACEMENTS: usize = 8192;
const MAX_REMOVING_THREADS: usize = Probe::MAX_COUNT;
const REMOVER_STACK_SIZE: usize = 128 << 10;

pub enum Order {
    /// These are now the target's processes.
    Follow(FxHashSet<i32>),
    Remove(u16),
}

struct Placed {
    file: File,
    sites: Vec<(u64, Cookie)>,
    /// By pid; `None` stands for every process that maps the file.
    links: FxHashMap<Option<i32>, Links>,
    covers_file: bool,
}

pub struct Placer {
    program: Arc<Program>,
    handle: Handle,
    pids: FxHashSet<i32>,
    /// By number. `None` once it is removed.
    probes: Vec<Option<Placed>>,
    /// The inodes of the code that processes outside the target had mapped.
    shared_inodes: Option<FxHashSet<u64>>,
    told: FxHashSet<&'static str>,
}

impl Placer {
    pub fn new(program: Arc<Program>, handle: Handle) -> Self {
        let (pids, probes, shared_inodes, told) = Default::default();
        Self { program, handle, pids, probes, shared_inodes, told }
    }

    /// Serves the client's socket until that closes, and then the orders until they end.
    pub fn run(mut self, socket: &OwnedFd, orders: &Receiver<Order>) {
        while let Some((probe, file)) = Probe::receive(socket) {
            orders.try_iter().for_each(|order| self.obey(order));
            let outcome = self.place(&probe, file.into());
            Probe::answer(socket, &outcome);
        }
        orders.iter().for_each(|order| self.obey(order));
        remove(self.probes.into_iter().flatten().flat_map(|probe| probe.links.into_values()));
    }

    fn place(&mut self, probe: &Probe, file: File) -> io::Result<()> {
        if self.probes.len() >= Probe::MAX_COUNT || probe.sites.len() > Probe::MAX_SITES {
            return Err(io::Error::other("there are too many probes"));
        }
        let number = self.probes.len() as u16;
        self.probes.push(None);
        let status = file.metadata()?;
        if !status.is_file() {
            return Err(io::Error::other("only a regular file can be probed"));
        }
        let covers_file = probe.may_cover_file && !self.is_shared(status.ino());
        let pids = match covers_file {
            true => vec![None],
            false => self.pids.iter().copied().map(Some).collect(),
        };
        if self.placements() + pids.len() > MAX_PLACEMENTS {
            return Err(io::Error::other("there are too many probes for so many processes"));
        }
        let cookie = |site: &smolder_protocol::ProbeSite| Cookie {
            tag: site.tag,
            probe: number,
            word: site.word as u8,
            copies_stack: site.copies_stack,
            is_costly: probe.is_costly,
        };
        let sites = Vec::from_iter(probe.sites.iter().map(|site| (site.file_offset, cookie(site))));
        let mut links = FxHashMap::default();
        for pid in pids {
            links.extend(self.program.attach(&file, &sites, pid)?.map(|placed| (pid, placed)));
        }
        self.probes[usize::from(number)] = Some(Placed { file, sites, links, covers_file });
        Ok(())
    }

    /// Devices are not compared, since some file systems show another in `/proc`.
    fn is_shared(&mut self, inode: u64) -> bool {
        let outside = || procfs::processes().into_iter().filter(|pid| !self.pids.contains(pid));
        let mapped = || outside().flat_map(procfs::code_inodes).collect();
        self.shared_inodes.get_or_insert_with(mapped).contains(&inode)
    }

    fn placements(&self) -> usize {
        self.probes.iter().flatten().map(|probe| probe.links.len()).sum()
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Follow(pids) => self.follow(pids),
            Order::Remove(number) => {
                let probe = self.probes.get_mut(usize::from(number)).and_then(Option::take);
                remove(probe.into_iter().flat_map(|probe| probe.links.into_values()));
            }
        }
    }

    fn follow(&mut self, pids: FxHashSet<i32>) {
        let new = Vec::from_iter(pids.difference(&self.pids).copied());
        let mut room = MAX_PLACEMENTS.saturating_sub(self.placements());
        let mut ended = Vec::new();
        let mut caveats = FxHashSet::default();
        for probe in self.probes.iter_mut().flatten().filter(|probe| !probe.covers_file) {
            let gone = probe.links.extract_if(|pid, _| pid.is_some_and(|it| !pids.contains(&it)));
            ended.extend(gone.map(|(_, links)| links));
            for &pid in &new {
                let attach = || self.program.attach(&probe.file, &probe.sites, Some(pid)).ok();
                let Some(links) = (room > 0).then(attach).flatten() else {
                    caveats.insert("Some new processes could not be traced, so calls are missing.");
                    continue;
                };
                room -= 1;
                probe.links.extend(links.map(|links| (Some(pid), links)));
                caveats.insert(
                    "In code that other programs use too, a new process is traced only from a \
                     moment after its start, so its first calls may be missing.",
                );
            }
        }
        self.pids = pids;
        for caveat in caveats.into_iter().filter(|caveat| self.told.insert(caveat)) {
            self.handle.notice(caveat);
        }
        remove(ended.into_iter());
    }
}

/// Each removal waits for the kernel's readers, and those on different threads wait together.
/// Returns once all have begun, since a process that exits would do the rest one after another.
fn remove(links: impl Iterator<Item = Links>) {
    let mut batches: Vec<Vec<Links>> = Vec::new();
    for (index, links) in links.enumerate() {
        match batches.get_mut(index % MAX_REMOVING_THREADS) {
            Some(batch) => batch.push(links),
            None => batches.push(vec![links]),
        }
    }
    let (starting, all_begun) = channel::<()>();
    for batch in batches {
        let starting = starting.clone();
        let thread = std::thread::Builder::new().name("probe remover".into());
        // Without a thread, the batch is dropped here.
        let _ = thread.stack_size(REMOVER_STACK_SIZE).spawn(move || {
            drop(starting);
            drop(batch);
        });
    }
    drop(starting);
    let _ = all_begun.recv();
}
