//! Recording with the collector in this process.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::AtomicBool;

use rustix::process::geteuid;
use smolder_protocol::{BusCapture, Options, socket_pair};

use super::{Error, Sampler, Stream};

/// Whether this process would see all that the daemon sees.
pub fn sees_everything(options: &Options) -> bool {
    let is_ours = |pid| {
        let owner = std::fs::metadata(format!("/proc/{pid}")).map(|process| process.uid());
        owner.is_ok_and(|owner| owner == geteuid().as_raw())
    };
    let pids = options.pids();
    let target_is_ours = !pids.is_empty() && pids.into_iter().all(is_ours);
    let needs_root = options.system_bus != BusCapture::Off
        || options.scheduler
        || options.off_cpu
        || options.syscalls
        || options.probes;
    let is_enough = geteuid().is_root() || (target_is_ours && !needs_root && has_kernel_names());
    is_enough && smolder_collector::probe().is_ok_and(|access| access.kernel)
}

/// The kernel shows zeros for addresses that it hides.
fn has_kernel_names() -> bool {
    let Ok(symbols) = File::open("/proc/kallsyms") else { return false };
    let mut lines = BufReader::new(symbols).lines().map_while(Result::ok);
    lines.find(|line| line.contains(" T ")).is_some_and(|line| !line.starts_with("00000000"))
}

/// The collector's thread ends when the recording stops or the stream is dropped.
pub fn open(options: &Options, cancel: &AtomicBool) -> Result<Stream, Error> {
    let (ours, theirs) = socket_pair()?;
    let options = options.clone();
    let collect = move || smolder_collector::serve(&options, theirs, drop);
    std::thread::Builder::new().name("collector".into()).spawn(collect)?;
    Stream::open(ours, Sampler::Embedded, cancel)
}
