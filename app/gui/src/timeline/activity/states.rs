//! When a thread ran, waited for a CPU, was blocked and was idle.

use gtk::gdk::RGBA;
use smolder_analysis::activity::{Block, Lane};
use smolder_analysis::{Analysis, ThreadState, own_function};
use smolder_model::{Nanos, ThreadId};
use smolder_session::Session;

use crate::i18n::{gettext, gettext_f};
use crate::text;
use crate::timeline::track::{Action, Painter, Track, TrackPoint};
use crate::widgets::colors;

const HEIGHT: i32 = 19;
const MIN_LABEL_WIDTH: f32 = 48.0;
/// From the bottom up, each with how pale it is. Idle time is only a thin line.
const STACKED: [(ThreadState, f32); 3] =
    [(ThreadState::Running, 0.1), (ThreadState::Runnable, 0.45), (ThreadState::Blocked, 0.62)];

pub fn color(state: ThreadState) -> RGBA {
    match state {
        ThreadState::Running => colors::BLUE,
        ThreadState::Runnable => colors::ORANGE,
        ThreadState::Blocked => colors::PURPLE,
        ThreadState::Idle => colors::GREY.with_alpha(0.25),
    }
}

pub struct States {
    analysis: Analysis,
    thread: ThreadId,
    lanes: [Lane; 4],
}

impl States {
    pub fn new(analysis: &Analysis, thread: ThreadId) -> Self {
        Self { analysis: analysis.clone(), thread, lanes: analysis.state_lanes(thread) }
    }

    fn blocks(&self, state: ThreadState, painter: &Painter) -> Vec<Block> {
        self.lanes[state as usize].blocks(painter.range(), painter.width as usize)
    }

    fn stretch_at(&self, time: Nanos) -> Option<(ThreadState, Block)> {
        ThreadState::ALL.into_iter().find_map(|state| {
            let blocks = self.lanes[state as usize].blocks(time..time.saturating_add(1), 1);
            Some((state, blocks.into_iter().find(|it| (it.start..it.end).contains(&time))?))
        })
    }

    fn reason_at(&self, time: Nanos) -> Option<String> {
        let waits = self.analysis.waits();
        Some(gettext(waits.reason(&waits.at(self.thread, time)?).name()))
    }
}

/// Adds to each pixel the share of its time that the blocks fill.
fn add_shares(shares: &mut [f64], blocks: &[Block], painter: &Painter) {
    let width = shares.len() as f64;
    for block in blocks {
        let left = (painter.viewport.fraction(block.start) * width).clamp(0.0, width);
        let right = (painter.viewport.fraction(block.end) * width).clamp(left, width);
        let density = block.busy as f64 / block.end.saturating_sub(block.start).max(1) as f64;
        let first = left as usize;
        for (column, share) in (first..).zip(&mut shares[first..right.ceil() as usize]) {
            *share += density * (right.min(column as f64 + 1.0) - left.max(column as f64));
        }
    }
}

impl Track for States {
    fn title(&self) -> String {
        let profile = self.analysis.profile();
        let thread = &profile.threads[self.thread];
        // The kernel cuts short the name that a thread inherits from its process.
        let is_inherited = thread.name == profile.process_of(self.thread).name;
        if is_inherited {
            return self.analysis.process_name(thread.process).into();
        }
        profile.strings[thread.name].into()
    }

    fn note(&self) -> String {
        self.analysis.profile().threads[self.thread].tid.to_string()
    }

    fn height(&self) -> i32 {
        HEIGHT
    }

    fn draw(&self, painter: &Painter, _: &Session) {
        let background = colors::background();
        let mut idle = vec![0.0; painter.width as usize];
        add_shares(&mut idle, &self.blocks(ThreadState::Idle, painter), painter);
        let line = idle.iter().map(|&share| if share > 0.0 { 0.1 } else { 0.0 });
        painter.bars(line, colors::mix(colors::GREY, background, 0.55));

        let mut shares = vec![0.0; painter.width as usize];
        let mut layers = Vec::new();
        for (state, paleness) in STACKED {
            add_shares(&mut shares, &self.blocks(state, painter), painter);
            // Orange that fades to black would look like red.
            let ground = if state == ThreadState::Runnable { RGBA::WHITE } else { background };
            layers.push((shares.clone(), colors::mix(color(state), ground, paleness)));
        }
        for (shares, color) in layers.into_iter().rev() {
            painter.bars(shares.into_iter(), color);
        }

        for block in self.blocks(ThreadState::Blocked, painter) {
            let left = painter.x(block.start).max(0.0);
            let right = painter.x(block.end);
            if block.count == 1
                && right - left >= MIN_LABEL_WIDTH
                && let Some(reason) = self.reason_at(block.start)
            {
                let middle = painter.height / 2.0 + 1.0;
                painter.text(&reason, left + 4.0..right - 2.0, middle, painter.foreground(0.9));
            }
        }
    }

    fn tooltip(&self, point: TrackPoint) -> Option<String> {
        let (state, block) = self.stretch_at(point.time)?;
        let duration = text::duration(block.busy);
        let mut lines = vec![format!("{}: {duration}", gettext(state.title()))];
        let waits = self.analysis.waits();
        let is_asleep = matches!(state, ThreadState::Blocked | ThreadState::Idle);
        if let Some(wait) = waits.at(self.thread, point.time).filter(|_| is_asleep) {
            let profile = self.analysis.profile();
            lines.extend(self.reason_at(point.time));
            let access = waits.file_at(self.thread, point.time);
            lines.extend(access.map(|it| crate::pages::finding::plain(&[it.describe(profile)])));
            lines.extend(own_function(profile, wait.stack).map(|function| {
                gettext_f("In {function}", &[("function", &profile.function_name(function))])
            }));
            let waker = waits.actor_name(wait.waker);
            if !waker.is_empty() {
                lines.push(gettext_f("Woken by {waker}", &[("waker", &waker)]));
            }
        }
        Some(lines.join("\n"))
    }

    /// Selects the stretch, unless there is a selection to clear.
    fn click(&self, point: TrackPoint, session: &Session) -> bool {
        let is_free = session.query().selection.time.is_none();
        let Some((_, block)) = self.stretch_at(point.time).filter(|_| is_free) else {
            return false;
        };
        let span = block.start..block.end;
        session.change(|query| query.selection.time = Some(vec![span]));
        true
    }

    fn action(&self) -> Option<Action> {
        let thread = self.thread;
        Some(Box::new(move |session| {
            let rows = session.profile().rows_of_thread(thread);
            session.change(|query| query.selection.threads = Some(rows));
        }))
    }
}
