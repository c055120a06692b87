//! Compressed, piped, truncated, unknown and oversized input.

use std::fs;

use smolder_tests::*;

use crate::made::perf::{PerfData, SOFTWARE};
use crate::made::syscap::Capture;
use crate::*;

fn examples() -> [(&'static str, Vec<u8>); 6] {
    [
        ("syscap", made::syscap::example(false).file()),
        ("perf", made::perf::example(false).file()),
        ("pipe", made::perf::example(false).pipe()),
        ("pprof", made::pprof::example()),
        ("script", made::PERF_SCRIPT.into()),
        ("folded", "main;grind 3\nmain;sift 20\n".into()),
    ]
}

#[test]
fn every_format_opens_compressed_and_from_a_pipe() {
    let scratch = Scratch::new();
    let programs: Vec<_> =
        ["cat", "gzip", "xz", "zstd"].into_iter().filter(|it| have_program(it)).collect();
    for (name, bytes) in examples() {
        scratch.write(name, &bytes);
        let expected = scratch.info(name)["events"].clone();
        for program in &programs {
            let packed = scratch.command(program).run_with_input(&bytes).stdout_bytes;
            let piped =
                scratch.smolder(&["info", "--json", "-"]).run_with_input(&packed).assert_success();
            assert_eq!(piped.json()["events"], expected, "{name} through {program}");
        }
    }
}

#[test]
fn a_truncated_file_opens_as_far_as_it_goes() {
    let scratch = Scratch::new();
    for ((name, bytes), cut) in examples().into_iter().zip([900, 500, 3, 5, 20]) {
        scratch.write(name, &bytes[..bytes.len() - cut]);
        let info = scratch.info(name);
        assert!(info["samples"].as_u64() > Some(0), "{name}");
        assert_warns(&info, "truncated");
    }
    let text: String =
        (0..60_000_u64).map(|number| format!("main;f{} 1\n", number * 7919 % 1009)).collect();
    for program in ["gzip", "xz", "zstd"].into_iter().filter(|program| have_program(program)) {
        scratch.write("long", &text);
        let packed = scratch.command(program).args(["-1", "-c", "long"]).succeed().stdout_bytes;
        scratch.write("cut", &packed[..packed.len() - 30]);
        let info = scratch.info("cut");
        assert!(info["samples"].as_u64() > Some(10_000), "{program}: {info}");
        assert_warns(&info, "truncated");
    }
}

#[test]
fn empty_and_unknown_files_are_refused_with_the_list_of_formats() {
    let scratch = Scratch::new();
    let noise: Vec<_> = std::iter::repeat_with({
        let mut random = fastrand::Rng::with_seed(1);
        move || random.u8(..)
    })
    .take(100_000)
    .collect();
    let own = |path| fs::read(checkout().join(path)).unwrap();
    for (name, bytes) in [
        ("empty", vec![]),
        ("blank", "\n\n# nothing\n".into()),
        ("noise", noise),
        ("zeros", vec![0; 5000]),
        ("json", r#"{"samples": [1, 2, 3]}"#.into()),
        ("prose", own("LICENSE-APACHE")),
        ("source", own("tests/workloads/split.c")),
        ("program", fs::read("/bin/sh").unwrap()),
    ] {
        scratch.write(name, bytes);
        scratch.smolder(&["info", name]).run().assert_error("perf.data, perf script text, pprof");
    }
    scratch.smolder(&["info", "/dev/zero"]).run().assert_error("known format");
    scratch.smolder(&["info", "absent"]).run().assert_error("No such file");
}

#[test]
fn a_recording_without_samples_opens_says_so_and_exports() {
    let scratch = Scratch::new();
    let no_samples = made::pprof::nested(1, made::pprof::numbers(&[(1, 1), (2, 2)]));
    let strings = ["", "samples", "count"].map(|text| made::pprof::nested(6, text)).concat();
    for bytes in [
        Capture::new(false).file(),
        PerfData::new(false, &[(SOFTWARE, 0, "cpu-clock")]).file(),
        [no_samples, strings].concat(),
    ] {
        scratch.write("idle", bytes);
        let outcome = scratch.smolder(&["report", "idle"]).succeed();
        assert!((outcome.stdout + &outcome.stderr).to_lowercase().contains("no samples"));
        for format in ["pprof", "syscap"] {
            export(&scratch, "idle", format, "again", &[]);
            assert_eq!(scratch.info("again")["samples"], 0);
        }
    }
}

#[test]
fn no_file_is_refused_for_its_size_alone() {
    let scratch = Scratch::new();
    let capture = crate::made::syscap::example(false).file();
    let own = fs::read(smolder_tests::checkout().join("app/store/tests/golden/version-1.smolder"));
    for bytes in [capture, own.unwrap()] {
        let path = scratch.write("huge", bytes);
        let samples = scratch.info("huge")["samples"].as_f64().unwrap();
        fs::File::options().write(true).open(path).unwrap().set_len(65 << 30).unwrap();
        let info = scratch.info("huge");
        assert!(samples > 0.0 && info["samples"] == samples, "{info}");
        assert!(info["warnings"].to_string().contains("damaged"), "{info}");
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let scratch = Scratch::new();
    scratch.write("deep", format!("{}f 1\n", "f;".repeat(16_383)));
    assert_eq!(scratch.folded("deep", &[]).stacks[0].frames.len(), 16_384);
    scratch.write("deep", format!("{}f 1\n", "f;".repeat(16_384)));
    scratch.smolder(&["info", "deep"]).run().assert_error("deeper than the limit of 16384");

    scratch.write("wide", format!("a;{} 1\n", "b".repeat(17 << 20)));
    scratch.smolder(&["info", "wide"]).run().assert_error("larger than the limit of 16 MiB");

    // pprof is read whole.
    let sparse = scratch.write("huge", crate::made::pprof::example().repeat(1000));
    fs::File::options().write(true).open(sparse).unwrap().set_len(8 << 40).unwrap();
    scratch.smolder(&["info", "huge"]).run().assert_error("larger than this machine's memory");

    if have_program("zstd") {
        scratch.write("lines", "main;grind 1\n".repeat(1 << 20));
        let frame = scratch.command("zstd").args(["-c", "lines"]).succeed().stdout_bytes;
        scratch.write("bomb", frame.repeat(2000));
        scratch.smolder(&["info", "bomb"]).run().assert_error("expands past the limit");
    }
}
