//! An entry that looks for functions by regular expression, and says how much it found.

use gtk::prelude::*;
use smolder_analysis::{Error, Matches, View};

use crate::i18n::{gettext, gettext_f};
use crate::{text, widgets};

/// `None` while the entry is empty.
pub type Found = Option<Result<Matches, Error>>;

pub struct Search {
    pub entry: gtk::SearchEntry,
    pub outcome: gtk::Label,
}

impl Search {
    pub fn new() -> Self {
        let entry = widgets::search_entry(&gettext("Search functions"));
        entry.set_tooltip_text(Some(&gettext("A name or a regular expression")));
        let outcome = gtk::Label::builder().css_classes(["numeric"]).visible(false).build();
        Self { entry, outcome }
    }

    /// The search for what is typed now, to be run on another thread.
    pub fn finder(&self) -> impl Fn(&View) -> Found + Send + use<> {
        let pattern = self.entry.text().to_string();
        move |view| (!pattern.is_empty()).then(|| view.search(&pattern))
    }

    pub fn show(&self, found: Found) -> Option<Matches> {
        self.outcome.set_visible(found.is_some());
        self.entry.remove_css_class("error");
        match found? {
            Ok(matches) => {
                let share = text::percent(matches.share);
                self.outcome.set_text(&gettext_f("{share} matched", &[("share", &share)]));
                self.outcome.set_tooltip_text(None);
                Some(matches)
            }
            Err(error) => {
                self.entry.add_css_class("error");
                self.outcome.set_text(&gettext("Invalid pattern"));
                self.outcome.set_tooltip_text(Some(&text::error(&error)));
                None
            }
        }
    }
}
