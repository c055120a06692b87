//! Rows whose values are remembered from one recording to the next.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::str::FromStr;

use adw::prelude::*;

use crate::i18n::gettext;
use crate::preferences;
use crate::widgets::set_name;

const GROUP: &str = "recording";
/// The style class of a row whose remembered value is not its default.
pub const CHANGED: &str = "changed";

/// Each has a name to be remembered by, a label and a value. The first is the default.
type Choices<T> = [(&'static str, &'static str, T)];

/// The values of all rows, by key.
#[derive(Clone, Default)]
pub struct Form(Rc<RefCell<HashMap<&'static str, String>>>);

impl Form {
    pub fn get<T: FromStr + Default>(&self, key: &str) -> T {
        self.0.borrow().get(key).and_then(|value| value.parse().ok()).unwrap_or_default()
    }

    pub fn set(&self, key: &'static str, value: impl ToString) {
        self.0.borrow_mut().insert(key, value.to_string());
        preferences::set(GROUP, key, value);
    }

    /// The remembered value, or else `default`.
    pub fn recall<T: FromStr + ToString>(&self, key: &'static str, default: T) -> T {
        let value = preferences::get(GROUP, key).unwrap_or(default);
        self.0.borrow_mut().insert(key, value.to_string());
        value
    }

    pub fn switch(
        &self,
        key: &'static str,
        default: bool,
        title: String,
        note: String,
    ) -> adw::ActionRow {
        let form = self.clone();
        let on = self.recall(key, default);
        let switch = gtk::Switch::builder().active(on).valign(gtk::Align::Center).build();
        switch.connect_active_notify(move |switch| form.set(key, switch.is_active()));
        let row = row_with(&switch, &title, &note);
        row.set_activatable_widget(Some(&switch));
        set_name(&switch, &title);
        marked(row, on != default)
    }

    pub fn number(
        &self,
        key: &'static str,
        (default, range): (u32, RangeInclusive<u32>),
        title: String,
        note: String,
    ) -> adw::ActionRow {
        let spin = gtk::SpinButton::with_range((*range.start()).into(), (*range.end()).into(), 1.0);
        spin.set_value(self.recall(key, default).into());
        spin.set_valign(gtk::Align::Center);
        spin.set_width_chars(6);
        let form = self.clone();
        // Not `value-changed`, which misses a number typed just before Ctrl+R.
        spin.connect_changed(move |spin| {
            if let Ok(value) = spin.text().parse::<u32>() {
                form.set(key, value.clamp(*range.start(), *range.end()));
            }
        });
        marked(row_with(&spin, &title, &note), spin.value() != f64::from(default))
    }

    pub fn choice<T>(
        &self,
        key: &'static str,
        title: String,
        choices: &'static Choices<T>,
    ) -> adw::ComboRow {
        let labels = gtk::StringList::from_iter(choices.iter().map(|choice| gettext(choice.1)));
        let row = adw::ComboRow::builder().title(&title).model(&labels).build();
        set_name(&row, &title);
        let remembered = self.recall(key, String::new());
        row.set_selected(choices.iter().position(|it| it.0 == remembered).unwrap_or(0) as u32);
        let form = self.clone();
        row.connect_selected_notify(move |row| {
            if let Some(choice) = choices.get(row.selected() as usize) {
                form.set(key, choice.0);
            }
        });
        let is_changed = row.selected() != 0;
        marked(row, is_changed)
    }

    pub fn chosen<T: Copy>(&self, key: &str, choices: &Choices<T>) -> T {
        choices.iter().find(|it| it.0 == self.get::<String>(key)).unwrap_or(&choices[0]).2
    }

    pub fn entry(&self, key: &'static str, title: String) -> adw::EntryRow {
        let row = adw::EntryRow::builder().title(&title).activates_default(true).build();
        row.set_text(&self.recall(key, String::new()));
        set_name(&row, &title);
        let form = self.clone();
        row.connect_changed(move |row| form.set(key, row.text()));
        let is_changed = !row.text().is_empty();
        marked(row, is_changed)
    }
}

fn marked<W: IsA<gtk::Widget>>(row: W, is_changed: bool) -> W {
    if is_changed {
        row.add_css_class(CHANGED);
    }
    row
}

fn row_with<W>(control: &W, title: &str, note: &str) -> adw::ActionRow
where
    W: IsA<gtk::Widget> + IsA<gtk::Accessible>,
{
    let row = adw::ActionRow::builder().title(title).subtitle(note).build();
    set_name(control, title);
    row.add_suffix(control);
    row
}
