//! Passes the client's tables to the kernel's walk, and the walk's notes to the client.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;

use smolder_bpf::{Note, Notes, TableError, Walker};
use smolder_protocol::{Control, Nanos, RuntimeNote};

use crate::Handle;
use crate::tracker::Tracker;

/// Past this, the collector waits, so that a client cannot make it hold any number of descriptors.
const MAX_QUEUED: usize = 256;

type Request = (Control, Option<OwnedFd>);

pub struct Walking {
    walker: Arc<Walker>,
    notes: Option<Notes>,
    loader: Option<(SyncSender<Request>, JoinHandle<()>)>,
}

impl Walking {
    /// Tables are loaded on a thread of their own, since the rings would fill meanwhile.
    pub fn start(walker: &Arc<Walker>, handle: Handle) -> io::Result<Self> {
        let (requests, queue) = sync_channel(MAX_QUEUED);
        let shared = walker.clone();
        let thread = std::thread::Builder::new().name("smolder-tables".into());
        let thread = thread.spawn(move || load_tables(&shared, &queue, &handle))?;
        Ok(Self { walker: walker.clone(), notes: walker.notes(), loader: Some((requests, thread)) })
    }

    pub fn obey(&self, control: Control, descriptor: Option<OwnedFd>) {
        if let Control::Walk { keeps_copies } = control {
            self.walker.enable(keeps_copies);
        } else if let Some((requests, _)) = &self.loader {
            let _ = requests.send((control, descriptor));
        }
    }

    /// Call it after the round's process events, and before its samples.
    pub fn send_notes(&mut self, horizon: Nanos, tracker: &mut Tracker) {
        let Some(notes) = &mut self.notes else { return };
        for Note { time, pid, runtime, bytes } in notes.take_before(horizon) {
            if tracker.includes(pid, time) {
                let time = time.max(tracker.output.floor());
                tracker.output.record(time, &RuntimeNote { time, pid, runtime, bytes: &bytes });
            }
        }
    }

    /// Returns once the handle has a notice of every refused table.
    pub fn finish_loading(&mut self) {
        if let Some((requests, thread)) = self.loader.take() {
            drop(requests);
            let _ = thread.join();
        }
    }
}

fn load_tables(walker: &Walker, queue: &Receiver<Request>, handle: &Handle) {
    let mut told = Vec::new();
    loop {
        walker.prepare_for_table();
        let outcome = match queue.recv() {
            Ok((Control::Table(key), Some(table))) => walker.add_table(key, &table.into()),
            Ok((Control::SameTable { new, known }, _)) => walker.share_table(new, known),
            Ok((Control::RuntimeAt { pid, address }, _)) => {
                walker.hint_runtime(pid, address);
                continue;
            }
            Ok(_) => continue,
            Err(_) => return,
        };
        if let Some(error) = outcome.err().filter(|error| !told.contains(error)) {
            told.push(error);
            handle.notice(refusal(error));
        }
    }
}

fn refusal(error: TableError) -> &'static str {
    match error {
        TableError::Full => {
            "The kernel has no room for the unwinding tables of more binaries, so stacks through \
             the rest were copied, which can cut deep ones."
        }
        TableError::Invalid => {
            "An unwinding table was refused, since it was not a sealed memfd of whole words."
        }
    }
}
