//! A real server, whose backends wake each other with signals.

use std::path::PathBuf;

use smolder_tests::*;

use super::{Path, with_culprits};
use crate::start_recording;

/// Debian keeps the server's programs off the `PATH`.
fn programs() -> Option<PathBuf> {
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let mut folders = versions.map(|version| version.path().join("bin")).chain(["/usr/bin".into()]);
    let found = folders.find(|folder| folder.join("initdb").exists());
    if found.is_none() {
        skip("PostgreSQL");
    }
    found
}

#[test]
fn an_update_waits_for_the_backend_that_holds_its_row() {
    let (Some(scratch), Some(programs)) = (with_culprits(), programs()) else { return };
    let here = scratch.path().to_str().unwrap();
    let command = |name: &str| scratch.command_as(User::Nobody, programs.join(name));
    command("initdb").args(["--no-sync", "--auth=trust", "data"]).succeed();
    let mut server = command("postgres").args(["-D", "data", "-F", "-h", "", "-k", here]).start();
    server.wait_for_output("ready to accept connections");
    let psql = |statements: &[&str]| {
        let mut psql = command("psql");
        psql.args(["-X", "-h", here, "postgres"]);
        psql.args(statements.iter().flat_map(|statement| ["-c", statement]));
        psql
    };
    let update = "update sacks set weight = weight + 1";
    psql(&["create table sacks as select 1 as weight"]).succeed();

    let mut waiter = psql(&[r"\! until [ -e go ]; do sleep 0.01; done", update]).start();
    let bystander = scratch.command("./culprits").arg("stand-by").start();
    let pids = [&server, &waiter, &bystander].map(|process| process.pid().to_string());
    let options = ["--off-cpu", "--pid", &pids[0], "--pid", &pids[1], "--pid", &pids[2]];
    let recorder = start_recording(&scratch, &options);
    // The waiter looks for a deadlock after a second, and then waits again.
    let hold =
        ["begin", update, "select pg_backend_pid()", r"\! touch go", "select pg_sleep(2); commit"];
    let holder = psql(&hold).arg("-At").succeed().stdout;
    wait_until("the update", || waiter.has_exited());
    recorder.stop(Signal::INT).assert_success();
    server.stop(Signal::INT).assert_success();

    let holder: u64 = holder.lines().find_map(|line| line.parse().ok()).unwrap();
    let whole = Path::of(&scratch, &["--thread", &pids[1]]);
    let end = super::number(whole.stretches.last().unwrap(), "to_s");
    let path = Path::of(&scratch, &["--thread", &pids[1], "--from", &(end - 2.0).to_string()]);
    path.assert_blames(|stack| stack.has("pg_sleep"));
    assert!(path.percent(|stretch| stretch["pid"] == holder) >= 90.0);
    path.assert_says(&["waited for `postgres`", "timer"]);
}
