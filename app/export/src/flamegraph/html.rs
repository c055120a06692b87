//! One HTML file with a flamegraph, a tree and a function table, which fetches nothing.
//!
//! Names reach the page only inside one block of JSON, and from there only as text nodes.

use std::io::{self, BufWriter, Write};

use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use smolder_analysis::{Change, Comparison, Direction, Finding, View, text};

use super::{Cost, Graph, Subject, escape, hex};

/// Narrower boxes are left out, which bounds the file's size. Bottom-up trees are far bushier.
const MIN_WIDTH_TOP_DOWN: f64 = 0.0001;
const MIN_WIDTH_BOTTOM_UP: f64 = 0.001;
const MAX_FUNCTIONS: usize = 5000;

pub fn write_html(graph: &Graph, output: impl Write) -> io::Result<()> {
    // In JSON, `<` occurs only inside strings, where its escape means the same but ends no tag.
    let data = data(graph).to_string().replace('<', "\\u003c");
    let mut out = BufWriter::new(output);
    write!(
        out,
        include_str!("report.html"),
        title = escape(graph.title),
        style = include_str!("report.css"),
        data = data,
        script = include_str!("report.js"),
    )?;
    out.flush()
}

/// Each text once, in order of first use.
#[derive(Default)]
struct Texts {
    texts: Vec<String>,
    indices: FxHashMap<String, usize>,
}

impl Texts {
    fn index(&mut self, text: &str) -> usize {
        self.indices.get(text).copied().unwrap_or_else(|| {
            self.indices.insert(text.into(), self.texts.len());
            self.texts.push(text.into());
            self.texts.len() - 1
        })
    }
}

fn data(graph: &Graph) -> Value {
    let mut texts = Texts::default();
    let mut tree = |direction, min_width| {
        let rows = graph.blocks(direction, min_width).into_iter().map(|block| {
            let [name, library, color] =
                [&block.name, &block.library, &hex(block.color)].map(|it| texts.index(it));
            json!([block.depth, name, library, color, cost(block.cost)])
        });
        Vec::from_iter(rows)
    };
    let trees = [
        tree(Direction::TopDown, MIN_WIDTH_TOP_DOWN),
        tree(Direction::BottomUp, MIN_WIDTH_BOTTOM_UP),
    ];
    let (unit, total, functions, findings) = match graph.subject {
        Subject::Tree(tree, _) => {
            let view = tree.view();
            (Some(view.unit()), view.total(), functions(view, &mut texts), view.findings())
        }
        Subject::Comparison(it) => {
            (it.unit(), it.total().before, function_changes(it, &mut texts), Vec::new())
        }
    };
    let finding = |it: &Finding| json!({"text": it.text(), "isCaveat": it.kind.is_caveat()});
    json!({
        "subtitle": graph.subtitle(),
        "isComparison": matches!(graph.subject, Subject::Comparison(_)),
        "isBottomUp": graph.direction == Direction::BottomUp,
        "unit": unit.map_or("share", text::unit_name),
        "total": total,
        "findings": Vec::from_iter(findings.iter().map(finding)),
        "legend": Vec::from_iter(graph.legend().into_iter().map(|(name, color)| json!([name, hex(color)]))),
        "trees": trees,
        "functions": functions,
        "texts": texts.texts,
    })
}

fn cost(cost: Cost) -> Value {
    match cost {
        Cost::Plain { total, self_weight } => json!([total, self_weight]),
        Cost::Changed(Change { before, after, significant }) => {
            json!([before, after, u8::from(significant)])
        }
    }
}

fn functions(view: &View, texts: &mut Texts) -> Vec<Value> {
    let mut rows = view.functions();
    if rows.len() > MAX_FUNCTIONS {
        rows.sort_by(|a, b| b.total.total_cmp(&a.total));
        rows.truncate(MAX_FUNCTIONS);
        rows.sort_by(|a, b| b.self_weight.total_cmp(&a.self_weight));
    }
    let rows = rows.into_iter().map(|row| {
        let names = [view.profile().function_name(row.function), view.library_name(row.function)];
        let [name, library] = names.map(|text| texts.index(text));
        json!([name, library, cost(Cost::Plain { total: row.total, self_weight: row.self_weight })])
    });
    rows.collect()
}

fn function_changes(comparison: &Comparison, texts: &mut Texts) -> Vec<Value> {
    let rows = comparison.functions().iter().take(MAX_FUNCTIONS);
    let rows = rows.map(|row| {
        json!([
            texts.index(&row.name),
            texts.index(&row.library),
            cost(Cost::Changed(row.self_weight))
        ])
    });
    rows.collect()
}
