//! Samples with perf events, follows processes through `/proc`, and writes the stream. This crate
//! never knows DWARF, a symbol table of a program, or what becomes of the stream.
//!
//! The same code runs inside the daemon, the helper and the user's own process. It takes typed
//! [`Options`], reads nothing of a binary but its headers and links, and never waits for its
//! client. Deciding who may record is the caller's duty.

pub mod cgroup;
mod energy;
mod files;
mod handle;
pub mod log;
mod occurrences;
mod off_cpu;
mod ordered_sender;
mod perf;
mod probes;
mod procfs;
mod serve;
mod session;
mod sys;
mod syscalls;
mod tracker;
mod walking;
mod workers;

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use smolder_protocol::{Architecture, EndReason, Failure, Header, Options, Sender, VERSION};

pub use handle::Handle;
pub use ordered_sender::OrderedSender;
pub use perf::{Access, probe};
pub use serve::serve;
pub use sys::{keep_little_free_memory, share_one_heap};

use perf::{Events, Plan};
use probes::Probes;
use session::Session;
use syscalls::SyscallTracker;

/// A recording whose events are open but not yet counting.
pub struct Collector {
    options: Options,
    events: Events,
    probes: Option<Probes>,
    syscalls: Option<SyscallTracker>,
    header: Header,
    handle: Handle,
    before_end: Option<Hook>,
}

type Hook = Box<dyn FnOnce() + Send>;

impl Collector {
    /// Also raises this process's soft limit on open files, since there is one for each event,
    /// thread and CPU.
    pub fn open(options: &Options) -> Result<Self, Failure> {
        options.validate()?;
        let maximum = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });

        let probes = options.probes.then(Probes::open).transpose()?;
        let mut plan = Plan::new(options)?;
        let events = Events::open(options, &mut plan)?;
        let walker = events.walker().map(|walker| &**walker);
        let syscalls =
            options.syscalls.then(|| SyscallTracker::open(options, walker)).transpose()?;
        let header = Header {
            version: VERSION,
            architecture: Architecture::NATIVE,
            start: smolder_protocol::now(),
            events: plan.events,
            cpus: plan.online,
            stack_size: events.stack_size(),
            kernel: plan.kernel,
            scheduler: options.scheduler,
            notices: plan.notices,
            table_format: events.walker().map(|_| smolder_protocol::table::FORMAT),
            walk_obstacle: plan.walk_obstacle.map(|obstacle| obstacle.to_string()),
        };
        let handle = Handle::new().map_err(perf::explain)?;
        Ok(Self {
            options: options.clone(),
            events,
            probes,
            syscalls,
            header,
            handle,
            before_end: None,
        })
    }

    /// What the stream will open with, but for its start time.
    pub fn header(&self) -> &Header {
        &self.header
    }

    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// `hook` runs once sampling has stopped. What it gives to the [`Handle`] is still sent.
    pub fn before_end(&mut self, hook: impl FnOnce() + Send + 'static) {
        self.before_end = Some(Box::new(hook));
    }

    /// Records until the client stops it or hangs up, the target is gone, or
    /// [`Handle::shut_down`]. Raises the calling thread's priority if it may.
    pub fn run(self, socket: OwnedFd) -> EndReason {
        // A drain that comes late loses samples, and is likeliest when the machine is busiest.
        let _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), -10);
        Session::new(self, socket).run()
    }
}

/// Tells a client that waits for a header why none will come.
pub fn refuse(socket: OwnedFd, failure: &Failure) -> io::Result<()> {
    let mut sender = Sender::new(socket);
    sender.push(failure);
    sender.finish(Duration::from_secs(1))
}

const MILLISECOND: u64 = 1_000_000;
const SECOND: u64 = 1_000_000_000;
