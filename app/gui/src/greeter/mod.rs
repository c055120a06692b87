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
use crate::window::{Screen, Window};
use crate::{files, main_menu, preferences, recording, widgets};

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
    let left = widgets::column(24, &[&target.root, &recent::group(window)]);
    let columns = widgets::row(30, &[&left, &options::rows(&form, &target)]);
    columns.set_homogeneous(true);
    columns.add_css_class("greeter");
    let clamp = adw::Clamp::builder().child(&columns).maximum_size(1120).tightening_threshold(1000);
    let viewport = widgets::viewport(&clamp.build());
    let scroller = gtk::ScrolledWindow::builder().child(&viewport).vexpand(true);
    let scroller = scroller.hscrollbar_policy(gtk::PolicyType::Never).build();

    let button = |label: String, action, classes: &[&str]| {
        let button = widgets::button(&label, classes);
        button.set_action_name(Some(action));
        button
    };
    let header = adw::HeaderBar::new();
    header.pack_start(&button(gettext("_Open…"), "win.open", &[]));
    header.pack_end(&main_menu::button(&[]));
    let to_file = button(gettext("Record to _File…"), "screen.record-to-file", &["pill"]);
    let to_memory =
        button(gettext("Record to _Memory"), "screen.record", &["pill", "suggested-action"]);
    let buttons = widgets::row(12, &[&widgets::spacer(), &to_file, &to_memory, &widgets::spacer()]);
    buttons.add_css_class("record-bar");

    let root = widgets::column(0, &[&header, &scroller, &buttons]);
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

impl Greeter {
    /// What the form asks for, or else `None` once the user has been told what is missing.
    fn settings(&self) -> Option<Settings> {
        let heading = gettext("Cannot Record Yet");
        let target = self.target.chosen();
        let (target, command) =
            target.inspect_err(|why| dialogs::error(&self.root, &heading, why)).ok()?;
        preferences::save();
        Some(options::settings(&self.form, target, command))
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
