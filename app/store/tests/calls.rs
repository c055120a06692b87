//! The records of calls and of their sums.

use smolder_model::*;

fn recording() -> Snapshot {
    let mut builder = Builder::new();
    let [name, fsync, file] = ["grind", "fsync", "/srv/store.db"].map(|text| builder.string(text));
    let process = builder.add_process(Process { pid: 7, name, ..Process::default() });
    let thread = builder.add_thread(Thread { process, tid: 7, name, ..Thread::default() });
    let location = builder.location_of(Function { name, ..Function::default() });
    let stack = builder.stack(StackId::EMPTY, location);
    let call = Call { time: 1000, duration: 700, thread, stack, name, ..Call::default() };
    let kind = CallKind::System;
    builder.add(call);
    builder.add(Call { time: 2000, duration: 0, is_unfinished: true, ..call });
    builder.add(Call { time: 3000, name: fsync, kind, error: 28, file, ..call });
    builder.add(CallSum {
        time: 0,
        duration: 8000,
        thread,
        name: fsync,
        kind,
        count: 9,
        errors: 2,
        unfinished: 1,
        total: 880,
        min: 100,
        max: 119,
    });
    builder.set_span(0, 8000);
    builder.finish()
}

#[test]
fn the_golden_file_of_calls_opens_whole() {
    let mut bytes = Vec::new();
    smolder_store::write(&recording(), &mut bytes).unwrap();
    assert_eq!(smolder_store::read(&bytes).unwrap(), recording());
    assert_eq!(smolder_store::read(include_bytes!("golden/calls.smolder")).unwrap(), recording());
}
