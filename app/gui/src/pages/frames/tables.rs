//! The tables of slow frames, and of their extra work.

use std::rc::Rc;

use smolder_analysis::{Analysis, ExtraWork, FrameKind, FrameTime, Label, Reason, SlowCause};
use smolder_session::Session;

use crate::i18n::gettext;
use crate::pages::activity::columns::{self, Columns, alarming};
use crate::pages::code;
use crate::widgets::table::{Cell, Column, Table};

#[derive(Clone, PartialEq)]
pub struct SlowRow {
    pub time: FrameTime,
    pub cause: SlowCause,
}

pub fn process_name<'a>(analysis: &'a Analysis, row: &FrameTime) -> &'a str {
    let process = analysis.activity().process_at(row.pid, row.span.end);
    process.map_or("", |process| analysis.process_name(process))
}

pub fn slow(session: &Rc<Session>) -> Rc<Table<SlowRow>> {
    let make = Columns(session.current().clone());
    let kind = |row: &SlowRow| {
        alarming(Cell::text(match row.time.kind {
            FrameKind::Frame => gettext("Late frame"),
            FrameKind::Stall => gettext("Stall"),
        }))
    };
    let current = session.current().clone();
    let cause = move |row: &SlowRow| {
        let waited = row.cause.reason.filter(|&reason| reason != Reason::Running);
        let waited = waited.map(|reason| gettext(reason.name()));
        match row.cause.function {
            Some(function) => Cell {
                tags: Vec::from_iter(waited),
                ..code::cell(current.get().profile(), function)
            },
            None => Cell::text(waited.unwrap_or_default()).dim(),
        }
    };
    let columns = vec![
        make.time(gettext("Time (s)"), |_, row: &SlowRow| Some(row.time.span.start)),
        make.duration(gettext("Duration"), |_, row: &SlowRow| Some(row.time.length())),
        Column::new(gettext("Kind"), 84, kind),
        Column::new(gettext("Cause"), 160, cause).expand(),
    ];
    let table = Table::new(&gettext("Late frames and stalls"), columns);
    table.set_placeholder(&gettext("Every frame was on time"));
    table
}

pub fn extra_work(session: &Rc<Session>) -> Rc<Table<ExtraWork>> {
    let make = Columns(session.current().clone());
    let current = session.current().clone();
    let function = move |row: &ExtraWork| code::cell(current.get().profile(), row.function);
    let columns = vec![
        Column::new(gettext("Function"), 160, function).expand(),
        columns::count(gettext("Found In"), |row: &ExtraWork| row.count),
        make.duration(gettext("Each"), |_, row: &ExtraWork| Some(row.slow)),
        make.duration(gettext("Normally"), |_, row: &ExtraWork| {
            Some(row.normal).filter(|&it| it > 0)
        }),
    ];
    let table = Table::new(&gettext("Extra work of slow frames"), columns);
    table.set_placeholder(&gettext("No samples show a difference"));
    let session = session.clone();
    table.set_menu(move |row| code::menu(&session, Label::Function(row.function)));
    table
}
