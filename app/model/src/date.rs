//! When a recording was made, by the calendar.

use std::time::SystemTime;

use jiff::Timestamp;

use crate::{Builder, Definitions, Detail, Nanos};

const SECTION: &str = "Recording";
const KEY: &str = "Date";

fn clock_origin(time: Nanos, date: Timestamp) -> Option<i64> {
    i64::try_from(date.as_nanosecond() - i128::from(time)).ok()
}

impl Builder {
    /// Ties the recording's clock to the calendar, so that the date follows wherever the start moves.
    pub fn set_date(&mut self, time: Nanos, date: SystemTime) {
        let date = Timestamp::try_from(date).ok();
        self.definitions.clock_origin = date.and_then(|date| clock_origin(time, date));
    }
}

impl Definitions {
    /// The date of `start`.
    pub fn date(&self) -> Option<Timestamp> {
        Timestamp::from_nanosecond(i128::from(self.clock_origin?) + i128::from(self.start)).ok()
    }

    /// For when the start moves.
    pub(crate) fn unsettle_date(&mut self) {
        if self.clock_origin.is_some() {
            self.details.retain(|it| it.section != SECTION || it.key != KEY);
        }
    }

    /// Shows the date among the details. Other tools' files and early recordings have it only there.
    pub(crate) fn settle_date(&mut self) {
        let detail = self.details.iter().find(|it| it.section == SECTION && it.key == KEY);
        match (detail, self.date()) {
            (Some(detail), None) => {
                let date = detail.value.parse().ok();
                self.clock_origin = date.and_then(|date| clock_origin(self.start, date));
            }
            (None, Some(date)) => {
                let value = format!("{date:.0}");
                self.details.push(Detail { section: SECTION.into(), key: KEY.into(), value });
            }
            _ => {}
        }
    }
}
