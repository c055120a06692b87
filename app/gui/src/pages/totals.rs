//! The Totals page: the selection summed by library, category, process, thread or cgroup.

use std::rc::{Rc, Weak};

use gtk::prelude::*;
use smolder_analysis::{Code, Label, Query, Shape, Split, Topic, Total, View};
use smolder_model::{LibraryId, StringId};
use smolder_session::Session;
use smolder_session::jobs::Latest;

use super::code::{self, OrEmpty};
use crate::i18n::{N_, gettext};
use crate::pages::page::{Page, PageKind};
use crate::widgets::table::{Cell, Column, Table};
use crate::{text, widgets};

pub const KIND: PageKind = PageKind {
    name: "totals",
    title: N_("Totals"),
    topic: Topic::Costs,
    uses_timeline: true,
    available: |_| true,
    count: |_| None,
    build: |session| Totals::new(session),
};

struct Grouping {
    title: &'static str,
    sum: fn(&View) -> Vec<Row>,
}

const GROUPINGS: [Grouping; 5] = [
    Grouping { title: N_("Libraries"), sum: libraries },
    Grouping { title: N_("Categories"), sum: categories },
    Grouping { title: N_("Processes"), sum: processes },
    Grouping { title: N_("Threads"), sum: threads },
    Grouping { title: N_("Cgroups"), sum: cgroups },
];
/// The groupings before this divide stacks, so that their self and total differ.
const FIRST_TASK_GROUPING: usize = 2;
const TOTAL_COLUMN: u32 = 0;
const WEIGHT_COLUMN: u32 = 2;

#[derive(Clone)]
struct Row {
    name: Cell,
    detail: String,
    subject: Option<Subject>,
    total: f64,
    own: f64,
    amount: String,
}

/// What activating a row filters by.
#[derive(Clone, Copy)]
enum Subject {
    Library(LibraryId),
    Task(Label),
    Cgroup(StringId),
}

struct Totals {
    root: OrEmpty,
    session: Rc<Session>,
    table: Rc<Table<Row>>,
    grouping: std::cell::Cell<usize>,
    summing: Latest,
}

impl Totals {
    fn new(session: &Rc<Session>) -> Rc<Self> {
        let columns = vec![
            Column::share(gettext("Total"), |row: &Row| row.total).width(88),
            Column::share(gettext("Self"), |row: &Row| row.own).width(88),
            Column::new(gettext("Samples"), 90, |row: &Row| Cell::number(&row.amount).dim())
                .optional(),
            Column::new(gettext("Name"), 200, |row: &Row| row.name.clone())
                .sort_by(|a, b| a.name.text.cmp(&b.name.text))
                .expand(),
            Column::new(gettext("Details"), 280, |row: &Row| Cell::text(&row.detail).dim())
                .expand()
                .optional(),
        ];
        let table = Table::new(&gettext("Totals"), columns);
        table.keep_selection_by(|a, b| {
            a.name.text == b.name.text && a.name.tags == b.name.tags && a.detail == b.detail
        });
        let shown = session.clone();
        table.connect_activated(move |row| {
            if let Some(it) = row.subject {
                it.show_only(&shown);
            }
        });
        let shown = session.clone();
        table.set_menu(move |row| row.subject.map(|it| it.menu(&shown)).unwrap_or_default());
        Rc::new_cyclic(|page: &Weak<Self>| {
            let page = page.clone();
            let titles = GROUPINGS.map(|grouping| gettext(grouping.title));
            let switcher = widgets::switcher(&titles, move |index| {
                let Some(page) = page.upgrade() else { return };
                page.grouping.set(index);
                page.clone().refresh(page.session.view());
            });
            let content = widgets::column(0, &[&widgets::toolbar(&[&switcher]), table.widget()]);
            let (grouping, summing) = Default::default();
            Self {
                root: OrEmpty::new(&content),
                session: session.clone(),
                table,
                grouping,
                summing,
            }
        })
    }
}

impl Page for Totals {
    fn widget(&self) -> gtk::Widget {
        self.root.root.clone().upcast()
    }

    fn refresh(self: Rc<Self>, view: View) {
        let grouping = self.grouping.get();
        let page = self.clone();
        self.summing.run(
            move || ((GROUPINGS[grouping].sum)(&view), view),
            move |(rows, view)| {
                page.root.follow(&view);
                page.table.set_column_visible(TOTAL_COLUMN, grouping < FIRST_TASK_GROUPING);
                page.table.set_column_title(WEIGHT_COLUMN, &text::unit_title(view.unit()));
                page.table.set_rows(rows);
            },
        );
    }
}

impl Subject {
    fn show_only(self, session: &Session) {
        match self {
            Self::Library(id) => {
                session.change(|query| code::add_once(&mut query.shape.focus, Code::Library(id)));
            }
            Self::Task(label) => {
                let shape = Shape { threads: Split::ById, ..session.query().shape };
                session.select_task(label, &shape);
            }
            Self::Cgroup(path) => {
                let profile = session.profile();
                let processes = profile.processes.entries();
                let inside = processes.filter(|(_, row)| row.cgroup == path).map(|(id, _)| id);
                session.change(|query| query.selection.processes = Some(inside.collect()));
            }
        }
    }

    fn menu(self, session: &Rc<Session>) -> widgets::Menu {
        let shown = session.clone();
        let mut items =
            vec![widgets::menu_item(gettext("Show _Only This"), move || self.show_only(&shown))];
        if let Self::Library(id) = self {
            let hide =
                move |query: &mut Query| code::add_once(&mut query.shape.hide, Code::Library(id));
            items.push(code::filter_item(session, gettext("Hide _Library"), hide));
        }
        vec![items]
    }
}

/// `describe` gives a key's name, its details and what it filters by.
fn rows<K: Copy>(
    view: &View,
    totals: Vec<Total<K>>,
    describe: impl Fn(K) -> (Cell, String, Option<Subject>),
) -> Vec<Row> {
    let row = |it: Total<K>| {
        let (name, detail, subject) = describe(it.key);
        let name = if name.text.is_empty() { Cell::text(gettext("Unknown")).dim() } else { name };
        let total = view.share(it.total);
        let own = view.share(it.self_weight);
        Row { name, detail, subject, total, own, amount: text::weight(it.self_weight, view.unit()) }
    };
    totals.into_iter().map(row).collect()
}

fn libraries(view: &View) -> Vec<Row> {
    let profile = view.profile();
    rows(view, view.libraries(), |id| {
        let library = id.map(|id| profile.libraries[id]).unwrap_or_default();
        let [name, path] = [library.name, library.path].map(|text| &profile.strings[text]);
        (Cell::text(name), path.into(), id.map(Subject::Library))
    })
}

fn categories(view: &View) -> Vec<Row> {
    rows(view, view.categories(), |id| {
        let swatch = Some(code::category_color(view.analysis(), id));
        (
            Cell { swatch, ..Cell::text(code::category_name(view.analysis(), id)) },
            String::new(),
            None,
        )
    })
}

fn processes(view: &View) -> Vec<Row> {
    let by_id = view.query().shape.processes == Split::ById;
    rows(view, view.processes(if by_id { Split::ById } else { Split::ByName }), |id| {
        let label = Label::Process(id);
        let profile = view.profile();
        let command = &profile.strings[profile.processes[id].command_line];
        (Cell::text(view.name(label)), command.into(), Some(Subject::Task(label)))
    })
}

fn threads(view: &View) -> Vec<Row> {
    let profile = view.profile();
    rows(view, view.threads(), |id| {
        let thread = profile.threads[id];
        let process = profile.process_of(id);
        let process_name = view.analysis().process_name(thread.process);
        let has_own_name = ![StringId::EMPTY, process.name].contains(&thread.name);
        let name = if has_own_name { &profile.strings[thread.name] } else { process_name };
        let name = Cell { tags: vec![thread.tid.to_string()], ..Cell::text(name) };
        let owner = format!("{process_name} ({})", process.pid);
        (name, owner, Some(Subject::Task(Label::Thread(id))))
    })
}

fn cgroups(view: &View) -> Vec<Row> {
    rows(view, view.cgroups(), |id| {
        let path = &view.profile().strings[id];
        let name = path.rsplit('/').next().filter(|name| !name.is_empty()).unwrap_or(path);
        (Cell::text(name), path.into(), Some(Subject::Cgroup(id)))
    })
}
