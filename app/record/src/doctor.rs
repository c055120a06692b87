//! What this machine lets this user record, and how to get the rest.
//!
//! Nothing is concluded from settings alone: each sampler records a short shell loop.

use std::io::Read;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use smolder_model::{CodeKind, Snapshot, StackSource, WALK_DETAIL};
use smolder_protocol::POLKIT_ACTION;

use crate::sampler::{self, Installed};
use crate::{Command, Error, Phase, Recording, SamplerChoice, Settings, Target};

/// About a tenth of a second, partly in the kernel.
const WORK: &str = "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); : </dev/null; done";
const PATIENCE: Duration = Duration::from_secs(30);

const GET_PERF: &str = "Record through Smolder's service or as root, or run `sysctl \
    kernel.perf_event_paranoid=1` as root. In a container, add the PERFMON capability.";
const GET_SERVICE: &str = "Install Smolder's package, or run `meson install` in its sources.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Works,
    Missing,
    /// It was not tried, or could not be.
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Check {
    /// Stable, for scripts.
    pub id: &'static str,
    pub title: &'static str,
    pub verdict: Verdict,
    /// Whole sentences.
    pub finding: String,
    /// What to do about something that is missing.
    pub fix: Option<String>,
}

/// A check before it has its name.
struct Outcome(Verdict, String, Option<String>);

impl Outcome {
    fn works(finding: impl Into<String>) -> Self {
        Self(Verdict::Works, finding.into(), None)
    }

    fn missing(finding: impl Into<String>, fix: impl Into<String>) -> Self {
        Self(Verdict::Missing, finding.into(), Some(fix.into()))
    }

    fn unknown(finding: &str) -> Self {
        Self(Verdict::Unknown, finding.into(), None)
    }

    /// Our errors name the cause in their first sentence, and then mostly say what to do.
    fn failed(error: &Error, usual_fix: &str) -> Self {
        let message = error.to_string();
        match message.split_once(". ") {
            Some((cause, fix)) => Self::missing(format!("{cause}."), fix),
            None => Self::missing(message, usual_fix),
        }
    }
}

/// Makes the checks in turn, and gives each to `report` as soon as it is done. With `may_prompt`,
/// the daemon and the helper are tried too, which blocks while polkit asks, until `cancel` is set.
pub fn examine(may_prompt: bool, cancel: &AtomicBool, mut report: impl FnMut(Check)) {
    let mut report = |id, title, Outcome(verdict, finding, fix)| {
        report(Check { id, title, verdict, finding, fix });
    };
    let installed = sampler::installed();
    report("polkit", "polkit", polkit(&installed));
    report("service", "Smolder's service", service(&installed));

    let can_ask =
        |is_there: bool| is_there && installed.polkit && !rustix::process::geteuid().is_root();
    let samplers = [
        ("embedded", "Embedded sampler", SamplerChoice::Embedded, false, GET_PERF),
        ("daemon", "Daemon sampler", SamplerChoice::Daemon, can_ask(installed.daemon), GET_SERVICE),
        (
            "helper",
            "Helper sampler",
            SamplerChoice::Helper,
            can_ask(installed.helper.is_some()),
            GET_SERVICE,
        ),
    ];
    let mut profiles = Vec::new();
    for (id, title, sampler, prompts, usual_fix) in samplers {
        if prompts && !may_prompt {
            report(
                id,
                title,
                Outcome::unknown("Not tried, since polkit might ask for a password."),
            );
            continue;
        }
        let trial = try_recording(sampler, false, cancel);
        report(id, title, sampled(&trial, usual_fix));
        profiles.extend(trial.ok().filter(|profile| profile.sample_count() > 0));
    }
    let reinstall = "Reinstall Smolder, so that its library matches it.";
    report(
        "timer",
        "Timer sampler",
        sampled(&try_recording(SamplerChoice::Timer, false, cancel), reinstall),
    );
    report(
        "allocations",
        "Allocations",
        allocations(try_recording(SamplerChoice::None, true, cancel), reinstall),
    );
    report("whole_system", "Whole system", whole_system(&profiles));
    report("kernel_names", "Kernel names", kernel_names(&profiles));
    report("kernel_unwinding", "Kernel unwinding", kernel_unwinding(&profiles));
    report("hardware_counters", "Hardware counters", hardware_counters());
}

fn try_recording(
    sampler: SamplerChoice,
    memory: bool,
    cancel: &AtomicBool,
) -> Result<Snapshot, Error> {
    let arguments = ["/bin/sh", "-c", WORK].map(Into::into).into();
    let settings = Settings {
        target: Target::Command,
        command: Some(Command { arguments, ..Command::default() }),
        sampler,
        memory,
        counters: false,
        marks: false,
        ..Settings::default()
    };
    let recording = Recording::start(settings, cancel)?;
    let began = Instant::now();
    let goes_on = || began.elapsed() < PATIENCE && !cancel.load(Ordering::Relaxed);
    while recording.wait(Duration::from_millis(50)).phase != Phase::Over && goes_on() {}
    let mut finished = recording.stop();
    let mut bytes = Vec::new();
    finished.command.iter().for_each(|command| command.terminate());
    finished.file.read_to_end(&mut bytes)?;
    Ok(smolder_store::read(&bytes).map_err(std::io::Error::other)?)
}

fn sampled(trial: &Result<Snapshot, Error>, usual_fix: &str) -> Outcome {
    match trial {
        Ok(profile) if profile.sample_count() == 0 => recorded_nothing(profile, usual_fix),
        Ok(profile) => {
            Outcome::works(format!("Took {} samples of a test command.", profile.sample_count()))
        }
        Err(error) => Outcome::failed(error, usual_fix),
    }
}

fn allocations(trial: Result<Snapshot, Error>, usual_fix: &str) -> Outcome {
    match trial {
        Ok(profile) if profile.tables.heap.is_empty() => recorded_nothing(&profile, usual_fix),
        Ok(_) => Outcome::works("Recorded those of a test command."),
        Err(error) => Outcome::failed(&error, usual_fix),
    }
}

fn recorded_nothing(profile: &Snapshot, fix: &str) -> Outcome {
    let finding =
        format!("It recorded nothing of a test command. {}", profile.warning_texts().join(" "));
    Outcome::missing(finding.trim_end(), fix)
}

fn polkit(installed: &Installed) -> Outcome {
    match installed {
        Installed { system_bus: false, .. } => Outcome::missing(
            "There is no system bus to reach it on.",
            "Start D-Bus and polkit. Only the daemon and helper samplers need them.",
        ),
        Installed { polkit: false, .. } => Outcome::missing(
            "It is not on the system bus.",
            "Install polkit (`apt install polkitd pkexec` or `dnf install polkit`).",
        ),
        _ => Outcome::works(format!("It is on the system bus, and decides on {POLKIT_ACTION}.")),
    }
}

fn service(installed: &Installed) -> Outcome {
    if installed.daemon {
        Outcome::works("smolderd is on the system bus, or starts on demand.")
    } else {
        Outcome::missing("smolderd is not on the system bus.", GET_SERVICE)
    }
}

/// `profiles` are those that perf events gave.
fn whole_system(profiles: &[Snapshot]) -> Outcome {
    if smolder_collector::probe().is_ok_and(|access| access.system) {
        return Outcome::works("The kernel lets this user record every process.");
    }
    match profiles.iter().find(|profile| profile.sampler != smolder_model::Sampler::Embedded) {
        Some(profile) => Outcome::works(format!("Through the {} sampler.", profile.sampler)),
        None => Outcome::missing(
            "No sampler that worked may record other users' processes.",
            "Record through Smolder's service, or as root.",
        ),
    }
}

fn kernel_names(profiles: &[Snapshot]) -> Outcome {
    let functions = || {
        let all =
            profiles.iter().flat_map(|it| it.functions.iter().map(move |function| (it, function)));
        all.filter(|(_, function)| function.kind == CodeKind::Kernel)
    };
    match functions().find(|(_, function)| !function.unnamed) {
        Some((profile, _)) => {
            Outcome::works(format!("The {} sampler named kernel frames.", profile.sampler))
        }
        None if functions().next().is_some() => Outcome::missing(
            "The kernel hides the addresses in /proc/kallsyms.",
            "Record through Smolder's service or as root. If that is no help, run `sysctl \
             kernel.kptr_restrict=1` as root.",
        ),
        None => Outcome::missing("No sampler that worked may see kernel frames.", GET_PERF),
    }
}

fn kernel_unwinding(profiles: &[Snapshot]) -> Outcome {
    let mut obstacle = None;
    for profile in profiles {
        let detail = profile.details.iter().find(|detail| detail.key == WALK_DETAIL);
        let Some(detail) = detail else { continue };
        obstacle = detail.value.strip_prefix("off, because ");
        if obstacle.is_none() {
            let (sampler, walked) =
                (&profile.sampler, profile.tables.stacks_from(StackSource::Walk));
            return Outcome::works(format!(
                "The kernel walked {walked} stacks for the {sampler} sampler."
            ));
        }
    }
    Outcome::missing(
        format!(
            "Stacks are copied, which cuts them at 64 KiB, because {}.",
            obstacle.unwrap_or("no sampler with perf events worked")
        ),
        "Record through Smolder's service or as root, on x86-64 with Linux 6.1 or later, with a \
         Smolder that was built with clang.",
    )
}

fn hardware_counters() -> Outcome {
    match smolder_collector::probe() {
        Err(_) => Outcome::unknown("This user may not ask the kernel. Try --event cycles."),
        Ok(access) if access.hardware => {
            Outcome::works("Events such as cycles and cache-misses can be sampled.")
        }
        Ok(_) => Outcome::missing(
            "There are none, so events such as cycles and cache-misses are refused.",
            "In a virtual machine, turn on its virtual PMU (with QEMU, `-cpu host`).",
        ),
    }
}
