//! The slowest calls and marks, offered while nothing is selected.

use std::cmp::Reverse;
use std::rc::Rc;

use gtk::prelude::*;
use smolder_analysis::{Marks, Selection, View};
use smolder_model::{CallKind, Nanos};
use smolder_session::Session;

use crate::i18n::gettext_f;
use crate::{text, widgets};

const MOST: usize = 5;

pub struct Suggestion {
    title: String,
    length: Nanos,
    selection: Selection,
}

/// The slowest of each method and of each name.
pub fn find(view: &View) -> Vec<Suggestion> {
    let profile = view.profile();
    let activity = view.analysis().activity();
    let scope = view.analysis().scope(&Selection::default());
    let mut found = Vec::new();
    for method in activity.method_summaries(&activity.messages(&scope, "")) {
        let Some(call) = activity.served_call(method.slowest) else { continue };
        found.push(Suggestion {
            title: gettext_f("Call: {name}", &[("name", &&profile.strings[method.member])]),
            length: call.span.end.saturating_sub(call.span.start),
            selection: call.selection(),
        });
    }
    for summary in activity.mark_summaries(&activity.marks(&scope, "")) {
        let marks = Some(Marks::One(summary.longest as usize));
        found.push(Suggestion {
            title: gettext_f("Mark: {name}", &[("name", &&profile.strings[summary.name])]),
            length: summary.durations.max,
            selection: Selection { marks, ..Selection::default() },
        });
    }
    for summary in activity.call_summaries(&scope, "") {
        let Some(slowest) = summary.slowest.filter(|_| summary.kind == CallKind::Function) else {
            continue;
        };
        let marks = Some(Marks::Call(slowest as usize));
        found.push(Suggestion {
            title: gettext_f("Call: {name}", &[("name", &&profile.strings[summary.name])]),
            length: summary.durations.max,
            selection: Selection { marks, ..Selection::default() },
        });
    }
    found.retain(|it| it.length > 0 && it.selection != view.query().selection);
    found.sort_by_key(|suggestion| Reverse(suggestion.length));
    found.truncate(MOST);
    found
}

pub fn show(list: &gtk::Box, suggestions: Vec<Suggestion>, session: &Rc<Session>) {
    while let Some(child) = list.first_child() {
        list.remove(&child);
    }
    for Suggestion { title, length, selection } in suggestions {
        let name = widgets::label(&title, &[]);
        name.set_hexpand(true);
        let length = widgets::label(&text::duration(length), &["dim-label", "numeric"]);
        let button = gtk::Button::builder().css_classes(["card", "suggestion"]).build();
        button.set_child(Some(&widgets::row(12, &[&name, &length])));
        widgets::set_name(&button, &text::abridged(&title));
        let session = session.clone();
        button.connect_clicked(move |_| {
            session.change(|query| query.selection = selection.clone());
        });
        list.append(&button);
    }
}
