//! An interactive flamegraph of any weighted tree.

mod draw;
mod input;
mod picture;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use gtk::glib::clone;
use gtk::prelude::*;
use gtk::{gdk, glib};
use smolder_analysis::{FlameLayout, FlameTree, PlacedNode};

use super::{Canvas, Menu};

/// A position in a [`Flames`] tree.
pub type Node = u32;
pub const ROOT: Node = 0;

/// In pixels. Narrower frames are left out, with everything that they call.
const NARROWEST_FRAME: f64 = 1.0;
/// A graph that takes longer to lay out grows over several frames.
const LAYOUT_BUDGET: Duration = Duration::from_millis(4);

/// What a flamegraph shows. All text is plain.
pub trait Flames: FlameTree {
    fn label(&self, node: Node) -> String;
    /// The frame's fill. The label is black or white, whichever reads better on it.
    fn color(&self, node: Node, dark: bool) -> gdk::RGBA;
    /// One line of figures, shown after the label in the tooltip and the status line.
    fn describe(&self, node: Node) -> String;
}

type Handler<Result = ()> = RefCell<Option<Rc<dyn Fn(Node) -> Result>>>;

pub struct Flamegraph {
    root: gtk::Box,
    canvas: Canvas,
    scrollbar: gtk::Scrollbar,
    status: gtk::Label,
    flames: RefCell<Option<Rc<dyn Flames>>>,
    layout: RefCell<FlameLayout>,
    picture: RefCell<picture::Picture>,
    row_height: f32,
    /// The root is at the top, not at the bottom.
    hanging: Cell<bool>,
    zoom: Cell<Node>,
    /// The frame under the pointer or the keyboard's cursor, with its row.
    cursor: Cell<Option<(usize, PlacedNode)>>,
    selected: Handler,
    menu: Handler<Menu>,
}

impl Flamegraph {
    /// `name` is what a screen reader calls the graph.
    pub fn new(name: &str) -> Rc<Self> {
        let canvas = Canvas::new(name);
        canvas.set_focusable(true);
        canvas.set_vexpand(true);
        let scrollbar = gtk::Scrollbar::new(gtk::Orientation::Vertical, gtk::Adjustment::NONE);
        let status = super::label("", &["status-line", "numeric"]);
        status.set_ellipsize(gtk::pango::EllipsizeMode::Middle);
        // A label in an overlay can change without the whole window being measured again.
        let spacer = super::label("", &["status-line"]);
        spacer.set_opacity(0.0);
        let status_bar = gtk::Overlay::builder().child(&spacer).build();
        status_bar.add_overlay(&status);
        let root = super::column(0, &[&super::row(0, &[&canvas, &scrollbar]), &status_bar]);
        root.add_css_class("view");
        let text_height = canvas.pango_context().metrics(None, None).height() / gtk::pango::SCALE;

        let graph = Rc::new(Self {
            root,
            canvas,
            scrollbar,
            status,
            flames: RefCell::default(),
            layout: RefCell::default(),
            picture: RefCell::default(),
            row_height: text_height.max(18) as f32 + 2.0,
            hanging: Cell::new(false),
            zoom: Cell::new(ROOT),
            cursor: Cell::new(None),
            selected: RefCell::default(),
            menu: RefCell::default(),
        });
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
                // A scrollbar must not change while the window is being laid out.
                graph.in_next_frame(Self::fit_scrollbar);
            }
        ));
        graph.connect_input();
        graph.show_status();
        graph
    }

    pub fn widget(&self) -> &gtk::Widget {
        self.root.upcast_ref()
    }

    /// Stays zoomed to the same path, as far as the new tree has it.
    pub fn set_flames(&self, flames: Rc<dyn Flames>) {
        let mut zoom = ROOT;
        if let Some(before) = self.flames.replace(Some(flames.clone())) {
            for step in before.path_to(self.zoom.get()).into_iter().skip(1) {
                let label = before.label(step);
                let same =
                    flames.children(zoom).into_iter().find(|&child| flames.label(child) == label);
                let Some(same) = same else { break };
                zoom = same;
            }
        }
        self.zoom.set(zoom);
        self.cursor.set(None);
        self.lay_out();
        self.fit_scrollbar();
        self.show_status();
    }

    /// Hangs the graph from the top, as is usual for an inverted tree.
    pub fn set_hanging(&self, hanging: bool) {
        if self.hanging.replace(hanging) != hanging {
            self.zoom.set(ROOT);
            self.scroll_to(0.0);
        }
    }

    /// Asks for the frames' colours again.
    pub fn recolor(&self) {
        self.picture.borrow_mut().invalidate();
        self.canvas.queue_draw();
    }

    /// The user zoomed to a frame.
    pub fn connect_selected(&self, handler: impl Fn(Node) + 'static) {
        self.selected.replace(Some(Rc::new(handler)));
    }

    /// Adds to a frame's context menu, which always offers to copy its stack.
    pub fn set_menu(&self, menu: impl Fn(Node) -> Menu + 'static) {
        self.menu.replace(Some(Rc::new(menu)));
    }

    pub fn zoom(&self) -> Node {
        self.zoom.get()
    }

    pub fn zoom_to(&self, node: Node) {
        self.zoom.set(node);
        self.lay_out();
        self.fit_scrollbar();
        // The frame moves near the root's edge, which leaves the room to what it calls.
        let row = self.layout.borrow().zoom_row;
        let adjustment = self.scrollbar.adjustment();
        let spare = (adjustment.upper() - adjustment.page_size()) as f32;
        self.scroll_to((row.saturating_sub(2) as f32 * self.row_height).min(spare));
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
        self.picture.replace(picture::Picture::default());
        self.grow();
        let layout = self.layout.borrow();
        let found = self.cursor.get().and_then(|(_, frame)| layout.find(&*flames, frame.node));
        self.cursor.set(found);
    }

    /// Lays out what fits in one frame's budget. Drawing asks for more while any is left.
    fn grow(&self) {
        let Some(flames) = self.flames() else { return };
        let start = crate::timings::Start::now();
        let in_sight = self.scrolled() + self.canvas.height() as f32;
        let growing = self.layout.borrow().growing_row();
        if growing.is_some_and(|row| row as f32 * self.row_height < in_sight) {
            self.picture.borrow_mut().invalidate();
        }
        let deadline = Instant::now() + LAYOUT_BUDGET;
        self.layout.borrow_mut().grow(&*flames, || Instant::now() < deadline);
        self.canvas.queue_draw();
        start.note("flamegraph-layout");
    }

    fn fit_scrollbar(&self) {
        let scrolled = self.scrolled();
        let page = f64::from(self.canvas.height());
        let step = f64::from(self.row_height);
        let height = self.layout.borrow().rows.len() as f64 * step;
        self.scrollbar.adjustment().configure(0.0, 0.0, height.max(page), step, page * 0.9, page);
        self.scrollbar.set_opacity(if height > page { 1.0 } else { 0.0 });
        self.scroll_to(scrolled);
    }

    /// How many pixels, from the root's edge, are out of sight.
    fn scrolled(&self) -> f32 {
        self.mirror(self.scrollbar.adjustment().value()).round() as f32
    }

    fn scroll_to(&self, distance: f32) {
        self.scrollbar.adjustment().set_value(self.mirror(distance.into()));
    }

    /// Converts between distance from the root's edge and the scrollbar's value, either way.
    fn mirror(&self, value: f64) -> f64 {
        let adjustment = self.scrollbar.adjustment();
        if self.hanging.get() { value } else { adjustment.upper() - adjustment.page_size() - value }
    }

    fn top_of(&self, row: usize) -> f32 {
        let distance = row as f32 * self.row_height - self.scrolled();
        let from_bottom = self.canvas.height() as f32 - distance - self.row_height;
        if self.hanging.get() { distance } else { from_bottom }
    }

    fn frame_at(&self, x: f32, y: f32) -> Option<(usize, PlacedNode)> {
        let distance = if self.hanging.get() { y } else { self.canvas.height() as f32 - y };
        let row = ((distance + self.scrolled()) / self.row_height) as usize;
        Some((row, self.layout.borrow().at(row, x.into())?))
    }

    fn move_cursor(&self, cursor: Option<(usize, PlacedNode)>) {
        if self.cursor.replace(cursor) != cursor {
            self.show_status();
            self.canvas.queue_draw();
        }
    }

    fn show_status(&self) {
        let text = match self.flames().zip(self.cursor.get()) {
            Some((flames, (_, PlacedNode { node, .. }))) => {
                let label = crate::text::abridged(&flames.label(node));
                format!("{label}  ·  {}", flames.describe(node))
            }
            None => crate::i18n::gettext("Click a frame to zoom in. Escape zooms out."),
        };
        let text = crate::text::printable(&text);
        self.status.set_text(&text);
        self.status.set_sensitive(self.cursor.get().is_some());
        self.canvas.update_property(&[gtk::accessible::Property::Description(&text)]);
    }
}
