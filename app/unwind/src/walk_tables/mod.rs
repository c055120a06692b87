//! Gets the kernel a table for each binary that it needs one of.
//!
//! The kernel reports no miss. A stack that it cannot finish comes with a copy, and the frames in
//! that show which binaries are in use. Tables are read, built and sent on a thread of their own,
//! which no recording waits for.

mod cache;
mod pending;
mod sender;

use std::fs::File;
use std::sync::{Arc, Weak, mpsc};

use smolder_symbols::RuntimeAddress;

use crate::Module;
use crate::runtime::Runtime;
use pending::Pending;
pub use pending::finish_caching_tables;
pub(crate) use pending::note_cut_stack;
use sender::TableSender;

/// What to tell the collector. A key is what the kernel knows a file by.
pub enum TableMessage {
    Table { key: u64, sealed: File },
    SameTable { new: u64, known: u64 },
    RuntimeAt { pid: i32, address: u64 },
}

enum News {
    Key(u64),
    Mapped { pid: i32, address: u64 },
    Sampled(#[expect(dead_code, reason = "it counts until it is dropped")] Pending),
}

/// It does nothing until it is started.
#[derive(Default)]
pub struct WalkTables {
    thread: Option<mpsc::Sender<(Weak<Module>, News)>>,
    is_eager: bool,
}

impl WalkTables {
    /// If it `is_eager`, tables that cost little are sent as soon as their binaries are mapped,
    /// which suits a few processes better than a whole system.
    pub fn start(&mut self, is_eager: bool, send: impl Fn(TableMessage) + Send + 'static) {
        let (sender, news) = mpsc::channel();
        let thread = std::thread::Builder::new().name("walk-tables".into());
        let started = thread.spawn(move || TableSender::new(send).run(&news));
        *self = Self { thread: started.ok().map(|_| sender), is_eager };
    }

    pub(crate) fn is_started(&self) -> bool {
        self.thread.is_some()
    }

    /// A module has a key for each file with its contents.
    pub fn add_key(&self, module: &Arc<Module>, key: u64) {
        self.tell(module, News::Key(key));
    }

    pub fn note_mapping(&self, module: &Arc<Module>, pid: i32, start: RuntimeAddress) {
        if self.is_eager || module.runtime != Runtime::default() {
            self.tell(module, News::Mapped { pid, address: start.0 });
        }
    }

    pub(crate) fn note_frame(&self, module: &Arc<Module>) {
        self.tell(module, News::Sampled(Pending::new(module)));
    }

    fn tell(&self, module: &Arc<Module>, news: News) {
        if let Some(thread) = &self.thread {
            let _ = thread.send((Arc::downgrade(module), news));
        }
    }
}
