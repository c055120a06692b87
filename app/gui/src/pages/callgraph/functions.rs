//! The flat list of functions.

use std::rc::Rc;

use smolder_analysis::{Label, View};
use smolder_model::FunctionId;
use smolder_session::Session;

use crate::i18n::gettext;
use crate::pages::code;
use crate::pages::search::Found;
use crate::text;
use crate::widgets::table::{Cell, Column, Table};

#[derive(Clone, Copy)]
pub struct Row {
    pub function: FunctionId,
    /// Shares of the view's total.
    pub total: f64,
    pub own: f64,
    pub calls: Option<u64>,
    pub is_simplified: bool,
}

pub fn table(session: &Rc<Session>) -> Rc<Table<Row>> {
    let mut columns = vec![
        Column::share(gettext("Total"), |row: &Row| row.total),
        Column::share(gettext("Self"), |row: &Row| row.own),
    ];
    columns.extend(name_columns(session));
    let table = Table::new(&gettext("Functions"), columns);
    let session = session.clone();
    table.set_placeholder(&gettext("No function matches"));
    table.set_menu(move |row| code::menu(&session, Label::Function(row.function)));
    table
}

/// The function, after the number of its calls where the recording counts them.
pub fn name_columns(session: &Session) -> Vec<Column<Row>> {
    let calls = |row: &Row| row.calls.map(|calls| text::count(calls as f64)).unwrap_or_default();
    let calls = Column::new(gettext("Calls"), 84, move |row| Cell::number(calls(row)))
        .sort_by_number(|row| row.calls.unwrap_or(0) as f64);
    let shown = session.current().clone();
    let sorted = session.current().clone();
    let cell =
        move |row: &Row| code::shaped_cell(shown.get().profile(), row.function, row.is_simplified);
    let by_name = move |a: &Row, b: &Row| {
        let analysis = sorted.get();
        let profile = analysis.profile();
        profile.function_name(a.function).cmp(profile.function_name(b.function))
    };
    let name = Column::new(gettext("Function"), 100, cell).sort_by(by_name).expand();
    // Only imported files count calls, and those do not grow.
    if session.profile().call_counts.is_empty() { vec![name] } else { vec![calls, name] }
}

pub fn rows(view: &View, found: &Found) -> Vec<Row> {
    let matches = found.as_ref().and_then(|found| found.as_ref().ok());
    let functions = view.functions().into_iter();
    let wanted = functions.filter(|it| matches.is_none_or(|matches| matches.contains(it.function)));
    let rows = wanted.map(|it| Row {
        function: it.function,
        total: view.share(it.total),
        own: view.share(it.self_weight),
        calls: it.calls,
        is_simplified: view.query().shape.simplify,
    });
    rows.collect()
}
