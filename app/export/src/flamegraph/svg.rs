//! A flamegraph as a picture with tooltips. It has no script, so it can be embedded anywhere.

use std::io::{self, BufWriter, Write};

use smolder_analysis::text;

use super::{Block, Color, Cost, Graph, Subject, escape, hex};

const WIDTH: f64 = 1200.0;
const MARGIN: f64 = 12.0;
const GRAPH_WIDTH: f64 = WIDTH - 2.0 * MARGIN;
const ROW: f64 = 18.0;
const HEADER: f64 = 52.0;
/// Of a character of the monospaced labels.
const CHARACTER: f64 = 6.7;
const NARROWEST_BOX: f64 = 0.3;

pub fn write_svg(graph: &Graph, output: impl Write) -> io::Result<()> {
    let mut out = BufWriter::new(output);
    let blocks = graph.blocks(NARROWEST_BOX / GRAPH_WIDTH);
    let rows = blocks.iter().map(|block| block.depth + 1).max().unwrap_or(0);
    let caveats = match graph.subject {
        Subject::Tree(tree, _) => tree.view().caveats(),
        Subject::Comparison(_) => Vec::new(),
    };
    let top = HEADER + ROW * caveats.len() as f64;
    let legend = place(graph.legend(), top + ROW * f64::from(rows) + MARGIN);
    let height = legend.last().map_or(top, |entry| entry.3 + ROW) + MARGIN;

    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(
        out,
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="monospace" font-size="11" fill="#1c1b1f">"##
    )?;
    writeln!(out, "<title>{}</title>", escape(graph.title))?;
    writeln!(out, "<style>g:hover rect {{ stroke: #1c1b1f }}</style>")?;
    writeln!(out, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
    let mut line = |y: f64, style: &str, text: &str| {
        writeln!(
            out,
            r#"<text x="{MARGIN}" y="{y}" font-family="sans-serif" {style}>{}</text>"#,
            escape(text)
        )
    };
    line(22.0, r#"font-size="15" font-weight="bold""#, graph.title)?;
    line(40.0, r#"font-size="12""#, &graph.subtitle())?;
    for (row, caveat) in caveats.iter().enumerate() {
        line(
            40.0 + ROW * (row + 1) as f64,
            r##"font-size="12" fill="#8a5a00""##,
            &caveat.sentences[0].to_string(),
        )?;
    }

    for block in &blocks {
        // The root is at the top, or one thin spire would push everything else out of sight.
        write_block(&mut out, graph, block, top + ROW * f64::from(block.depth))?;
    }
    for (name, color, x, y) in legend {
        write!(
            out,
            r#"<rect x="{x:.0}" y="{y}" width="12" height="12" rx="2" fill="{}"/>"#,
            hex(color)
        )?;
        writeln!(out, r#"<text x="{:.0}" y="{}">{}</text>"#, x + 17.0, y + 10.0, escape(name))?;
    }
    writeln!(out, "</svg>")?;
    out.flush()
}

/// Gives each entry of the legend a position.
fn place(legend: Vec<(&str, Color)>, top: f64) -> Vec<(&str, Color, f64, f64)> {
    let mut x = MARGIN;
    let mut y = top;
    let position = |(name, color): (_, _)| {
        let width = 32.0 + CHARACTER * str::chars(name).count() as f64;
        if x + width > WIDTH {
            x = MARGIN;
            y += ROW;
        }
        x += width;
        (name, color, x - width, y)
    };
    legend.into_iter().map(position).collect()
}

fn write_block(out: &mut impl Write, graph: &Graph, block: &Block, y: f64) -> io::Result<()> {
    let x = MARGIN + block.left * GRAPH_WIDTH;
    let width = block.width * GRAPH_WIDTH;
    let drawn_width = if width > 3.0 { width - 1.0 } else { width };
    write!(
        out,
        r#"<g><title>{}</title><rect x="{x:.2}" y="{y}" width="{drawn_width:.2}" height="{}" rx="2" fill="{}"/>"#,
        escape(&tooltip(graph, block)),
        ROW - 1.0,
        hex(block.color),
    )?;
    let room = ((width - 6.0) / CHARACTER) as usize;
    if room >= 3 {
        let mut label: String = block.name.chars().take(room).collect();
        if label.len() < block.name.len() {
            label.pop();
            label.push('…');
        }
        write!(out, r#"<text x="{:.2}" y="{}">{}</text>"#, x + 3.0, y + 12.5, escape(&label))?;
    }
    writeln!(out, "</g>")
}

fn tooltip(graph: &Graph, block: &Block) -> String {
    let mut facts = Vec::from_iter((!block.library.is_empty()).then(|| block.library.clone()));
    match (graph.subject, block.cost) {
        (Subject::Tree(tree, _), Cost::Plain(total)) => {
            facts.extend([
                text::weight(total, tree.view().unit()),
                text::percent(tree.view().share(total)),
            ]);
        }
        (Subject::Comparison(comparison), Cost::Changed(change)) => {
            facts.push(format!(
                "{} → {}",
                comparison.text(change.before),
                comparison.text(change.after)
            ));
            facts.push(if change.significant {
                comparison.relative_text(change)
            } else {
                "within noise".into()
            });
        }
        _ => {}
    }
    format!("{} ({})", block.whole_name, facts.join(", "))
}
