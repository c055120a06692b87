//! An interactive flamegraph of any weighted tree.

mod draw;
mod input;
pub mod labels;
mod minimap;
mod scroll;
pub mod status;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use gtk::glib::clone;
use gtk::prelude::*;
use gtk::{gdk, glib, gsk};
use labels::Labels;
use smolder_analysis::{FlameLayout, FlameTree, PlacedNode};
use status::Status;

use super::{Canvas, Menu, Template};
use crate::i18n::gettext;

/// A position in a [`Flames`] tree.
pub type Node = u32;
pub const ROOT: Node = 0;

/// In pixels. Narrower frames are left out, with everything that they call.
const NARROWEST_FRAME: f64 = 1.0;
/// A frame that is revealed is zoomed until it is this wide.
const REVEALED_WIDTH: f64 = 80.0;
/// How many callers stay in sight of a frame that is zoomed to.
const CALLERS_IN_SIGHT: usize = 2;
/// A graph that takes longer to lay out grows over several frames.
const LAYOUT_BUDGET: Duration = Duration::from_millis(4);

/// What a flamegraph shows. All text is plain.
pub trait Flames: FlameTree {
    fn label(&self, node: Node) -> String;
    /// For the tooltip and the clipboard, where the label may be shortened.
    fn whole_name(&self, node: Node) -> String {
        self.label(node)
    }
    /// The frame's opaque fill. The label is black or white, whichever reads better on it.
    fn color(&self, node: Node, dark: bool) -> gdk::RGBA;
    /// One line of figures, shown after the label in the tooltip and the status line.
    fn describe(&self, node: Node) -> String;
}

type Handler<Result = ()> = RefCell<Option<Rc<dyn Fn(Node) -> Result>>>;

/// What was painted last.
#[derive(Default)]
struct Picture {
    node: Option<gsk::RenderNode>,
    /// The scroll position or the overflow, and the darkness, that `node` is complete for.
    painted_for: Option<(f32, bool)>,
}

pub struct Flamegraph {
    root: gtk::Box,
    canvas: Canvas,
    minimap: Canvas,
    status: Status,
    zoom_out: gtk::Button,
    flames: RefCell<Option<Rc<dyn Flames>>>,
    layout: RefCell<FlameLayout>,
    picture: RefCell<Picture>,
    minimap_picture: RefCell<Picture>,
    labels: RefCell<Labels<Node>>,
    row_height: f32,
    /// The root is at the top, not at the bottom.
    hanging: Cell<bool>,
    zoom: Cell<Node>,
    /// It may lie beyond a graph that is still growing.
    wanted_scroll: Cell<f32>,
    follows_hot_code: Cell<bool>,
    cursor: Cell<Option<Node>>,
    /// Where the pointer is, while the cursor follows it and not the keyboard.
    pointer: Cell<Option<(f32, f32)>>,
    selected: Handler,
    opener: Handler<bool>,
    menu: Handler<Menu>,
}

impl Flamegraph {
    /// `name` is what a screen reader calls the graph.
    pub fn new(name: &str) -> Rc<Self> {
        let ui = Template::new(include_str!("flamegraph.ui"));
        let canvas = Canvas::new(name);
        canvas.set_focusable(true);
        canvas.set_vexpand(true);
        let graph = Rc::new(Self {
            root: ui.get("root"),
            minimap: Canvas::new(&gettext("Minimap")),
            status: Status::new(&ui.get("layers"), &canvas),
            zoom_out: ui.get("zoom_out"),
            row_height: labels::row_height(&canvas),
            canvas,
            flames: RefCell::default(),
            layout: RefCell::default(),
            picture: RefCell::default(),
            minimap_picture: RefCell::default(),
            labels: RefCell::default(),
            hanging: Cell::new(false),
            zoom: Cell::new(ROOT),
            wanted_scroll: Cell::new(0.0),
            follows_hot_code: Cell::new(true),
            cursor: Cell::default(),
            pointer: Cell::default(),
            selected: RefCell::default(),
            opener: RefCell::default(),
            menu: RefCell::default(),
        });
        graph.root.append(&graph.minimap);
        graph.canvas.set_draw(clone!(
            #[weak]
            graph,
            move |_, snapshot| graph.draw(snapshot)
        ));
        graph.canvas.set_resized(clone!(
            #[weak]
            graph,
            move || {
                graph.lay_out();
                // No widget may change while the window is being laid out.
                graph.in_next_frame(Self::settle);
            }
        ));
        graph.connect_input();
        graph.connect_minimap();
        graph
    }

    pub fn widget(&self) -> &gtk::Widget {
        self.root.upcast_ref()
    }

    /// Stays zoomed to the same names, as far as the new tree has them.
    pub fn set_flames(&self, flames: Rc<dyn Flames>) {
        let before = self.flames();
        let find_again = |node| before.as_ref().map_or(ROOT, |it| namesake(&**it, node, &*flames));
        let zoom = find_again(self.zoom.get());
        let cursor = self.cursor.get().map(find_again);
        self.replace_flames(flames, zoom, cursor);
    }

    /// For a caller that knows better than by name where the zoom and the cursor are in the new tree.
    pub fn replace_flames(&self, flames: Rc<dyn Flames>, zoom: Node, cursor: Option<Node>) {
        self.flames.replace(Some(flames));
        self.zoom.set(zoom);
        self.cursor.set(cursor);
        self.labels.take();
        self.lay_out();
        self.settle();
    }

    /// Hangs the graph from the top, as is usual for an inverted tree.
    pub fn set_hanging(&self, hanging: bool) {
        if self.hanging.replace(hanging) != hanging {
            self.zoom.set(ROOT);
            self.cursor.set(None);
            self.wanted_scroll.set(0.0);
            self.follows_hot_code.set(true);
        }
    }

    /// Asks for the frames' colours again.
    pub fn recolor(&self) {
        self.picture.borrow_mut().painted_for = None;
        self.minimap_picture.borrow_mut().painted_for = None;
        self.canvas.queue_draw();
        self.minimap.queue_draw();
    }

    /// The user zoomed to a frame.
    pub fn connect_selected(&self, handler: impl Fn(Node) + 'static) {
        self.selected.replace(Some(Rc::new(handler)));
    }

    /// A click first offers its frame to `open`, and zooms only if that returns false.
    pub fn set_opener(&self, open: impl Fn(Node) -> bool + 'static) {
        self.opener.replace(Some(Rc::new(open)));
    }

    /// Adds to a frame's context menu, which always offers to copy its stack.
    pub fn set_menu(&self, menu: impl Fn(Node) -> Menu + 'static) {
        self.menu.replace(Some(Rc::new(menu)));
    }

    pub fn zoom(&self) -> Node {
        self.zoom.get()
    }

    pub fn cursor(&self) -> Option<Node> {
        self.cursor.get()
    }

    pub fn zoom_to(&self, node: Node) {
        let Some(flames) = self.flames() else { return };
        // The frame moves near the root's edge, which leaves the room to what it calls.
        let row = flames.path_to(node).len() - 1;
        self.wanted_scroll.set(row.saturating_sub(CALLERS_IN_SIGHT) as f32 * self.row_height);
        self.follows_hot_code.set(node == ROOT);
        self.change_zoom(node);
    }

    /// Puts the cursor on a frame in the middle of the screen, zoomed no further than it needs.
    pub fn reveal(&self, node: Node) {
        let Some(flames) = self.flames() else { return };
        let path = flames.path_to(node);
        let heaviest = flames.weight(node) * f64::from(self.canvas.width()) / REVEALED_WIDTH;
        let zoom = path.iter().copied().find(|&caller| flames.weight(caller) <= heaviest);
        let distance = path.len() as f32 * self.row_height - self.canvas.height() as f32 / 2.0;
        self.wanted_scroll.set(distance.max(0.0));
        self.follows_hot_code.set(false);
        self.pointer.set(None);
        self.cursor.set(Some(node));
        self.change_zoom(zoom.unwrap_or(node));
    }

    fn change_zoom(&self, node: Node) {
        self.zoom.set(node);
        self.lay_out();
        self.settle();
        let handler = self.selected.borrow().clone();
        if let Some(handler) = handler {
            handler(node);
        }
    }

    fn flames(&self) -> Option<Rc<dyn Flames>> {
        self.flames.borrow().clone()
    }

    fn in_next_frame(self: &Rc<Self>, run: fn(&Self)) {
        let graph = Rc::downgrade(self);
        self.canvas.add_tick_callback(move |_, _| {
            if let Some(graph) = graph.upgrade() {
                run(&graph);
            }
            glib::ControlFlow::Break
        });
    }

    fn lay_out(&self) {
        let Some(flames) = self.flames() else { return };
        let width = f64::from(self.canvas.width());
        self.layout.replace(FlameLayout::new(&*flames, self.zoom.get(), width, NARROWEST_FRAME));
        self.recolor();
        self.grow();
    }

    /// Lays out what fits in one frame's budget. Drawing asks for more while any is left.
    fn grow(&self) {
        let Some(flames) = self.flames() else { return };
        let start = crate::timings::Start::now();
        let in_sight = self.wanted_scroll.get() + self.canvas.height() as f32;
        let growing = self.layout.borrow().growing_row();
        if growing.is_some_and(|row| row as f32 * self.row_height < in_sight) {
            self.picture.borrow_mut().painted_for = None;
        }
        let deadline = Instant::now() + LAYOUT_BUDGET;
        self.layout.borrow_mut().grow(&*flames, || Instant::now() < deadline);
        self.follow_hot_code();
        start.note("flamegraph-layout");
    }

    /// Brings the widgets up to date with the layout and the scroll position.
    fn settle(&self) {
        // The minimap never goes again, or the graph would change its width at every zoom.
        if self.canvas.height() > 0 && self.overflow() > 0.0 {
            self.minimap.set_visible(true);
        }
        self.zoom_out.set_visible(self.zoom.get() != ROOT);
        self.canvas.queue_draw();
        self.minimap.queue_draw();
        self.show_cursor();
    }

    fn cursor_box(&self) -> Option<(usize, PlacedNode)> {
        self.layout.borrow().find(&*self.flames()?, self.cursor.get()?)
    }

    /// Takes the cursor away from the pointer, until that moves again.
    fn move_cursor(&self, cursor: Option<Node>) {
        self.pointer.set(None);
        self.cursor.set(cursor);
        self.canvas.queue_draw();
        self.show_cursor();
    }

    fn show_cursor(&self) {
        if let Some((x, y)) = self.pointer.get() {
            let node = self.node_at(x, y);
            if self.cursor.replace(node) != node {
                self.canvas.queue_draw();
            }
        }
        let Some((flames, (row, frame))) = self.flames().zip(self.cursor_box()) else {
            self.status.hide();
            return;
        };
        self.status.show(&flames.label(frame.node), &flames.describe(frame.node), self.top_of(row));
    }
}

/// The node of `other` whose path shares most of its names with that of `node` in `tree`.
fn namesake(tree: &dyn Flames, node: Node, other: &dyn Flames) -> Node {
    let mut found = ROOT;
    for step in tree.path_to(node).into_iter().skip(1) {
        let name = tree.whole_name(step);
        match other.children(found).into_iter().find(|&child| other.whole_name(child) == name) {
            Some(child) => found = child,
            None => break,
        }
    }
    found
}
