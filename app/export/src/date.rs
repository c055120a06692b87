//! The date that an export bears.

use jiff::Timestamp;
use smolder_model::Snapshot;

/// Seconds since 1970 at the recording's start, or now if the recording does not say.
pub(crate) fn started(profile: &Snapshot) -> u64 {
    profile.date().unwrap_or_else(Timestamp::now).as_second().max(0) as u64
}

pub(crate) fn format(seconds: u64) -> String {
    Timestamp::from_second(seconds as i64).unwrap_or_default().to_string()
}
