//! The optional corpus of other tools' recordings, against the values that come with it.

use std::fs;
use std::path::Path;

use serde_json::Value;
use smolder_tests::*;

use crate::*;

fn expectations(path: &Path) -> serde_json::Map<String, Value> {
    let text = fs::read(path.join("expected.json")).unwrap();
    let files: serde_json::Map<_, _> = serde_json::from_slice(&text).unwrap();
    assert!(!files.is_empty(), "nothing is expected of {}", path.display());
    files
}

#[test]
fn public_files_give_their_counts() {
    let Some(corpus) = shared("recordings") else { return };
    let scratch = Scratch::new();
    for (name, expected) in expectations(&corpus) {
        let info = scratch.info(corpus.join(&name));
        for (key, value) in expected.as_object().unwrap() {
            let found = match key.as_str() {
                "samples" => info["samples"].clone(),
                "total" => info["events"][0]["total"].clone(),
                _ => totals(&info).into_iter().map(|(name, total)| (name, total as u64)).collect(),
            };
            assert_eq!(&found, value, "{key} of {name}");
        }
        assert!(!info["warnings"].to_string().contains("damaged"), "{name}: {}", info["warnings"]);
    }
}

#[test]
fn sysprof_captures_give_what_sysprof_shows() {
    let Some(corpus) = shared("recordings/syscap") else { return };
    let scratch = Scratch::new();
    for (name, expected) in
        expectations(&corpus).iter().filter(|(name, _)| name.ends_with(".syscap"))
    {
        export(&scratch, corpus.join(name), "syscap", "again.syscap", &[]);
        for file in [corpus.join(name), scratch.join("again.syscap")] {
            let (info, shown) = (scratch.info(&file), &expected["sysprof"]);
            for key in ["samples", "marks", "dbus_messages", "logs"] {
                assert_eq!(info[key], shown[key].as_u64().unwrap_or(0), "{key} of {file:?}");
            }
            let functions = scratch.view(&file, "functions", &[]);
            for column in ["self", "total"] {
                let found = sums(&functions, "name", column);
                for (function, values) in shown["functions"].as_object().unwrap() {
                    let found = found.get(function).copied().unwrap_or(0.0);
                    assert_eq!(Some(found), values[column].as_f64(), "{function} in {file:?}");
                }
            }
            for (weight, key) in [("allocated", "allocated_bytes"), ("leaked", "leaked_bytes")] {
                if let Some(bytes) = expected["from_frames"][key].as_u64() {
                    assert_eq!(scratch.folded(&file, &["--weight", weight]).total(), bytes);
                }
            }
        }
    }
}

#[test]
fn a_gtk_capture_keeps_its_marks_messages_and_counters() {
    let Some(corpus) = shared("recordings/syscap") else { return };
    let (scratch, file) = (Scratch::new(), corpus.join("gtk-dbus-marks.syscap"));
    let expected = &expectations(&corpus)["gtk-dbus-marks.syscap"];
    let marks = scratch.view(&file, "marks", &[]);
    for (name, count) in expected["from_frames"]["marks"].as_object().unwrap() {
        let (group, name) = name.split_once('/').unwrap();
        let found =
            rows(&marks).iter().filter(|mark| mark["group"] == group && mark["name"] == name);
        assert_eq!(found.count(), *count, "{name}");
    }
    let messages = scratch.view(&file, "dbus", &[]);
    for (ours, theirs) in [
        ("signal", "signal"),
        ("method_call", "call"),
        ("method_return", "return"),
        ("error", "error"),
    ] {
        let found = rows(&messages).iter().filter(|message| message["type"] == ours);
        assert_eq!(found.count(), expected["from_frames"]["dbus_types"][theirs]);
    }
    let info = scratch.info(&file);
    let counters = expected["sysprof"]["counters_in_sysprof_cat"].as_object().unwrap();
    assert_eq!(rows(&info["counters"]).len(), counters.len());
    assert!(info["duration_s"].as_f64().unwrap() < 3.0, "an early mark must not move the start");
    let during = scratch.folded(&file, &["--during-mark", "grind"]).total();
    assert_eq!(during, expected["sysprof"]["samples_when_filtered_by_mark_Mill_grind"]);
}

#[test]
fn libraries_of_a_system_wide_recording_match_perf_report() {
    let Some(file) = shared("recordings/perf/quipper-systemwide.1-3.8.data") else { return };
    if !have_program("perf") {
        return;
    }
    let scratch = Scratch::new();
    let mut theirs = perf_data::perf_report(&scratch, file.to_str().unwrap(), "dso");
    let kernel = theirs.remove("[kernel.kallsyms]").unwrap();
    theirs.insert("[kernel]".into(), kernel);
    assert_eq!(sums(&scratch.view(&file, "libraries", &[]), "name", "self"), theirs);
}

#[test]
fn losses_are_counted() {
    let Some(file) = shared("recordings/perf/quipper-lost_samples-4.4.data") else { return };
    assert_eq!(Scratch::new().info(file)["lost"], 2);
}
