//! The one thread that has the recording's [`State`], and the ways to reach it.
//!
//! It takes everything in the order in which it was sent, so an answer to [`Owner::ask`] also says
//! that all earlier batches are in. It never waits for a source, a disk or a pipe.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};
use std::sync::{Arc, Mutex};
use std::thread;

use smolder_model::Warning;

use crate::request::Request;
use crate::state::State;
use crate::status::Ending;

/// A source that is this many batches ahead of the owner waits.
const MAX_QUEUED_BATCHES: usize = 16;

type Job = Box<dyn FnOnce(&mut State) + Send>;

/// The thread ends with the last of these handles.
#[derive(Clone)]
pub(crate) struct Owner {
    jobs: Sender<Job>,
    requests: Sender<Request>,
}

impl Owner {
    pub fn start(mut state: State, requests: Sender<Request>) -> io::Result<Self> {
        let (jobs, queue) = channel::<Job>();
        thread::Builder::new().name("owner".into()).spawn(move || {
            for job in queue {
                // What the other sources record is still worth saving after one has panicked.
                let _ = catch_unwind(AssertUnwindSafe(|| job(&mut state)));
            }
        })?;
        Ok(Self { jobs, requests })
    }

    /// Has a small change made, and does not wait for it.
    pub fn tell(&self, change: impl FnOnce(&mut State) + Send + 'static) {
        // The thread outlives this handle.
        let _ = self.jobs.send(Box::new(change));
    }

    /// Waits for the answer. A panic in `question` becomes the caller's.
    pub fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut State) -> T + Send + 'static,
    ) -> T {
        let (reply, answer) = sync_channel(1);
        self.tell(move |state| _ = reply.send(question(state)));
        answer.recv().expect("the owner answers unless the question panics")
    }

    /// Adds a sentence for the user. The recording goes on.
    pub fn warn(&self, warning: Warning) {
        self.tell(|state| state.builder.warn(warning));
    }

    /// Ends the whole recording, unless it is ending already.
    pub fn end(&self, ending: Ending) {
        let _ = self.requests.send(Request::End(ending));
    }
}

/// The half of a source that runs on the owner's thread, and turns its batches into rows.
pub(crate) trait BatchHandler: Send + 'static {
    type Batch: Send + 'static;

    fn handle(&mut self, batch: Self::Batch, state: &mut State);
}

/// Takes one source's batches to its handler.
pub(crate) struct BatchSender<H: BatchHandler> {
    batches: SyncSender<H::Batch>,
    /// Only the owner locks it. It is empty after the handler has panicked.
    inbox: Arc<Mutex<Option<Inbox<H>>>>,
}

struct Inbox<H: BatchHandler> {
    handler: H,
    batches: Receiver<H::Batch>,
}

impl<H: BatchHandler> BatchSender<H> {
    pub fn new(handler: H) -> Self {
        let (sender, batches) = sync_channel(MAX_QUEUED_BATCHES);
        Self { batches: sender, inbox: Arc::new(Mutex::new(Some(Inbox { handler, batches }))) }
    }

    pub fn send(&self, batch: H::Batch, owner: &Owner) {
        if self.batches.send(batch).is_err() {
            return;
        }
        let slot = Arc::clone(&self.inbox);
        owner.tell(move |state| {
            let Ok(mut slot) = slot.lock() else { return };
            let Some(mut inbox) = slot.take() else { return };
            if let Ok(batch) = inbox.batches.try_recv() {
                inbox.handler.handle(batch, state);
            }
            *slot = Some(inbox);
        });
    }
}

impl<H: BatchHandler + Default> Default for BatchSender<H> {
    fn default() -> Self {
        Self::new(H::default())
    }
}
