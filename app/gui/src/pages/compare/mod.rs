//! The Compare page: this recording against another.

mod changes;

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::path::PathBuf;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use adw::prelude::*;
use gtk::glib::{self, clone};
use smolder_analysis::{Analysis, Basis, Cancel, Comparison, Direction, Error, View};
use smolder_formats::flamegraph::{Graph, write_html, write_svg};
use smolder_formats::{OpenOptions, Progress};

use super::code::DirectionSwitch;
use super::{Page, PageKind, Topic};
use crate::analyzer::{Document, file_name};
use crate::dialogs::{self, Choose};
use crate::i18n::{N_, gettext, gettext_f};
use crate::jobs::{self, Latest};
use crate::widgets::flamegraph::Flamegraph;
use crate::widgets::table::Table;
use crate::{text, widgets};
use changes::ChangeFlames;

pub const KIND: PageKind = PageKind {
    name: "compare",
    title: N_("Compare"),
    topic: Topic::Tree,
    available: |profile| profile.sample_count() > 0 || !profile.heap.is_empty(),
    count: |_| None,
    build: |document| Compare::new(document),
};

const ICON: &str = "smolder-compare-symbolic";

struct Compare {
    root: gtk::Box,
    document: Rc<Document>,
    /// The recording to compare with, and its name.
    other: RefCell<Option<(Analysis, String)>>,
    comparison: RefCell<Option<Arc<Comparison>>>,
    opening: RefCell<Arc<Progress>>,
    comparing: Latest,
    /// The other recording is the later one.
    is_swapped: Cell<bool>,
    shows_table: Cell<bool>,
    controls: gtk::Box,
    order: gtk::Label,
    headline: gtk::Label,
    shares: gtk::CheckButton,
    direction: Rc<DirectionSwitch>,
    body: adw::Bin,
    graph: Rc<Flamegraph>,
    table: Rc<Table<changes::Row>>,
}

impl Compare {
    fn new(document: &Rc<Document>) -> Rc<Self> {
        let page = Rc::new_cyclic(|page| Self::build(page, document));
        page.shares.connect_toggled(clone!(
            #[weak]
            page,
            move |_| page.compare()
        ));
        page.invite();
        page
    }

    fn build(page: &Weak<Self>, document: &Rc<Document>) -> Self {
        let weak = page.clone();
        let switcher = widgets::switcher(&[gettext("Graph"), gettext("Table")], move |index| {
            let Some(page) = weak.upgrade() else { return };
            page.shows_table.set(index == 1);
            page.compare();
        });
        let direction = DirectionSwitch::new(document);
        let shares = gtk::CheckButton::with_label(&gettext("Shares"));
        shares.set_tooltip_text(Some(&gettext("For runs that did different amounts of work")));
        let export = button(page, &gettext("_Export Graph…"), &["flat"], Self::export);
        let toolbar =
            widgets::toolbar(&[&switcher, &widgets::spacer(), &direction.0, &shares, &export]);

        let (order, headline) =
            (widgets::label("", &["heading"]), widgets::label("", &["numeric"]));
        let summary = widgets::column(2, &[&order, &headline]);
        summary.set_hexpand(true);
        summary.set_margin_start(6);
        let swap = button(page, &gettext("S_wap"), &["flat"], |page| {
            page.is_swapped.set(!page.is_swapped.get());
            page.compare();
        });
        let change = button(page, &gettext("C_hoose Another…"), &["flat"], Self::choose);
        let controls =
            widgets::column(0, &[&widgets::toolbar(&[&summary, &swap, &change]), &toolbar]);
        let body = adw::Bin::builder().vexpand(true).build();
        Self {
            root: widgets::column(0, &[&controls, &body]),
            document: document.clone(),
            other: RefCell::default(),
            comparison: RefCell::default(),
            opening: RefCell::default(),
            comparing: Latest::default(),
            is_swapped: Cell::default(),
            shows_table: Cell::default(),
            controls,
            order,
            headline,
            shares,
            direction,
            body,
            graph: Flamegraph::new(&gettext("Differential flamegraph")),
            table: changes::table(),
        }
    }

    fn invite(self: &Rc<Self>) {
        let advice = gettext(
            "Choose an earlier recording, in any format, to see what has become slower or faster since.",
        );
        let choose = button(
            &Rc::downgrade(self),
            &gettext("C_hoose Recording…"),
            &["pill", "suggested-action"],
            Self::choose,
        );
        self.say(&gettext("Compare Recordings"), &advice, Some(&choose));
    }

    fn say(&self, title: &str, description: &str, action: Option<&gtk::Button>) {
        let state = widgets::empty_state(ICON, title, &text::printable(description));
        action.inspect(|action| action.set_halign(gtk::Align::Center));
        state.set_child(action);
        self.body.set_child(Some(&state));
        self.controls.set_visible(self.other.borrow().is_some());
    }

    fn choose(self: Rc<Self>) {
        let page = Rc::downgrade(&self);
        dialogs::choose(&self.root, &gettext("Compare With"), Choose::File, move |path| {
            page.upgrade().into_iter().for_each(|page| page.open(path.clone()));
        });
    }

    fn open(self: Rc<Self>, path: PathBuf) {
        let (progress, name) = (Arc::new(Progress::new()), text::printable(&file_name(&path)));
        self.opening.replace(progress.clone()).cancel();
        self.comparing.cancel();
        self.other.take();
        let page = Rc::downgrade(&self);
        let cancel = button(&page, &gettext("_Cancel"), &["pill"], |page| {
            page.opening.borrow().cancel();
            page.invite();
        });
        self.say(&gettext_f("Opening {file}", &[("file", &name)]), "", Some(&cancel));

        let watched = progress.clone();
        let work = move || {
            let profile = smolder_formats::open(path, &OpenOptions::default(), &watched)?;
            Ok::<_, smolder_formats::Error>(Analysis::new(Arc::new(profile)))
        };
        jobs::spawn(work, move |result| {
            match (page.upgrade().filter(|_| !progress.is_cancelled()), result) {
                (Some(page), Ok(analysis)) => {
                    page.other.replace(Some((analysis, name)));
                    page.compare();
                }
                (Some(page), Err(error)) => {
                    page.invite();
                    let heading = gettext_f("Could Not Open {file}", &[("file", &name)]);
                    dialogs::error(&page.root, &heading, &error.to_string());
                }
                (None, _) => {}
            }
        });
    }

    fn compare(self: Rc<Self>) {
        let Some((other, name)) = self.other.borrow().clone() else { return };
        let is_swapped = self.is_swapped.get();
        self.order.set_text(&if is_swapped {
            gettext_f("From this recording to {file}", &[("file", &name)])
        } else {
            gettext_f("From {file} to this recording", &[("file", &name)])
        });
        let basis = if self.shares.is_active() { Basis::Shares } else { Basis::Absolute };
        let (view, direction, page) =
            (self.document.view(), self.document.direction(), self.clone());
        let work = move || {
            let query = view.query().carried_over(view.profile(), other.profile())?;
            let other = other.view(&query, &Cancel::new())?;
            let (before, after) = if is_swapped { (&view, &other) } else { (&other, &view) };
            let comparison = Arc::new(Comparison::new(before, after, basis)?);
            Ok((ChangeFlames::new(comparison.clone(), direction), comparison))
        };
        self.comparing.run(work, move |outcome| page.show(outcome, direction));
    }

    fn show(
        &self,
        outcome: Result<(Option<ChangeFlames>, Arc<Comparison>), Error>,
        direction: Direction,
    ) {
        self.headline.set_text("");
        self.comparison.take();
        let (flames, comparison) = match outcome {
            Ok((Some(flames), comparison)) => (flames, comparison),
            Ok(_) => {
                return self.say(
                    &gettext("Nothing Selected"),
                    &gettext("No samples match the current filters."),
                    None,
                );
            }
            Err(error) => {
                return self.say(
                    &gettext("Cannot Compare"),
                    &text::sentence(&error.to_string()),
                    None,
                );
            }
        };
        self.headline.set_text(&text::translate(&comparison.headline()));
        self.graph.set_hanging(direction == Direction::BottomUp);
        self.graph.set_flames(Rc::new(flames));
        self.table.set_rows(changes::rows(&comparison));
        self.comparison.replace(Some(comparison));
        let shown = if self.shows_table.get() { self.table.widget() } else { self.graph.widget() };
        self.body.set_child(Some(shown));
        self.direction.0.set_visible(!self.shows_table.get());
        self.controls.set_visible(true);
    }

    /// Writes SVG if the chosen name asks for it, and otherwise HTML.
    fn export(self: Rc<Self>) {
        let Some(comparison) = self.comparison.borrow().clone() else { return };
        let (title, direction, root) =
            (self.order.text().to_string(), self.document.direction(), self.root.clone());
        let destination = Choose::Destination("comparison.html");
        dialogs::choose(&self.root, &gettext("Export as HTML or SVG"), destination, move |path| {
            let work = move || {
                let (graph, file) =
                    (Graph::of_comparison(&comparison, direction, &title), File::create(&path)?);
                if path.extension().is_some_and(|it| it == "svg") {
                    write_svg(&graph, file)
                } else {
                    write_html(&graph, file)
                }
            };
            jobs::spawn(work, move |written| match written {
                Ok(()) => widgets::toast(&root, &gettext("Exported")),
                Err(error) => {
                    dialogs::error(&root, &gettext("Could Not Export"), &error.to_string())
                }
            });
        });
    }
}

impl Page for Compare {
    fn widget(&self) -> gtk::Widget {
        self.root.clone().upcast()
    }

    fn refresh(self: Rc<Self>, _: View) {
        self.document.note_shown(&self.root);
        self.compare();
    }
}

impl Drop for Compare {
    fn drop(&mut self) {
        self.opening.borrow().cancel();
    }
}

fn button(
    page: &Weak<Compare>,
    label: &str,
    classes: &[&str],
    run: fn(Rc<Compare>),
) -> gtk::Button {
    let (button, page) = (widgets::button(label, classes), page.clone());
    button.set_valign(gtk::Align::Center);
    button.connect_clicked(move |_| page.upgrade().into_iter().for_each(run));
    button
}
