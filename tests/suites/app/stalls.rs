//! The page of frames and stalls.

use smolder_model::*;
use smolder_tests::Scratch;

use crate::driver::App;
use crate::fixture::write_mill;

const MILLISECOND: Nanos = 1_000_000;
const SIFT: &str = "<b>sift</b>&amp;\u{fffd}";

/// The mill never rests, so the 160 ms after its one late frame are a stall.
fn add_frames(builder: &mut Builder) {
    let frames = (0..36).map(|n| (n * 16, 10)).chain([(576, 64), (800, 10), (840, 10), (880, 10)]);
    for (start, length) in frames {
        let name = builder.string("frame");
        let time = start * MILLISECOND;
        builder.add(Mark {
            time,
            duration: length * MILLISECOND,
            pid: 10,
            name,
            ..Mark::default()
        });
    }
}

#[test]
fn keys_step_through_late_frames_and_stalls() {
    let scratch = Scratch::new();
    write_mill(&scratch, add_frames);
    let mut app = App::start(&scratch, &["--page", "frames", "mill.smolder"]);
    app.see("1 of 40 frames late · 1 stall");
    app.see_row(&["0.576000", "64.0 ms", "Late frame", SIFT]);
    app.see_row(&["0.640000", "160 ms", "Stall", SIFT]);
    app.see_row(&[SIFT, "2", "100 ms"]);

    app.click("Next Slow Frame (N)");
    app.see("What This Frame Did That Normal Ones Did Not");
    app.see_row(&[SIFT, "1", "40.0 ms"]);
    app.press("0.576000");
    app.keys(&["n"]);
    app.see("What Ran During This Stall");
    app.see("160 samples");
    app.keys(&["p"]);
    app.see("64 samples");
}
