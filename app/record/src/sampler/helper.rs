//! Recording through `pkexec smolderd --helper`, where no daemon is installed.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::AtomicBool;

use rustix::net::{SendFlags, send};
use smolder_model::{N_, Sentence};
use smolder_protocol::{Options, Receiver, StreamError, socket_pair};

use super::agent::asking_on_terminal;
use super::system_bus::{POLKIT_NAME, SystemBus};
use super::{Error, Lifeline, Sampler, Stream, wait_until_readable};

const LIBEXECDIR: &str = match option_env!("SMOLDER_LIBEXECDIR") {
    Some(directory) => directory,
    None => "/usr/libexec",
};

/// Beside this program in a build tree or after `cargo install`, and otherwise in libexec.
pub fn find_smolderd() -> Option<PathBuf> {
    let beside = std::env::current_exe().ok().map(|program| program.with_file_name("smolderd"));
    beside.into_iter().chain([Path::new(LIBEXECDIR).join("smolderd")]).find(|path| path.is_file())
}

pub fn find_pkexec() -> Option<PathBuf> {
    which::which("pkexec").or_else(|_| which::which("/usr/bin/pkexec")).ok()
}

pub fn open(options: &Options, cancel: &AtomicBool) -> Result<Stream, Error> {
    let smolderd = find_smolderd().ok_or_else(|| {
        Error::missing(
            Sentence::new(N_(
                "smolderd is neither beside this program nor in {directory}. Build or install it.",
            ))
            .with("directory", LIBEXECDIR),
        )
    })?;
    let pkexec = find_pkexec().ok_or_else(|| {
        Error::missing(Sentence::new(N_("pkexec is missing. Install it, or record as root.")))
    })?;
    if !SystemBus::connect(cancel)?.offers(POLKIT_NAME, cancel)? {
        return Err(Error::no_polkit(Sentence::new(N_("polkit is not running."))));
    }
    asking_on_terminal(cancel, || launch(&pkexec, &smolderd, options, cancel))
}

fn launch(
    pkexec: &Path,
    smolderd: &Path,
    options: &Options,
    cancel: &AtomicBool,
) -> Result<Stream, Error> {
    let (ours, theirs) = socket_pair()?;
    let request = options.to_bytes().map_err(Error::Collector)?;
    send(&ours, &request, SendFlags::NOSIGNAL).map_err(std::io::Error::from)?;
    let mut helper = Command::new(pkexec)
        .arg("--disable-internal-agent")
        .args([smolderd.as_os_str(), "--helper".as_ref()])
        .stdin(theirs)
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        // Out of reach of Ctrl-C, after which the helper must still send what it holds.
        .process_group(0)
        .spawn()?;

    if let Err(cancelled) = wait_until_readable(&ours, cancel) {
        // This fails once the helper is root, but then the closed socket ends it.
        let _ = helper.kill();
        reap_later(helper);
        return Err(cancelled);
    }
    let opened = Receiver::open(ours);
    if let Err(StreamError::Closed) = opened {
        return Err(explain_exit(helper));
    }
    reap_later(helper);
    let (receiver, header) = opened?;
    Ok(Stream { receiver, header, sampler: Sampler::Helper, lifeline: Lifeline::default() })
}

fn reap_later(helper: Child) {
    let reaper = std::thread::Builder::new().name("helper reaper".into());
    let _ = reaper.spawn(|| helper.wait_with_output());
}

/// pkexec has one status for a refusal and for its own failures; only its words tell them apart.
fn explain_exit(mut helper: Child) -> Error {
    const DISMISSED: i32 = 126;
    let mut words = String::new();
    let _ = helper.stderr.take().map(|mut stderr| stderr.read_to_string(&mut words));
    if helper.wait().is_ok_and(|status| status.code() == Some(DISMISSED)) {
        Error::Dismissed
    } else if words.contains("No authentication agent") {
        Error::NoAgent
    } else if words.contains("Not authorized") {
        Error::Refused
    } else {
        let cause = words.trim().lines().next().unwrap_or("it gave no reason");
        Error::missing(
            Sentence::new(N_("`pkexec smolderd` failed ({cause}). Record as root instead."))
                .with("cause", cause),
        )
    }
}
