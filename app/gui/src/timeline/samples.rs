//! The tracks made from samples: all of them, each process and thread, waiting, and the heap.

use std::ops::Range;
use std::sync::Arc;

use gtk::gdk::RGBA;
use smolder_analysis::{Cancel, Code, HeapTrack, Label, Lane, Lanes, Query, Split, View, Weight};
use smolder_model::{FunctionId, Nanos};
use smolder_session::Session;

use super::track::{Action, Painter, Track, TrackPoint};
use crate::i18n::{gettext, gettext_f};

use crate::text;
use crate::widgets::colors;

pub const MAIN_HEIGHT: i32 = 48;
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

pub fn tracks(selected: &View, highlighted: Option<FunctionId>) -> Vec<Box<dyn Track>> {
    let analysis = selected.analysis();
    let profile = selected.profile();
    let view_with = |edit: &dyn Fn(&mut Query)| {
        let mut query = selected.query().clone();
        query.selection.time = None;
        query.selection.marks = None;
        query.shape.threads = Split::ById;
        edit(&mut query);
        analysis.view(&query, &Cancel::new()).unwrap_or_else(|_| selected.clone())
    };
    let view = view_with(&|_| {});
    let by_id = view.query().shape.processes == Split::ById;
    let processes = layers(&view, if by_id { Lanes::Processes } else { Lanes::ProcessNames });

    let mut main = Graph::new(&view, text::weight_title(profile, view.query().weight), &processes);
    main.height = MAIN_HEIGHT;
    main.highlight = highlighted.and_then(|it| view.timeline_of(&Code::Function(it)).ok());
    let mut tracks: Vec<Box<dyn Track>> = vec![Box::new(main)];
    if view.query().weight == Weight::Cpu && Weight::available(profile).contains(&Weight::OffCpu) {
        let waits = view_with(&|query| query.weight = Weight::OffCpu);
        let lanes = waits.timeline(Lanes::Processes, 1).into_iter();
        let layers: Vec<Layer> = lanes.map(|lane| (Arc::new(lane), colors::GREY)).collect();
        tracks.push(Box::new(Graph::new(&waits, gettext("Waiting"), &layers)));
    }
    if !profile.tables.heap.is_empty() {
        tracks.push(Box::new(Heap(analysis.heap_track(&view.query().selection))));
    }
    // One process is the main track over again, so its threads take its place.
    let parts = if processes.len() == 1 { layers(&view, Lanes::Threads) } else { processes };
    let whole: f64 = parts.iter().map(|part| part.0.total).sum();
    if parts.len() > 1 {
        let notable = parts.iter().filter(|part| part.0.total >= whole * MIN_TRACK_SHARE);
        tracks.extend(notable.map(|part| Box::new(Graph::of_part(&view, part, whole)) as _));
    }
    tracks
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

    fn of_part(view: &View, part: &Layer, whole: f64) -> Self {
        let subject = Some(part.0.label).filter(|label| *label != Label::All);
        let title = subject.map_or_else(|| gettext("Others"), |label| view.name(label).into());
        let note = text::percent(part.0.total / whole);
        Self { note, height: 20, subject, ..Self::new(view, title, std::slice::from_ref(part)) }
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
        let full = stacked.iter().copied().fold(one_cpu, f64::max);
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

struct Heap(HeapTrack);

impl Track for Heap {
    fn title(&self) -> String {
        gettext("Heap Size")
    }

    fn note(&self) -> String {
        text::bytes(self.0.peak())
    }

    fn height(&self) -> i32 {
        32
    }

    fn draw(&self, painter: &Painter, _: &Session) {
        let sizes = self.0.buckets(painter.range(), painter.width as usize);
        let color = colors::mix(colors::YELLOW, colors::background(), 0.15);
        painter.bars(sizes.iter().map(|size| size / self.0.peak()), color);
    }

    fn tooltip(&self, point: TrackPoint) -> Option<String> {
        let size = self.0.buckets(point.time..point.time.saturating_add(point.pixel), 1)[0];
        Some(gettext_f("{size} on the heap", &[("size", &text::bytes(size))]))
    }
}
