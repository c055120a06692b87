//! Idle and stuck threads, locks and the process tree, in real recordings.

use serde_json::Value;
use smolder_tests::*;

/// What `office.c` spends on its jobs, or holds its lock for.
const WORK_MS: f64 = 300.0;

fn record_office(scratch: &Scratch, way: &str) {
    scratch.compile("office.c", &["-O2", "-pthread", "-fno-optimize-sibling-calls"]);
    scratch
        .smolder(&["record", "-o", "out", "--off-cpu", "--scheduler", "--", "./office", way])
        .succeed();
}

fn named<'a>(rows: &'a Value, key: &str, name: &str) -> Vec<&'a Value> {
    rows.as_array().unwrap().iter().filter(|row| row[key] == name).collect()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn workers_and_servers_are_idle_where_their_client_is_blocked() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    record_office(&scratch, "ask");
    let all = scratch.folded("out", &["--weight", "blocked"]);
    let active = scratch.folded("out", &["--weight", "blocked", "--hide-idle"]);
    for function in ["await_result", "await_reply"] {
        assert!(all.weight_under(function) as f64 > WORK_MS * 800.0, "{function}");
        assert_eq!(active.weight_under(function), all.weight_under(function), "{function}");
    }
    for function in ["await_job", "await_request"] {
        assert!(active.weight_under(function) * 10 < all.weight_under(function), "{function}");
    }

    let threads = scratch.view("out", "scheduler", &[]);
    for name in ["pool", "server"] {
        let thread = named(&threads, "name", name)[0];
        assert!(number(&thread["blocked_ms"]) >= WORK_MS * 0.9, "{thread}");
        assert!(number(&thread["idle_ms"]) >= WORK_MS, "{thread}");
    }
    assert_eq!(named(&threads, "name", "client")[0]["idle_ms"], 0.0);

    // The parts of a thread's time add up to its life.
    let process = &scratch.view("out", "processes", &["--idle", "--process", "office"])[0];
    let threads = scratch.view("out", "threads", &["--weight", "wall"]);
    let main =
        named(&threads, "name", "office").into_iter().find(|it| it["tid"] == it["pid"]).unwrap();
    let parts =
        ["running_ms", "runnable_ms", "blocked_ms", "idle_ms"].map(|key| number(&main[key]));
    let life = 1000.0 * (number(&process["end_s"]) - number(&process["start_s"]));
    crate::assert_near("life", parts.iter().sum(), life, 15.0);

    let wakeups = scratch.view("out", "wakeups", &["--thread", "pool"]);
    let inside = named(&wakeups[0]["wakers"], "name", "office")[0];
    assert!(number(&named(&inside["threads"], "name", "client")[0]["count"]) >= 1.0);
}

#[test]
fn a_queue_for_a_mutex_names_its_holder() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    record_office(&scratch, "queue");
    let locks = scratch.view("out", "locks", &[]);
    let waiters = named(&locks, "function", "read_ledger");
    assert_eq!(waiters.len(), 4, "{locks}");
    for waiter in waiters {
        let holder = &waiter["released_by"][0];
        assert_eq!([&holder["thread"], &holder["function"]], ["auditor", "audit_ledger"]);
        assert!(number(&holder["total_ms"]) > WORK_MS / 2.0, "{waiter}");
    }
    assert!(named(&locks, "function", "await_job").iter().all(|it| number(&it["total_ms"]) < 50.0));

    let top = &scratch.view("out", "functions", &["--weight", "blocked"])[0];
    assert_eq!(top["name"], "read_ledger");
    assert!(number(&top["reasons"]["lock"]) > number(&top["self"]) * 0.9, "{top}");
}

#[test]
fn a_script_reads_as_a_tree() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let script = "timeout 9 sleep 0.3; sleep 0.1; true";
    scratch.smolder(&["record", "-o", "out", "--", "sh", "-c", script]).succeed();
    let rows = scratch.view("out", "processes", &["--idle"]);
    let timeout =
        named(&rows, "name", "timeout").into_iter().min_by_key(|it| it["depth"].as_u64()).unwrap();
    let sleeps = named(&rows, "name", "sleep");
    let inner = sleeps.iter().find(|it| it["parent_pid"] == timeout["pid"]).unwrap();
    assert_eq!([&timeout["depth"], &inner["depth"]], [1, 2]);
    assert!((0.3..=number(&timeout["duration_s"])).contains(&number(&inner["duration_s"])));

    let text = scratch.smolder(&["report", "out", "--view", "processes"]).succeed().stdout;
    let column = text.find("Process").unwrap();
    let title = |line: &str| String::from_iter(line.chars().skip(column));
    let titles = Vec::from_iter(text.lines().skip(1).map(title));
    let expected = ["sh", "  timeout", "    sleep", "  sleep"];
    assert_eq!(titles.len(), expected.len(), "{text}");
    assert!(titles.iter().zip(expected).all(|(title, start)| title.starts_with(start)), "{text}");
}
