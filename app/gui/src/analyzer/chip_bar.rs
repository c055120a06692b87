//! The strip under the page that holds the filters, while there are any.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use gtk::prelude::*;
use smolder_analysis::{Query, Topic};
use smolder_session::{Event, Session};

use super::chips;
use crate::i18n::gettext;
use crate::pages::{PageKind, why};
use crate::widgets::Template;
use crate::widgets::progress::BusyIndicator;

pub struct ChipBar {
    pub root: gtk::Box,
    session: Rc<Session>,
    bar: gtk::Box,
    chips: gtk::Box,
    /// The query and labels of the chips.
    chips_for: RefCell<Option<(Query, Vec<String>)>>,
    /// Says which filters the page cannot apply.
    unapplied: gtk::Label,
    why: gtk::Button,
    page: Cell<Option<&'static PageKind>>,
    busy: BusyIndicator,
}

impl ChipBar {
    pub fn new(session: &Rc<Session>) -> Rc<Self> {
        let template = Template::new(include_str!("chip_bar.ui"));
        let bar = Rc::new(Self {
            root: template.get("root"),
            session: session.clone(),
            bar: template.get("bar"),
            chips: template.get("chips"),
            chips_for: RefCell::default(),
            unapplied: template.get("unapplied"),
            why: template.get("why"),
            page: Cell::default(),
            busy: BusyIndicator::new(),
        });
        bar.busy.root.add_css_class("chip-bar");
        bar.root.append(&bar.busy.root);
        crate::widgets::name_buttons(&bar.why);
        let explaining = session.clone();
        bar.why.connect_clicked(move |_| why::explain(&explaining));
        let reshaping = session.clone();
        bar.busy.cancel.connect_clicked(move |_| reshaping.cancel_reshaping());
        session.listen(&bar, |bar, event| {
            if matches!(event, Event::Asked | Event::Answered) {
                bar.update();
            }
        });
        bar.update();
        bar
    }

    /// The page in sight.
    pub fn set_page(&self, page: &'static PageKind) {
        self.page.set(Some(page));
        self.update();
    }

    fn update(&self) {
        self.busy.set_busy(self.session.is_reshaping());
        let profile = self.session.profile();
        let query = self.session.query();
        let page = self.page.get();
        let is_elsewhere = page.is_some_and(|page| page.name != why::KIND.name);
        self.why.set_visible(is_elsewhere && why::explains(&profile, &query));
        let unapplied = page.map_or(Topic::Tree, |page| page.topic).unapplied(&profile, &query);
        let reasons: Vec<_> = unapplied.iter().map(|group| gettext(group.reason)).collect();
        self.unapplied.set_text(&reasons.join(" "));
        self.unapplied.set_visible(!reasons.is_empty());

        // The last seconds of a running recording have a button of their own.
        let mut query = query;
        query.selection.time.take_if(|_| self.session.is_following());
        let chips = chips::of(&self.session.analysis(), &query);
        let shown = Some((query, chips.iter().map(|chip| chip.label.clone()).collect()));
        // A button that is replaced loses the focus, and any click that has begun.
        if self.chips_for.replace(shown.clone()) == shown {
            return;
        }
        while let Some(child) = self.chips.first_child() {
            self.chips.remove(&child);
        }
        self.bar.set_visible(!chips.is_empty());
        for chip in chips {
            self.chips.append(&chips::button(chip, &self.session));
        }
    }
}
