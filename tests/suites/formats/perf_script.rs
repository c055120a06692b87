//! The text of `perf script`, in the layouts that its options give.

use smolder_tests::*;

use crate::made::PERF_SCRIPT;
use crate::perf_data::{FRAME_POINTERS, perf_report, record_split};
use crate::*;

/// Choices of fields to try on each recording.
const ROUNDS: usize = 15;

#[test]
fn every_choice_of_fields_gives_perf_reports_counts() {
    for recording in [&["-g", "--sample-cpu"][..], &["--sample-cpu"]] {
        let Some(scratch) = record_split(&FRAME_POINTERS, recording) else { return };
        let theirs = perf_report(&scratch, "perf.data", "sym");
        for options in [
            "--header --ns --show-mmap-events --show-task-events",
            "-F +pid,+misc",
            "-F -time,-period",
            "-F comm,pid,tid,cpu,time,event,ip,sym,dso",
            "-F comm,tid,ip,sym",
            "-F comm,ip,sym,dso",
            "-F event,ip,sym",
            "-F time,period,ip,sym,symoff",
            "-F ip,sym",
        ] {
            let mut perf = scratch.command("perf");
            scratch.write(
                "text",
                perf.args(["script", "--no-inline"]).args(options.split(' ')).succeed().stdout,
            );
            let ours = sums(&scratch.view("text", "functions", &[]), "name", "self");
            let context = format!("{recording:?} {options}");
            assert_eq!(ours.values().sum::<f64>(), theirs.values().sum::<f64>(), "{context}");
            assert_eq!(ours["grind_oats"], theirs["grind_oats"], "{context}");
            assert!(!scratch.info("text")["warnings"].to_string().contains("Skipped"), "{context}");
        }
    }
}

/// Samples by thread name and by function, as perf lists them with nothing else on the line.
fn perf_counts(scratch: &Scratch, fields: &str) -> BTreeMap<String, f64> {
    let mut perf = scratch.command("perf");
    let mut counts = BTreeMap::new();
    for line in perf.args(["script", "-G", "-F", fields]).succeed().stdout.lines() {
        *counts.entry(line.trim().to_owned()).or_default() += 1.0;
    }
    counts
}

#[test]
fn any_thread_names_with_any_fields_give_perfs_counts() {
    if !have_program("perf") || !have_root() {
        return;
    }
    let scratch = Scratch::new();
    scratch.compile("thread_names.c", &["-O1", "-fno-omit-frame-pointer", "-pthread"]);
    let optional = ["tid", "pid", "cpu", "misc", "time", "period", "event", "addr", "phys_addr"];
    let of_frames = ["sym", "dso", "insn", "insnlen", "iregs", "flags", "data_src"];
    let mut random = fastrand::Rng::with_seed(1);
    for chains in [&["-g"][..], &[]] {
        let mut perf = scratch.command("perf");
        perf.args("record -q -N -e cpu-clock:u -F 999 --sample-cpu -d --phys-data -I".split(' '));
        perf.args(chains).arg("./thread_names").succeed();
        let names = perf_counts(&scratch, "comm");
        let functions = perf_counts(&scratch, "ip,sym");
        let in_spin: f64 =
            functions.iter().filter(|it| it.0.ends_with(" spin")).map(|it| it.1).sum();

        for _ in 0..ROUNDS {
            let mut fields = Vec::from_iter(optional.into_iter().filter(|_| random.bool()));
            let has_names = fields.is_empty() || random.u8(..4) > 0;
            fields.extend(has_names.then_some("comm"));
            // Data addresses alone are no samples to anyone.
            if random.u8(..5) > 0 || fields.iter().any(|it| it.ends_with("addr")) {
                fields.push("ip");
                fields.extend(of_frames.into_iter().filter(|_| random.bool()));
            }
            let mut perf = scratch.command("perf");
            perf.args(["script", "--no-inline", "-F", &fields.join(",")]);
            scratch.write("text", perf.succeed().stdout);

            let context = format!("{chains:?} {}", fields.join(","));
            let summary = scratch.view("text", "summary", &["--limit", "0"]);
            assert_eq!(summary["total"], names.values().sum::<f64>(), "{context}");
            assert_eq!(summary["warnings"].to_string(), "[]", "{context}");
            if fields.contains(&"sym") {
                assert_eq!(
                    sums(&summary["functions"], "name", "self")["spin"],
                    in_spin,
                    "{context}"
                );
            }
            if has_names {
                assert_eq!(
                    sums(&scratch.view("text", "threads", &[]), "name", "self"),
                    names,
                    "{context}"
                );
            }
        }
    }
}

#[test]
fn a_name_with_a_line_break_keeps_its_samples_and_gets_a_warning() {
    let scratch = Scratch::new();
    let sample = |name: &str| format!("{name:>16}  4711   665.430266:      561b92b4e1a3 spin\n");
    scratch.write("text", ["mill", "two\nlines", "mill"].map(sample).concat());
    let info = scratch.info("text");
    assert_eq!(info["samples"], 3);
    assert_warns(&info, "line 2");
}

#[test]
fn frames_keep_their_kinds_libraries_and_threads() {
    let scratch = Scratch::new();
    for text in [PERF_SCRIPT.into(), PERF_SCRIPT.replace('\t', "        ").replace('\n', "\r\n")] {
        scratch.write("text", text);
        let deep = "mill;main;std::grind(int (*)(char));churn_[i];schedule_[k] 1";
        assert_eq!(folded_lines(&scratch, "text", &[]), ["mill;main;mill+0x1044 1", deep]);
        assert_eq!(folded_lines(&scratch, "text", &["--thread", "worker 7"]), [deep]);
        let info = scratch.info("text");
        assert_eq!(
            (totals(&info), &info["duration_s"]),
            (map([("cpu-clock:u", 500_000.0)]), &0.5.into())
        );
    }
}

#[test]
fn source_lines_belong_to_the_frame_before_them() {
    let scratch = Scratch::new();
    let text = "mill 7 1.000000: cycles: \n\t 1150 churn\n  mill.h:3 (inlined)\n\t 1150 grind\n  mill.c:20\n\n";
    scratch.write("text", text);
    assert_eq!(folded_lines(&scratch, "text", &[]), ["mill;grind;churn_[i] 1"]);
    assert!(scratch.view("text", "lines", &[]).to_string().contains("mill.h"));
}
