//! The lines of the live screen.

use smolder_analysis::text;
use unicode_width::UnicodeWidthStr;

use super::explorer::Explorer;
use super::figures::{Figures, Kind, Row, Section, Subject};
use super::tty::Size;
use crate::table::bar;
use crate::terminal::{Style, safe, shorten};

const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const BAR_WIDTH: usize = 10;
const LIBRARY_WIDTH: usize = 20;
/// A narrower screen has no bars and no libraries.
const FULL_COLUMNS: usize = 72;
const KEYS: &str = "↑↓ select  Enter open  Esc back  Tab next list  s sort  Space pause  q quit";
const FEW_KEYS: &str = "↑↓ Enter Esc Tab s Space q";

/// What the screen says besides its figures. Any of it may hold untrusted names.
pub struct Remarks {
    pub state: String,
    pub notes: Vec<String>,
}

/// Exactly as many lines as the screen has rows, and none wider than it.
pub fn lines(explorer: &Explorer, remarks: &Remarks, size: Size) -> Vec<String> {
    let line =
        |text: &str, style: Style| style.paint(&shorten(&safe(text), size.columns)).into_owned();
    let heading = format!("{}  {}", remarks.state, summary(&explorer.figures));
    let mut lines = vec![line(&heading, Style::Bold)];
    lines.extend(place(explorer).map(|text| line(&text, Style::Plain)));
    lines.push(line(&strip(explorer, size.columns), Style::Plain));

    let mut footer = Vec::from_iter(remarks.notes.iter().map(|note| line(note, Style::Plain)));
    footer.push(line(if KEYS.width() <= size.columns { KEYS } else { FEW_KEYS }, Style::Dim));

    let room = size.rows.saturating_sub(lines.len() + footer.len());
    let selected = explorer.selected();
    let heights = heights(&explorer.sections, room);
    for (number, (section, height)) in explorer.sections.iter().zip(heights).enumerate() {
        let selected = selected.filter(|it| it.0 == number).map(|it| it.1);
        let first = selected.map_or(0, |row| (row + 1).saturating_sub(height));
        lines.push(String::new());
        lines.push(line(&cells(headings(section.kind), size.columns), Style::Bold));
        for (index, row) in section.rows.iter().enumerate().skip(first).take(height) {
            let text = cells(row_cells(explorer, row), size.columns);
            if selected == Some(index) {
                lines.push(line(&format!(">{}", &text[1..]), Style::Selected));
            } else {
                lines.push(line(&text, Style::Plain));
            }
        }
    }
    lines.resize(size.rows.saturating_sub(footer.len()).max(1), String::new());
    lines.extend(footer);
    lines.truncate(size.rows);
    lines
}

/// Such as `4,990 samples in 5.00 s, 99.8% of a CPU`.
pub fn summary(figures: &Figures) -> String {
    format!(
        "{} samples in {}, {} of a CPU",
        text::count(figures.samples()),
        text::duration(figures.length()),
        text::percent(figures.cpus(figures.samples())),
    )
}

fn place(explorer: &Explorer) -> impl Iterator<Item = String> {
    let place = explorer.place();
    place.process.iter().chain(&place.function).map(|subject| match subject {
        Subject::Process { pid, name } => format!("Process {name} ({pid})"),
        Subject::Function { name, .. } => {
            let row = explorer.own_row.as_ref();
            let weights = row.map_or([0.0; 2], |row| [row.total, row.own.unwrap_or(0.0)]);
            let [total, own] = weights.map(|it| text::percent(explorer.figures.share(it)));
            format!("Function {name}: {total} in total, {own} itself")
        }
    })
}

/// The shown seconds from left to right. A full block is a whole number of CPUs.
fn strip(explorer: &Explorer, columns: usize) -> String {
    const LABEL_WIDTH: usize = 8;
    // Sampling makes a part of a busy CPU look a little more than full.
    const TOLERANCE: f64 = 0.2;
    let function = explorer.place().function.as_ref();
    let cpus = explorer.figures.activity(function, columns.saturating_sub(LABEL_WIDTH).max(1));
    let full = (cpus.iter().copied().fold(0.0, f64::max) - TOLERANCE).ceil().max(1.0);
    let block = |&cpus: &f64| {
        let level = (cpus / full * LEVELS.len() as f64).round() as usize;
        if cpus > 0.0 { LEVELS[level.clamp(1, LEVELS.len()) - 1] } else { ' ' }
    };
    format!("{:<LABEL_WIDTH$}{}", format!("{full} CPU"), String::from_iter(cpus.iter().map(block)))
}

/// How many rows each section gets. The first of two leaves most of the room to the second.
fn heights(sections: &[Section], room: usize) -> Vec<usize> {
    let room = room.saturating_sub(2 * sections.len());
    let [first, _] = sections else { return vec![room] };
    let most = if first.kind == Kind::Processes { room / 3 } else { room / 2 };
    let height = first.rows.len().min(most.max(1));
    vec![height, room.saturating_sub(height)]
}

fn headings(kind: Kind) -> [String; 5] {
    let headings = match kind {
        Kind::Processes => ["CPU", "PID", "", "", "Process"],
        Kind::Functions => ["Self", "Total", "", "Library", "Function"],
        Kind::Callers => ["", "Total", "", "Library", "Caller"],
        Kind::Callees => ["", "Total", "", "Library", "Callee"],
    };
    headings.map(String::from)
}

fn row_cells(explorer: &Explorer, row: &Row) -> [String; 5] {
    let figures = &explorer.figures;
    let percent = |samples| text::percent(figures.share(samples));
    let sorted_by = row.own.filter(|_| !explorer.sorts_by_total).unwrap_or(row.total);
    let bar = bar(figures.share(sorted_by));
    match &row.subject {
        Subject::Process { pid, name } => {
            let cpu = text::percent(figures.cpus(row.total));
            [cpu, pid.to_string(), bar, String::new(), name.clone()]
        }
        Subject::Function { name, library } => {
            let own = row.own.map(percent).unwrap_or_default();
            [own, percent(row.total), bar, library.clone(), name.clone()]
        }
    }
}

/// Fills a line, and leaves its first column for the mark of the selection.
fn cells([first, second, bar, library, name]: [String; 5], columns: usize) -> String {
    let mut line = format!(" {first:>7} {second:>7}  ");
    if columns >= FULL_COLUMNS {
        line += &format!("{bar:<BAR_WIDTH$}  {}  ", fitted(&library, LIBRARY_WIDTH));
    }
    let room = columns.saturating_sub(line.width());
    line + &fitted(&name, room)
}

fn fitted(name: &str, width: usize) -> String {
    let name = safe(name);
    let name = shorten(&name, width);
    format!("{name}{}", " ".repeat(width.saturating_sub(name.width())))
}
