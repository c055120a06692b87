//! Which binaries the client has, so that each is opened and sent once.

use std::sync::{Arc, OnceLock, Weak};

use rustc_hash::FxHashMap;
use smolder_bpf::Walker;
use smolder_protocol::{FileId, FileRetired, Mapping, Nanos, Sender};

use super::binary::{self, Binary, Identity};
use super::{FileKey, Mapped, Root};
use crate::workers::{Promise, Workers};
use crate::{MILLISECOND, SECOND};

/// A binary that nothing has mapped for this long is retired,
const RETIRE_AFTER: Nanos = 120 * SECOND;
/// or for this long, if there are many. Mappings never wait so long to be sent.
const RETIRE_CROWDED_AFTER: Nanos = 10 * SECOND;
const CROWD: usize = 1024;
/// For this long, a path and a build id are taken to mean the file that they last did. A rebuild
/// can keep both, but opening every mapping of every short process would cost too much.
const RECHECK_AFTER: Nanos = 50 * MILLISECOND;

struct Known {
    id: FileId,
    build_id: Vec<u8>,
    last_mapped: Nanos,
}

/// A search for a binary, shared by the mappings that wait for it.
pub struct Lookup {
    binary: Promise<Option<Binary>>,
    /// The id that mappings were sent with when they could wait no longer.
    promised: OnceLock<FileId>,
}

impl Lookup {
    pub fn is_done(&self) -> bool {
        self.binary.get().is_some()
    }
}

#[derive(Default)]
pub struct Binaries {
    known: FxHashMap<Identity, Known>,
    /// What each build id and path led to, and when.
    checked: FxHashMap<(FileKey, Vec<u8>), (Identity, Nanos)>,
    lookups: FxHashMap<(FileKey, Vec<u8>), Weak<Lookup>>,
    overdue: Vec<Arc<Lookup>>,
    last_id: FileId,
    walker: Option<Arc<Walker>>,
    pub has_news: bool,
}

impl Binaries {
    pub fn new(walker: Option<Arc<Walker>>) -> Self {
        Self { walker, ..Self::default() }
    }

    pub fn are_walked(&self) -> bool {
        self.walker.is_some()
    }

    /// The mapping's record, if the client has its binary already.
    pub fn record_if_known<'a>(&'a mut self, mapped: &'a Mapped) -> Option<Mapping<'a>> {
        let recently_checked = || {
            let (identity, time) = self.checked.get(&key(mapped))?;
            (mapped.time < time + RECHECK_AFTER).then(|| identity.clone())
        };
        let known = self.known.get_mut(&Identity::of_vdso(mapped).or_else(recently_checked)?)?;
        known.last_mapped = mapped.time;
        Some(mapped.record(known.id, &known.build_id))
    }

    pub fn look_up(
        &mut self,
        mapped: &Mapped,
        root: Option<Arc<Root>>,
        workers: &mut Workers,
    ) -> Arc<Lookup> {
        let shared = self.lookups.entry(key(mapped)).or_default();
        let has_failed = |lookup: &Lookup| matches!(lookup.binary.get(), Some(None));
        shared.upgrade().filter(|lookup| !has_failed(lookup)).unwrap_or_else(|| {
            let mapped = mapped.clone();
            let walker = self.walker.as_ref().map(Arc::downgrade).unwrap_or_default();
            let binary = workers.submit(move || binary::open(&mapped, root.as_deref(), &walker));
            let lookup = Arc::new(Lookup { binary, promised: OnceLock::new() });
            *shared = Arc::downgrade(&lookup);
            lookup
        })
    }

    /// Sends a mapping, after its binary if that is new. One that is still sought follows later.
    pub fn send(&mut self, mapped: &Mapped, lookup: &Arc<Lookup>, sender: &mut Sender) {
        let reported_id = if let FileKey::BuildId(id) = &mapped.file_key { &id[..] } else { &[] };
        let mut new_id = || {
            self.last_id += 1;
            self.last_id
        };
        let record = match (lookup.binary.get(), lookup.promised.get()) {
            (_, Some(&id)) => mapped.record(id, reported_id),
            // The file may be gone by now, and then it is most likely the one that was sent.
            (Some(None), None) => {
                let checked = self.checked.get(&key(mapped));
                let known = checked.and_then(|(identity, _)| self.known.get_mut(identity));
                let id = known.map_or(0, |known| {
                    known.last_mapped = mapped.time;
                    known.id
                });
                mapped.record(id, reported_id)
            }
            (None, None) => {
                self.overdue.push(lookup.clone());
                mapped.record(*lookup.promised.get_or_init(new_id), reported_id)
            }
            (Some(Some(binary)), None) => {
                let known = self.known.entry(binary.identity.clone()).or_insert_with(|| {
                    let id = new_id();
                    binary.files.send(id, 0, sender);
                    self.has_news = self.walker.is_some();
                    Known { id, build_id: binary.build_id.clone(), last_mapped: 0 }
                });
                known.last_mapped = mapped.time;
                if let FileKey::BuildId(_) = mapped.file_key {
                    self.checked.insert(key(mapped), (binary.identity.clone(), mapped.time));
                }
                mapped.record(known.id, &binary.build_id)
            }
        };
        sender.push(&record);
    }

    /// Sends the binaries that were found after their mappings had gone ahead.
    pub fn send_overdue(&mut self, sender: &mut Sender) {
        for lookup in self.overdue.extract_if(.., |lookup| lookup.is_done()) {
            let Some(&id) = lookup.promised.get() else { continue };
            if let Some(Some(binary)) = lookup.binary.get() {
                binary.files.send(id, 0, sender);
            }
            // No later mapping may share this lookup, and so its id.
            self.lookups.retain(|_, other| !std::ptr::eq(other.as_ptr(), &*lookup));
        }
    }

    /// Forgets binaries that are no longer being started, so that memory stays flat.
    pub fn retire(&mut self, time: Nanos) -> impl Iterator<Item = FileRetired> {
        self.lookups.retain(|_, lookup| lookup.strong_count() > 0);
        self.checked.retain(|_, (identity, _)| self.known.contains_key(identity));
        let age = if self.known.len() > CROWD { RETIRE_CROWDED_AFTER } else { RETIRE_AFTER };
        let old = self.known.extract_if(move |_, known| known.last_mapped + age < time);
        old.map(|(_, known)| FileRetired { id: known.id })
    }
}

/// Mappings with the same key are of one file, unless that is replaced between them.
fn key(mapped: &Mapped) -> (FileKey, Vec<u8>) {
    // The vDSOs of 32-bit and 64-bit processes have the same key and path.
    let file_key = match Identity::of_vdso(mapped) {
        Some(Identity::Vdso { narrow }) => FileKey::Inode { device: 0, inode: narrow.into() },
        _ => mapped.file_key.clone(),
    };
    (file_key, mapped.path.clone())
}
