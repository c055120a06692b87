//! The size of the heap over time.

use smolder_analysis::{Analysis, HeapTrack, Selection};
use smolder_session::Session;

use super::track::{Action, Painter, Track, TrackPoint};
use crate::i18n::{gettext, gettext_f};
use crate::text;
use crate::widgets::colors;

const SMALL_HEIGHT: i32 = 28;
const LARGE_HEIGHT: i32 = 120;

pub struct Heap {
    sizes: HeapTrack,
    /// `None` on the timeline, which has no room for one.
    caption: Option<String>,
}

impl Heap {
    pub fn small(analysis: &Analysis, selection: &Selection) -> Self {
        Self { sizes: analysis.heap_track(selection), caption: None }
    }

    pub fn large(analysis: &Analysis, selection: &Selection) -> Self {
        let sizes = analysis.heap_track(selection);
        let scope = analysis.scope(selection);
        let peaks = scope.ranges().iter().map(|range| sizes.buckets(range.clone(), 1)[0]);
        let peak = text::bytes(peaks.fold(0.0, f64::max));
        Self { sizes, caption: Some(gettext_f("Peak {size}", &[("size", &peak)])) }
    }
}

impl Track for Heap {
    fn title(&self) -> String {
        gettext("Heap Size")
    }

    fn note(&self) -> String {
        if self.caption.is_some() { String::new() } else { text::bytes(self.sizes.peak()) }
    }

    fn height(&self) -> i32 {
        if self.caption.is_some() { LARGE_HEIGHT } else { SMALL_HEIGHT }
    }

    fn draw(&self, painter: &Painter, _: &Session) {
        let peak = self.sizes.peak();
        let top = match &self.caption {
            Some(caption) => painter.caption(caption, &text::bytes(peak)),
            None => 2.0,
        };
        let sizes = self.sizes.buckets(painter.range(), painter.width as usize);
        let levels = sizes.iter().map(|size| Some([size / peak.max(1.0); 2]));
        painter.area(levels, top, 0.0, colors::YELLOW);
    }

    fn tooltip(&self, point: TrackPoint) -> Option<String> {
        let size = self.sizes.buckets(point.time..point.time.saturating_add(point.pixel), 1)[0];
        Some(gettext_f("{size} on the heap", &[("size", &text::bytes(size))]))
    }

    fn action(&self) -> Option<Action> {
        let show: Action = Box::new(|session| session.show_page("memory"));
        self.caption.is_none().then_some(show)
    }
}
