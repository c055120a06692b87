//! Flamegraphs to share: a picture in SVG, and an interactive report in one HTML file.

mod html;
mod svg;

use std::borrow::Cow;

use smolder_analysis::*;

pub use html::write_html;
pub use svg::write_svg;

type Color = [u8; 3];

const TASK_COLOR: Color = [0xd5, 0xdc, 0xe6];
/// Most of a program's own code has no category, and deserves better than grey.
const PLAIN_COLOR: Color = [0xe3, 0xc0, 0x8d];
const NOISE_COLOR: Color = [0xde, 0xdd, 0xda];
const RISE_COLOR: Color = [0xff, 0x8a, 0x24];
const FALL_COLOR: Color = [0x4a, 0x94, 0xe8];

/// What to draw.
pub struct Graph<'a> {
    title: &'a str,
    direction: Direction,
    subject: Subject<'a>,
}

#[derive(Clone, Copy)]
enum Subject<'a> {
    Tree(&'a CallTree, NodeId),
    Comparison(&'a Comparison),
}

/// One box. A graph's blocks come parents first.
struct Block {
    name: String,
    /// For the tooltip.
    whole_name: String,
    library: String,
    depth: u32,
    /// Both as parts of the graph's width.
    left: f64,
    width: f64,
    color: Color,
    cost: Cost,
}

#[derive(Clone, Copy)]
enum Cost {
    Plain(f64),
    Changed(Change),
}

impl<'a> Graph<'a> {
    /// `zoom` is the node that fills the width.
    pub fn of_tree(tree: &'a CallTree, zoom: NodeId, title: &'a str) -> Self {
        Self { title, direction: tree.direction(), subject: Subject::Tree(tree, zoom) }
    }

    pub fn of_comparison(comparison: &'a Comparison, direction: Direction, title: &'a str) -> Self {
        Self { title, direction, subject: Subject::Comparison(comparison) }
    }

    fn blocks(&self, min_width: f64) -> Vec<Block> {
        match self.subject {
            Subject::Tree(tree, zoom) => tree_blocks(tree, zoom, min_width),
            Subject::Comparison(comparison) => {
                let block = |it: ChangeBox| {
                    let ChangeBox { name, depth, left, width, change } = it;
                    let color = change_color(change.strength());
                    let library = String::new();
                    let cost = Cost::Changed(change);
                    Block {
                        whole_name: name.clone(),
                        name,
                        library,
                        depth,
                        left,
                        width,
                        color,
                        cost,
                    }
                };
                comparison.flame(self.direction, min_width).into_iter().map(block).collect()
            }
        }
    }

    /// The line under the title.
    fn subtitle(&self) -> String {
        match self.subject {
            Subject::Tree(tree, _) => tree.view().headline().to_string(),
            Subject::Comparison(comparison) => comparison.headline().to_string(),
        }
    }

    /// What the colours mean.
    fn legend(&self) -> Vec<(&str, Color)> {
        match self.subject {
            Subject::Tree(tree, _) => {
                let categories = tree.view().analysis().categories();
                let present = tree.view().categories().into_iter();
                present
                    .map(|row| (&*categories.get(row.key).name, tint(categories, row.key, 0.0)))
                    .collect()
            }
            Subject::Comparison(_) => {
                let entries = [("Costs more", 1.0), ("Costs less", -1.0), ("Within noise", 0.0)];
                entries.map(|(name, strength)| (name, change_color(strength))).into()
            }
        }
    }
}

fn tree_blocks(tree: &CallTree, zoom: NodeId, min_width: f64) -> Vec<Block> {
    let view = tree.view();
    let block = |FlameBox { node, left, width }| {
        let mut name = text::abridged(&view.name(node.label)).into_owned();
        let mut whole_name = text::abridged(&view.whole_name(node.label)).into_owned();
        let library = view.library_name_of(node.label);
        // Neighbours of one category are told apart by a shade that each name keeps.
        let shade =
            f64::from(name.bytes().fold(0u8, |hash, byte| hash.wrapping_mul(31) ^ byte) % 5) / 20.0;
        let frame_color = tint(view.analysis().categories(), node.category, shade);
        if node.inlined {
            name += " (inlined)";
            whole_name += " (inlined)";
        }
        Block {
            name,
            whole_name,
            library: text::abridged(library).into(),
            depth: node.depth,
            left,
            width,
            color: if node.label.is_frame() { frame_color } else { TASK_COLOR },
            cost: Cost::Plain(node.total),
        }
    };
    tree.flame(zoom, min_width).into_iter().map(block).collect()
}

/// A category's colour, made light enough for dark text.
fn tint(categories: &Categories, id: CategoryId, shade: f64) -> Color {
    let (color, white) = if id == CategoryId::OTHER {
        (PLAIN_COLOR, 0.1 + shade)
    } else {
        (categories.get(id).color, 0.4 + shade / 2.0)
    };
    mix(color, [0xff; 3], white)
}

fn change_color(strength: f64) -> Color {
    mix(NOISE_COLOR, if strength > 0.0 { RISE_COLOR } else { FALL_COLOR }, strength.abs())
}

fn mix(from: Color, to: Color, amount: f64) -> Color {
    [0, 1, 2].map(|it| (f64::from(from[it]) * (1.0 - amount) + f64::from(to[it]) * amount) as u8)
}

fn hex([red, green, blue]: Color) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}

/// Makes a name plain text in XML and in HTML. XML cannot hold most control characters at all.
fn escape(text: &str) -> Cow<'_, str> {
    let replacement = |c: char| match c {
        '<' => Some("&lt;"),
        '>' => Some("&gt;"),
        '&' => Some("&amp;"),
        '"' => Some("&quot;"),
        _ => (c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}')).then_some("\u{fffd}"),
    };
    if !text.contains(|c| replacement(c).is_some()) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 16);
    for c in text.chars() {
        escaped += replacement(c).unwrap_or(c.encode_utf8(&mut [0; 4]));
    }
    escaped.into()
}
