//! Compares the samples with the CPU time that the kernel charged to the target, and records what
//! is missing.
//!
//! Samples arrive late, so each reading of the kernel's figure waits until those from before it are
//! in. What is missing is stored as it grows, which keeps it right in a flight recorder.

mod meter;

use std::sync::{Arc, Mutex, PoisonError};

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};
use smolder_model::{
    Loss, LossKind, N_, NANOS_PER_SECOND, NOTABLE_UNSAMPLED_SHARE, Nanos, Warning, WarningKind,
};
use smolder_protocol::{Options, Target};

use crate::Totals;
use crate::owner::Owner;
use crate::state::{State, now};
use meter::{Charged, Meter};

/// The longest tick of the scheduler, and the unit of times in `/proc`.
const TICK: Nanos = 10_000_000;
/// A smaller gap can come from rounding, and from starting and stopping.
const SMALLEST_GAP: Nanos = 5 * TICK;
/// Readings are this many times as far apart as one takes, so a large family costs little.
const READING_SPACING: Nanos = 200;

/// How the samples are taken, which decides what they can miss.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Method {
    WholeCpus,
    /// Perf events on each thread.
    EachThread {
        sees_kernel: bool,
    },
    Timer,
}

/// The CPU time that samples stand for. The sampler adds to it.
#[derive(Clone, Copy, Default)]
pub(crate) struct SampledTime {
    total: Nanos,
    last_reading: Nanos,
    since_last_reading: Nanos,
}

impl SampledTime {
    #[inline]
    pub fn add(&mut self, time: Nanos, amount: Nanos) {
        self.total = self.total.saturating_add(amount);
        if time > self.last_reading {
            self.since_last_reading = self.since_last_reading.saturating_add(amount);
        }
    }
}

/// CPU time that has no samples, where that is enough to matter.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Unsampled {
    pub time: Nanos,
    /// Of all CPU time, from 0 to 1.
    pub share: f64,
}

pub(crate) struct CpuTimeCheck {
    meter: Arc<Mutex<Meter>>,
    method: Method,
    kernel_only: bool,
    /// The target is some processes, and not the system or a cgroup.
    has_processes: bool,
    period: Nanos,
    /// The longest step in which either side counts.
    resolution: Nanos,
    /// The last reading, unless sampling is paused.
    previous: Option<Charged>,
    /// While sampling was on, up to the last reading.
    charged: Charged,
    is_compared: bool,
    next_reading: Nanos,
    missing: Nanos,
}

impl CpuTimeCheck {
    /// It starts paused.
    pub fn new(options: &Options, method: Method, period: Nanos) -> Option<Self> {
        // The kernel itself only samples these figures, at its ticks.
        let is_by_ticks = options.target == Target::System || options.kernel_only;
        Some(Self {
            meter: Arc::new(Mutex::new(Meter::of(options)?)),
            method,
            kernel_only: options.kernel_only,
            has_processes: !options.pids().is_empty(),
            period,
            resolution: if is_by_ticks { period.max(TICK) } else { period },
            previous: None,
            charged: Charged::default(),
            is_compared: true,
            next_reading: 0,
            missing: 0,
        })
    }

    /// For when a launched command has ended, before it is reaped and its figures are gone.
    pub fn last_look(&self) -> impl FnOnce() + Send + use<> {
        let meter = self.meter.clone();
        move || {
            meter.lock().unwrap_or_else(PoisonError::into_inner).read();
        }
    }

    pub fn set_paused(&mut self, paused: bool) {
        let reading = self.read();
        self.previous = (!paused).then_some(reading);
        // A reading that still waited for its samples is out of date now.
        self.is_compared = true;
    }

    fn read(&mut self) -> Charged {
        let reading = self.meter.lock().unwrap_or_else(PoisonError::into_inner).read();
        if let Some(previous) = &mut self.previous {
            self.charged = self.charged + (reading - *previous);
            *previous = reading;
        }
        reading
    }

    /// Call this before the sources are flushed, and [`compare`](Self::compare) after.
    pub fn take_reading(&mut self, owner: &Owner) {
        let before = own_cpu_time();
        self.read();
        let time = now();
        self.next_reading = time + (own_cpu_time() - before) * READING_SPACING;
        self.is_compared = false;
        owner.tell(move |state| {
            state.sampled_time.last_reading = time;
            state.sampled_time.since_last_reading = 0;
        });
    }

    pub fn tick(&mut self, owner: &Owner) {
        if self.previous.is_none() {
            return;
        }
        let has_arrived = |state: &mut State| state.arrived() >= state.sampled_time.last_reading;
        if !self.is_compared && owner.ask(has_arrived) {
            self.compare(owner);
        }
        if self.is_compared && now() >= self.next_reading {
            self.take_reading(owner);
        }
    }

    pub fn compare(&mut self, owner: &Owner) {
        self.is_compared = true;
        let SampledTime { total, last_reading, since_last_reading } =
            owner.ask(|state| state.sampled_time);
        let charged = if self.kernel_only { self.charged.kernel } else { self.charged.total };
        let gap = charged - (total - since_last_reading);
        // Three standard deviations of a count of samples.
        let by_chance = 3.0 * (charged as f64 * self.resolution as f64).sqrt();
        if gap > self.missing.max(SMALLEST_GAP) && gap as f64 > by_chance {
            let count = (gap - self.missing) as u64;
            let loss = Loss { time: last_reading, kind: LossKind::CpuTime, count };
            owner.tell(move |state| state.builder.add(loss));
            self.missing = gap;
        }
    }

    /// What a recording with these totals lacks, if that is much.
    pub fn unsampled(&self, totals: Totals) -> Option<Unsampled> {
        let missing = totals.unsampled as f64;
        let share = missing / (missing + totals.samples as f64 * self.period as f64);
        (share > NOTABLE_UNSAMPLED_SHARE).then_some(Unsampled { time: missing as Nanos, share })
    }

    /// Warns of the likely cause, if much is missing.
    pub fn explain(&self, totals: Totals, owner: &Owner) {
        let sampled = owner.ask(|state| state.sampled_time.total);
        tracing::debug!(charged = self.charged.total, sampled, "CPU time");
        if self.unsampled(totals).is_none() {
            return;
        }
        let ended = owner.ask(|state| state.ended_threads());
        let causes = self.likely_causes(ended as Nanos).join(", and ");
        let template = match self.method {
            Method::WholeCpus => N_("The CPU time that has no samples was probably {causes}."),
            Method::EachThread { .. } => {
                N_("The CPU time that has no samples was probably {causes}. \
                 Record through Smolder's service or as root to get it.")
            }
            Method::Timer => N_("The CPU time that has no samples was probably {causes}. \
                 Perf events, through Smolder's service or as root, get it."),
        };
        owner.warn(Warning::new(WarningKind::Incomplete, template).with("causes", causes));
    }

    /// Over the whole time, of which a flight recorder holds only a part. `ended` counts threads.
    fn likely_causes(&self, ended: Nanos) -> Vec<&'static str> {
        let missing = self.missing;
        let mut causes = Vec::new();
        let mut explained = 0;
        // Each thread loses what it ran after its last sample: half a period, on average.
        let in_last_moments = match self.method {
            // An older daemon samples each thread, even with privilege.
            Method::WholeCpus | Method::EachThread { .. } => ended * self.period / 2,
            Method::Timer => ended * self.period.max(TICK) / 2,
        };
        let in_last_moments = if self.has_processes { in_last_moments } else { 0 };
        let in_kernel = match self.method {
            Method::EachThread { sees_kernel: false } => self.charged.kernel,
            _ => 0,
        };
        for (time, cause) in [
            (in_last_moments, "in threads and processes too short to be sampled"),
            (in_kernel, "in the kernel"),
        ] {
            if time >= missing / 4 {
                causes.push(cause);
                explained += time;
            }
        }
        if explained < missing / 2 {
            causes.push(match self.method {
                Method::WholeCpus => {
                    "spent while the kernel throttled sampling or had interrupts off, or outside \
                     this container"
                }
                Method::EachThread { .. } => {
                    "in a setuid program, or spent while the kernel throttled sampling"
                }
                Method::Timer => {
                    "in a setuid or static program, or in one that kept SIGPROF from the timer"
                }
            });
        }
        causes
    }
}

fn own_cpu_time() -> Nanos {
    let used = clock_gettime(ClockId::ThreadCPUTime);
    used.tv_sec * NANOS_PER_SECOND + used.tv_nsec
}
