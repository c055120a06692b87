//! Counters as lines.

use gtk::graphene::Rect;
use gtk::prelude::*;
use smolder_analysis::activity::{CounterSummary, Envelope, Extent, counter_text, value_at};
use smolder_analysis::{Analysis, Scope};
use smolder_model::{Counter, CounterId};
use smolder_session::Session;

use super::bands::color_of;
use crate::i18n::gettext_f;
use crate::text;
use crate::timeline::track::{Action, Painter, Track, TrackPoint};

const MAX_TRACKS: usize = 10;
const SMALL_HEIGHT: i32 = 24;
const LARGE_HEIGHT: i32 = 68;
/// The strip at the top of a large plot that holds its figures.
const CAPTION_HEIGHT: f32 = 26.0;

pub struct Plot {
    analysis: Analysis,
    counter: CounterId,
    envelope: Envelope,
    /// `None` on the timeline, which has no room for one.
    caption: Option<String>,
}

/// The first counter of each category that changes. The Counters page has them all.
pub fn tracks(analysis: &Analysis, scope: &Scope) -> Vec<Box<dyn Track>> {
    let plots = analysis.activity().counters(scope).into_iter().map(|id| Plot::small(analysis, id));
    let mut plots: Vec<_> =
        plots.filter(|plot| plot.envelope.whole().is_some_and(|it| it.min < it.max)).collect();
    plots.dedup_by_key(|plot| plot.counter().category);
    plots.into_iter().take(MAX_TRACKS).map(|plot| Box::new(plot) as _).collect()
}

impl Plot {
    fn small(analysis: &Analysis, counter: CounterId) -> Self {
        let envelope = Envelope::new(analysis.profile().points(counter));
        Self { analysis: analysis.clone(), counter, envelope, caption: None }
    }

    pub fn large(analysis: &Analysis, counter: CounterId, summary: Option<CounterSummary>) -> Self {
        let plot = Self::small(analysis, counter);
        let caption = summary.map(|CounterSummary { extent, mean, .. }| {
            let [min, mean, max] = [extent.min, mean, extent.max].map(|value| plot.text(value));
            gettext_f(
                "Mean {mean}, from {min} to {max}",
                &[("min", &min), ("mean", &mean), ("max", &max)],
            )
        });
        Self { caption: Some(caption.unwrap_or_default()), ..plot }
    }

    fn counter(&self) -> &Counter {
        &self.analysis.profile().counters[self.counter]
    }

    fn unit(&self) -> &str {
        &self.analysis.profile().strings[self.counter().unit]
    }

    fn text(&self, value: f64) -> String {
        counter_text(value, self.unit())
    }

    /// The values at the bottom and the top. It includes zero, so that heights can be compared.
    fn scale(&self) -> Extent {
        let least_top = if self.unit() == "%" { 100.0 } else { 0.0 };
        let zero = Extent { min: 0.0, max: least_top };
        self.envelope.whole().map_or(zero, |whole| whole.join(zero))
    }
}

impl Track for Plot {
    fn title(&self) -> String {
        self.analysis.profile().strings[self.counter().name].into()
    }

    /// Names that we did not choose may say little without their category.
    fn note(&self) -> String {
        let category = &self.analysis.profile().strings[self.counter().category];
        let is_implied = self.counter().pid == 0 && self.title().contains(' ');
        if is_implied { String::new() } else { category.into() }
    }

    fn height(&self) -> i32 {
        if self.caption.is_some() { LARGE_HEIGHT } else { SMALL_HEIGHT }
    }

    fn draw(&self, painter: &Painter, _: &Session) {
        let scale = self.scale();
        let top = if self.caption.is_some() { CAPTION_HEIGHT } else { 2.0 };
        let top = f64::from(top);
        let bottom = f64::from(painter.height) - 1.0;
        let y = |value: f64| {
            let level = (value - scale.min) / (scale.max - scale.min);
            bottom - if level.is_finite() { level * (bottom - top) } else { 0.0 }
        };
        let columns = self.envelope.columns(
            self.analysis.profile().points(self.counter),
            painter.range(),
            painter.width as usize,
        );
        let columns: Vec<_> = (0..)
            .zip(columns)
            .filter_map(|(x, extent)| Some((f64::from(x) + 0.5, extent?)))
            .collect();
        if let (Some(first), Some(last)) = (columns.first(), columns.last()) {
            let color = color_of(self.counter().category);
            let cairo =
                painter.snapshot.append_cairo(&Rect::new(0.0, 0.0, painter.width, painter.height));
            let trace = || columns.iter().for_each(|(x, extent)| cairo.line_to(*x, y(extent.max)));
            cairo.move_to(first.0, y(0.0));
            trace();
            cairo.line_to(last.0, y(0.0));
            cairo.set_source_color(&color.with_alpha(0.22));
            let _ = cairo.fill();
            // The line follows the peaks, and a bar shows where a pixel also holds a dip.
            trace();
            for (x, extent) in
                columns.iter().filter(|(_, it)| y(it.min) - y(it.max) > 2.0 || first.0 == last.0)
            {
                cairo.move_to(*x, y(extent.max) - 0.5);
                cairo.line_to(*x, y(extent.min) + 0.5);
            }
            cairo.set_source_color(&color);
            cairo.set_line_width(1.25);
            cairo.set_line_join(gtk::cairo::LineJoin::Bevel);
            let _ = cairo.stroke();
        }
        if let Some(caption) = &self.caption {
            let middle = CAPTION_HEIGHT / 2.0;
            let faint = painter.foreground(0.6);
            painter.span(
                painter.range(),
                CAPTION_HEIGHT - 1.0..CAPTION_HEIGHT,
                painter.foreground(0.05),
            );
            painter.text(&self.text(scale.max), 4.0..90.0, middle, faint);
            painter.text(caption, 100.0..painter.width, middle, painter.foreground(0.9));
        }
    }

    fn tooltip(&self, point: TrackPoint) -> Option<String> {
        let profile = self.analysis.profile();
        let counter = self.counter();
        let value = self.text(value_at(profile.points(self.counter), point.time)?);
        let time = text::moment(profile, point.time);
        let reading = gettext_f("{value} at {time}", &[("value", &value), ("time", &time)]);
        Some(format!("{reading}\n{}", &profile.strings[counter.description]).trim_end().into())
    }

    fn action(&self) -> Option<Action> {
        self.caption
            .is_none()
            .then(|| Box::new(|session: &Session| session.show_page("counters")) as _)
    }
}
