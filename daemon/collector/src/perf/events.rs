//! A recording's open events and rings, on every CPU.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use perf_event_open_sys::bindings::{
    PERF_SAMPLE_STACK_USER, PERF_TYPE_HARDWARE, PERF_TYPE_HW_CACHE,
};
use rustc_hash::FxHashSet;
use rustix::event::epoll;
use rustix::process::{Resource, getrlimit};
use smolder_bpf::Walker;
use smolder_protocol::{Failure, FailureKind, Nanos, Options, Target, Unwind};

use super::access::{explain, not_permitted};
use super::attach::Scope;
use super::cpu_rings::{Cpu, Drained};
use super::cpus::{self, CoreTypes};
use super::decode::{Decoder, Raw};
use super::outputs;
use super::plan::{Plan, RingKind, Role, Spec};
use super::sizing::{FULL_STACK, Sizes};
use crate::procfs;
use crate::sys::Subject;

/// How often to look for threads that started while their siblings were being attached.
const ATTACH_PASSES: usize = 8;
/// An event that counted for this part of its time had a counter to itself.
const UNSHARED: f64 = 0.95;

pub struct Events {
    scope: Scope,
    specs: Vec<Spec>,
    sizes: Sizes,
    sees_strangers: bool,
    core_types: CoreTypes,
    cpus: Vec<Cpu>,
    /// Ready when a ring wants draining.
    epoll: OwnedFd,
    decoder: Decoder,
    scratch: Vec<u64>,
    walker: Option<Arc<Walker>>,
}

impl Events {
    pub fn open(options: &Options, plan: &mut Plan) -> Result<Self, Failure> {
        let specs = std::mem::take(&mut plan.specs);
        let rate = plan.rate as usize * (1 + options.events.len());
        let counted = counted_rings(&specs).len();
        let copies = specs.iter().any(copies_stack);
        let mut events = Self {
            scope: Scope::of(options)?,
            specs,
            sees_strangers: plan.sees_strangers,
            sizes: Sizes::wanted(plan.online.len(), rate, copies)
                .with_counted_events(plan.online.len(), counted),
            core_types: CoreTypes::read(),
            cpus: Vec::new(),
            epoll: epoll::create(epoll::CreateFlags::CLOEXEC).map_err(|e| explain(e.into()))?,
            decoder: Decoder::default(),
            scratch: Vec::new(),
            walker: None,
        };
        let wanted = events.sizes;
        events.map_rings(&plan.online)?;
        if options.unwind == Unwind::Auto && !options.kernel_only {
            match Walker::load() {
                Ok(walker) => events.walker = Some(Arc::new(walker)),
                Err(obstacle) => plan.walk_obstacle = Some(obstacle),
            }
        }
        events.complete_specs(options);
        plan.notices.extend(events.size_notice(wanted));
        for index in 0..events.cpus.len() {
            events.open_cpu_wide(index).map_err(explain)?;
        }
        if events.has_thread_events() {
            // A thread's event on an offline CPU waits for it, but cannot be added later.
            for cpu in cpus::present().into_iter().filter(|cpu| !plan.online.contains(cpu)) {
                events.cpus.extend(events.new_cpu(cpu));
            }
            if !events.attach(options, plan.online.len())? {
                plan.notices.push(
                    "Some child processes are not this user's to sample, and are missing. Record \
                     through Smolder's service or as root to include them."
                        .into(),
                );
            }
        }
        tracing::debug!(sizes = ?events.sizes, whole_cpus = plan.sees_strangers, "opened events");
        Ok(events)
    }

    /// Maps the largest rings that the limit on locked memory allows.
    fn map_rings(&mut self, online: &[u32]) -> Result<(), Failure> {
        loop {
            match online.iter().map(|&cpu| self.new_cpu(cpu)).collect() {
                Ok(cpus) => break self.cpus = cpus,
                Err(error) if matches!(error.raw_os_error(), Some(libc::EPERM | libc::ENOMEM)) => {
                    self.sizes = self.sizes.halved().ok_or_else(|| {
                        let message =
                            format!("There is no room for sample buffers: {}", lock_advice());
                        Failure::new(FailureKind::Limit, message)
                    })?;
                }
                Err(error) => return Err(explain(error)),
            }
        }
        Ok(())
    }

    fn new_cpu(&self, number: u32) -> io::Result<Cpu> {
        Cpu::new(
            number,
            self.specs.iter().map(|spec| spec.role.ring_kind()),
            self.sizes,
            &self.epoll,
        )
    }

    fn complete_specs(&mut self, options: &Options) {
        for (number, spec) in self.specs.iter_mut().enumerate() {
            if self.walker.is_some() {
                spec.attr.sig_data = outputs::label(number, spec);
            }
            if copies_stack(spec) {
                spec.attr.sample_stack_user = self.sizes.stack(options.unwind);
            }
            if self.scope.is_per_thread(spec) {
                let starts = spec.role == Role::Processes || !options.paused;
                let launched = matches!(options.target, Target::Launched(_));
                spec.attr.set_inherit(1);
                spec.attr.set_enable_on_exec((launched && starts).into());
            }
        }
    }

    pub fn walker(&self) -> Option<&Arc<Walker>> {
        self.walker.as_ref()
    }

    /// Records of processes outside the target come too.
    pub fn sees_strangers(&self) -> bool {
        self.sees_strangers
    }

    pub fn has_thread_events(&self) -> bool {
        self.specs.iter().any(|spec| self.scope.is_per_thread(spec))
    }

    pub fn stack_size(&self) -> u32 {
        self.specs.iter().map(|spec| spec.attr.sample_stack_user).max().unwrap_or(0)
    }

    fn size_notice(&self, wanted: Sizes) -> Option<String> {
        let ring = self.sizes.of(RingKind::Samples) >> 10;
        let effect = match self.stack_size() {
            0 if ring < 128 => format!("Sample buffers were shrunk to {ring} KiB"),
            0 | FULL_STACK => return None,
            size => {
                format!("Stack copies were shrunk to {} KiB, which can cut deep stacks", size >> 10)
            }
        };
        let cause = match self.sizes == wanted {
            true => "the buffers for this many CPUs and this rate would be too large.".into(),
            false => lock_advice(),
        };
        Some(format!("{effect}: {cause}"))
    }

    /// Opens the events of one CPU that are not tied to a thread.
    fn open_cpu_wide(&mut self, index: usize) -> io::Result<()> {
        // A sample without its outputs is kept as it is.
        if let Err(error) = self.open_outputs(index) {
            tracing::info!(%error, "a CPU's stacks are not walked");
        }
        for (number, spec) in self.specs.iter().enumerate() {
            let subject = match &self.scope {
                _ if spec.role == Role::Probe => continue,
                _ if spec.everywhere => Subject::Everything,
                Scope::System => Subject::Everything,
                Scope::Cgroup(directory) => Subject::Cgroup(directory),
                Scope::Processes => continue,
            };
            let program = program(&self.walker, number, spec);
            let id = self.cpus[index].open(spec, subject, &self.core_types, program)?;
            self.decoder.register(id, number, spec);
        }
        self.cpus[index].is_watched = true;
        Ok(())
    }

    fn open_outputs(&mut self, index: usize) -> io::Result<()> {
        let Some(walker) = &self.walker else { return Ok(()) };
        let cpu = &mut self.cpus[index];
        let cpu_number = cpu.number;
        for (number, spec) in self.specs.iter().enumerate() {
            let Some(slot) = outputs::slot(number, spec) else { continue };
            for copies in [false, true] {
                let attr = outputs::attr(spec, copies);
                let (event, id) = cpu.open_output(spec.role, attr)?;
                walker.set_output(cpu_number, slot, copies, event)?;
                self.decoder.register_output(id, number, spec, &attr);
            }
        }
        Ok(())
    }

    /// Failures count only on the first `online` CPUs. Returns whether every descendant was
    /// permitted.
    fn attach(&mut self, options: &Options, online: usize) -> Result<bool, Failure> {
        let roots = options.pids();
        let mut seen = FxHashSet::default();
        let mut is_whole = true;
        for pass in 0..ATTACH_PASSES {
            let family = match options.target {
                Target::Launched(pid) => vec![pid],
                _ => procfs::with_descendants(&roots),
            };
            let mut threads = Vec::new();
            for pid in family {
                threads.extend(procfs::threads(pid).into_iter().map(|tid| (pid, tid)));
            }
            threads.retain(|&(_, tid)| seen.insert(tid));
            if threads.is_empty() {
                break;
            }
            if pass > 0 {
                self.decoder.expect_duplicates();
            }
            for (pid, tid) in threads {
                match self.attach_thread(tid, online) {
                    Ok(()) => {}
                    Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
                    Err(error) if error.kind() != io::ErrorKind::PermissionDenied => {
                        return Err(explain(error));
                    }
                    Err(_) if roots.contains(&pid) => {
                        return Err(not_permitted(&format!("sample process {pid}")));
                    }
                    Err(_) => is_whole = false,
                }
            }
        }
        Ok(is_whole)
    }

    fn attach_thread(&mut self, tid: i32, online: usize) -> io::Result<()> {
        for (index, cpu) in self.cpus.iter_mut().enumerate() {
            for (number, spec) in self.specs.iter().enumerate().filter(|(_, spec)| !spec.everywhere)
            {
                let program = program(&self.walker, number, spec);
                match cpu.open(spec, Subject::Thread(tid), &self.core_types, program) {
                    Ok(id) => self.decoder.register(id, number, spec),
                    Err(error) if index < online => return Err(error),
                    Err(_) => {}
                }
            }
        }
        Ok(())
    }

    fn set_enabled(&self, enabled: bool, chosen: impl Fn(u32, Role) -> bool) {
        self.cpus.iter().for_each(|cpu| cpu.set_enabled(enabled, |role| chosen(cpu.number, role)));
    }

    pub fn set_following(&self, enabled: bool) {
        self.set_enabled(enabled, |_, role| role == Role::Processes);
    }

    pub fn set_sampling(&self, enabled: bool) {
        self.set_enabled(enabled, |_, role| role != Role::Processes);
    }

    /// Enables what a launched child's exec will not.
    pub fn start_watching_everywhere(&self) {
        let everywhere = |role| self.specs.iter().any(|spec| spec.role == role && spec.everywhere);
        self.set_enabled(true, |_, role| everywhere(role));
    }

    pub fn set_dense_wait_stacks(&self, on_cpu: u32, enabled: bool) {
        self.set_enabled(enabled, |cpu, role| {
            cpu == on_cpu && matches!(role, Role::WaitStack { dense: true, .. })
        });
    }

    pub fn set_waker_stacks(&self, on_cpu: u32, enabled: bool) {
        self.set_enabled(enabled, |cpu, role| {
            cpu == on_cpu && matches!(role, Role::WakerStack { .. })
        });
    }

    /// Visits the records from before `horizon`, one CPU after another.
    #[inline]
    pub fn drain(
        &mut self,
        ring_kind: RingKind,
        horizon: Nanos,
        mut visit: impl FnMut(&mut Decoder, u32, Nanos, &[u64]),
    ) -> Drained {
        let mut drained = Drained::default();
        for cpu in &mut self.cpus {
            let number = cpu.number;
            let visit = |time, record: &[u64]| visit(&mut self.decoder, number, time, record);
            cpu.drain(ring_kind, horizon, &mut self.scratch, &mut drained, visit);
        }
        drained
    }

    /// Visits the samples from before `horizon`, and the sparse occurrences whose dense twin found
    /// no room. Drain [`RingKind::Occurrences`] first.
    #[inline]
    pub fn drain_samples(
        &mut self,
        horizon: Nanos,
        floor: Nanos,
        mut visit: impl FnMut(Raw),
    ) -> Drained {
        let mut drained = Drained::default();
        for cpu in &mut self.cpus {
            let number = cpu.number;
            let history = std::mem::take(&mut cpu.occurrences);
            let visit = |time, words: &[u64]| match self.decoder.decode(words, number, floor) {
                Some(Raw::Occurrence(twin))
                    if !history
                        .get(&twin.event)
                        .is_some_and(|it| it.had_no_room(time, words.len())) => {}
                Some(record) => visit(record),
                None => {}
            };
            cpu.drain(RingKind::Samples, horizon, &mut self.scratch, &mut drained, visit);
            cpu.occurrences = history;
        }
        drained
    }

    pub fn counted_rings(&self) -> Vec<RingKind> {
        counted_rings(&self.specs)
    }

    pub fn decoder(&mut self) -> &mut Decoder {
        &mut self.decoder
    }

    /// The hardware events that had to share a counter, each with the part of the time that it
    /// was counting.
    pub fn multiplexed(&self) -> Vec<(u16, f64)> {
        let mut shares = Vec::new();
        for spec in &self.specs {
            let Role::Sample { event } = spec.role else { continue };
            if !matches!(spec.attr.type_, PERF_TYPE_HARDWARE | PERF_TYPE_HW_CACHE) {
                continue;
            }
            let mut enabled = 0;
            let mut running = 0;
            for reading in self.cpus.iter().flat_map(|cpu| cpu.readings(|role| role == spec.role)) {
                enabled += reading.time_enabled;
                running += reading.time_running;
            }
            // A thread's event for one CPU is enabled while it runs on any.
            if self.scope.is_per_thread(spec) {
                enabled /= self.cpus.len() as u64;
            }
            let share = running as f64 / enabled as f64;
            if share < UNSHARED {
                shares.push((event, share));
            }
        }
        shares
    }

    /// The counted events of which the kernel has dropped occurrences, given that it dropped some.
    pub fn with_dropped_occurrences(&self) -> Vec<u16> {
        let mut all = Vec::new();
        let mut known = Vec::new();
        for spec in &self.specs {
            let Role::Counted { event, dense: true } = spec.role else { continue };
            if self.cpus.iter().any(|cpu| cpu.lost(|role| role == spec.role) > 0) {
                known.push(event);
            }
            all.push(event);
        }
        // Before Linux 6.0, the kernel does not say.
        if known.is_empty() { all } else { known }
    }

    /// Losses that no record has followed, and so none has reported. For the end of a recording.
    pub fn unreported_loss(&self, ring_kind: RingKind) -> u64 {
        self.cpus.iter().map(|cpu| cpu.unreported_loss(ring_kind)).sum()
    }

    /// Follows CPUs that went offline or came online. `all_restarted` is for after a suspend, which
    /// takes them down unseen. Returns the CPUs that are new, and whether each is now sampled.
    pub fn follow_hotplug(&mut self, all_restarted: bool) -> Vec<(u32, bool)> {
        self.follow_cpus(&cpus::online(), all_restarted)
    }

    fn follow_cpus(&mut self, online: &[u32], all_restarted: bool) -> Vec<(u32, bool)> {
        for cpu in &mut self.cpus {
            if all_restarted || !online.contains(&cpu.number) {
                cpu.stop_watching();
            }
        }
        let has_own_events =
            self.walker.is_some() || self.specs.iter().any(|spec| !self.scope.is_per_thread(spec));
        let mut new = online.to_vec();
        new.retain(|&number| {
            let known = self.cpus.iter().find(|cpu| cpu.number == number);
            known.is_none_or(|cpu| has_own_events && !cpu.is_watched)
        });
        new.into_iter().map(|number| (number, self.watch_cpu(number).is_ok())).collect()
    }

    fn watch_cpu(&mut self, number: u32) -> io::Result<()> {
        self.core_types = CoreTypes::read();
        let index = match self.cpus.iter().position(|cpu| cpu.number == number) {
            Some(index) => index,
            None if self.has_thread_events() => {
                return Err(io::ErrorKind::Unsupported.into());
            }
            None => {
                self.cpus.push(self.new_cpu(number)?);
                self.cpus.len() - 1
            }
        };
        self.open_cpu_wide(index).inspect_err(|_| self.cpus[index].stop_watching())
    }
}

impl AsFd for Events {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.epoll.as_fd()
    }
}

fn program<'a>(
    walker: &'a Option<Arc<Walker>>,
    number: usize,
    spec: &Spec,
) -> Option<BorrowedFd<'a>> {
    outputs::slot(number, spec).and(walker.as_deref()).map(Walker::program)
}

fn copies_stack(spec: &Spec) -> bool {
    spec.attr.sample_type & u64::from(PERF_SAMPLE_STACK_USER) != 0
}

fn lock_advice() -> String {
    let limit = getrlimit(Resource::Memlock)
        .current
        .map_or("unlimited".into(), |bytes| format!("{} KiB", bytes >> 10));
    format!(
        "locked memory is limited (ulimit -l is {limit}, and this user's recordings share \
         kernel.perf_event_mlock_kb). Raise either, or record through Smolder's service."
    )
}

fn counted_rings(specs: &[Spec]) -> Vec<RingKind> {
    let ring_kinds = specs.iter().map(|spec| spec.role.ring_kind());
    ring_kinds.filter(|ring_kind| matches!(ring_kind, RingKind::Occurrences(_))).collect()
}

#[cfg(test)]
mod tests {
    use smolder_protocol::now;

    use super::*;

    #[test]
    fn a_cpu_that_comes_back_is_sampled_again_and_one_that_cannot_be_is_reported() {
        let options = Options::default();
        let Ok(mut plan) = Plan::new(&options) else {
            let need = "needs the right to sample the whole system";
            assert!(std::env::var_os("SMOLDER_NO_SKIPS").is_none(), "this test {need}");
            return eprintln!("SKIPPED: {need}");
        };
        let mut events = Events::open(&options, &mut plan).unwrap();
        assert_eq!(events.follow_cpus(&plan.online, false), []);
        assert_eq!(events.follow_cpus(&[], false), []);
        let with_absent = [&plan.online[..], &[9999]].concat();
        let expected: Vec<_> = with_absent.iter().map(|&cpu| (cpu, cpu != 9999)).collect();
        assert_eq!(events.follow_cpus(&with_absent, false), expected);

        events.set_sampling(true);
        let (mut sampled, deadline) = (false, now() + 60 * crate::SECOND);
        while !sampled && now() < deadline {
            events.drain(RingKind::Samples, now(), |decoder, cpu, _, words| {
                sampled |= decoder.decode(words, cpu, 0).is_some();
            });
        }
        assert!(sampled);
    }
}
