//! A call tree as a flamegraph that is tied to its session.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use gtk::gdk::RGBA;
use gtk::glib::{self, clone};
use smolder_analysis::{CallTree, CategoryId, Direction, FlameTree, Label, Matches, Node, NodeId};
use smolder_session::Session;

use super::code;
use super::palette::{self, LEGEND_LENGTH, Palette};
use crate::i18n::{gettext, gettext_f};
use crate::text;
use crate::widgets::flamegraph::{Flamegraph, Flames};

/// Wider than any screen, so that opening the tree this far leaves the first frame nothing to do.
const PREPARED_WIDTH: f64 = 3000.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Coloring {
    Library,
    Category,
}

pub struct TreeFlames {
    pub tree: Arc<CallTree>,
    /// What the search found, while there is one.
    pub matches: RefCell<Option<Matches>>,
    pub coloring: Cell<Coloring>,
    palette: Palette,
    /// Those that cover most.
    categories: Vec<CategoryId>,
}

impl TreeFlames {
    /// Opens the tree as far as it will be drawn, so it belongs on another thread.
    pub fn new(tree: CallTree) -> Self {
        let boxes = tree.flame(NodeId::ROOT, 1.0 / PREPARED_WIDTH);
        let palette = Palette::new(tree.view(), boxes.iter().map(|it| (it.node.label, it.width)));
        let categories =
            palette::largest_first(boxes.iter().map(|it| (it.node.category, it.width)));
        Self {
            tree: Arc::new(tree),
            matches: RefCell::default(),
            coloring: Cell::new(Coloring::Library),
            palette,
            categories: categories.into_iter().take(LEGEND_LENGTH).map(|it| it.0).collect(),
        }
    }

    pub fn legend(&self, dark: bool) -> Vec<(String, RGBA)> {
        if self.coloring.get() == Coloring::Library {
            return self.palette.legend(dark);
        }
        let analysis = self.tree.view().analysis();
        let entry = |&category| {
            let color = palette::shade(code::category_color(analysis, category), 0.0, dark);
            (code::category_name(analysis, category), color)
        };
        self.categories.iter().map(entry).collect()
    }

    fn labels_to(&self, node: u32) -> Vec<Label> {
        self.tree.path(NodeId(node)).iter().map(|node| node.label).collect()
    }

    pub fn node(&self, node: u32) -> Node {
        self.tree.node(NodeId(node))
    }
}

impl FlameTree for TreeFlames {
    fn weight(&self, node: u32) -> f64 {
        self.tree.weight(node)
    }

    fn parent(&self, node: u32) -> Option<u32> {
        self.tree.parent(node)
    }

    fn children(&self, node: u32) -> Vec<u32> {
        FlameTree::children(&*self.tree, node)
    }
}

impl Flames for TreeFlames {
    fn label(&self, node: u32) -> String {
        code::label_name(self.tree.view(), self.node(node).label)
    }

    fn whole_name(&self, node: u32) -> String {
        code::whole_name(self.tree.view(), self.node(node).label)
    }

    fn color(&self, node: u32, dark: bool) -> RGBA {
        let Node { label, category, .. } = self.node(node);
        let view = self.tree.view();
        let color = if self.coloring.get() == Coloring::Category && label.is_frame() {
            let tone = palette::tone(&view.plain_name(label));
            palette::shade(code::category_color(view.analysis(), category), tone, dark)
        } else {
            self.palette.color(label, dark)
        };
        palette::marked(color, label, self.matches.borrow().as_ref(), dark)
    }

    fn describe(&self, node: u32) -> String {
        let node = self.node(node);
        let view = self.tree.view();
        let mut parts = vec![gettext_f(
            "{total} total ({amount}), {own} self",
            &[
                ("total", &text::percent(view.share(node.total))),
                ("amount", &text::amount(view, node.total)),
                ("own", &text::percent(view.share(node.self_weight))),
            ],
        )];
        parts.extend(node.label.function().map(|function| view.library_name(function).to_owned()));
        parts.extend(node.inlined.then(|| gettext("inlined")));
        parts.extend(node.label.fold().map(|_| gettext("click to unfold")));
        parts.retain(|part| !part.is_empty());
        parts.join("  ·  ")
    }
}

/// A flamegraph with the session's menus, whose zoom outlasts any one tree.
pub struct TreeGraph {
    pub graph: Rc<Flamegraph>,
    session: Rc<Session>,
    flames: RefCell<Option<Rc<TreeFlames>>>,
    /// Where the user zoomed. A tree that lacks the end of this path does not shorten it.
    zoom: RefCell<Vec<Label>>,
}

impl TreeGraph {
    pub fn new(session: &Rc<Session>, name: &str) -> Rc<Self> {
        let this = Rc::new(Self {
            graph: Flamegraph::new(name),
            session: session.clone(),
            flames: RefCell::default(),
            zoom: RefCell::default(),
        });
        this.graph.connect_selected(clone!(
            #[weak]
            this,
            move |node| {
                let Some(flames) = this.flames() else { return };
                this.zoom.replace(flames.labels_to(node));
                this.session.highlight(flames.node(node).label.function());
            }
        ));
        let weak = Rc::downgrade(&this);
        let label_of = move |node| Some(weak.upgrade()?.flames()?.node(node).label);
        let label = label_of.clone();
        let changed = session.clone();
        this.graph.set_opener(move |node| {
            let Some(fold) = label(node).and_then(Label::fold) else { return false };
            changed.change(|query| query.shape.open(fold));
            true
        });
        let session = session.clone();
        this.graph.set_menu(move |node| {
            label_of(node).map(|label| code::menu(&session, label)).unwrap_or_default()
        });
        this
    }

    pub fn widget(&self) -> &gtk::Widget {
        self.graph.widget()
    }

    pub fn flames(&self) -> Option<Rc<TreeFlames>> {
        self.flames.borrow().clone()
    }

    /// The path to the frame that fills the width.
    pub fn zoom(&self) -> Vec<Label> {
        self.flames().map(|flames| flames.labels_to(self.graph.zoom())).unwrap_or_default()
    }

    pub fn show(&self, flames: TreeFlames) {
        let flames = Rc::new(flames);
        let direction = flames.tree.direction();
        let before = self.flames.replace(Some(flames.clone()));
        if before.as_ref().is_some_and(|before| before.tree.direction() != direction) {
            self.zoom.take();
        }
        self.graph.set_hanging(direction == Direction::BottomUp);
        let renames = self.session.renames();
        let find =
            |path: &[Label]| flames.tree.follow(path.iter().map(|&it| renames.label(it))).id.0;
        let zoom = find(&self.zoom.borrow());
        let cursor = before.zip(self.graph.cursor()).map(|(it, node)| find(&it.labels_to(node)));
        self.graph.replace_flames(flames, zoom, cursor);
    }
}
