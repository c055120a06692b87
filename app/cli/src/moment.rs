//! Times as people type them: how long something lasts, and when it was in a recording.

use std::fmt;
use std::time::Duration;

use anyhow::Context;
use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use smolder_model::{Nanos, Snapshot, clamp_time};

/// Seconds, or a length with units.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        // `1:30` could be minutes or hours.
        Err(_) if text.contains(':') => None,
        Err(_) => text.parse::<SignedDuration>().ok().and_then(|it| it.try_into().ok()),
    };
    duration.ok_or("give a number of seconds, such as 5 or 0.5, or a length such as 500ms or 2m")
}

#[derive(Clone)]
pub struct Moment {
    typed: String,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    AfterStart(Duration),
    BeforeEnd(Duration),
    TimeOfDay(Time),
    Date(Timestamp),
}

impl fmt::Display for Moment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.typed)
    }
}

impl Moment {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let kind = match text.strip_prefix('-') {
            Some(rest) => duration(rest).ok().map(Kind::BeforeEnd),
            None if text.contains(':') => clock_time(text),
            None => duration(text).ok().map(Kind::AfterStart),
        };
        let kind = kind.ok_or(
            "expected seconds from the start such as 1.5, seconds before the end such as -30, \
             or a time of day such as 14:02:10",
        )?;
        Ok(Self { typed: text.into(), kind })
    }

    /// On the recording's clock. It can lie outside the recording.
    pub fn within(&self, profile: &Snapshot) -> anyhow::Result<Nanos> {
        let nanos = |span: Duration| clamp_time(span.as_nanos().try_into().unwrap_or(Nanos::MAX));
        let start = || profile.date().context("this recording does not say when it was made");
        let since_start = match self.kind {
            Kind::AfterStart(span) => nanos(span),
            Kind::BeforeEnd(span) => profile.duration() - nanos(span),
            Kind::Date(date) => between(start()?, date),
            Kind::TimeOfDay(time) => nearest(time, start()?, profile.duration()),
        };
        Ok(profile.start.saturating_add(since_start))
    }

    /// When the recording was, in this moment's own terms.
    pub fn extent(&self, profile: &Snapshot) -> String {
        let date =
            profile.date().filter(|_| matches!(self.kind, Kind::TimeOfDay(_) | Kind::Date(_)));
        let began =
            date.map(|date| date.to_zoned_datetime(TimeZone::system()).strftime("%F %T %Z"));
        let began = began.map(|date| format!("began at {date} and ")).unwrap_or_default();
        format!("the recording {began}lasts {:.3} s", profile.seconds(profile.end))
    }
}

fn clock_time(text: &str) -> Option<Kind> {
    if let Ok(date) = text.parse() {
        return Some(Kind::Date(date));
    }
    if let Ok(local) = text.parse::<DateTime>() {
        return TimeZone::system().to_timestamp(local).ok().map(Kind::Date);
    }
    let padding = if text.find(':') == Some(1) { "0" } else { "" };
    // The parser would take an offset and ignore it.
    let is_plain = text.bytes().all(|byte| byte.is_ascii_digit() || b":.".contains(&byte));
    format!("{padding}{text}").parse().ok().filter(|_| is_plain).map(Kind::TimeOfDay)
}

fn between(from: Timestamp, to: Timestamp) -> Nanos {
    let nanos = from.duration_until(to).as_nanos();
    clamp_time(nanos.clamp(Nanos::MIN.into(), Nanos::MAX.into()) as Nanos)
}

/// How long after `start` the local clock showed `time`: the last such moment in the recording, or
/// else the one that is closest to it.
fn nearest(time: Time, start: Timestamp, length: Nanos) -> Nanos {
    let zone = TimeZone::system();
    let end = start.checked_add(SignedDuration::from_nanos(length)).unwrap_or(start);
    let last_day = zone.to_datetime(end).date();
    let days = [last_day.tomorrow(), Ok(last_day), last_day.yesterday()].into_iter().flatten();
    let moments = days.flat_map(|day| {
        // When the clocks go back, an hour comes twice.
        let moment = zone.to_ambiguous_timestamp(day.to_datetime(time));
        [moment.later(), moment.earlier()]
    });
    let offsets = moments.flatten().map(|moment| between(start, moment));
    offsets.min_by_key(|&offset| (offset - offset.clamp(0, length)).abs()).unwrap_or(0)
}
