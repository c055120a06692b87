//! Stalls of a real GTK main loop.

use serde_json::Value;
use smolder_tests::{Run, Scratch, have_program, have_root};

use crate::{FILE, compile, having, number};

fn record_stutter(scratch: &Scratch) -> Value {
    let stutter = compile(scratch, "stutter.c", &["gtk4"]);
    let mut record = scratch.command("xvfb-run");
    record.arg("--auto-servernum").arg(scratch.program("smolder"));
    record.args(["record", "-o", FILE, "--off-cpu", "--"]).arg(stutter);
    record.envs([("GSK_RENDERER", "cairo"), ("GDK_DEBUG", "gl-disable"), ("GTK_A11Y", "none")]);
    record.succeed();
    scratch.view(FILE, "frames", &[])
}

#[test]
fn a_main_loop_that_is_busy_or_stuck_between_frames_has_stalled() {
    if !have_root() || !have_program("xvfb-run") {
        return;
    }
    let scratch = Scratch::new();
    let rows = record_stutter(&scratch);
    assert!(having(&rows, "kind", "frame").len() >= 70);
    for function in ["rebuild_index", "read_slow_sensor"] {
        let stalls = having(&rows, "function", function);
        assert_eq!(stalls.len(), 3, "{function}: {:?}", having(&rows, "kind", "stall"));
        for stall in stalls {
            assert_eq!((&stall["kind"], &stall["late"]), (&"stall".into(), &true.into()));
            assert!(number(stall, "duration_ms") >= 155.0, "{stall}");
        }
    }

    let busy = having(&rows, "function", "rebuild_index")[0];
    let during = scratch.folded(FILE, &["--mark", &busy["id"].to_string()]);
    assert!(during.percent(|stack| stack.has("rebuild_index")) > 90.0);
    let summary = scratch.smolder(&["report", FILE]).succeed().stdout;
    assert!(summary.contains("times between frames"), "{summary}");
    let text = scratch.smolder(&["report", FILE, "--view", "frames"]).succeed().stdout;
    let (_, extra_work) = text.split_once("normal frames did not").unwrap();
    assert!(extra_work.contains("rebuild_index") && extra_work.contains("read_slow_sensor"));
}
