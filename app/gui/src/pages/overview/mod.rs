//! The Overview page: the findings that matter most, over a flamegraph of the hot code.

mod card;
mod ranking;

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use card::Card;
use gtk::glib::{self, clone};
use gtk::prelude::*;
use smolder_analysis::{Direction, Finding, Topic, View};
use smolder_session::Session;
use smolder_session::jobs::Latest;

use super::code::OrEmpty;
use super::flames::{TreeFlames, TreeGraph};
use crate::i18n::{N_, gettext, ngettext_f};
use crate::pages::page::{Page, PageKind};
use crate::timings::note_shown;
use crate::widgets::{self, Adaptive, Template};

pub const KIND: PageKind = PageKind {
    name: "overview",
    title: N_("Overview"),
    topic: Topic::Tree,
    uses_timeline: true,
    available: |_| true,
    count: |_| None,
    build: |session| Overview::new(session),
};

/// The others are a click away.
const FINDINGS_SHOWN: usize = 3;
/// On a narrower page the cards stand one above another.
const CARD_ROW_WIDTH: i32 = 680;

struct Overview {
    root: Adaptive,
    session: Rc<Session>,
    grid: gtk::Grid,
    /// Kept and filled anew, so that a recording that grows takes no focus or click away.
    cards: RefCell<Vec<Card>>,
    is_narrow: Cell<bool>,
    more: gtk::ToggleButton,
    graph: Rc<TreeGraph>,
    graph_or_empty: OrEmpty,
    finding: Latest,
    building: Latest,
}

impl Overview {
    fn new(session: &Rc<Session>) -> Rc<Self> {
        let template = Template::new(include_str!("overview.ui"));
        let graph = TreeGraph::new(session, &gettext("Hot Code"));
        let graph_or_empty = OrEmpty::new(graph.widget());
        graph_or_empty.root.set_vexpand(true);
        template.fill("graph", &graph_or_empty.root);
        let shown = session.clone();
        template.get::<gtk::Button>("open").connect_clicked(move |_| shown.show_page("flamegraph"));

        let page = Rc::new_cyclic(|page: &Weak<Self>| {
            let page = page.clone();
            let set_narrow = move |is_narrow| {
                if let Some(page) = page.upgrade() {
                    page.is_narrow.set(is_narrow);
                    page.arrange();
                }
            };
            Self {
                root: Adaptive::new(
                    &template.get::<gtk::Widget>("root"),
                    CARD_ROW_WIDTH,
                    set_narrow,
                ),
                session: session.clone(),
                grid: template.get("cards"),
                cards: RefCell::default(),
                is_narrow: Cell::new(false),
                more: template.get("more"),
                graph,
                graph_or_empty,
                finding: Latest::default(),
                building: Latest::default(),
            }
        });
        page.connect();
        page
    }

    fn connect(self: &Rc<Self>) {
        self.more.connect_toggled(clone!(
            #[weak(rename_to = page)]
            self,
            move |_| page.arrange()
        ));
    }

    fn show_findings(&self, findings: &[Finding], has_samples: bool) {
        let count = findings.len().max(usize::from(has_samples));
        let mut cards = self.cards.borrow_mut();
        while cards.len() > count {
            self.grid.remove(&cards.remove(count).root);
        }
        while cards.len() < count {
            let card = Card::new(&self.session);
            self.grid.attach(&card.root, 0, 0, 1, 1);
            cards.push(card);
        }
        for (index, card) in cards.iter().enumerate() {
            match findings.get(index) {
                Some(finding) => card.show(finding),
                None => card.show_nothing(),
            }
        }
        drop(cards);

        let others = count.saturating_sub(FINDINGS_SHOWN) as u64;
        self.more.set_visible(others > 0);
        self.more.set_label(&ngettext_f(
            "{count} More Finding",
            "{count} More Findings",
            others,
            &[],
        ));
        widgets::name_buttons(&self.more);
        self.arrange();
    }

    fn arrange(&self) {
        let columns = if self.is_narrow.get() { 1 } else { FINDINGS_SHOWN };
        let Some(layout) = self.grid.layout_manager() else { return };
        for (index, card) in self.cards.borrow().iter().enumerate() {
            card.root.set_visible(index < FINDINGS_SHOWN || self.more.is_active());
            if let Ok(place) = layout.layout_child(&card.root).downcast::<gtk::GridLayoutChild>() {
                place.set_column((index % columns) as i32);
                place.set_row((index / columns) as i32);
            }
        }
    }

    fn note_when_complete(&self) {
        if self.finding.is_idle() && self.building.is_idle() {
            note_shown(&self.session, &self.root);
        }
    }
}

impl Page for Overview {
    fn widget(&self) -> gtk::Widget {
        self.root.clone().upcast()
    }

    fn refresh(self: Rc<Self>, view: View) {
        let drawn = view.clone();
        let page = self.clone();
        self.building.run(
            move || TreeFlames::new(drawn.tree(Direction::TopDown)),
            move |flames| {
                page.graph_or_empty.follow(flames.tree.view());
                page.graph.show(flames);
                page.note_when_complete();
            },
        );
        let has_samples = !view.is_empty();
        let page = self.clone();
        self.finding.run(
            move || ranking::rank(view.findings()),
            move |findings| {
                page.show_findings(&findings, has_samples);
                page.note_when_complete();
            },
        );
    }
}
