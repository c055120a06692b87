//! The data of a report on two recordings.

use serde_json::{Value, json};
use smolder_analysis::{Change, Comparison, Direction, text};

use super::frames::{MAX_FUNCTIONS, Numbered, frame, number};
use crate::flamegraph::{Graph, change_color, hex};

/// Narrower boxes are left out, which bounds the file's size. Bottom-up trees are far bushier.
const MIN_WIDTHS: [(Direction, f64); 2] =
    [(Direction::TopDown, 0.0001), (Direction::BottomUp, 0.001)];

pub(super) fn data(graph: &Graph, comparison: &Comparison) -> Value {
    let mut libraries = Numbered::new();
    let mut frames = Numbered::new();
    let no_library = libraries.number("");
    // Only the analysis can tell a change from noise, so each form of the tree comes ready.
    let trees = [false, true].map(|simplify| {
        MIN_WIDTHS.map(|(direction, min_width)| {
            let boxes = comparison.flame_of(simplify, direction, min_width).into_iter();
            Vec::from_iter(boxes.map(|it| {
                let color = hex(change_color(it.change.strength()));
                json!([it.depth, frames.number((it.name, no_library)), color, cost(it.change)])
            }))
        })
    });
    let functions = comparison.functions().iter().take(MAX_FUNCTIONS).map(|row| {
        let library = libraries.number(&row.library);
        json!([frames.number((row.name.clone(), library)), cost(row.self_weight)])
    });
    let functions = Vec::from_iter(functions);
    let frames = frames.items.iter().map(|(name, library)| frame(name, *library, None));
    let legend = graph.legend().into_iter().map(|(name, color)| json!([name, hex(color)]));
    json!({
        "isComparison": true,
        "isSimplified": true,
        "frames": Vec::from_iter(frames),
        "libraries": libraries.items,
        "trees": trees,
        "weights": [{
            "unit": comparison.unit().map_or("share", text::unit_name),
            "total": comparison.total().before,
            "headline": graph.subtitle(),
            "findings": [],
            "legend": Vec::from_iter(legend),
            "functions": functions,
        }],
    })
}

fn cost(Change { before, after, significant, .. }: Change) -> Value {
    json!([number(before), number(after), u8::from(significant)])
}
