//! The Samples page: every selected sample, and the stack of one.

use std::rc::Rc;
use std::sync::Arc;

use gtk::prelude::*;
use smolder_analysis::{Label, SampleList, StackFrame, Topic, View};
use smolder_model::{Sample, UNKNOWN_CPU};
use smolder_session::Session;
use smolder_session::jobs::Latest;

use super::code::{self, OrEmpty};
use crate::i18n::{N_, gettext};
use crate::pages::page::{Page, PageKind};
use crate::widgets::table::{Cell, Column, Table};
use crate::{text, widgets};

pub const KIND: PageKind = PageKind {
    name: "samples",
    title: N_("Samples"),
    topic: Topic::Costs,
    uses_timeline: true,
    available: |_| true,
    count: |_| None,
    build: |session| Samples::new(session),
};

const WEIGHT_COLUMN: u32 = 3;

#[derive(Clone)]
struct Row(Arc<(View, SampleList)>, usize);

impl Row {
    fn view(&self) -> &View {
        &self.0.0
    }

    fn sample(&self) -> Sample {
        self.0.1.get(self.1).sample
    }

    fn is_same(&self, other: &Self) -> bool {
        let sample = self.sample();
        let other = other.sample();
        sample.time == other.time && sample.thread == other.thread
    }

    /// The running function first.
    fn frames(&self) -> Vec<StackFrame> {
        self.view().frames(self.sample().stack).into_iter().rev().collect()
    }
}

struct Samples {
    root: OrEmpty,
    table: Rc<Table<Row>>,
    stack: Rc<Table<StackFrame>>,
    listing: Latest,
}

impl Samples {
    fn new(session: &Rc<Session>) -> Rc<Self> {
        let table = Table::new(&gettext("Samples"), columns());
        let stack = stack_table(session);
        let shown = stack.clone();
        table.connect_selected(move |row| shown.set_rows(row.frames()));
        let widget = stack.widget().clone();
        table.set_menu(move |row| {
            let profile = row.view().profile();
            let line =
                |frame: &StackFrame| format!("{}\n", profile.function_name(frame.frame.function));
            let stack = row.frames().iter().map(line).collect::<String>();
            let widget = widget.clone();
            let copy = move || widgets::copy(&widget, &stack);
            vec![vec![widgets::menu_item(gettext("Copy _Stack"), copy)]]
        });
        let panes =
            widgets::split(gtk::Orientation::Horizontal, table.widget(), stack.widget(), 0.6);
        Rc::new(Self { root: OrEmpty::new(&panes), table, stack, listing: Latest::default() })
    }
}

impl Page for Samples {
    fn widget(&self) -> gtk::Widget {
        self.root.root.clone().upcast()
    }

    fn refresh(self: Rc<Self>, view: View) {
        let work = move || {
            let list = Arc::new((view.clone(), view.samples()));
            ((0..list.1.len()).map(|index| Row(list.clone(), index)).collect::<Vec<_>>(), view)
        };
        let page = self.clone();
        self.listing.run(work, move |(rows, view)| {
            page.root.follow(&view);
            page.table.set_column_title(WEIGHT_COLUMN, &text::unit_title(view.unit()));
            let kept =
                page.table.selected().and_then(|old| rows.iter().find(|row| row.is_same(&old)));
            let selected = kept.or(rows.first()).cloned();
            page.stack.set_rows(selected.as_ref().map(Row::frames).unwrap_or_default());
            page.table.set_rows(rows);
            let position = selected.map(|row| row.1);
            page.table.mark(|row| Some(row.1) == position);
        });
    }
}

fn columns() -> Vec<Column<Row>> {
    let time = |row: &Row| text::fixed(row.view().profile().seconds(row.sample().time), 6);
    let thread = |row: &Row| Cell::text(row.view().name(Label::Thread(row.sample().thread)));
    let cpu = |row: &Row| match row.sample().cpu {
        UNKNOWN_CPU => Cell::default(),
        cpu => Cell::number(cpu.to_string()).dim(),
    };
    let weight = |row: &Row| Cell::number(text::weight(row.sample().weight, row.view().unit()));
    let leaf = |row: &Row| {
        let view = row.view();
        let cell = |it: &StackFrame| {
            code::shaped_cell(view.profile(), it.frame.function, view.query().shape.simplify)
        };
        row.frames().first().map(cell).unwrap_or_default()
    };
    vec![
        Column::new(gettext("Time (s)"), 90, move |row| Cell::number(time(row)))
            .sort_by(|a, b| a.1.cmp(&b.1)),
        Column::new(gettext("Thread"), 110, thread)
            .sort_by(|a, b| a.sample().thread.cmp(&b.sample().thread))
            .optional(),
        Column::new(gettext("CPU"), 44, cpu)
            .sort_by(|a, b| a.sample().cpu.cmp(&b.sample().cpu))
            .optional(),
        Column::new(gettext("Samples"), 76, weight)
            .sort_by_number(|row| row.sample().weight)
            .optional(),
        Column::new(gettext("Function"), 200, leaf).expand(),
    ]
}

fn stack_table(session: &Rc<Session>) -> Rc<Table<StackFrame>> {
    let current = session.current().clone();
    let cell = move |frame: &StackFrame| {
        let profile = current.get().profile().clone();
        let mut cell = code::shaped_cell(&profile, frame.frame.function, false);
        if frame.frame.line > 0 {
            let file = profile.strings[frame.frame.file].rsplit('/').next().unwrap_or_default();
            cell.tags = vec![format!("{file}:{}", frame.frame.line)];
        }
        cell.tags.splice(0..0, frame.inlined.then(|| gettext("inlined")));
        cell
    };
    let table =
        Table::new(&gettext("Stack"), vec![Column::new(gettext("Stack"), 160, cell).expand()]);
    table.set_placeholder(&gettext("No stack"));
    let shown = session.clone();
    table.connect_selected(move |frame| shown.highlight(Some(frame.frame.function)));
    let shown = session.clone();
    table.set_menu(move |frame| code::menu(&shown, Label::Function(frame.frame.function)));
    table
}
