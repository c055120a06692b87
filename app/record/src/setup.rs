//! Chooses the sampler and the sources, and gets them and the command ready.

use std::sync::atomic::AtomicBool;

use smolder_model::{NANOS_PER_SECOND, Nanos, Warning, WarningKind};
use smolder_protocol as protocol;

use crate::cpu_time::{CpuTimeCheck, Method};
use crate::launch::{Held, Launch};
use crate::perf::PerfSource;
use crate::preload::PreloadSource;
use crate::sampler::{self, Sampler, Stream};
use crate::source::Source;
use crate::state::{Shared, now};
use crate::{Error, SamplerChoice, Settings, Target, cgroup};

pub(crate) struct Setup {
    /// The sampler's comes first.
    pub sources: Vec<Box<dyn Source>>,
    pub sampler: &'static str,
    pub held: Option<Held>,
    pub start: Nanos,
    pub cpu_time: Option<CpuTimeCheck>,
}

pub(crate) fn prepare(
    settings: &Settings,
    shared: &Shared,
    cancel: &AtomicBool,
) -> Result<Setup, Error> {
    let choice = match settings.sampler {
        SamplerChoice::Auto => None,
        SamplerChoice::Embedded => Some(Sampler::Embedded),
        SamplerChoice::Daemon => Some(Sampler::Daemon),
        SamplerChoice::Helper => Some(Sampler::Helper),
        SamplerChoice::Timer => return with_timer(settings, shared),
        SamplerChoice::None => return without_perf(settings, shared, "none"),
    };
    let mut setup = without_perf(settings, shared, "")?;
    let options = settings.options(perf_target(settings, setup.held.as_ref(), shared)?);
    let stream = match sampler::open(choice, &options, cancel) {
        Err(perf @ sampler::Error::PerfUnavailable(_)) if settings.beyond_timer().is_none() => {
            drop(setup);
            return fall_to_timer(settings, shared, perf);
        }
        stream => stream?,
    };
    (setup.sampler, setup.start) = (stream.sampler.name(), stream.header.start as Nanos);
    setup.cpu_time = check_of_stream(&options, &stream);
    setup.sources.insert(0, Box::new(PerfSource::new(stream, shared)?));
    Ok(setup)
}

fn check_of_stream(options: &protocol::Options, stream: &Stream) -> Option<CpuTimeCheck> {
    // An older daemon may count cycles, which are no measure of time.
    let clock = stream.header.events.first().filter(|event| event.name != "cycles")?;
    let is_privileged = stream.sampler != Sampler::Embedded
        || smolder_collector::probe().is_ok_and(|access| access.system);
    let method = if is_privileged {
        Method::WholeCpus
    } else {
        Method::EachThread { sees_kernel: stream.header.kernel }
    };
    CpuTimeCheck::new(options, method, clock.period as Nanos)
}

fn with_timer(settings: &Settings, shared: &Shared) -> Result<Setup, Error> {
    let mut setup = without_perf(settings, shared, "timer")?;
    let options = settings.options(perf_target(settings, setup.held.as_ref(), shared)?);
    let period = NANOS_PER_SECOND / Nanos::from(settings.rate);
    setup.cpu_time = CpuTimeCheck::new(&options, Method::Timer, period);
    Ok(setup)
}

/// The command starts over, since the timer needs it to have another environment.
fn fall_to_timer(
    settings: &Settings,
    shared: &Shared,
    perf: sampler::Error,
) -> Result<Setup, Error> {
    shared.warn(Warning::new(
        WarningKind::Substituted,
        "Perf events are unavailable, so the timer sampler is used: it sees no kernel frames, and \
         samples less often. `smolder doctor` tells how to get perf events.",
    ));
    let settings = Settings { sampler: SamplerChoice::Timer, ..settings.clone() };
    with_timer(&settings, shared).map_err(|error| match error {
        Error::Preload(timer) => Error::NoSampler { perf, timer },
        error => error,
    })
}

/// Every source but perf, and the command as they have prepared it.
fn without_perf(
    settings: &Settings,
    shared: &Shared,
    sampler: &'static str,
) -> Result<Setup, Error> {
    let mut launch = settings.command.as_ref().map(Launch::new).transpose()?;
    let has_collector = sampler.is_empty();
    let mut sources = crate::sources::chosen(settings, shared, has_collector);
    if let Some(preload) = PreloadSource::new(settings, shared) {
        sources.insert(0, Box::new(preload));
    }
    if let Some(launch) = &mut launch {
        sources.iter_mut().try_for_each(|source| source.prepare(launch))?;
    }
    let held = launch.as_ref().map(Launch::hold).transpose()?;
    Ok(Setup { sources, sampler, held, start: now(), cpu_time: None })
}

fn perf_target(
    settings: &Settings,
    held: Option<&Held>,
    shared: &Shared,
) -> Result<protocol::Target, Error> {
    Ok(match (&settings.target, held) {
        (Target::Command, Some(held)) => protocol::Target::Launched(held.pid),
        (Target::System | Target::Command, _) => protocol::Target::System,
        (Target::Processes(pids), _) => protocol::Target::Process(*pids.first().unwrap_or(&0)),
        (Target::Cgroup(path), _) => cgroup::by_path(path)?,
        (Target::CgroupOf(pid), _) => cgroup::of_process(*pid, shared)?,
        (Target::Unit(name), _) => cgroup::of_unit(name)?,
    })
}
