//! Sysprof captures, in and out, against Sysprof's own library.

use std::fs;

use smolder_tests::*;

use crate::made::syscap::{Capture, example};
use crate::*;

const STACKS: [&str; 3] =
    ["mill;main;grind;schedule_[k] 1", "mill;main;script_[j] 1", "mill;mill+0x500 1"];

#[test]
fn every_kind_of_frame_is_read_in_both_byte_orders_and_written_again() {
    let scratch = Scratch::new();
    scratch.write("little", example(false).file());
    scratch.write("big", example(true).file());
    export(&scratch, "big", "syscap", "again", &[]);
    for file in ["little", "big", "again"] {
        assert_eq!(folded_lines(&scratch, file, &[]), STACKS, "{file}");
        assert_eq!(folded_lines(&scratch, file, &["--weight", "allocated"]), ["mill;main 164"]);
        assert_eq!(folded_lines(&scratch, file, &["--weight", "leaked"]), ["mill;main 100"]);
        let info = scratch.info(file);
        assert_eq!([&info["marks"], &info["logs"], &info["dbus_messages"]], [1, 1, 1], "{file}");
        assert_eq!(rows(&info["counters"]).len(), 2);
        assert!(!info.to_string().contains("sesame"), "the environment must stay out");
        let message = &scratch.view(file, "dbus", &[])[0];
        assert_eq!(
            [&message["bus"], &message["sender"], &message["member"]],
            ["session", ":1.7", "Ground"]
        );
    }
}

#[test]
fn an_address_means_what_was_mapped_at_the_time() {
    let scratch = Scratch::new();
    let mut capture = Capture::new(false);
    capture.process(10, "mill").map(10, [0x1000, 0x2000], 0, "/first.so", "").sample(10, &[0x1010]);
    capture.map(10, [0x1000, 0x2000], 0, "/second.so", "").sample(10, &[0x1010]);
    capture.process(10, "bakery").sample(10, &[0x1010, 0x1101, 0x31223d6e6f697372, 1]);
    scratch.write("remapped", capture.file());
    let expected = [
        "bakery;[truncated];second.so+0x100;second.so+0x10 1",
        "mill;first.so+0x10 1",
        "mill;second.so+0x10 1",
    ];
    assert_eq!(folded_lines(&scratch, "remapped", &[]), expected);
}

#[test]
fn without_bundled_names_only_a_matching_binary_gives_them() {
    let scratch = Scratch::new();
    let build_id = "0123456789abcdef0123";
    let program = scratch.compile("split.c", &["-O2", &format!("-Wl,--build-id=0x{build_id}")]);
    let symbols = scratch.command("nm").arg(&program).succeed().stdout;
    let line = symbols.lines().find(|line| line.ends_with(" grind_oats")).unwrap();
    let address = u64::from_str_radix(&line[..16], 16).unwrap();
    for (stated, name) in [
        (build_id, "grind_oats".into()),
        ("ffffffffffffffffffff", format!("split+{address:#x}")),
        ("", format!("split+{address:#x}")),
    ] {
        let mut capture = Capture::new(false);
        capture.process(10, "split").map(
            10,
            [0x50_0000, 0x60_0000],
            0,
            program.to_str().unwrap(),
            stated,
        );
        scratch.write("bare", capture.sample(10, &[0x50_0000 + address]).file());
        assert_eq!(folded_lines(&scratch, "bare", &[]), [format!("split;{name} 1")]);
    }
}

#[test]
fn sysprofs_library_shows_an_export_with_names() {
    let scratch = Scratch::new();
    let flags = scratch.command("pkg-config").args(["--cflags", "--libs", "sysprof-4"]).run();
    if !flags.status.success() {
        return skip("libsysprof-4");
    }
    let flags: Vec<_> = flags.stdout.split_whitespace().collect();
    let reader = scratch.compile(checkout().join("tests/suites/formats/sysprof_names.c"), &flags);
    let mut many = String::from("main;grind;read_[k] 2\n");
    many.extend((0..3000).map(|number| format!("main;function_{number} 1\n")));
    for input in [example(false).file(), made::PERF_SCRIPT.into(), many.into()] {
        scratch.write("input", input);
        export(&scratch, "input", "syscap", "out.syscap", &[]);
        let mut theirs = BTreeMap::new();
        for name in scratch.command(&reader).arg("out.syscap").succeed().stdout.lines() {
            *theirs.entry(name.to_owned()).or_default() += 1.0;
        }
        assert_eq!(theirs, sums(&scratch.view("input", "functions", &[]), "name", "total"));
    }
}

#[test]
fn an_independent_parser_accepts_an_export() {
    let Some(tool) = shared("tools/syscap.py") else { return };
    let scratch = Scratch::new();
    scratch.write("input", example(true).file());
    export(&scratch, "input", "syscap", "out.syscap", &[]);
    let summary = scratch.command("python3").arg(tool).arg("out.syscap").succeed().json();
    for (kind, count) in [
        ("sample", 3),
        ("allocation", 3),
        ("mark", 2),
        ("log", 1),
        ("ctrset", 2),
        ("dbus_message", 1),
    ] {
        assert_eq!(summary["frames"][kind], count, "{kind}");
    }
    assert_eq!(summary["files"][0], "__symbols__");
    assert!(
        fs::read(scratch.join("out.syscap"))
            .unwrap()
            .windows(20)
            .any(|it| it == b"2026-01-01T00:00:00Z")
    );
}

/// Sysprof's Storage page pairs `Total Reads (X)` with `Total Writes (X)`, and its Network page
/// `RX X` with `TX X`.
#[test]
fn traffic_counters_get_the_names_that_sysprof_charts() {
    let names = [
        ("Disk", "Disk reads", "Total Reads (B/s all)"),
        ("Disk", "Disk writes", "Total Writes (B/s all)"),
        ("Disk", "a-very-long-device reads", "Total Reads (B/s a-very-long-)"),
        ("Disk", "a-very-long-device writes", "Total Writes (B/s a-very-long-)"),
        ("Network", "enx001122334455 received", "RX Bytes (B/s enx001122334455)"),
        ("Network", "enx001122334455 sent", "TX Bytes (B/s enx001122334455)"),
    ];
    let mut builder = smolder_model::Builder::new();
    builder.set_span(1, 1000);
    for (category, name, _) in names {
        let [category, name] = [category, name].map(|text| builder.string(text));
        let counter = smolder_model::Counter { category, name, ..Default::default() };
        let counter = builder.add_counter(counter);
        builder.add(smolder_model::CounterPoint { time: 500, counter, value: 4096.0 });
    }
    let scratch = Scratch::new();
    let file = fs::File::create(scratch.join("input")).unwrap();
    smolder_store::write(&builder.finish(), file).unwrap();
    export(&scratch, "input", "syscap", "out.syscap", &[]);
    let counters = scratch.view("out.syscap", "counters", &[]);
    for (_, _, name) in names {
        let counter = rows(&counters).iter().find(|row| row["name"] == name);
        let counter = counter.unwrap_or_else(|| panic!("{name} is not in {counters}"));
        assert_eq!(counter["unit"], "B/s");
        assert_eq!(counter["max"].as_f64(), Some(4096.0));
    }
}
