//! Flame charts, against one that is painted a microsecond at a time.

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;
use smolder_analysis::*;
use smolder_model::*;

use crate::made::{MILLI, Maker, view};
use crate::properties::{random_profile, random_query};

/// That of a random profile, in microseconds.
const PERIOD: i64 = 100;
const MICROS: usize = 1500;

#[derive(Clone, PartialEq)]
struct Doing {
    labels: Vec<Label>,
    is_waiting: bool,
}

/// What each thread did in each microsecond.
fn painted(analysis: &Analysis, query: &Query) -> BTreeMap<ThreadId, Vec<Option<Doing>>> {
    let mut query = query.clone();
    query.selection.time = None;
    query.selection.marks = None;
    if query.weight == Weight::Cpu {
        query.weight = Weight::Wall;
    }
    let view = view(analysis, &query);
    let mut samples: BTreeMap<ThreadId, Vec<(Range<i64>, Doing)>> = BTreeMap::new();
    for SelectedSample { event, sample } in view.samples().iter() {
        let labels = view.labels(sample.stack).iter().map(|it| it.0).collect();
        let is_waiting = view.profile().events[event.unwrap()].is_wait();
        let start = sample.time / 1000;
        assert!(is_waiting || sample.weight as i64 % PERIOD == 0);
        let time = start..start + sample.weight as i64;
        samples.entry(sample.thread).or_default().push((time, Doing { labels, is_waiting }));
    }
    samples.into_iter().map(|(thread, samples)| (thread, paint(&samples))).collect()
}

fn paint(samples: &[(Range<i64>, Doing)]) -> Vec<Option<Doing>> {
    let mut micros = vec![None; MICROS];
    for (index, (time, doing)) in samples.iter().enumerate() {
        let length = time.end - time.start;
        let mut painted = time.clone();
        let slack = if doing.is_waiting { 2 } else { length / 2 };
        if let Some((next, _)) = samples.get(index + 1).filter(|it| it.0.start <= time.end + slack)
        {
            painted.end = next.start;
        }
        if let Some((wait, before)) = samples[..index].last()
            && before.is_waiting
            && !doing.is_waiting
            && (3..=length).contains(&(time.start - wait.end))
        {
            painted.start = wait.end;
        }
        micros[painted.start as usize..painted.end as usize].fill(Some(doing.clone()));
    }
    // What two waits share goes on between them, since a random profile is shorter than a long run.
    for gap in runs(&Vec::from_iter(micros.iter().map(|doing| doing.is_none().then_some(())))) {
        let wait = |micro: usize| micros.get(micro)?.clone().filter(|it| it.is_waiting);
        let Some((one, other)) = gap.start.checked_sub(1).and_then(wait).zip(wait(gap.end)) else {
            continue;
        };
        let shared = one.labels.iter().zip(&other.labels).take_while(|(a, b)| a == b);
        let labels = Vec::from_iter(shared.map(|(&label, _)| label));
        micros[gap].fill((!labels.is_empty()).then_some(Doing { labels, is_waiting: false }));
    }
    micros
}

/// The microsecond that each column shows.
fn shown(micros: &[Option<Doing>], span: &Range<Nanos>, columns: i64) -> Vec<Option<usize>> {
    let length = span.end - span.start;
    let edge = |column| (span.start * columns / length + column) * length / columns;
    let pick = |column| {
        let first = edge(column);
        let last = edge(column + 1) - 1;
        let candidates = [(first + last) / 2000].into_iter().chain(first / 1000..=last / 1000);
        candidates
            .map(|micro| micro as usize)
            .find(|&it| micros.get(it).is_some_and(Option::is_some))
    };
    (0..columns).map(pick).collect()
}

/// The runs of neighbouring columns that have the same key.
fn runs<Key: PartialEq>(keys: &[Option<Key>]) -> Vec<Range<usize>> {
    let mut runs = Vec::new();
    let mut start = 0;
    for run in keys.chunk_by(|a, b| a == b) {
        runs.extend(run[0].is_some().then_some(start..start + run.len()));
        start += run.len();
    }
    runs
}

/// Returns how many frames it checked.
fn check(
    chart: &FlameChart,
    thread: &ChartThread,
    micros: &[Option<Doing>],
    random: &mut Rng,
) -> usize {
    let start = random.i64(0..900_000);
    let span = start..start + random.i64(1000..1_200_000);
    let columns = random.choice([3, 40, 700]).unwrap();
    let depths = random.usize(..3)..random.usize(3..12);
    let layout = chart.layout(thread, span.clone(), columns, depths.clone());
    let shown = shown(micros, &span, columns as i64);

    let wait = |micro: &Option<usize>| micros[(*micro)?].as_ref().filter(|it| it.is_waiting);
    let waits = Vec::from_iter(layout.waits.iter().map(|wait| wait.columns.clone()));
    assert_eq!(waits, runs(&Vec::from_iter(shown.iter().map(wait))));

    for (depth, frames) in depths.zip(&layout.frames) {
        let path = |micro: usize| micros.get(micro)?.as_ref()?.labels.get(..=depth);
        let expected = runs(&Vec::from_iter(shown.iter().map(|micro| path((*micro)?))));
        assert_eq!(Vec::from_iter(frames.iter().map(|it| it.columns.clone())), expected);
        for frame in frames {
            let first = shown[frame.columns.start].unwrap();
            let last = shown[frame.columns.end - 1].unwrap();
            assert_eq!(frame.content, path(first).unwrap()[depth]);
            let goes_on = |micro: &usize| path(*micro) == path(first);
            let start = (0..=first).rev().take_while(goes_on).last().unwrap() as Nanos;
            let end = (last..).take_while(goes_on).last().unwrap() as Nanos + 1;
            let is_interrupted = !(first..=last).all(|micro| goes_on(&micro));
            let extent = ChartExtent { time: start * 1000..end * 1000, is_interrupted };
            assert_eq!(thread.frame_extent(frame, depth), extent);
        }
    }
    layout.frames.iter().map(Vec::len).sum()
}

#[test]
fn a_chart_shows_what_each_thread_did_in_each_column() {
    let mut checked = 0;
    for seed in 0..30 {
        let mut random = Rng::with_seed(seed);
        let analysis = random_profile(&mut random);
        for _ in 0..6 {
            let mut query = random_query(&mut random, analysis.profile());
            query.shape.simplify = random.bool();
            let chart = view(&analysis, &query).flame_chart().unwrap();
            let painted = painted(&analysis, &query);
            assert_eq!(chart.threads.len(), painted.len(), "seed {seed}");
            for thread in &chart.threads {
                let micros = &painted[&thread.thread];
                let deepest = micros.iter().flatten().map(|doing| doing.labels.len()).max();
                assert_eq!(Some(thread.depth), deepest, "seed {seed}");
                checked += check(&chart, thread, micros, &mut random);
            }
        }
    }
    assert!(checked > 1000, "only {checked} frames were checked");
}

#[test]
fn a_wait_lies_between_the_samples_around_it() {
    let made = Maker::new().run("main;parse", 10).wait(EventKind::Blocked, "main;read", 30);
    let view = made.run("main;parse", 10).idle(40).run("main;exit", 10).view();
    let chart = view.flame_chart().unwrap();
    let layout = chart.layout(&chart.threads[0], 0..100 * MILLI, 100, 0..2);
    let row = |depth: usize| {
        Vec::from_iter(
            layout.frames[depth]
                .iter()
                .map(|it| format!("{} {:?}", view.name(it.content), it.columns)),
        )
    };
    assert_eq!(row(0), ["main 0..50", "main 90..100"]);
    assert_eq!(row(1), ["parse 0..10", "read 10..40", "parse 40..50", "exit 90..100"]);
    let [wait] = &layout.waits[..] else { panic!("{layout:?}") };
    assert_eq!(wait.content, State::Blocked);
    assert_eq!(chart.threads[0].wait_extent(wait).time, 10 * MILLI..40 * MILLI);
}

#[test]
fn samples_without_a_period_last_for_their_usual_distance() {
    let made = Maker::new().allocate("a", 1, 8).allocate("a", 2, 8).allocate("b", 3, 8);
    let chart = made.idle(6).allocate("a", 4, 8).view().flame_chart().unwrap();
    let layout = chart.layout(&chart.threads[0], 0..10 * MILLI, 10, 0..1);
    let columns = Vec::from_iter(layout.frames[0].iter().map(|it| it.columns.clone()));
    assert_eq!(columns, [0..2, 2..3, 9..10]);
}

#[test]
fn a_frame_lasts_through_all_of_a_long_thread() {
    let mut made = Maker::new();
    for _ in 0..5000 {
        made = made.run("main;parse", 1).run("main;print", 1);
    }
    let chart = made.view().flame_chart().unwrap();
    let thread = &chart.threads[0];
    let layout = chart.layout(thread, 4090 * MILLI..4100 * MILLI, 10, 0..2);
    assert_eq!(layout.frames[1].len(), 10);
    let whole = ChartExtent { time: 0..10_000 * MILLI, is_interrupted: false };
    assert_eq!(thread.frame_extent(&layout.frames[0][0], 0), whole);
}
