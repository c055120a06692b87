//! What people type because other tools take it.

use std::time::{Duration, SystemTime};

use smolder_model::*;
use smolder_tests::{Run, Scratch};

/// A sample each second, from 23:59:00 to 00:01:00 in Berlin.
fn two_minutes(scratch: &Scratch, name: &str, library: Option<(&str, &str)>) {
    let mut builder = Builder::new();
    let event = builder.add_event("cpu-clock", EventKind::Cpu, Unit::Samples, Some(1_000_000));
    let process = builder.add_process(Process::default());
    let thread = builder.add_thread(Thread { process, ..Thread::default() });
    let function_name = builder.string("grind");
    let library = library.map(|(build_id, advice)| {
        let advice = Some(builder.advice(AdviceKind::Command, advice));
        let build_id = builder.string(build_id);
        builder.add_library(Library { name: function_name, build_id, advice, ..Library::default() })
    });
    let unnamed = library.is_some();
    let function = Function { name: function_name, library, unnamed, ..Function::default() };
    let location = builder.location_of(function);
    let stack = builder.stack(StackId::EMPTY, location);
    for time in (0..120).map(|second| (500 + second) * NANOS_PER_SECOND) {
        builder.add_sample(event, Sample { time, thread, stack, cpu: 0, weight: 1.0 });
    }
    builder.set_span(500 * NANOS_PER_SECOND, 620 * NANOS_PER_SECOND);
    // 2024-01-01 22:59:00 UTC
    let date = SystemTime::UNIX_EPOCH + Duration::from_secs(1_704_149_940);
    builder.set_date(500 * NANOS_PER_SECOND, date);
    let file = std::fs::File::create(scratch.join(name)).unwrap();
    smolder_store::write(&builder.finish(), file).unwrap();
}

#[test]
fn times_may_be_of_the_clock_or_count_back_from_the_end() {
    let scratch = Scratch::new();
    two_minutes(&scratch, "file", None);
    let export = |filters: &[&str]| {
        let mut command = scratch.smolder(&["export", "file", "--format", "folded"]);
        command.args(filters).env("TZ", "CET-1").run()
    };
    let cases: [(&[&str], u64); 10] = [
        (&["--from", "-30"], 30),
        (&["--from", "-1m", "--to", "-15s"], 45),
        (&["--from", "1m30s"], 30),
        (&["--from", "-1h"], 120),
        (&["--from", "23:59:50", "--to", "0:00:05"], 15),
        (&["--from", "00:00"], 60),
        (&["--from", "23:00"], 120),
        (&["--to", "23:59:09.5"], 10),
        (&["--from", "2024-01-02 00:00:40"], 20),
        (&["--from", "2024-01-01T23:00:50Z"], 10),
    ];
    for (filters, samples) in cases {
        assert_eq!(export(filters).assert_success().folded().total(), samples, "{filters:?}");
    }
    for option in [["--from", "03:00"], ["--to", "20:00"]] {
        let outcome = export(&option).assert_success();
        assert!(outcome.stdout.is_empty(), "{outcome}");
        assert!(outcome.stderr.contains("began at 2024-01-01 23:59:00 CET"), "{outcome}");
    }
    export(&["--from", "25:00"]).assert_error("a time of day");
    scratch.write("file", "main 1\n");
    export(&["--from", "14:02:10"]).assert_error("does not say when it was made");
}

#[test]
fn without_a_file_the_latest_recording_here_is_meant() {
    let scratch = Scratch::new();
    scratch.smolder(&["report"]).run().assert_error("no .smolder file here");
    for (name, age) in [("a.smolder", 30), ("b.smolder", 10), ("c.smolder", 20), ("d.txt", 0)] {
        let file = std::fs::File::open(scratch.write(name, format!("in_{name} 1\n"))).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
    }
    let report = scratch.smolder(&["report"]).succeed();
    assert!(report.stdout.contains("in_b.smolder"), "{report}");
    assert!(scratch.smolder(&["info"]).succeed().stderr.contains("b.smolder"));

    let app = scratch.write("bin/smolder-gui", "#!/bin/sh\necho \"$@\"\n");
    scratch.command("chmod").arg("+x").arg(app).succeed();
    let view = scratch.smolder(&["view"]).env("DISPLAY", ":none").succeed();
    assert!(view.stdout.ends_with("/b.smolder\n"), "{view}");
}

#[test]
fn the_name_of_the_output_gives_the_format() {
    let scratch = Scratch::new();
    scratch.write("stacks", "main;parse 2\n");
    let written = |arguments: &[&str], name: &str| {
        scratch.smolder(arguments).args(["-o", name]).succeed();
        std::fs::read(scratch.join(name)).unwrap()
    };
    let export = ["export", "stacks"];
    for (name, format) in [("x.html", "html"), ("x.SVG", "svg"), ("x.folded", "folded")] {
        let stated = written(&["export", "stacks", "--format", format], "stated");
        assert_eq!(written(&export, name), stated, "{name}");
    }
    written(&export, "x.pb.gz");
    assert_eq!(scratch.info("x.pb.gz")["sampler"], "pprof");
    assert!(written(&["diff", "stacks", "stacks"], "x.md").starts_with(b"The total stayed"));
    scratch.smolder(&["export", "stacks", "-o", "x.doc"]).run().assert_error("--format");
    scratch.smolder(&export).run().assert_error("--format");
}

#[test]
fn a_debug_file_that_has_come_since_is_not_asked_for_again() {
    let scratch = Scratch::new();
    let program = scratch.compile("split.c", &["-g", "-Wl,--build-id=0xabcdef0123456789"]);
    two_minutes(&scratch, "file", Some(("abcdef0123456789", "sudo apt install mill-dbgsym")));
    let advice = || scratch.info("file")["missing_names"][0]["advice"].clone();
    assert_eq!(advice(), "sudo apt install mill-dbgsym");
    let cached = "home/.cache/debuginfod_client/abcdef0123456789/debuginfo";
    scratch.write(cached, std::fs::read(program).unwrap());
    assert_eq!(advice(), "smolder symbolize FILE");
}
