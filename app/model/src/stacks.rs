//! The tree of stacks, which is the largest part of a long recording.

use std::fmt;
use std::ops::Index;
use std::sync::{Arc, LazyLock};

use crate::{Id, Stack, StackId};

const PAGE_STACKS: usize = 1 << 14;

/// Stacks by id. Full pages never change, so copies share them.
#[derive(Clone, Debug, PartialEq)]
pub struct StackPages {
    full: Vec<Arc<[Stack]>>,
    last: Vec<Stack>,
}

impl Default for StackPages {
    fn default() -> Self {
        Self { full: Vec::new(), last: vec![Stack::default()] }
    }
}

impl StackPages {
    /// [`StackId::EMPTY`] counts too.
    #[inline]
    pub fn count(&self) -> usize {
        self.full.len() * PAGE_STACKS + self.last.len()
    }

    #[inline]
    pub fn push(&mut self, stack: Stack) -> StackId {
        if self.last.len() == PAGE_STACKS {
            self.full.push(self.last.as_slice().into());
            self.last.clear();
        }
        self.last.push(stack);
        StackId::from_index(self.count() - 1)
    }

    /// The stacks from the `first` on, with their ids.
    pub fn starting_at(&self, first: usize) -> impl Iterator<Item = (StackId, Stack)> + '_ {
        (first..self.count()).map(StackId::from_index).map(|id| (id, self[id]))
    }
}

impl Index<StackId> for StackPages {
    type Output = Stack;

    #[inline]
    fn index(&self, id: StackId) -> &Stack {
        let page = self.full.get(id.index() / PAGE_STACKS).map_or(&self.last[..], |page| page);
        &page[id.index() % PAGE_STACKS]
    }
}

type Loader = Box<dyn FnOnce() -> StackPages + Send>;

#[derive(Clone)]
enum Storage {
    Loaded(StackPages),
    Deferred { count: usize, pages: Arc<LazyLock<StackPages, Loader>> },
}

/// Trees and tables are made from the index of paths, so a large file's stacks are read only when
/// something asks for one.
#[derive(Clone)]
pub struct Stacks(Storage);

impl Default for Stacks {
    fn default() -> Self {
        Self(Storage::Loaded(StackPages::default()))
    }
}

impl Stacks {
    pub(crate) fn deferred(count: usize, load: Loader) -> Self {
        Self(Storage::Deferred { count, pages: Arc::new(LazyLock::new(load)) })
    }

    /// [`StackId::EMPTY`] counts too.
    pub fn count(&self) -> usize {
        match &self.0 {
            Storage::Loaded(pages) => pages.count(),
            Storage::Deferred { count, .. } => *count,
        }
    }

    pub fn are_deferred(&self) -> bool {
        matches!(self.0, Storage::Deferred { .. })
    }

    #[inline]
    pub fn pages(&self) -> &StackPages {
        match &self.0 {
            Storage::Loaded(pages) => pages,
            Storage::Deferred { pages, .. } => pages,
        }
    }

    #[inline]
    pub(crate) fn pages_mut(&mut self) -> &mut StackPages {
        if let Storage::Deferred { .. } = self.0 {
            self.0 = Storage::Loaded(self.pages().clone());
        }
        match &mut self.0 {
            Storage::Loaded(pages) => pages,
            Storage::Deferred { .. } => unreachable!("they were loaded above"),
        }
    }

    pub(crate) fn byte_size(&self) -> usize {
        self.count() * size_of::<Stack>()
    }
}

impl Index<StackId> for Stacks {
    type Output = Stack;

    #[inline]
    fn index(&self, id: StackId) -> &Stack {
        &self.pages()[id]
    }
}

impl PartialEq for Stacks {
    fn eq(&self, other: &Self) -> bool {
        self.pages() == other.pages()
    }
}

impl fmt::Debug for Stacks {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pages().fmt(formatter)
    }
}
