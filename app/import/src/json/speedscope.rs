//! speedscope's JSON, which py-spy, rbspy and dotnet-trace write: a list of frames, and profiles
//! that are either samples or the opening and closing of frames.

use serde::Deserialize;
use smolder_model::*;

use super::{Sources, location, mentions, nanos, parse};
use crate::limits::Budget;
use crate::progress::Stage;
use crate::{Error, limits};

const FORMAT: &str = "speedscope";

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    shared: Shared,
    profiles: Option<Vec<Profile>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Shared {
    frames: Vec<NamedFrame>,
}

#[derive(Deserialize)]
struct NamedFrame {
    name: String,
    file: Option<String>,
    line: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Profile {
    name: String,
    unit: Measure,
    start_value: f64,
    /// Each with its outermost frame first.
    samples: Vec<Vec<usize>>,
    weights: Vec<f64>,
    events: Vec<Change>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Measure {
    #[default]
    None,
    Nanoseconds,
    Microseconds,
    Milliseconds,
    Seconds,
    Bytes,
}

#[derive(Deserialize)]
struct Change {
    #[serde(rename = "type")]
    kind: ChangeKind,
    at: f64,
    frame: usize,
}

#[derive(Deserialize)]
enum ChangeKind {
    #[serde(rename = "O")]
    Open,
    #[serde(rename = "C")]
    Close,
}

impl Measure {
    /// The weight that it becomes, and the factor to that weight's unit. The file does not say
    /// whether its time is that of a CPU or of the wall clock.
    fn weight(self) -> (&'static str, EventKind, Unit, f64) {
        let time = |micros| ("time", EventKind::Other, Unit::Microseconds, micros);
        match self {
            Self::None => ("samples", EventKind::Cpu, Unit::Samples, 1.0),
            Self::Bytes => ("bytes", EventKind::Other, Unit::Bytes, 1.0),
            Self::Nanoseconds => time(1e-3),
            Self::Microseconds => time(1.0),
            Self::Milliseconds => time(1e3),
            Self::Seconds => time(1e6),
        }
    }
}

pub(crate) fn is_speedscope(head: &[u8]) -> bool {
    mentions(head, &["speedscope.app/file-format-schema", "\"profiles\"", "\"shared\""])
}

pub(crate) fn read(
    bytes: &[u8],
    budget: Budget,
    stage: Stage,
    builder: &mut Builder,
) -> Result<(), Error> {
    let file: File = parse(bytes, FORMAT)?;
    let profiles = file.profiles.ok_or(Error::UnknownFormat)?;
    builder.set_sampler(Sampler::Speedscope);
    let mut sources = Sources::default();
    let locations = Vec::from_iter(file.shared.frames.iter().map(|it| {
        let path = it.file.as_deref().unwrap_or_default();
        let frame = sources.frame(&it.name, path, CodeKind::User, builder);
        let line = it.line.and_then(|line| line.try_into().ok()).unwrap_or(0);
        location(Frame { line, ..frame }, builder)
    }));
    let process = builder.add_process(Process::default());
    let mut span = None;
    for (index, profile) in profiles.iter().enumerate() {
        stage.report(index as u64, profiles.len() as u64)?;
        let (name, kind, unit, scale) = profile.unit.weight();
        let events = &builder.definitions().events;
        let known = events.ids().find(|&id| events[id].unit == unit);
        let event = known.unwrap_or_else(|| builder.add_event(name, kind, unit, None));
        let name = builder.string(&profile.name);
        let thread = builder.add_thread(Thread { process, name, ..Thread::default() });
        let span = (unit == Unit::Microseconds).then_some(&mut span);
        let locations = &locations;
        let mut reader = Reader { builder, budget, locations, event, thread, scale, span };
        reader.add_samples(profile)?;
        reader.add_changes(&profile.events)?;
    }
    if let Some((start, end)) = span {
        builder.set_span(start, end);
    }
    Ok(())
}

/// Of one profile, which becomes a thread.
struct Reader<'a> {
    builder: &'a mut Builder,
    budget: Budget,
    locations: &'a [LocationId],
    event: EventId,
    thread: ThreadId,
    scale: f64,
    /// The earliest and the latest time so far, if this profile measures time.
    span: Option<&'a mut Option<(Nanos, Nanos)>>,
}

impl Reader<'_> {
    fn add_samples(&mut self, profile: &Profile) -> Result<(), Error> {
        if profile.samples.len() != profile.weights.len() {
            return Err(Error::damaged(FORMAT, N_("it has not as many weights as samples")));
        }
        let mut at = profile.start_value;
        for (frames, &weight) in profile.samples.iter().zip(&profile.weights) {
            limits::check_depth(frames.len())?;
            let stack =
                frames.iter().try_fold(StackId::EMPTY, |it, &frame| self.call(it, frame))?;
            self.add(at, weight, stack)?;
            at += weight;
        }
        Ok(())
    }

    /// The time from each change to the next is a sample of the frames that are open.
    fn add_changes(&mut self, changes: &[Change]) -> Result<(), Error> {
        let mut open: Vec<(usize, StackId)> = Vec::new();
        let mut last = f64::MIN;
        for change in changes {
            if change.at < last {
                return Err(Error::damaged(FORMAT, N_("its events are out of order")));
            }
            let top = open.last().copied();
            if let Some((_, stack)) = top {
                self.add(last, change.at - last, stack)?;
            }
            last = change.at;
            match change.kind {
                ChangeKind::Open => {
                    limits::check_depth(open.len() + 1)?;
                    let callers = top.map_or(StackId::EMPTY, |(_, stack)| stack);
                    open.push((change.frame, self.call(callers, change.frame)?));
                }
                ChangeKind::Close if open.pop().is_some_and(|it| it.0 == change.frame) => {}
                ChangeKind::Close => {
                    return Err(Error::damaged(FORMAT, N_("its events are out of order")));
                }
            }
        }
        Ok(())
    }

    fn call(&mut self, callers: StackId, frame: usize) -> Result<StackId, Error> {
        let unknown = || Error::damaged(FORMAT, N_("a sample refers to a frame that is not there"));
        Ok(self.builder.stack(callers, *self.locations.get(frame).ok_or_else(unknown)?))
    }

    fn add(&mut self, at: f64, amount: f64, stack: StackId) -> Result<(), Error> {
        let mut weight = amount * self.scale;
        if !(0.0..=u64::MAX as f64).contains(&weight) {
            return Err(Error::damaged(FORMAT, N_("a weight is negative or too large")));
        }
        let mut time = 0;
        if let Some(span) = &mut self.span {
            weight = (weight * 1000.0).round() / 1000.0;
            time = nanos(at * self.scale * 1000.0);
            let end = nanos((at * self.scale + weight) * 1000.0);
            **span =
                Some(span.map_or((time, end), |(first, last)| (first.min(time), last.max(end))));
        }
        if weight > 0.0 {
            let sample = Sample { time, thread: self.thread, stack, cpu: UNKNOWN_CPU, weight };
            self.builder.add_sample(self.event, sample);
        }
        self.budget.check_memory(self.builder.sample_count() as u64, self.builder)
    }
}
