//! Chooses the sampler and the sources, and gets them and the command ready.

use std::sync::atomic::AtomicBool;

use smolder_model::{NANOS_PER_SECOND, Nanos, Sampler, Warning, WarningKind};
use smolder_protocol as protocol;

use crate::cpu_time::{CpuTimeCheck, Method};
use crate::launch::{Held, Launch};
use crate::owner::Owner;
use crate::perf::PerfSource;
use crate::preload::PreloadSource;
use crate::probes::{self, Plan};
use crate::sampler::{self, Stream};
use crate::source::Source;
use crate::state::now;
use crate::{Error, Output, SamplerChoice, Settings, Target, cgroup};

pub(crate) struct Setup {
    /// The sampler's comes first.
    pub sources: Vec<Box<dyn Source>>,
    pub sampler: Sampler,
    pub held: Option<Held>,
    pub start: Nanos,
    pub cpu_time: Option<CpuTimeCheck>,
}

pub(crate) fn prepare(
    settings: &Settings,
    owner: &Owner,
    cancel: &AtomicBool,
) -> Result<Setup, Error> {
    let choice = match settings.sampler {
        SamplerChoice::Auto => None,
        SamplerChoice::Embedded => Some(sampler::Sampler::Embedded),
        SamplerChoice::Daemon => Some(sampler::Sampler::Daemon),
        SamplerChoice::Helper => Some(sampler::Sampler::Helper),
        SamplerChoice::Timer => return with_timer(settings, owner),
        SamplerChoice::None => return without_perf(settings, owner, Sampler::None),
    };
    let planned = plan_probes(settings)?;
    let mut setup = without_perf(settings, owner, Sampler::Unstated)?;
    let mut options = settings.options(perf_target(settings, setup.held.as_ref(), owner)?);
    // The stream brings a running target's files, and the recording begins once they are probed.
    let awaits_files = options.probes && planned.is_none();
    if awaits_files {
        options.paused = true;
        owner.tell(|state| state.mapped_files = Some(Default::default()));
    }
    let mut opened = sampler::open(choice, &options, cancel);
    if settings.skip_unavailable
        && matches!(choice, None | Some(sampler::Sampler::Embedded))
        && opened.as_ref().is_err_and(sampler::Error::is_lack_of_privilege)
        && let Some(stream) = open_unprivileged(&mut options, owner, cancel)
    {
        opened = Ok(stream);
    }
    let stream = match opened {
        Err(perf @ sampler::Error::PerfUnavailable(_)) if settings.beyond_timer().is_none() => {
            drop(setup);
            return fall_to_timer(settings, owner, perf);
        }
        Err(error) if options.probes => return Err(error.about_probes().into()),
        Err(error) if settings.syscalls => return Err(error.about_syscalls().into()),
        stream => stream?,
    };
    setup.sampler = stream.sampler.into();
    setup.start = stream.header.start as Nanos;
    setup.cpu_time = check_of_stream(&options, &stream);
    let mut perf = PerfSource::new(stream, options, owner)?;
    if let Some(plan) = planned {
        probes::place(plan, perf.controller(), owner)?;
    } else if awaits_files {
        setup.cpu_time.iter_mut().for_each(|check| check.set_paused(true));
        perf.flush();
        let files = owner.ask(|state| state.mapped_files.take()).unwrap_or_default();
        probes::place(probes::plan_for_files(settings, files)?, perf.controller(), owner)?;
        setup.start = now();
        perf.set_paused(settings.delay.is_some());
        perf.flush();
    }
    setup.sources.insert(0, Box::new(perf));
    Ok(setup)
}

/// A wrong name is an error before anybody is asked for a password.
fn plan_probes(settings: &Settings) -> Result<Option<Plan>, Error> {
    match &settings.command {
        Some(command) if settings.uses_probes() && settings.target == Target::Command => {
            Ok(Some(probes::plan_for_command(settings, &Launch::new(command)?)?))
        }
        _ => Ok(None),
    }
}

/// Records what the user may record alone. The collector itself tells of a bus that it is denied.
fn open_unprivileged(
    options: &mut protocol::Options,
    owner: &Owner,
    cancel: &AtomicBool,
) -> Option<Stream> {
    let wanted_waiting = options.off_cpu;
    options.off_cpu &= smolder_collector::probe().ok()?.kernel;
    let stream = sampler::open(Some(sampler::Sampler::Embedded), options, cancel).ok()?;
    if wanted_waiting && !options.off_cpu {
        warn_of_missing_waits(owner);
    }
    Some(stream)
}

fn warn_of_missing_waits(owner: &Owner) {
    owner.warn(Warning::new(
        WarningKind::Substituted,
        "Waiting was not recorded, since that takes perf events in the kernel. Record through \
         Smolder's service or as root to include it.",
    ));
}

fn check_of_stream(options: &protocol::Options, stream: &Stream) -> Option<CpuTimeCheck> {
    // An older daemon may count cycles, which are no measure of time.
    let clock = stream.header.events.first().filter(|event| event.name != "cycles")?;
    let is_privileged = stream.sampler != sampler::Sampler::Embedded
        || smolder_collector::probe().is_ok_and(|access| access.system);
    let method = if is_privileged {
        Method::WholeCpus
    } else {
        Method::EachThread { sees_kernel: stream.header.kernel }
    };
    CpuTimeCheck::new(options, method, clock.period as Nanos)
}

fn with_timer(settings: &Settings, owner: &Owner) -> Result<Setup, Error> {
    let mut setup = without_perf(settings, owner, Sampler::Timer)?;
    let options = settings.options(perf_target(settings, setup.held.as_ref(), owner)?);
    if settings.off_cpu {
        warn_of_missing_waits(owner);
    }
    let period = NANOS_PER_SECOND / Nanos::from(settings.rate);
    setup.cpu_time = CpuTimeCheck::new(&options, Method::Timer, period);
    Ok(setup)
}

/// The command starts over, since the timer needs it to have another environment.
fn fall_to_timer(settings: &Settings, owner: &Owner, perf: sampler::Error) -> Result<Setup, Error> {
    owner.warn(Warning::new(
        WarningKind::Substituted,
        "Perf events are unavailable, so the timer sampler is used: it sees no kernel frames, and \
         samples less often. `smolder doctor` tells how to get perf events.",
    ));
    let settings = Settings { sampler: SamplerChoice::Timer, ..settings.clone() };
    with_timer(&settings, owner).map_err(|error| match error {
        Error::Preload(timer) => Error::NoSampler { perf, timer },
        error => error,
    })
}

/// Every source but perf, and the command as they have prepared it.
fn without_perf(settings: &Settings, owner: &Owner, sampler: Sampler) -> Result<Setup, Error> {
    let mut launch = settings.command.as_ref().map(Launch::new).transpose()?;
    let has_collector = !matches!(sampler, Sampler::Timer | Sampler::None);
    let mut sources = crate::sources::chosen(settings, owner, has_collector, launch.as_ref());
    if let Some(preload) = PreloadSource::new(settings, owner) {
        sources.insert(0, Box::new(preload));
    }
    if let Some(launch) = &mut launch {
        if settings.output == Output::Stdout {
            launch.divert_output();
        }
        for source in &mut sources {
            source.prepare(launch)?;
        }
    }
    let held = launch.as_ref().map(Launch::hold).transpose()?;
    Ok(Setup { sources, sampler, held, start: now(), cpu_time: None })
}

fn perf_target(
    settings: &Settings,
    held: Option<&Held>,
    owner: &Owner,
) -> Result<protocol::Target, Error> {
    Ok(match (&settings.target, held) {
        (Target::Command, Some(held)) => protocol::Target::Launched(held.pid),
        (Target::System | Target::Command, _) => protocol::Target::System,
        (Target::Processes(pids), _) => protocol::Target::Process(*pids.first().unwrap_or(&0)),
        (Target::Named(_), _) => unreachable!("names are looked up when the recording starts"),
        (Target::Cgroup(path), _) => cgroup::by_path(path)?,
        (Target::CgroupOf(pid), _) => cgroup::of_process(*pid, owner)?,
        (Target::Unit(name), _) => cgroup::of_unit(name)?,
    })
}
