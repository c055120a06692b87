//! The Compare page: this recording against others.

mod changes;

use std::cell::{Cell, RefCell};
use std::io::Write;
use std::path::PathBuf;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use adw::prelude::*;
use gtk::glib::{self, clone};
use smolder_analysis::{Analysis, Basis, Cancel, Comparison, Direction, Error, Topic, View};
use smolder_export::flamegraph::{Graph, write_html, write_svg};
use smolder_export::markdown::{USUAL_ROWS, write_comparison};
use smolder_import::{OpenOptions, Progress};
use smolder_session::Opening;
use smolder_session::Session;
use smolder_session::jobs::Latest;

use super::code::DirectionSwitch;
use crate::dialogs::{self, Choose};
use crate::files::{self, file_name};
use crate::i18n::{N_, gettext, gettext_f, ngettext_f};
use crate::pages::page::{Page, PageKind};
use crate::timings::note_shown;
use crate::widgets::Template;
use crate::widgets::flamegraph::Flamegraph;
use crate::widgets::progress::{self, BusyIndicator};
use crate::widgets::table::Table;
use crate::{text, widgets};
use changes::ChangeFlames;

pub const KIND: PageKind = PageKind {
    name: "compare",
    title: N_("Compare"),
    topic: Topic::Tree,
    uses_timeline: false,
    available: |profile| profile.sample_count() > 0 || !profile.tables.heap.is_empty(),
    count: |_| None,
    build: |session| Compare::new(session),
};

const ICON: &str = "smolder-compare-symbolic";

struct Compare {
    root: gtk::Box,
    session: Rc<Session>,
    /// The recordings to compare with, and a name for them all.
    other: RefCell<Option<(Vec<Analysis>, String)>>,
    comparison: RefCell<Option<Arc<Comparison>>>,
    opening: RefCell<Arc<Progress>>,
    comparing: Latest,
    cancel: RefCell<Cancel>,
    busy: BusyIndicator,
    /// The other recording is the later one.
    is_swapped: Cell<bool>,
    shows_table: Cell<bool>,
    controls: gtk::Box,
    order: gtk::Label,
    headline: gtk::Label,
    sensitivity: gtk::Label,
    shares: gtk::CheckButton,
    direction: Rc<DirectionSwitch>,
    body: adw::Bin,
    graph: Rc<Flamegraph>,
    table: Rc<Table<changes::Row>>,
}

impl Compare {
    fn new(session: &Rc<Session>) -> Rc<Self> {
        let page = Rc::new_cyclic(|page| Self::build(page, session));
        page.shares.connect_toggled(clone!(
            #[weak]
            page,
            move |_| page.compare()
        ));
        page.show_start();
        page
    }

    fn build(page: &Weak<Self>, session: &Rc<Session>) -> Self {
        let weak = page.clone();
        let switcher = widgets::switcher(&[gettext("Graph"), gettext("Table")], move |index| {
            let Some(page) = weak.upgrade() else { return };
            page.shows_table.set(index == 1);
            page.compare();
        });
        let direction = DirectionSwitch::new(session);
        let busy = BusyIndicator::new();
        let template = Template::new(include_str!("compare.ui"));
        template.fill("views", &switcher);
        template.fill("direction", &direction.0);
        template.fill("busy", &busy.root);
        on_click(&template.get("export"), page, Self::export);
        on_click(&template.get("change"), page, Self::choose);
        on_click(&template.get("swap"), page, |page| {
            page.is_swapped.set(!page.is_swapped.get());
            page.compare();
        });
        on_click(&busy.cancel, page, |page| {
            page.stop();
            page.show_start();
        });
        Self {
            root: template.get("root"),
            session: session.clone(),
            other: RefCell::default(),
            comparison: RefCell::default(),
            opening: RefCell::default(),
            comparing: Latest::default(),
            cancel: RefCell::default(),
            busy,
            is_swapped: Cell::default(),
            shows_table: Cell::default(),
            controls: template.get("controls"),
            order: template.get("order"),
            headline: template.get("headline"),
            sensitivity: template.get("sensitivity"),
            shares: template.get("shares"),
            direction,
            body: template.get("body"),
            graph: Flamegraph::new(&gettext("Differential flamegraph")),
            table: changes::table(),
        }
    }

    fn show_start(self: &Rc<Self>) {
        let advice = gettext(
            "Choose one or more earlier recordings, in any format, to see what has become slower or faster since.",
        );
        let choose = button(
            &Rc::downgrade(self),
            &gettext("C_hoose Recording…"),
            &["pill", "suggested-action"],
            Self::choose,
        );
        self.show_message(&gettext("Compare Recordings"), &advice, Some(choose.upcast_ref()));
    }

    fn show_message(&self, title: &str, description: &str, action: Option<&gtk::Widget>) {
        let state = widgets::empty_state(ICON, title, &text::printable(description));
        if let Some(action) = action {
            action.set_halign(gtk::Align::Center);
        }
        state.set_child(action);
        self.body.set_child(Some(&state));
        self.controls.set_visible(self.other.borrow().is_some());
    }

    fn choose(self: Rc<Self>) {
        let page = Rc::downgrade(&self);
        dialogs::choose_all(&self.root, &gettext("Compare With"), Choose::Files, move |paths| {
            if let Some(page) = page.upgrade() {
                page.stop();
                page.open(paths, Vec::new());
            }
        });
    }

    /// Ends all work on the other recording, and forgets it.
    fn stop(&self) {
        self.opening.borrow().cancel();
        self.cancel.take().cancel();
        self.comparing.cancel();
        self.busy.set_busy(false);
        self.other.take();
    }

    /// Opens the first of the `paths` that is not among the `opened` yet.
    fn open(self: Rc<Self>, paths: Vec<PathBuf>, mut opened: Vec<Analysis>) {
        let Some(path) = paths.get(opened.len()).cloned() else {
            self.other.replace(Some((opened, name_of_all(&paths))));
            return self.compare();
        };
        let name = text::printable(&file_name(&path));
        let opening = Opening::start(path, OpenOptions::default());
        self.opening.replace(opening.progress());
        let page = Rc::downgrade(&self);
        let cancel = button(&page, &gettext("_Cancel"), &["pill"], |page| {
            page.stop();
            page.show_start();
        });
        cancel.set_halign(gtk::Align::Center);
        let title = gettext_f("Opening {file}", &[("file", &name)]);
        let bar = gtk::ProgressBar::builder().width_request(320).build();
        widgets::set_name(&bar, &title);
        let watched = opening.progress();
        progress::follow(&bar, move || Some(watched.fraction()));
        self.show_message(&title, "", Some(widgets::column(24, &[&bar, &cancel]).upcast_ref()));

        opening.then(move |result| {
            let Some(page) = page.upgrade() else { return };
            match result {
                Ok(prepared) => {
                    opened.push(prepared.view.analysis().clone());
                    page.open(paths, opened);
                }
                Err(error) => {
                    page.show_start();
                    let heading = gettext_f("Could Not Open {file}", &[("file", &name)]);
                    dialogs::error(&page.root, &heading, &text::error(&error));
                }
            }
        });
    }

    fn compare(self: Rc<Self>) {
        let Some((others, name)) = self.other.borrow().clone() else { return };
        let is_swapped = self.is_swapped.get();
        self.order.set_text(&if is_swapped {
            gettext_f("From this recording to {file}", &[("file", &name)])
        } else {
            gettext_f("From {file} to this recording", &[("file", &name)])
        });
        let basis = if self.shares.is_active() { Basis::Shares } else { Basis::Absolute };
        let view = self.session.view();
        let direction = self.session.direction();
        let page = self.clone();
        let cancel = self.cancel.borrow().clone();
        self.busy.set_busy(true);
        let work = move || {
            let ask = |other: &Analysis| {
                other.view(&view.query().carried_over(view.profile(), other.profile())?, &cancel)
            };
            let others = others.iter().map(ask).collect::<Result<Vec<_>, _>>()?;
            let this = std::slice::from_ref(&view);
            let sides = if is_swapped { [this, &others] } else { [&others, this] };
            let comparison = Arc::new(Comparison::of_all(sides, basis, &cancel)?);
            Ok((ChangeFlames::new(comparison.clone(), direction), comparison))
        };
        self.comparing.run(work, move |outcome| page.show(outcome, direction));
    }

    fn show(
        &self,
        outcome: Result<(Option<ChangeFlames>, Arc<Comparison>), Error>,
        direction: Direction,
    ) {
        self.busy.set_busy(!self.comparing.is_idle());
        self.headline.set_text("");
        self.sensitivity.set_text("");
        self.comparison.take();
        let (flames, comparison) = match outcome {
            Ok((Some(flames), comparison)) => (flames, comparison),
            Ok(_) => {
                return self.show_message(
                    &gettext("Nothing Selected"),
                    &gettext("No samples match the current filters."),
                    None,
                );
            }
            Err(error) => {
                return self.show_message(
                    &gettext("Cannot Compare"),
                    &text::sentence(&text::error(&error)),
                    None,
                );
            }
        };
        self.headline.set_text(&text::translate(&comparison.headline()));
        self.sensitivity.set_text(&text::translate(&comparison.sensitivity()));
        self.graph.set_hanging(direction == Direction::BottomUp);
        self.graph.set_flames(Rc::new(flames));
        self.table.set_rows(changes::rows(&comparison));
        self.comparison.replace(Some(comparison));
        let shown = if self.shows_table.get() { self.table.widget() } else { self.graph.widget() };
        self.body.set_child(Some(shown));
        self.direction.0.set_visible(!self.shows_table.get());
        self.controls.set_visible(true);
    }

    /// Writes SVG or Markdown if the chosen name asks for it, and otherwise HTML.
    fn export(self: Rc<Self>) {
        let Some(comparison) = self.comparison.borrow().clone() else { return };
        let title = self.order.text().to_string();
        let direction = self.session.direction();
        let root = self.root.clone();
        let destination = Choose::Destination("comparison.html");
        dialogs::choose(
            &self.root,
            &gettext("Export as HTML, SVG or Markdown"),
            destination,
            move |path| {
                let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
                let content = move |out: &mut dyn Write| {
                    let graph = Graph::of_comparison(&comparison, direction, &title);
                    match extension.to_str() {
                        Some("svg") => write_svg(&graph, out),
                        Some("md") => write_comparison(&comparison, None, USUAL_ROWS, out),
                        _ => write_html(&graph, out),
                    }
                };
                files::write(&root, path, content, drop);
            },
        );
    }
}

impl Page for Compare {
    fn widget(&self) -> gtk::Widget {
        self.root.clone().upcast()
    }

    fn refresh(self: Rc<Self>, _: View) {
        note_shown(&self.session, &self.root);
        self.compare();
    }
}

impl Drop for Compare {
    fn drop(&mut self) {
        self.opening.borrow().cancel();
        self.cancel.borrow().cancel();
    }
}

fn name_of_all(paths: &[PathBuf]) -> String {
    let first = text::printable(&file_name(&paths[0]));
    match paths.len() - 1 {
        0 => first,
        more => ngettext_f(
            "{file} and {count} more",
            "{file} and {count} more",
            more as u64,
            &[("file", &first)],
        ),
    }
}

fn button(
    page: &Weak<Compare>,
    label: &str,
    classes: &[&str],
    run: fn(Rc<Compare>),
) -> gtk::Button {
    let button = widgets::button(label, classes);
    on_click(&button, page, run);
    button
}

fn on_click(button: &gtk::Button, page: &Weak<Compare>, run: fn(Rc<Compare>)) {
    let page = page.clone();
    button.connect_clicked(move |_| {
        if let Some(page) = page.upgrade() {
            run(page);
        }
    });
}
