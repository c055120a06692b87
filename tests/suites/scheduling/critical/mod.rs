//! The critical path of programs that are slow for a planted reason, with a bystander beside each.

mod bus;
mod postgres;

use serde_json::Value;
use smolder_tests::*;

use crate::assert_near;

fn compile(scratch: &Scratch, source: &str, package: &str) {
    let flags = scratch.command("pkg-config").args(["--cflags", "--libs", package]).succeed();
    let flags = ["-O2", "-pthread"].into_iter().chain(flags.stdout.split_whitespace());
    scratch.compile(source, &Vec::from_iter(flags));
}

fn with_culprits() -> Option<Scratch> {
    let scratch = have_root().then(Scratch::new)?;
    compile(&scratch, "culprits.c", "sysprof-capture-4");
    Some(scratch)
}

fn record(scratch: &Scratch, command: &[&str]) -> String {
    let mut recorder = scratch.smolder(&["record", "-o", "out", "--off-cpu", "--"]);
    recorder.args(command).succeed().stdout
}

fn record_culprit(way: &str) -> Option<Scratch> {
    let scratch = with_culprits()?;
    record(&scratch, &["./culprits", way]);
    Some(scratch)
}

fn number(row: &Value, key: &str) -> f64 {
    row[key].as_f64().unwrap_or_else(|| panic!("no number {key} in {row}"))
}

fn find<'a>(view: &'a Value, key: &str, value: &str) -> &'a Value {
    let found = view.as_array().unwrap().iter().find(|row| row[key] == value);
    found.unwrap_or_else(|| panic!("no {key} is {value} in {view:#}"))
}

/// What the view and the weight say of one subject.
struct Path {
    stretches: Vec<Value>,
    stacks: Folded,
    text: String,
}

impl Path {
    /// Checks that the stretches follow each other, and that the weights add up to them.
    fn of(scratch: &Scratch, subject: &[&str]) -> Self {
        let view = scratch.view("out", "critical-path", subject);
        let mut report = scratch.smolder(&["report", "out", "--view", "critical-path"]);
        let path = Self {
            stretches: view.as_array().unwrap().clone(),
            stacks: scratch.folded("out", &[subject, &["--weight", "critical"]].concat()),
            text: report.args(subject).succeed().stdout,
        };
        println!("{}", path.text);
        for pair in path.stretches.windows(2) {
            assert_eq!(pair[0]["to_s"], pair[1]["from_s"], "{pair:?}");
        }
        path.assert_length(path.seconds(|_| true));
        path
    }

    fn seconds(&self, counts: impl Fn(&Value) -> bool) -> f64 {
        let counted = self.stretches.iter().filter(|stretch| counts(stretch));
        counted.map(|stretch| number(stretch, "to_s") - number(stretch, "from_s")).sum()
    }

    fn percent(&self, counts: impl Fn(&Value) -> bool) -> f64 {
        100.0 * self.seconds(counts) / self.seconds(|_| true)
    }

    #[track_caller]
    fn assert_length(&self, seconds: f64) {
        assert_near("the sum of the weights", self.stacks.total() as f64, seconds * 1e6, 1.0);
    }

    #[track_caller]
    fn assert_blames(&self, is_cause: impl Fn(&FoldedStack) -> bool) {
        let cause = self.stacks.percent(is_cause);
        let bystander = self.stacks.percent(|stack| stack.has("stand_by"));
        println!("{cause:.1}% on the cause and {bystander:.1}% on the bystander");
        // On a busy machine, the other threads on the path truly wait long for a CPU.
        let crowding = self.percent(|stretch| stretch["state"] == "runnable").min(25.0);
        assert!(cause >= 90.0 - crowding && bystander <= 2.0, "{cause}% and {bystander}%");
    }

    #[track_caller]
    fn assert_says(&self, words: &[&str]) {
        let sentence = self.text.lines().next().unwrap();
        assert!(words.iter().all(|words| sentence.contains(words)), "{sentence}");
    }

    /// In the order in which the path last reaches them.
    fn processes(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for name in self.stretches.iter().map(|stretch| stretch["process"].as_str().unwrap()) {
            names.retain(|&earlier| earlier != name);
            names.push(name);
        }
        names
    }
}

#[test]
fn a_start_is_explained_by_the_one_worker_that_is_not_idle() {
    let Some(scratch) = record_culprit("start") else { return };
    let path = Path::of(&scratch, &[]);
    path.assert_blames(|stack| stack.has("load_settings"));
    path.assert_says(&["`culprits` took", "waited for `pool`", "`load_settings`", "sleeping"]);
    let is_nap = |it: &Value| it["state"] == "blocked" && it["reason"] == "sleep or timer";
    assert_near("the nap", path.seconds(is_nap), 1.0, 3.0);
    assert_eq!(path.percent(|stretch| is_nap(stretch) && stretch["estimate"] == true), 0.0);

    let summary = scratch.smolder(&["report", "out"]).succeed().stdout;
    assert!(summary.contains("`load_settings`"), "{summary}");
    assert!(summary.contains("--view critical-path"), "{summary}");
    assert!(!summary.contains("went to waiting"), "{summary}");
}

#[test]
fn threads_that_queue_on_a_mutex_wait_for_its_sleeping_holder() {
    let Some(scratch) = record_culprit("mutex") else { return };
    let path = Path::of(&scratch, &[]);
    path.assert_blames(|stack| stack.has("sleep_with_lock"));
    path.assert_says(&["waited for `holder`", "`sleep_with_lock`"]);

    let waiter = path.stretches.iter().rfind(|stretch| stretch["thread"] == "waiter").unwrap();
    let tid = waiter["tid"].to_string();
    Path::of(&scratch, &["--thread", &tid]).assert_blames(|stack| stack.has("sleep_with_lock"));
    let [from, to] = [0.8, 0.4].map(|before| (number(waiter, "to_s") - before).to_string());
    let middle = Path::of(&scratch, &["--thread", &tid, "--from", &from, "--to", &to]);
    middle.assert_length(0.4);
    middle.assert_blames(|stack| stack.has("sleep_with_lock"));
    middle.assert_says(&["`waiter`, over 400 ms"]);
}

#[test]
fn the_path_crosses_pipes_sockets_eventfds_loopback_and_exits() {
    let Some(scratch) = record_culprit("relay") else { return };
    let path = Path::of(&scratch, &[]);
    path.assert_blames(|stack| stack.has("sleep_at_source"));
    let relays = ["source", "by-pipe", "by-unix", "by-eventfd", "by-tcp", "culprits"];
    assert_eq!(path.processes(), relays);
    assert_eq!(path.stretches[0]["process"], "culprits");
}

#[test]
fn a_frame_is_explained_by_the_worker_that_it_waited_for() {
    let Some(scratch) = record_culprit("frame") else { return };
    let marks = scratch.view("out", "marks", &[]);
    let frame = find(&marks, "name", "frame");
    let path = Path::of(&scratch, &["--mark", &frame["id"].to_string()]);
    path.assert_length(number(frame, "duration_ms") / 1000.0);
    path.assert_blames(|stack| stack.has("decode_picture"));
    path.assert_says(&["`frame` took", "for `pool`"]);
}

#[test]
fn a_build_is_as_slow_as_its_longest_chain_of_steps() {
    let Some(scratch) = with_culprits().filter(|_| have_program("make")) else { return };
    for step in ["generate", "compile", "link", "docs"] {
        std::fs::hard_link(scratch.join("culprits"), scratch.join(step)).unwrap();
    }
    scratch.write(
        "Makefile",
        "all: program manual\n\
         program: object; ./link step 400\n\
         object: source; ./compile step 700\n\
         source:; ./generate step 400\n\
         manual:; ./docs step 700\n",
    );
    record(&scratch, &["sh", "-c", "./culprits stand-by & make -j2; kill $!"]);
    let path = Path::of(&scratch, &[]);
    let chain = ["generate", "compile", "link"];
    path.assert_blames(|stack| chain.contains(&stack.frames[0].as_str()));
    let mut steps = path.processes();
    steps.retain(|name| !["sh", "make"].contains(name));
    assert_eq!(steps, chain);
}

#[test]
fn a_thread_that_answers_at_once_is_not_blamed_for_its_own_affairs() {
    let Some(scratch) = with_culprits() else { return };
    let milliseconds: u32 = record(&scratch, &["./culprits", "request"]).trim().parse().unwrap();
    let path = Path::of(&scratch, &[]);
    assert_near("own_sleep", path.stacks.weight_under("own_sleep") as f64, 6e5, 25.0);
    // On a busy machine, the server can take too long for that to be a mere pause.
    if milliseconds < 40 {
        path.assert_blames(|stack| stack.has("own_work") || stack.has("own_sleep"));
    }
}

#[test]
fn a_wait_for_a_cpu_names_who_had_it() {
    let Some(scratch) = record_culprit("crowded") else { return };
    let path = Path::of(&scratch, &[]);
    path.assert_blames(|stack| stack.has("crowded_work"));
    let behind = |name: &str| {
        path.percent(|it| it["other"].as_str().is_some_and(|other| other.starts_with(name)))
    };
    assert!(behind("") > path.percent(|stretch| stretch["state"] == "runnable") / 2.0);
    // On a busy machine, others have that CPU for longer than the hog does.
    if path.percent(|stretch| stretch["state"] == "running") > 40.0 {
        assert!(behind("hog") > 25.0);
    }
}

#[test]
fn thinned_waits_are_estimates_and_blame_no_bystander() {
    let Some(scratch) = record_culprit("flood") else { return };
    let path = Path::of(&scratch, &[]);
    assert!(path.percent(|stretch| stretch["thread"] == "bystander") <= 2.0);
    // A machine that is busy enough slows the flood until every wait is stored.
    if path.seconds(|_| true) < 4.0 {
        assert!(path.percent(|stretch| stretch["estimate"] == true) > 10.0);
        path.assert_says(&["an estimated"]);
    }
}

#[test]
fn a_waker_that_is_not_recorded_is_named() {
    let Some(scratch) = have_root().then(Scratch::new) else { return };
    scratch.command("mkfifo").arg("letters").succeed();
    let script = "exec 3>letters; sleep 0.5; echo >&3; exec 3>&-; sleep 100; true";
    let _writer = scratch.command("bash").args(["-c", script]).start();
    record(&scratch, &["cat", "letters"]);
    let path = Path::of(&scratch, &[]);
    path.assert_says(&["waiting for `bash`, which was not recorded"]);
    assert_eq!(path.processes(), ["cat"]);
    assert!(path.percent(|stretch| stretch["reason"] == "pipe") > 50.0);
}

#[test]
fn a_recording_without_waits_says_how_to_get_them() {
    let scratch = Scratch::new();
    scratch.smolder(&["record", "-o", "out", "--", "true"]).succeed();
    scratch.smolder(&["report", "out", "--view", "critical-path"]).run().assert_error("--off-cpu");
    scratch.smolder(&["report", "out", "--weight", "critical"]).run().assert_error("--off-cpu");
}
