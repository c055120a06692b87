//! A recording's date is that of its start, wherever the start has moved.

use std::time::{Duration, SystemTime};

use crate::*;

const COMMAND: &str = "sleep 2.5; echo waited; exec sleep 600";

#[track_caller]
fn assert_dated_truly(scratch: &Scratch, file: &str, earliest: SystemTime, latest: SystemTime) {
    let profile = read(scratch.join(file)).unwrap();
    let date = profile.date().unwrap();
    let since_1970 = date.as_nanosecond() as u64 + profile.duration() as u64;
    let end = SystemTime::UNIX_EPOCH + Duration::from_nanos(since_1970);
    assert!((earliest..=latest).contains(&end), "{end:?} is not in {earliest:?}..{latest:?}");

    let info = scratch.info(file);
    let details = info["details"].as_array().unwrap().iter();
    let shown: Vec<_> = details.filter(|it| it["key"] == "Date").map(|it| &it["value"]).collect();
    let format = [&format!("--date=@{}", date.as_second()), "--utc", "+%FT%TZ"];
    assert_eq!(shown, [scratch.command("date").args(format).succeed().stdout.trim()]);
}

fn check(options: &[&str]) {
    let scratch = Scratch::new();
    let mut record = scratch.smolder(&["record", "-o", FILE]);
    let mut recorder = record.args(options).args(["--", "sh", "-c", COMMAND]).start();
    recorder.wait_for_output("waited");
    let asked = SystemTime::now();
    recorder.signal(Signal::USR1);
    recorder.wait_for_output("out.1.smolder");
    let written = SystemTime::now();
    recorder.stop(Signal::INT).assert_success();
    assert_dated_truly(&scratch, "out.1.smolder", asked, written);
    assert_dated_truly(&scratch, FILE, written, SystemTime::now());
}

#[test]
fn after_a_delay() {
    check(&["--delay", "1.5"]);
}

#[test]
fn of_the_flight_recorder() {
    check(&["--keep-last", "0.5"]);
}
