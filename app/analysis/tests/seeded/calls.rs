//! Timed calls and their sums in a constructed recording.

use smolder_analysis::activity::Durations;
use smolder_analysis::{Analysis, Marks, Query, Selection};
use smolder_model::{Call, CallKind, CallSum, Nanos};

use crate::made::{MILLI, Maker, selves, view};

impl Maker {
    fn call(self, name: &str, work: impl FnOnce(Self) -> Self) -> Self {
        let time = self.now;
        let mut maker = work(self);
        let name = maker.builder.string(name);
        let duration = maker.now - time;
        maker.builder.add(Call { time, duration, thread: maker.thread, name, ..Call::default() });
        maker
    }
}

/// `save` takes 2, 30 and 4 ms. Another process runs during the longest.
fn saves() -> Analysis {
    let beside_another = |mut maker: Maker| {
        let (own, start) = (maker.thread, maker.now);
        maker.add_process("other", 200);
        let mut maker = maker.run("spin", 30);
        maker.thread = own;
        maker.now = start;
        maker.run("main;save;compact", 30)
    };
    let mut maker = Maker::new()
        .call("save", |it| it.run("main;save", 2))
        .run("main", 5)
        .call("save", beside_another)
        .call("save", |it| it.run("main;save", 4));
    let name = maker.builder.string("save");
    maker.builder.add(Call { time: maker.now, name, is_unfinished: true, ..Call::default() });
    maker.idle(1).analysis()
}

#[test]
fn an_unfinished_call_is_counted_and_has_no_duration() {
    let analysis = saves();
    let scope = analysis.scope(&Selection::default());
    let [summary] = analysis.activity().call_summaries(&scope, "")[..] else { panic!() };
    assert_eq!((summary.count, summary.unfinished, summary.slowest), (4, 1, Some(1)));
    assert_eq!(summary.durations, Durations::of(vec![2 * MILLI, 30 * MILLI, 4 * MILLI]));
    assert!(!summary.is_estimate);

    let bins = analysis.activity().call_histogram(&scope, (summary.kind, summary.name), 40);
    let filled = Vec::from_iter(bins.iter().filter(|bin| bin.count > 0));
    assert_eq!(filled.len(), 3);
    for (bin, millis) in filled.into_iter().zip([2, 4, 30]) {
        assert!(bin.durations.contains(&(millis * MILLI)) && bin.count == 1, "{bin:?}");
    }
}

#[test]
fn selected_calls_keep_their_own_threads_time() {
    let analysis = saves();
    let during = |marks| {
        let selection = Selection { marks: Some(marks), ..Selection::default() };
        view(&analysis, &Query { selection, ..analysis.default_query() })
    };
    assert_eq!(selves(&during(Marks::Call(1))), [("compact", 30.0)]);
    let Call { kind, name, .. } = analysis.profile().tables.calls[0];
    let quick = Marks::Calls { kind, name, shortest: MILLI, longest: 4 * MILLI };
    assert_eq!(selves(&during(quick)), [("save", 6.0)]);
}

#[test]
fn sums_and_spans_add_up() {
    let mut maker = Maker::new();
    let name = maker.builder.string("read");
    let kind = CallKind::System;
    let sum = |count: u64, errors, min: Nanos, max: Nanos| {
        let total = count as Nanos * min.midpoint(max);
        CallSum {
            duration: MILLI,
            name,
            kind,
            count,
            errors,
            total,
            min,
            max,
            ..CallSum::default()
        }
    };
    maker.builder.add(sum(900, 7, 100, 120));
    maker.builder.add(sum(99, 0, 1000, 1200));
    maker.builder.add(Call { duration: 5 * MILLI, name, kind, error: 5, ..Call::default() });
    let analysis = maker.idle(9).analysis();

    let summary =
        |selection| analysis.activity().call_summaries(&analysis.scope(&selection), "")[0];
    let whole = summary(Selection::default());
    assert_eq!(
        (whole.count, whole.errors, whole.is_estimate, whole.is_cut),
        (1000, 8, true, false)
    );
    let total = 900 * 110 + 99 * 1100 + 5 * MILLI;
    let expected =
        Durations { count: 1000, total, min: 100, median: 110, p99: 1100, max: 5 * MILLI };
    assert_eq!(whole.durations, expected);
    let time = Some(std::iter::once(0..MILLI / 2).collect());
    assert!(summary(Selection { time, ..Selection::default() }).is_cut);
}
