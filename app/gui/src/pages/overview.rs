//! The Overview page: what matters in the selection, each finding a link to the page that shows it.

use std::rc::Rc;

use adw::prelude::*;
use gtk::glib::markup_escape_text;
use smolder_analysis::{self as analysis, Direction, Finding, Query, Sentence, Topic, View};
use smolder_model::LossKind;
use smolder_session::Session;
use smolder_session::jobs::Latest;

use crate::i18n::{N_, gettext};
use crate::pages::page::{Page, PageKind};
use crate::timings::note_shown;
use crate::{text, widgets};

pub const KIND: PageKind = PageKind {
    name: "overview",
    title: N_("Overview"),
    topic: Topic::Tree,
    uses_timeline: true,
    available: |_| true,
    count: |_| None,
    build: |session| Overview::new(session),
};

struct Overview {
    root: gtk::ScrolledWindow,
    clamp: adw::Clamp,
    session: Rc<Session>,
    finding: Latest,
}

impl Overview {
    fn new(session: &Rc<Session>) -> Rc<Self> {
        let clamp = adw::Clamp::builder().maximum_size(860).tightening_threshold(700).build();
        let root = gtk::ScrolledWindow::builder().child(&clamp).vexpand(true);
        let root = root.hscrollbar_policy(gtk::PolicyType::Never).build();
        Rc::new(Self { root, clamp, session: session.clone(), finding: Latest::default() })
    }

    fn show(&self, view: &View, findings: Vec<Finding>) {
        let content = widgets::column(18, &[&figures(view)]);
        content.add_css_class("overview");
        let has_intervals = findings.iter().filter_map(|it| it.share).any(|it| it.low < it.high);
        let (caveats, findings): (Vec<_>, Vec<_>) =
            findings.iter().partition(|it| it.kind.is_caveat());

        let mut rows: Vec<_> = findings.into_iter().map(|finding| self.row(finding)).collect();
        if rows.is_empty() && !view.is_empty() {
            let detail = gettext(
                "The cost is spread over many paths. Try the totals by library or category.",
            );
            rows.push(row(&escape(&gettext("Nothing stands out.")), &escape(&detail)));
        }
        let note = has_intervals.then(|| gettext("The ranges in brackets are 95% intervals."));
        add_group(&content, &gettext("Findings"), note, rows);

        let warnings =
            view.profile().warnings.iter().map(|warning| row(&escape(&warning.text), ""));
        let rows: Vec<_> = caveats.into_iter().map(|it| self.row(it)).chain(warnings).collect();
        for row in &rows {
            let icon = gtk::Image::builder().icon_name("dialog-warning-symbolic");
            row.add_prefix(&icon.css_classes(["warning"]).build());
        }
        add_group(&content, &gettext("Keep in Mind"), None, rows);
        self.clamp.set_child(Some(&content));
    }

    fn row(&self, finding: &Finding) -> adw::ActionRow {
        let sentences: Vec<String> = finding.sentences.iter().map(markup).collect();
        let row = row(&sentences[0], &sentences[1..].join(" "));
        let Some((page, query)) = finding.link.clone() else { return row };
        let button = gtk::Button::builder().icon_name("go-next-symbolic").has_frame(false);
        let button =
            widgets::named(button.valign(gtk::Align::Center).build(), &gettext("Show This"));
        let session = self.session.clone();
        button.connect_clicked(move |_| follow(&session, page, &query));
        row.add_suffix(&button);
        row.set_activatable_widget(Some(&button));
        row
    }
}

impl Page for Overview {
    fn widget(&self) -> gtk::Widget {
        self.root.clone().upcast()
    }

    fn refresh(self: Rc<Self>, view: View) {
        let page = self.clone();
        self.finding.run(
            move || (view.findings(), view),
            move |(findings, view)| {
                page.show(&view, findings);
                note_shown(&page.session, &page.root);
            },
        );
    }
}

fn follow(session: &Session, page: analysis::Page, query: &Query) {
    session.change(|current| current.clone_from(query));
    let (name, direction) = match page {
        analysis::Page::Callgraph => ("callgraph", Some(Direction::TopDown)),
        analysis::Page::BottomUp => ("callgraph", Some(Direction::BottomUp)),
        analysis::Page::CriticalPath => ("callgraph", Some(Direction::TopDown)),
        analysis::Page::Samples => ("samples", None),
        analysis::Page::Marks => ("marks", None),
        analysis::Page::Bus => ("dbus", None),
        analysis::Page::Wakeups => ("scheduler", None),
    };
    session.show_page(name);
    if let Some(direction) = direction {
        session.set_direction(direction);
    }
}

fn figures(view: &View) -> gtk::Box {
    let profile = view.profile();
    let span = view.span();
    let weight_title = text::weight_title(profile, view.query().weight);
    let mut figures =
        Vec::from_iter((span > 0).then(|| (gettext("Duration"), text::duration(span))));
    if view.unit() == smolder_model::Unit::Samples {
        let time =
            view.nanos_per_unit().map(|period| text::duration((period * view.total()) as i64));
        figures.extend(time.map(|time| (weight_title, time)));
        figures.push((gettext("Samples"), text::count(view.total())));
    } else {
        figures.push((weight_title, text::weight(view.total(), view.unit())));
    }
    if !view.is_empty() {
        figures.push((gettext("Complete Stacks"), text::percent(view.complete_stacks())));
    }
    let lost_title = match view.loss_kind() {
        LossKind::Allocations => gettext("Lost Allocations"),
        _ => gettext("Lost Samples"),
    };
    figures.push((lost_title, text::count(view.lost() as f64)));

    let cards = gtk::Box::builder().spacing(12).homogeneous(true).build();
    for (title, value) in figures {
        let title = widgets::label(&title, &["caption", "dim-label"]);
        let card = widgets::column(2, &[&title, &widgets::label(&value, &["title-3", "numeric"])]);
        card.add_css_class("card");
        cards.append(&card);
    }
    cards
}

fn add_group(content: &gtk::Box, title: &str, note: Option<String>, rows: Vec<adw::ActionRow>) {
    let group =
        adw::PreferencesGroup::builder().title(escape(title)).visible(!rows.is_empty()).build();
    let note = note.map(|note| widgets::label(&note, &["caption", "dim-label"]));
    group.set_header_suffix(note.as_ref());
    rows.iter().for_each(|row| group.add(row));
    content.append(&group);
}

/// Both texts are markup.
fn row(title: &str, subtitle: &str) -> adw::ActionRow {
    adw::ActionRow::builder().title(title).subtitle(subtitle).build()
}

fn escape(plain: &str) -> String {
    markup_escape_text(&text::printable(plain)).into()
}

/// What the template puts between backticks becomes bold. Arguments stay text, whatever they hold.
fn markup(sentence: &Sentence) -> String {
    let template = escape(&sentence.translated_template(|text| gettext(text)));
    let pieces = template.split('`').zip([false, true].into_iter().cycle());
    let template: String = pieces
        .map(|(it, is_name)| if is_name { format!("<b>{it}</b>") } else { it.into() })
        .collect();
    let mut escaped = sentence.clone();
    escaped.arguments.iter_mut().for_each(|(_, value)| *value = escape(&text::abridged(value)));
    escaped.fill(&template)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text() {
        let sentence = Sentence::new("In `{function}`.").with("function", "</script><b>`&");
        assert_eq!(markup(&sentence), "In <b>&lt;/script&gt;&lt;b&gt;`&amp;</b>.");
    }
}
