//! The Callgraph page: the call tree, beside the function list and a function's neighbours.

pub mod functions;
mod neighbors;
mod outline;
mod tree;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use gtk::Orientation;
use gtk::glib::{self, clone};
use gtk::prelude::*;
use neighbors::Neighbors;
pub(super) use outline::Outline;
use outline::costliest;
use smolder_analysis::{Code, Direction, Label, Node, NodeId, Topic, View};
use smolder_model::FunctionId;
use smolder_session::Session;
use smolder_session::jobs::Latest;
pub(super) use tree::Tree;

use super::code::{DirectionSwitch, OrEmpty};
use super::search::Search;
use crate::i18n::N_;
use crate::pages::page::{Page, PageKind};
use crate::timings::{note_first_rows, note_shown};
use crate::widgets;
use crate::widgets::table::Table;

pub const KIND: PageKind = PageKind {
    name: "callgraph",
    title: N_("Callgraph"),
    topic: Topic::Tree,
    uses_timeline: true,
    available: |_| true,
    count: |_| None,
    build: |session| Callgraph::new(session),
};

struct Callgraph {
    root: OrEmpty,
    session: Rc<Session>,
    tree: Rc<Tree>,
    functions: Rc<Table<functions::Row>>,
    neighbors: Rc<Neighbors>,
    search: Search,
    /// The path to the row that the user picked, which a new tree opens to as well.
    picked: RefCell<Vec<Label>>,
    /// The direction of the tree that is shown.
    direction: Cell<Direction>,
    building: Latest,
    listing: Latest,
    _direction: Rc<DirectionSwitch>,
}

impl Callgraph {
    fn new(session: &Rc<Session>) -> Rc<Self> {
        let tree = Tree::new(session);
        let functions = functions::table(session);
        let neighbors = Neighbors::new(session);
        let search = Search::new();
        let direction = DirectionSwitch::new(session);
        search.entry.set_hexpand(true);
        let left = widgets::column(0, &[&widgets::toolbar(&[&direction.0]), tree.table.widget()]);
        let toolbar = widgets::toolbar(&[&search.entry, &search.outcome]);
        let list = widgets::column(0, &[&toolbar, functions.widget()]);
        let right = widgets::split(Orientation::Vertical, &list, &neighbors.root, 0.58);
        let page = Rc::new(Self {
            root: OrEmpty::new(&widgets::split(Orientation::Horizontal, &left, &right, 0.65)),
            session: session.clone(),
            tree,
            functions,
            neighbors,
            search,
            picked: RefCell::default(),
            direction: Cell::default(),
            building: Latest::default(),
            listing: Latest::default(),
            _direction: direction,
        });
        page.connect();
        page
    }

    fn connect(self: &Rc<Self>) {
        self.tree.table.connect_selected(clone!(
            #[weak(rename_to = page)]
            self,
            move |row| {
                page.picked.replace(row.labels());
                page.pick(row.node.label.function());
            }
        ));
        let go_to = clone!(
            #[weak(rename_to = page)]
            self,
            move |row: &functions::Row| {
                page.pick(Some(row.function));
                page.tree.find(row.function);
            }
        );
        self.functions.connect_selected(go_to.clone());
        self.neighbors.table.connect_activated(go_to);
        let session = self.session.clone();
        self.functions.connect_activated(move |row| {
            session.change(|query| query.shape.root = Some(Code::Function(row.function)));
        });
        self.search.entry.connect_search_changed(clone!(
            #[weak(rename_to = page)]
            self,
            move |_| page.list_functions(page.session.view())
        ));
        let functions = self.functions.clone();
        self.search.entry.connect_activate(move |_| functions.move_to(|_| true));
        self.root.root.connect_map(clone!(
            #[weak(rename_to = page)]
            self,
            move |_| page.follow_highlight()
        ));
    }

    /// Goes to the function that was picked on another page meanwhile.
    fn follow_highlight(&self) {
        let Some(function) = self.session.highlighted() else { return };
        if self.neighbors.function() != Some(function) {
            self.pick(Some(function));
            self.tree.find(function);
        }
    }

    fn pick(&self, function: Option<FunctionId>) {
        self.neighbors.show(&self.session.view(), function);
        self.mark_function();
        self.session.highlight(function);
    }

    /// The list stays where the user left it, even if the function is further down.
    fn mark_function(&self) {
        self.functions.mark(|row| Some(row.function) == self.neighbors.function());
    }

    fn list_functions(self: &Rc<Self>, view: View) {
        let find = self.search.finder();
        let page = self.clone();
        let work = move || {
            let found = find(&view);
            (functions::rows(&view, &found), found)
        };
        self.listing.run(work, move |(rows, found)| {
            page.search.show(found);
            page.functions.set_rows(rows);
            page.mark_function();
            page.note_when_complete();
        });
    }

    /// The tree that is shown, if `view` asks the same of the recording, which has merely changed.
    fn outline_to_keep(&self, view: &View) -> Option<Outline> {
        let outline = self.tree.outline()?;
        let shown = outline.tree.view();
        let mut query = shown.query().clone();
        self.session.renames().apply(&mut query);
        let is_same = query == *view.query() && self.direction.get() == self.session.direction();
        (is_same && !shown.is_empty()).then_some(outline)
    }

    fn note_when_complete(&self) {
        if self.building.is_idle() && self.listing.is_idle() {
            note_shown(&self.session, &self.root.root);
        }
    }
}

impl Page for Callgraph {
    fn widget(&self) -> gtk::Widget {
        self.root.root.clone().upcast()
    }

    fn refresh(self: Rc<Self>, view: View) {
        self.list_functions(view.clone());
        let direction = self.session.direction();
        let renames = self.session.renames();
        let earlier = self.outline_to_keep(&view);
        let highlighted = self.session.highlighted();
        if highlighted.is_none() {
            self.picked.take();
        }
        let selected = self.tree.table.selected().filter(|_| earlier.is_some());
        let picked = selected.map_or_else(|| self.picked.borrow().clone(), |row| row.labels());
        let picked: Vec<Label> = picked.into_iter().map(|label| renames.label(label)).collect();
        let keeps_place = earlier.is_some();
        let work = move || {
            let mut outline = Outline::new(view.tree(direction));
            let chosen = find_again(&outline, &picked, highlighted);
            let selected = match earlier {
                Some(earlier) => {
                    outline.open_like(&earlier, &renames);
                    chosen
                }
                None => chosen.or(outline.open_hot_code()),
            };
            if let Some(node) = selected {
                outline.reveal(node.id);
            }
            (outline.rows(), outline, selected)
        };
        let page = self.clone();
        self.building.run(work, move |(rows, outline, selected)| {
            page.direction.set(direction);
            page.root.follow(outline.tree.view());
            page.neighbors.show(outline.tree.view(), selected.and_then(|it| it.label.function()));
            page.mark_function();
            page.tree.show(outline, rows, selected.map_or(NodeId::ROOT, |node| node.id));
            if !keeps_place {
                page.tree.table.center_selection();
            }
            note_first_rows(&page.session, &page.root.root);
            page.note_when_complete();
        });
    }

    fn focus(&self) -> bool {
        self.tree.table.focus_selection() || widgets::focus_content(self.tree.table.widget())
    }

    fn search_entry(&self) -> Option<gtk::SearchEntry> {
        Some(self.search.entry.clone())
    }
}

/// The node at the end of the path that was `picked`, unless another function is `highlighted`.
fn find_again(
    outline: &Outline,
    picked: &[Label],
    highlighted: Option<FunctionId>,
) -> Option<Node> {
    let node = outline.tree.follow(picked.iter().copied());
    // A fold that has just been opened leads to its frames.
    let is_whole = picked.last().is_some_and(|&last| last == node.label || last.fold().is_some());
    match highlighted {
        Some(function) if !is_whole || node.label != Label::Function(function) => {
            costliest(&outline.tree, function)
        }
        _ => is_whole.then_some(node),
    }
}
