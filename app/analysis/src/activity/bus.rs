//! D-Bus messages with their peers and latencies, and what each method costs.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::FxHashMap;
use smolder_model::{BusMessage, BusMessageKind, Nanos, ProcessId, StringId};

use super::pairing::{Peer, Route, routes};
use super::{Activity, Durations, Search};
use crate::Scope;
use crate::Selection;

/// A message, with what the rest of the traffic tells about it.
#[derive(Clone, Copy, Debug)]
pub struct Delivery<'a> {
    pub message: &'a BusMessage,
    pub sender: Peer,
    pub destination: Peer,
    /// A call's reply, or a reply's call, with its index.
    pub partner: Option<(u32, &'a BusMessage)>,
}

impl<'a> Delivery<'a> {
    /// For an answered call, the time from the call to its reply: all that it may have taken.
    pub fn span(&self) -> Option<Range<Nanos>> {
        let (_, reply) = self.partner.filter(|_| self.is_call())?;
        Some(self.earliest()..reply.time)
    }

    pub fn earliest(&self) -> Nanos {
        self.message.time.saturating_sub(self.message.slack)
    }

    /// For an answered call, if the times of both messages are true.
    pub fn latency(&self) -> Option<Nanos> {
        let span = self.span().filter(|_| self.latency_bounds().is_none())?;
        Some(span.end.saturating_sub(span.start))
    }

    /// For any other answered call, the least and the most that it took.
    pub fn latency_bounds(&self) -> Option<(Nanos, Nanos)> {
        let call = self.message;
        let (_, reply) = self.partner.filter(|_| self.is_call())?;
        let seen = reply.time.saturating_sub(call.time);
        let bounds = (seen.saturating_sub(reply.slack).max(0), seen.saturating_add(call.slack));
        (call.slack > 0 || reply.slack > 0).then_some(bounds)
    }

    /// The latency or its bounds, with `duration` to word each.
    pub fn latency_text(&self, duration: impl Fn(Nanos) -> String) -> Option<String> {
        match self.latency_bounds() {
            Some((0, most)) => Some(format!("≤ {}", duration(most))),
            Some((least, most)) => Some(format!("{} – {}", duration(least), duration(most))),
            None => self.latency().map(duration),
        }
    }

    /// The message that has the path, interface and member, which replies lack.
    pub fn subject(&self) -> &'a BusMessage {
        self.partner.filter(|_| !self.is_call()).map_or(self.message, |(_, call)| call)
    }

    /// The error that this is, or that answered this call.
    pub fn error(&self) -> Option<&'a BusMessage> {
        let reply =
            self.partner.filter(|_| self.is_call()).map_or(self.message, |(_, reply)| reply);
        (reply.kind == BusMessageKind::Error).then_some(reply)
    }

    pub fn is_call(&self) -> bool {
        self.message.kind == BusMessageKind::MethodCall
    }
}

/// The calls of one method.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MethodSummary {
    pub interface: StringId,
    pub member: StringId,
    pub calls: usize,
    pub errors: usize,
    /// Of the answered calls whose latency is known.
    pub latencies: Durations,
    /// How many other calls were answered, within a time of which only bounds are known.
    pub bounded: usize,
    /// The index of the slowest call.
    pub slowest: u32,
}

/// When a call was being served, and by which process if that is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServedCall {
    /// The index of the call.
    pub call: u32,
    pub span: Range<Nanos>,
    pub process: Option<ProcessId>,
}

impl ServedCall {
    /// What the serving process did meanwhile, or all processes if it is not known.
    pub fn selection(&self) -> Selection {
        let processes = self.process.map(|id| vec![id]);
        Selection { call: Some(self.clone()), processes, ..Selection::default() }
    }
}

impl Activity {
    pub fn delivery(&self, index: u32) -> Delivery<'_> {
        let message = |index: u32| &self.profile.tables.bus_messages[index as usize];
        let routes = self.routes.get_or_init(|| routes(&self.profile));
        let Route { sender, destination, partner } = routes[index as usize];
        let partner = partner.map(|partner| (partner, message(partner)));
        Delivery { message: message(index), sender, destination, partner }
    }

    /// Indices of the messages in `scope` that match `query`, in order of time. A call lasts until
    /// its reply, and belongs to the processes at both its ends.
    pub fn messages(&self, scope: &Scope, query: &str) -> Vec<u32> {
        let mut search = Search::new(&self.profile.strings, query);
        super::indices(&self.profile.tables.bus_messages, |index, message| {
            let delivery = self.delivery(index);
            let span = delivery.span().unwrap_or(delivery.earliest()..message.time);
            scope.overlaps(span.start, span.end.saturating_sub(span.start))
                && (scope.has_pid(delivery.sender.pid) || scope.has_pid(delivery.destination.pid))
                && (search.is_empty() || search.matches(&self.texts(delivery)))
        })
    }

    fn texts(&self, delivery: Delivery) -> [StringId; 11] {
        let Delivery { message, sender: from, destination: to, .. } = delivery;
        let BusMessage { path, interface, member, .. } = *delivery.subject();
        let error = delivery.error().map_or(StringId::EMPTY, |error| error.error_name);
        let [from_process, to_process] =
            [from, to].map(|peer| self.process_name(self.process_at(peer.pid, message.time)));
        [
            member,
            interface,
            path,
            error,
            message.body,
            from.connection,
            from.service,
            from_process,
            to.connection,
            to.service,
            to_process,
        ]
    }

    /// Those that were waited for longest come first.
    pub fn method_summaries(&self, messages: &[u32]) -> Vec<MethodSummary> {
        let mut by_method: FxHashMap<_, Vec<u32>> = FxHashMap::default();
        for &index in messages {
            let message = &self.profile.tables.bus_messages[index as usize];
            if message.kind == BusMessageKind::MethodCall {
                by_method.entry((message.interface, message.member)).or_default().push(index);
            }
        }
        let summarise = |((interface, member), calls): ((StringId, StringId), Vec<u32>)| {
            let deliveries = || calls.iter().map(|&index| self.delivery(index));
            Some(MethodSummary {
                interface,
                member,
                calls: calls.len(),
                errors: deliveries().filter(|call| call.error().is_some()).count(),
                latencies: Durations::of(deliveries().filter_map(|call| call.latency()).collect()),
                bounded: deliveries().filter(|call| call.latency_bounds().is_some()).count(),
                slowest: *calls.iter().max_by_key(|&&index| self.delivery(index).latency())?,
            })
        };
        let mut summaries: Vec<_> = by_method.into_iter().filter_map(summarise).collect();
        summaries.sort_by_key(|row| (std::cmp::Reverse(row.latencies.total), row.slowest));
        summaries
    }

    /// The most telling name of one end of a message: its service, its process, or else its
    /// connection.
    pub fn peer_name(&self, peer: Peer, time: Nanos) -> &str {
        let strings = &self.profile.strings;
        let names =
            [&strings[peer.service], self.name_of_pid(peer.pid, time), &strings[peer.connection]];
        names.into_iter().find(|name| !name.is_empty()).unwrap_or_default()
    }

    /// `interface.member`, or the member alone for a call that names no interface.
    pub fn method_name(&self, interface: StringId, member: StringId) -> String {
        match (&self.profile.strings[interface], &self.profile.strings[member]) {
            ("", member) => member.into(),
            (interface, member) => format!("{interface}.{member}"),
        }
    }

    /// What the serving processes did during all of a method's calls among `messages`.
    pub fn served_calls(&self, messages: &[u32], method: &MethodSummary) -> Selection {
        let is_call = |&index: &u32| {
            let BusMessage { kind, interface, member, .. } =
                self.profile.tables.bus_messages[index as usize];
            (kind, interface, member)
                == (BusMessageKind::MethodCall, method.interface, method.member)
        };
        let calls =
            messages.iter().copied().filter(is_call).filter_map(|index| self.served_call(index));
        let (spans, processes): (Vec<_>, BTreeSet<_>) =
            calls.map(|call| (call.span, call.process)).unzip();
        let processes: Vec<_> = processes.into_iter().flatten().collect();
        let processes = Some(processes).filter(|known| !known.is_empty());
        Selection { time: Some(spans), processes, ..Selection::default() }
    }

    /// For an answered call, or its reply.
    pub fn served_call(&self, index: u32) -> Option<ServedCall> {
        let delivery = self.delivery(index);
        let call = if delivery.is_call() { index } else { delivery.partner?.0 };
        let delivery = self.delivery(call);
        let span = delivery.span()?;
        Some(ServedCall {
            call,
            process: self.process_at(delivery.destination.pid, span.end),
            span,
        })
    }
}
