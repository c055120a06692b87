//! Critical paths through waits that are written out by hand, or drawn at random.

use std::sync::Arc;

use smolder_analysis::{Analysis, CriticalPath, Query, Selection, Weight};
use smolder_model::*;

use crate::made::{MILLI, Maker, view};

const LENGTH: Nanos = 1000 * MILLI;

/// A second of the processes `app`, `server` and `other`.
struct Scene {
    maker: Maker,
}

impl Scene {
    fn new() -> Self {
        let mut maker = Maker::new();
        maker.add_process("server", 200);
        maker.add_process("other", 300);
        maker.builder.add_event("blocked", EventKind::Blocked, Unit::Microseconds, None);
        maker.now = LENGTH;
        Self { maker }
    }

    /// In milliseconds. Without a waker, a timer ends it.
    fn sleep(mut self, thread: u32, from: Nanos, to: Nanos, waker: Option<u32>) -> Self {
        let timer = Actor::Interrupt(self.maker.builder.string("timer"));
        let stack = self.maker.stack("main;wait");
        self.maker.builder.add(Wait {
            time: from * MILLI,
            duration: (to - from) * MILLI,
            thread: ThreadId(thread),
            stack,
            waker: waker.map_or(timer, |waker| Actor::Thread(ThreadId(waker))),
            ..Wait::default()
        });
        self
    }

    fn path(self) -> Arc<CriticalPath> {
        self.maker.analysis().critical_path(&of_app()).unwrap()
    }
}

fn of_app() -> Selection {
    Selection { threads: Some(vec![ThreadId(0)]), ..Selection::default() }
}

/// The milliseconds of each thread.
fn shares(path: &CriticalPath) -> [Nanos; 3] {
    [0, 1, 2].map(|thread| {
        let own = path.stretches.iter().filter(|stretch| stretch.thread == ThreadId(thread));
        own.map(|stretch| stretch.length()).sum::<Nanos>() / MILLI
    })
}

#[test]
fn work_beside_a_longer_job_is_not_on_the_path() {
    let scene = Scene::new().sleep(1, 0, 100, Some(0)).sleep(0, 400, 900, Some(1));
    assert_eq!(shares(&scene.path()), [200, 800, 0]);
}

#[test]
fn a_moment_of_waiting_hands_over_only_that_moment() {
    let scene = Scene::new().sleep(1, 0, 100, Some(2)).sleep(0, 900, 902, Some(1));
    assert_eq!(shares(&scene.path()), [998, 2, 0]);
}

#[test]
fn a_sleep_that_ended_before_anyone_waited_is_no_cause() {
    let scene = Scene::new().sleep(1, 0, 690, None).sleep(0, 700, 900, Some(1));
    assert_eq!(shares(&scene.path()), [790, 210, 0]);
}

#[test]
fn a_waiter_that_times_out_and_waits_again_has_waited_all_along() {
    let holder = Scene::new().sleep(1, 0, 300, None).sleep(1, 300, 950, None);
    let scene = holder.sleep(0, 0, 200, None).sleep(0, 201, 500, None).sleep(0, 501, 950, Some(1));
    assert_eq!(shares(&scene.path()), [50, 950, 0]);
}

#[test]
fn a_waker_answers_only_for_the_time_since_switches_were_lost() {
    let mut scene = Scene::new().sleep(0, 100, 900, Some(1));
    scene.maker.builder.add(WaitGap { time: 500 * MILLI, duration: 100 * MILLI });
    let path = scene.path();
    assert_eq!(shares(&path), [700, 300, 0]);
    let estimates = path.stretches.iter().filter(|stretch| stretch.is_estimate);
    assert_eq!(estimates.map(|stretch| stretch.length()).sum::<Nanos>(), 500 * MILLI);
    assert!(path.sentence.to_string().contains("an estimated"), "{}", path.sentence);
}

/// Its waits overlap, and its wakers were asleep.
fn nonsense(random: &mut fastrand::Rng) -> Analysis {
    use WaitKind::*;
    let mut maker = Scene::new().maker;
    let stacks = ["main;a", "main;b"].map(|frames| maker.stack(frames));
    let timer = Actor::Interrupt(maker.builder.string("timer"));
    for _ in 0..random.usize(1..60) {
        let waker = Actor::Thread(ThreadId(random.u32(..3)));
        maker.builder.add(Wait {
            time: random.i64(-2..42) * 25 * MILLI,
            duration: random.i64(0..6) * 25 * MILLI + random.i64(0..2),
            delay: random.i64(0..2) * 25 * MILLI,
            thread: ThreadId(random.u32(..3)),
            stack: stacks[random.usize(..2)],
            kind: [Slept, Slept, Slept, Preempted, Forked, Unfinished, Merged][random.usize(..7)],
            waker: [waker, waker, timer, Actor::Unknown][random.usize(..4)],
            ..Wait::default()
        });
    }
    if random.bool() {
        maker.builder.add(WaitGap { time: random.i64(0..LENGTH), duration: 50 * MILLI });
    }
    maker.analysis()
}

#[test]
fn every_moment_belongs_to_one_stretch_whatever_the_waits() {
    for seed in 0..2000 {
        let analysis = nonsense(&mut fastrand::Rng::with_seed(seed));
        let path = analysis.critical_path(&of_app()).unwrap();
        let profile = analysis.profile();
        let mut time = profile.start;
        for stretch in &path.stretches {
            assert!(stretch.span.start == time && stretch.length() > 0, "seed {seed}");
            time = stretch.span.end;
        }
        assert_eq!(time, profile.end, "seed {seed}");
        let query = Query { selection: of_app(), weight: Weight::Critical, ..Query::default() };
        let microseconds = (profile.duration() / 1000) as f64;
        assert_eq!(view(&analysis, &query).total(), microseconds, "seed {seed}");
    }
}
