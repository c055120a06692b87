//! The names in a report, each once.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use smolder_analysis::text;

/// A function table has at most this many rows.
pub(super) const MAX_FUNCTIONS: usize = 5000;

/// Numbers things in order of first use.
pub(super) struct Numbered<T> {
    pub items: Vec<T>,
    numbers: FxHashMap<T, usize>,
}

impl<T: Clone + Eq + Hash> Numbered<T> {
    pub fn new() -> Self {
        Self { items: Vec::new(), numbers: FxHashMap::default() }
    }

    pub fn number(&mut self, item: T) -> usize {
        *self.numbers.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() - 1
        })
    }

    pub fn find(&self, item: &T) -> Option<usize> {
        self.numbers.get(item).copied()
    }
}

/// `[name, short name, library, fold]`, where a short name that is no shorter is empty.
pub(super) fn frame(name: &str, library: usize, fold: Option<usize>) -> Value {
    let short = text::short_name(name);
    let short = if short == name { "" } else { &short };
    json!([text::abridged(name), text::abridged(short), library, fold])
}

/// Whole weights go without a fraction, which would be a third of the file.
pub(super) fn number(weight: f64) -> Value {
    let whole = weight as i64;
    if whole as f64 == weight { whole.into() } else { weight.into() }
}
