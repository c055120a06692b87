//! Asks GNOME Shell for its marks, through `org.gnome.Sysprof3.Profiler`.

use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use smolder_model::{Warning, WarningKind};
use smolder_protocol::bus::BusAddress;
use tokio::runtime::Runtime;
use zbus::Connection;

use super::trace::{Capture, REST, duration};
use crate::sources::feed::{Failure, Feed, LONG_REST, Sink};
use crate::state::now;

const CALL_PATIENCE: Duration = Duration::from_secs(10);
/// Mutter answers `Stop` first. Some versions write out their marks when they are next idle, and
/// others, such as 48, never do.
const FLUSH_PATIENCE: Duration = Duration::from_millis(500);
const SHORTEST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(2);

#[zbus::proxy(
    interface = "org.gnome.Sysprof3.Profiler",
    default_service = "org.gnome.Shell",
    default_path = "/org/gnome/Sysprof3/Profiler"
)]
trait Profiler {
    #[zbus(no_autostart)]
    fn start(
        &self,
        options: HashMap<&str, zbus::Variant<'_>>,
        capture: zbus::Fd<'_>,
    ) -> zbus::Result<()>;

    #[zbus(no_autostart)]
    fn stop(&self) -> zbus::Result<()>;
}

#[derive(Default)]
pub struct Shell(Option<Session>);

struct Session {
    state: State,
    opened: Instant,
    bus: Connection,
    runtime: Runtime,
}

enum State {
    /// With what the last try found, as the end of a sentence.
    Waiting(&'static str),
    Tracing(Box<Capture>),
    Over,
}

impl Session {
    /// `None` if no answer came in time. The call may then still be served.
    fn call(
        &self,
        method: impl AsyncFnOnce(ProfilerProxy) -> zbus::Result<()>,
    ) -> Option<zbus::Result<()>> {
        patiently(&self.runtime, async { method(ProfilerProxy::new(&self.bus).await?).await })
    }

    /// A Shell that is too busy to answer will start once it can.
    fn start(&self, capture: &OwnedFd) -> zbus::Result<()> {
        self.call(async |shell| shell.start(HashMap::new(), capture.into()).await).unwrap_or(Ok(()))
    }

    fn stop(&self) -> Option<zbus::Result<()>> {
        self.call(async |shell| shell.stop().await)
    }

    fn try_to_start(&mut self, sink: &Sink) -> Result<(), Failure> {
        let (capture, theirs) = Capture::new()?;
        let mut started = self.start(&theirs);
        // Mutter does not watch its caller, so it goes on tracing for one that was killed.
        if started.as_ref().is_err_and(|error| error.to_string().contains("already running")) {
            if let Some(Err(error)) = self.stop() {
                return Err(format!("it is tracing already, and will not stop ({error})").into());
            }
            sink.owner.warn(Warning::new(
                WarningKind::Substituted,
                "GNOME Shell was still tracing for another profiler, perhaps one that was killed. \
                 That trace was stopped.",
            ));
            started = self.start(&theirs);
        }
        self.state = match started {
            Ok(()) => State::Tracing(Box::new(capture)),
            Err(error) => State::Waiting(why_not_ready(&error).ok_or(error)?),
        };
        Ok(())
    }

    /// Stops the tracing, reads the rest, and says what is missing from the end.
    fn finish(&self, capture: &mut Capture, sink: &Sink) -> Option<Warning> {
        let asked = now();
        let stopped = self.stop();
        let has_left = matches!(&stopped, Some(Err(error)) if why_not_ready(error).is_some());
        let was_overtaken = matches!(stopped, Some(Err(_))) && !has_left;
        if let Some(Ok(())) = stopped {
            capture.wait_for_flush(asked, FLUSH_PATIENCE);
        }
        capture.read_all(sink);
        let cause = match capture.flushed_at() {
            _ if was_overtaken => "another profiler stopped its tracing",
            None => "it kept back the last 16 KiB or less, which hold a few frames",
            Some(flushed) if flushed < asked && !has_left => "another profiler stopped its tracing",
            Some(_) => return None,
        };
        let warning = match capture.latest() {
            Some(latest) => Warning::new(
                WarningKind::Incomplete,
                "GNOME Shell's marks end {gap} before the recording does: {cause}.",
            )
            .with("gap", duration(asked.saturating_sub(latest).max(0))),
            None => {
                Warning::new(WarningKind::Incomplete, "No marks came from GNOME Shell: {cause}.")
            }
        };
        Some(warning.with("cause", cause))
    }
}

/// Recognizes the errors that a Shell gives while it starts.
fn why_not_ready(error: &zbus::Error) -> Option<&'static str> {
    use zbus::fdo::Error::*;
    let zbus::Error::FDO(error) = error else { return None };
    match **error {
        ServiceUnknown(_) | NameHasNoOwner(_) => Some("it never appeared on the session bus"),
        UnknownObject(_) | UnknownInterface(_) | UnknownMethod(_) => {
            Some("it offers no profiler, so Mutter may have been built without one")
        }
        _ => None,
    }
}

impl Feed for Shell {
    fn subject(&self) -> String {
        "GNOME Shell".into()
    }

    fn open(&mut self, sink: &Sink) -> Result<Option<OwnedFd>, Failure> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let bus = patiently(&runtime, BusAddress::Session.connect());
        let bus = bus.ok_or("the session bus did not answer")??;
        let session = Session { state: State::Over, opened: Instant::now(), bus, runtime };
        self.0.insert(session).try_to_start(sink)?;
        Ok(None)
    }

    fn collect(&mut self, sink: &Sink) -> Duration {
        let Some(session) = &mut self.0 else { return LONG_REST };
        match &mut session.state {
            State::Waiting(_) => {
                if let Err(failure) = session.try_to_start(sink) {
                    session.state = State::Over;
                    warn_of_failure(&failure.to_string(), sink);
                }
                (session.opened.elapsed() / 20).clamp(SHORTEST_RETRY, LONGEST_RETRY)
            }
            State::Tracing(capture) => {
                capture.read_settled(sink);
                REST
            }
            State::Over => LONG_REST,
        }
    }

    fn catch_up(&mut self, sink: &Sink) {
        if let Some(Session { state: State::Tracing(capture), .. }) = &mut self.0 {
            capture.read_all(sink);
        }
    }

    fn close(&mut self, sink: &Sink) {
        let Some(session) = &mut self.0 else { return };
        match std::mem::replace(&mut session.state, State::Over) {
            State::Waiting(reason) => warn_of_failure(reason, sink),
            State::Tracing(mut capture) => {
                if let Some(warning) = session.finish(&mut capture, sink) {
                    sink.owner.warn(warning);
                }
            }
            State::Over => {}
        }
    }
}

fn warn_of_failure(reason: &str, sink: &Sink) {
    sink.owner.warn(
        Warning::new(WarningKind::Incomplete, "GNOME Shell could not be recorded: {reason}.")
            .with("reason", reason),
    );
}

fn patiently<T>(runtime: &Runtime, work: impl Future<Output = T>) -> Option<T> {
    runtime.block_on(async { tokio::time::timeout(CALL_PATIENCE, work).await.ok() })
}
