//! Many texts, in one buffer.

use std::ops::Index;

use crate::{Id, StringId};

/// Text as the profiled programs gave it: escape it before it reaches markup or a terminal.
#[derive(Clone, Debug, PartialEq)]
pub struct Strings {
    text: String,
    /// String `n` spans `bounds[n]..bounds[n + 1]`.
    bounds: Vec<usize>,
}

impl Strings {
    pub fn push(&mut self, text: &str) -> StringId {
        self.text.push_str(text);
        self.bounds.push(self.text.len());
        StringId::from_index(self.count() - 1)
    }

    pub fn count(&self) -> usize {
        self.bounds.len() - 1
    }

    /// The strings from the `first` on. String 0 is always the empty one.
    pub fn starting_at(&self, first: usize) -> impl Iterator<Item = &str> {
        (first..self.count()).map(|index| &self[StringId::from_index(index)])
    }

    pub(crate) fn byte_size(&self) -> usize {
        self.text.len() + size_of_val(&self.bounds[..])
    }
}

impl Default for Strings {
    fn default() -> Self {
        Self { text: String::new(), bounds: vec![0, 0] }
    }
}

impl Index<StringId> for Strings {
    type Output = str;

    #[inline]
    fn index(&self, id: StringId) -> &str {
        &self.text[self.bounds[id.index()]..self.bounds[id.index() + 1]]
    }
}
