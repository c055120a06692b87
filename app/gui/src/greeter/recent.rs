//! The recordings that were opened or saved last.

use std::path::Path;
use std::rc::Rc;

use adw::prelude::*;
use gtk::glib;

use crate::i18n::gettext;

use crate::window::{Request, Window};
use crate::{files, preferences, text, widgets};

pub fn group(window: &Rc<Window>) -> adw::PreferencesGroup {
    let mut files = preferences::recent_files();
    files.retain(|path| path.is_file());
    let group = adw::PreferencesGroup::builder().title(gettext("Recent Recordings")).build();
    for path in &files {
        let name = text::printable(&files::file_name(path));
        let row = adw::ActionRow::builder()
            .title(glib::markup_escape_text(&name))
            .subtitle(glib::markup_escape_text(&text::printable(&folder(path))))
            .title_lines(1)
            .subtitle_lines(1)
            .activatable(true)
            .build();
        widgets::set_name(&row, &name);
        let size = path.metadata().map_or(0, |metadata| metadata.len());
        let size = gtk::Label::builder().label(text::bytes(size as f64));
        row.add_suffix(&size.css_classes(["dim-label", "numeric"]).build());
        row.add_suffix(&gtk::Image::from_icon_name("go-next-symbolic"));
        let window = Rc::downgrade(window);
        let path = path.clone();
        row.connect_activated(move |_| {
            if let Some(window) = window.upgrade() {
                window.open(Request::new(path.clone()));
            }
        });
        group.add(&row);
    }
    if files.is_empty() {
        let hint = gettext(
            "Drop a recording here to open it: Smolder’s own, or one from Sysprof, perf, pprof or gprof.",
        );
        let hint = gtk::Label::builder()
            .label(hint)
            .wrap(true)
            .max_width_chars(1)
            .justify(gtk::Justification::Center);
        group.add(&hint.css_classes(["dim-label", "drop-hint"]).build());
    }
    group
}

fn folder(path: &Path) -> String {
    let folder = path.parent().unwrap_or(path);
    match folder.strip_prefix(glib::home_dir()) {
        Ok(inside) => format!("~/{}", inside.display()),
        Err(_) => folder.display().to_string(),
    }
}
