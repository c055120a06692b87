//! The call tree: opening, closing and finding its rows.

use std::cell::RefCell;
use std::rc::Rc;

use smolder_analysis::NodeId;
use smolder_model::FunctionId;
use smolder_session::Session;
use smolder_session::jobs::Latest;

use super::outline::{Outline, Row, costliest};
use crate::i18n::gettext;
use crate::pages::code;
use crate::text;
use crate::widgets::table::{Cell, Column, Table};
use crate::widgets::{self, add_shortcut, menu_item};

const WEIGHT_COLUMN: u32 = 2;

pub struct Tree {
    pub table: Rc<Table<Row>>,
    outline: RefCell<Option<Outline>>,
    finding: Latest,
}

impl Tree {
    pub fn new(session: &Rc<Session>) -> Rc<Self> {
        let share = |title, of: fn(&Row) -> f64| {
            Column::new(title, 72, move |row: &Row| Cell::share(row.tree.view().share(of(row))))
        };
        let weight = |row: &Row| Cell::number(text::weight(row.node.total, row.tree.view().unit()));
        let columns = vec![
            share(gettext("Total"), |row| row.node.total),
            share(gettext("Self"), |row| row.node.self_weight),
            Column::new(gettext("Samples"), 80, move |row| weight(row).dim()).optional(),
            Column::new(gettext("Function"), 260, Row::name).expand(),
        ];
        let table = Table::new(&gettext("Call tree"), columns);
        let tree = Rc::new(Self { table, outline: RefCell::default(), finding: Latest::default() });

        let with = |run: fn(&Self, &Row)| {
            let tree = Rc::downgrade(&tree);
            move |row: &Row| {
                if let Some(tree) = tree.upgrade() {
                    run(&tree, row);
                }
            }
        };
        let toggle = with(Self::toggle);
        let opened_in = session.clone();
        tree.table.connect_activated(move |row| match row.node.label.fold() {
            Some(fold) => opened_in.change(|query| query.shape.open(fold)),
            None => toggle(row),
        });
        tree.table.connect_expander_clicked(with(Self::toggle));
        let on_key = |keys, run: fn(&Self, &Row)| {
            let table = Rc::downgrade(&tree.table);
            let run = with(run);
            let selected = move || table.upgrade().and_then(|table| table.selected());
            add_shortcut(tree.table.widget(), keys, move || {
                if let Some(row) = selected() {
                    run(&row);
                }
            });
        };
        on_key("Left", Self::close_or_leave);
        on_key("Right", Self::open_or_enter);
        on_key("asterisk|KP_Multiply", Self::open_hottest);

        let session = session.clone();
        let open_hottest = with(Self::open_hottest);
        let widget = gtk::prelude::ObjectExt::downgrade(tree.table.widget());
        tree.table.set_menu(move |row| {
            let mut menu = code::menu(&session, row.node.label);
            let start = row.clone();
            let open_hottest = open_hottest.clone();
            let stack = row.stack_text();
            let widget = widget.clone();
            menu.push(vec![
                menu_item(gettext("_Expand Hottest Path"), move || open_hottest(&start)),
                menu_item(gettext("Copy _Stack"), move || {
                    if let Some(widget) = widget.upgrade() {
                        widgets::copy(&widget, &stack);
                    }
                }),
            ]);
            menu
        });
        tree
    }

    pub fn show(&self, outline: Outline, rows: Vec<Row>, selected: NodeId) {
        self.finding.cancel();
        self.table.set_column_title(WEIGHT_COLUMN, &text::unit_title(outline.tree.view().unit()));
        self.outline.replace(Some(outline));
        self.table.set_rows(rows);
        self.table.mark(|row| row.node.id == selected);
    }

    pub fn outline(&self) -> Option<Outline> {
        self.outline.borrow().clone()
    }

    /// Goes to the place where a function costs the most.
    pub fn find(self: &Rc<Self>, function: FunctionId) {
        let Some(calls) = self.outline.borrow().as_ref().map(|it| it.tree.clone()) else { return };
        let work = move || costliest(&calls, function);
        let tree = self.clone();
        self.finding.run(work, move |found| {
            if let Some(node) = found {
                tree.edit(|outline| outline.reveal(node.id));
            }
            tree.table.mark(|row| Some(row.node.id) == found.map(|node| node.id));
            tree.table.center_selection();
        });
    }

    fn edit(&self, edit: impl FnOnce(&mut Outline)) {
        let rows = self.outline.borrow_mut().as_mut().map(|outline| {
            edit(outline);
            outline.rows()
        });
        self.table.set_rows(rows.unwrap_or_default());
    }

    fn go_to(&self, node: NodeId) {
        self.table.move_to(|row| row.node.id == node);
    }

    fn toggle(&self, row: &Row) {
        self.edit(|outline| {
            // A chain of only children opens in one go.
            let mut node = row.node.id;
            outline.set_open(node, row.branch.expanded == Some(false));
            while row.branch.expanded == Some(false)
                && let [only] = outline.tree.children(node)[..]
            {
                node = only.id;
                outline.set_open(node, true);
            }
        });
        self.go_to(row.node.id);
    }

    fn close_or_leave(&self, row: &Row) {
        match row.node.parent {
            _ if row.branch.expanded == Some(true) => self.toggle(row),
            Some(parent) if parent != NodeId::ROOT => self.go_to(parent),
            _ => {}
        }
    }

    fn open_or_enter(&self, row: &Row) {
        match row.branch.expanded {
            Some(false) => self.toggle(row),
            Some(true) => self.table.move_to(|child| child.node.parent == Some(row.node.id)),
            None => {}
        }
    }

    fn open_hottest(&self, row: &Row) {
        let mut end = row.node.id;
        self.edit(|outline| end = outline.open_hottest(end));
        self.go_to(end);
    }
}
