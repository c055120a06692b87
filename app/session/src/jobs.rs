//! Work on other threads, whose results come back to the thread that asked for it.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::thread;

/// As much as a main thread has.
const STACK_BYTES: usize = 8 << 20;

/// Carries news of finished jobs to the thread that started them.
pub trait Dispatcher: Send + Sync {
    /// Called on the job's thread. The thread that started the job must run `delivery`.
    fn dispatch(&self, delivery: Delivery);

    /// Called on the starting thread, as its first job starts and after its last has delivered.
    fn busy_changed(&self, _is_busy: bool) {}
}

impl Dispatcher for mpsc::Sender<Delivery> {
    fn dispatch(&self, delivery: Delivery) {
        // Without a receiver, nobody wants the result.
        let _ = self.send(delivery);
    }
}

type Receivers = HashMap<u64, Box<dyn FnOnce()>>;

thread_local! {
    static DISPATCHER: RefCell<Option<Arc<dyn Dispatcher>>> = RefCell::default();
    /// What to do with each job's result. These hold values that cannot leave this thread.
    /// They are not dropped when the thread ends, by when what they refer to may be gone.
    static RECEIVERS: RefCell<ManuallyDrop<Receivers>> = RefCell::default();
    static NEXT_JOB: Cell<u64> = const { Cell::new(0) };
    static RUNNING: Cell<usize> = const { Cell::new(0) };
}

/// Serves all the jobs that this thread starts from now on.
pub fn set_dispatcher(dispatcher: impl Dispatcher + 'static) {
    DISPATCHER.set(Some(Arc::new(dispatcher)));
}

fn dispatcher() -> Arc<dyn Dispatcher> {
    DISPATCHER.with_borrow(Clone::clone).expect("a thread sets its dispatcher before its first job")
}

/// A job that has ended.
pub struct Delivery(u64);

impl Delivery {
    /// Hands over the job's result.
    pub fn run(self) {
        let Some(receive) = RECEIVERS.with_borrow_mut(|all| all.remove(&self.0)) else { return };
        receive();
        RUNNING.set(running() - 1);
        if running() == 0 {
            dispatcher().busy_changed(false);
        }
    }
}

/// How many of this thread's jobs have yet to deliver their results.
pub fn running() -> usize {
    RUNNING.get()
}

/// Runs `work` on another thread, then `done` with its result on this one.
///
/// If `work` panics, `done` is dropped: a panic must not take an unsaved recording with it.
pub fn spawn<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
    done: impl FnOnce(T) + 'static,
) {
    start(work).then(done);
}

/// Starts `work` before it is known what to do with its result.
pub fn start<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Job<T> {
    let (send_result, result) = mpsc::channel();
    let (send_delivery, delivery) = mpsc::channel();
    let dispatcher = dispatcher();
    let run = move || {
        if let Ok(result) = panic::catch_unwind(AssertUnwindSafe(work)) {
            // The job may have been dropped.
            let _ = send_result.send(result);
        }
        if let Ok(delivery) = delivery.recv() {
            dispatcher.dispatch(delivery);
        }
    };
    if let Err(error) = thread::Builder::new().stack_size(STACK_BYTES).spawn(run) {
        eprintln!("smolder: cannot start a thread: {error}");
    }
    Job { result, send_delivery }
}

/// Work that has been started. Dropping it discards the result.
pub struct Job<T> {
    result: mpsc::Receiver<T>,
    send_delivery: mpsc::Sender<Delivery>,
}

impl<T: 'static> Job<T> {
    pub fn then(self, done: impl FnOnce(T) + 'static) {
        let Self { result, send_delivery } = self;
        let id = NEXT_JOB.replace(NEXT_JOB.get() + 1);
        let receive = move || {
            if let Ok(result) = result.try_recv() {
                done(result);
            }
        };
        RECEIVERS.with_borrow_mut(|all| all.insert(id, Box::new(receive)));
        if RUNNING.replace(running() + 1) == 0 {
            dispatcher().busy_changed(true);
        }
        if let Err(mpsc::SendError(delivery)) = send_delivery.send(Delivery(id)) {
            // The thread never started, which ends the job as a panic would.
            dispatcher().dispatch(delivery);
        }
    }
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
struct RunningGuard(Rc<Queue>);

impl Drop for RunningGuard {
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
        let epoch = queue.epoch.get();
        let start = move || {
            queue.busy.set(true);
            let guard = RunningGuard(queue);
            spawn(work, move |result| {
                let is_wanted = guard.0.epoch.get() == epoch;
                drop(guard);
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
