use smolder_model::{EventId, Snapshot};
use smolder_protocol::{EventInfo, Exit, Pause, Switch, Watermark};
use smolder_symbols::DebugSearch;

use super::*;

const TID: i32 = 7;

/// Feeds one thread's records, with times in microseconds.
struct Rig {
    waiting: Waiting,
    builder: Builder,
    assembler: Assembler,
}

impl Rig {
    fn new() -> Self {
        let events = vec![EventInfo { kind: EventKind::Waiting, ..EventInfo::default() }];
        let mut builder = Builder::new();
        let waiting =
            Waiting::new(&Header { events, scheduler: true, ..Header::default() }, &mut builder);
        Self { waiting, builder, assembler: Assembler::new(DebugSearch::default()) }
    }

    fn note(&mut self, record: Record) {
        self.waiting.note(&record, &mut self.builder, &mut self.assembler);
    }

    fn switch(&mut self, time: u64, kind: SwitchKind) {
        self.note(Record::Switch(Switch {
            time: time * 1000,
            pid: TID,
            tid: TID,
            kind,
            ..Switch::default()
        }));
    }

    fn wake(&mut self, time: u64) {
        let (time, waker_pid, waker_tid) = (time * 1000, 9, 9);
        self.note(Record::Wakeup(protocol::Wakeup {
            time,
            pid: TID,
            tid: TID,
            waker_pid,
            waker_tid,
            kernel_chain: &[],
        }));
    }

    fn stack(&mut self, time: u64, function: &str) {
        let name = self.builder.string(function);
        let location =
            self.builder.location_of(smolder_model::Function { name, ..Default::default() });
        let stack = self.builder.stack(StackId::EMPTY, location);
        let thread = self.assembler.tasks.thread(&mut self.builder, 0, TID, TID);
        let sample = protocol::Sample { time: time * 1000, tid: TID, ..Default::default() };
        self.waiting.note_wait_stack(&sample, thread, stack, &self.builder);
    }

    fn finish(mut self, time: u64) -> Snapshot {
        self.note(Record::Watermark(Watermark { time: time * 1000, flush: 1 }));
        self.builder.finish()
    }
}

/// Microseconds blocked and runnable in `function`.
fn waited(profile: &Snapshot, function: &str) -> [f64; 2] {
    let is_in = |stack| {
        profile
            .walk(stack)
            .any(|at| profile.function_name(profile.frames(at)[0].function) == function)
    };
    [0, 1].map(|event| {
        let samples = profile.samples[EventId(event)].iter();
        samples.filter(|sample| is_in(sample.stack)).map(|sample| sample.weight).sum()
    })
}

#[test]
fn a_wakeup_parts_blocked_from_runnable() {
    let mut rig = Rig::new();
    rig.stack(10, "sleep");
    rig.switch(10, SwitchKind::Blocked);
    rig.wake(100);
    rig.switch(130, SwitchKind::InFromIdle);
    rig.stack(150, "spin");
    rig.switch(150, SwitchKind::Preempted);
    rig.switch(200, SwitchKind::In);
    rig.wake(209);
    rig.stack(210, "race");
    rig.switch(210, SwitchKind::Blocked);
    rig.switch(215, SwitchKind::In);
    let profile = rig.finish(300);

    let waits = ["sleep", "spin", "race"].map(|function| waited(&profile, function));
    assert_eq!(waits, [[90.0, 30.0], [0.0, 50.0], [0.0, 5.0]]);
    let runs: Vec<_> = profile
        .tables
        .runs
        .iter()
        .map(|run| [run.time, run.duration, run.delay].map(|t| t / 1000))
        .collect();
    assert_eq!(runs, [[0, 10, 0], [130, 20, 30], [200, 10, 50], [215, 85, 5]]);
    let from_idle: Vec<_> = profile.tables.wakeups.iter().map(|wakeup| wakeup.from_idle).collect();
    assert_eq!(from_idle, [true, false]);
}

#[test]
fn paused_time_and_time_after_the_exit_are_not_waits() {
    let mut rig = Rig::new();
    rig.switch(0, SwitchKind::FoundAsleep);
    rig.stack(5, "poll");
    rig.note(Record::Pause(Pause { time: 100_000, paused: true }));
    rig.note(Record::Pause(Pause { time: 900_000, paused: false }));
    rig.switch(900, SwitchKind::FoundAsleep);
    rig.stack(905, "poll");
    rig.switch(950, SwitchKind::In);
    rig.assembler.tasks.exit(&mut rig.builder, 960_000, TID, TID);
    rig.note(Record::Exit(Exit { time: 960_000, pid: TID, tid: TID }));
    rig.switch(961, SwitchKind::Blocked);
    let profile = rig.finish(5000);
    assert_eq!((waited(&profile, "poll"), profile.sample_count()), ([150.0, 0.0], 2));
}

#[test]
fn thinning_keeps_totals_and_tells_long_waits_from_short() {
    let (mut rig, mut time) = (Rig::new(), 0);
    for turn in 0..50_000 {
        let (function, length) = if turn % 100 == 1 { ("long", 400) } else { ("short", 4) };
        if turn < 2 || turn % 1001 == 0 {
            rig.stack(time, function);
        }
        rig.switch(time, SwitchKind::Blocked);
        rig.wake(time + length);
        rig.switch(time + length + 1, SwitchKind::In);
        time += length + 3;
    }
    let profile = rig.finish(time);

    assert_eq!(waited(&profile, "long"), [500.0 * 400.0, 500.0]);
    assert_eq!(waited(&profile, "short"), [49_500.0 * 4.0, 49_500.0]);
    assert_eq!(profile.tables.runs.iter().map(|run| run.duration).sum::<Nanos>(), 50_000 * 2000);
    assert_eq!(profile.tables.wakeups.iter().map(|wakeup| wakeup.count).sum::<u32>(), 50_000);
    assert!(
        profile.sample_count() < 200
            && profile.tables.runs.len().max(profile.tables.wakeups.len()) < 7000
    );
    assert!(profile.tables.runs.is_sorted_by(|a, b| a.time + a.duration <= b.time));
    assert!(profile.tables.lost(LossKind::Thinned) > 49_000);
}
