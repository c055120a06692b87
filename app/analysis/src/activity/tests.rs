use std::sync::Arc;

use smolder_model::BusMessageKind::{Error, MethodCall, MethodReturn, Signal};
use smolder_model::*;

use super::*;
use crate::{Analysis, Marks, Scope, Selection};

const MS: Nanos = 1_000_000;

fn analyse(fill: impl FnOnce(&mut Builder)) -> (Analysis, Scope) {
    let mut builder = Builder::new();
    builder.set_span(0, 2000 * MS);
    fill(&mut builder);
    let analysis = Analysis::new(Arc::new(builder.finish()));
    let everything = analysis.scope(&Selection::default());
    (analysis, everything)
}

fn add_thread(builder: &mut Builder, pid: i32, name: &str, start: Option<Nanos>) -> ThreadId {
    let name = builder.string(name);
    let process = builder.add_process(Process { pid, name, start, ..Process::default() });
    builder.add_thread(Thread { process, tid: pid, name, ..Thread::default() })
}

fn add_name(builder: &mut Builder, time: Nanos, name: &str, owner: &str, pid: i32) {
    let name = builder.string(name);
    let owner = builder.string(owner);
    builder.add(BusName { time, bus: Bus::Session, name, owner, pid });
}

/// `serial` is a call's own, or that of the call that a reply answers.
fn send(builder: &mut Builder, time: Nanos, kind: BusMessageKind, serial: u32, ends: [&str; 2]) {
    let [sender, destination] = ends.map(|name| builder.string(name));
    let member = builder.string(if kind == MethodCall { "Grind" } else { "" });
    let (serial, reply_serial) = if kind == MethodCall { (serial, 0) } else { (99, serial) };
    let header =
        BusMessage { sender, destination, member, serial, reply_serial, ..Default::default() };
    builder.add(BusMessage { time, kind, bus: Bus::Session, ..header });
}

#[test]
fn percentiles_are_those_of_the_textbook() {
    let hundreds = Durations::of((1..=200).rev().map(|n| n * 10).collect());
    let expected =
        Durations { count: 200, total: 201_000, min: 10, median: 1005, p99: 1980, max: 2000 };
    assert_eq!(hundreds, expected);
    assert_eq!((Durations::of(vec![7]).p99, Durations::of(vec![]).count), (7, 0));
}

#[test]
fn calls_pair_with_their_own_replies_and_servers() {
    let (analysis, everything) = analyse(|builder| {
        for (pid, name, connection) in [(10, "a", ":1.1"), (20, "b", ":1.2"), (30, "mill", ":1.3")]
        {
            add_thread(builder, pid, name, None);
            add_name(builder, 0, connection, connection, pid);
        }
        // Both clients use serial 5, and the first call starts the service.
        send(builder, 10, MethodCall, 5, [":1.1", "org.example.Mill"]);
        add_name(builder, 15, "org.example.Mill", ":1.3", 0);
        send(builder, 20, MethodCall, 5, [":1.2", "org.example.Mill"]);
        send(builder, 30, Error, 5, [":1.3", ":1.2"]);
        send(builder, 70, MethodReturn, 5, [":1.3", ":1.1"]);
        send(builder, 80, MethodCall, 6, [":1.1", "org.example.Mill"]);
        add_name(builder, 85, "org.example.Mill", "", 0);
        send(builder, 90, MethodCall, 7, [":1.1", "org.example.Mill"]);
        send(builder, 95, Error, 7, ["org.freedesktop.DBus", ":1.1"]);
        send(builder, 99, Signal, 0, [":1.3", ""]);
    });
    let activity = analysis.activity();
    let calls = [0, 1, 4, 5].map(|index| activity.delivery(index));
    assert_eq!(calls.map(|call| call.latency()), [Some(60), Some(10), None, Some(5)]);
    assert_eq!(calls.map(|call| call.destination.pid), [30, 30, 30, 0]);
    assert_eq!(activity.peer_name(activity.delivery(7).sender, 99), "org.example.Mill");

    let [summary] = activity.method_summaries(&activity.messages(&everything, ""))[..] else {
        panic!("one method was called");
    };
    assert_eq!((summary.calls, summary.errors, summary.slowest), (4, 2, 0));
    assert_eq!((summary.latencies.total, summary.latencies.median), (75, 10));

    let served = activity.served_call(3).unwrap();
    assert_eq!(served, ServedCall { call: 0, span: 10..70, process: Some(ProcessId(2)) });
    let all = activity.served_calls(&activity.messages(&everything, ""), &summary);
    assert_eq!(
        (all.time, all.processes),
        (Some(vec![10..70, 20..30, 90..95]), Some(vec![ProcessId(2)]))
    );
    let of_b = Selection { processes: Some(vec![ProcessId(1)]), ..Selection::default() };
    assert_eq!(activity.messages(&analysis.scope(&of_b), ""), [1, 2]);
    assert_eq!(activity.messages(&everything, "GRIND :1.2"), [1, 2]);
    let nothing = Selection { processes: Some(vec![]), ..Selection::default() };
    assert!(activity.messages(&analysis.scope(&nothing), "").is_empty());
}

#[test]
fn only_frames_can_be_late_and_early_marks_find_their_program() {
    let (analysis, everything) = analyse(|builder| {
        add_thread(builder, 10, "sh", Some(0));
        add_thread(builder, 10, "app", Some(MS));
        for (time, duration, name) in [
            (-900_000, 0, "mapped window"),
            (100, 5, "frameclock cycle"),
            (200, 40, "frameclock cycle"),
            (210, 20, "layout"),
            (300, 17, "frameclock cycle"),
        ] {
            let time = time * MS;
            let duration = duration * MS;
            let name = builder.string(name);
            builder.add(Mark { time, duration, pid: 10, name, ..Mark::default() });
        }
    });
    let activity = analysis.activity();
    let marks = &analysis.profile().tables.marks;
    let all = activity.marks(&everything, "");
    assert_eq!(activity.frames(&all), Frames { count: 3, late: vec![2, 4] });
    activity.set_frame_budget(20 * MS);
    let summaries = activity.mark_summaries(&all);
    let rows: Vec<_> =
        summaries.iter().map(|row| (row.durations.count, row.late, row.longest)).collect();
    assert_eq!(rows, [(3, 1, 2), (1, 0, 3), (1, 0, 0)]);
    assert_eq!(activity.mark_process_name(&marks[0]), "app");
    let during = Selection { marks: Some(Marks::One(2)), ..Selection::default() };
    assert_eq!(activity.marks(&analysis.scope(&during), ""), [2, 3]);
}

#[test]
fn the_scheduler_is_summed_within_the_selection() {
    let (analysis, everything) = analyse(|builder| {
        let worker = add_thread(builder, 10, "worker", None);
        let boss = add_thread(builder, 20, "boss", None);
        let timer = Waker::Interrupt(builder.string("timer"));
        for (time, cpu, delay, waker) in
            [(100, 0, 1, timer), (500, 1, 9, Waker::Thread(boss)), (1500, 1, 2, timer)]
        {
            let time = time * MS;
            let delay = delay * MS;
            builder.add(Run { time, duration: 100 * MS, cpu, thread: worker, delay });
            builder.add(Wakeup {
                count: 1,
                time: time - delay,
                cpu,
                thread: worker,
                waker,
                from_idle: waker == timer,
            });
        }
    });
    let activity = analysis.activity();
    let [all] = activity.thread_schedules(&everything)[..] else { panic!("one thread ran") };
    assert_eq!(
        (all.running, all.migrations, all.delays.total, all.most_delayed),
        (300 * MS, 1, 12 * MS, 1)
    );
    let [wakeups] = &activity.wakeup_summaries(&everything)[..] else { panic!("one was woken") };
    assert_eq!((wakeups.wakeups, wakeups.from_idle, wakeups.per_second), (3, 2, 1.5));
    let causes: Vec<_> =
        wakeups.causes.iter().map(|&(cause, n)| (activity.cause_name(cause), n)).collect();
    assert_eq!(causes, [("timer", 2), ("boss", 1)]);

    let time = Some(Vec::from_iter(Some(550 * MS..1550 * MS)));
    let later = analysis.scope(&Selection { time, ..Selection::default() });
    assert_eq!(activity.thread_schedules(&later)[0].running, 100 * MS);
    assert_eq!(activity.wakeup_summaries(&later)[0].per_second, 1.0);
}

#[test]
fn idle_processes_are_listed_after_busy_ones() {
    let (analysis, everything) = analyse(|builder| {
        add_thread(builder, 10, "sleeper", None);
        let thread = add_thread(builder, 20, "spinner", None);
        let event = builder.add_event("cpu-clock", EventKind::Cpu, Unit::Samples, Some(MS));
        for time in 0..30 {
            builder.add_sample(
                event,
                Sample { time, thread, stack: StackId::EMPTY, cpu: 0, weight: 1.0 },
            );
        }
    });
    let rows = |query| {
        let rows = analysis.activity().process_summaries(&everything, query);
        rows.iter().map(|row| (row.process.0, row.cpu_time)).collect::<Vec<_>>()
    };
    assert_eq!(rows(""), [(1, Some(30 * MS)), (0, Some(0))]);
    assert_eq!(rows("10"), [(0, Some(0))]);
}
