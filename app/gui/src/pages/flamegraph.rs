//! The Flamegraph page.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use adw::prelude::*;
use gtk::glib::{self, clone};
use smolder_analysis::{Label, MatchingNodes, Topic, View};
use smolder_session::Session;
use smolder_session::jobs::Latest;

use super::code::{DirectionSwitch, OrEmpty};
use super::flames::{Coloring, TreeFlames, TreeGraph};
use super::legend::Legend;
use super::search::Search;
use crate::i18n::{N_, gettext, gettext_f};
use crate::pages::page::{Page, PageKind};
use crate::text;
use crate::timings::note_shown;
use crate::widgets::{self, Template};

pub const KIND: PageKind = PageKind {
    name: "flamegraph",
    title: N_("Flamegraph"),
    topic: Topic::Tree,
    uses_timeline: true,
    available: |_| true,
    count: |_| None,
    build: |session| FlamegraphPage::new(session),
};

struct FlamegraphPage {
    root: OrEmpty,
    session: Rc<Session>,
    graph: Rc<TreeGraph>,
    legend: Rc<Legend>,
    by_category: gtk::CheckButton,
    search: Search,
    /// The frames that Enter steps through. They are looked for when it is first pressed.
    matching: RefCell<Option<Rc<MatchingNodes>>>,
    /// Which of them was shown last.
    position: Cell<Option<usize>>,
    /// A step that waits for the tree in which its folds are open.
    waiting_step: Cell<Option<isize>>,
    building: Latest,
    searching: Latest,
    stepping: Latest,
    _direction: Rc<DirectionSwitch>,
}

impl FlamegraphPage {
    fn new(session: &Rc<Session>) -> Rc<Self> {
        let ui = Template::new(include_str!("flamegraph.ui"));
        let direction = DirectionSwitch::new(session);
        let search = Search::new();
        let graph = TreeGraph::new(session, &gettext("Flamegraph"));
        let legend = Legend::new();
        let colors = widgets::named(ui.get::<gtk::MenuButton>("colors"), &gettext("Colors"));
        let toolbar = widgets::toolbar(&[
            &direction.0,
            &colors,
            &legend.root,
            &search.outcome,
            &search.entry,
        ]);
        let page = Rc::new(Self {
            root: OrEmpty::new(&widgets::column(0, &[&toolbar, graph.widget()])),
            session: session.clone(),
            graph,
            legend,
            by_category: ui.get("by_category"),
            search,
            matching: RefCell::default(),
            position: Cell::default(),
            waiting_step: Cell::default(),
            building: Latest::default(),
            searching: Latest::default(),
            stepping: Latest::default(),
            _direction: direction,
        });
        page.by_category.connect_toggled(clone!(
            #[weak]
            page,
            move |_| page.recolor()
        ));
        page.connect_search();
        page
    }

    fn connect_search(self: &Rc<Self>) {
        let entry = &self.search.entry;
        entry.connect_changed(clone!(
            #[weak(rename_to = page)]
            self,
            move |_| {
                page.position.set(None);
                page.waiting_step.set(None);
                page.forget_matching();
                page.run_search();
            }
        ));
        let step = |by: isize| {
            let page = Rc::downgrade(self);
            move || {
                if let Some(page) = page.upgrade() {
                    page.step(by);
                }
            }
        };
        widgets::add_shortcut(entry, "Return|KP_Enter", step(1));
        widgets::add_shortcut(entry, "<Shift>Return|<Shift>KP_Enter", step(-1));
        widgets::add_shortcut(&self.root.root, "<Control>g", step(1));
        widgets::add_shortcut(&self.root.root, "<Control><Shift>g", step(-1));
    }

    fn run_search(self: Rc<Self>) {
        let Some(flames) = self.graph.flames() else { return };
        let view = flames.tree.view().clone();
        let find = self.search.finder();
        let page = self.clone();
        self.searching.run(
            move || find(&view),
            move |found| {
                flames.matches.replace(page.search.show(found));
                page.show_position();
                page.graph.graph.recolor();
            },
        );
    }

    fn forget_matching(&self) {
        self.matching.take();
        self.stepping.cancel();
    }

    /// Shows the next match, or with -1 the one before. They go from heaviest to lightest.
    fn step(self: Rc<Self>, by: isize) {
        let Some(matching) = self.matching.borrow().clone() else {
            self.find_matching(by);
            return;
        };
        let count = matching.nodes.len() as isize;
        if count == 0 {
            self.search.entry.error_bell();
            return;
        }
        let position = self.position.get().map_or(by.min(0), |last| last as isize + by);
        let position = position.rem_euclid(count) as usize;
        self.position.set(Some(position));
        self.graph.graph.reveal(matching.nodes[position].0);
        self.show_position();
    }

    fn find_matching(self: &Rc<Self>, then_step_by: isize) {
        let Some(flames) = self.graph.flames() else { return };
        let tree = flames.tree.clone();
        let find = self.search.finder();
        let work = move || {
            let matches = find(tree.view())?.ok().filter(|matches| matches.weight != 0.0)?;
            let matching = tree.matching_nodes(&matches);
            let folds = matching.nodes.is_empty().then(|| tree.folds_hiding(&matches));
            Some((matching, folds.unwrap_or_default()))
        };
        let page = self.clone();
        self.stepping.run(work, move |found| {
            let Some((matching, folds)) = found else { return };
            if folds.is_empty() {
                page.matching.replace(Some(Rc::new(matching)));
                page.step(then_step_by);
            } else {
                page.waiting_step.set(Some(then_step_by));
                page.session.change(|query| folds.into_iter().for_each(|it| query.shape.open(it)));
            }
        });
    }

    fn show_position(&self) {
        let Some((matching, position)) = self.matching.borrow().clone().zip(self.position.get())
        else {
            return;
        };
        let template = if matching.is_complete {
            N_("{position} of {count}")
        } else {
            N_("{position} of at least {count}")
        };
        let position = text::count(position as f64 + 1.0);
        let count = text::count(matching.nodes.len() as f64);
        let text = gettext_f(template, &[("position", &position), ("count", &count)]);
        self.search.outcome.set_text(&text);
    }

    fn recolor(&self) {
        let Some(flames) = self.graph.flames() else { return };
        let is_by_category = self.by_category.is_active();
        flames.coloring.set(if is_by_category { Coloring::Category } else { Coloring::Library });
        self.legend.show(|dark| flames.legend(dark));
        self.graph.graph.recolor();
    }
}

impl Page for FlamegraphPage {
    fn widget(&self) -> gtk::Widget {
        self.root.root.clone().upcast()
    }

    fn refresh(self: Rc<Self>, view: View) {
        let direction = self.session.direction();
        let pattern = self.search.entry.text();
        let find = self.search.finder();
        let page = self.clone();
        let work = move || (TreeFlames::new(view.tree(direction)), find(&view));
        self.building.run(work, move |(flames, found)| {
            page.root.follow(flames.tree.view());
            flames.matches.replace(page.search.show(found));
            page.forget_matching();
            page.graph.show(flames);
            page.recolor();
            note_shown(&page.session, &page.root.root);
            if page.search.entry.text() != pattern {
                page.run_search();
            } else if let Some(by) = page.waiting_step.take() {
                page.step(by);
            }
        });
    }

    fn zoom(&self) -> Vec<Label> {
        self.graph.zoom()
    }

    fn search_entry(&self) -> Option<gtk::SearchEntry> {
        Some(self.search.entry.clone())
    }
}
