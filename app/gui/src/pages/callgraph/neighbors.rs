//! The callers and callees of one function.

use std::cell::{Cell as Slot, RefCell};
use std::rc::Rc;

use gtk::prelude::*;
use smolder_analysis::{Label, View};
use smolder_model::FunctionId;
use smolder_session::Session;
use smolder_session::jobs::Latest;

use super::functions::{self, Row};
use crate::i18n::gettext;
use crate::pages::code;
use crate::widgets::Template;
use crate::widgets::table::{Column, Table};
use crate::{text, widgets};

pub struct Neighbors {
    pub root: gtk::Box,
    pub table: Rc<Table<Row>>,
    title: gtk::Label,
    subject: RefCell<Option<(View, FunctionId)>>,
    shows_callees: Slot<bool>,
    counting: Latest,
}

impl Neighbors {
    pub fn new(session: &Rc<Session>) -> Rc<Self> {
        let mut columns = vec![Column::share(gettext("Total"), |row: &Row| row.total)];
        columns.extend(functions::name_columns(session));
        let table = Table::new(&gettext("Callers and callees"), columns);
        table.keep_selection_by(|a, b| a.function == b.function);
        table.set_placeholder(&gettext("None"));
        let session = session.clone();
        table.set_menu(move |row| code::menu(&session, Label::Function(row.function)));
        let template = Template::new(include_str!("neighbors.ui"));
        template.fill("root", table.widget());

        Rc::new_cyclic(|this: &std::rc::Weak<Self>| {
            let this = this.clone();
            let switcher =
                widgets::switcher(&[gettext("Callers"), gettext("Callees")], move |index| {
                    let Some(this) = this.upgrade() else { return };
                    this.shows_callees.set(index == 1);
                    this.count();
                });
            template.fill("toolbar", &switcher);
            Self {
                root: template.get("root"),
                table,
                title: template.get("title"),
                subject: RefCell::default(),
                shows_callees: Slot::default(),
                counting: Latest::default(),
            }
        })
    }

    pub fn show(&self, view: &View, function: Option<FunctionId>) {
        let label = function.map(Label::Function);
        let whole_name = label.map(|it| text::abridged(&view.whole_name(it)));
        self.title.set_tooltip_text(whole_name.as_deref());
        let name = label.map(|it| text::abridged(&view.name(it)));
        self.title.set_text(&name.unwrap_or_else(|| gettext("No Function Selected")));
        self.subject.replace(function.map(|function| (view.clone(), function)));
        self.count();
    }

    pub fn function(&self) -> Option<FunctionId> {
        self.subject.borrow().as_ref().map(|(_, function)| *function)
    }

    fn count(&self) {
        let subject = self.subject.borrow().clone();
        let callees = self.shows_callees.get();
        let work = move || {
            let Some((view, function)) = subject else { return Vec::new() };
            let found = if callees { view.callees(function) } else { view.callers(function) };
            let row = |it: smolder_analysis::Neighbor| Row {
                function: it.function,
                total: view.share(it.weight),
                own: 0.0,
                calls: it.calls,
                is_simplified: view.query().shape.simplify,
            };
            found.into_iter().map(row).collect()
        };
        let table = self.table.clone();
        self.counting.run(work, move |rows| table.set_rows(rows));
    }
}
