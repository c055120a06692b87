//! The part of the walk that goes by D-Bus messages, where wakeups alone would mix calls up.

use smolder_model::*;

use super::{Detour, DetourKind, Walk};
use crate::{Error, PathCall, Reason, Stretch};

impl Walk<'_> {
    pub fn follow_call(&mut self, call: u32) -> Result<(), Error> {
        let exists = (call as usize) < self.profile.tables.bus_messages.len();
        let delivery = exists.then(|| self.traffic.delivery(call)).ok_or(Error::NoSubject)?;
        let (span, (reply, _)) = delivery.span().zip(delivery.partner).ok_or(Error::NoSubject)?;
        self.begin(span.clone());
        self.calls.push(PathCall { call, span: span.clone(), depth: 0 });
        self.detours.push(Detour { start: span.start, resume: 0, kind: DetourKind::Call(call) });
        if self.go_to_sender(reply, None) {
            self.run();
            return Ok(());
        }
        // Only the caller was recorded.
        let caller = self.traffic.origin(call).ok_or(Error::SubjectNotRecorded)?;
        let thread = self.threads.before(caller.tid, span.end).ok_or(Error::SubjectNotRecorded)?.1;
        let author =
            self.traffic.author(thread, caller.time).filter(|_| self.traffic.is_worker(thread));
        self.tid = author.unwrap_or(caller.tid);
        let stack = self.waits.before(self.tid, span.end).map_or(StackId::EMPTY, |wait| wait.stack);
        self.add(span.start, Reason::Socket, stack, self.traffic.sender_name(reply), false);
        Ok(())
    }

    /// Inside a call, deals with a wait of the service that something other than the call's own
    /// messages ended. False if the wait's waker is to be followed as usual.
    pub(super) fn keep_to_call(&mut self, wait: &Wait) -> bool {
        let pid = self.profile.process_of(wait.thread).pid;
        let is_served = |&call: &u32| self.traffic.delivery(call).destination.pid == pid;
        let Some(call) = self.open_call().filter(is_served) else { return false };
        // The worker holds GLib's locks for a moment, whoever's message it is passing on.
        if let Actor::Thread(waker) = wait.waker
            && self.traffic.is_worker(waker)
            && self.waits.reason(wait) == Reason::Lock
        {
            self.detour(wait.time, self.tid, DetourKind::Pause);
            self.move_to(self.profile.threads[waker].tid, wait.waker_stack);
            return true;
        }
        let Some(message) = self.traffic.passed_on(wait) else {
            return self.keep_to_call_without_message(wait, call);
        };
        if message == call || self.traffic.is_reply_for(message, call) {
            return false;
        }
        if self.go_to_missed_reply(wait, call) {
            return true;
        }
        // The call came during this wait too, and is the one that matters.
        if wait.time <= self.traffic.delivery(call).message.time {
            let is_from_broker = self.traffic.delivered(wait).is_some();
            if is_from_broker {
                self.follow_message(wait, call);
            }
            return is_from_broker;
        }
        let resumed = self.resumed_sleep(wait);
        let is_unrelated = resumed.is_some()
            || self.traffic.delivery(message).is_call()
            || self.traffic.is_from_bus(message);
        if !is_unrelated {
            return false;
        }
        let author = self.traffic.author(wait.thread, wait.end());
        if let Some(author) = author.filter(|_| self.traffic.is_worker(wait.thread)) {
            self.move_to(author, StackId::EMPTY);
        } else if let Some(next) = resumed {
            self.add(wait.time, next.reason, wait.stack, next.other, next.is_estimate);
        } else {
            let reason = self.waits.reason_of_stack(wait.stack);
            self.add(wait.time, reason, wait.stack, Actor::Unknown, true);
            self.note_sleep();
        }
        true
    }

    /// The same, where no message is known to have ended the wait.
    fn keep_to_call_without_message(&mut self, wait: &Wait, call: u32) -> bool {
        match wait.waker {
            // A main loop can find a reply when it wakes up for one of its timers.
            Actor::Interrupt(_) => {
                self.waits.reason_of_stack(wait.stack) == Reason::Event
                    && self.go_to_missed_reply(wait, call)
            }
            // A worker that was awake already passes on messages that woke nobody.
            Actor::Thread(waker)
                if self.traffic.is_worker(waker)
                    && wait.time > self.traffic.delivery(call).message.time =>
            {
                let Some(next) = self.resumed_sleep(wait) else { return false };
                if !self.go_to_missed_reply(wait, call) {
                    self.add(wait.time, next.reason, wait.stack, next.other, next.is_estimate);
                }
                true
            }
            _ => false,
        }
    }

    /// The thread's next sleep, if it merely went back to the same place after `wait`.
    fn resumed_sleep(&self, wait: &Wait) -> Option<Stretch> {
        self.next_sleeps.get(&(wait.thread, wait.stack)).cloned()
    }

    /// A reply that a service was waiting for wakes nobody if the service is awake anyway. Moves to
    /// the sender of the last one since `wait` began, if there is one.
    fn go_to_missed_reply(&mut self, wait: &Wait, call: u32) -> bool {
        let since = wait.time.max(self.floor());
        let Some(reply) = self.traffic.last_reply_for(call, since..self.unsearched_until) else {
            self.unsearched_until = self.unsearched_until.min(since);
            return false;
        };
        let delivery = self.traffic.delivery(reply);
        let Some((asked, _)) = delivery.partner else { return false };
        let time = delivery.message.time;
        self.add(time, Reason::Socket, wait.stack, Actor::Unknown, false);
        self.rewind(time);
        self.unsearched_until = time;
        if self.traffic.origin(reply).is_some() && !self.traffic.is_from_bus(reply) {
            self.enter_call(asked);
            self.go_to_sender(reply, None);
        } else {
            let start = self.traffic.delivery(asked).earliest();
            self.add(start, Reason::Socket, wait.stack, self.traffic.sender_name(reply), false);
        }
        true
    }

    /// Takes back the stretches before `time`.
    fn rewind(&mut self, time: Nanos) {
        while self.stretches.pop_if(|stretch| stretch.span.end <= time).is_some() {}
        if let Some(stretch) = self.stretches.last_mut() {
            stretch.span.start = time;
        }
        self.time = time;
    }

    /// A broker inside a call is passing on messages, of which only one leads here.
    pub(super) fn is_carrying(&self) -> bool {
        self.detours.last().is_some_and(|detour| detour.kind == DetourKind::Carrying)
            || (self.traffic.is_broker(self.tid) && self.open_call().is_some())
    }

    fn open_call(&self) -> Option<u32> {
        self.detours.iter().rev().find_map(|detour| match detour.kind {
            DetourKind::Call(call) => Some(call),
            _ => None,
        })
    }

    pub(super) fn follow_message(&mut self, wait: &Wait, message: u32) {
        // A worker that was awake for this message also sent one that another thread gave it.
        if self.is_sender
            && self.traffic.is_worker(wait.thread)
            && self.open_call() != Some(message)
            && let Some(author) = self.traffic.author(wait.thread, wait.end())
        {
            return self.move_to(author, StackId::EMPTY);
        }
        let delivery = self.traffic.delivery(message);
        if let Some((call, _)) = delivery.partner.filter(|_| !delivery.is_call()) {
            self.enter_call(call);
        }
        let broker = match wait.waker {
            Actor::Thread(broker) => Some(self.profile.threads[broker].tid),
            _ => None,
        };
        if let Some(broker) = broker.filter(|_| self.traffic.is_from_bus(message)) {
            self.move_to_waker(wait, broker);
        } else if !self.go_to_sender(message, broker) {
            self.add(
                wait.time,
                Reason::Socket,
                wait.stack,
                self.traffic.sender_name(message),
                false,
            );
        }
    }

    fn enter_call(&mut self, call: u32) {
        let Some(span) = self.traffic.delivery(call).span() else { return };
        let is_call = |detour: &&Detour| matches!(detour.kind, DetourKind::Call(_));
        let depth = self.detours.iter().filter(is_call).count();
        if let Some(caller) = self.traffic.origin(call).filter(|caller| caller.time < self.time) {
            self.calls.push(PathCall { call, span, depth });
            self.detour(caller.time, caller.tid, DetourKind::Call(call));
        }
    }

    /// By way of the broker, where that is known. False if the sender was not recorded.
    fn go_to_sender(&mut self, message: u32, broker: Option<i32>) -> bool {
        let Some(origin) = self.traffic.origin(message) else { return false };
        match origin.broker.or(broker).filter(|_| origin.time < self.time) {
            Some(broker) => {
                self.detour(origin.time, origin.tid, DetourKind::Carrying);
                self.move_to(broker, StackId::EMPTY);
            }
            None => {
                self.move_to(origin.tid, StackId::EMPTY);
                self.is_sender = true;
            }
        }
        true
    }
}
