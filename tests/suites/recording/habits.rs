//! What people type because other tools take it, and commands that turn into daemons.

use crate::*;

#[test]
fn lengths_take_units_and_processes_take_names_and_lists() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    // Longer than the kernel keeps, and unlike any other on the machine.
    let name = format!("mill-{}-of-barley-and-oats", std::process::id());
    let named = scratch.compile_as(&name, "split.c", &["-O2"]);
    let other = scratch.compile("split.c", &["-O2"]);
    let mills = [&named, &named, &other].map(|it| scratch.command(it).arg("600").start());
    let list = format!("{name},{}", mills[2].pid());
    scratch.smolder(&["record", "-o", FILE, "-d", "300ms", "-F", "99", "-p", &list]).succeed();

    let profile = read(scratch.join(FILE)).unwrap();
    let detail = |key: &str| &profile.details.iter().find(|it| it.key == key).unwrap().value;
    assert_eq!(detail("Rate"), "99 Hz");
    assert!(profile.duration() >= 300_000_000);
    let mut pids = Vec::from_iter(profile.processes.iter().map(|it| it.pid as u32));
    pids.sort_unstable();
    let mut expected = mills.each_ref().map(Running::pid);
    expected.sort_unstable();
    assert_eq!(pids, expected);
    scratch.smolder(&["record", "-p", "no-such-mill"]).run().assert_error("called no-such-mill");
}

#[test]
fn a_command_that_turns_into_a_daemon_is_named() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_split();
    // The test's process group takes it along at the end.
    let script =
        "(./split 600 & echo $! > pid); until grep -q split /proc/$(cat pid)/comm; do :; done";
    let outcome = scratch.smolder(&["record", "-o", FILE, "sh", "-c", script]).succeed();
    let pid = std::fs::read_to_string(scratch.join("pid")).unwrap();
    let said = format!("left split running in the background as process {}", pid.trim());
    assert!(outcome.stderr.contains(&said) && outcome.stderr.contains("--follow"), "{outcome}");
    assert!(scratch.info(FILE)["warnings"].to_string().contains(&said));
}

#[test]
fn a_daemon_is_followed_to_its_end() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_split();
    scratch.program("libsmolder_preload.so");
    for sampler in ["embedded", "timer"] {
        let record = ["record", "-fo", FILE, "--follow", "--sampler", sampler];
        let mut record = scratch.smolder(&record);
        let outcome = record.args(["sh", "-c", "setsid -f ./split 0.4; exit 3"]).run();
        assert!(outcome.code() == 3 && !outcome.stderr.contains("running"), "{outcome}");
        assert!(scratch.folded(FILE, &[]).weight_under("grind_barley") > 30, "{outcome}");
    }
}
