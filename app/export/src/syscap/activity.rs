//! Writes the frames that have no stack.

use std::io::{self, Write};

use smolder_analysis::View;
use smolder_model::*;
use smolder_sysprof_capture::Encoder;
use smolder_sysprof_capture::conventions::SCHEDULER_GROUP;
use smolder_sysprof_capture::conventions::{BUS_BOUNDS, LOST_SAMPLES};
use smolder_sysprof_capture::dbus;
use smolder_sysprof_capture::{LOG_LEVELS, code};

const MAX_MESSAGE_BYTES: usize = 65_492;
const COUNTERS_PER_GROUP: usize = 8;
/// What is left for a device in a counter's name of 31 bytes.
const DISK_NAME_BYTES: usize = 12;
const INTERFACE_NAME_BYTES: usize = 16;

fn stored_pid(pid: i32) -> i32 {
    if pid > 0 { pid } else { -1 }
}

pub(super) fn write_timeline(view: &View, encoder: &mut Encoder<impl Write>) -> io::Result<()> {
    let profile = view.profile();
    let scope = view.scope();
    let text = |id| &profile.strings[id];
    for mark in profile
        .tables
        .marks
        .iter()
        .filter(|it| scope.has_pid(it.pid) && scope.overlaps(it.time, it.duration))
    {
        encoder
            .begin(code::MARK, mark.time, stored_pid(mark.pid), -1)
            .put(mark.duration.to_le_bytes());
        encoder
            .text_field(text(mark.group), 24)
            .text_field(text(mark.name), 40)
            .text(text(mark.message))
            .end()?;
    }
    for run in profile
        .tables
        .runs
        .iter()
        .filter(|it| scope.has_thread(it.thread) && scope.overlaps(it.time, it.duration))
    {
        let Thread { tid, name, .. } = profile.threads[run.thread];
        encoder.begin(code::MARK, run.time, tid, run.cpu as i16).put(run.duration.to_le_bytes());
        encoder
            .text_field(SCHEDULER_GROUP, 24)
            .text_field(&format!("CPU {}", run.cpu), 40)
            .text(text(name))
            .end()?;
    }
    for log in
        profile.tables.logs.iter().filter(|it| scope.has_pid(it.pid) && scope.contains(it.time))
    {
        let level = LOG_LEVELS.iter().find(|row| row.1 == log.severity).map_or(0, |row| row.0);
        encoder.begin(code::LOG, log.time, stored_pid(log.pid), -1).put(level.to_le_bytes()).pad(6);
        encoder.text_field(text(log.domain), 32).text(text(log.message)).end()?;
    }
    write_counters(view, encoder)
}

fn write_counters(view: &View, encoder: &mut Encoder<impl Write>) -> io::Result<()> {
    let profile = view.profile();
    let scope = view.scope();

    for (id, counter) in
        profile.counters.entries().filter(|(_, it)| it.pid == 0 || scope.has_pid(it.pid))
    {
        let [category, name, description] =
            [counter.category, counter.name, counter.description].map(|id| &profile.strings[id]);
        let (category, name) = sysprof_name(category, name);
        // Sysprof would give it an empty track.
        let is_unused = counter.pid == 0 && profile.points(id).is_empty();
        if (category, &*name) != LOST_SAMPLES && !is_unused {
            let points: Vec<_> =
                profile.points(id).iter().copied().filter(|it| scope.contains(it.time)).collect();

            write_counter(
                encoder,
                (counter.pid, profile.start),
                [category, &name, description],
                &points,
            )?;
        }
    }
    let losses = profile.tables.losses.iter().filter(|loss| loss.kind == LossKind::Samples);
    let totals = losses.scan(0.0, |total, loss| {
        *total += loss.count as f64;
        Some(CounterPoint { counter: Default::default(), time: loss.time, value: *total })
    });
    match &totals.collect::<Vec<_>>()[..] {
        [] => Ok(()),
        totals => {
            write_counter(encoder, (0, profile.start), [LOST_SAMPLES.0, LOST_SAMPLES.1, ""], totals)
        }
    }
}

/// Sysprof picks the counters for its own tracks by name.
fn sysprof_name<'a>(category: &'a str, name: &str) -> (&'a str, String) {
    match (category, name) {
        ("CPU", "CPU use") => ("CPU Percent", "Combined".into()),
        ("CPU", _) if let Some(cpu) = name.strip_suffix(" use") => {
            ("CPU Percent", format!("Total {cpu}"))
        }
        ("Memory", "Memory used") => (category, "Used".into()),
        ("Disk", _) if let Some(disk) = name.strip_suffix(" reads") => {
            (category, rate_name("Total Reads", disk, DISK_NAME_BYTES))
        }
        ("Disk", _) if let Some(disk) = name.strip_suffix(" writes") => {
            (category, rate_name("Total Writes", disk, DISK_NAME_BYTES))
        }
        ("Network", _) if let Some(interface) = name.strip_suffix(" received") => {
            (category, rate_name("RX Bytes", interface, INTERFACE_NAME_BYTES))
        }
        ("Network", _) if let Some(interface) = name.strip_suffix(" sent") => {
            (category, rate_name("TX Bytes", interface, INTERFACE_NAME_BYTES))
        }
        _ => (category, name.into()),
    }
}

/// Sysprof pairs these by what is in the brackets. Its own hold operations or running totals, so
/// ours name their unit.
fn rate_name(prefix: &str, device: &str, room: usize) -> String {
    let device = if ["Disk", "Network"].contains(&device) { "all" } else { device };
    format!("{prefix} (B/s {})", &device[..device.floor_char_boundary(room)])
}

fn write_counter(
    encoder: &mut Encoder<impl Write>,
    (pid, defined): (i32, Nanos),
    [category, name, description]: [&str; 3],
    points: &[CounterPoint],
) -> io::Result<()> {
    encoder.counters += 1;
    let id = encoder.counters;
    let is_float =
        category.starts_with("CPU ") || points.iter().any(|it| it.value != it.value as i64 as f64);
    encoder
        .begin(code::COUNTER_DEFINITIONS, defined, stored_pid(pid), -1)
        .put(1_u16.to_le_bytes())
        .pad(6);
    encoder.text_field(category, 32).text_field(name, 32).text_field(description, 52);
    encoder.put((id | u32::from(is_float) << 24).to_le_bytes()).pad(8).end()?;
    for &CounterPoint { time, value, .. } in points {
        let bits = if is_float { value.to_le_bytes() } else { (value as i64).to_le_bytes() };
        encoder
            .begin(code::COUNTER_VALUES, time, stored_pid(pid), -1)
            .put(1_u16.to_le_bytes())
            .pad(6);
        let unused = COUNTERS_PER_GROUP - 1;
        encoder.put(id.to_le_bytes()).pad(unused * 4).put(bits).pad(unused * 8).end()?;
    }
    Ok(())
}

pub(super) fn write_bus_messages(view: &View, encoder: &mut Encoder<impl Write>) -> io::Result<()> {
    for message in
        view.profile().tables.bus_messages.iter().filter(|it| view.scope().contains(it.time))
    {
        const TOO_LARGE: u16 = 1 << 2;
        let mut bits: u16 = match message.bus {
            Bus::Other => 0,
            Bus::System => 1,
            Bus::Session => 2,
        };
        let mut bytes = dbus::encode_header(message, &view.profile().strings);
        if bytes.len() > MAX_MESSAGE_BYTES {
            bits |= TOO_LARGE;
            bytes.clear();
        }
        if message.slack > 0 {
            let earliest = message.time.saturating_sub(message.slack);
            encoder.begin(code::MARK, earliest, -1, -1).put(message.slack.to_le_bytes());
            encoder.text_field(BUS_BOUNDS.0, 24).text_field(BUS_BOUNDS.1, 40);
            encoder.text(&view.profile().strings[message.member]).end()?;
        }
        encoder.begin(code::BUS_MESSAGE, message.time, -1, -1).put(bits.to_le_bytes());
        encoder.put((bytes.len() as u16).to_le_bytes()).put(bytes).end()?;
    }
    Ok(())
}
