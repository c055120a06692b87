use smolder_model::NANOS_PER_SECOND;

use crate::*;

#[test]
fn only_the_last_seconds_are_kept() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_split();
    let source = "#include <stdlib.h>\nint main(void) { for (;;) rand(); }";
    scratch.compile(scratch.write("later.c", source), &["-O2"]);
    let command = "./split 0.3; echo switched; exec ./later";
    let mut recorder = start_recording(&scratch, &["--keep-last", "1", "--", "sh", "-c", command]);
    recorder.wait_for_output("switched");
    let mentions_split =
        || read(scratch.join(FILE)).is_none_or(|p| format!("{p:?}").contains("grind_"));
    wait_until("the first program to age out", || !mentions_split());
    recorder.signal(Signal::USR1);
    recorder.wait_for_output("out.1.smolder");
    recorder.stop(Signal::INT).assert_success();

    for name in ["out.1.smolder", FILE] {
        let profile = read(scratch.join(name)).unwrap();
        assert!(is_whole(&profile) && profile.duration() == NANOS_PER_SECOND);
        let folded = scratch.folded(name, &[]);
        assert!(
            folded.percent(|stack| stack.has_path(&["later", "_start", "main"])) > 90.0,
            "{folded}"
        );
    }
}

#[test]
fn processes_and_binaries_age_out_under_churn() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    scratch.compile("split.c", &["-O2", "-Wl,--build-id=none"]);
    let churn =
        "for n in $(seq 100000); do cp split run-$n; ./run-$n 0.03; rm run-$n; echo ran $n; done";
    let mut recorder = start_recording(&scratch, &["--keep-last", "0.5", "--", "sh", "-c", churn]);
    recorder.wait_for_output("ran 60\n");
    recorder.stop(Signal::INT).assert_success();

    // Each run takes over 30 ms, and makes six process rows: three forks and three execs.
    let profile = read(scratch.join(FILE)).unwrap();
    assert!(profile.processes.len() < 150, "{} processes", profile.processes.len());
    assert!(profile.libraries.len() < 30, "{} libraries", profile.libraries.len());
    assert!(scratch.folded(FILE, &[]).weight_under("grind_barley") > 0);
}
