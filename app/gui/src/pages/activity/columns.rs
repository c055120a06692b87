//! Sortable columns of times, counts and names.

use smolder_analysis::Analysis;
use smolder_analysis::activity::Durations;
use smolder_model::Nanos;
use smolder_session::CurrentAnalysis;

use crate::i18n::gettext;
use crate::text;
use crate::widgets::table::{Cell, Column};

/// Makes columns whose rows need the recording to be understood.
pub struct Columns(pub CurrentAnalysis);

impl Columns {
    pub fn time<T: 'static>(
        &self,
        title: String,
        of: fn(&Analysis, &T) -> Option<Nanos>,
    ) -> Column<T> {
        let shown = self.0.clone();
        let sorted = self.0.clone();
        let cell = move |row: &T| {
            let seconds = of(&shown.get(), row).map(|time| shown.get().profile().seconds(time));
            seconds.map(|seconds| Cell::number(text::fixed(seconds, 6)).dim()).unwrap_or_default()
        };
        Column::new(title, 92, cell)
            .sort_by(move |a, b| of(&sorted.get(), a).cmp(&of(&sorted.get(), b)))
    }

    pub fn duration<T: 'static>(
        &self,
        title: String,
        of: fn(&Analysis, &T) -> Option<Nanos>,
    ) -> Column<T> {
        let shown = self.0.clone();
        let sorted = self.0.clone();
        Column::new(title, 78, move |row| duration_cell(of(&shown.get(), row)))
            .sort_by(move |a, b| of(&sorted.get(), b).cmp(&of(&sorted.get(), a)))
    }

    pub fn text<T: 'static>(
        &self,
        title: String,
        width: i32,
        of: for<'a> fn(&'a Analysis, &T) -> &'a str,
    ) -> Column<T> {
        let shown = self.0.clone();
        let sorted = self.0.clone();
        Column::new(title, width, move |row| Cell::text(of(&shown.get(), row))).sort_by(
            move |a, b| {
                let analysis = sorted.get();
                of(&analysis, a).cmp(of(&analysis, b))
            },
        )
    }

    /// A pid or a tid; 0 is left blank.
    pub fn id<T: 'static>(&self, title: String, of: fn(&Analysis, &T) -> i32) -> Column<T> {
        let shown = self.0.clone();
        let sorted = self.0.clone();
        let cell = move |row: &T| match of(&shown.get(), row) {
            0 => Cell::default(),
            id => Cell::number(id.to_string()).dim(),
        };
        Column::new(title, 70, cell)
            .sort_by(move |a, b| of(&sorted.get(), a).cmp(&of(&sorted.get(), b)))
    }
}

/// Zero is left blank, so that the rest stands out.
pub fn count<T: 'static>(title: String, of: fn(&T) -> usize) -> Column<T> {
    Column::new(title, 70, move |row| count_cell(of(row))).sort_by_number(move |row| of(row) as f64)
}

/// A count of things that went wrong.
pub fn alarming_count<T: 'static>(title: String, of: fn(&T) -> usize) -> Column<T> {
    Column::new(title, 60, move |row| alarming(count_cell(of(row))))
        .sort_by_number(move |row| of(row) as f64)
}

pub fn alarming(cell: Cell) -> Cell {
    Cell { color: Some(crate::widgets::colors::error()), ..cell }
}

/// The total under the title `total`, then the median, the 99th percentile and the maximum.
pub fn durations<T: 'static>(total: String, of: fn(&T) -> Durations) -> [Column<T>; 4] {
    let column = |title, pick: fn(Durations) -> Nanos| {
        let value = move |row: &T| Some(of(row)).filter(|all| all.count > 0).map(pick);
        Column::new(title, 78, move |row| duration_cell(value(row)))
            .sort_by(move |a, b| value(b).cmp(&value(a)))
    };
    [
        column(total, |all| all.total),
        column(gettext("Median"), |all| all.median),
        column(gettext("p99"), |all| all.p99),
        column(gettext("Max"), |all| all.max),
    ]
}

fn count_cell(count: usize) -> Cell {
    if count == 0 { Cell::default() } else { Cell::number(text::count(count as f64)) }
}

fn duration_cell(duration: Option<Nanos>) -> Cell {
    duration.map(|duration| Cell::number(text::duration(duration))).unwrap_or_default()
}
