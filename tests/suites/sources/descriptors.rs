//! The descriptors that a launched command inherits: they never hold it up, and what comes
//! through them belongs to the right process.

use smolder_tests::{Run, Scratch, Signal, have_root, wait_until};

use crate::{FILE, compile, having, warnings};

#[test]
fn a_program_whose_launcher_closed_the_descriptors_does_not_reuse_their_numbers() {
    let scratch = Scratch::new();
    let marker = compile(&scratch, "marker.c", &["sysprof-capture-4"]);
    scratch.smolder(&["record", "-o", FILE, "--gjs", "--"]).arg(marker).arg("reuse").succeed();
}

#[test]
fn a_program_goes_on_while_the_recorder_is_stopped() {
    let scratch = Scratch::new();
    let marker = compile(&scratch, "marker.c", &["sysprof-capture-4"]);
    let mut recorder =
        scratch.smolder(&["record", "-o", FILE, "--"]).arg(marker).arg("outlive").start();
    recorder.wait_for_output("marked");
    recorder.suspend();
    scratch.write("go", "");
    wait_until("the program's end", || scratch.join("survived").exists());
    recorder.signal(Signal::CONT);
    recorder.finish().assert_success();
    assert!(warnings(&scratch).contains("recorder was stopped"), "{}", warnings(&scratch));
    assert_eq!(having(&scratch.view(FILE, "marks", &[]), "name", "before").len(), 1);
}

#[test]
fn marks_and_script_stacks_from_pid_namespaces_belong_to_their_processes() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let marker = compile(&scratch, "marker.c", &["sysprof-capture-4"]);
    compile(&scratch, "scripted.c", &["gio-unix-2.0", "sysprof-capture-4"]);
    std::fs::copy(marker, scratch.join("twin")).unwrap();
    // Each of them takes itself for pid 1.
    let script = "for program in './marker frames' './twin frames'; do unshare -pf $program; done
        unshare -pf sh -c 'sleep 0.3; exec ./scripted SYSPROF_TRACE_FD'";
    scratch.smolder(&["record", "-o", FILE, "--", "sh", "-c", script]).succeed();
    for process in ["marker", "twin"] {
        let marks = scratch.view(FILE, "marks", &["--process", process]);
        assert_eq!(having(&marks, "name", "frame").len(), 30, "{process}");
    }
    let stacks = scratch.folded(FILE, &["--weight", "script"]);
    assert_eq!(stacks.of_process("scripted").total(), 40, "{stacks}");
}
