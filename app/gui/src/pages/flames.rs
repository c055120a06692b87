//! A call tree as a flamegraph, in the colours of its categories.

use std::cell::RefCell;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use gtk::gdk::RGBA;
use smolder_analysis::{CallTree, FlameTree, Matches, Node, NodeId};

use super::code;
use crate::i18n::{gettext, gettext_f};
use crate::text;
use crate::widgets::colors;
use crate::widgets::flamegraph::Flames;

/// Wider than any screen, so that opening the tree this far leaves the first frame nothing to do.
const PREPARED_WIDTH: f64 = 3000.0;

pub struct TreeFlames {
    pub tree: Arc<CallTree>,
    /// While there is a search, what it found stands out and the rest fades.
    pub matches: RefCell<Option<Matches>>,
}

impl TreeFlames {
    /// Opens the tree as far as it will be drawn, so it belongs on another thread.
    pub fn new(tree: CallTree) -> Self {
        tree.flame(NodeId::ROOT, 1.0 / PREPARED_WIDTH);
        Self { tree: Arc::new(tree), matches: RefCell::default() }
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

    fn color(&self, node: u32, _dark: bool) -> RGBA {
        let node = self.node(node);
        let Some(function) = node.label.function() else { return shade(colors::GREY, 0.0) };
        // Neighbours of one category differ a little, and a function keeps its shade everywhere.
        let variation = BuildHasherDefault::<DefaultHasher>::new().hash_one(function.0) % 64;
        let base = code::category_color(self.tree.view().analysis(), node.category);
        let color = shade(base, variation as f32 / 64.0);
        match &*self.matches.borrow() {
            None => color,
            Some(matches) if matches.contains(function) => colors::rgb(0xc8309b),
            Some(_) => color.with_alpha(0.35),
        }
    }

    fn describe(&self, node: u32) -> String {
        let (node, view) = (self.node(node), self.tree.view());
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
        parts.retain(|part| !part.is_empty());
        parts.join("  ·  ")
    }
}

/// Softens a colour enough to carry text. `variation` runs from 0 to 1.
pub fn shade(color: RGBA, variation: f32) -> RGBA {
    let soft = colors::mix(color, RGBA::WHITE, 0.34 + 0.18 * variation);
    if colors::is_dark() { colors::mix(soft, colors::background(), 0.14) } else { soft }
}
