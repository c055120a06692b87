//! A sortable table that costs the same with ten rows as with ten million.

mod cell;
mod column;
mod input;
mod layout;
mod model;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use cell::CellView;
pub use cell::{Branch, Cell};
pub use column::Column;
use gtk::glib::{self, clone};
use gtk::prelude::*;
use model::Positions;
use smolder_session::jobs::Latest;

use super::{Menu, set_name};
use crate::i18n::gettext;

/// Shorter tables are sorted at once, on the main thread.
const LONG_TABLE: usize = 5_000;

/// Column widths suit this, and grow with a larger font.
const USUAL_ROW_HEIGHT: i32 = 24;

type IsSame<T> = fn(&T, &T) -> bool;
type Handler<T, Result = ()> = RefCell<Option<Rc<dyn Fn(&T) -> Result>>>;

struct Rows<T> {
    rows: Arc<Vec<T>>,
    /// Indices into `rows`, top to bottom. `None` keeps the order that they came in.
    order: Option<Vec<u32>>,
}

pub struct Table<T> {
    root: gtk::Box,
    view: gtk::ColumnView,
    scroller: gtk::ScrolledWindow,
    placeholder: gtk::Label,
    positions: Positions,
    selection: gtk::SingleSelection,
    columns: Vec<Column<T>>,
    hidden_columns: RefCell<Vec<u32>>,
    shown: RefCell<Rows<T>>,
    /// The rows last given, which may still be being sorted.
    newest: RefCell<Arc<Vec<T>>>,
    /// The cells that GTK has made, each with its column.
    cells: RefCell<Vec<(glib::WeakRef<gtk::ListItem>, usize)>>,
    /// The column to sort by, and whether in reverse.
    sort: std::cell::Cell<Option<(usize, bool)>>,
    sorting: Latest,
    /// The selection is being changed by the program, not by the user.
    quiet: std::cell::Cell<bool>,
    is_same: std::cell::Cell<Option<IsSame<T>>>,
    selected: Handler<T>,
    activated: Handler<T>,
    expander_clicked: Handler<T>,
    menu: Handler<T, Menu>,
}

impl<T: Clone + Send + Sync + 'static> Table<T> {
    /// `name` is what a screen reader calls the table.
    pub fn new(name: &str, columns: Vec<Column<T>>) -> Rc<Self> {
        let positions = Positions::new();
        let selection = gtk::SingleSelection::builder().autoselect(false).can_unselect(true);
        let selection = selection.model(&positions).build();
        let view = gtk::ColumnView::builder().model(&selection).reorderable(false).build();
        view.add_css_class("rows");
        set_name(&view, name);
        let scroller = gtk::ScrolledWindow::builder().child(&view).vexpand(true).build();
        let placeholder = gtk::Label::builder()
            .label(gettext("Nothing in this selection"))
            .css_classes(["dim-label"])
            .wrap(true)
            .justify(gtk::Justification::Center)
            .margin_start(12)
            .margin_end(12)
            .can_target(false)
            .visible(false)
            .build();
        let overlay = gtk::Overlay::builder().child(&scroller).hexpand(true).build();
        overlay.add_overlay(&placeholder);

        let table = Rc::new(Self {
            root: super::column(0, &[&overlay]),
            view,
            scroller,
            placeholder,
            positions,
            selection,
            columns,
            hidden_columns: RefCell::default(),
            shown: RefCell::new(Rows { rows: Arc::default(), order: None }),
            newest: RefCell::default(),
            cells: RefCell::default(),
            sort: None.into(),
            sorting: Latest::default(),
            quiet: false.into(),
            is_same: None.into(),
            selected: RefCell::default(),
            activated: RefCell::default(),
            expander_clicked: RefCell::default(),
            menu: RefCell::default(),
        });
        (0..table.columns.len()).for_each(|index| table.add_column(index));
        table.connect_input();
        table.follow_width();
        table
    }

    pub fn widget(&self) -> &gtk::Widget {
        self.root.upcast_ref()
    }

    /// Shows `rows` in the order given, or in the one that the user chose, with none selected.
    pub fn set_rows(self: &Rc<Self>, rows: impl Into<Arc<Vec<T>>>) {
        self.newest.replace(rows.into());
        self.arrange();
    }

    /// Makes the selected row stay selected when new rows have one that is the same.
    pub fn keep_selection_by(&self, is_same: IsSame<T>) {
        self.is_same.set(Some(is_same));
    }

    pub fn is_empty(&self) -> bool {
        self.newest.borrow().is_empty()
    }

    /// What to say when there are no rows.
    pub fn set_placeholder(&self, text: &str) {
        self.placeholder.set_text(text);
    }

    /// The user moved to a row.
    pub fn connect_selected(&self, handler: impl Fn(&T) + 'static) {
        self.selected.replace(Some(Rc::new(handler)));
    }

    /// The user double-clicked a row or pressed Enter on it.
    pub fn connect_activated(&self, handler: impl Fn(&T) + 'static) {
        self.activated.replace(Some(Rc::new(handler)));
    }

    pub fn connect_expander_clicked(&self, handler: impl Fn(&T) + 'static) {
        self.expander_clicked.replace(Some(Rc::new(handler)));
    }

    /// Adds to a row's context menu, which always offers to copy the row.
    pub fn set_menu(&self, menu: impl Fn(&T) -> Menu + 'static) {
        self.menu.replace(Some(Rc::new(menu)));
    }

    pub fn selected(&self) -> Option<T> {
        self.row(self.selection.selected())
    }

    /// Selects the first row that is `wanted` and scrolls to it, without calling the handler.
    pub fn select(&self, wanted: impl Fn(&T) -> bool) -> bool {
        let Some(position) = self.mark(wanted) else { return false };
        self.scroll_to(position as u32);
        true
    }

    /// Like [`Self::select`], without scrolling.
    pub fn mark(&self, wanted: impl Fn(&T) -> bool) -> Option<usize> {
        let position = {
            let Rows { rows, order } = &*self.shown.borrow();
            match order {
                Some(order) => order.iter().position(|&index| wanted(&rows[index as usize])),
                None => rows.iter().position(wanted),
            }
        };
        self.select_quietly(position.map_or(gtk::INVALID_LIST_POSITION, |at| at as u32));
        position
    }

    pub fn set_column_title(&self, index: u32, title: &str) {
        if let Some(column) = self.column(index) {
            column.set_title(Some(title));
        }
    }

    fn column(&self, index: u32) -> Option<gtk::ColumnViewColumn> {
        self.view.columns().item(index).and_downcast()
    }

    fn select_quietly(&self, position: u32) {
        self.quiet.set(true);
        self.selection.set_selected(position);
        self.quiet.set(false);
    }

    fn row(&self, position: u32) -> Option<T> {
        let Rows { rows, order } = &*self.shown.borrow();
        let index = match order {
            Some(order) => *order.get(position as usize)?,
            None => position,
        };
        rows.get(index as usize).cloned()
    }

    fn row_height(&self) -> i32 {
        let metrics = self.view.pango_context().metrics(None, None);
        USUAL_ROW_HEIGHT.max(metrics.height() / gtk::pango::SCALE + 6)
    }

    fn width_of(&self, column: &Column<T>) -> i32 {
        // A translated title can be longer than the numbers under it.
        let title_width = self.view.create_pango_layout(Some(&column.title)).pixel_size().0 + 16;
        title_width.max(column.width * self.row_height() / USUAL_ROW_HEIGHT)
    }

    fn add_column(self: &Rc<Self>, index: usize) {
        let height = self.row_height();
        let factory = gtk::SignalListItemFactory::new();
        factory.connect_setup(clone!(
            #[weak(rename_to = table)]
            self,
            move |_, item| {
                let Some(item) = item.downcast_ref::<gtk::ListItem>() else { return };
                item.set_child(Some(&CellView::new(height)));
                let mut cells = table.cells.borrow_mut();
                if cells.len() == cells.capacity() {
                    cells.retain(|(item, _)| item.upgrade().is_some());
                }
                cells.push((item.downgrade(), index));
            }
        ));
        factory.connect_bind(clone!(
            #[weak(rename_to = table)]
            self,
            move |_, item| {
                if let Some(item) = item.downcast_ref() {
                    table.fill(item, index);
                }
            }
        ));
        let column = gtk::ColumnViewColumn::builder()
            .title(&self.columns[index].title)
            .factory(&factory)
            .fixed_width(self.width_of(&self.columns[index]))
            .expand(self.columns[index].expands)
            .resizable(true)
            .build();
        column.set_sorter(self.sorter(index).as_ref());
        self.view.append_column(&column);
    }

    fn fill(&self, item: &gtk::ListItem, column: usize) {
        let view = item.child().and_downcast::<CellView>();
        if let (Some(view), Some(row)) = (view, self.row(item.position())) {
            view.show((self.columns[column].cell)(&row));
        }
    }

    fn arrange(self: &Rc<Self>) {
        self.sorting.cancel();
        let rows = self.newest.borrow().clone();
        let sort = self
            .sort
            .get()
            .and_then(|(column, reversed)| Some((self.columns[column].compare.clone()?, reversed)));
        let Some((compare, reversed)) = sort else { return self.show(Rows { rows, order: None }) };
        let is_long = rows.len() > LONG_TABLE;
        let work = move || {
            let mut order: Vec<u32> = (0..rows.len() as u32).collect();
            order.sort_by(|&a, &b| {
                let ordering = compare(&rows[a as usize], &rows[b as usize]);
                if reversed { ordering.reverse() } else { ordering }
            });
            Rows { rows, order: Some(order) }
        };
        if !is_long {
            return self.show(work());
        }
        let table = self.clone();
        self.sorting.run(work, move |rows| table.show(rows));
    }

    /// Puts the titles of numbers over their last digits. GTK has no property for it.
    fn align_headers(&self) {
        let first = self.view.first_child().and_then(|header| header.first_child());
        let titles = std::iter::successors(first, WidgetExt::next_sibling);
        for (title, column) in titles.zip(&self.columns) {
            // An empty cell does not say what its column holds.
            let mut cells = (0..20).map_while(|at| self.row(at)).map(|row| (column.cell)(&row));
            let is_numeric =
                cells.find(|cell| !cell.text.is_empty()).is_some_and(|cell| cell.numeric);
            if let Some(content) = title.first_child().filter(|_| is_numeric) {
                content.set_halign(gtk::Align::End);
            }
        }
    }

    fn show(&self, rows: Rows<T>) {
        let len = rows.rows.len() as u32;
        let selected = self.selected();
        self.shown.replace(rows);
        self.select_quietly(gtk::INVALID_LIST_POSITION);
        self.positions.set_len(len);
        if let Some(is_same) = self.is_same.get()
            && let Some(selected) = selected
        {
            self.mark(|row| is_same(row, &selected));
        }
        self.placeholder.set_visible(len == 0);
        self.align_headers();
        self.redraw();
    }

    /// For cells that depend on more than their rows.
    pub fn redraw(&self) {
        for (item, column) in self.cells.borrow().iter() {
            if let Some(item) = item.upgrade() {
                self.fill(&item, *column);
            }
        }
    }
}
