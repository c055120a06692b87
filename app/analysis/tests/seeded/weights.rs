//! Weights and categories.

use smolder_analysis::*;
use smolder_model::EventKind;

use crate::made::{MILLI, Maker, selves, view};

fn weighted(analysis: &Analysis, name: &str) -> View {
    view(
        analysis,
        &Query { weight: Weight::named(analysis.profile(), name).unwrap(), ..Query::default() },
    )
}

#[test]
fn heap_weights() {
    let maker = Maker::new().allocate("kept", 1, 100).allocate("held", 2, 1000);
    let maker = maker.allocate("brief", 3, 10).free(3).free(2).allocate("late", 2, 500).free(9);
    let analysis = maker.analysis();
    assert_eq!(analysis.default_query().weight, Weight::Allocated);
    assert_eq!(weighted(&analysis, "allocated").total(), 1610.0);
    assert_eq!(weighted(&analysis, "allocations").total(), 4.0);
    assert_eq!(selves(&weighted(&analysis, "leaked")), [("late", 500.0), ("kept", 100.0)]);
    assert_eq!(
        selves(&weighted(&analysis, "peak")),
        [("held", 1000.0), ("kept", 100.0), ("brief", 10.0)]
    );
    assert_eq!(selves(&weighted(&analysis, "temporary")), [("brief", 1.0)]);

    let track = analysis.heap_track(&Selection::default());
    assert_eq!(
        (track.peak(), track.buckets(0..8 * MILLI, 4)),
        (1110.0, vec![1100.0, 1110.0, 1100.0, 600.0])
    );
}

#[test]
fn a_process_takes_its_heap_with_it() {
    let mut maker = Maker::new().allocate("first", 1, 300);
    maker.builder.process_mut(Default::default()).end = Some(maker.now);
    maker.add_process("next", 101);
    let analysis = maker.idle(1).allocate("second", 1, 400).analysis();
    assert_eq!(selves(&weighted(&analysis, "peak")), [("second", 400.0)]);
    assert_eq!(weighted(&analysis, "leaked").total(), 700.0);
}

#[test]
fn wall_time_adds_waits_to_cpu_time() {
    let maker = Maker::new().run("work", 5).wait(EventKind::Blocked, "sleep", 30);
    let analysis = maker.wait(EventKind::Runnable, "queue", 2).analysis();
    assert_eq!(
        selves(&weighted(&analysis, "wall")),
        [("sleep", 30e3), ("work", 5e3), ("queue", 2e3)]
    );
    let totals = ["off-cpu", "blocked", "runnable"].map(|name| weighted(&analysis, name).total());
    assert_eq!(totals, [32e3, 30e3, 2e3]);
    let refusal = Weight::named(analysis.profile(), "leaked").unwrap_err().to_string();
    assert!(
        refusal.contains("--memory") && refusal.contains("cpu, wall, critical, off-cpu"),
        "{refusal}"
    );
}

#[test]
fn the_innermost_rule_gives_the_category() {
    let view = Maker::new()
        .run("main;g_main_context_iterate", 1)
        .run("main;g_main_context_iterate;on_click", 2)
        .run("main;gtk_widget_measure;my_measure", 4)
        .run("main;gtk_widget_measure;libc.so.6!malloc", 8)
        .run("main;pthread_mutex_lock;[kernel]!do_syscall_64", 16)
        .run(
            "main;pthread_mutex_lock;[kernel]!do_syscall_64;[kernel]!do_futex;[kernel]!schedule",
            32,
        )
        .view();
    let rows = view.categories().into_iter();
    let rows = Vec::from_iter(
        rows.map(|it| (&*view.analysis().categories().get(it.key).name, it.self_weight)),
    );
    assert_eq!(
        rows,
        [
            ("Locks", 32.0),
            ("Kernel", 16.0),
            ("Memory", 8.0),
            ("Layout", 4.0),
            ("Other", 2.0),
            ("Main Loop", 1.0)
        ]
    );
}
