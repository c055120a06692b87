//! Each finding on a profile that must give it, and on one that must not.

use smolder_analysis::*;
use smolder_model::*;

use crate::made::{MILLI, Maker, selves, view};

/// Checks the text, and returns the view that the finding links to.
#[track_caller]
fn check(kind: FindingKind, must: Maker, text: &str, must_not: Maker) -> Option<View> {
    let find = |view: &View| view.findings().into_iter().find(|finding| finding.kind == kind);
    assert_eq!(find(&must_not.view()), None);
    let shown = must.view();
    let finding = find(&shown).expect("the finding is missing");
    assert!(finding.text().contains(text), "{}", finding.text());
    finding.link.map(|(_, query)| view(shown.analysis(), &query))
}

fn busy() -> Maker {
    Maker::new().run("main;work", 1000)
}

fn flat(leaf: &str) -> Maker {
    (0..20).fold(Maker::new(), |maker, it| maker.run(&format!("main;f{it}{leaf}"), 50))
}

#[test]
fn hot_path() {
    let must = Maker::new().run("main;outer;hot", 600).run("main;rest", 400);
    let text =
        "ends in `hot`, with 60% (56–63%) of the total. It is reached through app → main → outer.";
    assert_eq!(
        selves(&check(FindingKind::HotPath, must, text, flat("")).unwrap()),
        [("hot", 600.0)]
    );
}

#[test]
fn a_hot_path_never_ends_in_a_trampoline() {
    let spread = |maker: Maker, it| maker.run(&format!("main;click;g_signal_emit;f{it}"), 30);
    let must = (0..20).fold(Maker::new(), spread).run("main;rest", 400);
    check(FindingKind::HotPath, must, "leads to `click`, which has 60%", flat(""));
}

#[test]
fn a_hot_path_stops_where_its_recursion_starts() {
    let must = Maker::new().run("main;walk", 100).run("main;walk;walk;walk", 500).run("main", 400);
    check(FindingKind::HotPath, must, "leads to `walk`, which has 60%", flat(""));
}

#[test]
fn a_path_into_the_kernel_is_told_from_the_program_side() {
    let must =
        Maker::new().wait(EventKind::Blocked, "main;nap;libc.so.6!usleep;[kernel]!schedule", 9);
    check(
        FindingKind::HotPath,
        must,
        "`nap`, which spends 100.0% of the total in `usleep`",
        flat(""),
    );
}

#[test]
fn hot_function() {
    check(FindingKind::HotFunction, flat(";copy"), "`copy` itself has 100.0%", busy());
}

#[test]
fn dominant_library() {
    let must = Maker::new().run("main;transcendental;libm.so.6!sin;libm.so.6!reduce", 656);
    let must = must.run("main;other;libm.so.6!cos", 174).run("main", 170);
    let text = "83% (80–86%) of the total is in libm.so.6, 79% (76–82%) of it called from `transcendental`.";
    let must_not =
        Maker::new().run("main;libc.so.6!qsort;compare", 900).run("main;libc.so.6!qsort", 100);
    assert_eq!(check(FindingKind::DominantLibrary, must, text, must_not).unwrap().total(), 830.0);
}

#[test]
fn mostly_waiting() {
    let mut idle_system = Maker::new().run("main", 10).idle(2000);
    idle_system.add_process("unrelated", 300);
    for must_not in [busy(), idle_system] {
        let must = Maker::new().run("main", 10).idle(2000);
        assert!(
            check(FindingKind::MostlyWaiting, must, "Record with --off-cpu", must_not).is_none()
        );
    }
    let recorded = Maker::new().run("main", 10).wait(EventKind::Blocked, "main;nap", 2000);
    let linked = check(
        FindingKind::MostlyWaiting,
        recorded,
        "`app`, over 2.01 s: it spent an estimated 2.00 s in `nap`",
        busy(),
    );
    assert_eq!(selves(&linked.unwrap())[0].0, "nap");
}

#[test]
fn time_without_samples_is_a_caveat_and_not_waiting() {
    let with_gap = |mut maker: Maker, count| {
        maker.builder.add(Loss { time: 0, kind: LossKind::CpuTime, count });
        maker
    };
    let mostly_unsampled = || with_gap(Maker::new().run("main", 500).idle(1500), 1_500_000_000);
    let text = "1.50 s of CPU time has no samples, which is 75.0% of";
    let nearly_whole = with_gap(Maker::new().run("main", 950), 50_000_000);
    check(FindingKind::Lost, mostly_unsampled(), text, nearly_whole);
    let idle = Maker::new().run("main", 500).idle(1500);
    check(FindingKind::MostlyWaiting, idle, "went to waiting", mostly_unsampled());
}

#[test]
fn few_samples() {
    check(
        FindingKind::FewSamples,
        Maker::new().run("main", 50),
        "(50), so a share can be off by 13",
        busy(),
    );
    check(
        FindingKind::FewSamples,
        Maker::new(),
        "no samples",
        Maker::new().allocate("exact", 1, 8),
    );
}

#[test]
fn cut_stacks() {
    let linked =
        check(FindingKind::CutStacks, busy().run("[truncated];deep", 250), "20% (17–23%)", busy());
    assert_eq!(selves(&linked.unwrap()), [("deep", 250.0)]);
}

#[test]
fn complete_stacks_follow_the_weight_and_the_filters() {
    let maker = Maker::new().run("main;work", 960).run("[truncated];deep", 40);
    let analysis = maker.wait(EventKind::Blocked, "main;nap", 3000).analysis();
    let complete = |edit: fn(&mut Query)| {
        let mut query = analysis.default_query();
        edit(&mut query);
        let view = view(&analysis, &query);
        let cut = view.caveats().into_iter().find(|it| it.kind == FindingKind::CutStacks);
        assert_eq!(view.complete_stacks(), 1.0 - cut.map_or(0.0, |it| it.share.unwrap().value));
        view.complete_stacks()
    };
    assert_eq!(complete(|_| {}), 0.96);
    assert_eq!(complete(|query| query.weight = Weight::Wall), 0.99);
    assert_eq!(complete(|query| query.weight = Weight::Blocked), 1.0);
    assert_eq!(complete(|query| query.shape.focus.push(Code::Named("deep".into()))), 0.0);
    assert_eq!(complete(|query| query.shape.hide.push(Code::Named(TRUNCATED.into()))), 0.96);
}

#[test]
fn losses_follow_the_selected_time() {
    let mut maker = busy();
    maker.builder.add(Loss { time: 900 * MILLI, kind: LossKind::Samples, count: 500 });
    let analysis = maker.analysis();
    let during = |time: std::ops::Range<Nanos>| {
        let mut query = analysis.default_query();
        query.selection.time = Some(vec![time]);
        view(&analysis, &query)
    };
    let early = during(0..500 * MILLI);
    assert_eq!((early.lost(), early.caveats()), (0, Vec::new()));
    let late = during(500 * MILLI..1000 * MILLI);
    assert_eq!(late.lost(), 500);
    assert!(late.caveats()[0].text().contains("(500, 50.0% of all)"));
}

#[test]
fn overhead_is_labelled_and_never_leads() {
    let recorded = |recorder: &str| {
        let mut maker = Maker::new().run("main;work", 300);
        maker.builder.add_detail("Recording", RECORDER_DETAIL, recorder);
        maker.add_process("smolder", 200);
        maker.run("main;read_packages", 700).view()
    };
    let view = recorded("200");
    let texts = Vec::from_iter(view.findings().iter().map(Finding::text));
    assert!(texts[0].contains("ends in `work`, with 30%"), "{texts:?}");
    assert!(texts[1].starts_with("70% (67–73%) of the total is overhead"), "{texts:?}");
    assert_eq!(view.name(Label::Process(ProcessId(1))), "smolder [overhead]");
    // Another Smolder is a program like any other.
    assert!(recorded("201").findings()[0].text().contains("`read_packages`"));
}

#[test]
fn lost_samples() {
    let mut must = busy();
    must.builder.add(Loss { time: 0, kind: LossKind::Samples, count: 250 });
    check(FindingKind::Lost, must, "(250, 20.0% of all)", busy());
}

#[test]
fn missing_names() {
    let must_not = Maker::new().run("libc.so.6!?start;main", 1000);
    let text = "libz.so that have no names. To get them: install symbols";
    check(FindingKind::MissingNames, busy().run("main;libz.so!?1", 100), text, must_not);
}

#[test]
fn allocations() {
    let must = busy().allocate("a", 1, 3000).allocate("b", 2, 1000).free(1);
    check(
        FindingKind::Allocations,
        must,
        "4.00 kB was allocated (allocations: 2), of which 1.00 kB",
        busy(),
    );
}

#[test]
fn late_frames() {
    let frames = |slow: usize| {
        [(2, "quick"), (slow, "slow"), (3, "quick")].into_iter().fold(
            Maker::new(),
            |mut maker, (millis, work)| {
                let (name, duration) =
                    (maker.builder.string("frameclock cycle"), millis as i64 * MILLI);
                maker.builder.add(Mark {
                    time: maker.now,
                    duration,
                    pid: 100,
                    name,
                    ..Mark::default()
                });
                maker.run(work, millis)
            },
        )
    };
    let linked = check(FindingKind::LateFrames, frames(40), "1 of 3 frames", frames(16));
    assert_eq!(selves(&linked.unwrap()), [("slow", 40.0)]);
}

#[test]
fn slow_method() {
    let call = |millis: usize| {
        let mut maker = busy();
        let [client, server, member] =
            [":1.1", ":1.2", "Grind"].map(|text| maker.builder.string(text));
        maker.builder.add(BusName { name: server, owner: server, pid: 100, ..BusName::default() });
        let call = BusMessage {
            time: maker.now,
            serial: 5,
            sender: client,
            destination: server,
            member,
            ..Default::default()
        };
        let mut maker = maker.run("serve", millis);
        let (time, kind) = (maker.now, BusMessageKind::MethodReturn);
        let reply = BusMessage {
            time,
            kind,
            reply_serial: 5,
            sender: server,
            destination: client,
            ..Default::default()
        };
        [call, reply].into_iter().for_each(|message| maker.builder.add(message));
        maker
    };
    let linked = check(FindingKind::SlowMethod, call(80), "`Grind` took 80.0 ms", call(1));
    assert_eq!(selves(&linked.unwrap()), [("serve", 80.0)]);
}

#[test]
fn top_waker() {
    let woken = |times: i64| {
        let mut maker = busy();
        let waker = Waker::Interrupt(maker.builder.string("timer"));
        for time in 0..times {
            maker.builder.add(Wakeup {
                time,
                cpu: 0,
                thread: maker.thread,
                waker,
                from_idle: true,
                count: 1,
            });
        }
        maker
    };
    check(
        FindingKind::TopWaker,
        woken(250),
        "wakes up 250 times a second; the commonest cause is timer",
        woken(2),
    );
}
