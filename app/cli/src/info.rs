//! `smolder info`: what a recording holds.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::{Value, json};
use smolder_analysis::{Cancel, Query, Shape, View, Weight, losses, text};
use smolder_model::{Event, LossKind, Snapshot, StackSource};

use crate::table::Column::{Number, Text};
use crate::table::{Table, write_facts};
use crate::{input, json, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// A recording in any format, or - for standard input [default: the latest .smolder file here]
    file: Option<PathBuf>,
    /// Write JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    binaries: input::Binaries,
}

/// A binary with code that has no names.
struct Unnamed<'a> {
    library: &'a str,
    path: &'a str,
    build_id: &'a str,
    advice: &'a str,
    self_share: f64,
    total_share: f64,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let file = input::named_or_latest(args.file.as_deref())?;
    let analysis = input::open_quietly(&file, &args.binaries)?;
    let view = analysis
        .view(&Query { shape: Shape::default(), ..analysis.default_query() }, &Cancel::new())?;
    let unnamed = unnamed(&view);
    let mut out = terminal::stdout();
    if args.json {
        json::write(&mut out, &to_json(&view, &unnamed))?;
    } else {
        write_facts(&mut out, &facts(&view))?;
        write_tables(&mut out, &view, &unnamed)?;
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn unnamed(view: &View) -> Vec<Unnamed<'_>> {
    let profile = view.profile();
    let rows = view.unnamed_code().into_iter().map(|row| {
        let library = row.key.map(|id| profile.libraries[id]).unwrap_or_default();
        Unnamed {
            library: row.key.map_or("[unknown]", |_| &profile.strings[library.name]),
            path: &profile.strings[library.path],
            build_id: &profile.strings[library.build_id],
            advice: profile.advice_text(&library),
            self_share: view.share(row.self_weight),
            total_share: view.share(row.total),
        }
    });
    rows.collect()
}

fn warnings(view: &View) -> Vec<String> {
    let mut warnings = Vec::from_iter(view.profile().warnings.iter().map(ToString::to_string));
    warnings.extend(losses(view.profile(), view.scope()).iter().map(|loss| loss.text()));
    warnings
}

/// As `record` and `report` count them: without waits and other events.
fn cpu_samples(view: &View) -> f64 {
    view.by_cpu().map_or(0.0, |view| view.total())
}

fn weights(profile: &Snapshot) -> Vec<&str> {
    Weight::available(profile).into_iter().map(|weight| weight.name(profile)).collect()
}

fn allocations(profile: &Snapshot) -> u64 {
    profile.tables.heap.iter().map(|event| u64::from(event.count)).sum()
}

fn to_json(view: &View, unnamed: &[Unnamed]) -> Value {
    let profile = view.profile();
    let events = profile.events.entries().map(|(id, event)| {
        json!({
            "name": profile.strings[event.name],
            "samples": profile.samples[id].len(),
            "total": json::number(profile.samples[id].total_weight()),
            "unit": text::unit_name(event.unit),
        })
    });
    let unnamed = unnamed.iter().map(|row| {
        json!({
            "library": row.library,
            "path": row.path,
            "build_id": row.build_id,
            "self_share": row.self_share,
            "total_share": row.total_share,
            "advice": row.advice,
        })
    });
    let details = profile.details.iter();
    let details =
        details.map(|it| json!({"section": it.section, "key": it.key, "value": it.value}));
    json!({
        "samples": profile.sample_count(),
        "cpu_samples": json::number(cpu_samples(view)),
        "lost": profile.tables.lost(LossKind::Samples),
        "duration_s": profile.seconds(profile.end),
        "complete_stacks": view.complete_stacks(),
        "stacks_by_method": {
            "kernel": profile.tables.stacks_from(StackSource::Walk),
            "copy": profile.tables.stacks_from(StackSource::Copy),
            "frame_pointers": profile.tables.stacks_from(StackSource::FramePointers),
        },
        "walks_compared": {
            "same": profile.tables.stacks_from(StackSource::Confirmed),
            "different": profile.tables.stacks_from(StackSource::Disputed),
        },
        "sampler": profile.sampler.name(),
        "events": Vec::from_iter(events),
        "runs": profile.runs().len().max(1),
        "marks": profile.tables.marks.len(),
        "dbus_messages": profile.tables.bus_messages.len(),
        "logs": profile.tables.logs.len(),
        "counters": Vec::from_iter(profile.counters.iter().map(|it| &profile.strings[it.name])),
        "warnings": warnings(view),
        "allocations": allocations(profile),
        "weights": weights(profile),
        "missing_names": Vec::from_iter(unnamed),
        "details": Vec::from_iter(details),
    })
}

fn facts(view: &View) -> Vec<(String, String)> {
    let profile = view.profile();
    let mut facts = vec![("Sampler", profile.sampler.to_string())];
    if profile.duration() > 0 {
        facts.push(("Duration", text::duration(profile.duration())));
    }
    if Weight::available(profile).contains(&Weight::Cpu) {
        facts.push(("Samples", text::count(cpu_samples(view))));
    }
    facts.extend([
        ("Lost samples", text::count(profile.tables.lost(LossKind::Samples) as f64)),
        ("Complete stacks", text::percent(view.complete_stacks())),
        ("Weights", weights(profile).join(", ")),
    ]);
    let stacks = |source| profile.tables.stacks_from(source) as usize;
    let counts = [
        ("Stacks walked in the kernel", stacks(StackSource::Walk)),
        ("Stacks from copies", stacks(StackSource::Copy)),
        ("Stacks by frame pointers", stacks(StackSource::FramePointers)),
        ("Walks unlike their copies", stacks(StackSource::Disputed)),
        ("Runs", profile.runs().len()),
        ("Processes", profile.processes.iter().filter(|process| process.pid != 0).count()),
        ("Allocations", allocations(profile) as usize),
        ("Marks", profile.tables.marks.len()),
        ("Timed calls", profile.tables.calls.len()),
        ("D-Bus messages", profile.tables.bus_messages.len()),
        ("Logs", profile.tables.logs.len()),
        ("Counters", profile.counters.len()),
        ("Wakeups", profile.tables.wakeups.iter().map(|wakeup| wakeup.count as usize).sum()),
    ];
    let counts = counts.into_iter().filter(|count| count.1 > 0);
    facts.extend(counts.map(|(what, count)| (what, text::count(count as f64))));
    facts.into_iter().map(|(key, value)| (key.into(), value)).collect()
}

fn write_tables(out: &mut dyn Write, view: &View, unnamed: &[Unnamed]) -> io::Result<()> {
    let profile = view.profile();
    if !profile.events.is_empty() {
        terminal::write_heading(out, "Events")?;
        let table = Table::new(&[Number("Records"), Number("Total"), Text("Event")]);
        let cells = |(id, event): (_, &Event)| {
            let total = profile.samples[id].total_weight();
            let samples = text::count(profile.samples[id].len() as f64);
            [samples, text::weight(total, event.unit), profile.strings[event.name].into()]
        };
        table.rows(profile.events.entries(), usize::MAX, cells).write(out)?;
    }

    let mut details = Vec::from_iter(&profile.details);
    details.sort_by_key(|detail| &detail.section);
    for section in details.chunk_by(|a, b| a.section == b.section) {
        terminal::write_heading(out, &section[0].section)?;
        let facts = section.iter().map(|detail| (detail.key.clone(), detail.value.clone()));
        write_facts(out, &Vec::from_iter(facts))?;
    }

    if !unnamed.is_empty() {
        terminal::write_heading(out, "Missing names")?;
        let table =
            Table::new(&[Number("Self"), Number("Total"), Text("Binary"), Text("To get them")]);
        let cells = |row: &Unnamed| {
            let shares = [row.self_share, row.total_share].map(text::percent);
            shares.into_iter().chain([row.library.to_owned(), row.advice.to_owned()])
        };
        table.rows(unnamed, usize::MAX, cells).uncut().write(out)?;
    }

    let warnings = warnings(view);
    if !warnings.is_empty() {
        terminal::write_heading(out, "Warnings")?;
    }
    warnings.iter().try_for_each(|warning| terminal::write_paragraph(out, "• ", warning))
}
