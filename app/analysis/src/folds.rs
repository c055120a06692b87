//! Runs of frames that a simplified stack shows as one.
//!
//! Folding happens as a tree is opened, on the same paths that serve raw stacks. So it builds no
//! index, and no flat table or total can differ for it.

use smolder_model::{FunctionId, LibraryId, Snapshot};

use crate::categories::{CategoryId, Classifier};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Fold {
    /// The functions that one section of the rules folds.
    Rule(CategoryId),
    /// The code of one library that has no names.
    Unnamed(Option<LibraryId>),
}

impl Fold {
    pub fn library(self) -> Option<LibraryId> {
        match self {
            Self::Rule(_) => None,
            Self::Unnamed(library) => library,
        }
    }
}

/// A frame's function, and the fold that it belongs to, whether that is open or not.
pub(crate) type Membership = (FunctionId, Option<Fold>);

#[derive(Clone, Copy)]
pub(crate) struct Folder<'a> {
    pub profile: &'a Snapshot,
    pub classifier: &'a Classifier,
}

impl Folder<'_> {
    /// The fold that `function` belongs to when it is called by `caller`.
    #[inline]
    pub fn fold(&self, caller: Option<Membership>, function: FunctionId) -> Option<Fold> {
        let own = self.own_fold(function)?;
        match caller {
            Some((caller, Some(fold @ Fold::Rule(_)))) if self.joins(caller, function) => {
                Some(fold)
            }
            _ => Some(own),
        }
    }

    /// Whether `function` goes on with a rule's fold that `caller` is in. The unnamed code that a
    /// trampoline calls in its own library is taken for the rest of that trampoline.
    #[inline]
    pub fn joins(&self, caller: FunctionId, function: FunctionId) -> bool {
        match self.own_fold(function) {
            Some(Fold::Rule(rule)) => self.classifier.categories().get(rule).joins,
            Some(Fold::Unnamed(library)) => {
                library.is_some() && library == self.profile.functions[caller].library
            }
            None => false,
        }
    }

    #[inline]
    pub fn own_fold(&self, function: FunctionId) -> Option<Fold> {
        let row = &self.profile.functions[function];
        if row.unnamed {
            return Some(Fold::Unnamed(row.library));
        }
        self.classifier.fold_rule(function).map(Fold::Rule)
    }
}
