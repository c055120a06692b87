//! The window that says what this machine allows, and how to get the rest.

use std::sync::atomic::AtomicBool;

use adw::prelude::*;
use gtk::glib::markup_escape_text;
use smolder_record::doctor::{self, Check, Verdict};
use smolder_session::jobs;

use crate::i18n::gettext;
use crate::{dialogs, widgets};

pub fn show(parent: Option<gtk::Window>) {
    let group = adw::PreferencesGroup::new();
    let spinner = gtk::Spinner::builder().spinning(true).height_request(32).build();
    group.add(&spinner);
    dialogs::sheet(parent, &gettext("What This Machine Allows")).add(&group);

    let examine = || {
        let mut checks = Vec::new();
        doctor::examine(false, &AtomicBool::new(false), |check| checks.push(check));
        checks
    };
    jobs::spawn(examine, move |checks| {
        group.remove(&spinner);
        checks.iter().for_each(|check| group.add(&row(check)));
    });
}

fn row(check: &Check) -> adw::ActionRow {
    let (icon, class, verdict) = match check.verdict {
        Verdict::Works => ("object-select-symbolic", "success", gettext("Works")),
        Verdict::Missing => ("dialog-warning-symbolic", "warning", gettext("Missing")),
        Verdict::Unknown => ("dialog-question-symbolic", "dim-label", gettext("Not tried")),
    };
    let text = check.fix.iter().fold(check.finding.clone(), |text, fix| format!("{text}\n{fix}"));
    let row = adw::ActionRow::builder().title(markup_escape_text(check.title));
    let row = row.subtitle(markup_escape_text(&text)).build();
    let image = gtk::Image::builder().icon_name(icon).css_classes([class]).build();
    row.add_prefix(&widgets::named(image, &verdict));
    row
}
