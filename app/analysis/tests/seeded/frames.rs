//! Late frames and stalls in a constructed main loop.

use smolder_analysis::{Analysis, FindingKind, FrameKind, Reason};
use smolder_model::{EventKind, Mark};

use crate::made::{MILLI, Maker, view};

const LOOP: &str = "main;libglib-2.0.so!g_main_context_iterate";

impl Maker {
    fn frame(self, work: impl FnOnce(Self) -> Self) -> Self {
        let time = self.now;
        let mut maker = work(self);
        let name = maker.builder.string("frame");
        let duration = maker.now - time;
        maker.builder.add(Mark { time, duration, pid: 100, name, ..Mark::default() });
        maker
    }

    fn paint(self) -> Self {
        self.run(&format!("{LOOP};on_frame;paint;spin"), 6)
    }

    fn rest(self, millis: i64) -> Self {
        self.wait(EventKind::Blocked, &format!("{LOOP};libc.so!poll"), millis)
    }

    fn normal_frames(self, count: usize, rest: fn(Self, i64) -> Self) -> Self {
        (0..count).fold(self, |maker, _| rest(maker.frame(Self::paint), 10))
    }
}

/// The kind, milliseconds and function of each late frame and stall.
fn slow(analysis: &Analysis) -> Vec<(FrameKind, i64, Option<&str>)> {
    let times = analysis.frame_times();
    let rows = times.rows.iter().filter(|row| row.is_late).map(|row| {
        let function = times.cause(analysis, row).function;
        (row.kind, row.length() / MILLI, function.map(|it| analysis.profile().function_name(it)))
    });
    rows.collect()
}

#[test]
fn a_late_frame_is_explained_by_what_others_did_not_do() {
    let analysis = Maker::new()
        .normal_frames(20, Maker::idle)
        .frame(|it| it.paint().run(&format!("{LOOP};on_frame;relayout;spin;libc.so!memcpy"), 30))
        .normal_frames(5, Maker::idle)
        .frame(|it| it.paint().paint().paint().paint())
        .frame(|it| it.paint().idle(100))
        .analysis();
    let expected = [(36, Some("relayout")), (24, Some("spin")), (106, None)];
    assert_eq!(slow(&analysis), expected.map(|(length, name)| (FrameKind::Frame, length, name)));

    let times = analysis.frame_times();
    let [work] = times.extra_work(&analysis, &times.rows[20..21])[..] else { panic!() };
    assert_eq!(analysis.profile().function_name(work.function), "relayout");
    assert_eq!((work.count, work.slow, work.normal), (1, 30 * MILLI, 0));
}

#[test]
fn samples_alone_show_a_busy_loop_and_never_a_resting_one() {
    let reindex = format!("{LOOP};on_timeout;reindex;spin");
    let mut maker = Maker::new().normal_frames(10, Maker::idle).idle(2000);
    // A timer that takes a tenth of the time, before and after the stall.
    let ticks = |maker: Maker| (0..40).fold(maker, |it, _| it.run("main;tick", 1).idle(9));
    maker = ticks(ticks(maker).run(&reindex, 160).idle(9));
    maker = maker.normal_frames(10, Maker::idle);
    // Another program takes the CPU for a third of the time.
    maker = (0..20).fold(maker, |it, _| it.run(&reindex, 8).idle(4));
    let analysis = maker.idle(50).normal_frames(1, Maker::idle).analysis();
    let expected = [160, 236].map(|length| (FrameKind::Stall, length, Some("reindex")));
    assert_eq!(slow(&analysis), expected);
    assert!(!analysis.frame_times().sees_stuck_loops());
}

#[test]
fn a_stuck_loop_is_a_stall_however_the_loop_rests() {
    let sleep = |maker: Maker, millis| {
        maker.wait(EventKind::Blocked, "main;pace;libc.so!nanosleep", millis)
    };
    for rest in [Maker::rest, sleep] {
        let maker = rest(Maker::new().normal_frames(10, rest), 500);
        let analysis = maker
            .wait(EventKind::Blocked, &format!("{LOOP};save_settings;libc.so!fsync"), 160)
            .normal_frames(10, rest)
            .analysis();
        assert_eq!(slow(&analysis), [(FrameKind::Stall, 160, Some("save_settings"))]);
        let times = analysis.frame_times();
        let stall = times.by_id(20).unwrap();
        assert_eq!(times.cause(&analysis, stall).reason, Some(Reason::Disk));

        let findings = view(&analysis, &analysis.default_query()).findings();
        let finding = findings.iter().find(|it| it.kind == FindingKind::Stalls).unwrap();
        assert!(finding.text().contains("waiting in `save_settings`"), "{}", finding.text());
        assert!(stall.is_selected_by(&finding.link.as_ref().unwrap().1.selection));
    }
}
