//! The thread that reads, builds and sends tables.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, Write};
use std::sync::mpsc::{Receiver, TryRecvError};
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use smolder_symbols::Binary;
use smolder_walk::table;

use super::cache::Cache;
use super::pending::Pending;
use super::{News, TableMessage};
use crate::Module;
use crate::runtime::Runtime;
use crate::runtimes::recognize;

/// The table of a binary up to this size takes milliseconds to build.
const SMALL_BINARY: u64 = 4 << 20;
/// Past this, the quota is kept for binaries that are known to run.
const EAGER_QUOTA: usize = table::QUOTA / 2;
/// The processes that may wait to be told of one runtime.
const MAX_WAITING: usize = 1024;

#[derive(Clone, Copy, Default, PartialEq)]
enum Progress {
    #[default]
    Unneeded,
    /// It was mapped, but its table would cost too much unless it runs.
    Postponed,
    Queued,
    Sent {
        key: u64,
        is_runtime: bool,
    },
    Impossible,
}

#[derive(Default)]
struct Entry {
    module: Weak<Module>,
    progress: Progress,
    /// The keys, and the pids with their addresses, that wait for the table.
    keys: Vec<u64>,
    places: Vec<(i32, u64)>,
}

pub(super) struct TableSender<Sink> {
    send: Sink,
    cache: Option<Cache>,
    /// By module number.
    entries: FxHashMap<u32, Entry>,
    /// A binary that is closed and opened again is another module, but has the same key.
    sent_keys: FxHashMap<u64, Progress>,
    /// With the size of each binary.
    queue: Vec<(u64, Pending)>,
    sent_bytes: usize,
}

impl<Sink: Fn(TableMessage)> TableSender<Sink> {
    pub fn new(send: Sink) -> Self {
        let (entries, sent_keys, queue) = Default::default();
        Self { send, cache: Cache::open(), entries, sent_keys, queue, sent_bytes: 0 }
    }

    /// Cached tables go first, and then the smallest binaries'.
    pub fn run(mut self, news: &Receiver<(Weak<Module>, News)>) {
        loop {
            let next = if self.queue.is_empty() {
                news.recv().map_err(|_| TryRecvError::Disconnected)
            } else {
                news.try_recv()
            };
            match next {
                Ok((module, news)) => {
                    module.upgrade().into_iter().for_each(|it| self.note(&it, &news))
                }
                Err(TryRecvError::Disconnected) if self.queue.is_empty() => return,
                Err(_) => self.build_next(),
            }
        }
    }

    fn note(&mut self, module: &Arc<Module>, news: &News) {
        if self.entries.len() == self.entries.capacity() {
            self.entries.retain(|_, entry| entry.module.strong_count() > 0);
        }
        let entry = self.entries.entry(module.number).or_default();
        entry.module = Arc::downgrade(module);
        match *news {
            News::Key(key) => match self.sent_keys.get(&key) {
                Some(&progress) => entry.progress = progress,
                None => entry.keys.push(key),
            },
            News::Mapped { pid, address } => {
                if entry.places.len() < MAX_WAITING {
                    entry.places.push((pid, address));
                }
                if entry.progress == Progress::Unneeded {
                    self.seek(module, module.runtime != Runtime::default());
                }
            }
            News::Sampled(_)
                if matches!(entry.progress, Progress::Unneeded | Progress::Postponed) =>
            {
                self.seek(module, true);
            }
            News::Sampled(_) => {}
        }
        self.send_waiting(module.number);
    }

    fn seek(&mut self, module: &Arc<Module>, is_needed: bool) {
        let has_key = self.entries.get(&module.number).is_some_and(|it| !it.keys.is_empty());
        // The collector has refused the table that went past its limits, and told the user.
        let is_full = self.sent_bytes > table::QUOTA || self.sent_keys.len() > table::MAX_FILES;
        if !has_key || is_full || (!is_needed && self.sent_bytes > EAGER_QUOTA) {
            return self.set_progress(module, Progress::Postponed);
        }
        let Ok(binary) = module.binary() else {
            return self.set_progress(module, Progress::Impossible);
        };
        let debug_file = module.debug_frame_file();
        match self.cache.as_ref().and_then(|cache| cache.read(binary, debug_file)) {
            Some(body) => self.send_table(module, binary, &body),
            None if is_needed || binary.size() <= SMALL_BINARY => {
                self.queue.push((binary.size(), Pending::new(module)));
                self.set_progress(module, Progress::Queued);
            }
            None => self.set_progress(module, Progress::Postponed),
        }
    }

    fn build_next(&mut self) {
        self.queue.sort_unstable_by_key(|(size, _)| Reverse(*size));
        let Some((_, pending)) = self.queue.pop() else { return };
        let module = &*pending.0;
        self.set_progress(module, Progress::Impossible);
        let Ok(binary) = module.binary() else { return };
        let debug_file = module.debug_frame_file();
        let Some(words) = binary.walk_table(debug_file) else { return };
        let body = bytemuck::cast_slice(&words);
        self.send_table(module, binary, body);
        self.send_waiting(module.number);
        if let Some(Err(error)) = self.cache.as_mut().map(|it| it.write(binary, debug_file, body)) {
            tracing::debug!(%error, "a table was not cached");
        }
    }

    fn send_table(&mut self, module: &Module, binary: &Binary, body: &[u8]) {
        let mark = recognize(&module.path, binary).and_then(Result::ok).unwrap_or_default();
        // BOLT adds a segment for the code that runs most, and that is mapped and hinted at last.
        let code = binary.segments().iter().rfind(|segment| segment.executable);
        let header = table::header(&mark, code.map_or(0, |code| code.address_less_offset()));
        let key = self.entries.get_mut(&module.number).and_then(|entry| entry.keys.pop());
        let (Some(key), Ok(sealed)) = (key, seal(bytemuck::cast_slice(&header), body)) else {
            return self.set_progress(module, Progress::Impossible);
        };
        tracing::debug!(path = ?module.path, bytes = body.len(), "sending a table");
        (self.send)(TableMessage::Table { key, sealed });
        self.sent_bytes += body.len();
        let progress = Progress::Sent { key, is_runtime: mark.runtime != 0 };
        self.sent_keys.insert(key, progress);
        self.set_progress(module, progress);
    }

    fn send_waiting(&mut self, number: u32) {
        let Some(entry) = self.entries.get_mut(&number) else { return };
        let Progress::Sent { key: known, is_runtime } = entry.progress else { return };
        for new in entry.keys.drain(..) {
            (self.send)(TableMessage::SameTable { new, known });
            self.sent_keys.insert(new, entry.progress);
        }
        for (pid, address) in entry.places.drain(..).filter(|_| is_runtime) {
            (self.send)(TableMessage::RuntimeAt { pid, address });
        }
    }

    fn set_progress(&mut self, module: &Module, progress: Progress) {
        self.entries.entry(module.number).and_modify(|entry| entry.progress = progress);
    }
}

fn seal(header: &[u8], body: &[u8]) -> io::Result<File> {
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    let mut file = File::from(memfd_create("smolder-table", flags)?);
    file.write_all(header)?;
    file.write_all(body)?;
    fcntl_add_seals(&file, SealFlags::WRITE | SealFlags::SHRINK | SealFlags::GROW)?;
    Ok(file)
}
