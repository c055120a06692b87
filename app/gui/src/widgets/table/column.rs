//! How a table turns a row into a cell, and sorts by it.

use std::cmp::Ordering;
use std::sync::Arc;

use super::cell::Cell;

pub(super) type Compare<T> = Arc<dyn Fn(&T, &T) -> Ordering + Send + Sync>;

pub struct Column<T> {
    pub(super) title: String,
    pub(super) cell: Box<dyn Fn(&T) -> Cell>,
    pub(super) compare: Option<Compare<T>>,
    pub(super) width: i32,
    pub(super) expands: bool,
    pub(super) is_optional: bool,
}

impl<T> Column<T> {
    /// `cell` is called only for the rows on and near the screen.
    pub fn new(title: String, width: i32, cell: impl Fn(&T) -> Cell + 'static) -> Self {
        Self {
            title,
            cell: Box::new(cell),
            compare: None,
            width,
            expands: false,
            is_optional: false,
        }
    }

    /// A percentage with a bar, sortable.
    pub fn share(title: String, of: impl Fn(&T) -> f64 + Clone + Send + Sync + 'static) -> Self {
        let key = of.clone();
        Self::new(title, 72, move |row| Cell::share(of(row))).sort_by_number(key)
    }

    pub fn width(self, width: i32) -> Self {
        Self { width, ..self }
    }

    /// Shows something else than it sorts by.
    pub fn cell(self, cell: impl Fn(&T) -> Cell + 'static) -> Self {
        Self { cell: Box::new(cell), ..self }
    }

    /// Takes the room that the other columns leave.
    pub fn expand(self) -> Self {
        Self { expands: true, ..self }
    }

    /// Cuts its texts short at their start.
    pub fn keep_end(self) -> Self
    where
        T: 'static,
    {
        let cell = self.cell;
        Self { cell: Box::new(move |row| Cell { keeps_end: true, ..cell(row) }), ..self }
    }

    /// Gives way when the table is too narrow for all of its columns.
    pub fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    /// `compare` runs on another thread when the table is long.
    pub fn sort_by(self, compare: impl Fn(&T, &T) -> Ordering + Send + Sync + 'static) -> Self {
        Self { compare: Some(Arc::new(compare)), ..self }
    }

    pub fn unsorted(self) -> Self {
        Self { compare: None, ..self }
    }

    /// The first click puts the largest first.
    pub fn sort_by_number(self, key: impl Fn(&T) -> f64 + Send + Sync + 'static) -> Self {
        self.sort_by(move |a, b| key(b).total_cmp(&key(a)))
    }
}
