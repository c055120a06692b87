//! Moves the keyboard's cursor among the items of a flame chart.

use std::rc::Rc;

use gtk::prelude::*;

use super::chart::{Chart, Cursor};
use super::item::Item;
use super::scene::{PADDING, Sections, Window};

/// A thread and one of its rows. They are in the order of the screen.
type Place = (usize, usize);

impl Chart {
    pub(super) fn cursor_column(&self) -> Option<usize> {
        let pointed = self.pointer.get().map(|(x, _)| x as usize);
        pointed.or_else(|| self.column_of(self.cursor.get()?.time))
    }

    /// Gives the cursor to the keyboard, where the pointer left it.
    pub(super) fn take_over_cursor(&self) -> Option<Cursor> {
        if let Some((x, y)) = self.pointer.take() {
            let cursor = self.target_at(x, y).and_then(|target| {
                let thread = self.sections.borrow().as_ref()?.id(target.thread);
                Some(Cursor { thread, row: target.row, time: self.time_of(x as usize) })
            });
            self.cursor.set(cursor);
        }
        self.cursor.get()
    }

    fn cursor_row(&self) -> Option<Place> {
        let cursor = self.take_over_cursor()?;
        let sections = self.sections.borrow();
        let thread = sections.as_ref()?.find(cursor.thread)?;
        (cursor.row < sections.as_ref()?.row_count(thread)).then_some((thread, cursor.row))
    }

    /// Goes to the next item of the row. At the end of what is in sight, it pans.
    pub(super) fn step_sideways(self: &Rc<Self>, is_later: bool) {
        let Some((thread, row)) = self.cursor_row() else {
            self.step_vertically(true);
            return;
        };
        let window = self.window();
        let items = self.sections.borrow().as_ref().map(|it| it.items(thread, row, &window));
        let mut items = items.unwrap_or_default().into_iter();
        let column = self.cursor_column();
        let next = if is_later {
            items.find(|item| column.is_none_or(|column| item.columns.start > column))
        } else {
            items.rfind(|item| column.is_none_or(|column| item.columns.end <= column))
        };
        match next {
            Some(item) => self.move_cursor(thread, row, middle(&item)),
            None => {
                let fraction = if is_later { 0.5 } else { -0.5 };
                self.session.set_viewport(self.session.viewport().panned(fraction));
                self.redraw();
            }
        }
    }

    /// Goes to the nearest item of the next row that has any, in this thread or another.
    pub(super) fn step_vertically(self: &Rc<Self>, is_down: bool) {
        let from = self.cursor_row();
        let window = self.window();
        let column = self.cursor_column().unwrap_or(0);
        let found = self
            .sections
            .borrow()
            .as_ref()
            .and_then(|it| next_filled_row(it, &window, from, is_down));
        let Some(((thread, row), items)) = found else { return };
        let nearest =
            items.iter().map(|item| column.clamp(item.columns.start, item.columns.end - 1));
        if let Some(column) = nearest.min_by_key(|nearest| nearest.abs_diff(column)) {
            self.move_cursor(thread, row, column);
        }
    }

    fn move_cursor(self: &Rc<Self>, thread: usize, row: usize, column: usize) {
        let mut top = self.scrolled();
        if let Some(sections) = &*self.sections.borrow() {
            self.cursor.set(Some(Cursor {
                thread: sections.id(thread),
                row,
                time: self.time_of(column),
            }));
            // Frames scroll away under the thread's marks and waits.
            let uncovered = row.saturating_sub(sections.threads.heading_rows(thread));
            let highest = sections.row_top(thread, uncovered) - f64::from(PADDING);
            let lowest = sections.row_top(thread, row + 1) - f64::from(self.canvas.height());
            top = top.min(highest).max(lowest);
        }
        self.scroll_to(top);
        self.redraw();
    }
}

fn middle(item: &Item) -> usize {
    item.columns.start.midpoint(item.columns.end)
}

/// The first row after `from`, or before it, that has any items in sight.
fn next_filled_row(
    sections: &Sections,
    window: &Window,
    from: Option<Place>,
    is_down: bool,
) -> Option<(Place, Vec<Item>)> {
    let filled_rows = |thread: usize| {
        let depths = 0..sections.row_count(thread) - sections.threads.heading_rows(thread);
        let rows = sections.threads.rows(thread, window.span.clone(), window.columns, depths);
        let placed = rows.into_iter().enumerate().map(move |(row, items)| ((thread, row), items));
        placed.filter(|(_, items)| !items.is_empty())
    };
    let Some(from) = from else {
        return (sections.at(window.heights.start)?..sections.count()).flat_map(filled_rows).next();
    };
    if is_down {
        (from.0..sections.count()).flat_map(filled_rows).find(|(place, _)| *place > from)
    } else {
        (0..=from.0).flat_map(filled_rows).rfind(|(place, _)| *place < from)
    }
}
