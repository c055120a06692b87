//! A recording that keeps only its last seconds, and the readings that are taken of it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use signal_hook::consts::SIGQUIT;
use smolder_analysis::Analysis;
use smolder_model::{NANOS_PER_SECOND, Nanos, Snapshot};
use smolder_record::{Finished, Live, Phase, Recording, Settings, Status};

use crate::record::stop_flag;

const SHOWN: Nanos = 5 * NANOS_PER_SECOND;
/// The newest samples are still on their way, so a little more is kept than is shown.
const KEPT: Duration = Duration::from_secs(6);

pub struct Reading {
    pub analysis: Analysis,
    /// The last seconds, as far as all of their samples have come.
    pub span: Range<Nanos>,
}

impl Reading {
    fn new(profile: Snapshot, complete_until: Nanos) -> Self {
        let end = profile.end.min(complete_until).max(profile.start);
        let span = (end - SHOWN).max(profile.start)..end;
        Self { analysis: Analysis::new(Arc::new(profile)), span }
    }
}

pub struct Watch {
    pub recording: Recording,
    pub live: Live,
    interrupted: Arc<AtomicBool>,
}

impl Watch {
    pub fn start(settings: Settings) -> anyhow::Result<Self> {
        let interrupted = stop_flag()?;
        signal_hook::flag::register(SIGQUIT, interrupted.clone())?;
        let settings = Settings { live: true, keep_last: Some(KEPT), ..settings };
        let recording = Recording::start(settings, &interrupted)?;
        let live = recording.live().expect("the settings ask for it");
        Ok(Self { recording, live, interrupted })
    }

    /// Waits for up to `timeout`, and gives `None` once it is time to stop.
    pub fn status(&self, timeout: Duration) -> Option<Status> {
        let status = self.recording.wait(timeout);
        let goes_on = status.phase != Phase::Over && !self.interrupted.load(Ordering::Relaxed);
        goes_on.then_some(status)
    }

    pub fn read(&self) -> Reading {
        let complete_until = self.live.complete_until();
        Reading::new(self.live.snapshot(), complete_until)
    }

    pub fn stop(self) -> (Reading, Finished) {
        let mut finished = self.recording.stop();
        let profile = finished.snapshot.take().unwrap_or_else(|| self.live.snapshot());
        (Reading::new(profile, Nanos::MAX), finished)
    }
}
