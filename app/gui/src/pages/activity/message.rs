//! A D-Bus message as a table's row and in full.

use smolder_analysis::Analysis;
use smolder_analysis::activity::{Delivery, Peer};
use smolder_model::{Bus, BusMessageKind};
use smolder_session::CurrentAnalysis;

use super::columns::{Columns, alarming};
use super::facts::Fact;
use crate::i18n::{gettext, gettext_f};
use crate::text;
use crate::widgets::table::{Cell, Column};

pub fn columns(analysis: &CurrentAnalysis) -> Vec<Column<u32>> {
    fn delivery<'a>(analysis: &'a Analysis, index: &u32) -> Delivery<'a> {
        analysis.activity().delivery(*index)
    }

    let make = Columns(analysis.clone());
    let shown = analysis.clone();
    let sorted = analysis.clone();
    let kind = move |index: &u32| {
        let kind = delivery(&shown.get(), index).message.kind;
        let cell = Cell::text(kind_name(kind));
        match kind {
            BusMessageKind::Error => alarming(cell),
            BusMessageKind::MethodCall => cell,
            BusMessageKind::MethodReturn | BusMessageKind::Signal => cell.dim(),
        }
    };
    let kind_order = move |index: &u32| delivery(&sorted.get(), index).message.kind;
    let has_bounds =
        analysis.get().profile().tables.bus_messages.iter().any(|message| message.slack > 0);
    vec![
        make.time(gettext("Time (s)"), |it, index| Some(delivery(it, index).message.time))
            .cell(time_cell(analysis.clone())),
        make.duration(gettext("Latency"), |it, index| {
            let call = delivery(it, index);
            call.latency().or(call.latency_bounds().map(|(least, _)| least))
        })
        .cell(latency_cell(analysis.clone()))
        .width(if has_bounds { 132 } else { 78 }),
        Column::new(gettext("Type"), 74, kind)
            .sort_by(move |a, b| kind_order(a).cmp(&kind_order(b))),
        make.text(gettext("Member"), 124, |it, index| {
            &it.profile().strings[delivery(it, index).subject().member]
        })
        .expand(),
        make.text(gettext("Sender"), 90, |it, index| {
            let Delivery { message, sender, .. } = delivery(it, index);
            it.activity().peer_name(sender, message.time)
        })
        .expand()
        .optional(),
        make.text(gettext("Destination"), 90, |it, index| {
            let Delivery { message, destination, .. } = delivery(it, index);
            it.activity().peer_name(destination, message.time)
        })
        .expand()
        .optional(),
    ]
}

fn time_cell(current: CurrentAnalysis) -> impl Fn(&u32) -> Cell {
    move |&index| {
        let analysis = current.get();
        let message = &analysis.profile().tables.bus_messages[index as usize];
        let seconds = text::fixed(analysis.profile().seconds(message.time), 6);
        Cell::number(if message.slack > 0 { format!("≤ {seconds}") } else { seconds }).dim()
    }
}

fn latency_cell(current: CurrentAnalysis) -> impl Fn(&u32) -> Cell {
    move |&index| {
        let analysis = current.get();
        let call = analysis.activity().delivery(index);
        let cell = call.latency_text(text::duration).map(Cell::number).unwrap_or_default();
        if call.latency().is_some() { cell } else { cell.dim() }
    }
}

fn kind_name(kind: BusMessageKind) -> String {
    match kind {
        BusMessageKind::MethodCall => gettext("Call"),
        BusMessageKind::MethodReturn => gettext("Reply"),
        BusMessageKind::Error => gettext("Error"),
        BusMessageKind::Signal => gettext("Signal"),
    }
}

pub fn facts(analysis: &Analysis, index: u32) -> Vec<Fact> {
    let activity = analysis.activity();
    let strings = &analysis.profile().strings;
    let delivery = activity.delivery(index);
    let message = delivery.message;
    let subject = delivery.subject();
    let peer = |peer: Peer| {
        let process = activity.describe_pid(peer.pid, message.time);
        let mut names = vec![&strings[peer.service], &process, &strings[peer.connection]];
        names.retain(|name| !name.is_empty());
        names.join(", ")
    };
    let latency = match delivery.latency_text(text::duration) {
        Some(latency) => latency,
        None if delivery.is_call() => gettext("No reply"),
        None => String::new(),
    };
    let time = if message.slack > 0 {
        let slack = text::duration(message.slack);
        gettext_f("Up to {duration} earlier than shown", &[("duration", &slack)])
    } else {
        String::new()
    };
    let bus = match message.bus {
        Bus::System => gettext("System"),
        Bus::Session => gettext("Session"),
        Bus::Other => gettext("Other"),
    };
    let error = delivery.error().map_or("", |error| &strings[error.error_name]);
    vec![
        (kind_name(message.kind), activity.method_name(subject.interface, subject.member)),
        (gettext("Latency"), latency),
        (gettext("Time"), time),
        (gettext("Error"), error.into()),
        (gettext("Sender"), peer(delivery.sender)),
        (gettext("Destination"), peer(delivery.destination)),
        (gettext("Path"), strings[subject.path].into()),
        (gettext("Signature"), strings[message.signature].into()),
        (gettext("Arguments"), strings[message.body].into()),
        (gettext("Size"), text::bytes(message.size.into())),
        (gettext("Bus"), bus),
    ]
}
