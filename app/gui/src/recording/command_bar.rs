//! The bar that tells what a launched command printed, and how it ended.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use adw::prelude::*;
use gtk::glib::{self, ControlFlow};
use smolder_record::Launched;

use crate::i18n::{gettext, gettext_f};
use crate::text;
use crate::widgets::{self, Template};

const REFRESH_INTERVAL: Duration = Duration::from_millis(500);
/// Laying text out is slow, and a command can print without end.
const MAX_LINES: usize = 500;

/// To record the running program that the command handed over to.
pub struct Offer {
    pub name: String,
    pub accept: Box<dyn Fn()>,
}

struct CommandBar {
    command: Launched,
    root: gtk::Box,
    icon: gtk::Image,
    message: gtk::Label,
    last_line: gtk::Label,
    end: gtk::Button,
    expand: gtk::ToggleButton,
    output: gtk::TextView,
    /// How much the command had written when `last_line` and `output` were filled.
    summarised: u64,
    listed: u64,
}

/// It appears with the command's first output.
pub fn while_recording(command: &Launched) -> gtk::Box {
    let ui = Template::new(include_str!("command_bar.ui"));
    let mut bar = CommandBar::new(&ui, command);
    let root = bar.root.clone();
    glib::timeout_add_local(REFRESH_INTERVAL, move || {
        if bar.root.root().is_none() {
            return ControlFlow::Break;
        }
        bar.show_output();
        ControlFlow::Continue
    });
    root
}

/// It stays hidden if the command ended well and printed nothing.
pub fn after_recording(command: &Launched, offer: Option<Offer>) -> gtk::Box {
    let ui = Template::new(include_str!("command_bar.ui"));
    let mut bar = CommandBar::new(&ui, command);
    let root = bar.root.clone();
    let close: gtk::Button = ui.get("close");
    close.set_visible(true);
    let weak = root.downgrade();
    close.connect_clicked(move |_| {
        if let Some(root) = weak.upgrade() {
            root.set_visible(false);
        }
    });

    let mut status = command.wait(Duration::ZERO);
    bar.show_output();
    bar.show_status(status);
    if let Some(offer) = offer {
        bar.show_offer(&ui.get("record"), offer);
    }
    glib::timeout_add_local(REFRESH_INTERVAL, move || {
        if bar.root.root().is_none() {
            return ControlFlow::Break;
        }
        // The last output can come just after the exit.
        bar.show_output();
        if status.is_some() {
            bar.list_output();
            return ControlFlow::Break;
        }
        status = bar.command.wait(Duration::ZERO);
        if status.is_some() {
            bar.show_status(status);
        }
        ControlFlow::Continue
    });
    root
}

impl CommandBar {
    fn new(ui: &Template, command: &Launched) -> Self {
        let bar = Self {
            command: command.clone(),
            root: ui.get("root"),
            icon: ui.get("icon"),
            message: ui.get("message"),
            last_line: ui.get("last-line"),
            end: ui.get("end"),
            expand: ui.get("expand"),
            output: ui.get("output"),
            summarised: 0,
            listed: 0,
        };
        widgets::name_buttons(&bar.root);
        // A command may hold unsaved work, so only the user ends it.
        let command = command.clone();
        bar.end.connect_clicked(move |_| command.terminate());
        bar
    }

    fn show_output(&mut self) {
        let written = self.command.output().written();
        if self.summarised != written {
            if self.summarised == 0 {
                self.root.set_visible(true);
                self.expand.set_visible(true);
            }
            self.summarised = written;
            let text = self.command.output().text();
            self.last_line.set_label(&text::abridged(text.lines().last().unwrap_or_default()));
        }
        if self.expand.is_active() {
            self.list_output();
        }
    }

    fn list_output(&mut self) {
        let buffer = self.output.buffer();
        if self.listed == self.summarised || buffer.has_selection() {
            return;
        }
        self.listed = self.summarised;
        let text = self.command.output().text();
        let skipped = text.lines().count().saturating_sub(MAX_LINES);
        let lines = Vec::from_iter(text.lines().skip(skipped).map(text::abridged));
        buffer.set_text(&lines.join("\n"));
        self.output.scroll_mark_onscreen(&buffer.get_insert());
    }

    fn show_status(&mut self, status: Option<ExitStatus>) {
        let was_ended_here = self.end.get_visible();
        self.end.set_visible(status.is_none());
        let Some(status) = status else {
            return self.show_message(&gettext("The command is still running"));
        };
        if status.success() || (was_ended_here && status.signal() == Some(libc::SIGTERM)) {
            self.message.set_label(&gettext("The command has ended"));
            self.message.set_visible(true);
            return;
        }
        self.show_message(&match status.code() {
            Some(code) => gettext_f("The command failed with status {code}", &[("code", &code)]),
            None => gettext_f(
                "The command was ended by signal {signal}",
                &[("signal", &status.signal().unwrap_or(0))],
            ),
        });
        self.icon.set_icon_name(Some("dialog-error-symbolic"));
        self.root.add_css_class("failed");
        self.expand.set_active(self.summarised > 0);
        self.list_output();
    }

    fn show_offer(&self, button: &gtk::Button, offer: Offer) {
        self.show_message(&gettext_f(
            "The command only handed over to {name}, which runs on its own",
            &[("name", &text::abridged(&offer.name))],
        ));
        self.root.add_css_class("offer");
        button.set_visible(true);
        button.connect_clicked(move |_| (offer.accept)());
    }

    fn show_message(&self, message: &str) {
        self.message.set_label(message);
        self.message.set_visible(true);
        self.root.set_visible(true);
    }
}
