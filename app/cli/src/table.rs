//! Text in aligned columns.

use std::io::{self, Write};

use smolder_analysis::text;
use unicode_width::UnicodeWidthStr;

use crate::terminal::{self, Style};

const TERMINAL_ROWS: usize = 40;
const GAP: &str = "  ";
/// On a terminal, text that is not in the last column is cut to this.
const INNER_TEXT_WIDTH: usize = 28;
const NARROWEST_LAST_COLUMN: usize = 24;
/// One enormous cell does not widen every other row to match.
const WIDEST_PADDING: usize = 200;
const BAR_WIDTH: usize = 10;

/// A column and its heading.
#[derive(Clone, Copy)]
pub enum Column<'a> {
    Number(&'a str),
    Text(&'a str),
}

/// Put the longest text last: on a terminal it gets whatever width is left.
pub struct Table {
    is_number: Vec<bool>,
    /// The headings first.
    rows: Vec<Vec<String>>,
    left_out: usize,
    /// The width to fit into.
    screen: Option<usize>,
}

impl Table {
    pub fn new(columns: &[Column]) -> Self {
        let is_number = columns.iter().map(|column| matches!(column, Column::Number(_))).collect();
        let headings = columns.iter().map(|(Column::Number(it) | Column::Text(it))| it.to_string());
        Self { is_number, rows: vec![headings.collect()], left_out: 0, screen: terminal::width() }
    }

    /// Cells may hold untrusted names.
    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().map(|cell| terminal::safe(&cell).into_owned()).collect());
    }

    /// Adds a row for each of the first `limit` items, and notes how many more there are.
    pub fn rows<T, R: IntoIterator<Item = String>>(
        mut self,
        items: impl IntoIterator<Item = T>,
        limit: usize,
        mut cells: impl FnMut(T) -> R,
    ) -> Self {
        let mut items = items.into_iter();
        for item in items.by_ref().take(limit) {
            self.row(cells(item));
        }
        self.left_out += items.count();
        self
    }

    /// For text that is of no use once shortened, such as a command.
    pub fn uncut(self) -> Self {
        Self { screen: None, ..self }
    }

    /// Leaves out the columns in which every cell is empty, and writes nothing without rows.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let widths = self.widths();
        let Some(last) = widths.iter().rposition(|&width| width > 0) else { return Ok(()) };
        for (number, row) in self.rows.iter().enumerate() {
            let mut line = String::new();
            for (column, cell) in row.iter().enumerate().filter(|(column, _)| widths[*column] > 0) {
                let cell = terminal::shorten(cell, widths[column]);
                let is_padded = column != last || self.is_number[column];
                let room = if is_padded { widths[column].min(WIDEST_PADDING) } else { 0 };
                let padding = " ".repeat(room.saturating_sub(cell.width()));
                line.extend(if self.is_number[column] {
                    [&*padding, &*cell, GAP]
                } else {
                    [&*cell, &*padding, GAP]
                });
            }
            let style = if number == 0 { Style::Bold } else { Style::Plain };
            writeln!(out, "{}", style.paint(line.trim_end()))?;
        }
        if self.left_out > 0 {
            let note =
                format!("… and {} more (--limit 0 shows all)", text::count(self.left_out as f64));
            writeln!(out, "{}", Style::Dim.paint(&note))?;
        }
        Ok(())
    }

    fn widths(&self) -> Vec<usize> {
        let width = |column: usize| {
            let length = |row: &Vec<String>| row.get(column).map_or(0, |cell| cell.width());
            let widest = self.rows[1..].iter().map(length).max().unwrap_or(0);
            if widest == 0 { 0 } else { widest.max(length(&self.rows[0])) }
        };
        let mut widths: Vec<usize> = (0..self.is_number.len()).map(width).collect();
        if let (Some(screen), Some(last)) = (self.screen, widths.iter().rposition(|&it| it > 0)) {
            let used = |widths: &[usize]| {
                widths.iter().filter(|&&it| it > 0).map(|it| it + GAP.len()).sum::<usize>()
            };
            if used(&widths[..last]) + widths[last] > screen {
                widths[..last].iter_mut().for_each(|width| *width = INNER_TEXT_WIDTH.min(*width));
                widths[last] =
                    screen.saturating_sub(used(&widths[..last])).max(NARROWEST_LAST_COLUMN);
            }
        }
        widths
    }
}

/// The most rows to write for a `--limit`. Without one, a terminal gets a screenful.
pub fn row_limit(limit: Option<usize>, is_json: bool) -> usize {
    match limit {
        None if !is_json && terminal::width().is_some() => TERMINAL_ROWS,
        None | Some(0) => usize::MAX,
        Some(rows) => rows,
    }
}

/// A share from 0 to 1 as a bar. Only a terminal gets one.
pub fn bar(share: f64) -> String {
    if terminal::width().is_none() {
        return String::new();
    }
    let eighths = (share.clamp(0.0, 1.0) * (BAR_WIDTH * 8) as f64).round() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

/// Lines of `key  value`, without headings.
pub fn write_facts(out: &mut dyn Write, facts: &[(String, String)]) -> io::Result<()> {
    let width = facts.iter().map(|fact| fact.0.width()).max().unwrap_or(0).min(INNER_TEXT_WIDTH);
    for (key, value) in facts {
        let key = terminal::safe(key);
        let key = format!("{key}{}", " ".repeat(width.saturating_sub(key.width())));
        writeln!(out, "{}{GAP}{}", Style::Dim.paint(&key), terminal::safe(value))?;
    }
    Ok(())
}
