//! The records of waits, with every kind of wait and of waker.

use smolder_model::*;

fn recording() -> Snapshot {
    let mut builder = Builder::new();
    let name = builder.string("mill");
    let process = builder.add_process(Process { pid: 7, name, ..Process::default() });
    let [thread, other] =
        [7, 8].map(|tid| builder.add_thread(Thread { process, tid, name, ..Thread::default() }));
    let location = builder.location_of(Function { name, ..Function::default() });
    let stack = builder.stack(StackId::EMPTY, location);
    let waker_stack = builder.stack(stack, location);
    let outside = Actor::Outside(builder.string("baker"));
    let timer = Actor::Interrupt(builder.string("timer"));
    let endings = [
        (WaitKind::Forked, Actor::Thread(other), Actor::Unknown),
        (WaitKind::Preempted, Actor::Unknown, outside),
        (WaitKind::Unfinished, Actor::Unknown, Actor::Unknown),
        (WaitKind::Slept, timer, Actor::Thread(other)),
        (WaitKind::Merged, outside, Actor::Unknown),
    ];
    for (index, (kind, waker, rival)) in (1..).zip(endings) {
        builder.add(Wait {
            time: index * 1000,
            duration: 500 + index,
            delay: index,
            thread,
            stack,
            is_stack_borrowed: kind == WaitKind::Merged,
            kind,
            waker,
            waker_stack,
            rival,
        });
    }
    builder.add(WaitGap { time: 7000, duration: 300 });
    builder.set_span(0, 8000);
    builder.finish()
}

#[test]
fn the_golden_file_of_waits_opens_whole() {
    let mut bytes = Vec::new();
    smolder_store::write(&recording(), &mut bytes).unwrap();
    assert_eq!(smolder_store::read(&bytes).unwrap(), recording());
    assert_eq!(smolder_store::read(include_bytes!("golden/waits.smolder")).unwrap(), recording());
}
