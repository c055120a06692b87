//! The first screen: what to record, how, and the files that were open before.

mod form;
mod options;
mod processes;
mod recent;
mod target;

use std::rc::{Rc, Weak};

use adw::prelude::*;
use form::Form;
use gtk::gio;
use smolder_record::{Output, Settings};
use target::TargetChooser;

use crate::dialogs::{self, Choose};
use crate::i18n::gettext;
use crate::widgets::Template;
use crate::window::{Screen, Window};
use crate::{files, main_menu, preferences, recording, widgets};

const TWO_COLUMNS_WIDTH: i32 = 860;

struct Greeter {
    window: Weak<Window>,
    root: gtk::Box,
    actions: gio::SimpleActionGroup,
    form: Form,
    target: TargetChooser,
}

pub fn show(window: &Rc<Window>) {
    let form = Form::default();
    let target = TargetChooser::new(&form);
    let ui = Template::new(include_str!("greeter.ui"));
    let root: gtk::Box = ui.get("root");
    let to_memory: gtk::Button = ui.get("record");
    widgets::name_buttons(&root);
    ui.get::<adw::HeaderBar>("header").pack_end(&main_menu::button(&[]));
    ui.get::<gtk::Box>("first").append(&target.root);
    ui.get::<gtk::Box>("second").append(&options::rows(&form, &target));
    arrange(&ui, recent::group(window));

    let actions = gio::SimpleActionGroup::new();
    let greeter = Rc::new(Greeter { window: Rc::downgrade(window), root, actions, form, target });
    let add = |name, run: fn(Rc<Greeter>)| {
        let weak = Rc::downgrade(&greeter);
        widgets::add_action(&greeter.actions, name, move || {
            if let Some(greeter) = weak.upgrade() {
                run(greeter);
            }
        });
    };
    add("record", Greeter::record_to_memory);
    add("record-to-file", Greeter::record_to_file);
    window.show(greeter);
    window.widget.set_title(Some("Smolder"));
    window.widget.set_default_widget(Some(&to_memory));
    to_memory.grab_focus();
}

/// Two columns where they fit, and otherwise one, with the recent recordings last.
fn arrange(ui: &Template, recent: adw::PreferencesGroup) {
    let [columns, first, second] = ["columns", "first", "second"].map(|id| ui.get::<gtk::Box>(id));
    first.append(&recent);
    let adapt = move |is_narrow: bool| {
        let (orientation, column) = if is_narrow {
            (gtk::Orientation::Vertical, &second)
        } else {
            (gtk::Orientation::Horizontal, &first)
        };
        columns.set_orientation(orientation);
        columns.set_homogeneous(!is_narrow);
        if let Some(parent) = recent.parent().and_downcast::<gtk::Box>() {
            parent.remove(&recent);
        }
        column.append(&recent);
    };
    let page = widgets::Adaptive::new(&ui.get::<gtk::Box>("page"), TWO_COLUMNS_WIDTH, adapt);
    ui.get::<adw::Clamp>("clamp").set_child(Some(&page));
}

impl Greeter {
    /// What the form asks for, or else `None` once the user has been told what is missing.
    fn settings(&self) -> Option<Settings> {
        let heading = gettext("Cannot Record Yet");
        let target = self.target.chosen();
        let (target, command) =
            target.inspect_err(|why| dialogs::error(&self.root, &heading, why)).ok()?;
        preferences::save();
        Some(Settings {
            ssh: self.target.machine(),
            ..options::settings(&self.form, target, command)
        })
    }

    fn record_to_memory(self: Rc<Self>) {
        if let Some((settings, window)) = self.settings().zip(self.window.upgrade()) {
            recording::start(&window, settings);
        }
    }

    fn record_to_file(self: Rc<Self>) {
        let Some((settings, window)) = self.settings().zip(self.window.upgrade()) else { return };
        let name = files::new_file_stem() + ".smolder";
        dialogs::choose(
            &self.root,
            &gettext("Record to File"),
            Choose::Destination(&name),
            move |path| {
                // The chooser has asked about overwriting.
                let output = Output::File { path, overwrite: true };
                recording::start(&window, Settings { output, ..settings });
            },
        );
    }
}

impl Screen for Greeter {
    fn widget(&self) -> gtk::Widget {
        self.root.clone().upcast()
    }

    fn actions(&self) -> Option<gio::SimpleActionGroup> {
        Some(self.actions.clone())
    }

    fn is_replaceable(&self) -> bool {
        true
    }
}
