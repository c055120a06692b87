//! The filters in a query, each as a removable chip.

use std::rc::Rc;

use gtk::prelude::*;
use smolder_analysis::{Analysis, Code, Marks, Query, Selection};
use smolder_model::ThreadId;
use smolder_session::Session;

use crate::i18n::{gettext, gettext_f, ngettext_f};
use crate::pages::code::fold_name;
use crate::{text, widgets};

const MAX_CHIP_CHARS: i32 = 36;

pub struct Chip {
    pub label: String,
    remove: Box<dyn Fn(&mut Query)>,
}

fn chip(label: String, remove: impl Fn(&mut Query) + 'static) -> Chip {
    Chip { label, remove: Box::new(remove) }
}

pub fn of(analysis: &Analysis, query: &Query) -> Vec<Chip> {
    let profile = analysis.profile();
    let mut chips = of_selection(analysis, &query.selection);
    let named = |template: String, code: &Code| {
        template.replace("{name}", &smolder_analysis::text::short_name(code.name(profile)))
    };
    if let Some(root) = &query.shape.root {
        chips.push(chip(named(gettext("Root: {name}"), root), |query| query.shape.root = None));
    }
    for code in query.shape.focus.iter().cloned() {
        let label = named(gettext("Focus: {name}"), &code);
        chips.push(chip(label, move |query| query.shape.focus.retain(|other| *other != code)));
    }
    for code in query.shape.hide.iter().cloned() {
        let label = named(gettext("Hidden: {name}"), &code);
        chips.push(chip(label, move |query| query.shape.hide.retain(|other| *other != code)));
    }
    if query.shape.hide_system {
        let label = gettext("System libraries hidden");
        chips.push(chip(label, |query| query.shape.hide_system = false));
    }
    for &fold in query.shape.opened.iter().filter(|_| query.shape.simplify) {
        let label = gettext_f("Unfolded: {name}", &[("name", &fold_name(analysis, fold))]);
        chips.push(chip(label, move |query| query.shape.opened.retain(|&other| other != fold)));
    }
    chips
}

/// Removes every filter that has a chip.
pub fn clear(query: &mut Query) {
    let shape = &mut query.shape;
    shape.focus.clear();
    shape.root = None;
    shape.hide.clear();
    shape.hide_system = false;
    shape.opened.clear();
    query.selection = Selection::default();
}

fn of_selection(analysis: &Analysis, selection: &Selection) -> Vec<Chip> {
    let profile = analysis.profile();
    let mut chips = Vec::new();
    if let Some(ranges) = &selection.time {
        let label = match &ranges[..] {
            [only] => gettext_f(
                "{start} to {end} ({length})",
                &[
                    ("start", &text::moment(profile, only.start.max(profile.start))),
                    ("end", &text::moment(profile, only.end.min(profile.end))),
                    ("length", &text::duration(only.end.saturating_sub(only.start))),
                ],
            ),
            _ => ngettext_f("{count} time span", "{count} time spans", ranges.len() as u64, &[]),
        };
        chips.push(chip(label, |query| query.selection.time = None));
    }
    if let Some(ids) = &selection.processes {
        let rows = ids.iter().map(|&id| (analysis.process_name(id), profile.processes[id].pid));
        let label = match shared_name(rows.collect()) {
            Some(name) => gettext_f("Process: {name}", &[("name", &name)]),
            None => ngettext_f("{count} process", "{count} processes", ids.len() as u64, &[]),
        };
        chips.push(chip(label, |query| query.selection.processes = None));
    }
    if let Some(ids) = &selection.threads {
        let whole = profile.whole_threads();
        let threads = std::collections::BTreeSet::from_iter(ids.iter().map(|&id| whole[id]));
        let row =
            |&id: &ThreadId| (&profile.strings[profile.threads[id].name], profile.threads[id].tid);
        let name = shared_name(ids.iter().map(row).collect());
        let label = match name.or_else(|| shared_name(threads.iter().map(row).collect())) {
            Some(name) => gettext_f("Thread: {name}", &[("name", &name)]),
            None => ngettext_f("{count} thread", "{count} threads", threads.len() as u64, &[]),
        };
        chips.push(chip(label, |query| query.selection.threads = None));
    }
    if let Some(call) = &selection.call {
        let member = &profile.strings[profile.tables.bus_messages[call.call as usize].member];
        let label = gettext_f("Call: {name}", &[("name", &member)]);
        chips.push(chip(label, |query| query.selection.call = None));
    }
    if let Some(marks) = selection.marks {
        let label = match marks {
            Marks::One(index) => gettext_f(
                "Mark: {name}",
                &[("name", &&profile.strings[profile.tables.marks[index].name])],
            ),
            Marks::Named(name) => gettext_f("During: {name}", &[("name", &&profile.strings[name])]),
            Marks::Call(index) => {
                let name = profile.tables.calls.get(index).map(|call| call.name);
                let name = &profile.strings[name.unwrap_or_default()];
                gettext_f("Call: {name}", &[("name", &name)])
            }
            Marks::Calls { name, shortest: 0, longest: i64::MAX, .. } => {
                gettext_f("During: {name}", &[("name", &&profile.strings[name])])
            }
            Marks::Calls { name, shortest, longest, .. } => gettext_f(
                "During: {name}, {shortest} to {longest}",
                &[
                    ("name", &&profile.strings[name]),
                    ("shortest", &crate::text::duration(shortest)),
                    ("longest", &crate::text::duration(longest)),
                ],
            ),
        };
        chips.push(chip(label, |query| query.selection.marks = None));
    }
    chips
}

/// The name of some processes or threads, if they have only one, with the id of a single one.
fn shared_name(rows: Vec<(&str, i32)>) -> Option<String> {
    let &(name, id) = rows.first().filter(|first| rows.iter().all(|row| row.0 == first.0))?;
    Some(if rows.len() == 1 {
        format!("{name} ({id})")
    } else {
        format!("{name} ×{}", rows.len())
    })
}

pub fn button(chip: Chip, session: &Rc<Session>) -> gtk::Button {
    let label = widgets::label(&chip.label, &["numeric"]);
    label.set_max_width_chars(MAX_CHIP_CHARS);
    label.set_width_chars(MAX_CHIP_CHARS.min(chip.label.chars().count() as i32) / 2);
    let content = widgets::row(4, &[&label, &gtk::Image::from_icon_name("window-close-symbolic")]);
    let button = gtk::Button::builder().child(&content).css_classes(["chip"]).build();
    button.set_valign(gtk::Align::Center);
    let session = session.clone();
    let name = gettext_f("Remove filter: {filter}", &[("filter", &text::abridged(&chip.label))]);
    button.connect_clicked(move |_| session.change(&chip.remove));
    widgets::named(button, &name)
}
