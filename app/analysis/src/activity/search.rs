//! Searches the text of a table's rows.

use smolder_model::{Id, StringId, Strings};

/// Finds the rows that contain every word of a query, whatever its case.
pub struct Search<'a> {
    strings: &'a Strings,
    /// Each word, with what is known of which strings contain it.
    words: Vec<(String, Vec<Option<bool>>)>,
}

impl<'a> Search<'a> {
    pub fn new(strings: &'a Strings, query: &str) -> Self {
        let word = |word: &str| (word.to_lowercase(), vec![None; strings.count()]);
        Self { strings, words: query.split_whitespace().map(word).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn matches(&mut self, row: &[StringId]) -> bool {
        self.words.iter_mut().all(|(word, known)| {
            row.iter().any(|&text| {
                let contains = || self.strings[text].to_lowercase().contains(word.as_str());
                *known[text.index()].get_or_insert_with(contains)
            })
        })
    }
}
