//! With `SMOLDER_TIMINGS=1`, prints what benchmarks and screenshots wait for.
//!
//! Each line on stderr is `timing SECONDS EVENT MILLISECONDS`: when the event ended on
//! `CLOCK_MONOTONIC`, and how long it took.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::LazyLock;
use std::time::Instant;

use gtk::glib;
use gtk::prelude::*;
use smolder_session::{Session, jobs};

static ENABLED: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("SMOLDER_TIMINGS").is_some_and(|value| value == "1"));

/// The beginning of something that is timed.
#[derive(Clone, Copy)]
pub struct Start(pub Instant);

impl Start {
    pub fn now() -> Self {
        Self(Instant::now())
    }

    pub fn note(self, event: &str) {
        if *ENABLED {
            let now = glib::monotonic_time() as f64 / 1e6;
            let milliseconds = self.0.elapsed().as_secs_f64() * 1e3;
            eprintln!("timing {now:.6} {event} {milliseconds:.3}");
        }
    }

    /// Notes the event once the next frame of the widget's window has been painted.
    pub fn note_when_painted(self, event: &'static str, widget: &impl IsA<gtk::Widget>) {
        if !*ENABLED {
            return;
        }
        widget.add_tick_callback(move |_, clock| {
            let handler = Rc::new(Cell::new(None));
            let own = handler.clone();
            handler.set(Some(clock.connect_after_paint(move |clock| {
                self.note(event);
                if let Some(handler) = own.take() {
                    clock.disconnect(handler);
                }
            })));
            glib::ControlFlow::Break
        });
    }
}

/// `page` now holds the session's current view.
pub fn note_shown(session: &Session, page: &impl IsA<gtk::Widget>) {
    let event = if session.is_first_view() { "recording-painted" } else { "selection-painted" };
    if let Some(asked) = session.take_asked_time() {
        Start(asked).note_when_painted(event, page);
    }
}

/// `page` now holds the first rows of the current view, and more may follow.
pub fn note_first_rows(session: &Session, page: &impl IsA<gtk::Widget>) {
    if let Some(asked) = session.asked_time() {
        Start(asked).note("rows-ready");
        Start(asked).note_when_painted("rows-painted", page);
    }
}

/// Notes `settled` once no job is left and the windows have caught up.
pub fn note_when_settled() {
    if *ENABLED && jobs::running() == 0 {
        let start = Start::now();
        glib::idle_add_local_full(glib::Priority::LOW, move || {
            if jobs::running() == 0 {
                start.note("settled");
            }
            glib::ControlFlow::Break
        });
    }
}
