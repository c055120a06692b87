//! Finds the ids and times in a row, so that checking, copying and renumbering are each written once.

use std::ops::{Index, IndexMut};

use crate::{Id, IdKind, Nanos};

pub trait Visitor {
    fn id(&mut self, kind: IdKind, id: &mut u32);

    /// A time or a duration.
    fn nanos(&mut self, _: Nanos) {}
}

pub trait References {
    fn visit(&mut self, _: &mut impl Visitor) {}

    /// A copy with whatever ids the visitor puts in.
    fn visited(&self, visitor: &mut impl Visitor) -> Self
    where
        Self: Clone,
    {
        let mut copy = self.clone();
        copy.visit(visitor);
        copy
    }
}

impl<I: Id> References for I {
    #[inline]
    fn visit(&mut self, visitor: &mut impl Visitor) {
        let mut id = self.index() as u32;
        visitor.id(I::KIND, &mut id);
        *self = I::from_index(id as usize);
    }
}

impl References for Nanos {
    #[inline]
    fn visit(&mut self, visitor: &mut impl Visitor) {
        visitor.nanos(*self);
    }
}

impl<T: References> References for Option<T> {
    fn visit(&mut self, visitor: &mut impl Visitor) {
        if let Some(value) = self {
            value.visit(visitor);
        }
    }
}

impl<T: References> References for Vec<T> {
    fn visit(&mut self, visitor: &mut impl Visitor) {
        for value in self {
            value.visit(visitor);
        }
    }
}

impl<A: References, B: References> References for (A, B) {
    fn visit(&mut self, visitor: &mut impl Visitor) {
        self.0.visit(visitor);
        self.1.visit(visitor);
    }
}

impl References for bool {}
impl References for u16 {}
impl References for i32 {}
impl References for u32 {}
impl References for u64 {}
impl References for f64 {}

/// Lists the fields of each struct that hold ids or times.
macro_rules! refers_to {
    ($($name:ident: $($field:ident),*;)*) => {$(
        impl $crate::References for $name {
            #[inline]
            fn visit(&mut self, visitor: &mut impl $crate::Visitor) {
                $($crate::References::visit(&mut self.$field, visitor);)*
            }
        }
    )*};
}

pub(crate) use refers_to;

/// A value for each kind of id.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ByKind<T>([T; IdKind::COUNT]);

impl<T> Index<IdKind> for ByKind<T> {
    type Output = T;

    #[inline]
    fn index(&self, kind: IdKind) -> &T {
        &self.0[kind as usize]
    }
}

impl<T> IndexMut<IdKind> for ByKind<T> {
    #[inline]
    fn index_mut(&mut self, kind: IdKind) -> &mut T {
        &mut self.0[kind as usize]
    }
}

/// The new ids of the rows that were kept, by their old ids.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Renumbering(ByKind<rustc_hash::FxHashMap<u32, u32>>);

impl Renumbering {
    /// `None` if the row is gone.
    pub fn get<I: Id>(&self, old: I) -> Option<I> {
        self.0[I::KIND].get(&(old.index() as u32)).map(|&new| I::from_index(new as usize))
    }

    /// Changes `id` to its new value, or returns false if the row is gone.
    pub fn update<I: Id>(&self, id: &mut I) -> bool {
        self.get(*id).map(|new| *id = new).is_some()
    }

    pub(crate) fn set<I: Id>(&mut self, old: I, new: I) -> I {
        self.0[I::KIND].insert(old.index() as u32, new.index() as u32);
        new
    }

    /// For each kind of id, its old and new ids.
    pub fn to_lists(&self) -> Vec<Vec<(u32, u32)>> {
        IdKind::ALL.iter().map(|&kind| self.pairs(kind).collect()).collect()
    }

    pub fn from_lists(lists: Vec<Vec<(u32, u32)>>) -> Self {
        let mut ids = Self::default();
        for (&kind, pairs) in IdKind::ALL.iter().zip(lists) {
            ids.0[kind].extend(pairs);
        }
        ids
    }

    /// Old and new ids, in no order.
    pub(crate) fn pairs(&self, kind: IdKind) -> impl Iterator<Item = (u32, u32)> {
        self.0[kind].iter().map(|(&old, &new)| (old, new))
    }
}
