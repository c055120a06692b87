//! The small window that is shown while recording.

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::time::Duration;

use adw::prelude::*;
use gtk::{gio, glib};
use smolder_record::{Output, Phase, Recording, Status};
use smolder_session::jobs;

use super::finish;
use crate::analyzer::{self, Origin};
use crate::i18n::{gettext, gettext_f, ngettext_f};
use crate::timings::Start;
use crate::window::{Screen, Window};
use crate::{dialogs, text, widgets};

/// Redrawing shows up in a recording of the whole system, so the pad does little of it.
const REFRESH_INTERVAL: Duration = Duration::from_millis(250);
const WIDTH: i32 = 380;

struct Pad {
    window: Weak<Window>,
    /// `None` once it has been told to stop.
    recording: RefCell<Option<(Recording, Origin)>>,
    root: gtk::Box,
    actions: gio::SimpleActionGroup,
    state: gtk::Label,
    dot: gtk::Image,
    elapsed: gtk::Label,
    totals: gtk::Label,
    warning: gtk::Label,
    pause: gtk::Button,
    controls: gtk::Box,
}

pub fn show(recording: Recording, origin: Origin) {
    let window = Window::compact();
    let label = |classes: &[&str]| gtk::Label::builder().css_classes(classes).build();
    let pad = Rc::new(Pad {
        window: Rc::downgrade(&window),
        recording: RefCell::new(Some((recording, origin))),
        root: widgets::column(0, &[]),
        actions: gio::SimpleActionGroup::new(),
        state: label(&["heading"]),
        dot: gtk::Image::builder()
            .icon_name("media-record-symbolic")
            .css_classes(["error"])
            .build(),
        elapsed: label(&["elapsed", "numeric"]),
        totals: label(&["dim-label", "numeric"]),
        warning: label(&["warning", "caption"]),
        pause: widgets::button("", &["pill"]),
        controls: widgets::column(10, &[]),
    });
    let stop_button = pad.assemble();
    let add = |name, run: fn(&Pad)| {
        let weak = Rc::downgrade(&pad);
        widgets::add_action(&pad.actions, name, move || {
            if let Some(pad) = weak.upgrade() {
                run(&pad);
            }
        });
    };
    add("record", Pad::stop);
    add("pause", Pad::pause_or_resume);
    add("snapshot", Pad::snapshot);
    window.show(pad.clone());
    stop_button.grab_focus();
    pad.refresh();
    let weak = Rc::downgrade(&pad);
    glib::timeout_add_local(REFRESH_INTERVAL, move || {
        let Some(pad) = weak.upgrade() else { return glib::ControlFlow::Break };
        pad.refresh();
        glib::ControlFlow::Continue
    });
}

impl Pad {
    /// Returns the Stop button.
    fn assemble(&self) -> gtk::Button {
        let title = widgets::row(6, &[&self.dot, &self.state]);
        self.root
            .append(&adw::HeaderBar::builder().title_widget(&title).css_classes(["flat"]).build());
        self.root.set_width_request(WIDTH);
        self.warning.set_wrap(true);
        self.warning.set_wrap_mode(gtk::pango::WrapMode::WordChar);
        self.warning.set_max_width_chars(1);
        self.warning.set_justify(gtk::Justification::Center);
        self.warning.set_lines(3);
        self.warning.set_ellipsize(gtk::pango::EllipsizeMode::End);

        let snapshot = widgets::button(&gettext("S_napshot"), &["pill"]);
        snapshot.set_action_name(Some("screen.snapshot"));
        snapshot
            .set_tooltip_text(Some(&gettext("Look at what there is so far, and keep recording")));
        self.pause.set_action_name(Some("screen.pause"));
        let others = widgets::row(10, &[&self.pause, &snapshot]);
        others.set_homogeneous(true);
        let stop = widgets::button(&gettext("_Stop Recording"), &["pill", "destructive-action"]);
        stop.set_action_name(Some("screen.record"));
        self.controls.append(&others);
        self.controls.append(&stop);
        self.controls.set_margin_top(16);
        let body =
            widgets::column(4, &[&self.elapsed, &self.totals, &self.warning, &self.controls]);
        body.add_css_class("pad");
        self.root.append(&body);
        stop
    }

    fn status(&self) -> Option<Status> {
        self.recording.borrow().as_ref().map(|(recording, _)| recording.status())
    }

    fn refresh(&self) {
        let Some(status) = self.status() else { return };
        let (state, pause) = match status.phase {
            Phase::Over => return self.stop(),
            Phase::Delayed => (gettext("Waiting to Start"), gettext("Start No_w")),
            Phase::Recording => (gettext("Recording"), gettext("_Pause")),
            Phase::Paused => (gettext("Paused"), gettext("_Resume")),
        };
        if self.state.label() != state {
            self.state.set_label(&state);
            self.pause.set_label(&pause);
            self.dot.set_visible(status.phase == Phase::Recording);
            if let Some(window) = self.window.upgrade() {
                window.widget.set_title(Some(&state));
            }
        }
        self.elapsed.set_label(&clock(status.elapsed()));
        let totals = status.totals;
        let mut parts = vec![ngettext_f("{count} sample", "{count} samples", totals.samples, &[])];
        parts.push(text::bytes(totals.bytes as f64));
        if totals.lost > 0 {
            parts.push(gettext_f("{count} lost", &[("count", &text::count(totals.lost as f64))]));
        }
        self.totals.set_label(&parts.join(" · "));
        self.warning.set_visible(!status.warnings.is_empty());
        if let Some(warning) = status.warnings.last() {
            self.warning.set_label(&text::printable(&warning.text));
        }
    }

    fn pause_or_resume(&self) {
        if let Some((recording, _)) = &*self.recording.borrow() {
            if recording.status().phase == Phase::Recording {
                recording.pause()
            } else {
                recording.resume()
            }
        }
    }

    fn snapshot(&self) {
        let Some((recording, _)) = &*self.recording.borrow() else { return };
        let pending = recording.snapshot(Output::Memory);
        let asked = Start::now();
        let root = self.root.clone();
        jobs::spawn(
            move || finish::read(pending.wait().map_err(|error| error.to_string())?),
            move |result| match result {
                Ok(ready) => {
                    analyzer::show(&Window::new(), ready, Origin::Snapshot, None, asked);
                }
                Err(cause) => dialogs::error(&root, &gettext("Could Not Take a Snapshot"), &cause),
            },
        );
    }

    fn stop(&self) {
        let Some((window, (recording, origin))) = self.window.upgrade().zip(self.recording.take())
        else {
            return;
        };
        self.state.set_label(&gettext("Finishing…"));
        self.dot.set_visible(false);
        self.controls.set_sensitive(false);
        finish::stop(window, recording, origin);
    }
}

impl Screen for Pad {
    fn widget(&self) -> gtk::Widget {
        self.root.clone().upcast()
    }

    fn actions(&self) -> Option<gio::SimpleActionGroup> {
        Some(self.actions.clone())
    }

    /// Closing stops the recording and shows it, so that nothing is lost.
    fn may_close(self: Rc<Self>) -> bool {
        self.stop();
        false
    }
}

fn clock(elapsed: Duration) -> String {
    let seconds = elapsed.as_secs();
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, minutes, seconds) => format!("{minutes}:{seconds:02}"),
        (hours, minutes, seconds) => format!("{hours}:{minutes:02}:{seconds:02}"),
    }
}
