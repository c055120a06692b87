//! V8's `.cpuprofile`, from `node --cpu-prof`, Deno or Chrome's tools: a tree of calls, and the
//! node that each sample was in.

use rustc_hash::FxHashMap;
use serde::Deserialize;
use smolder_model::*;

use super::{Sources, file_name, location, mentions, nanos, parse};
use crate::limits::Budget;
use crate::progress::Stage;
use crate::{Error, limits};

const FORMAT: &str = ".cpuprofile";
const ROOT: &str = "(root)";
/// V8 samples by the wall clock, and charges a sleeping event loop to this.
const IDLE: &str = "(idle)";

/// Times are in microseconds.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct File {
    nodes: Vec<Node>,
    start_time: f64,
    end_time: f64,
    samples: Vec<u64>,
    time_deltas: Vec<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    id: u64,
    call_frame: CallFrame,
    #[serde(default)]
    hit_count: u32,
    #[serde(default)]
    children: Vec<u64>,
    /// Some writers give this in place of `children`.
    parent: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CallFrame {
    function_name: String,
    url: String,
    /// Where the function starts, from 0.
    line_number: i64,
}

pub(crate) fn is_cpu_profile(head: &[u8]) -> bool {
    mentions(head, &["\"callFrame\"", "\"timeDeltas\""])
}

pub(crate) fn read(
    bytes: &[u8],
    budget: Budget,
    stage: Stage,
    builder: &mut Builder,
) -> Result<(), Error> {
    let file: File = parse(bytes, FORMAT)?;
    if file.nodes.is_empty() {
        return Err(Error::UnknownFormat);
    }
    stage.report(1, 2)?;
    builder.set_sampler(Sampler::V8);
    let stacks = stacks(&file.nodes, budget, builder)?;
    let process = builder.add_process(Process::default());
    let thread = builder.add_thread(Thread { process, ..Thread::default() });

    let hits = hits(&file);
    let period = match &hits[..] {
        [first, .., last] if last.time > first.time => {
            Some((last.time - first.time) / (hits.len() as Nanos - 1))
        }
        _ => None,
    };
    let period = period.filter(|&period| period > 0);
    let busy = builder.add_event("samples", EventKind::Cpu, Unit::Samples, period);
    let mut idle = None;
    for &Hit { node, time, weight } in &hits {
        let unknown = || Error::damaged(FORMAT, N_("a sample refers to a frame that is not there"));
        let &(stack, is_idle) = stacks.get(&node).ok_or_else(unknown)?;
        let event = if is_idle {
            *idle.get_or_insert_with(|| {
                builder.add_event("idle", EventKind::Other, Unit::Count, None)
            })
        } else {
            busy
        };
        builder.add_sample(event, Sample { time, thread, stack, cpu: UNKNOWN_CPU, weight });
    }
    if has_times(&file) {
        let times = || hits.iter().map(|hit| hit.time);
        let start = times().fold(nanos(file.start_time * 1000.0), Nanos::min);
        builder.set_span(start, times().fold(nanos(file.end_time * 1000.0), Nanos::max));
    }
    Ok(())
}

struct Hit {
    node: u64,
    time: Nanos,
    weight: f64,
}

fn has_times(file: &File) -> bool {
    !file.samples.is_empty() && file.time_deltas.len() >= file.samples.len()
}

/// The list of samples is optional, and each node then has only its count.
fn hits(file: &File) -> Vec<Hit> {
    if !has_times(file) && !file.samples.is_empty() {
        return file.samples.iter().map(|&node| Hit { node, time: 0, weight: 1.0 }).collect();
    }
    if file.samples.is_empty() {
        let nodes = file.nodes.iter().filter(|node| node.hit_count > 0);
        return nodes.map(|it| Hit { node: it.id, time: 0, weight: it.hit_count.into() }).collect();
    }
    let mut micros = file.start_time;
    let hit = |(&node, delta): (&u64, &f64)| {
        micros += delta;
        Hit { node, time: nanos(micros * 1000.0), weight: 1.0 }
    };
    file.samples.iter().zip(&file.time_deltas).map(hit).collect()
}

/// Each node's stack, and whether it is idle. Nodes in a circle get none.
fn stacks(
    nodes: &[Node],
    budget: Budget,
    builder: &mut Builder,
) -> Result<FxHashMap<u64, (StackId, bool)>, Error> {
    let listed = nodes.iter().flat_map(|node| node.children.iter().map(|&child| (child, node.id)));
    let parents = FxHashMap::from_iter(listed);
    let mut children = FxHashMap::<Option<u64>, Vec<&Node>>::default();
    for node in nodes {
        children.entry(node.parent.or(parents.get(&node.id).copied())).or_default().push(node);
    }

    let mut sources = Sources::default();
    let mut locations = FxHashMap::default();
    let mut stacks = FxHashMap::default();
    let mut pending = vec![(None, StackId::EMPTY, 0)];
    while let Some((parent, callers, depth)) = pending.pop() {
        limits::check_depth(depth)?;
        for node in children.remove(&parent).unwrap_or_default() {
            budget.check_memory(stacks.len() as u64, builder)?;
            let name = &node.call_frame.function_name;
            let mut stack = callers;
            if parent.is_some() || name != ROOT {
                let frame = frame(&node.call_frame, &mut sources, builder);
                let location = *locations.entry(frame).or_insert_with(|| location(frame, builder));
                stack = builder.stack(callers, location);
            }
            stacks.insert(node.id, (stack, name == IDLE));
            pending.push((Some(node.id), stack, depth + 1));
        }
    }
    Ok(stacks)
}

/// It gets no line: the file gives that of the function's start, where the time was not spent.
fn frame(call: &CallFrame, sources: &mut Sources, builder: &mut Builder) -> Frame {
    let path = call.url.strip_prefix("file://").unwrap_or(&call.url);
    let line = call.line_number.saturating_add(1);
    let name = match call.function_name.as_str() {
        "" if path.is_empty() => "(anonymous)".into(),
        "" => format!("(anonymous at {}:{line})", file_name(path)),
        name => name.into(),
    };
    let kind = if path.is_empty() { CodeKind::User } else { CodeKind::Jit };
    sources.frame(&name, path, kind, builder)
}
