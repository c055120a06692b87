//! The Processes page: all that were alive, as a tree on the time axis or as a list.

use std::collections::HashSet;
use std::rc::{Rc, Weak};

use gtk::prelude::*;
use smolder_analysis::activity::{ProcessNode, ProcessSummary};
use smolder_analysis::{Analysis, Topic, View};
use smolder_model::{Process, ProcessId, StringId};
use smolder_session::{CurrentAnalysis, Session};

use super::columns::{self, Columns};
use super::facts::{Fact, Pane};
use super::listing::{Listing, Question, hint};
use super::process_tree::{self, ProcessTree};
use crate::i18n::{N_, gettext};
use crate::pages::page::{Page, PageKind};
use crate::text;
use crate::widgets::table::{Column, Table};
use crate::widgets::{Menu, menu_item};

pub const KIND: PageKind = PageKind {
    name: "processes",
    title: N_("Processes"),
    topic: Topic::ProcessEvents,
    uses_timeline: true,
    available: |profile| profile.processes.iter().any(|process| process.name != StringId::EMPTY),
    count: |view| {
        let activity = view.analysis().activity();
        let pids = activity
            .processes(view.scope(), "")
            .into_iter()
            .map(|id| view.profile().processes[id].pid);
        Some(HashSet::<i32>::from_iter(pids).len())
    },
    build: |session| Processes::new(session),
};

const TREE_TAB: usize = 0;

enum Rows {
    Tree(Vec<process_tree::Row>),
    List(Vec<ProcessSummary>),
}

struct Processes {
    listing: Listing,
    tree: Rc<ProcessTree>,
    list: Rc<Table<ProcessSummary>>,
}

impl Processes {
    fn new(session: &Rc<Session>) -> Rc<Self> {
        let tree = ProcessTree::new(session);
        let tree_details = Pane::new(&gettext("Process details"), "");
        let tree_panes = tree_details.below(tree.table.widget());
        let current = session.current().clone();
        tree.table.connect_selected(move |row| {
            tree_details.show(&facts(&current.get(), row.node.images[0], &row.summary));
        });
        let shown = session.clone();
        tree.table.connect_activated(move |row| show_only(&shown, row.node.images.clone()));
        let shown = session.clone();
        tree.table.set_menu(move |row| menu(&shown, &row.node));

        let list = Table::new(&gettext("Processes"), columns(session.current()));
        let list_details = Pane::new(&gettext("Process details"), "");
        let list_panes = list_details.below(list.widget());
        list.keep_selection_by(|a, b| a.process == b.process);
        let current = session.current().clone();
        list.connect_selected(move |row| {
            list_details.show(&facts(&current.get(), row.process, row))
        });
        let shown = session.clone();
        list.connect_activated(move |row| show_only(&shown, vec![row.process]));

        Rc::new_cyclic(|page: &Weak<Self>| {
            let tabs = [
                (gettext("Tree"), tree_panes.upcast_ref()),
                (gettext("List"), list_panes.upcast_ref()),
            ];
            let listing = Listing::new(session, page, &gettext("Search processes"), &tabs);
            listing
                .controls
                .append(&hint(&gettext("Double-click a row to show only it on every page")));
            Self { listing, tree, list }
        })
    }
}

impl Page for Processes {
    fn widget(&self) -> gtk::Widget {
        self.listing.root.clone().upcast()
    }

    fn refresh(self: Rc<Self>, view: View) {
        let tab = self.listing.tab();
        let find = move |asked: &Question| match tab {
            TREE_TAB => Rows::Tree(process_tree::rows(asked)),
            _ => {
                Rows::List(asked.analysis.activity().process_summaries(&asked.scope, &asked.words))
            }
        };
        let page = self.clone();
        self.listing.load(view.query().selection.clone(), find, move |rows| match rows {
            Rows::Tree(rows) => page.tree.show(rows),
            Rows::List(rows) => page.list.set_rows(rows),
        });
    }

    fn search_entry(&self) -> Option<gtk::SearchEntry> {
        Some(self.listing.search.clone())
    }
}

fn show_only(session: &Session, processes: Vec<ProcessId>) {
    session.change(|query| {
        query.selection.processes = Some(processes);
        query.selection.threads = None;
    });
}

fn menu(session: &Rc<Session>, node: &ProcessNode) -> Menu {
    let shown = session.clone();
    let process = node.process();
    let with_descendants = menu_item(gettext("Show It with Its _Descendants"), move || {
        show_only(&shown, shown.analysis().activity().with_descendants(process));
    });
    let shown = session.clone();
    let life = node.life.clone();
    let zoom = menu_item(gettext("_Zoom to Its Lifetime"), move || shown.zoom_to(life.clone()));
    vec![vec![with_descendants, zoom]]
}

fn process<'a>(analysis: &'a Analysis, row: &ProcessSummary) -> &'a Process {
    &analysis.profile().processes[row.process]
}

fn columns(analysis: &CurrentAnalysis) -> Vec<Column<ProcessSummary>> {
    let make = Columns(analysis.clone());
    vec![
        make.text(gettext("Name"), 140, |it, row| it.process_name(row.process)),
        make.id(gettext("PID"), |it, row| process(it, row).pid),
        make.duration(gettext("CPU Time"), |_, row| row.cpu_time.filter(|&time| time > 0)),
        columns::count(gettext("Threads"), |row: &ProcessSummary| row.threads).optional(),
        make.time(gettext("Start (s)"), |it, row| {
            process(it, row).start.filter(|&time| time >= it.profile().start)
        })
        .optional(),
        make.time(gettext("End (s)"), |it, row| process(it, row).end).optional(),
        make.text(gettext("Command Line"), 100, |it, row| {
            &it.profile().strings[process(it, row).command_line]
        })
        .expand(),
    ]
}

/// `first` is the earliest of the programs that the row stands for.
fn facts(analysis: &Analysis, first: ProcessId, row: &ProcessSummary) -> Vec<Fact> {
    let profile = analysis.profile();
    let process = process(analysis, row);
    let started = profile.processes[first].start.filter(|&time| time >= profile.start);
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
