//! How a recording stands, in the words of the live view and the pad.

use std::time::Duration;

use smolder_record::{Phase, Status};

use crate::i18n::{gettext, gettext_f, ngettext_f};
use crate::text;

#[derive(Clone)]
pub struct Wording {
    pub phase: Phase,
    pub state: String,
    /// What the Pause button does now, with a mnemonic.
    pub pause: String,
    pub clock: String,
    pub totals: String,
    /// The latest.
    pub warning: Option<String>,
}

impl Wording {
    pub fn new(status: &Status) -> Self {
        let (state, pause) = match status.phase {
            Phase::Delayed => (gettext("Waiting to Start"), gettext("Start No_w")),
            Phase::Recording => (gettext("Recording"), gettext("_Pause")),
            Phase::Paused => (gettext("Paused"), gettext("_Resume")),
            Phase::Over => (gettext("Finishing…"), gettext("_Pause")),
        };
        let totals = status.totals;
        let mut parts = vec![ngettext_f("{count} sample", "{count} samples", totals.samples, &[])];
        parts.push(text::bytes(totals.bytes as f64));
        if totals.lost > 0 {
            parts.push(gettext_f("{count} lost", &[("count", &text::count(totals.lost as f64))]));
        }
        Self {
            phase: status.phase,
            state,
            pause,
            clock: clock(status.elapsed()),
            totals: parts.join(" · "),
            warning: status.warnings.last().map(|warning| text::printable(&warning.text)),
        }
    }
}

fn clock(elapsed: Duration) -> String {
    let seconds = elapsed.as_secs();
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, minutes, seconds) => format!("{minutes}:{seconds:02}"),
        (hours, minutes, seconds) => format!("{hours}:{minutes:02}:{seconds:02}"),
    }
}
