//! Recording through the installed `smolderd`.

use std::sync::atomic::AtomicBool;

use smolder_model::{N_, Sentence};
use smolder_protocol::service::{ProfilerProxy, ServiceError};
use smolder_protocol::{BUS_NAME, Options, Target};

use super::agent::asking_on_terminal;
use super::system_bus::SystemBus;
use super::{Error, Lifeline, Sampler, Stream};

pub fn open(options: &Options, cancel: &AtomicBool) -> Result<Stream, Error> {
    let bus = SystemBus::connect(cancel)?;
    if !bus.offers(BUS_NAME, cancel)? {
        return Err(Error::missing(Sentence::new(N_(
            "The smolderd daemon is not installed. Install it, or record as root.",
        ))));
    }
    let names_a_process = matches!(options.target, Target::Process(_) | Target::Launched(_));
    if names_a_process && !bus.shares_process_ids(cancel)? {
        return Err(Error::missing(Sentence::new(N_(
            "The smolderd daemon is outside this container, where process ids differ. Record \
             from outside it.",
        ))));
    }

    let call = async || ProfilerProxy::new(bus.connection()).await?.start(options.to_dict()).await;
    let socket = asking_on_terminal(cancel, || bus.wait(call(), cancel)?.map_err(explain))?;
    let stream = Stream::open(socket.into(), Sampler::Daemon, cancel)?;
    Ok(Stream { lifeline: Lifeline { _bus: Some(bus) }, ..stream })
}

fn explain(error: ServiceError) -> Error {
    match error {
        ServiceError::NotAuthorized(_) => Error::Refused,
        ServiceError::Dismissed(_) => Error::Dismissed,
        ServiceError::NoAgent(_) => Error::NoAgent,
        ServiceError::NoAuthority(cause) => {
            Error::no_polkit(Sentence::verbatim(format!("{cause}.")))
        }
        // They were valid by this release's rules.
        ServiceError::InvalidOptions(text) => Error::failed(
            Sentence::new(N_(
                "{text} The installed smolderd is older than this program. Update it, or choose \
             another sampler.",
            ))
            .with("text", text),
        ),
        ServiceError::Quota(text) | ServiceError::Failed(text) => {
            Error::failed(Sentence::verbatim(text))
        }
        ServiceError::Bus(error) if is_dropped(&error) && selinux_is_enforcing() => Error::missing(
            Sentence::new(N_(
                "The smolderd daemon lost the bus while it answered ({error}). The likely cause is \
                 SELinux: policies from before April 2025 forbid the bus to pass the daemon's \
                 socket, which `ausearch -m avc -c dbus-broker` shows. Update selinux-policy, or \
                 record as root.",
            ))
            .with("error", error),
        ),
        ServiceError::Bus(error) => Error::missing(
            Sentence::new(N_(
                "The smolderd daemon did not answer ({error}). See `journalctl -u smolderd`, or \
             record as root.",
            ))
            .with("error", error),
        ),
    }
}

/// The bus gives this error when the daemon is disconnected during a call. dbus-broker disconnects
/// a sender whose descriptor the kernel withheld.
fn is_dropped(error: &zbus::Error) -> bool {
    matches!(error, zbus::Error::FDO(error) if matches!(**error, zbus::fdo::Error::NoReply(_)))
}

fn selinux_is_enforcing() -> bool {
    std::fs::read_to_string("/sys/fs/selinux/enforce").is_ok_and(|mode| mode.trim() == "1")
}
