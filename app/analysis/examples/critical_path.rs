//! Times the critical path of one second among a million waits, for `./dev bench critical-path`.
//! It prints the milliseconds of a first question, which indexes the waits, and of a later one.

use std::sync::Arc;
use std::time::Instant;

use smolder_analysis::{Analysis, Cancel, Query, Selection, Weight};
use smolder_model::*;

const WAITS: i64 = 1_000_000;
const THREADS: u32 = 200;
/// 20,000 turns a second, which is as many as the recorder stores in a burst.
const TURN: Nanos = 50_000;

/// Threads hand one job on at random, so that every wait of a second is on its path.
fn recording() -> Snapshot {
    let mut random = fastrand::Rng::with_seed(1);
    let mut builder = Builder::new();
    let cpu = builder.add_event("cpu-clock", EventKind::Cpu, Unit::Samples, Some(20 * TURN));
    builder.add_event("blocked", EventKind::Blocked, Unit::Microseconds, None);
    let name = builder.string("relay");
    let process = builder.add_process(Process { pid: 1, name, ..Process::default() });
    let mut stacks = Vec::new();
    for tid in 1..=THREADS as i32 {
        builder.add_thread(Thread { process, tid, name, ..Thread::default() });
        let mut stack = StackId::EMPTY;
        for depth in 0..30 {
            let name = builder.string(&format!("step_{tid}_{depth}"));
            let location = builder.location_of(Function { name, ..Function::default() });
            stack = builder.stack(stack, location);
        }
        stacks.push(stack);
    }

    let mut asleep_since = vec![0; THREADS as usize];
    let mut waker = ThreadId(0);
    for turn in 1..=WAITS {
        let thread = ThreadId((waker.0 + random.u32(1..THREADS)) % THREADS);
        let start = turn * TURN;
        let time = std::mem::replace(&mut asleep_since[thread.index()], start + TURN);
        let stack = stacks[thread.index()];
        builder.add(Wait {
            time,
            duration: start - time,
            delay: TURN / 10,
            thread,
            stack,
            waker: Actor::Thread(waker),
            ..Wait::default()
        });
        if turn % 20 == 0 {
            builder.add_sample(cpu, Sample { time: start + 1, thread, stack, cpu: 0, weight: 1.0 });
        }
        waker = thread;
    }
    builder.set_span(0, WAITS * TURN);
    builder.finish()
}

fn main() {
    let analysis = Analysis::new(Arc::new(recording()));
    for second in [20, 30] {
        let span = second * NANOS_PER_SECOND..(second + 1) * NANOS_PER_SECOND;
        let threads = Some(vec![ThreadId(0)]);
        let selection = Selection { time: Some(vec![span]), threads, ..Selection::default() };
        let query = Query { selection, weight: Weight::Critical, ..Query::default() };
        let start = Instant::now();
        let view = analysis.view(&query, &Cancel::new()).expect("the thread has waits");
        println!("{}", start.elapsed().as_secs_f64() * 1000.0);
        assert_eq!(view.total(), 1e6);
    }
}
