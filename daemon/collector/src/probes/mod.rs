//! Probes in the target's code, at the places that the client names, and their hits.

mod allowance;
mod placer;

use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use rustc_hash::FxHashSet;
use rustix::net::{Shutdown, shutdown};
use smolder_bpf::Unavailable;
use smolder_bpf::probes::{Hits, Program, REGISTER_MASK};
use smolder_protocol::{
    Abi, Failure, FailureKind, LossKind, Nanos, ProbeHit, ProbeRemoved, Sample, now,
};

use crate::Handle;
use crate::tracker::Tracker;
use allowance::Allowance;
use placer::{Order, Placer};

/// How long the end waits for a placer that is still busy.
const PATIENCE: Duration = Duration::from_millis(500);

pub struct Probes {
    program: Arc<Program>,
    hits: Hits,
    allowance: Allowance,
    removed: FxHashSet<u16>,
    followed: FxHashSet<i32>,
    placer: Option<Connection>,
    /// Closes when the placer has begun to remove the last probe.
    placer_ended: Option<Receiver<()>>,
}

/// The placer removes every probe, in the background, once this is dropped.
struct Connection {
    orders: Sender<Order>,
    socket: Arc<OwnedFd>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        let _ = shutdown(&self.socket, Shutdown::Both);
    }
}

impl Probes {
    pub fn open() -> Result<Self, Failure> {
        let (program, hits) = smolder_bpf::probes::load().map_err(explain)?;
        Ok(Self {
            program: Arc::new(program),
            hits,
            allowance: Allowance::new(now()),
            removed: FxHashSet::default(),
            followed: FxHashSet::default(),
            placer: None,
            placer_ended: None,
        })
    }

    /// Readable when hits are piling up.
    pub fn alarm(&self) -> BorrowedFd<'_> {
        self.hits.alarm()
    }

    /// Takes the client's probes from `socket`. A recording does that once.
    pub fn serve(&mut self, socket: OwnedFd, tracker: &Tracker, handle: &Handle) {
        if self.placer.is_some() || !crate::sys::is_one_of_a_pair(&socket) {
            return;
        }
        let socket = Arc::new(socket);
        let (orders, received) = channel();
        self.followed = tracker.live_pids().collect();
        let _ = orders.send(Order::Follow(self.followed.clone()));
        let placer = Placer::new(Arc::clone(&self.program), handle.clone());
        let theirs = Arc::clone(&socket);
        let thread = std::thread::Builder::new().name("probe placer".into());
        let (running, ended) = channel();
        let run = move || {
            placer.run(&theirs, &received);
            drop(running);
        };
        if thread.spawn(run).is_ok() {
            self.placer_ended = Some(ended);
            self.placer = Some(Connection { orders, socket });
        }
    }

    pub fn follow(&mut self, tracker: &Tracker) {
        let pids: FxHashSet<i32> = tracker.live_pids().collect();
        if pids != self.followed {
            self.followed.clone_from(&pids);
            self.order(Order::Follow(pids));
        }
    }

    fn order(&self, order: Order) {
        if let Some(placer) = &self.placer {
            let _ = placer.orders.send(order);
        }
    }

    /// Sends the hits from before `horizon`, and gives up a probe if they were too many.
    pub fn drain(&mut self, horizon: Nanos, tracker: &mut Tracker) {
        let floor = tracker.output.floor();
        for hit in self.hits.take_before(horizon) {
            let cookie = hit.cookie;
            if self.removed.contains(&cookie.probe) {
                continue;
            }
            // Other processes that have mapped the file since are slowed too.
            self.allowance.draw(cookie.probe, cookie.is_costly);
            self.allowance.note_delay(hit.tid, hit.delay);
            if !tracker.includes(hit.pid, hit.time) {
                continue;
            }
            tracker.prepare_sample(hit.pid, hit.time.max(floor));
            let sample = Sample {
                time: hit.time,
                pid: hit.pid,
                tid: hit.tid,
                cpu: hit.cpu,
                abi: Abi::Bits64,
                register_mask: REGISTER_MASK,
                registers: &hit.registers,
                stack: if tracker.output.has_room_for_copies() { &hit.stack } else { &[] },
                ..Sample::default()
            };
            let record = ProbeHit { tag: cookie.tag, word: hit.word, sample };
            tracker.output.sheddable(hit.time.max(floor), &record, LossKind::ProbeHits);
        }
        tracker.output.lose(LossKind::ProbeHits, self.hits.take_lost());
        if let Some(probe) = self.allowance.settle(horizon) {
            self.removed.insert(probe);
            self.order(Order::Remove(probe));
            tracker.output.record(horizon, &ProbeRemoved { time: horizon, probe });
        }
    }

    /// Hits that came before this can still be drained.
    pub fn remove_all(&mut self) {
        self.placer = None;
        if let Some(ended) = self.placer_ended.take() {
            let _ = ended.recv_timeout(PATIENCE);
        }
    }
}

fn explain(cause: Unavailable) -> Failure {
    let kind = match cause {
        Unavailable::NotPermitted => FailureKind::NotPermitted,
        _ => FailureKind::Unavailable,
    };
    Failure::new(kind, format!("Probes need BPF, but {cause}."))
}
