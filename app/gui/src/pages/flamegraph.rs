//! The Flamegraph page.

use std::cell::RefCell;
use std::rc::Rc;

use gtk::glib::{self, clone};
use gtk::prelude::*;
use smolder_analysis::{CategoryId, Direction, Label, NodeId, Topic, Total, View};
use smolder_session::Session;
use smolder_session::jobs::Latest;

use super::code::{self, DirectionSwitch, OrEmpty};
use super::flames::{TreeFlames, shade};
use super::search::Search;
use crate::i18n::{N_, gettext};
use crate::pages::page::{Page, PageKind};
use crate::timings::note_shown;
use crate::widgets;
use crate::widgets::flamegraph::Flamegraph;

pub const KIND: PageKind = PageKind {
    name: "flamegraph",
    title: N_("Flamegraph"),
    topic: Topic::Tree,
    uses_timeline: true,
    available: |_| true,
    count: |_| None,
    build: |session| FlamegraphPage::new(session),
};

const MAX_LEGEND_ENTRIES: usize = 6;

struct FlamegraphPage {
    root: OrEmpty,
    session: Rc<Session>,
    graph: Rc<Flamegraph>,
    legend: gtk::Box,
    search: Search,
    flames: RefCell<Option<Rc<TreeFlames>>>,
    building: Latest,
    searching: Latest,
    _direction: Rc<DirectionSwitch>,
}

impl FlamegraphPage {
    fn new(session: &Rc<Session>) -> Rc<Self> {
        let direction = DirectionSwitch::new(session);
        let search = Search::new();
        let graph = Flamegraph::new(&gettext("Flamegraph"));
        let legend = widgets::row(6, &[]);
        legend.set_margin_start(6);
        let clipped = gtk::ScrolledWindow::builder().child(&legend).hexpand(true).build();
        clipped.set_policy(gtk::PolicyType::External, gtk::PolicyType::Never);
        search.entry.set_width_request(240);
        let toolbar = widgets::toolbar(&[&direction.0, &clipped, &search.outcome, &search.entry]);
        let page = Rc::new(Self {
            root: OrEmpty::new(&widgets::column(0, &[&toolbar, graph.widget()])),
            session: session.clone(),
            graph,
            legend,
            search,
            flames: RefCell::default(),
            building: Latest::default(),
            searching: Latest::default(),
            _direction: direction,
        });
        page.search.entry.connect_search_changed(clone!(
            #[weak]
            page,
            move |_| page.run_search()
        ));
        let weak = Rc::downgrade(&page);
        let label_of = move |node| Some(weak.upgrade()?.flames.borrow().as_ref()?.node(node).label);
        let label = label_of.clone();
        let session = page.session.clone();
        page.graph.connect_selected(move |node| {
            session.highlight(label(node).and_then(|label| label.function()));
        });
        let session = page.session.clone();
        page.graph.set_menu(move |node| {
            label_of(node).map(|label| code::menu(&session, label)).unwrap_or_default()
        });
        page
    }

    fn run_search(self: Rc<Self>) {
        let Some(flames) = self.flames.borrow().clone() else { return };
        let view = flames.tree.view().clone();
        let find = self.search.finder();
        let page = self.clone();
        self.searching.run(
            move || find(&view),
            move |found| {
                flames.matches.replace(page.search.show(found));
                page.graph.recolor();
            },
        );
    }

    fn show_legend(&self, categories: &[Total<CategoryId>]) {
        while let Some(child) = self.legend.first_child() {
            self.legend.remove(&child);
        }
        let analysis = &self.session.analysis();
        for category in categories.iter().take(MAX_LEGEND_ENTRIES).filter(|_| categories.len() > 1)
        {
            let name = gtk::Label::new(Some(&code::category_name(analysis, category.key)));
            name.add_css_class("caption");
            name.set_margin_end(6);
            let color = code::category_color(analysis, category.key);
            self.legend.append(&widgets::swatch(shade(color, 0.0)));
            self.legend.append(&name);
        }
    }
}

impl Page for FlamegraphPage {
    fn widget(&self) -> gtk::Widget {
        self.root.root.clone().upcast()
    }

    fn refresh(self: Rc<Self>, view: View) {
        let direction = self.session.direction();
        let find = self.search.finder();
        let page = self.clone();
        let work = move || (TreeFlames::new(view.tree(direction)), view.categories(), find(&view));
        self.building.run(work, move |(flames, categories, found)| {
            page.root.follow(flames.tree.view());
            flames.matches.replace(page.search.show(found));
            let flames = Rc::new(flames);
            let zoom = page.zoom();
            page.flames.replace(Some(flames.clone()));
            page.graph.set_hanging(direction == Direction::BottomUp);
            page.graph.set_flames(flames.clone());
            // The graph finds its zoom again by name, which fails for a function with a new one.
            let renames = page.session.renames();
            let renamed: Vec<Label> = zoom.iter().map(|&label| renames.label(label)).collect();
            if renamed != zoom {
                page.graph.zoom_to(flames.tree.follow(renamed).id.0);
            }
            page.show_legend(&categories);
            note_shown(&page.session, &page.root.root);
        });
    }

    fn zoom(&self) -> Vec<Label> {
        let path = self.flames.borrow().as_ref().map(|it| it.tree.path(NodeId(self.graph.zoom())));
        path.into_iter().flatten().map(|node| node.label).collect()
    }

    fn search_entry(&self) -> Option<gtk::SearchEntry> {
        Some(self.search.entry.clone())
    }
}
