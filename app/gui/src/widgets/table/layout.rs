//! What a table has in sight: the columns that fit, and the rows around the selected one.

use std::cell::Cell;
use std::rc::Rc;

use gtk::glib::{self, ControlFlow};
use gtk::prelude::*;

use super::Table;

/// How far down the table a row is put to be seen with its surroundings.
const FEATURED_PLACE: f64 = 0.5;

impl<T: Clone + Send + Sync + 'static> Table<T> {
    pub fn set_column_visible(&self, index: u32, visible: bool) {
        let mut hidden = self.hidden_columns.borrow_mut();
        hidden.retain(|&other| other != index);
        hidden.extend((!visible).then_some(index));
        drop(hidden);
        self.fit_columns();
    }

    pub(super) fn follow_width(self: &Rc<Self>) {
        let table = Rc::downgrade(self);
        self.scroller.hadjustment().connect_page_size_notify(move |_| {
            let table = table.clone();
            // Columns must not change while the table is being laid out.
            glib::idle_add_local_full(glib::Priority::HIGH_IDLE, move || {
                if let Some(table) = table.upgrade() {
                    table.fit_columns();
                }
                ControlFlow::Break
            });
        });
    }

    /// Shows the optional columns, from the left, for which there is room.
    fn fit_columns(&self) {
        let hidden = self.hidden_columns.borrow().clone();
        let wanted = (0..).zip(&self.columns).filter(|(index, _)| !hidden.contains(index));
        let needed = wanted.filter(|(_, column)| !column.is_optional);
        let needed: i32 = needed.map(|(_, column)| self.width_of(column)).sum();
        let mut spare = match self.scroller.width() {
            0 => i32::MAX,
            width => width - needed,
        };
        for (index, column) in (0..).zip(&self.columns) {
            let mut is_shown = !hidden.contains(&index);
            if is_shown && column.is_optional {
                spare -= self.width_of(column);
                is_shown = spare >= 0;
            }
            if let Some(shown) = self.column(index).filter(|it| it.is_visible() != is_shown) {
                shown.set_visible(is_shown);
                // GTK 4.8 keeps room for a hidden column that has a fixed width.
                shown.set_fixed_width(if is_shown { self.width_of(column) } else { -1 });
            }
        }
    }

    /// Scrolls the selected row to the middle, once the rows have been laid out.
    pub fn center_selection(self: &Rc<Self>) {
        let table = Rc::downgrade(self);
        let is_laid_out = Cell::new(false);
        self.view.add_tick_callback(move |_, _| {
            let Some(table) = table.upgrade() else { return ControlFlow::Break };
            if !is_laid_out.replace(true) {
                return ControlFlow::Continue;
            }
            let position = table.selection.selected();
            if position != gtk::INVALID_LIST_POSITION {
                let adjustment = table.scroller.vadjustment();
                let row_height = adjustment.upper() / f64::from(table.selection.n_items());
                let rows_above = (adjustment.page_size() * FEATURED_PLACE / row_height).floor();
                adjustment.set_value((f64::from(position) - rows_above) * row_height);
                table.focus_selection_if_focused();
            }
            ControlFlow::Break
        });
    }
}
