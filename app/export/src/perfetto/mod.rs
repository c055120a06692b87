//! Perfetto's trace, with samples, thread states, marks, logs, D-Bus calls and counters.

mod samples;
mod schema;
mod trace;

use std::io::{self, BufWriter, Write};
use std::ops::Range;

use smolder_analysis::View;
use smolder_analysis::activity::Delivery;
use smolder_model::{BusMessageKind, Nanos, Severity};

use crate::bounded::{self, Bounded};
use schema::{Annotation, Counter, Track, TrackEvent, event_type};
use trace::Trace;

/// Writes the protocol buffer that <https://ui.perfetto.dev> and the trace processor load.
pub fn write(view: &View, output: impl Write) -> io::Result<()> {
    bounded::check_stacks(view.profile(), view.stacks())?;
    let mut output = BufWriter::new(Bounded::new(view.profile(), output));
    let mut trace = Trace::new(view.profile(), &mut output)?;
    samples::write(view, &mut trace)?;
    write_thread_states(view, &mut trace)?;
    write_marks_and_logs(view, &mut trace)?;
    write_messages(view, &mut trace)?;
    write_counters(view, &mut trace)?;
    output.flush()
}

/// Leaves out the `details` that are empty.
fn event(track: u64, category: &str, name: &str, details: &[(&str, &str)]) -> TrackEvent {
    let details = details.iter().filter(|(_, value)| !value.is_empty());
    let annotations =
        details.map(|&(name, value)| Annotation { name: name.into(), value: value.into() });
    TrackEvent {
        track,
        categories: vec![category.into()],
        name: name.into(),
        annotations: annotations.collect(),
        ..TrackEvent::default()
    }
}

fn write_thread_states(view: &View, trace: &mut Trace) -> io::Result<()> {
    let scope = view.scope();
    let mut threads = Vec::from_iter(view.analysis().time_splits(scope).iter().map(|it| it.0));
    // The rows before and after an `exec` share a track, and must follow each other on it.
    threads.sort_by_key(|&thread| (view.profile().threads[thread].start, thread));
    for thread in threads {
        let track = trace.thread(thread)?.track;
        for state in view.analysis().thread_states(thread) {
            for selected in scope.ranges_within(state.span.clone()) {
                let span = state.span.start.max(selected.start)..state.span.end.min(selected.end);
                trace.add_slice(span, event(track, "state", state.state.title(), &[]))?;
            }
        }
    }
    Ok(())
}

fn write_marks_and_logs<'a>(view: &'a View, trace: &mut Trace<'a>) -> io::Result<()> {
    let profile = view.profile();
    let strings = &profile.strings;
    let activity = view.analysis().activity();
    for index in activity.marks(view.scope(), "") {
        let mark = &profile.tables.marks[index as usize];
        let span = mark.time..mark.time.saturating_add(mark.duration);
        let group = Some(&strings[mark.group]).filter(|it| !it.is_empty()).unwrap_or("Marks");
        let track = trace.lane(mark.pid, group, &span)?;
        let details = [("message", &strings[mark.message])];
        trace.add_slice(span, event(track, "mark", &strings[mark.name], &details))?;
    }
    for index in activity.logs(view.scope(), Severity::Debug, "") {
        let log = &profile.tables.logs[index as usize];
        let span = log.time..log.time;
        let track = trace.lane(log.pid, "Logs", &span)?;
        let details = [("domain", &strings[log.domain])];
        trace.add_slice(span, event(track, "log", &strings[log.message], &details))?;
    }
    Ok(())
}

fn write_messages(view: &View, trace: &mut Trace) -> io::Result<()> {
    let activity = view.analysis().activity();
    let strings = &view.profile().strings;
    for index in activity.messages(view.scope(), "") {
        let delivery = activity.delivery(index);
        let Delivery { message, sender, destination, .. } = delivery;
        let name = activity.method_name(message.interface, message.member);
        let latency = delivery.latency_text(smolder_analysis::text::duration).unwrap_or_default();
        let details = [
            ("sender", activity.peer_name(sender, message.time)),
            ("destination", activity.peer_name(destination, message.time)),
            ("path", &strings[message.path]),
            ("latency", &latency),
            ("error", delivery.error().map_or("", |error| &strings[error.error_name])),
        ];
        let mut add = |pid, lane, span: Range<Nanos>, flows, ending_flows| {
            let event = event(trace.lane(pid, lane, &span)?, "dbus", &name, &details);
            trace.add_slice(span, TrackEvent { flows, ending_flows, ..event })
        };
        let moment = message.time..message.time;
        match (message.kind, delivery.span()) {
            // One flow leads from the call through the process that served it to the reply.
            (BusMessageKind::MethodCall, Some(span)) => {
                let flow = || vec![u64::from(index) + 1];
                let served = message.time.min(span.end)..span.end;
                add(sender.pid, "D-Bus calls", span.clone(), flow(), Vec::new())?;
                add(destination.pid, "D-Bus calls served", served, flow(), Vec::new())?;
                add(sender.pid, "D-Bus replies", span.end..span.end, Vec::new(), flow())?;
            }
            (BusMessageKind::MethodCall, None) => {
                add(sender.pid, "D-Bus calls", moment, Vec::new(), Vec::new())?;
            }
            (BusMessageKind::Signal, _) => {
                add(sender.pid, "D-Bus signals", moment, Vec::new(), Vec::new())?;
            }
            (BusMessageKind::MethodReturn | BusMessageKind::Error, _) => {}
        }
    }
    Ok(())
}

fn write_counters(view: &View, trace: &mut Trace) -> io::Result<()> {
    let profile = view.profile();
    let activity = view.analysis().activity();
    for id in activity.counters(view.scope()) {
        let counter = &profile.counters[id];
        let [category, name, unit] =
            [counter.category, counter.name, counter.unit].map(|text| &profile.strings[text]);
        let parent = trace.process(counter.pid)?;
        let track = trace.add_track(Track {
            parent,
            name: format!("{category}: {name}"),
            counter: Some(Counter { unit: unit.into() }),
            ..Track::default()
        })?;
        for point in activity.counter_points(view.scope(), id) {
            let value = Some(point.value);
            let event =
                TrackEvent { kind: event_type::COUNTER, track, value, ..TrackEvent::default() };
            trace.add_event(point.time, event)?;
        }
    }
    Ok(())
}
