//! The data of a report on one recording: every weight of a view's selection, over time.

use std::ops::Range;

use serde_json::{Value, json};
use smolder_analysis::*;
use smolder_model::{NANOS_PER_SECOND, Nanos};

use super::frames::{MAX_FUNCTIONS, Numbered, frame, number};
use super::weighted_tree::{SharedTree, Weighted};
use crate::flamegraph::{hex, tint};

const MAX_BUCKETS: Nanos = 200;

/// The nodes and runs in the largest tree of the weight that was asked for, each about eight bytes
/// in the file. The other weights share as many again.
const BUDGET: f64 = 200_000.0;

/// Equal parts of the selected time, of a round length.
#[derive(Clone, Copy)]
struct Buckets {
    start: Nanos,
    length: Nanos,
    count: usize,
}

impl Buckets {
    fn new(view: &View) -> Self {
        let profile = view.profile();
        let ranges = view.scope().ranges();
        let start = ranges.first().map_or(profile.start, |it| it.start.max(profile.start));
        let end = ranges.last().map_or(profile.end, |it| it.end.min(profile.end));
        let span = end.saturating_sub(start).max(0);
        let mut round = (0..18).flat_map(|power| [1, 2, 5].map(|it| it * Nanos::pow(10, power)));
        let length = round.find(|length| span / length < MAX_BUCKETS).unwrap_or(span);
        let count = (span as u64).div_ceil(length as u64).max(1) as usize;
        Self { start, length, count }
    }

    /// The first and the last reach on for ever, so that together they miss nothing.
    fn time(&self, bucket: usize) -> Range<Nanos> {
        let edge = |bucket: usize| match bucket {
            0 => Nanos::MIN,
            _ if bucket == self.count => Nanos::MAX,
            _ => self.start.saturating_add(self.length * bucket as Nanos),
        };
        edge(bucket)..edge(bucket + 1)
    }

    fn view(&self, whole: &View, bucket: usize) -> Result<View, Error> {
        let time = self.time(bucket);
        let selected = whole.scope().ranges_within(time.clone()).iter();
        let mut query = whole.query().clone();
        query.selection.time =
            Some(selected.map(|it| it.start.max(time.start)..it.end.min(time.end)).collect());
        whole.analysis().view(&query, &Cancel::new())
    }
}

struct Report {
    buckets: Buckets,
    top_down: SharedTree,
    bottom_up: SharedTree,
    frames: Numbered<Option<Label>>,
}

pub(super) fn data(tree: &CallTree, zoom: NodeId) -> Result<Value, Error> {
    let asked = tree.view();
    let analysis = asked.analysis();
    let mut query = asked.query().clone();
    query.shape.simplify = true;
    let view = analysis.view(&query, &Cancel::new())?;
    let mut report = Report {
        buckets: Buckets::new(&view),
        top_down: SharedTree::new(),
        bottom_up: SharedTree::new(),
        frames: Numbered::new(),
    };

    let mut weights = vec![report.weight(&view, BUDGET)?];
    let mut others = Vec::new();
    for weight in Weight::available(view.profile()).into_iter().filter(|&it| it != query.weight) {
        // A critical path may have no subject in this selection.
        let other = analysis.view(&Query { weight, ..query.clone() }, &Cancel::new());
        others.extend(other.ok().filter(|it| !it.is_empty()));
    }
    for other in &others {
        weights.push(report.weight(other, BUDGET / others.len() as f64)?);
    }

    let trees = [&report.top_down, &report.bottom_up].map(|it| it.to_json(&mut report.frames));
    let mut data = names(&view, &report.frames.items);
    let Buckets { start, length, count } = report.buckets;
    data["buckets"] = json!({
        "start": view.profile().seconds(start),
        "length": length as f64 / NANOS_PER_SECOND as f64,
        "count": count,
    });
    data["trees"] = json!(trees);
    data["weights"] = weights.into();
    // A zoom leads through the frames that were on screen.
    data["isSimplified"] = (asked.query().shape.simplify || zoom == NodeId::ROOT).into();
    let zoom = tree.path(zoom).into_iter();
    data["zoom"] = zoom.map(|it| text::abridged(&view.whole_name(it.label)).into_owned()).collect();
    Ok(data)
}

impl Report {
    fn weight(&mut self, view: &View, budget: f64) -> Result<Value, Error> {
        let weight = view.query().weight;
        let categories = view.categories().into_iter().filter(|it| it.self_weight != 0.0);
        let (timed, is_complete) = self.trees(view, self.buckets, budget)?;
        let mut data = json!({
            "title": weight.title().unwrap_or(weight.name(view.profile())),
            "unit": text::unit_name(view.unit()),
            "headline": view.headline().to_string(),
            "findings": Vec::from_iter(view.findings().iter().map(finding)),
            "categories": Vec::from_iter(categories.map(|it| it.key.index())),
            "timed": timed,
        });
        // Without time, far more nodes fit. The page uses these until a time is selected.
        if !is_complete {
            let all_time = Buckets { count: 1, ..self.buckets };
            data["untimed"] = self.trees(view, all_time, budget)?.0;
            data["functions"] = self.functions(view).into();
        }
        Ok(data)
    }

    /// Also tells whether nothing was left out.
    fn trees(
        &mut self,
        view: &View,
        buckets: Buckets,
        budget: f64,
    ) -> Result<(Value, bool), Error> {
        let top_down = self.weigh(view, Direction::TopDown, buckets, budget)?;
        let mut trees = json!({"topDown": top_down.to_json()});
        // Small branches can end in one costly function, so the page cannot just invert the rest.
        if !top_down.is_complete {
            let bottom_up = self.weigh(view, Direction::BottomUp, buckets, budget / 4.0)?;
            trees["bottomUp"] = bottom_up.to_json().into();
        }
        Ok((trees, top_down.is_complete))
    }

    fn weigh(
        &mut self,
        view: &View,
        direction: Direction,
        buckets: Buckets,
        budget: f64,
    ) -> Result<Weighted, Error> {
        let shared = match direction {
            Direction::TopDown => &mut self.top_down,
            Direction::BottomUp => &mut self.bottom_up,
        };
        let mut weighted = shared.keep(&view.unfolded().tree(direction), buckets.count, budget);
        for bucket in 0..buckets.count {
            let tree = buckets.view(view, bucket)?.unfolded().tree(direction);
            shared.weigh(&mut weighted, &tree, bucket);
        }
        Ok(weighted)
    }

    fn functions(&mut self, view: &View) -> Vec<Value> {
        let mut rows = view.functions();
        rows.sort_by(|a, b| b.total.total_cmp(&a.total));
        rows.truncate(MAX_FUNCTIONS);
        let row = |row: FunctionRow| {
            let frame = self.frames.number(Some(Label::Function(row.function)));
            json!([frame, [number(row.total), number(row.self_weight)]])
        };
        rows.into_iter().map(row).collect()
    }
}

fn finding(finding: &Finding) -> Value {
    let names = Vec::from_iter(finding.whole_names().into_iter().map(text::abridged));
    json!({"text": finding.text(), "isCaveat": finding.kind.is_caveat(), "wholeNames": names})
}

/// The frames, and the libraries, folds and categories that they refer to.
fn names(view: &View, labels: &[Option<Label>]) -> Value {
    let analysis = view.analysis();
    let mut libraries = Numbered::new();
    let mut folds = Numbered::new();
    let mut frames = Vec::new();
    let mut tasks = Vec::new();
    for &label in labels {
        let name = label.map_or("[smaller branches]".into(), |it| view.whole_name(it));
        let library = label.map_or("", |it| view.library_name_of(it));
        let fold = label.and_then(Label::function).and_then(|it| analysis.own_fold(it));
        if label.is_some_and(|it| !it.is_frame()) {
            tasks.push(frames.len());
        }
        frames.push(frame(&name, libraries.number(library), fold.map(|it| folds.number(it))));
    }
    let categories = analysis.categories();
    let folds = folds.items.into_iter().map(|fold| {
        json!({
            "name": text::abridged(&view.name(Label::Fold(fold))),
            "isRule": matches!(fold, Fold::Rule(_)),
            "joins": matches!(fold, Fold::Rule(rule) if categories.get(rule).joins),
            "isOpen": view.query().shape.opened.contains(&fold),
        })
    });
    let category = |id| json!([categories.get(id).name, hex(tint(categories, id, 0.0))]);
    json!({
        "frames": frames,
        "tasks": tasks,
        "rest": labels.iter().position(Option::is_none),
        "libraries": Vec::from_iter(libraries.items.into_iter().map(text::abridged)),
        "folds": Vec::from_iter(folds),
        "categories": Vec::from_iter(categories.ids().map(category)),
    })
}
