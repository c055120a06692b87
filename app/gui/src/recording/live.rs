//! The screen of a running recording: the analyzer, kept up to date, or else the pad.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::time::Duration;

use adw::prelude::*;
use gtk::{gdk, gio, glib};
use smolder_record::{Phase, Recording, Status};
use smolder_session::{Prepared, jobs};

use super::command_bar;
use super::controls::Controls;
use super::finish::{self, Order, Outcome};
use super::follower::Follower;
use super::pad::Pad;
use super::wording::Wording;
use crate::analyzer::{self, Analyzer, Origin};
use crate::timings::Start;
use crate::window::{Screen, Window};
use crate::{preferences, widgets};

const TICK: Duration = Duration::from_millis(250);
const LIVE_PAGE: &str = "flamegraph";
const PREFERENCES: &str = "recording";
const PREFERS_PAD: &str = "pad";

struct LiveScreen {
    window: Weak<Window>,
    order: Order,
    /// `None` once it has been told to stop.
    recording: RefCell<Option<Recording>>,
    is_finished: Cell<bool>,
    analyzer: Rc<Analyzer>,
    follower: Rc<Follower>,
    /// How many samples there were at the last refresh.
    shown_samples: Cell<u64>,
    /// The pad has only these, and the analyzer has them besides its own.
    actions: gio::SimpleActionGroup,
    wording: RefCell<Wording>,
    controls: Rc<Controls>,
    command_bar: Option<gtk::Box>,
    pad: RefCell<Option<Rc<Pad>>>,
}

/// `empty` stands for the recording until its first samples have come.
pub fn show(window: &Rc<Window>, recording: Recording, empty: Prepared, order: Order) {
    let live = recording.live().expect("every recording of the app is live");
    let analyzer = analyzer::show(window, empty, Origin::Live, Some(LIVE_PAGE), Start::now());
    analyzer.set_settings(&order.settings);
    // Nobody waits for the empty recording to be painted.
    analyzer.session().take_asked_time();
    let screen = Rc::new(LiveScreen {
        window: Rc::downgrade(window),
        order,
        follower: Follower::new(live, analyzer.session()),
        shown_samples: Cell::new(0),
        actions: gio::SimpleActionGroup::new(),
        wording: RefCell::new(Wording::new(&recording.status())),
        controls: Controls::new(analyzer.session()),
        command_bar: recording.command().map(command_bar::while_recording),
        pad: RefCell::default(),
        recording: RefCell::new(Some(recording)),
        is_finished: Cell::new(false),
        analyzer,
    });
    screen.add_actions();
    screen.analyzer.set_title_widget(Some(screen.controls.header.upcast_ref()));
    for bar in screen.bars() {
        screen.analyzer.add_bar(bar.upcast_ref());
    }
    screen.controls.show(&screen.wording.borrow());
    window.toasts.set_child(gtk::Widget::NONE);
    window.show(screen.clone());
    if preferences::get(PREFERENCES, PREFERS_PAD) == Some(true) {
        screen.set_pad_open(true);
    }
    screen.tick();
    Start::now().note("recording-started");

    let weak = Rc::downgrade(&screen);
    glib::timeout_add_local(TICK, move || match weak.upgrade() {
        Some(screen) if screen.recording.borrow().is_some() => {
            screen.tick();
            glib::ControlFlow::Continue
        }
        _ => glib::ControlFlow::Break,
    });
}

impl LiveScreen {
    fn add_actions(self: &Rc<Self>) {
        let add = |name, run: fn(&Rc<Self>)| {
            let weak = Rc::downgrade(self);
            widgets::add_action(&self.actions, name, move || {
                if let Some(screen) = weak.upgrade() {
                    run(&screen);
                }
            });
            if let Some((all, action)) =
                self.analyzer.actions().zip(self.actions.lookup_action(name))
            {
                all.add_action(&action);
            }
        };
        add("record", Self::stop);
        add("pause", |screen| screen.pause_or_resume());
        add("snapshot", |screen| screen.snapshot());
        add("pad", |screen| {
            let wants_pad = screen.pad.borrow().is_none();
            preferences::set(PREFERENCES, PREFERS_PAD, wants_pad);
            screen.set_pad_open(wants_pad);
        });
    }

    fn disable(&self, name: &str) {
        if let Some(action) = self.actions.lookup_action(name).and_downcast::<gio::SimpleAction>() {
            action.set_enabled(false);
        }
    }

    fn bars(&self) -> impl Iterator<Item = &gtk::Box> {
        self.command_bar.iter().chain([&self.controls.status_line])
    }

    fn tick(self: &Rc<Self>) {
        let Some(status) = self.recording.borrow().as_ref().map(Recording::status) else { return };
        if status.phase == Phase::Over {
            return self.stop();
        }
        if !self.can_follow() && self.actions.is_action_enabled("pad") {
            self.disable("pad");
            self.set_pad_open(true);
        }
        // Drawing shows up in a recording of the whole system, so words change once a second.
        let wording = Wording::new(&status);
        let shown = self.wording.borrow().clone();
        if wording.clock != shown.clock || wording.phase != shown.phase {
            self.show_wording(wording);
        }
        let samples = status.totals.samples;
        let has_news = status.phase == Phase::Recording || samples != self.shown_samples.get();
        if has_news && self.is_in_sight() && self.follower.refresh_if_due() {
            self.shown_samples.set(samples);
        }
    }

    /// A session needs ids that keep their meaning, and those of a flight recorder do not.
    fn can_follow(&self) -> bool {
        self.order.settings.keep_last.is_none() && !self.follower.is_frozen()
    }

    fn is_in_sight(&self) -> bool {
        let Some(window) = self.window.upgrade() else { return false };
        let toplevel = window.widget.surface().and_downcast::<gdk::Toplevel>();
        let is_minimized =
            toplevel.is_some_and(|it| it.state().contains(gdk::ToplevelState::MINIMIZED));
        window.widget.is_visible() && !is_minimized
    }

    fn show_wording(&self, wording: Wording) {
        self.controls.show(&wording);
        if let Some(pad) = &*self.pad.borrow() {
            pad.show(&wording);
        }
        self.wording.replace(wording);
    }

    fn set_pad_open(&self, is_open: bool) {
        let Some(window) = self.window.upgrade() else { return };
        let pad = is_open.then(|| Pad::open(&self.actions, &self.wording.borrow()));
        window.widget.set_visible(!is_open);
        if let Some(earlier) = self.pad.replace(pad) {
            earlier.close();
        }
    }

    fn pause_or_resume(&self) {
        if let Some(recording) = &*self.recording.borrow() {
            if recording.status().phase == Phase::Recording {
                recording.pause()
            } else {
                recording.resume()
            }
        }
    }

    fn snapshot(&self) {
        let parent = self.pad.borrow().as_ref().map_or_else(|| self.widget(), |pad| pad.widget());
        if let Some(recording) = &*self.recording.borrow() {
            finish::show_snapshot(recording, &parent);
        }
    }

    fn stop(self: &Rc<Self>) {
        let Some(recording) = self.recording.take() else { return };
        let asked = Start::now();
        let mut status: Status = recording.status();
        status.phase = Phase::Over;
        self.show_wording(Wording::new(&status));
        self.follower.stop();
        for name in self.actions.list_actions() {
            self.disable(&name);
        }
        let screen = self.clone();
        jobs::spawn(move || Outcome::new(recording), move |outcome| screen.finish(outcome, asked));
    }

    fn finish(&self, outcome: Outcome, asked: Start) {
        let Some(window) = self.window.upgrade() else { return };
        self.is_finished.set(true);
        self.analyzer.set_title_widget(None);
        for bar in self.bars() {
            if let Some(parent) = bar.parent().and_downcast::<gtk::Box>() {
                parent.remove(bar);
            }
        }
        let explored = Some(&self.analyzer).filter(|_| self.is_explored());
        outcome.show(&window, explored, &self.order, asked);
        self.set_pad_open(false);
    }

    /// Whether the user has gone somewhere that the result should open on.
    fn is_explored(&self) -> bool {
        let session = self.analyzer.session();
        let has_moved = session.can_go(-1)
            || session.highlighted().is_some()
            || self.analyzer.page_name() != LIVE_PAGE;
        has_moved && session.revision() > 0 && self.can_follow()
    }
}

impl Screen for LiveScreen {
    fn widget(&self) -> gtk::Widget {
        self.analyzer.widget()
    }

    fn actions(&self) -> Option<gio::SimpleActionGroup> {
        self.analyzer.actions()
    }

    /// Closing stops the recording and shows it, so that nothing is lost.
    fn may_close(self: Rc<Self>) -> bool {
        self.stop();
        self.is_finished.get() && self.analyzer.clone().may_close()
    }
}
