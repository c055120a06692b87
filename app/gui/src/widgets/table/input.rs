//! A table's pointer and keyboard handling.

use std::rc::Rc;

use gtk::glib::{self, clone};
use gtk::prelude::*;

use super::{CellView, Handler, Table};
use crate::i18n::gettext;
use crate::widgets::{add_shortcut, copy, menu_item, show_menu};

impl<T: Clone + Send + Sync + 'static> Table<T> {
    pub(super) fn connect_input(self: &Rc<Self>) {
        let with = |run: fn(&Rc<Self>)| {
            let table = Rc::downgrade(self);
            move || {
                if let Some(table) = table.upgrade() {
                    run(&table);
                }
            }
        };
        let selected = with(|table| {
            if !table.quiet.get() {
                table.call(&table.selected, table.selection.selected());
            }
        });
        self.selection.connect_selected_notify(move |_| selected());
        self.view.connect_activate(clone!(
            #[weak(rename_to = table)]
            self,
            move |_, position| table.call(&table.activated, position)
        ));
        if let Some(sorter) = self.view.sorter() {
            let sort = with(Self::follow_headers);
            sorter.connect_changed(move |_, _| sort());
        }
        add_shortcut(&self.view, "<Control>c", with(|table| table.copy_row()));
        add_shortcut(&self.view, "Menu|<Shift>F10", with(Self::show_menu_at_focus));

        let click = gtk::GestureClick::builder().button(0).build();
        click.set_propagation_phase(gtk::PropagationPhase::Capture);
        click.connect_pressed(clone!(
            #[weak(rename_to = table)]
            self,
            move |click, _, x, y| table.pressed(click, x, y)
        ));
        self.root.add_controller(click);
    }

    fn call(&self, handler: &Handler<T>, position: u32) {
        let handler = handler.borrow().clone();
        if let (Some(handler), Some(row)) = (handler, self.row(position)) {
            handler(&row);
        }
    }

    fn pressed(self: &Rc<Self>, click: &gtk::GestureClick, x: f64, y: f64) {
        let picked = self.root.pick(x, y, gtk::PickFlags::DEFAULT);
        let Some(cell) = picked.and_downcast::<CellView>() else { return };
        let Some((item, _)) = self.find_cell(|_, view| *view == cell) else { return };
        let inside = self.root.translate_coordinates(&cell, x, y).unwrap_or_default();
        if click.current_button() == gtk::gdk::BUTTON_SECONDARY {
            self.selection.set_selected(item.position());
            self.show_menu((x, y));
        } else if cell.is_on_expander(inside.0 as f32) {
            self.call(&self.expander_clicked, item.position());
        } else if cell.is_on_link(inside.0 as f32) {
            self.selection.set_selected(item.position());
            self.call(&self.activated, item.position());
        } else {
            return;
        }
        click.set_state(gtk::EventSequenceState::Claimed);
    }

    fn find_cell(
        &self,
        wanted: impl Fn(&gtk::ListItem, &CellView) -> bool,
    ) -> Option<(gtk::ListItem, CellView)> {
        let cells = self.cells.borrow();
        let items = cells.iter().filter_map(|(item, _)| item.upgrade());
        let mut cells = items.filter_map(|item| Some((item.clone(), item.child().and_downcast()?)));
        cells.find(|(item, view)| wanted(item, view))
    }

    fn selected_cell(&self) -> Option<CellView> {
        let position = self.selection.selected();
        self.find_cell(|item, _| item.item().is_some() && item.position() == position)
            .map(|(_, view)| view)
    }

    /// Selects the first row that is `wanted` as the user would: with the focus, and the handler.
    pub fn move_to(&self, wanted: impl Fn(&T) -> bool) {
        if self.select(wanted) {
            self.focus_selection();
            self.call(&self.selected, self.selection.selected());
        }
    }

    /// Gives the keyboard's focus to the selected row, so that the arrow keys go on from there.
    pub fn focus_selection(&self) -> bool {
        let row = self.selected_cell().and_then(|cell| cell.parent()?.parent());
        row.is_some_and(|row| row.grab_focus())
    }

    pub(super) fn focus_selection_if_focused(&self) {
        if self.view.state_flags().contains(gtk::StateFlags::FOCUS_WITHIN) {
            self.focus_selection();
        }
    }

    pub(super) fn scroll_to(&self, position: u32) {
        if let Some(list) = self.view.last_child() {
            let _ = list.activate_action("list.scroll-to-item", Some(&position.to_variant()));
        }
    }

    fn show_menu_at_focus(self: &Rc<Self>) {
        let bounds = self.selected_cell().and_then(|cell| cell.compute_bounds(&self.root));
        let bottom = bounds.map_or(0.0, |bounds| bounds.y() + bounds.height());
        self.show_menu((self.root.width() as f64 / 3.0, bottom.into()));
    }

    fn show_menu(self: &Rc<Self>, point: (f64, f64)) {
        let Some(row) = self.selected() else { return };
        let mut menu = self.menu.borrow().as_ref().map(|menu| menu(&row)).unwrap_or_default();
        let table = self.clone();
        menu.push(vec![menu_item(gettext("Copy _Row"), move || table.copy_row())]);
        show_menu(&self.root, point, menu);
    }

    fn copy_row(&self) {
        let Some(row) = self.selected() else { return };
        let cells: Vec<_> = self.columns.iter().map(|column| (column.cell)(&row).whole()).collect();
        copy(&self.root, &cells.join("\t"));
    }

    /// GTK 4.8 does not tell which header was clicked. So a column's sorter sorts nothing: it
    /// only notes that it was asked, when [`Self::follow_headers`] compares two dummies.
    pub(super) fn sorter(self: &Rc<Self>, column: usize) -> Option<gtk::CustomSorter> {
        self.columns[column].compare.as_ref()?;
        let table = Rc::downgrade(self);
        Some(gtk::CustomSorter::new(move |_, _| {
            if let Some(table) = table.upgrade() {
                table.sort.set(Some((column, false)));
            }
            gtk::Ordering::Smaller
        }))
    }

    fn follow_headers(self: &Rc<Self>) {
        let Some(sorter) = self.view.sorter() else { return };
        self.sort.set(None);
        let first = glib::Object::new::<glib::Object>();
        let second = glib::Object::new::<glib::Object>();
        let reversed = sorter.compare(&first, &second) == gtk::Ordering::Larger;
        self.sort.set(self.sort.get().map(|(column, _)| (column, reversed)));
        self.arrange();
        self.scroller.vadjustment().set_value(0.0);
    }
}
