//! How often a comparison is wrong.

use std::time::{Duration, UNIX_EPOCH};

use fastrand::Rng;
use smolder_analysis::*;

use crate::made::{MILLI, Maker, view};

const FUNCTIONS: usize = 200;

/// Sample by sample from a skewed distribution in which `f0` has 10%, or `boost` times as much.
fn draw(random: &mut Rng, samples: usize, period: i64, boost: f64) -> View {
    let mut maker = Maker::with_period(period);
    let stacks: Vec<_> =
        (0..FUNCTIONS).map(|it| maker.stack(&format!("main;g{};f{it}", it % 7))).collect();
    for _ in 0..samples {
        let other = 1 + (random.f64().powi(3) * (FUNCTIONS - 1) as f64) as usize;
        maker.sample(maker.cpu, stacks[if random.f64() < 0.1 * boost { 0 } else { other }], 1.0);
    }
    maker.view()
}

fn risen(before: &View, after: &View, basis: Basis, share: f64) -> Vec<String> {
    let comparison = Comparison::new(before, after, basis).unwrap();
    let rose = |change| comparison.rose_above(change, share);
    let functions =
        comparison.functions().iter().filter(|it| rose(it.self_weight) || rose(it.total));
    functions
        .map(|it| it.name.clone())
        .chain(rose(comparison.total()).then(|| "all".into()))
        .collect()
}

#[test]
fn equal_distributions_seldom_raise_an_alarm() {
    // The second case covers the same time at a tenth of the rate.
    for (after_samples, after_period) in [(2000, MILLI), (200, 10 * MILLI)] {
        let raises_alarm = |&seed: &u64| {
            let mut random = Rng::with_seed(seed);
            let before = draw(&mut random, 2000, MILLI, 1.0);
            let after = draw(&mut random, after_samples, after_period, 1.0);
            !risen(&before, &after, Basis::Absolute, 0.0).is_empty()
        };
        let alarms = (0..100).filter(raises_alarm).count();
        assert!(alarms <= 5, "{alarms} false alarms in 100");
    }
}

#[test]
fn doubling_from_a_tenth_is_caught_in_2000_samples() {
    for seed in 0..30 {
        let mut random = Rng::with_seed(seed);
        let (before, after) =
            (draw(&mut random, 2000, MILLI, 1.0), draw(&mut random, 2000, MILLI, 2.0));
        assert!(
            risen(&before, &after, Basis::Absolute, 0.05).contains(&"f0".into()),
            "seed {seed}"
        );
        assert_eq!(risen(&before, &after, Basis::Absolute, 0.2), [""; 0]);
    }
}

#[test]
fn a_longer_run_costs_more_but_has_the_same_shares() {
    let run =
        |length: usize| Maker::new().run("main;f", 300 * length).run("main;g", 100 * length).view();
    assert_eq!(risen(&run(1), &run(2), Basis::Absolute, 0.5), ["f", "main", "all"]);
    assert_eq!(risen(&run(1), &run(2), Basis::Shares, 0.0), [""; 0]);
}

#[test]
fn allocations_have_no_noise() {
    let [before, after] = [1000, 1100].map(|bytes| Maker::new().allocate("grow", 1, bytes).view());
    assert_eq!(risen(&before, &after, Basis::Absolute, 0.05), ["grow", "all"]);
    assert_eq!(risen(&before, &before, Basis::Absolute, 0.0), [""; 0]);
}

#[test]
fn the_flamegraph_matches_rebuilt_code_and_shows_what_has_gone() {
    let before =
        Maker::new().run("main;f.constprop.0", 100).run("main;gone", 90).run("main;libz.so!?1", 50);
    let mut after = Maker::new();
    after.add_process("rebuilt", 7);
    let after = after.run("main;libz.so!?2", 52).run("main;f", 300);
    let comparison = Comparison::new(&before.view(), &after.view(), Basis::Absolute).unwrap();
    let boxes = comparison.flame(Direction::TopDown, 0.0);
    let boxes = Vec::from_iter(
        boxes.iter().map(|it| (&*it.name, it.change.difference() / 1000.0, it.change.significant)),
    );
    let expected =
        [("f", 200.0, true), ("[unnamed in libz.so]", 2.0, false), ("gone", -90.0, true)];
    assert_eq!((boxes[1].0, &boxes[2..]), ("main", &expected[..]));
}

#[test]
fn a_query_carries_over_by_name() {
    let from = Maker::new().run("main;f(int)", 1).run("main;libz.so!g", 1).view();
    let to =
        Maker::new().run("f(int)x", 1).run("start;f(int)", 2).run("f(int);libz.so!g", 4).analysis();
    let mut query = from.query().clone();
    query.shape.focus.push(Code::Function(smolder_model::FunctionId(1)));
    query.shape.hide.push(Code::Library(smolder_model::LibraryId(1)));
    let carried = view(&to, &query.carried_over(from.profile(), to.profile()).unwrap());
    assert_eq!(crate::made::selves(&carried), [("f(int)", 6.0)]);
}

/// A second of samples in 20 functions. `speed` stretches them all, and the first by `extra` more.
fn run(random: &mut Rng, speed: f64, extra: f64) -> View {
    let mut maker = Maker::new();
    let mut counts = [0.0; 20];
    for _ in 0..(1000.0 * speed) as usize {
        counts[(random.f64().powi(2) * 20.0) as usize] += 1.0;
    }
    counts[0] += (1000.0 * speed * extra).round();
    for (function, count) in counts.into_iter().enumerate() {
        let stack = maker.stack(&format!("main;f{function}"));
        maker.sample(maker.cpu, stack, count);
    }
    maker.view()
}

/// How many of 100 comparisons of five runs a side fail, where `speed` is drawn for each run.
fn failures(speed: fn(&mut Rng) -> f64, extra: f64, limit: f64) -> usize {
    let mut random = Rng::with_seed(1);
    let mut pools = [0.0, extra].map(|extra| {
        [(); 40].map(|()| {
            let speed = speed(&mut random);
            run(&mut random, speed, extra)
        })
    });
    let fails = |_: &u32| {
        pools.iter_mut().for_each(|pool| random.shuffle(pool));
        let sides = pools.each_ref().map(|pool| &pool[..5]);
        let comparison = Comparison::of_all(sides, Basis::Absolute, &Cancel::new());
        comparison.unwrap().verdict(limit).has_failed()
    };
    (0..100).filter(fails).count()
}

/// Within 3.5% either way, which is a standard deviation of 2%.
fn steady(random: &mut Rng) -> f64 {
    0.965 + 0.07 * random.f64()
}

#[test]
fn five_steady_runs_a_side_catch_a_tenth() {
    let caught = failures(steady, 0.1, 0.05);
    assert!(caught >= 90, "{caught} of 100");
}

#[test]
fn an_unchanged_program_seldom_fails_however_it_varies() {
    let noises: [fn(&mut Rng) -> f64; 4] = [
        steady,
        |random| 0.5 + random.f64(),
        |random| if random.bool() { 1.0 } else { 1.5 },
        |random| 1.0 / (0.1 + 0.9 * random.f64()),
    ];
    for (index, noise) in noises.into_iter().enumerate() {
        let alarms = failures(noise, 0.0, 0.0);
        assert!(alarms <= 5, "{alarms} of 100 with noise {index}");
    }
}

#[test]
fn runs_in_a_row_count_for_less_than_runs_in_turns() {
    let is_significant = |seconds: [[u64; 5]; 2]| {
        let [before, after] = [0, 1].map(|side| {
            Vec::from_iter((0..5).map(|run| {
                let mut maker = Maker::new().run("main", 100 + 12 * side + 3 * run);
                let date = UNIX_EPOCH + Duration::from_secs(seconds[side][run]);
                maker.builder.set_date(0, date);
                maker.view()
            }))
        });
        let comparison = Comparison::of_all([&before, &after], Basis::Absolute, &Cancel::new());
        comparison.unwrap().total().significant
    };
    assert!(is_significant([[0, 2, 4, 6, 8], [1, 3, 5, 7, 9]]));
    assert!(!is_significant([[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]));
}
