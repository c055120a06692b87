//! A recording whose every figure is known by construction.

use smolder_model::*;
use smolder_tests::Scratch;

pub const MARKUP_NAME: &str = "<b>sift</b>&amp;\0";

const MILLISECOND: Nanos = 1_000_000;

/// Writes `mill.smolder`: 1,000 samples in one second.
///
/// | Until  | Process | Stack                          |
/// |--------|---------|--------------------------------|
/// | 600 ms | mill    | main, grind, crush (libstone)  |
/// | 900 ms | mill    | main, sieve, [`MARKUP_NAME`]   |
/// | 1 s    | oven    | main, bake                     |
pub fn write_mill(scratch: &Scratch, more: impl FnOnce(&mut Builder)) {
    let mut builder = Builder::new();
    builder.set_span(0, 1000 * MILLISECOND);
    let event = builder.add_event("cpu-clock", EventKind::Cpu, Unit::Samples, Some(MILLISECOND));
    let [mill, oven] = [("mill", 10), ("oven", 20)].map(|(name, pid)| {
        let name = builder.string(name);
        let process = builder.add_process(Process { pid, name, ..Process::default() });
        builder.add_thread(Thread { process, tid: pid, name, ..Thread::default() })
    });
    let name = builder.string("libstone.so");
    let libstone = builder.add_library(Library { name, ..Library::default() });
    let phases = [
        (0..600, mill, &["main", "grind", "crush"][..]),
        (600..900, mill, &["main", "sieve", MARKUP_NAME]),
        (900..1000, oven, &["main", "bake"]),
    ];
    for (times, thread, frames) in phases {
        let stack = frames.iter().fold(StackId::EMPTY, |parent, &name| {
            let (library, name) = ((name == "crush").then_some(libstone), builder.string(name));
            let location = builder.location_of(Function { name, library, ..Function::default() });
            builder.stack(parent, location)
        });
        for time in times.map(|time| time * MILLISECOND) {
            builder.add_sample(event, Sample { time, thread, stack, cpu: 0, weight: 1.0 });
        }
    }
    more(&mut builder);
    let file = std::fs::File::create(scratch.join("mill.smolder")).unwrap();
    smolder_store::write(&builder.finish(), file).unwrap();
}

/// Adds a little of everything that has a page or a track of its own.
pub fn add_activity(builder: &mut Builder) {
    let (time, duration, pid) = (100 * MILLISECOND, 50 * MILLISECOND, 10);
    let (name, thread, stack) = (builder.string(MARKUP_NAME), ThreadId(0), StackId(2));
    builder.add(Mark { time, duration, pid, group: name, name, message: name });
    builder.add(Log { time, pid, domain: name, message: name, ..Log::default() });
    let counter = builder.add_counter(Counter { category: name, name, ..Counter::default() });
    builder.add(CounterPoint { time, counter, value: 1.0 });
    builder.add(BusMessage { time, interface: name, member: name, ..Default::default() });
    builder.add(Run { time, duration, cpu: 0, thread, delay: 0 });
    let waker = Waker::Interrupt(name);
    builder.add(Wakeup { time, cpu: 0, thread, waker, from_idle: true, count: 1 });
    builder.add(HeapEvent { time, thread, stack, address: 8, bytes: 4000, count: 1 });
    let blocked = builder.add_event("blocked", EventKind::Blocked, Unit::Microseconds, None);
    builder.add_sample(blocked, Sample { time, thread, stack, cpu: 0, weight: 250_000.0 });
    builder.add_detail("Machine", MARKUP_NAME, MARKUP_NAME);
}
