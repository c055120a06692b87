//! Each message must lie between the times at which its sender sent it and its receiver had it.

use std::process::Command;

use smolder_model::{BusMessage, Nanos};
use smolder_tests::{
    Polkit, Run, Running, Scratch, SessionBus, Signal, SystemBus, User, have_root, skip,
};

use crate::{FILE, compile, having, number};

const TOLERANCE: Nanos = 1_000_000;
const CALLS: usize = 60;

struct Bench<'a> {
    scratch: &'a Scratch,
    address: String,
    _service: Running,
}

impl<'a> Bench<'a> {
    fn new(scratch: &'a Scratch, address: &str) -> Self {
        let program = compile(scratch, "stopwatch_bus.c", &["gio-2.0"]);
        let mut service = scratch.command(program).args([address, "serve"]).start();
        service.wait_for_output("serving");
        Self { scratch, address: address.into(), _service: service }
    }

    fn program(&self, args: &[&str]) -> Command {
        let mut command = self.scratch.command("./stopwatch_bus");
        command.arg(&self.address).args(args);
        command
    }

    /// Starts `smolder` as a recorder of a command that waits for `finish`.
    fn start(&self, smolder: &mut Command, options: &[&str]) -> Running {
        smolder.args(["record", "--force", "-o", FILE]).args(options);
        let script = "echo started; until [ -e done ]; do sleep 0.05; done; rm done";
        let mut recorder = smolder.args(["--", "sh", "-c", script]).start();
        recorder.wait_for_output("started");
        recorder
    }

    fn call(&self, count: usize) -> String {
        self.program(&["call", &count.to_string()]).succeed().stdout
    }

    /// A hypervisor can take milliseconds to run a CPU that had halted, and its guest cannot see
    /// that. Loops that yield to any other work keep the CPUs from halting.
    fn keep_cpus_awake(&self) -> Vec<Running> {
        let args = ["--idle", "0", "./stopwatch_bus", "-", "spin"];
        (0..cpu_count()).map(|_| self.scratch.command("chrt").args(args).start()).collect()
    }

    fn call_under_load(&self) -> String {
        let _load: Vec<_> = (0..2 * cpu_count()).map(|_| self.program(&["spin"]).start()).collect();
        self.call(CALLS)
    }

    /// Checks every time against the client's lines, and tells for each call whether it is exact.
    fn finish(&self, recorder: Running, lines: &str) -> Vec<bool> {
        self.scratch.write("done", "");
        recorder.finish().assert_success();
        let bytes = std::fs::read(self.scratch.join(FILE)).unwrap();
        let messages = smolder_store::read(&bytes).unwrap().tables.bus_messages;
        let view = self.scratch.view(FILE, "dbus", &[]);
        let calls = having(&view, "member", "Turn");
        assert_eq!(calls.len(), lines.lines().count());

        let mut exact = Vec::new();
        for (call, line) in calls.into_iter().zip(lines.lines()) {
            let times: Vec<Nanos> = line.split(' ').map(|time| time.parse().unwrap()).collect();
            let [sent, entered, left, received] = times[..] else { panic!("{line}") };
            assert_between(&messages[number(call, "id") as usize], sent, entered);
            assert_between(&messages[number(call, "reply_id") as usize], left, received);

            let is_exact = call.get("latency_ms").is_some();
            assert_ne!(is_exact, call.get("latency_at_most_ms").is_some(), "{call}");
            let least = number(call, if is_exact { "latency_ms" } else { "latency_at_least_ms" });
            let most = number(call, if is_exact { "latency_ms" } else { "latency_at_most_ms" });
            assert!(most * 1e6 >= (left - entered - TOLERANCE) as f64, "{call} against {line}");
            assert!(least * 1e6 <= (received - sent + TOLERANCE) as f64, "{call} against {line}");
            exact.push(is_exact);
        }

        let methods = self.scratch.view(FILE, "dbus-summary", &[]);
        let summary = having(&methods, "member", "Turn")[0];
        assert_eq!(summary["answered"], exact.len());
        assert_eq!(summary["bounded"], exact.iter().filter(|exact| !**exact).count());
        assert!(summary["min_ms"].as_f64().is_none_or(|least| least >= 2.0), "{summary}");
        exact
    }
}

fn cpu_count() -> usize {
    std::thread::available_parallelism().unwrap().get()
}

fn assert_between(message: &BusMessage, sent: Nanos, received: Nanos) {
    let late = message.time - message.slack - received;
    assert!(late <= TOLERANCE, "{late} ns after it was received: {message:?}");
    assert!(message.time >= sent, "{} ns before it was sent: {message:?}", sent - message.time);
}

fn can_trace() -> bool {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let version: Vec<u32> = release.split('.').take(2).flat_map(str::parse).collect();
    let is_recent = version[..] >= [6, 3][..];
    if !is_recent {
        skip("Linux 6.3");
    }
    is_recent && have_root()
}

#[test]
fn with_privilege_every_time_is_true_on_a_saturated_machine() {
    if !can_trace() {
        return;
    }
    let scratch = Scratch::new();
    let bus = SessionBus::start(&scratch, User::Current);
    let bench = Bench::new(&scratch, bus.address());
    let recorder = bench.start(&mut scratch.smolder(&[]), &["--bus", bus.address()]);
    assert_eq!(bench.finish(recorder, &bench.call_under_load()), [true; CALLS]);
}

#[test]
fn the_daemon_gives_true_times_for_the_session_bus_of_a_stopped_recorder() {
    if !can_trace() {
        return;
    }
    let scratch = Scratch::new();
    let system = SystemBus::start(&scratch, Polkit::Grant);
    let bus = SessionBus::start(&scratch, User::Nobody);
    let bench = Bench::new(&scratch, bus.address());
    let mut smolder = system.smolder(User::Nobody, &[]);
    smolder.env("DBUS_SESSION_BUS_ADDRESS", bus.address());
    let recorder = bench.start(&mut smolder, &["--session-bus", "--sampler", "daemon"]);
    let mut lines = bench.call_under_load();
    recorder.suspend();
    lines += &bench.call(20);
    recorder.signal(Signal::CONT);
    assert_eq!(bench.finish(recorder, &lines), [true; CALLS + 20]);
}

#[test]
fn the_daemon_gives_true_times_for_the_system_bus() {
    if !can_trace() {
        return;
    }
    let scratch = Scratch::new();
    let policy =
        r#"<allow own="org.example.Stopwatch"/><allow send_destination="org.example.Stopwatch"/>"#;
    let policy = format!(r#"<busconfig><policy context="default">{policy}</policy></busconfig>"#);
    scratch.write("system/policy/stopwatch.conf", policy);
    let bus = SystemBus::start(&scratch, Polkit::Grant);
    let bench = Bench::new(&scratch, &bus.address());
    let recorder = bench.start(&mut bus.smolder(User::Nobody, &[]), &["--system-bus"]);
    assert_eq!(bench.finish(recorder, &bench.call_under_load()), [true; CALLS]);
}

#[test]
fn without_privilege_a_time_is_true_or_a_bound() {
    let scratch = Scratch::new();
    let bus = SessionBus::start(&scratch, User::Current);
    let bench = Bench::new(&scratch, bus.address());
    scratch.program("libsmolder_preload.so");
    let _awake = bench.keep_cpus_awake();
    let options = ["--bus", bus.address(), "--sampler", "timer"];
    let recorder = bench.start(&mut scratch.smolder(&[]), &options);
    let mut lines = bench.call(CALLS) + &bench.call_under_load();
    recorder.suspend();
    lines += &bench.call(20);
    recorder.signal(Signal::CONT);
    let exact = bench.finish(recorder, &lines);
    assert_eq!(exact[2 * CALLS..], [false; 20]);
    let text = scratch.smolder(&["report", FILE, "--view", "dbus"]).succeed().stdout;
    assert!(text.contains("only bounds are known"), "{text}");

    scratch.smolder(&["export", FILE, "--format", "syscap", "-o", "out.syscap"]).succeed();
    let exported = scratch.view("out.syscap", "dbus", &[]);
    let calls = having(&exported, "member", "Turn");
    assert_eq!(Vec::from_iter(calls.iter().map(|call| call.get("latency_ms").is_some())), exact);
}

#[test]
fn without_privilege_not_every_time_is_a_bound() {
    let scratch = Scratch::new();
    let bus = SessionBus::start(&scratch, User::Current);
    let bench = Bench::new(&scratch, bus.address());
    scratch.program("libsmolder_preload.so");
    let options = ["--bus", bus.address(), "--sampler", "timer"];
    let recorder = bench.start(&mut scratch.smolder(&[]), &options);
    // While the service sleeps, it cannot keep the monitor from a CPU.
    bench.program(&["call", "200", "/sleep"]).succeed();
    scratch.write("done", "");
    recorder.finish().assert_success();
    let methods = scratch.view(FILE, "dbus-summary", &[]);
    let summary = having(&methods, "member", "Turn")[0];
    assert_eq!(summary["answered"], 200);
    assert!(number(summary, "bounded") < 200.0, "{summary}");
}

#[test]
fn copies_that_the_bus_had_to_keep_back_are_bounded() {
    let scratch = Scratch::new();
    let bus = SessionBus::start(&scratch, User::Current);
    let bench = Bench::new(&scratch, bus.address());
    let recorder = bench.start(&mut scratch.smolder(&[]), &["--bus", bus.address()]);
    recorder.suspend();
    // More than a socket holds.
    let mut lines = bench.call(250);
    recorder.signal(Signal::CONT);
    lines += &bench.call(CALLS);
    assert!(!bench.finish(recorder, &lines)[249]);
}
