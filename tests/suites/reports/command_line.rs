//! Views, filters and errors, on recordings whose every sample is known.

use serde_json::json;
use smolder_model::*;
use smolder_tests::{Run, Scratch, User};

use crate::{column, row};

const MILLI: Nanos = 1_000_000;

/// Three threads of two processes take turns for 100 samples each, a millisecond apart.
fn three_turns(scratch: &Scratch) -> &'static str {
    let mut builder = Builder::new();
    let (start, event) =
        (7000 * MILLI, builder.add_event("cpu-clock", EventKind::Cpu, Unit::Samples, Some(MILLI)));
    let [server, client] =
        [("a-very-long-nam", 10, "/system.slice/a.service"), ("client", 20, "/user.slice")].map(
            |(name, pid, cgroup)| {
                let (name, cgroup) = (builder.string(name), builder.string(cgroup));
                builder.add_process(Process { pid, name, cgroup, ..Process::default() })
            },
        );
    let turns = [
        (server, 10, "first", "listen"),
        (server, 11, "worker 7", "serve"),
        (client, 20, "third", "ask"),
    ];
    for (turn, (process, tid, name, leaf)) in (0..).zip(turns) {
        let name = builder.string(name);
        let thread = builder.add_thread(Thread { process, tid, name, ..Thread::default() });
        let stack = ["main", leaf].into_iter().fold(StackId::EMPTY, |parent, name| {
            let name = builder.string(name);
            let location = builder.location_of(Function { name, ..Function::default() });
            builder.stack(parent, location)
        });
        for time in (0..100).map(|step| start + (turn * 100 + step) * MILLI) {
            builder.add_sample(event, Sample { time, thread, stack, cpu: 0, weight: 1.0 });
        }
    }
    let name = builder.string("paint");
    for time in [start + 95 * MILLI, start + 250 * MILLI] {
        builder.add(Mark { time, duration: 10 * MILLI, name, ..Mark::default() });
    }
    builder.set_span(start, start + 299 * MILLI);
    smolder_store::write(&builder.finish(), std::fs::File::create(scratch.join("turns")).unwrap())
        .unwrap();
    "turns"
}

#[test]
fn filters_choose_samples() {
    let scratch = Scratch::new();
    let file = three_turns(&scratch);
    let cases: [(&[&str], [u64; 3]); 10] = [
        (&["--from", "0.05", "--to", "0.12"], [50, 20, 0]),
        (&["--to", "0.299"], [100, 100, 100]),
        (&["--process", "a-very-long-name-in-full"], [100, 100, 0]),
        (&["--process", "20"], [0, 0, 100]),
        (&["--thread", "worker 7", "--thread", "20"], [0, 100, 100]),
        (&["--cgroup", "/sys/fs/cgroup/system.slice"], [100, 100, 0]),
        (&["--during-mark", "paint"], [5, 5, 10]),
        (&["--during-mark", "paint", "--process", "client"], [0, 0, 10]),
        (&["--focus", "^(ask|serve)$"], [0, 100, 100]),
        (&["--hide", "serve"], [100, 0, 100]),
    ];
    for (filters, expected) in cases {
        let folded = scratch.folded(file, filters);
        assert_eq!(
            ["listen", "serve", "ask"].map(|leaf| folded.weight_under(leaf)),
            expected,
            "{filters:?}"
        );
    }
    let rooted = scratch.folded(file, &["--root", "serve", "--group-by", "thread-name"]);
    assert_eq!(rooted.to_string(), "a-very-long-nam;worker 7;serve 100\n");
}

#[test]
fn a_finding_links_to_a_report_with_the_same_filters() {
    let scratch = Scratch::new();
    let filters = ["--from", "0.125", "--process", "10", "--thread", "worker 7", "--no-inline"];
    let findings = scratch.view(three_turns(&scratch), "summary", &filters)["findings"].take();
    let words = row(&findings, "kind", "hot_path")["arguments"].as_array().unwrap().iter();
    assert_eq!(
        Vec::from_iter(words.map(|word| word.as_str().unwrap())).join(" "),
        "--view callgraph --from 0.125 --process a-very-long-nam --thread worker 7 --focus serve --no-inline"
    );
}

#[test]
fn a_filter_that_matches_nothing_shows_nothing_and_says_so() {
    let scratch = Scratch::new();
    let file = three_turns(&scratch);
    for option in ["--process", "--thread", "--cgroup", "--focus", "--during-mark", "--from"] {
        let outcome = scratch
            .smolder(&["report", file, "--view", "functions", "--json", option, "404"])
            .succeed();
        assert_eq!(outcome.json(), json!([]), "{option}");
        assert!(outcome.stderr.contains("404"), "{option}: {}", outcome.stderr);
    }
}

#[test]
fn a_view_says_which_filters_it_cannot_apply() {
    let scratch = Scratch::new();
    let file = three_turns(&scratch);
    let filters = "--to 0.2 --process 10 --thread 11 --focus serve --root main --hide listen \
                   --hide-system --no-inline --collapse-recursion --group-by thread --match x";
    let of_stacks = "--focus --root --hide --hide-system --no-inline --collapse-recursion";
    for (view, expected) in [
        ("callgraph", "--match".into()),
        ("functions", "--group-by --match".into()),
        ("wakeups", format!("{of_stacks} --group-by --match")),
        ("marks", format!("--thread {of_stacks} --group-by")),
        ("counters", format!("--process --thread {of_stacks} --group-by --match")),
    ] {
        let mut command = scratch.smolder(&["report", file, "--view", view]);
        let said = command.args(filters.split_whitespace()).succeed().stderr;
        let lists = said.lines().filter_map(|line| line.split(": ").nth(1));
        let named = lists.filter(|list| list.starts_with("--")).flat_map(|list| list.split(", "));
        assert_eq!(Vec::from_iter(named).join(" "), expected, "{view}: {said}");
    }
    let focused = scratch.view(file, "processes", &["--focus", "serve"]);
    assert_eq!(column(&focused, "cpu_time_s"), ["0.1"]);
}

#[test]
fn every_view_has_text_and_json() {
    let scratch = Scratch::new();
    let file = three_turns(&scratch);
    let views = [
        ("summary", "client"),
        ("callgraph", "listen"),
        ("functions", "serve"),
        ("callers", "ask"),
        ("libraries", "[unknown]"),
        ("categories", "Other"),
        ("processes", "client"),
        ("threads", "worker 7"),
        ("cgroups", "/user.slice"),
        ("samples", "cpu-clock"),
    ];
    for (view, word) in views {
        let text = scratch
            .smolder(&["report", file, "--view", view, "--function", "main"])
            .succeed()
            .stdout;
        let json = scratch.view(file, view, &["--function", "main"]).to_string();
        assert!(text.contains(word) && json.contains(word), "{view}:\n{text}\n{json}");
    }
    assert_eq!(column(&scratch.view(file, "processes", &[]), "cpu_time_s"), ["0.2", "0.1"]);
    let info = scratch.info(file);
    assert_eq!([&info["samples"], &info["marks"], &info["events"][0]["total"]], [300, 2, 300]);
}

#[test]
fn recursion_counts_once_and_whole_weights_are_integers() {
    let scratch = Scratch::new();
    let file = scratch.write("stacks", "main;f;g;f;f 1\nmain;h 8.5\nmain 0.5\n");
    let functions = scratch.view(&file, "functions", &[]);
    assert_eq!(
        row(&functions, "name", "f").to_string(),
        r#"{"name":"f","library":"","self":1,"total":1}"#
    );
    assert_eq!(row(&functions, "name", "h")["total"], 8.5);
    let search = scratch
        .smolder(&["report", "stacks", "--view", "functions", "--json", "--search", "^[fg]"])
        .succeed();
    assert_eq!(column(&search.json(), "name"), ["f", "g"]);
    assert!(search.stderr.contains("smolder: 10% ("), "{}", search.stderr);
    let collapsed = scratch.view(&file, "callgraph", &["--collapse-recursion"]);
    assert_eq!(column(&collapsed, "name"), ["main", "h", "f"]);
}

#[test]
fn only_forks_indent_the_callgraph() {
    let scratch = Scratch::new();
    scratch.write("stacks", "start;main;a;x 6\nstart;main;b\u{1b}[2J 3\nstart;main 1\n");
    let text = scratch
        .smolder(&["report", "stacks", "--view", "callgraph", "--min-percent", "0"])
        .succeed()
        .stdout;
    let expected = [
        " Total    Self    Samples  Callers above callees",
        "100.0%                 10  start",
        "100.0%   10.0%         10  main",
        " 60.0%                  6  ├─ a",
        " 60.0%   60.0%          6  │  x",
        r" 30.0%   30.0%          3  └─ b\u{1b}[2J",
    ];
    assert_eq!(Vec::from_iter(text.lines()), expected);
}

#[test]
fn pipes_work_at_both_ends() {
    let scratch = Scratch::new();
    scratch
        .write("stacks", (0..5000).map(|it| format!("main;function_{it} 1\n")).collect::<String>());
    let script = r#"set -o pipefail; cat stacks | "$0" report - --view functions | head -n 1"#;
    let outcome =
        scratch.command("bash").args(["-c", script]).arg(scratch.program("smolder")).succeed();
    assert_eq!((outcome.stdout.lines().count(), &*outcome.stderr), (1, ""));
}

#[test]
fn mistakes_get_one_clear_error() {
    let scratch = Scratch::new();
    let file = three_turns(&scratch);
    let cases: [(&[&str], &str); 9] = [
        (&["report", "absent"], "cannot open absent"),
        (&["report", file, "--weight", "wall"], "--off-cpu"),
        (&["report", file, "--from", "2", "--to", "1"], "is after"),
        (&["report", file, "--from", "soon"], "seconds"),
        (&["report", file, "--focus", "f("], "regular expression"),
        (&["report", file, "--view", "callers"], "--function"),
        (&["export", file, "--format", "svg", "-o", "absent/out"], "cannot write absent/out"),
        (&["export", file, "--format", "svg", "-o", file], "the recording itself"),
        (&["view", file], "no display"),
    ];
    for (arguments, message) in cases {
        scratch.smolder(arguments).env_remove("GDK_BACKEND").run().assert_error(message);
    }
    assert_eq!(scratch.info(file)["samples"], 300);
}

#[test]
fn users_can_add_categories() {
    let scratch = Scratch::new();
    let file =
        scratch.write("stacks", "main;mill_grind;malloc 1\nmain;mill_grind;turn 2\nmain;free 4\n");
    let rules = scratch.home(User::Current).join(".config/smolder/categories.conf");
    scratch.write(&rules, "\u{feff}# Mine\r\n[Milling]\rfunctions = mill_*\tfree # not malloc\r\n");
    let categories = scratch.view(&file, "categories", &[]);
    assert_eq!(
        [column(&categories, "name"), column(&categories, "self")],
        [["Milling", "Memory"], ["6", "1"]]
    );

    scratch.write(&rules, "[Milling]\ncolor = green\n");
    let outcome = scratch.smolder(&["report", "stacks", "--view", "categories"]).succeed();
    assert!(outcome.stderr.contains("categories.conf was ignored: line 2"), "{}", outcome.stderr);
}
