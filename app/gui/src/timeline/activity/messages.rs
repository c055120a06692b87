//! The tracks of D-Bus messages and of logs.

use gtk::gdk::RGBA;
use smolder_analysis::{Analysis, Scope, Selection};
use smolder_model::Severity;
use smolder_session::Session;

use super::bands::{Bands, Items};
use crate::i18n::{gettext, gettext_f};
use crate::text;
use crate::timeline::track::{Action, Rank, Ranked};
use crate::widgets::colors;

pub fn bus_track(analysis: &Analysis, scope: &Scope) -> Option<Ranked> {
    let lanes = analysis.activity().bus_lanes(scope);
    if lanes.is_empty() {
        return None;
    }
    let bands = Bands::new(analysis, gettext("D-Bus"), lanes, Messages);
    Some(Rank::Calls.of("dbus", Bands { ribbon: colors::PURPLE, ..bands }))
}

pub fn log_track(analysis: &Analysis, scope: &Scope) -> Option<Ranked> {
    if analysis.profile().tables.logs.is_empty() {
        return None;
    }
    let activity = analysis.activity();
    let has_errors = analysis
        .profile()
        .tables
        .logs
        .iter()
        .any(|log| log.severity > Severity::Warning && scope.has_pid(log.pid));
    let rank = if has_errors { Rank::Errors } else { Rank::Context };
    let bands = Bands::new(analysis, gettext("Logs"), activity.log_lanes(scope), Logs);
    Some(rank.of("logs", Bands { overlaid: true, ..bands }))
}

struct Messages;

impl Items for Messages {
    fn look<'a>(&'a self, analysis: &'a Analysis, _: usize, item: u32) -> (&'a str, RGBA) {
        let delivery = analysis.activity().delivery(item);
        let is_timed = delivery.is_call() && delivery.latency_bounds().is_none();
        let color = if is_timed { colors::PURPLE } else { colors::GREY };
        (&analysis.profile().strings[delivery.message.member], color)
    }

    fn describe(&self, analysis: &Analysis, _: usize, item: u32) -> String {
        let activity = analysis.activity();
        let delivery = activity.delivery(item);
        let message = delivery.message;
        let [from, to] = [delivery.sender, delivery.destination]
            .map(|peer| activity.peer_name(peer, message.time));
        let mut lines = vec![activity.method_name(message.interface, message.member)];
        lines.extend(delivery.latency_text(text::duration));
        lines.push(match to {
            "" => gettext_f("From {sender}", &[("sender", &from)]),
            to => gettext_f(
                "From {sender} to {destination}",
                &[("sender", &from), ("destination", &to)],
            ),
        });
        lines.extend(
            delivery.error().map(|error| analysis.profile().strings[error.error_name].into()),
        );
        lines.join("\n")
    }

    /// A second click on a call undoes the first.
    fn select(&self, session: &Session, item: u32) {
        let Some(call) = session.analysis().activity().served_call(item) else { return };
        let is_again = session.query().selection.call.as_ref() == Some(&call);
        let selection = if is_again { Selection::default() } else { call.selection() };
        session.change(|query| query.selection = selection);
    }

    fn action(&self) -> Option<Action> {
        Some(Box::new(|session| session.show_page("dbus")))
    }
}

struct Logs;

impl Items for Logs {
    fn look<'a>(&'a self, analysis: &'a Analysis, _: usize, item: u32) -> (&'a str, RGBA) {
        let color = match analysis.profile().tables.logs[item as usize].severity {
            Severity::Critical | Severity::Error => colors::RED,
            Severity::Warning => colors::YELLOW,
            _ => colors::GREY,
        };
        ("", color)
    }

    fn describe(&self, analysis: &Analysis, _: usize, item: u32) -> String {
        let strings = &analysis.profile().strings;
        let log = analysis.profile().tables.logs[item as usize];
        format!("{}\n{}", &strings[log.domain], text::abridged(&strings[log.message])).trim().into()
    }

    fn select(&self, session: &Session, _: u32) {
        session.show_page("logs");
    }

    fn action(&self) -> Option<Action> {
        Some(Box::new(|session| session.show_page("logs")))
    }
}
