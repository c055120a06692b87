//! What the two ends say to each other. Different releases must understand these alike.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use smolder_model::{Nanos, Sampler};

use crate::cpu_time::Unsampled;
use crate::descendants::Survivor;
use crate::settings::{Settings, nanos};
use crate::state::now;
use crate::status::{Ending, Phase, Status};
use crate::totals::Totals;

/// To the machine that records.
#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    /// Only the settings that differ from their defaults, so that an older release accepts all that
    /// it can serve.
    Start(Map<String, Value>),
    SetPaused(bool),
    Snapshot,
    Stop,
    TerminateCommand,
}

/// From the machine that records.
#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    Refused(String),
    Started {
        progress: Progress,
        command_pid: Option<i32>,
    },
    Progress(Progress),
    /// The packed segment goes with it.
    Segment {
        totals: Totals,
        arrived: Nanos,
    },
    SnapshotBegins,
    SnapshotEnds,
    /// With its status as `wait` gives it.
    CommandEnded(i32),
    Finished {
        progress: Progress,
        ending: Ending,
    },
}

/// A [`Status`] without the other machine's clock. Its warnings come in the segments.
#[derive(Serialize, Deserialize)]
pub(crate) struct Progress {
    phase: Phase,
    totals: Totals,
    sampler: String,
    unsampled: Option<Unsampled>,
    survivor: Option<Survivor>,
    elapsed: Duration,
}

impl Order {
    pub fn start(settings: &Settings) -> serde_json::Result<Self> {
        let defaults = serde_json::to_value(Settings::default())?;
        let mut chosen: Map<_, _> = serde_json::from_value(serde_json::to_value(settings)?)?;
        chosen.retain(|key, value| defaults.get(key) != Some(value));
        Ok(Self::Start(chosen))
    }
}

impl Progress {
    pub fn of(status: &Status) -> Self {
        let Status { phase, totals, unsampled, .. } = *status;
        let sampler = status.sampler.name().into();
        Self {
            phase,
            totals,
            sampler,
            unsampled,
            survivor: status.survivor.clone(),
            elapsed: status.elapsed(),
        }
    }

    /// The size and the end are left to the output here.
    pub fn apply(self, status: &mut Status) {
        if self.phase != Phase::Over {
            status.phase = self.phase;
        }
        status.totals = Totals { bytes: status.totals.bytes, ..self.totals };
        status.sampler = Sampler::named(&self.sampler);
        status.unsampled = self.unsampled;
        status.survivor = self.survivor;
        status.start = now() - nanos(self.elapsed);
        status.end = (self.phase == Phase::Over).then(now);
    }
}
