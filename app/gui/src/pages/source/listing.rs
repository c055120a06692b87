//! The rows of the Source page: a function's lines or its instructions, with their costs.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use smolder_analysis::{Cancel, Code, Sentence, View};
use smolder_export::listing::{PathMapping, Sources, routines};
use smolder_import::OpenOptions;

use crate::i18n::gettext;
use crate::widgets::colors;
use crate::widgets::table::{Cell, Column, Table};

#[derive(Clone, Default)]
pub struct Row {
    /// Shares of the view's total.
    pub total: f64,
    own: f64,
    line: String,
    text: Cell,
}

impl Row {
    /// Starts a file or a function.
    fn heading(text: &str) -> Self {
        Self { text: Cell { color: Some(colors::BLUE), ..Cell::text(text) }, ..Self::default() }
    }

    fn code(view: &View, total: f64, own: f64, text: String) -> Self {
        let text = Cell { monospace: true, dim: total == 0.0, ..Cell::text(text) };
        Self { total: view.share(total), own: view.share(own), text, ..Self::default() }
    }
}

#[derive(Default)]
pub struct Listing {
    pub rows: Vec<Row>,
    pub warning: Option<Sentence>,
    /// The file that the warning says was not found.
    pub missing: Option<PathBuf>,
}

pub fn table() -> Rc<Table<Row>> {
    let share = |share: f64| if share == 0.0 { Cell::default() } else { Cell::share(share) };
    let columns = vec![
        Column::new(gettext("Total"), 72, move |row: &Row| share(row.total)),
        Column::new(gettext("Self"), 72, move |row: &Row| share(row.own)),
        Column::new(gettext("Line"), 56, |row: &Row| Cell::number(&row.line).dim()),
        Column::new(gettext("Code"), 100, |row: &Row| row.text.clone()).expand(),
    ];
    Table::new(&gettext("Source"), columns)
}

pub fn lines(view: &View, code: &Code, mappings: &[PathMapping]) -> Listing {
    let files = Sources::new(view.profile(), mappings).listings(view, code, &Cancel::new());
    let mut listing = Listing::default();
    for source in files.unwrap_or_default() {
        let is_found = source.file.is_found();
        listing.rows.push(Row::heading(&source.file.path.to_string_lossy()));
        let mut previous = None;
        for row in source.rows {
            if previous.replace(row.number).is_some_and(|it| it + 1 != row.number) && is_found {
                listing.rows.push(Row { line: "⋮".into(), ..Row::default() });
            }
            let line = row.number.to_string();
            listing
                .rows
                .push(Row { line, ..Row::code(view, row.total, row.self_weight, row.text) });
        }
        if listing.warning.is_none() {
            listing.warning = source.file.warning;
            listing.missing = (!is_found).then_some(source.file.path);
        }
    }
    listing
}

pub fn instructions(view: &View, code: &Code) -> Listing {
    let mut listing = Listing::default();
    for routine in routines(view, code, &OpenOptions::default(), &Cancel::new()).unwrap_or_default()
    {
        listing.rows.push(Row::heading(view.profile().function_name(routine.function)));
        let mut previous = (String::new(), 0);
        for row in routine.rows {
            let text = format!("{:x}  {}", row.address, row.text);
            let mut shown = Row::code(view, row.total, row.self_weight, text);
            let (file, line) = std::mem::replace(&mut previous, (row.file.clone(), row.line));
            if row.line != 0 && (&file, line) != (&row.file, row.line) {
                shown.line = row.line.to_string();
                let name = Path::new(&row.file).file_name().filter(|_| file != row.file);
                shown.text.tags.extend(name.map(|name| name.to_string_lossy().into()));
            }
            listing.rows.push(shown);
        }
        listing.warning = listing.warning.or(routine.warning);
    }
    listing
}
