//! Writing what is on screen in other tools' formats.

use std::io::{self, Write};

use gtk::{gio, glib};
use smolder_analysis::{Direction, Label, View};
use smolder_export::flamegraph::{Graph, write_html, write_svg};
use smolder_export::{firefox, folded, perfetto, pprof, syscap};

use super::origin::Origin;
use crate::dialogs::{self, Choose};
use crate::files;
use crate::i18n::{N_, gettext};

pub struct OnScreen {
    pub view: View,
    pub direction: Direction,
    pub zoom: Vec<Label>,
    pub title: String,
}

pub struct Format {
    label: &'static str,
    extension: &'static str,
    write: fn(&OnScreen, &mut dyn Write) -> io::Result<()>,
}

const FORMATS: [Format; 7] = [
    Format {
        label: N_("_Interactive Report (HTML)…"),
        extension: "html",
        write: |it, out| it.draw(|graph| write_html(graph, out)),
    },
    Format {
        label: N_("_Flamegraph Picture (SVG)…"),
        extension: "svg",
        write: |it, out| it.draw(|graph| write_svg(graph, out)),
    },
    Format {
        label: N_("F_olded Stacks…"),
        extension: "folded",
        write: |it, out| folded::write(&it.view, out),
    },
    Format {
        label: N_("_pprof…"),
        extension: "pb.gz",
        write: |it, out| pprof::write(&it.view, out),
    },
    Format {
        label: N_("Firefo_x Profiler…"),
        extension: "json",
        write: |it, out| firefox::write(&it.view, out),
    },
    Format {
        label: N_("P_erfetto Trace…"),
        extension: "pftrace",
        write: |it, out| perfetto::write(&it.view, out),
    },
    Format {
        label: N_("_Sysprof Capture…"),
        extension: "syscap",
        write: |it, out| syscap::write(&it.view, out),
    },
];
/// The formats before this are for people, and the rest for other tools.
const FIRST_TOOL_FORMAT: usize = 2;

impl OnScreen {
    fn draw(&self, write: impl FnOnce(&Graph) -> io::Result<()>) -> io::Result<()> {
        let tree = self.view.tree(self.direction);
        write(&Graph::of_tree(&tree, tree.follow(self.zoom.iter().copied()).id, &self.title))
    }
}

pub fn menu() -> gio::Menu {
    let menu = gio::Menu::new();
    let sections = [gio::Menu::new(), gio::Menu::new()];
    for (index, format) in FORMATS.iter().enumerate() {
        let section = &sections[usize::from(index >= FIRST_TOOL_FORMAT)];
        section.append(Some(&gettext(format.label)), Some(&format!("screen.export({index})")));
    }
    menu.append_section(Some(&gettext("Export What Is Selected")), &sections[0]);
    menu.append_section(None, &sections[1]);
    menu
}

/// What the items of the [`menu`] activate.
pub fn action(chosen: impl Fn(&Format) + 'static) -> gio::SimpleAction {
    let action = gio::SimpleAction::new("export", Some(glib::VariantTy::INT32));
    action.connect_activate(move |_, index| {
        if let Some(format) = index.and_then(|index| FORMATS.get(index.get::<i32>()? as usize)) {
            chosen(format);
        }
    });
    action
}

impl Format {
    pub fn export(&self, parent: &gtk::Widget, on_screen: OnScreen, origin: Origin) {
        // The suffix keeps the export of a capture from replacing that capture.
        let name = format!("{}-export.{}", origin.file_stem(), self.extension);
        let write = self.write;
        let shown_in = parent.clone();
        dialogs::choose(parent, &gettext("Export"), Choose::Destination(&name), move |path| {
            let is_input = origin.is_at(&path);
            let content = move |out: &mut dyn Write| {
                if is_input {
                    return Err(io::Error::other(gettext("That file is the recording itself")));
                }
                write(&on_screen, out)
            };
            files::write(&shown_in, path, content, drop);
        });
    }
}
