//! The tracks made from samples: all of them, each process and thread, and the heap.

use std::ops::Range;
use std::sync::Arc;

use gtk::gdk::RGBA;
use smolder_analysis::{Cancel, Code, Label, Lane, Lanes, Query, Selection, Split, View, Weight};
use smolder_model::{FunctionId, Nanos};
use smolder_session::Session;

use super::heap::Heap;
use super::track::{Action, Extent, Painter, Rank, Ranked, TASK_KEY, Track, TrackPoint};
use crate::i18n::gettext;
use crate::text;
use crate::widgets::colors;

const MAIN_HEIGHT: i32 = 40;
const MAX_PROCESSES: usize = 6;
const MAX_THREADS: usize = 12;
/// A process or thread with less gets no track of its own.
const MIN_TRACK_SHARE: f64 = 0.005;
/// Bars are between these many pixels wide: wide enough, where they can be, to even out the
/// coming and going of single samples.
const BAR_WIDTH: Range<f64> = 2.0..6.0;
const SAMPLES_PER_BAR: f64 = 16.0;

type Layer = (Arc<Lane>, RGBA);

/// Lanes stacked on each other.
struct Graph {
    view: View,
    title: String,
    note: String,
    height: i32,
    layers: Vec<Layer>,
    /// When the highlighted function ran.
    highlight: Option<Lane>,
    /// The process or thread that the title selects.
    subject: Option<Label>,
}

/// The selection that tracks are made for. A critical path is that of its call or marks.
pub fn at_all_times(query: &Query) -> Selection {
    let selection = Selection { time: None, ..query.selection.clone() };
    if query.weight == Weight::Critical {
        return selection;
    }
    Selection { marks: None, call: None, ..selection }
}

pub fn tracks(selected: &View, highlighted: Option<FunctionId>, extent: Extent) -> Vec<Ranked> {
    let analysis = selected.analysis();
    let profile = selected.profile();
    let view_by = |weight: Weight| {
        let mut query = Query { weight, ..selected.query().clone() };
        query.selection = at_all_times(&query);
        query.shape.threads = Split::ById;
        analysis.view(&query, &Cancel::new()).unwrap_or_else(|_| selected.clone())
    };
    let weight = selected.query().weight;
    let view = view_by(weight);
    let mut main = Graph::of_whole(&view);
    main.highlight = highlighted.and_then(|it| view.timeline_of(&Code::Function(it)).ok());
    let processes = main.layers.clone();
    let mut tracks = vec![Rank::Samples.of("samples", main)];
    if extent == Extent::Strip {
        return tracks;
    }
    if !profile.tables.heap.is_empty() {
        tracks.push(Rank::Heap.of("heap", Heap::small(analysis, &view.query().selection)));
    }
    // One process is the main track over again, so its threads take its place, unless the tracks
    // of their states tell the same.
    let states_suffice =
        weight == Weight::Cpu && !view.query().selects_stacks() && analysis.has_thread_states();
    let parts = match processes.len() {
        1 if states_suffice => Vec::new(),
        1 => layers(&view, Lanes::Threads),
        _ => processes,
    };
    let whole: f64 = parts.iter().map(|part| part.0.total).sum();
    if parts.len() > 1 {
        for part in parts.iter().filter(|part| part.0.total >= whole * MIN_TRACK_SHARE) {
            let key = format!("{TASK_KEY}{:?}", part.0.label);
            tracks.push(Rank::Tasks.of(key, Graph::of_part(&view, part, whole)));
        }
    }
    tracks
}

/// All of a view's weight over time, by process.
pub fn overall(view: &View) -> Box<dyn Track> {
    Box::new(Graph::of_whole(view))
}

fn layers(view: &View, lanes: Lanes) -> Vec<Layer> {
    let limit = if lanes == Lanes::Threads { MAX_THREADS } else { MAX_PROCESSES };
    let colored = |(index, lane): (usize, Lane)| {
        let color = match lane.label {
            Label::Process(_) => colors::series(index),
            Label::Thread(_) => colors::series(0),
            _ => colors::GREY,
        };
        (Arc::new(lane), color)
    };
    view.timeline(lanes, limit).into_iter().enumerate().map(colored).collect()
}

impl Graph {
    fn new(view: &View, title: String, layers: &[Layer]) -> Self {
        let view = view.clone();
        let layers = layers.to_vec();
        Self {
            view,
            title,
            note: String::new(),
            height: 24,
            layers,
            highlight: None,
            subject: None,
        }
    }

    fn of_whole(view: &View) -> Self {
        let by_id = view.query().shape.processes == Split::ById;
        let processes = layers(view, if by_id { Lanes::Processes } else { Lanes::ProcessNames });
        let title = text::weight_title(view.profile(), view.query().weight);
        Self { height: MAIN_HEIGHT, ..Self::new(view, title, &processes) }
    }

    fn of_part(view: &View, part: &Layer, whole: f64) -> Self {
        let subject = Some(part.0.label).filter(|label| *label != Label::All);
        let title = subject.map_or_else(|| gettext("Others"), |label| view.name(label).into());
        let note = text::percent(part.0.total / whole);
        Self { note, height: 19, subject, ..Self::new(view, title, std::slice::from_ref(part)) }
    }

    /// Equal bars that cover the time in sight. Their edges stay put while the user pans.
    fn bars(&self, painter: &Painter) -> (Range<Nanos>, usize) {
        let sight = painter.range();
        let origin = self.view.profile().start;
        let pixel = (sight.end - sight.start) as f64 / f64::from(painter.width.max(1.0));
        let period = self.view.profile().events.iter().find_map(|event| event.period);
        let period = period.unwrap_or(0) as f64;
        let length =
            (period * SAMPLES_PER_BAR).clamp(pixel * BAR_WIDTH.start, pixel * BAR_WIDTH.end);
        let periods = (length / period).round();
        let length = if periods.is_normal() { periods * period } else { length };
        let length = (length as Nanos).max(1);
        let start = sight.start - (sight.start - origin) % length;
        let count = (sight.end - start) / length + 1;
        (start..start.saturating_add(count.saturating_mul(length)), count as usize)
    }
}

impl Track for Graph {
    fn title(&self) -> String {
        self.title.clone()
    }

    fn note(&self) -> String {
        self.note.clone()
    }

    fn color(&self) -> Option<RGBA> {
        self.layers.first().filter(|_| !self.note.is_empty()).map(|layer| layer.1)
    }

    fn height(&self) -> i32 {
        self.height
    }

    fn draw(&self, painter: &Painter, _: &Session) {
        let (span, count) = self.bars(painter);
        let mut stacked = vec![0.0; count];
        let mut tops = Vec::new();
        for (lane, color) in &self.layers {
            let buckets = lane.buckets(span.clone(), count);
            stacked.iter_mut().zip(buckets).for_each(|(sum, weight)| *sum += weight);
            tops.push((stacked.clone(), *color));
        }
        // Where weight is time, a track is not full until it keeps one CPU busy.
        let length = (span.end - span.start) as f64 / count as f64;
        let one_cpu = self.view.nanos_per_unit().map_or(0.0, |nanos| length / nanos);
        // The folded timeline has no height to spare for that.
        let least = if painter.height < self.height as f32 { 0.0 } else { one_cpu };
        let full = stacked.iter().copied().fold(least, f64::max);
        let background = colors::background();
        let fading = if self.highlight.is_some() { 0.65 } else { 0.15 };
        let draw = |weights: &[f64], color| {
            painter.bars_over(span.clone(), weights.iter().map(|weight| weight / full), color);
        };
        for (weights, color) in tops.iter().rev() {
            draw(weights, colors::mix(*color, background, fading));
        }
        if let Some(lane) = &self.highlight {
            draw(&lane.buckets(span.clone(), count), colors::ORANGE);
        }
    }

    fn tooltip(&self, point: TrackPoint) -> Option<String> {
        let reach = point.pixel.saturating_mul(4);
        let around = point.time.saturating_sub(reach)..point.time.saturating_add(reach);
        let mut lines = vec![text::moment(self.view.profile(), point.time)];
        for (lane, _) in &self.layers {
            let weight = lane.buckets(around.clone(), 1)[0];
            let name = match lane.label {
                Label::All => gettext("Others"),
                label => self.view.name(label).into(),
            };
            if weight > 0.0 {
                lines.push(format!("{name}: {}", text::amount(&self.view, weight)));
            }
        }
        Some(lines.join("\n"))
    }

    fn action(&self) -> Option<Action> {
        let label = self.subject?;
        let shape = self.view.query().shape.clone();
        Some(Box::new(move |session| session.select_task(label, &shape)))
    }
}
