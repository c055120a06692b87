//! The pages of threads, blocked time, locks and the process tree.

use smolder_model::*;
use smolder_tests::Scratch;

use crate::driver::App;
use crate::fixture::write_mill;

const MILLISECOND: Nanos = 1_000_000;

/// A porter queues for 200 ms behind the mill as it grinds, and then is idle for 500 ms.
pub fn add_porter(builder: &mut Builder) {
    let event = builder.add_event("blocked", EventKind::Blocked, Unit::Microseconds, None);
    let name = builder.string("porter");
    let thread = builder.add_thread(Thread {
        process: ProcessId(0),
        tid: 11,
        name,
        start: Some(0),
        end: None,
    });
    let mut stack = |frames: [&str; 2]| {
        frames.into_iter().fold(StackId::EMPTY, |parent, frame| {
            let libc = builder.string("libc.so.6");
            let library = (parent != StackId::EMPTY)
                .then(|| builder.add_library(Library { name: libc, ..Library::default() }));
            let name = builder.string(frame);
            let location = builder.location_of(Function { name, library, ..Function::default() });
            builder.stack(parent, location)
        })
    };
    let waker_stack = stack(["leave_store", "pthread_mutex_unlock"]);
    let waits = [
        (100, 200, stack(["fetch_sack", "pthread_mutex_lock"])),
        (400, 500, stack(["await_cart", "epoll_wait"])),
    ];
    for (start, length, stack) in waits {
        let time = start * MILLISECOND;
        let waker = Actor::Thread(ThreadId(0));
        builder.add(Wait {
            time,
            duration: length * MILLISECOND,
            thread,
            stack,
            waker,
            waker_stack,
            ..Wait::default()
        });
        builder.add_sample(
            event,
            Sample { time, thread, stack, cpu: 0, weight: length as f64 * 1000.0 },
        );
    }
}

#[test]
fn blocked_time_leads_to_a_lock_and_to_its_holder() {
    let scratch = Scratch::new();
    write_mill(&scratch, add_porter);
    let mut app = App::start(&scratch, &["--page", "scheduler", "mill.smolder"]);
    app.see_row(&["200 ms", "500 ms", "mill", "11"]);

    app.click("Blocked");
    app.see_row(&["100.0%", "200 ms", "lock", "fetch_sack"]);
    app.see("500 ms of idle time is set aside");
    app.press("Include Idle Time");
    app.see_row(&["71.4%", "500 ms", "idle", "await_cart"]);

    app.click("Locks");
    app.see_row(&["200 ms", "porter (11)", "fetch_sack", "mill (10) in leave_store 100%"]);
    app.press("porter (11)");
    app.keys(&["Return"]);
    app.see("Remove filter: Thread: mill (10)");
    app.see_row(&["100.0%", "200 ms", "crush (libstone.so)"]);
}

/// The mill forks a shell at 200 ms, which runs a sifter from 300 to 450 ms.
fn add_children(builder: &mut Builder) {
    let images =
        [("mill", 30, 10, 200, 210), ("shell", 30, 10, 210, 500), ("sifter", 31, 30, 300, 450)];
    for (name, pid, parent_pid, start, end) in images {
        let name = builder.string(name);
        let [start, end] = [start, end].map(|time| Some(time * MILLISECOND));
        builder.add_process(Process { pid, parent_pid, name, start, end, ..Process::default() });
    }
}

#[test]
fn processes_hang_under_their_parents() {
    let scratch = Scratch::new();
    write_mill(&scratch, add_children);
    let mut app = App::start(&scratch, &["--page", "processes", "mill.smolder"]);
    app.see_row(&["mill", "10", "900 ms", "≥ 1.00 s"]);
    app.see_row(&["300 ms", "sifter", "31"]);
    app.see("150 ms");
    app.press("shell");
    app.see("mill (10)");
    app.keys(&["Left"]);
    app.see_no("sifter");
    app.keys(&["Right"]);
    app.see("sifter");
}
