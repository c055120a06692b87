//! Turns options into the events to open.

use std::ffi::CString;

use perf_event_open_sys::bindings::*;
use smolder_bpf::Unavailable;
use smolder_protocol::{Architecture, EventInfo, EventKind, Failure, Options, Target, Unwind};

use super::access::{Access, not_permitted, probe};
use super::catalog::Catalog;
use super::cpus;
use super::decode::{COMMON_FIELDS, IN_INTERRUPT};
use super::tracefs::Tracefs;
use crate::SECOND;
use crate::procfs::kernel_setting;
use crate::sys::{Event, Subject};

/// Under overload, one switch or counted event in this many still has a stack. A prime, so that it
/// does not fall in step with a loop.
pub const SPARSE_PERIOD: u64 = 101;
/// Asks the processor to say exactly which instruction it was at.
const NO_SKID: u64 = 2;

/// Each CPU has a ring for each of these, so that a flood in one costs the others nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RingKind {
    Processes,
    Samples,
    /// Of one counted event.
    Occurrences(u16),
    Switches,
    WaitStacks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Processes,
    Sample {
        event: u16,
    },
    /// A software event or tracepoint. The dense one takes every occurrence, and the sparse one
    /// stands in where the dense one's ring was full.
    Counted {
        event: u16,
        dense: bool,
    },
    Switches,
    Wakeup {
        flags_offset: usize,
        tid_offset: usize,
    },
    /// A recorded thread wakes another. It is turned off when they are too many.
    WakerStack {
        tid_offset: usize,
    },
    /// The dense one takes every switch, and is turned off when they are too many.
    WaitStack {
        event: u16,
        dense: bool,
    },
    /// A stack that a BPF program asked for. It has outputs, but no event of its own.
    Probe,
}

impl Role {
    pub fn ring_kind(self) -> RingKind {
        match self {
            Self::Processes => RingKind::Processes,
            Self::Sample { .. } | Self::Counted { dense: false, .. } | Self::Probe => {
                RingKind::Samples
            }
            Self::Counted { dense: true, event } => RingKind::Occurrences(event),
            Self::Switches | Self::Wakeup { .. } => RingKind::Switches,
            Self::WaitStack { .. } | Self::WakerStack { .. } => RingKind::WaitStacks,
        }
    }
}

pub struct Spec {
    pub role: Role,
    pub attr: perf_event_attr,
    /// It watches every process, whatever the target.
    pub everywhere: bool,
    pub filter: Option<CString>,
}

pub struct Plan {
    pub specs: Vec<Spec>,
    pub events: Vec<EventInfo>,
    pub online: Vec<u32>,
    pub kernel: bool,
    pub rate: u64,
    /// The target is some processes, but CPU time and process events are taken from whole CPUs.
    /// A thread's own clock starts from zero, so it never samples one that lives for less than a
    /// period, and the kernel takes it away from a setuid program.
    pub sees_strangers: bool,
    pub notices: Vec<String>,
    /// Why the kernel will not walk stacks, although that was wanted.
    pub walk_obstacle: Option<Unavailable>,
}

impl Plan {
    pub fn new(options: &Options) -> Result<Self, Failure> {
        let access = probe()?;
        check_access(options, access)?;
        let (specs, events, notices, walk_obstacle) = Default::default();
        let (online, kernel, rate) = (cpus::online(), access.kernel, options.rate.into());
        let sees_strangers = access.system && !options.pids().is_empty();
        let mut plan =
            Self { specs, events, online, kernel, rate, sees_strangers, notices, walk_obstacle };
        if !kernel {
            plan.notices.push(
                "The kernel lets this user sample only user code, so time in the kernel is \
                 missing. Record through Smolder's service or as root to include it."
                    .into(),
            );
        }
        plan.limit_rate();
        plan.add_processes();
        plan.add_cpu_time(options);
        options.events.iter().try_for_each(|name| plan.add_requested(options, name))?;
        if options.off_cpu {
            plan.add_wait_stacks(options);
        }
        if options.syscalls {
            plan.add_probe_output(options);
        }
        if options.off_cpu || options.scheduler {
            plan.add_switches(options, access);
        }
        // Without this (Linux 6.0), a loss is reported only if another record follows it.
        let has_lost = accepts(|attr| attr.read_format = PERF_FORMAT_LOST.into());
        let times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        let format = times | if has_lost { PERF_FORMAT_LOST } else { 0 };
        plan.specs.iter_mut().for_each(|spec| spec.attr.read_format = format.into());
        Ok(plan)
    }

    fn add(&mut self, role: Role, attr: perf_event_attr) -> &mut Spec {
        self.specs.push_mut(Spec { role, attr, everywhere: false, filter: None })
    }

    fn add_event(&mut self, info: EventInfo) -> u16 {
        self.events.push(info);
        self.events.len() as u16 - 1
    }

    fn limit_rate(&mut self) {
        let limit = kernel_setting("perf_event_max_sample_rate").map(|limit| limit.max(1) as u64);
        if let Some(limit) = limit.filter(|&limit| limit < self.rate) {
            self.rate = limit;
            self.notices.push(format!(
                "The rate was lowered to {limit} Hz, which kernel.perf_event_max_sample_rate allows."
            ));
        }
    }

    fn add_processes(&mut self) {
        let mut attr = dummy();
        attr.set_task(1);
        attr.set_comm(1);
        attr.set_comm_exec(1);
        attr.set_ksymbol((self.kernel && accepts(|attr| attr.set_ksymbol(1))).into());
        attr.set_mmap(1);
        attr.set_mmap2(1);
        attr.set_build_id(accepts(|attr| attr.set_build_id(1)).into());
        self.add(Role::Processes, attr).everywhere = self.sees_strangers;
    }

    /// A clock, since the time that a cycle takes differs between cores and from moment to moment.
    fn add_cpu_time(&mut self, options: &Options) {
        let period = SECOND / self.rate;
        let attr = new_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK.into());
        let mut attr = self.for_sampling(options, attr);
        attr.sample_period = period;
        // The same event by request is counted in its own unit, and keeps the plain name.
        let is_requested = options.events.iter().any(|event| event == "cpu-clock");
        let name = if is_requested { "cpu" } else { "cpu-clock" };
        let event = self.add_event(EventInfo { name: name.into(), kind: EventKind::Cpu, period });
        self.add(Role::Sample { event }, attr).everywhere = self.sees_strangers;
    }

    fn add_requested(&mut self, options: &Options, name: &str) -> Result<(), Failure> {
        let (attr, kind) = Catalog { online: &self.online, kernel: self.kernel }.find(name)?;
        let mut attr = self.for_sampling(options, attr);
        let event = self.add_event(EventInfo { name: name.into(), kind, period: 0 });
        let is_software = matches!(attr.type_, PERF_TYPE_SOFTWARE | PERF_TYPE_TRACEPOINT);
        // These tracepoints add up nanoseconds, like the clocks.
        let is_time = kind == EventKind::Nanoseconds || name.starts_with("sched:sched_stat_");
        if is_software && !is_time {
            // The kernel serves the last to be opened first, which `RingHistory` relies on.
            for (dense, period) in [(true, 1), (false, SPARSE_PERIOD)] {
                attr.sample_period = period;
                self.add(Role::Counted { event, dense }, attr);
            }
            return Ok(());
        }
        attr.set_freq(1);
        attr.sample_freq = self.rate;
        attr.sample_type |= u64::from(PERF_SAMPLE_PERIOD);
        if attr.type_ == PERF_TYPE_HARDWARE && attr.config == PERF_COUNT_HW_CPU_CYCLES.into() {
            attr.set_precise_ip(NO_SKID);
        }
        self.add(Role::Sample { event }, attr);
        Ok(())
    }

    fn for_sampling(&self, options: &Options, attr: perf_event_attr) -> perf_event_attr {
        let mut attr = self.with_stacks(options, attr);
        // Some drivers refuse this flag. Their samples of the idle task are dropped later.
        attr.set_exclude_idle((attr.type_ == PERF_TYPE_SOFTWARE).into());
        attr.set_exclude_user(options.kernel_only.into());
        attr
    }

    fn with_stacks(&self, options: &Options, mut attr: perf_event_attr) -> perf_event_attr {
        attr.set_exclude_kernel((!self.kernel).into());
        // Recent kernels refuse a call chain to ordinary users unless this is said too.
        attr.set_exclude_callchain_kernel((!self.kernel).into());
        attr.set_exclude_callchain_user(options.kernel_only.into());
        attr.sample_type |= u64::from(PERF_SAMPLE_CALLCHAIN);
        let registers = Architecture::NATIVE.general_registers();
        if !options.kernel_only && registers != 0 {
            attr.sample_type |= u64::from(PERF_SAMPLE_REGS_USER);
            attr.sample_regs_user = registers;
            if options.unwind != Unwind::FramePointers {
                attr.sample_type |= u64::from(PERF_SAMPLE_STACK_USER);
            }
        }
        attr
    }

    fn add_wait_stacks(&mut self, options: &Options) {
        let info = EventInfo { name: "waiting".into(), kind: EventKind::Waiting, period: 0 };
        let event = self.add_event(info);
        for (dense, period) in [(true, 1), (false, SPARSE_PERIOD)] {
            let attr = new_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES.into());
            let mut attr = self.with_stacks(options, attr);
            attr.sample_period = period;
            attr.set_exclude_idle(1);
            self.add(Role::WaitStack { event, dense }, attr);
        }
    }

    /// Lets other BPF programs send stacks, which arrive as [`Raw::Probe`](super::Raw::Probe).
    pub fn add_probe_output(&mut self, options: &Options) {
        if !self.specs.iter().any(|spec| spec.role == Role::Probe) {
            self.add(Role::Probe, self.with_stacks(options, dummy())).everywhere = true;
        }
    }

    fn add_switches(&mut self, options: &Options, access: Access) {
        let mut attr = dummy();
        attr.set_context_switch(1);
        // Only a record of the whole CPU says whether it had been idle, and who else had it.
        self.add(Role::Switches, attr).everywhere =
            access.system && !matches!(options.target, Target::Cgroup(_));
        if !access.system || self.add_wakeups(options).is_none() {
            self.notices.push(
                "Wakeups cannot be seen, so the wait for a CPU after one counts as blocked. They \
                 need tracefs at /sys/kernel/tracing, and Smolder's service or root."
                    .into(),
            );
        }
    }

    fn add_wakeups(&mut self, options: &Options) -> Option<()> {
        // Unlike sched_wakeup, this one always fires in the waker's context.
        let format = Tracefs::open().ok()?.format("sched", "sched_waking").ok()?;
        let (flags_offset, tid_offset) =
            (format.offset("common_flags", 1)?, format.offset("pid", 4)?);
        let role = Role::Wakeup { flags_offset, tid_offset };
        let mut attr = new_attr(PERF_TYPE_TRACEPOINT, format.id()?);
        attr.sample_period = 1;
        attr.sample_type |= u64::from(PERF_SAMPLE_RAW);
        attr.set_exclude_kernel(0);
        let mut add = |attr, filter: Option<String>| {
            let filter = filter.and_then(|filter| CString::new(filter).ok());
            self.specs.push(Spec { role, attr, everywhere: true, filter });
        };
        let by_thread = format!("!(common_flags & {IN_INTERRUPT})");
        // A chain says which interrupt it was. Threads, which wake far more often, need none.
        add(attr, Some(by_thread.clone()));
        let mut with_chain = attr;
        with_chain.sample_type |= u64::from(PERF_SAMPLE_CALLCHAIN);
        with_chain.set_exclude_callchain_user(1);
        add(with_chain, Some(format!("common_flags & {IN_INTERRUPT}")));
        if options.off_cpu && !options.kernel_only {
            let attr = self.with_stacks(options, attr);
            self.add(Role::WakerStack { tid_offset }, attr).filter = CString::new(by_thread).ok();
        }
        Some(())
    }
}

fn check_access(options: &Options, access: Access) -> Result<(), Failure> {
    let needs = [
        (options.target == Target::System, access.system, "sample the whole system"),
        (matches!(options.target, Target::Cgroup(_)), access.system, "sample a cgroup"),
        (options.scheduler, access.system, "watch the scheduler"),
        (options.off_cpu, access.kernel, "take stacks at context switches"),
        (options.kernel_only, access.kernel, "sample the kernel"),
    ];
    match needs.into_iter().find(|&(wanted, allowed, _)| wanted && !allowed) {
        Some((.., what)) => Err(not_permitted(what)),
        None => Ok(()),
    }
}

/// An event that starts disabled, and that any user may open on their own process.
pub fn new_attr(kind: u32, config: u64) -> perf_event_attr {
    let mut attr = perf_event_attr {
        type_: kind,
        config,
        sample_type: COMMON_FIELDS.into(),
        clockid: libc::CLOCK_MONOTONIC,
        ..perf_event_attr::default()
    };
    attr.set_disabled(1);
    attr.set_exclude_kernel(1);
    attr.set_use_clockid(1);
    attr.set_sample_id_all(1);
    attr
}

/// An event that counts nothing.
pub fn dummy() -> perf_event_attr {
    new_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY.into())
}

/// Whether this kernel is recent enough for a setting.
fn accepts(set: impl FnOnce(&mut perf_event_attr)) -> bool {
    let mut attr = dummy();
    set(&mut attr);
    Event::open(attr, Subject::this_process(), cpus::online()[0]).is_ok()
}
