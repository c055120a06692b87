//! The Processes page: all that were alive, with their command lines, lifetimes and CPU time.

use std::rc::{Rc, Weak};

use gtk::prelude::*;
use smolder_analysis::activity::ProcessSummary;
use smolder_analysis::{Analysis, Topic, View};
use smolder_model::{Process, StringId};
use smolder_session::{CurrentAnalysis, Session};

use super::columns::{self, Columns};
use super::facts::{Fact, Pane};
use super::listing::{Listing, hint};
use crate::i18n::{N_, gettext};
use crate::pages::page::{Page, PageKind};
use crate::widgets::table::{Column, Table};
use crate::{text, widgets};

pub const KIND: PageKind = PageKind {
    name: "processes",
    title: N_("Processes"),
    topic: Topic::ProcessEvents,
    uses_timeline: true,
    available: |profile| profile.processes.iter().any(|process| process.name != StringId::EMPTY),
    count: |view| Some(view.analysis().activity().processes(view.scope(), "").len()),
    build: |session| Processes::new(session),
};

struct Processes {
    listing: Listing,
    table: Rc<Table<ProcessSummary>>,
}

impl Processes {
    fn new(session: &Rc<Session>) -> Rc<Self> {
        let table = Table::new(&gettext("Processes"), columns(session.current()));
        let details = Pane::new(&gettext("Process details"), &gettext("No process is selected"));
        let panes = widgets::split(gtk::Orientation::Horizontal, table.widget(), &details.0, 0.72);
        table.keep_selection_by(|a, b| a.process == b.process);
        let current = session.current().clone();
        table.connect_selected(move |row| details.show(&facts(&current.get(), row)));
        let shown = session.clone();
        table.connect_activated(move |row| {
            shown.change(|query| {
                query.selection.processes = Some(vec![row.process]);
                query.selection.threads = None;
            });
        });
        Rc::new_cyclic(|page: &Weak<Self>| {
            let listing = Listing::new(
                session,
                page,
                &gettext("Search processes"),
                &[(String::new(), panes.upcast_ref())],
            );
            listing
                .controls
                .append(&hint(&gettext("Double-click a row to show only it on every page")));
            Self { listing, table }
        })
    }
}

impl Page for Processes {
    fn widget(&self) -> gtk::Widget {
        self.listing.root.clone().upcast()
    }

    fn refresh(self: Rc<Self>, view: View) {
        let table = self.table.clone();
        self.listing.load(
            view.query().selection.clone(),
            |asked| asked.analysis.activity().process_summaries(&asked.scope, &asked.words),
            move |rows| table.set_rows(rows),
        );
    }

    fn search_entry(&self) -> Option<gtk::SearchEntry> {
        Some(self.listing.search.clone())
    }
}

fn process<'a>(analysis: &'a Analysis, row: &ProcessSummary) -> &'a Process {
    &analysis.profile().processes[row.process]
}

fn columns(analysis: &CurrentAnalysis) -> Vec<Column<ProcessSummary>> {
    let make = Columns(analysis.clone());
    vec![
        make.text(gettext("Name"), 140, |it, row| &it.profile().strings[process(it, row).name]),
        make.id(gettext("PID"), |it, row| process(it, row).pid),
        make.duration(gettext("CPU Time"), |_, row| row.cpu_time.filter(|&time| time > 0)),
        columns::count(gettext("Threads"), |row| row.threads),
        make.time(gettext("Start (s)"), |it, row| {
            process(it, row).start.filter(|&time| time >= it.profile().start)
        }),
        make.time(gettext("End (s)"), |it, row| process(it, row).end),
        make.text(gettext("Command Line"), 100, |it, row| {
            &it.profile().strings[process(it, row).command_line]
        })
        .expand(),
    ]
}

fn facts(analysis: &Analysis, row: &ProcessSummary) -> Vec<Fact> {
    let profile = analysis.profile();
    let process = process(analysis, row);
    let started = process.start.filter(|&time| time >= profile.start);
    let parent =
        analysis.activity().describe_pid(process.parent_pid, started.unwrap_or(profile.start));
    let moment =
        |time: Option<_>, otherwise| time.map_or(otherwise, |time| text::moment(profile, time));
    let lifetime =
        started.zip(process.end).map(|(start, end)| text::duration(end.saturating_sub(start)));
    vec![
        (gettext("Command"), profile.strings[process.command_line].into()),
        (gettext("Parent"), parent),
        (gettext("Cgroup"), profile.strings[process.cgroup].into()),
        (gettext("Started"), moment(started, gettext("Before the recording"))),
        (gettext("Ended"), moment(process.end, gettext("After the recording"))),
        (gettext("Lifetime"), lifetime.unwrap_or_default()),
        (gettext("CPU Time"), row.cpu_time.map(text::duration).unwrap_or_default()),
    ]
}
