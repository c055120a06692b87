//! Gets a stream of perf events from whoever may open them: this process, the installed daemon,
//! or a helper run through `pkexec`. All three run the same collector.

mod agent;
mod daemon;
mod embedded;
mod error;
mod helper;
mod system_bus;

use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use smolder_protocol::{BUS_NAME, BusCapture, Header, Options, Receiver};

pub use error::Error;
pub(crate) use error::with_reason;
use system_bus::{POLKIT_NAME, SystemBus};

/// How often a wait looks whether it has been cancelled.
const CANCEL_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sampler {
    Embedded,
    Daemon,
    Helper,
}

impl Sampler {
    pub fn name(self) -> &'static str {
        match self {
            Self::Embedded => "embedded",
            Self::Daemon => "daemon",
            Self::Helper => "helper",
        }
    }
}

impl From<Sampler> for smolder_model::Sampler {
    fn from(sampler: Sampler) -> Self {
        match sampler {
            Sampler::Embedded => Self::Embedded,
            Sampler::Daemon => Self::Daemon,
            Sampler::Helper => Self::Helper,
        }
    }
}

/// A recording that has started.
pub struct Stream {
    pub receiver: Receiver,
    pub header: Header,
    pub sampler: Sampler,
    pub lifeline: Lifeline,
}

/// Keep this until the stream has ended: the daemon stops when its caller leaves the bus.
#[derive(Default)]
pub struct Lifeline {
    _bus: Option<SystemBus>,
}

/// Starts recording with the chosen sampler, or with the best one. Blocks while polkit prompts,
/// until `cancel` is set.
pub fn open(
    choice: Option<Sampler>,
    options: &Options,
    cancel: &AtomicBool,
) -> Result<Stream, Error> {
    options.validate().map_err(Error::Collector)?;
    match choice {
        Some(Sampler::Embedded) => embedded::open(options, cancel),
        Some(Sampler::Daemon) => daemon::open(options, cancel),
        Some(Sampler::Helper) => helper::open(options, cancel),
        None => open_best(options, cancel),
    }
}

/// The daemon beats an embedded recording that would lack kernel frames or other users' names.
/// The helper does not, since it would ask for the password every time.
fn open_best(options: &Options, cancel: &AtomicBool) -> Result<Stream, Error> {
    use Sampler::{Daemon, Embedded, Helper};
    let order: &[Sampler] = if embedded::sees_everything(options) {
        &[Embedded, Daemon]
    } else if rustix::process::geteuid().is_root() {
        &[Daemon, Embedded]
    } else if options.system_bus == BusCapture::Off {
        &[Daemon, Embedded, Helper]
    } else {
        &[Daemon, Helper, Embedded]
    };
    let mut reasons = Vec::new();
    for &sampler in order {
        match open(Some(sampler), options, cancel) {
            Err(error) if error.leaves_other_samplers() => {
                tracing::debug!(sampler = sampler.name(), %error, "trying the next sampler");
                reasons.push((sampler, error));
            }
            outcome => return outcome,
        }
    }
    Err(Error::PerfUnavailable(reasons))
}

/// What the unprivileged samplers depend on.
#[derive(Clone, Debug, Default)]
pub struct Installed {
    pub system_bus: bool,
    pub daemon: bool,
    pub polkit: bool,
    pub helper: Option<PathBuf>,
    pub pkexec: Option<PathBuf>,
}

/// Looks without prompting, and starts nothing.
pub fn installed() -> Installed {
    let never = AtomicBool::new(false);
    let bus = SystemBus::connect(&never).ok();
    let offers = |name| bus.as_ref().is_some_and(|bus| bus.offers(name, &never).unwrap_or(false));
    Installed {
        system_bus: bus.is_some(),
        daemon: offers(BUS_NAME),
        polkit: offers(POLKIT_NAME),
        helper: helper::find_smolderd(),
        pkexec: helper::find_pkexec(),
    }
}

impl Stream {
    /// Waits for the collector's first message.
    fn open(socket: OwnedFd, sampler: Sampler, cancel: &AtomicBool) -> Result<Self, Error> {
        wait_until_readable(&socket, cancel)?;
        let (receiver, header) = Receiver::open(socket)?;
        Ok(Self { receiver, header, sampler, lifeline: Lifeline::default() })
    }
}

fn wait_until_readable(descriptor: &impl AsFd, cancel: &AtomicBool) -> Result<(), Error> {
    let interval = Timespec { tv_sec: 0, tv_nsec: CANCEL_INTERVAL.subsec_nanos().into() };
    while !cancel.load(Ordering::Relaxed) {
        if let Ok(1..) = poll(&mut [PollFd::new(descriptor, PollFlags::IN)], Some(&interval)) {
            return Ok(());
        }
    }
    Err(Error::Cancelled)
}
