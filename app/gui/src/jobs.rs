//! Work off the main thread.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use gtk::{gio, glib};

thread_local! {
    static RUNNING: Cell<usize> = const { Cell::new(0) };
}

/// How many jobs have yet to deliver their results.
pub fn running() -> usize {
    RUNNING.get()
}

/// Runs `work` on another thread, then `done` with its result on the main one.
pub fn spawn<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
    done: impl FnOnce(T) + 'static,
) {
    follow(gio::spawn_blocking(work), done);
}

/// Runs `done` with the result of work that has been started already.
pub fn follow<T: 'static>(handle: gio::JoinHandle<T>, done: impl FnOnce(T) + 'static) {
    if RUNNING.replace(running() + 1) == 0 {
        crate::timings::Start::now().note("busy");
    }
    glib::spawn_future_local(async move {
        // A panic has been printed by now. It must not take an unsaved recording with it.
        if let Ok(result) = handle.await {
            done(result);
        }
        RUNNING.set(running() - 1);
        crate::timings::note_when_settled();
    });
}

/// A question that is asked again and again, where only the newest answer matters.
///
/// One job runs at a time. Those that arrive meanwhile replace each other, so a drag across the
/// timeline neither queues up work nor waits for the drag to end.
#[derive(Default)]
pub struct Latest(Rc<Queue>);

#[derive(Default)]
struct Queue {
    busy: Cell<bool>,
    waiting: RefCell<Option<Box<dyn FnOnce()>>>,
    /// Answers to questions asked before this last changed are dropped.
    epoch: Cell<u64>,
}

/// Starts the waiting job when the running one ends, even in a panic.
struct Turn(Rc<Queue>);

impl Drop for Turn {
    fn drop(&mut self) {
        self.0.busy.set(false);
        if let Some(start) = self.0.waiting.take() {
            start();
        }
    }
}

impl Latest {
    pub fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
        done: impl FnOnce(T) + 'static,
    ) {
let queue = self.0.clone();
let epoch = self.0.epoch.get();
        let start = move || {
            queue.busy.set(true);
            let turn = Turn(queue);
            spawn(work, move |result| {
                let is_wanted = turn.0.epoch.get() == epoch;
                drop(turn);
                if is_wanted {
                    done(result);
                }
            });
        };
        if self.0.busy.get() {
            self.0.waiting.replace(Some(Box::new(start)));
        } else {
            start();
        }
    }

    pub fn is_idle(&self) -> bool {
        !self.0.busy.get()
    }

    /// Drops the answers to everything asked so far.
    pub fn cancel(&self) {
        self.0.epoch.set(self.0.epoch.get() + 1);
        self.0.waiting.take();
    }
}

impl Drop for Latest {
    fn drop(&mut self) {
        self.cancel();
    }
}
