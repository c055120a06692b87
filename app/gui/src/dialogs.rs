//! Messages, questions and file choosers. All text is plain.

use std::cell::Cell;
use std::path::PathBuf;

use adw::prelude::*;
use gtk::gio;

use crate::i18n::gettext;
use crate::preferences;
use crate::widgets::{add_shortcut, column, name_buttons, set_name};

pub const CANCEL: &str = "cancel";

fn window_of(widget: &impl IsA<gtk::Widget>) -> Option<gtk::Window> {
    widget.root().and_downcast()
}

fn message(parent: &impl IsA<gtk::Widget>, heading: &str, body: &str) -> adw::MessageDialog {
    let [heading, body] = [heading, body].map(|text| text.replace('\0', ""));
    let dialog = adw::MessageDialog::new(window_of(parent).as_ref(), Some(&heading), Some(&body));
    dialog.set_title(Some(&heading));
    set_name(&dialog, &heading);
    dialog
}

pub fn error(parent: &impl IsA<gtk::Widget>, heading: &str, body: &str) {
    let dialog = message(parent, heading, &crate::text::sentence(body));
    dialog.add_response("close", &gettext("_Close"));
    dialog.set_default_response(Some("close"));
    name_buttons(&dialog);
    dialog.present();
}

/// Offers Cancel and `choices`, of which the last is the default, and passes on the chosen id.
pub fn ask(
    parent: &impl IsA<gtk::Widget>,
    (heading, body): (&str, &str),
    choices: &[(&str, String, adw::ResponseAppearance)],
    answered: impl Fn(&str) + 'static,
) -> adw::MessageDialog {
    let dialog = message(parent, heading, body);
    dialog.add_response(CANCEL, &gettext("_Cancel"));
    dialog.set_close_response(CANCEL);
    for (id, label, appearance) in choices {
        dialog.add_response(id, label);
        dialog.set_response_appearance(id, *appearance);
        dialog.set_default_response(Some(id));
    }
    dialog.connect_response(None, move |dialog, id| {
        // The answer may close the parent, which libadwaita 1.2 would go on pointing at.
        dialog.set_transient_for(gtk::Window::NONE);
        answered(id);
    });
    name_buttons(&dialog);
    dialog.present();
    dialog
}

/// Opens a window to read, and gives its empty page.
pub fn sheet(parent: Option<gtk::Window>, title: &str) -> adw::PreferencesPage {
    let page = adw::PreferencesPage::builder().vexpand(true).build();
    let window = adw::Window::builder().title(title).modal(true).destroy_with_parent(true);
    let window = window.default_width(640).default_height(560).build();
    window.set_content(Some(&column(0, &[&adw::HeaderBar::new(), &page])));
    window.set_transient_for(parent.as_ref());
    let weak = window.downgrade();
    add_shortcut(&window, "Escape", move || {
        if let Some(it) = weak.upgrade() {
            it.close();
        }
    });
    window.present();
    page
}

pub enum Choose<'a> {
    File,
    Files,
    Folder,
    /// A file to write, with a suggested name.
    Destination(&'a str),
}

/// Calls `chosen` unless the user cancels.
pub fn choose(
    parent: &impl IsA<gtk::Widget>,
    title: &str,
    what: Choose,
    chosen: impl FnOnce(PathBuf) + 'static,
) {
    choose_all(parent, title, what, move |mut paths| chosen(paths.swap_remove(0)));
}

/// The same for [`Choose::Files`]. `chosen` gets at least one path.
pub fn choose_all(
    parent: &impl IsA<gtk::Widget>,
    title: &str,
    what: Choose,
    chosen: impl FnOnce(Vec<PathBuf>) + 'static,
) {
    let (action, accept) = match what {
        Choose::File | Choose::Files => (gtk::FileChooserAction::Open, gettext("_Open")),
        Choose::Folder => (gtk::FileChooserAction::SelectFolder, gettext("_Select")),
        Choose::Destination(_) => (gtk::FileChooserAction::Save, gettext("_Save")),
    };
    let window = window_of(parent);
    let chooser =
        gtk::FileChooserNative::new(Some(title), window.as_ref(), action, Some(&accept), None);
    chooser.set_modal(true);
    chooser.set_select_multiple(matches!(what, Choose::Files));
    let folder = preferences::get::<PathBuf>("files", "folder").filter(|folder| folder.is_dir());
    if let Some(folder) = folder {
        let _ = chooser.set_current_folder(Some(&gio::File::for_path(folder)));
    }
    if let Choose::Destination(name) = what {
        chooser.set_current_name(name);
    }
    // GTK does not keep a native dialog alive, so its handler does, until it has answered.
    let pending = Cell::new(Some((chooser.clone(), chosen)));
    chooser.connect_response(move |_, response| {
        let Some((chooser, chosen)) = pending.take() else { return };
        let files = chooser.files();
        let paths = Vec::from_iter(files.iter::<gio::File>().filter_map(|file| file.ok()?.path()));
        if let Some(path) = paths.first().filter(|_| response == gtk::ResponseType::Accept) {
            if let Some(folder) = path.parent() {
                preferences::set("files", "folder", folder.display());
            }
            chosen(paths);
        }
    });
    chooser.show();
}
