//! Ties D-Bus messages to the threads that sent them and that they woke.
//!
//! A bus serves everyone, and GDBus's worker every thread of its process, so whoever last woke one
//! of them need not be the one whose message it passed on. The messages say who that was.

use std::ops::Range;

use smolder_model::*;

use super::Threads;
use crate::activity::{Activity, Delivery, Peer};
use crate::labels::thread_name;
use crate::{Analysis, Waits};

const BROKERS: [&str; 2] = ["dbus-daemon", "dbus-broker"];
const WORKER: &str = "gdbus";
/// How far a message's time can be from the run of the broker that handled it.
const TOLERANCE: Nanos = 1_000_000;
/// How many messages or waits are looked through for the one that fits.
const SEARCH: usize = 128;

/// Where the path goes on from a message.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub tid: i32,
    /// When that thread sent it.
    pub time: Nanos,
    /// The broker that it woke, if it did.
    pub broker: Option<i32>,
}

pub(super) struct Traffic<'a> {
    profile: &'a Snapshot,
    activity: &'a Activity,
    waits: &'a Waits,
    threads: &'a Threads<'a>,
    brokers: Vec<i32>,
}

impl<'a> Traffic<'a> {
    pub fn new(analysis: &'a Analysis, threads: &'a Threads<'a>) -> Self {
        let profile = &**analysis.profile();
        let is_broker =
            |&id: &ThreadId| BROKERS.contains(&&profile.strings[profile.process_of(id).name]);
        let mut brokers = Vec::from_iter(
            profile.threads.ids().filter(is_broker).map(|id| profile.threads[id].tid),
        );
        // A service that dbus-daemon starts bears its name until its exec.
        brokers
            .retain(|&tid| threads.before(tid, Nanos::MAX).is_some_and(|(_, id)| is_broker(&id)));
        Self { profile, activity: analysis.activity(), waits: analysis.waits(), threads, brokers }
    }

    pub fn delivery(&self, message: u32) -> Delivery<'a> {
        self.activity.delivery(message)
    }

    pub fn is_worker(&self, thread: ThreadId) -> bool {
        &self.profile.strings[thread_name(self.profile, thread)] == WORKER
    }

    pub fn is_broker(&self, tid: i32) -> bool {
        self.brokers.contains(&tid)
    }

    pub fn is_from_bus(&self, message: u32) -> bool {
        &self.profile.strings[self.delivery(message).message.sender] == "org.freedesktop.DBus"
    }

    /// The message with which a broker ended this wait.
    pub fn delivered(&self, wait: &Wait) -> Option<u32> {
        let woken = wait.woken();
        let broker_woken = match wait.waker {
            Actor::Thread(id) if self.is_broker(self.profile.threads[id].tid) => {
                self.last_sleep(id, woken).map_or(woken, |it| it.woken())
            }
            Actor::Outside(name) if BROKERS.contains(&&self.profile.strings[name]) => woken,
            _ => return None,
        };
        let since = broker_woken.min(woken).saturating_sub(TOLERANCE);
        let pid = self.profile.process_of(wait.thread).pid;
        let messages = &self.profile.tables.bus_messages;
        let next = messages.partition_point(|message| message.time <= woken);
        let first = messages.partition_point(|message| message.time < since);
        let near = first.max(next.saturating_sub(SEARCH))..messages.len().min(next + SEARCH);
        let fit = |index: usize| {
            let delivery = self.delivery(index as u32);
            let is_addressed = delivery.destination.pid == pid;
            let is_broadcast = delivery.message.destination == StringId::EMPTY;
            let fits = (is_addressed || is_broadcast) && delivery.earliest() <= woken;
            fits.then_some((is_addressed, delivery.earliest(), index as u32))
        };
        near.filter_map(fit).max().map(|(.., index)| index)
    }

    /// Like [`delivered`](Self::delivered), and also where the process's worker passed it on.
    pub fn passed_on(&self, wait: &Wait) -> Option<u32> {
        match wait.waker {
            Actor::Thread(id) if self.is_worker(id) => {
                self.delivered(&self.last_sleep(id, wait.woken())?)
            }
            _ => self.delivered(wait),
        }
    }

    fn last_sleep(&self, thread: ThreadId, time: Nanos) -> Option<Wait> {
        let tid = self.profile.threads[thread].tid;
        let before = |wait: &Wait| self.waits.before(tid, wait.time);
        let waits = std::iter::successors(self.waits.before(tid, time), before);
        waits.take(SEARCH).find(|wait| wait.kind != WaitKind::Preempted)
    }

    /// Whether a message answers a call that a service made for the sake of `call`. Of the calls
    /// that it was serving from before its own until after the answer, that is the shortest.
    pub fn is_reply_for(&self, message: u32, call: u32) -> bool {
        let reply = self.delivery(message);
        let served = self.delivery(call);
        let Some((asked, _)) = reply.partner.filter(|_| !reply.is_call()) else { return false };
        let length_around = |outer: Delivery| {
            let (end, _) =
                outer.partner.filter(|_| outer.destination.pid == reply.destination.pid)?;
            let span = outer.span().filter(|_| end > message)?;
            Some(span.end.saturating_sub(span.start))
        };
        let Some(length) = length_around(served).filter(|_| asked > call) else { return false };
        let others = (0..asked).rev().take(SEARCH).map(|index| self.delivery(index));
        others.filter_map(length_around).all(|other| other >= length)
    }

    /// The last message within `span` of which [`is_reply_for`](Self::is_reply_for) holds.
    pub fn last_reply_for(&self, call: u32, span: Range<Nanos>) -> Option<u32> {
        let messages = &self.profile.tables.bus_messages;
        let index_at = |time: Nanos| messages.partition_point(|it| it.time < time) as u32;
        (index_at(span.start)..index_at(span.end)).rfind(|&index| self.is_reply_for(index, call))
    }

    /// `None` if the sender's waits were not recorded.
    pub fn origin(&self, message: u32) -> Option<Origin> {
        let delivery = self.delivery(message);
        let Peer { pid, .. } = delivery.sender;
        let time = delivery.message.time;
        let since = delivery.earliest().saturating_sub(TOLERANCE);
        let woke = |&broker: &i32| {
            let latest = self.waits.before(broker, time);
            let waits = std::iter::successors(latest, |wait| self.waits.before(broker, wait.time));
            // With a true time, only the run that held it counts.
            let count = if delivery.message.slack == 0 { 1 } else { SEARCH };
            let sleeps = waits.take(SEARCH).filter(|wait| wait.kind != WaitKind::Preempted);
            sleeps.take(count).find_map(|wait| {
                let Actor::Thread(waker) = wait.waker else { return None };
                let fits = self.profile.process_of(waker).pid == pid
                    && wait.kind == WaitKind::Slept
                    && (wait.end() >= since || count == 1)
                    && wait.woken() <= time.saturating_add(TOLERANCE);
                let tid = self.profile.threads[waker].tid;
                fits.then_some(Origin { tid, time: wait.woken(), broker: Some(broker) })
            })
        };
        self.brokers.iter().filter_map(woke).max_by_key(|origin| origin.time).or_else(|| {
            let threads = self.threads.of_process(pid, time);
            let fit = |&id: &ThreadId| (self.is_worker(id), self.threads.last_active(id, time));
            let sender = threads.max_by_key(fit)?;
            // A busy broker reads a message some time after its sender has gone back to sleep.
            let time = self.threads.last_active(sender, time);
            Some(Origin { tid: self.profile.threads[sender].tid, time, broker: None })
        })
    }

    /// The thread that is likeliest to have given a worker something to send just before `time`.
    pub fn author(&self, worker: ThreadId, time: Nanos) -> Option<i32> {
        let threads = self.threads.of_process(self.profile.process_of(worker).pid, time);
        let others = threads.filter(|&id| !self.is_worker(id));
        others
            .max_by_key(|&id| self.threads.last_active(id, time))
            .map(|id| self.profile.threads[id].tid)
    }

    /// For a sender that the path cannot follow.
    pub fn sender_name(&self, message: u32) -> Actor {
        let Delivery { sender, message, .. } = self.delivery(message);
        let process = self.activity.process_at(sender.pid, message.time);
        let process = process.map_or(StringId::EMPTY, |id| self.profile.processes[id].name);
        let mut names = [sender.service, process, message.sender].into_iter();
        names.find(|&name| name != StringId::EMPTY).map_or(Actor::Unknown, Actor::Outside)
    }
}
