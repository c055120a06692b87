//! One HTML file with a timeline, a flamegraph, a tree and a function table, which fetches nothing.
//!
//! Names reach the page only inside one block of JSON, and from there only as text nodes.

mod comparison;
mod frames;
mod recording;
mod weighted_tree;

use std::io::{self, BufWriter, Write};

use smolder_analysis::Direction;

use super::{Graph, Subject, escape};

const SCRIPT: &str = concat!(
    "\"use strict\";\n",
    include_str!("basics.js"),
    include_str!("trees.js"),
    include_str!("timeline.js"),
    include_str!("pages.js"),
    include_str!("report.js"),
);

pub fn write_html(graph: &Graph, output: impl Write) -> io::Result<()> {
    let mut data = match graph.subject {
        Subject::Tree(tree, zoom) => recording::data(tree, zoom).map_err(io::Error::other)?,
        Subject::Comparison(comparison) => comparison::data(graph, comparison),
    };
    data["isBottomUp"] = (graph.direction == Direction::BottomUp).into();
    // In JSON, `<` occurs only inside strings, where its escape means the same but ends no tag.
    let data = data.to_string().replace('<', "\\u003c");
    let mut out = BufWriter::new(output);
    write!(
        out,
        include_str!("report.html"),
        title = escape(graph.title),
        style = include_str!("report.css"),
        data = data,
        script = SCRIPT,
    )?;
    out.flush()
}
