//! Typed indices into a recording's tables.

use std::marker::PhantomData;
use std::ops::{Deref, Index, IndexMut};

use serde::{Deserialize, Serialize};

/// A position in one particular [`Table`].
pub trait Id: Copy {
    const KIND: IdKind;

    fn from_index(index: usize) -> Self;
    fn index(self) -> usize;
}

macro_rules! ids {
    ($($name:ident: $kind:ident),*) => {
        /// Which table an id belongs to, for code that treats all ids alike.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum IdKind {
            $($kind),*
        }

        impl IdKind {
            pub(crate) const COUNT: usize = Self::ALL.len();
            pub(crate) const ALL: &[Self] = &[$(Self::$kind),*];
        }

        $(
            #[derive(
                Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize,
                Deserialize,
            )]
            pub struct $name(pub u32);

            impl Id for $name {
                const KIND: IdKind = IdKind::$kind;

                #[inline]
                fn from_index(index: usize) -> Self {
                    Self(index as u32)
                }

                #[inline]
                fn index(self) -> usize {
                    self.0 as usize
                }
            }
        )*
    };
}

ids! {
    StringId: String,
    LibraryId: Library,
    FunctionId: Function,
    LocationId: Location,
    StackId: Stack,
    ProcessId: Process,
    ThreadId: Thread,
    EventId: Event,
    CounterId: Counter
}

impl StringId {
    /// The empty string, which also stands for "unknown".
    pub const EMPTY: Self = Self(0);
}

impl StackId {
    /// The stack with no frames, which is the ancestor of every other.
    pub const EMPTY: Self = Self(0);
}

/// A vector that only its own kind of id can index.
#[derive(Clone, Debug, PartialEq)]
pub struct Table<I, T> {
    rows: Vec<T>,
    id: PhantomData<fn(I)>,
}

impl<I: Id, T> Table<I, T> {
    pub fn push(&mut self, row: T) -> I {
        self.rows.push(row);
        I::from_index(self.rows.len() - 1)
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = I> + ExactSizeIterator + use<I, T> {
        (0..self.rows.len()).map(I::from_index)
    }

    /// Every row with its id.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (I, &T)> + ExactSizeIterator {
        self.ids().zip(&self.rows)
    }

    /// Replaces a row, or adds it if it is the next one.
    pub(crate) fn set(&mut self, id: I, row: T) {
        match self.rows.get_mut(id.index()) {
            Some(old) => *old = row,
            None => self.rows.push(row),
        }
    }

    pub fn iter_mut(&mut self) -> std::slice::IterMut<'_, T> {
        self.rows.iter_mut()
    }
}

impl<I, T> Default for Table<I, T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<I, T> From<Vec<T>> for Table<I, T> {
    fn from(rows: Vec<T>) -> Self {
        Self { rows, id: PhantomData }
    }
}

impl<I, T> FromIterator<T> for Table<I, T> {
    fn from_iter<Rows: IntoIterator<Item = T>>(rows: Rows) -> Self {
        Vec::from_iter(rows).into()
    }
}

impl<I, T> Deref for Table<I, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.rows
    }
}

impl<I: Id, T> Index<I> for Table<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.rows[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for Table<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.rows[id.index()]
    }
}
