//! One finding, as a button that leads to its evidence.

use std::cell::RefCell;
use std::rc::Rc;

use gtk::prelude::*;
use smolder_analysis::{Finding, FindingKind};
use smolder_session::Session;

use crate::i18n::{N_, gettext, gettext_f};
use crate::pages::finding;
use crate::text;
use crate::widgets::{self, Template};

pub struct Card {
    pub root: gtk::Button,
    template: Template,
    /// `None` says that nothing was found.
    finding: Rc<RefCell<Option<Finding>>>,
}

impl Card {
    pub fn new(session: &Rc<Session>) -> Self {
        let template = Template::new(include_str!("card.ui"));
        let card = Self { root: template.get("root"), template, finding: Rc::default() };
        // A hyphen at the end of a line would look like a part of a name.
        let no_hyphens = gtk::pango::AttrList::new();
        no_hyphens.insert(gtk::pango::AttrInt::new_insert_hyphens(false));
        for id in ["statement", "detail"] {
            card.label(id).set_attributes(Some(&no_hyphens));
        }
        let session = session.clone();
        let shown = card.finding.clone();
        card.root.connect_clicked(move |_| {
            let link = shown.borrow().as_ref().map(|finding| finding.link.clone());
            match link {
                Some(Some((page, query))) => finding::follow(&session, page, &query),
                Some(None) => {}
                None => session.show_page("totals"),
            }
        });
        card
    }

    pub fn show(&self, found: &Finding) {
        let (icon, title) = topic(found.kind);
        self.show_topic(icon, &gettext(title), found.link.is_some());
        let percent = found.share.map(|share| share.value * 100.0);
        let figure = percent.map(|it| text::fixed(it, usize::from(it < 1.0)) + "%");
        self.label("figure").set_text(&figure.unwrap_or_default());
        self.label("statement").set_markup(&finding::markup(&found.sentences[0]));
        let whole_names = found.whole_names().into_iter().map(text::abridged);
        let whole_names = Vec::from_iter(whole_names).join("\n\n");
        self.root.set_tooltip_text(Some(whole_names.as_str()).filter(|it| !it.is_empty()));
        self.show_detail(&finding::plain(&found.sentences[1..]));
        self.finding.replace(Some(found.clone()));
    }

    pub fn show_nothing(&self) {
        self.show_topic("totals", &gettext("Nothing Stands Out"), true);
        self.label("figure").set_text("");
        self.label("statement").set_text(&gettext(
            "The cost is spread over many paths. Try the totals by library or category.",
        ));
        self.root.set_tooltip_text(None);
        self.show_detail("");
        self.finding.take();
    }

    fn show_topic(&self, icon: &str, title: &str, has_evidence: bool) {
        let icon = format!("smolder-{icon}-symbolic");
        self.template.get::<gtk::Image>("icon").set_icon_name(Some(&icon));
        self.label("title").set_text(title);
        self.template.get::<gtk::Image>("arrow").set_visible(has_evidence);
        self.root.set_can_target(has_evidence);
        let name = gettext_f("Finding: {title}", &[("title", &title)]);
        widgets::set_name(&self.root, &name);
    }

    fn show_detail(&self, detail: &str) {
        let label = self.label("detail");
        label.set_text(detail);
        label.set_tooltip_text(Some(detail));
        label.set_visible(!detail.is_empty());
    }

    fn label(&self, id: &str) -> gtk::Label {
        self.template.get(id)
    }
}

/// The page whose icon a finding gets, and its title.
fn topic(kind: FindingKind) -> (&'static str, &'static str) {
    match kind {
        FindingKind::MostlyWaiting => ("why", N_("Mostly Waiting")),
        FindingKind::Runs => ("compare", N_("Repeated Runs")),
        FindingKind::ContendedLock => ("locks", N_("Contended Lock")),
        FindingKind::IdleTime => ("scheduler", N_("Idle Time")),
        FindingKind::HotPath => ("flamegraph", N_("Hottest Path")),
        FindingKind::HotFunction => ("source", N_("Hottest Function")),
        FindingKind::DominantLibrary => ("binaries", N_("Busiest Library")),
        FindingKind::Allocations => ("memory", N_("Allocations")),
        FindingKind::Stalls => ("frames", N_("Stalls")),
        FindingKind::LateFrames => ("frames", N_("Late Frames")),
        FindingKind::SlowMethod => ("dbus", N_("Slow D-Bus Call")),
        FindingKind::TopWaker => ("scheduler", N_("Frequent Wakeups")),
        _ => ("overview", N_("Worth a Look")),
    }
}
