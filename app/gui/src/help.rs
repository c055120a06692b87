//! The Help, About and Keyboard Shortcuts windows.

use adw::prelude::*;

use crate::dialogs;
use crate::i18n::{N_, gettext};
use crate::widgets::Template;

/// Groups of shortcuts: what each does, and its keys.
const SHORTCUTS: &[(&str, &[(&str, &str)])] = &[
    (
        N_("General"),
        &[
            (N_("New recording"), "<Control>n"),
            (N_("Open a recording"), "<Control>o"),
            (N_("Save"), "<Control>s"),
            (N_("Help"), "F1"),
            (N_("Keyboard shortcuts"), "<Control>question"),
            (N_("Close the window"), "<Control>w"),
            (N_("Quit"), "<Control>q"),
        ],
    ),
    (
        N_("Recording"),
        &[
            (N_("Start or stop recording"), "<Control>r"),
            (N_("Pause or resume"), "<Control>p"),
            (N_("Take a snapshot"), "<Control>t"),
        ],
    ),
    (
        N_("Exploring"),
        &[
            (N_("Go to a page"), "<Alt>1...9"),
            (N_("Search"), "<Control>f"),
            (N_("Back"), "<Alt>Left"),
            (N_("Forward"), "<Alt>Right"),
            (N_("Clear all filters"), "<Control><Shift>a"),
            (N_("Show or hide the sidebar"), "F9"),
            (N_("Copy the row or stack"), "<Control>c"),
            (N_("Focus, hide and more"), "<Shift>F10"),
        ],
    ),
    (
        N_("Timeline"),
        &[
            (N_("Go to the timeline"), "<Control>l"),
            (N_("Fold or unfold the timeline"), "<Control><Shift>l"),
            (N_("Move the cursor"), "Left Right"),
            (N_("Select time"), "<Shift>Left <Shift>Right"),
            (N_("Pan"), "<Control>Left <Control>Right"),
            (N_("Zoom in or out"), "plus minus"),
            (N_("Zoom to the selection"), "Return"),
            (N_("Show the whole recording"), "0"),
            (N_("Clear the selected time"), "Escape"),
            (N_("Go to a track"), "Up Down"),
            (N_("Move the track"), "<Alt>Up <Alt>Down"),
            (N_("Pin or unpin the track"), "p"),
            (N_("Hide the track"), "Delete"),
        ],
    ),
    (
        N_("Callgraph"),
        &[(N_("Collapse or expand"), "Left Right"), (N_("Expand the hottest path"), "asterisk")],
    ),
    (
        N_("Flamegraph"),
        &[
            (N_("Move between frames"), "Left Right Up Down"),
            (N_("Zoom to the frame"), "Return"),
            (N_("Zoom out one level"), "BackSpace"),
            (N_("Zoom out fully"), "Escape"),
            (N_("Scroll"), "Page_Up Page_Down"),
            (N_("Go to the next match"), "<Control>g"),
            (N_("Go to the previous match"), "<Control><Shift>g"),
        ],
    ),
    (
        N_("Flame Chart"),
        &[
            (N_("Move between frames"), "Left Right Up Down"),
            (N_("Select the frame’s time, then zoom to it"), "Return"),
            (N_("Select all time"), "Escape"),
            (N_("Collapse or expand the thread"), "space"),
        ],
    ),
];

pub fn show_guide(parent: Option<gtk::Window>) {
    let template = Template::new(include_str!("help.ui"));
    let page = dialogs::sheet(parent, &gettext("Help"));
    for group in ["finding", "figures", "narrowing"] {
        page.add(&template.get::<adw::PreferencesGroup>(group));
    }
}

/// Not a `GtkShortcutsWindow`, which is deprecated and does not scroll on a small screen.
pub fn show_shortcuts(parent: Option<gtk::Window>) {
    let page = dialogs::sheet(parent, &gettext("Keyboard Shortcuts"));
    for (title, shortcuts) in SHORTCUTS {
        let group = adw::PreferencesGroup::builder().title(gettext(*title)).build();
        for (title, keys) in *shortcuts {
            let row = adw::ActionRow::builder().title(gettext(*title)).build();
            let keys = gtk::ShortcutLabel::builder().accelerator(*keys).valign(gtk::Align::Center);
            row.add_suffix(&keys.build());
            group.add(&row);
        }
        page.add(&group);
    }
}

pub fn show_about(parent: Option<gtk::Window>) {
    let about = adw::AboutWindow::builder()
        .application_name("Smolder")
        .application_icon(crate::identity::ID)
        .version(env!("CARGO_PKG_VERSION"))
        .developer_name(gettext("Find out where the time goes"))
        .license_type(gtk::License::Custom)
        .license(gettext("Smolder is available under the MIT licence or the Apache License 2.0."))
        // Translators: say here who or what made the translation.
        .translator_credits(gettext("translator-credits"))
        .modal(true)
        .build();
    about.set_transient_for(parent.as_ref());
    about.present();
}
