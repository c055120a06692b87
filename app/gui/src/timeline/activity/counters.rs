//! Counters as lines.

use smolder_analysis::activity::{
    CounterSummary, Envelope, Extent, counter_text, is_resident_size, value_at,
};
use smolder_analysis::{Analysis, Scope};
use smolder_model::{Counter, CounterId, ProcessId};
use smolder_session::Session;

use super::bands::color_of;
use crate::i18n::{gettext, gettext_f};
use crate::text;
use crate::timeline::track::{Action, Painter, Rank, Ranked, Track, TrackPoint};
use crate::widgets::colors;

const MAX_TRACKS: usize = 10;
const SMALL_HEIGHT: i32 = 24;
const LARGE_HEIGHT: i32 = 68;

pub struct Plot {
    analysis: Analysis,
    counter: CounterId,
    envelope: Envelope,
    /// `None` on the timeline, which has no room for one.
    caption: Option<String>,
}

/// The first counter of each category that changes. The Counters page has them all.
pub fn tracks(analysis: &Analysis, scope: &Scope) -> Vec<Ranked> {
    let mut plots: Vec<Plot> = Vec::new();
    for id in analysis.activity().counters(scope) {
        let category = analysis.profile().counters[id].category;
        if plots.iter().all(|plot| plot.counter().category != category) {
            let plot = Plot::small(analysis, id);
            let changes = plot.envelope.whole().is_some_and(|it| it.min < it.max);
            plots.extend(changes.then_some(plot));
        }
    }
    let ranked = |plot: Plot| {
        let category = &analysis.profile().strings[plot.counter().category];
        Rank::Context.of(format!("counter:{category}"), plot)
    };
    plots.into_iter().take(MAX_TRACKS).map(ranked).collect()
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
            let template = match plot.process() {
                None => gettext("Mean {mean}, from {min} to {max}"),
                // It may have grown after its last reading.
                Some(id) if analysis.profile().processes[id].end.is_some() => {
                    gettext("Resident: at least {max} at its peak, mean {mean}")
                }
                Some(_) => gettext("Resident: {max} at its peak, mean {mean}"),
            };
            template.replace("{min}", &min).replace("{mean}", &mean).replace("{max}", &max)
        });
        Self { caption: Some(caption.unwrap_or_default()), ..plot }
    }

    fn counter(&self) -> &Counter {
        &self.analysis.profile().counters[self.counter]
    }

    fn is_resident_size(&self) -> bool {
        is_resident_size(self.analysis.profile(), self.counter)
    }

    /// The one whose resident size this is.
    fn process(&self) -> Option<ProcessId> {
        let last = self.analysis.profile().points(self.counter).last()?;
        let process = self.analysis.activity().process_at(self.counter().pid, last.time);
        process.filter(|_| self.is_resident_size())
    }

    fn name(&self) -> &str {
        match self.process() {
            Some(process) => self.analysis.process_name(process),
            None => &self.analysis.profile().strings[self.counter().name],
        }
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
        if self.is_resident_size() && self.caption.is_none() {
            return gettext("Resident Size");
        }
        self.name().into()
    }

    /// Names that we did not choose may say little without their category.
    fn note(&self) -> String {
        if self.is_resident_size() {
            let pid = self.counter().pid;
            return if self.caption.is_some() { pid.to_string() } else { self.name().into() };
        }
        let category = &self.analysis.profile().strings[self.counter().category];
        let is_implied = self.counter().pid == 0 && self.title().contains(' ');
        if is_implied { String::new() } else { category.into() }
    }

    fn height(&self) -> i32 {
        if self.caption.is_some() { LARGE_HEIGHT } else { SMALL_HEIGHT }
    }

    fn draw(&self, painter: &Painter, _: &Session) {
        let scale = self.scale();
        let top = match &self.caption {
            Some(caption) => painter.caption(caption, &self.text(scale.max)),
            None => 2.0,
        };
        let level = |value: f64| {
            let level = (value - scale.min) / (scale.max - scale.min);
            if level.is_finite() { level } else { 0.0 }
        };
        let points = self.analysis.profile().points(self.counter);
        let columns = self.envelope.columns(points, painter.range(), painter.width as usize);
        let levels = columns.into_iter().map(|extent| extent.map(|it| [it.min, it.max].map(level)));
        let color =
            if self.is_resident_size() { colors::TEAL } else { color_of(self.counter().category) };
        painter.area(levels, top, level(0.0), color);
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
        if self.caption.is_some() {
            let process = self.process()?;
            return Some(Box::new(move |session| {
                session.change(|query| query.selection.processes = Some(vec![process]));
            }));
        }
        let page = if self.is_resident_size() { "memory" } else { "counters" };
        Some(Box::new(move |session| session.show_page(page)))
    }
}
