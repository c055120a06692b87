//! The Marks page: a summary by name, every mark, and a chart.

use std::rc::{Rc, Weak};

use gtk::glib::{self, clone};
use gtk::prelude::*;
use smolder_analysis::activity::{Frames, MarkSummary};
use smolder_analysis::{Analysis, Marks, Selection, Topic, View};
use smolder_model::{Mark, NANOS_PER_SECOND, Nanos};
use smolder_session::{CurrentAnalysis, Session};

use super::columns::{self, Columns, alarming};
use super::listing::{Listing, Question, dropdown, hint};
use crate::i18n::{N_, gettext, gettext_f, ngettext_f};
use crate::pages::code;
use crate::pages::page::{Page, PageKind};
use crate::pages::why;
use crate::timeline::activity::marks::name_tracks;
use crate::timeline::{Chart, Track};
use crate::widgets::table::{Cell, Column, Table};
use crate::{text, widgets};

pub const KIND: PageKind = PageKind {
    name: "marks",
    title: N_("Marks"),
    topic: Topic::ProcessEvents,
    uses_timeline: true,
    available: |profile| !profile.tables.marks.is_empty(),
    count: |view| Some(view.analysis().activity().marks(view.scope(), "").len()),
    build: |session| MarksPage::new(session),
};

const REFRESH_RATES: [Nanos; 6] = [60, 30, 90, 120, 144, 240];

enum Rows {
    Summary(Vec<MarkSummary>),
    Marks(Vec<u32>),
    Chart(Vec<Box<dyn Track>>),
}

struct MarksPage {
    listing: Listing,
    summary: Rc<Table<MarkSummary>>,
    marks: Rc<Table<u32>>,
    chart: Rc<Chart>,
    /// Says how many frames were late, and selects the latest.
    late: gtk::Button,
    budget: gtk::DropDown,
    worst_frame: std::cell::Cell<Option<u32>>,
}

impl MarksPage {
    fn new(session: &Rc<Session>) -> Rc<Self> {
        let summary = Table::new(&gettext("Marks by name"), summary_columns(session.current()));
        let marks = Table::new(&gettext("All marks"), mark_columns(session.current()));
        let chart = Chart::new(session);
        let late = widgets::button("", &["flat", "error"]);
        late.set_tooltip_text(Some(&gettext("Show what ran during the longest frame")));
        let page = Rc::new_cyclic(|page: &Weak<Self>| {
            let tabs = [
                (gettext("Summary"), summary.widget()),
                (gettext("All Marks"), marks.widget()),
                (gettext("Chart"), chart.widget()),
            ];
            let listing = Listing::new(session, page, &gettext("Search marks"), &tabs);
            let rates = REFRESH_RATES.map(|it| gettext_f("{rate} Hz", &[("rate", &it)]));
            let page = page.clone();
            let budget = dropdown(
                &gettext("Refresh rate that frames must keep up with"),
                &rates,
                move |index| {
                    if let Some(page) = page.upgrade() {
                        page.set_rate(REFRESH_RATES[index]);
                    }
                },
            );
            listing
                .controls
                .append(&hint(&gettext("Selecting a row filters every page to its time")));
            listing.controls.append(&late);
            listing.controls.append(&budget);
            Self { listing, summary, marks, chart, late, budget, worst_frame: None.into() }
        });
        page.show_frames(&Frames::default());
        page.connect();
        page
    }

    fn connect(self: &Rc<Self>) {
        let shown = || self.listing.session.clone();
        let session = shown();
        self.summary.connect_selected(move |row| select(&session, Marks::Named(row.name)));
        let session = shown();
        self.marks.connect_selected(move |&index| select(&session, Marks::One(index as usize)));
        let session = shown();
        self.summary.connect_activated(move |_| why::explain(&session));
        let session = shown();
        self.marks.connect_activated(move |_| why::explain(&session));
        let session = shown();
        self.summary.set_menu(move |row| {
            let longest = Some(Marks::One(row.longest as usize));
            let label = gettext("Show Only the _Longest");
            vec![vec![code::filter_item(&session, label, move |query| {
                query.selection.marks = longest
            })]]
        });
        let session = shown();
        self.marks.set_menu(move |index| {
            let named = Some(Marks::Named(mark(&session.analysis(), index).name));
            let label = gettext("Show _All of This Name");
            vec![vec![code::filter_item(&session, label, move |query| {
                query.selection.marks = named
            })]]
        });
        self.late.connect_clicked(clone!(
            #[weak(rename_to = page)]
            self,
            move |_| {
                if let Some(index) = page.worst_frame.get() {
                    select(&page.listing.session, Marks::One(index as usize));
                    why::explain(&page.listing.session);
                }
            }
        ));
    }

    fn set_rate(&self, rate: Nanos) {
        self.listing.forget();
        self.listing.session.set_frame_budget(NANOS_PER_SECOND / rate);
    }

    fn show_frames(&self, frames: &Frames) {
        let late = frames.late.len() as u64;
        let all = text::count(frames.count as f64);
        self.worst_frame.set(frames.late.first().copied());
        self.budget.set_visible(frames.count > 0);
        self.late.set_visible(late > 0);
        self.late.set_label(&ngettext_f(
            "{count} of {all} frames late",
            "{count} of {all} frames late",
            late,
            &[("all", &all)],
        ));
    }

    /// Shows which row the filter came from, and none once it is removed.
    fn mark_selected(&self) {
        let selected = self.listing.session.query().selection.marks;
        if self.summary.selected().map(|row| Marks::Named(row.name)) != selected {
            self.summary.mark(|row| Some(Marks::Named(row.name)) == selected);
        }
        self.marks.mark(|&index| Some(Marks::One(index as usize)) == selected);
    }
}

impl Page for MarksPage {
    fn widget(&self) -> gtk::Widget {
        self.listing.root.clone().upcast()
    }

    /// The marks are chosen here, so that part of the selection leaves the lists whole.
    fn refresh(self: Rc<Self>, view: View) {
        let selection = Selection { marks: None, ..view.query().selection.clone() };
        let all_time = Selection { time: None, call: None, ..selection.clone() };
        let tab = self.listing.tab();
        let page = self.clone();
        let find = move |Question { analysis, scope, words }: &Question| {
            let activity = analysis.activity();
            let marks = activity.marks(scope, words);
            let frames = activity.frames(&marks);
            let rows = match tab {
                0 => Rows::Summary(activity.mark_summaries(&marks)),
                1 => Rows::Marks(marks),
                _ => {
                    let marks = activity.marks(&analysis.scope(&all_time), words);
                    Rows::Chart(name_tracks(analysis, &marks))
                }
            };
            (rows, frames)
        };
        self.listing.load(selection, find, move |(rows, frames)| {
            page.show_frames(&frames);
            match rows {
                Rows::Summary(rows) => page.summary.set_rows(rows),
                Rows::Marks(rows) => page.marks.set_rows(rows),
                Rows::Chart(tracks) => page.chart.show(tracks),
            }
            page.mark_selected();
        });
        self.mark_selected();
    }

    fn search_entry(&self) -> Option<gtk::SearchEntry> {
        Some(self.listing.search.clone())
    }
}

fn select(session: &Session, marks: Marks) {
    session.change(|query| query.selection.marks = Some(marks));
}

fn mark<'a>(analysis: &'a Analysis, index: &u32) -> &'a Mark {
    &analysis.profile().tables.marks[*index as usize]
}

fn summary_columns(analysis: &CurrentAnalysis) -> Vec<Column<MarkSummary>> {
    let make = Columns(analysis.clone());
    let mut all = vec![
        make.text(gettext("Group"), 110, |it, row: &MarkSummary| &it.profile().strings[row.group]),
        make.text(gettext("Name"), 160, |it, row: &MarkSummary| &it.profile().strings[row.name])
            .expand(),
        columns::count(gettext("Count"), |row| row.durations.count),
        columns::alarming_count(gettext("Late"), |row| row.late),
    ];
    all.extend(columns::durations(gettext("Total"), |row: &MarkSummary| row.durations));
    all
}

fn mark_columns(analysis: &CurrentAnalysis) -> Vec<Column<u32>> {
    let make = Columns(analysis.clone());
    let shown = analysis.clone();
    let name = move |index: &u32| {
        let shown = shown.get();
        let mark = mark(&shown, index);
        let cell = Cell::text(&shown.profile().strings[mark.name]);
        let is_late = shown.activity().is_late_frame(mark);
        if is_late { Cell { tags: vec![gettext("late")], ..alarming(cell) } } else { cell }
    };
    vec![
        make.time(gettext("Time (s)"), |it, index| Some(mark(it, index).time)),
        make.duration(gettext("Duration"), |it, index| Some(mark(it, index).duration)),
        make.text(gettext("Process"), 120, |it, index| {
            it.activity().mark_process_name(mark(it, index))
        }),
        make.text(gettext("Group"), 90, |it, index| &it.profile().strings[mark(it, index).group]),
        make.text(gettext("Name"), 210, |it, index| &it.profile().strings[mark(it, index).name])
            .cell(name),
        make.text(gettext("Message"), 120, |it, index| {
            &it.profile().strings[mark(it, index).message]
        })
        .expand(),
    ]
}
