//! Idle and stuck threads, locks and the process tree, on waits that are laid out by hand.

use std::ops::Range;

use smolder_analysis::*;
use smolder_model::*;

use crate::made::{MILLI, Maker, selves, view};

const POLL: &str = "libc.so.6!poll;[kernel]!do_sys_poll;[kernel]!schedule";
const CONDITION: &str = "libc.so.6!pthread_cond_wait;[kernel]!futex_wait;[kernel]!schedule";
const MUTEX: &str = "libc.so.6!pthread_mutex_lock;[kernel]!futex_wait;[kernel]!schedule";
const MAIN_LOOP: &str = "main;libglib-2.0.so!g_main_loop_run;libglib-2.0.so!?1";

/// A recording of one second. Times are in milliseconds.
struct Scene {
    maker: Maker,
    blocked: EventId,
    main: ThreadId,
}

impl Scene {
    fn new() -> Self {
        let mut maker = Maker::new();
        maker.now = 1000 * MILLI;
        let blocked =
            maker.builder.add_event("blocked", EventKind::Blocked, Unit::Microseconds, None);
        Self { main: maker.thread, maker, blocked }
    }

    fn thread(&mut self, name: &str, tid: i32) -> ThreadId {
        let name = self.maker.builder.string(name);
        let thread = Thread { process: ProcessId(0), tid, name, start: Some(0), end: None };
        self.maker.builder.add_thread(thread)
    }

    fn process(&mut self, name: &str, pid: i32, parent_pid: i32, life: Range<i64>) -> ThreadId {
        let builder = &mut self.maker.builder;
        let name = builder.string(name);
        let start = Some(life.start * MILLI);
        let end = Some(life.end * MILLI);
        let process = builder.add_process(Process {
            pid,
            parent_pid,
            name,
            start,
            end,
            ..Process::default()
        });
        builder.add_thread(Thread { process, tid: pid, name, start, end })
    }

    fn wait(
        &mut self,
        thread: ThreadId,
        span: Range<i64>,
        stack: &str,
        waker: Option<(ThreadId, &str)>,
    ) {
        let stack = self.maker.stack(stack);
        let time = span.start * MILLI;
        let duration = (span.end - span.start) * MILLI;
        let mut wait = Wait { time, duration, thread, stack, ..Wait::default() };
        if let Some((waker, stack)) = waker {
            wait.waker = Actor::Thread(waker);
            wait.waker_stack = self.maker.stack(stack);
        }
        self.maker.builder.add(wait);
        let weight = (duration / 1000) as f64;
        self.maker.builder.add_sample(self.blocked, Sample { time, thread, stack, cpu: 0, weight });
    }
}

fn during(analysis: &Analysis, span: Range<i64>) -> Scope {
    let time = Some(Vec::from_iter(Some(span.start * MILLI..span.end * MILLI)));
    analysis.scope(&Selection { time, ..Selection::default() })
}

/// Running, blocked and idle.
fn split(analysis: &Analysis, thread: ThreadId, span: Range<i64>) -> [i64; 3] {
    let splits = analysis.time_splits(&during(analysis, span));
    let (_, split) = splits.iter().find(|(id, _)| *id == thread).unwrap();
    [split.running, split.blocked, split.idle].map(|time| time / MILLI)
}

#[test]
fn known_functions_say_whether_a_wait_is_idle() {
    let glib_thread = "libc.so.6!start_thread;libglib-2.0.so!?2";
    let futex = "libc.so.6!syscall;[kernel]!futex_wait";
    let cases = [
        (format!("{MAIN_LOOP};{POLL}"), true),
        (format!("{glib_thread};libglib-2.0.so!g_cond_wait;{futex}"), true),
        ("main;libc.so.6!accept;[kernel]!do_accept;[kernel]!inet_accept".into(), true),
        (
            format!(
                "main;libgio-2.0.so!g_dbus_proxy_call_sync;libglib-2.0.so!g_main_loop_run;{POLL}"
            ),
            false,
        ),
        (format!("{MAIN_LOOP};on_click;{POLL}"), false),
        (format!("{MAIN_LOOP};on_click;{MUTEX}"), false),
        (format!("{glib_thread};libglib-2.0.so!?3;{futex}"), false),
        (format!("main;await_result;{CONDITION}"), false),
        ("main;libc.so.6!usleep;[kernel]!do_nanosleep".into(), false),
    ];
    for (stack, is_idle) in cases {
        let mut scene = Scene::new();
        let main = scene.main;
        scene.wait(main, 100..400, &stack, None);
        let expected = if is_idle { [700, 0, 300] } else { [700, 300, 0] };
        assert_eq!(split(&scene.maker.analysis(), main, 0..1000), expected, "{stack}");
    }
}

#[test]
fn a_thread_that_never_wakes_is_idle_unless_it_is_deadlocked() {
    let cases = [("libc.so.6!wait4;[kernel]!do_wait", [0, 0, 1000]), (MUTEX, [0, 1000, 0])];
    for (stack, expected) in cases {
        let mut scene = Scene::new();
        let main = scene.main;
        scene.wait(main, 0..1000, &format!("main;{stack}"), None);
        assert_eq!(split(&scene.maker.analysis(), main, 0..1000), expected, "{stack}");
    }
}

#[test]
fn a_worker_is_idle_and_its_client_is_not() {
    let mut scene = Scene::new();
    let client = scene.main;
    let worker = scene.thread("worker", 101);
    let for_job = format!("work;await_job;{CONDITION}");
    let for_result = format!("main;await_result;{CONDITION}");
    scene.wait(worker, 0..100, &for_job, Some((client, "main")));
    scene.wait(client, 101..400, &for_result, Some((worker, "work")));
    scene.wait(worker, 401..500, &for_job, Some((client, "main")));
    // It is still waiting for the second result when the recording ends.
    scene.wait(client, 901..1000, &for_result, None);
    let analysis = scene.maker.analysis();
    assert_eq!(split(&analysis, worker, 0..1000), [801, 0, 199]);
    assert_eq!(split(&analysis, client, 0..1000), [602, 398, 0]);
    assert_eq!(split(&analysis, worker, 50..450), [301, 0, 99]);
    let states = Vec::from_iter(analysis.thread_states(worker).iter().map(|it| it.state));
    assert_eq!(states, [ThreadState::Idle, ThreadState::Running].repeat(2));
}

#[test]
fn a_main_loop_that_awaits_a_reply_or_a_child_is_blocked() {
    let mut scene = Scene::new();
    let main = scene.main;
    let reader = scene.thread("gdbus", 101);
    let child = scene.process("helper", 200, 100, 590..699);
    let stack = format!("{MAIN_LOOP};{POLL}");
    scene.wait(main, 10..100, &stack, None);
    scene.wait(main, 110..400, &stack, Some((reader, "read")));
    scene.wait(reader, 111..399, &stack, None);
    scene.wait(main, 600..700, &stack, Some((child, "exit")));
    let builder = &mut scene.maker.builder;
    let [caller, service] = [":1.1", ":1.2"].map(|name| builder.string(name));
    builder.add(BusName { time: 0, bus: Bus::Session, name: caller, owner: caller, pid: 100 });
    let header = BusMessage { bus: Bus::Session, serial: 7, ..BusMessage::default() };
    builder.add(BusMessage { time: 109 * MILLI, sender: caller, destination: service, ..header });
    let reply = BusMessage { kind: BusMessageKind::MethodReturn, reply_serial: 7, ..header };
    builder.add(BusMessage { time: 398 * MILLI, sender: service, destination: caller, ..reply });
    let analysis = scene.maker.analysis();
    assert_eq!(split(&analysis, main, 0..1000), [520, 390, 90]);
    assert_eq!(split(&analysis, reader, 0..1000), [712, 0, 288]);
}

/// Two readers queue behind an auditor, beside a main loop that has nothing to do.
fn queue() -> Analysis {
    let mut scene = Scene::new();
    let main = scene.main;
    let auditor = scene.thread("auditor", 101);
    let first = scene.thread("first", 102);
    let second = scene.thread("second", 103);
    let stack = format!("look_up;{MUTEX}");
    scene.wait(main, 100..900, &format!("{MAIN_LOOP};{POLL}"), None);
    scene.wait(first, 100..400, &stack, Some((auditor, "audit;libc.so.6!pthread_mutex_unlock")));
    scene.wait(second, 200..410, &stack, Some((first, "look_up;libc.so.6!pthread_mutex_unlock")));
    scene.maker.analysis()
}

#[test]
fn time_in_a_queue_goes_to_whoever_held_the_lock() {
    let analysis = queue();
    let describe = |span| {
        let rows = analysis.lock_waits(&during(&analysis, span));
        Vec::from_iter(rows.iter().map(|row| {
            let by = analysis
                .describe_releases(row, 9, |thread, function| format!("{thread} {function}"));
            format!("{} ms: {by}", row.waits.total / MILLI)
        }))
    };
    let all = [
        "300 ms: auditor (101) audit 100%",
        "210 ms: auditor (101) audit 95%, first (102) look_up 5%",
    ];
    assert_eq!(describe(0..1000), all);
    assert_eq!(describe(402..1000), ["8 ms: first (102) look_up 100%"]);
}

#[test]
fn idle_time_is_set_aside_on_request_and_by_findings() {
    let analysis = queue();
    let mut query = Query { weight: Weight::Wall, ..Query::default() };
    let whole = view(&analysis, &query);
    assert_eq!(selves(&whole), [("main", 800e3), ("look_up", 510e3)]);
    let reasons = whole.wait_reasons();
    let reasons =
        whole.functions().into_iter().filter_map(|row| Some(reasons.get(&row.function)?[0]));
    assert_eq!(Vec::from_iter(reasons), [("idle", 800e3), ("lock", 510e3)]);
    let findings = Vec::from_iter(whole.findings().iter().map(Finding::text)).join("\n");
    for expected in [
        "2 threads waited for a lock in `look_up`, for 510 ms in all. `auditor (101)` held it longest",
        "leads to `look_up`, which spends 100",
        "were idle for 800 ms",
    ] {
        assert!(findings.contains(expected), "{findings}");
    }

    query.shape.hide_idle = true;
    let active = view(&analysis, &query);
    assert_eq!((selves(&active), active.idle_time()), (vec![("look_up", 510e3)], 800 * MILLI));
    query.selection.time = Some(Vec::from_iter(Some(0..150 * MILLI)));
    let early = view(&analysis, &query);
    assert_eq!((early.total(), early.idle_time()), (50e3, 50 * MILLI));
}

#[test]
fn an_idle_program_is_not_said_to_be_waiting() {
    let mut scene = Scene::new();
    let main = scene.main;
    scene.wait(main, 100..900, &format!("{MAIN_LOOP};{POLL}"), None);
    scene.wait(main, 950..960, "main;libc.so.6!fsync", None);
    let analysis = scene.maker.analysis();
    let findings = view(&analysis, &Query::default()).findings();
    let [finding] = Vec::from_iter(findings.iter().filter(|it| !it.kind.is_caveat()))[..] else {
        panic!("{findings:?}")
    };
    let expected = "`app` was idle for 800 ms of 1.00 s. In the rest, it ran for 190 ms and waited for 10.0 ms.";
    assert_eq!((finding.kind, finding.text().as_str()), (FindingKind::IdleTime, expected));
    assert_eq!(view(&analysis, &finding.link.as_ref().unwrap().1).total(), 10e3);
}

#[test]
fn the_process_tree_joins_a_fork_to_its_exec_and_survives_a_circle() {
    let mut scene = Scene::new();
    scene.process("app", 300, 100, 500..510);
    scene.process("ld", 300, 100, 510..600);
    scene.process("app", 200, 100, 100..110);
    scene.process("env", 200, 100, 110..120);
    scene.process("cc", 200, 100, 120..400);
    scene.process("as", 201, 200, 300..350);
    scene.process("reused", 200, 300, 550..560);
    scene.process("hen", 400, 401, 700..800);
    scene.process("egg", 401, 400, 700..800);
    let analysis = scene.maker.analysis();
    let profile = analysis.profile();
    let outline = |wanted: &[ProcessId]| {
        let tree = analysis.activity().process_tree(wanted.iter().copied());
        Vec::from_iter(tree.iter().map(|node| {
            let name = analysis
                .activity()
                .node_name(node, |id| &profile.strings[profile.processes[id].name]);
            format!("{}{name} {}", " ".repeat(node.depth), node.duration() / MILLI)
        }))
    };
    let all =
        ["app 1000", " env → cc 300", "  as 50", " ld 100", "  reused 10", "egg 100", " hen 100"];
    assert_eq!(outline(&Vec::from_iter(profile.processes.ids())), all);
    assert_eq!(outline(&[ProcessId(6)]), all[..3]);
    assert_eq!(analysis.activity().with_descendants(ProcessId(5)), [3, 4, 5, 6].map(ProcessId));
}
