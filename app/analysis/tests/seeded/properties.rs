//! Random profiles under random queries, against a recount of one sample at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use fastrand::Rng;
use smolder_analysis::*;
use smolder_model::*;

use crate::made::{Maker, view};

const FUNCTIONS: u32 = 7;
const SPAN_MICROS: i64 = 1000;

pub fn random_profile(random: &mut Rng) -> Analysis {
    let mut maker = Maker::with_period(100_000);
    ["app", "tool", "tool"]
        .into_iter()
        .zip(101..)
        .for_each(|(name, pid)| maker.add_process(name, pid));
    let worker = maker.builder.string("worker");
    for process in [ProcessId(0), ProcessId(2)] {
        maker.builder.add_thread(Thread { process, tid: 200, name: worker, ..Thread::default() });
    }
    maker.stack("a;b;c;libx.so!d;libx.so!e;[kernel]!f;g");
    let builder = &mut maker.builder;
    let file = builder.string("app.c");
    for address in 1..12 {
        let frame = |_| Frame {
            function: FunctionId(random.u32(..FUNCTIONS)),
            file,
            line: random.u32(..4),
        };
        let frames: Vec<_> = (0..1 + address % 3).map(frame).collect();
        let location = builder.add_location(None, address);
        builder.name_location(location, &frames);
    }
    let mut stacks = vec![StackId::EMPTY];
    for _ in 0..60 {
        let location = LocationId(random.u32(..builder.definitions().locations.len() as u32));
        stacks.push(builder.stack(stacks[random.usize(stacks.len() / 3..stacks.len())], location));
    }

    let blocked = builder.add_event("blocked", EventKind::Blocked, Unit::Microseconds, None);
    // A snapshot closes a block. Blocks are apart in time or overlap, with equal weights or not.
    let mut blocks = Accumulator::default();
    let (is_in_order, heaviest) = (random.bool(), random.choice([1, 3]).unwrap());
    for number in 0..150 {
        let (event, weight) = if random.bool() {
            (maker.cpu, random.u8(1..=heaviest))
        } else {
            (blocked, random.u8(1..))
        };
        let (thread, stack) = (ThreadId(random.u32(..6)), stacks[random.usize(..stacks.len())]);
        let micros =
            if is_in_order { number * SPAN_MICROS / 150 } else { random.i64(0..SPAN_MICROS) };
        let time = micros * 1000;
        builder.add_sample(event, Sample { time, thread, stack, cpu: 0, weight: weight.into() });
        if [80, 125, 143].contains(&number) && random.u8(..4) > 0 {
            blocks.append(builder.seal()).unwrap();
            blocks.snapshot();
        }
    }
    for span in (0..4).map(|_| random_span(random)) {
        builder.add(Mark {
            time: span.start,
            duration: span.end - span.start,
            name: worker,
            ..Mark::default()
        });
    }
    blocks.append(builder.seal()).unwrap();
    Analysis::new(std::sync::Arc::new(blocks.finish()))
}

fn random_span(random: &mut Rng) -> Range<Nanos> {
    let start = random.i64(0..SPAN_MICROS);
    start * 1000..(start + random.i64(0..SPAN_MICROS / 2)) * 1000
}

fn sometimes<T>(random: &mut Rng, make: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    (random.u8(..4) == 0).then(|| make(random))
}

fn several<T>(random: &mut Rng, make: impl Fn(&mut Rng) -> T) -> Option<Vec<T>> {
    sometimes(random, |random| (0..random.u8(..4)).map(|_| make(random)).collect())
}

pub fn random_query(random: &mut Rng, profile: &Snapshot) -> Query {
    let code = |random: &mut Rng| match random.bool() {
        true => Code::Function(FunctionId(random.u32(..FUNCTIONS))),
        false => Code::Library(LibraryId(random.u32(..3))),
    };
    let split = |random: &mut Rng| [Split::Merged, Split::ByName, Split::ById][random.usize(..3)];
    let marks = [Marks::One(1), Marks::Named(profile.tables.marks[0].name)];
    Query {
        selection: Selection {
            time: several(random, random_span),
            processes: several(random, |random| ProcessId(random.u32(..4))),
            threads: several(random, |random| ThreadId(random.u32(..6))),
            marks: sometimes(random, |random| marks[random.usize(..2)]),
            call: None,
        },
        weight: [Weight::Cpu, Weight::OffCpu, Weight::Wall][random.usize(..3)],
        shape: Shape {
            processes: split(random),
            threads: split(random),
            focus: several(random, code).unwrap_or_default(),
            root: sometimes(random, code),
            hide: several(random, code).unwrap_or_default(),
            hide_system: random.u8(..4) == 0,
            hide_idle: false,
            collapse_recursion: random.bool(),
            inlined: random.bool(),
            ..Shape::default()
        },
    }
}

fn each_view(mut check: impl FnMut(&View)) {
    let mut filled = 0;
    for seed in 0..30 {
        let mut random = Rng::with_seed(seed);
        let analysis = random_profile(&mut random);
        for _ in 0..12 {
            let view = view(&analysis, &random_query(&mut random, analysis.profile()));
            filled += usize::from(!view.is_empty());
            check(&view);
        }
    }
    assert!(filled > 150, "only {filled} queries select anything");
}

fn is_selected(profile: &Snapshot, selection: &Selection, time: Nanos) -> bool {
    let in_mark = |mark: &Mark| (mark.time..mark.time + mark.duration).contains(&time);
    selection.time.as_ref().is_none_or(|ranges| ranges.iter().any(|range| range.contains(&time)))
        && match selection.marks {
            Some(Marks::One(index)) => in_mark(&profile.tables.marks[index]),
            Some(Marks::Named(_)) => profile.tables.marks.iter().any(in_mark),
            Some(Marks::Call(_) | Marks::Calls { .. }) => unreachable!("no calls are made"),
            None => true,
        }
}

fn naive_frames(profile: &Snapshot, shape: &Shape, stack: StackId) -> Option<Vec<Frame>> {
    let is = |code: &Code, frame: &Frame| match *code {
        Code::Library(library) => profile.functions[frame.function].library == Some(library),
        _ => *code == Code::Function(frame.function),
    };
    let locations: Vec<_> = profile.walk(stack).collect();
    let all: Vec<_> =
        locations.iter().rev().flat_map(|&it| profile.frames(it).iter().enumerate()).collect();
    if !shape.focus.iter().all(|code| all.iter().any(|it| is(code, it.1))) {
        return None;
    }
    let start =
        shape.root.as_ref().map_or(Some(0), |code| all.iter().position(|it| is(code, it.1)))?;
    let mut frames: Vec<Frame> = Vec::new();
    for &(depth, frame) in &all[start..] {
        let is_system = ["d", "e", "f"].contains(&profile.function_name(frame.function));
        let is_hidden =
            shape.hide.iter().any(|code| is(code, frame)) || (shape.hide_system && is_system);
        if !is_hidden && (shape.inlined || depth == 0) {
            let outer = frames.iter().position(|it| it.function == frame.function);
            frames.truncate(outer.filter(|_| shape.collapse_recursion).unwrap_or(usize::MAX));
            frames.push(*frame);
        }
    }
    Some(frames)
}

/// The thread, frames and weight of each sample that counts.
fn recount(view: &View) -> Vec<(ThreadId, Vec<Frame>, f64)> {
    recount_kinds(view, &[EventKind::Cpu, EventKind::Blocked])
}

fn recount_kinds(view: &View, kinds: &[EventKind]) -> Vec<(ThreadId, Vec<Frame>, f64)> {
    let (profile, Query { selection, weight, shape }) = (view.profile(), view.query());
    let samples = profile
        .events
        .entries()
        .flat_map(|(id, event)| profile.samples[id].iter().map(|it| (event.kind, it)));
    let count = |(kind, sample): (EventKind, Sample)| {
        let micros = (0..sample.weight as i64).map(|micro| sample.time + micro * 1000);
        let now = f64::from(is_selected(profile, selection, sample.time));
        let weight = match (kind, weight) {
            (EventKind::Cpu, Weight::Cpu) => sample.weight * now,
            (EventKind::Cpu, Weight::Wall) => sample.weight * 100.0 * now,
            (EventKind::Cpu, _) | (_, Weight::Cpu) => 0.0,
            _ => micros.filter(|&time| is_selected(profile, selection, time)).count() as f64,
        };
        let process = profile.threads[sample.thread].process;
        let is_chosen = selection.threads.as_ref().is_none_or(|it| it.contains(&sample.thread))
            && selection.processes.as_ref().is_none_or(|it| it.contains(&process));
        (is_chosen && weight > 0.0).then_some((
            sample.thread,
            naive_frames(profile, shape, sample.stack)?,
            weight,
        ))
    };
    samples.filter(|(kind, _)| kinds.contains(kind)).filter_map(count).collect()
}

pub fn sums<K: Ord>(pairs: impl IntoIterator<Item = (K, f64)>) -> BTreeMap<K, f64> {
    let mut sums = BTreeMap::new();
    pairs.into_iter().for_each(|(key, weight)| *sums.entry(key).or_default() += weight);
    sums.retain(|_, weight| *weight != 0.0);
    sums
}

/// Counts each sample once for each distinct key that it has.
fn once_each<K: Ord>(
    samples: &[(ThreadId, Vec<Frame>, f64)],
    keys: impl Fn(&[Frame]) -> Vec<K>,
) -> BTreeMap<K, f64> {
    sums(
        samples
            .iter()
            .flat_map(|it| BTreeSet::from_iter(keys(&it.1)).into_iter().map(|key| (key, it.2))),
    )
}

#[test]
fn tables_equal_a_recount() {
    each_view(|view| {
        let (samples, rows) = (recount(view), view.functions());
        assert_eq!(view.total(), samples.iter().map(|it| it.2).sum::<f64>(), "{:?}", view.query());
        let functions = |frames: &[Frame]| Vec::from_iter(frames.iter().map(|it| it.function));
        assert_eq!(
            sums(rows.iter().map(|it| (it.function, it.total))),
            once_each(&samples, functions)
        );
        let leaf = |frames: &[Frame]| Vec::from_iter(functions(frames).pop());
        let own = |frames: &[Frame]| {
            let libraries = ["app", "libx.so", "[kernel]"];
            let rank =
                |&id: &FunctionId| libraries.iter().position(|it| *it == view.library_name(id));
            Vec::from_iter(functions(frames).into_iter().rev().min_by_key(rank))
        };
        let running = once_each(&recount_kinds(view, &[EventKind::Cpu]), leaf);
        let waiting = once_each(&recount_kinds(view, &[EventKind::Blocked]), own);
        let selves = sums(running.into_iter().chain(waiting));
        assert_eq!(sums(rows.iter().map(|it| (it.function, it.self_weight))), selves);

        let libraries = |frames: &[Frame]| {
            frames.iter().map(|it| view.profile().functions[it.function].library).collect()
        };
        assert_eq!(
            sums(view.libraries().iter().map(|it| (it.key, it.total))),
            once_each(&samples, libraries)
        );
        assert_eq!(
            sums(view.threads().iter().map(|it| (it.key, it.total))),
            sums(samples.iter().map(|it| (it.0, it.2)))
        );
        assert_eq!(view.categories().iter().map(|it| it.self_weight).sum::<f64>(), view.total());

        let lines =
            |frames: &[Frame]| frames.iter().map(|it| it.line).filter(|&line| line != 0).collect();
        let rows = view.lines(None, &Cancel::new()).unwrap();
        assert_eq!(sums(rows.iter().map(|it| (it.key.line, it.total))), once_each(&samples, lines));
        let last_line = |frames: &[Frame]| lines(&frames[frames.len().saturating_sub(1)..]);
        assert_eq!(
            sums(rows.iter().map(|it| (it.key.line, it.self_weight))),
            once_each(&samples, last_line)
        );
    });
}

#[test]
fn calls_searches_and_samples_equal_a_recount() {
    each_view(|view| {
        let (samples, subject) = (recount(view), FunctionId(1));
        for (rows, [own, other]) in
            [(view.callers(subject), [1, 0]), (view.callees(subject), [0, 1])]
        {
            let neighbors = |frames: &[Frame]| {
                frames
                    .windows(2)
                    .filter(|call| call[own].function == subject)
                    .map(|call| call[other].function)
                    .collect()
            };
            assert_eq!(
                sums(rows.iter().map(|it| (it.function, it.weight))),
                once_each(&samples, neighbors)
            );
        }
        let matched =
            samples.iter().filter(|it| it.1.iter().any(|frame| frame.function <= subject));
        assert_eq!(view.search("^[AB]|^[ab]").unwrap().weight, matched.map(|it| it.2).sum::<f64>());

        let listed: Vec<_> = view.samples().iter().map(|it| it.sample).collect();
        assert!(listed.is_sorted_by_key(|sample| sample.time));
        assert_eq!(listed.len(), samples.len());
        assert_eq!(listed.iter().map(|it| it.weight).sum::<f64>(), view.total());
    });
}

/// The weight that ends at each node, by the names from the top of the call stack down.
pub fn leaves(tree: &CallTree) -> BTreeMap<Vec<String>, f64> {
    let (mut pending, mut ends) = (vec![tree.node(NodeId::ROOT)], Vec::new());
    while let Some(node) = pending.pop() {
        let children = tree.children(node.id);
        assert_eq!(node.has_children, !children.is_empty());
        assert!(children.is_sorted_by(|a, b| a.total >= b.total));
        let rest = node.total - children.iter().map(|child| child.total).sum::<f64>();
        let mut names: Vec<String> =
            tree.path(node.id).iter().map(|it| tree.view().name(it.label).into()).collect();
        match tree.direction() {
            Direction::TopDown => {
                assert_eq!(rest, node.self_weight, "children sum to their parent")
            }
            Direction::BottomUp => names.reverse(),
        }
        ends.push((names, rest));
        pending.extend(children);
    }
    sums(ends)
}

#[test]
fn both_trees_hold_exactly_the_recounted_stacks() {
    each_view(|view| {
        let (profile, shape) = (view.profile(), &view.query().shape);
        let expected = sums(recount(view).into_iter().map(|(thread, frames, weight)| {
            let tasks = [
                (shape.processes, Label::Process(profile.threads[thread].process)),
                (shape.threads, Label::Thread(thread)),
            ];
            let tasks = tasks.into_iter().filter(|task| task.0 != Split::Merged).map(|task| task.1);
            let labels = tasks.chain(frames.iter().map(|frame| Label::Function(frame.function)));
            (labels.map(|label| view.name(label).into()).collect::<Vec<String>>(), weight)
        }));
        assert_eq!(leaves(&view.tree(Direction::TopDown)), expected);
        assert_eq!(leaves(&view.tree(Direction::BottomUp)), expected);

        let mut paths = Vec::new();
        let visited = view.for_each_path(|labels, weight| {
            paths.push((labels.iter().map(|it| view.name(it.0).into()).collect(), weight));
            Ok::<(), ()>(())
        });
        assert_eq!((visited, sums(paths)), (Ok(()), expected));
    });
}

#[test]
fn a_timeline_bucket_equals_selecting_its_time() {
    each_view(|view| {
        let mut query = view.query().clone();
        query.selection.marks = None;
        let lanes = view.timeline(Lanes::Threads, 2);
        let of_function = view.timeline_of(&Code::Function(FunctionId(0))).unwrap();
        for bucket in 0..4 {
            let start = 100_000 + bucket as i64 * 250_000;
            query.selection.time = Some(Vec::from_iter(Some(start..start + 250_000)));
            let selected = crate::made::view(view.analysis(), &query);
            let weight = |lane: &Lane| lane.buckets(100_000..1_100_000, 4)[bucket];
            assert_eq!(lanes.iter().map(weight).sum::<f64>(), selected.total());
            assert_eq!(weight(&of_function), selected.search("^a$").unwrap().weight);
        }
    });
}

#[test]
fn depth_needs_no_recursion() {
    let view = Maker::new().run(&["f;g"; 20_000].join(";"), 1).view();
    assert_eq!(Vec::from_iter(view.functions().iter().map(|row| row.total)), [1.0, 1.0]);
    for direction in [Direction::TopDown, Direction::BottomUp] {
        assert_eq!(view.tree(direction).flame(NodeId::ROOT, 0.1).len(), 40_002);
    }
}

#[test]
fn tables_that_are_summed_in_parallel_are_exact() {
    let mut maker = Maker::new();
    let callers = [maker.stack("main;f;main"), maker.stack("main;g")];
    let leaves = Vec::from_iter((0..300).map(|it| maker.stack(&format!("leaf{it}"))));
    let locations =
        Vec::from_iter(leaves.iter().map(|&it| maker.builder.definitions().stacks[it].location));
    for (caller, &middle) in
        callers.into_iter().flat_map(|it| locations[..150].iter().map(move |at| (it, at)))
    {
        let middle = maker.builder.stack(caller, middle);
        for &leaf in &locations {
            let stack = maker.builder.stack(middle, leaf);
            maker.sample(maker.cpu, stack, 1.0);
        }
    }
    let rows = maker.view().functions();
    let total =
        |function| rows.iter().find(|row| row.function == FunctionId(function)).unwrap().total;
    // `main`, `f`, `g`, and `leaf0`, which is a leaf 300 times and a caller 600, two of them both.
    assert_eq!([0, 1, 2, 3].map(total), [90_000.0, 45_000.0, 45_000.0, 898.0]);
}

#[test]
fn cancelled_work_is_not_cached() {
    let (analysis, cancel) = (Maker::new().run("main", 3).analysis(), Cancel::new());
    cancel.cancel();
    assert_eq!(analysis.view(&Query::default(), &cancel).err(), Some(Error::Cancelled));
    assert_eq!(view(&analysis, &Query::default()).total(), 3.0);
}
