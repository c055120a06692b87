//! What all timed tables have in common.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Nanos, References};

/// A row of a timed table.
pub trait Timed: Copy + Default + References + Serialize + DeserializeOwned {
    /// The kind of record that holds these rows in a file, field by field, with `time` as a step.
    /// `None` where the file has a layout of its own for them.
    const RECORD: Option<u32>;

    fn time(&self) -> Nanos;
    fn set_time(&mut self, time: Nanos);
    /// 0 for a moment.
    fn duration(&self) -> Nanos;
    fn table(tables: &crate::Tables) -> &Vec<Self>;
    fn table_mut(tables: &mut crate::Tables) -> &mut Vec<Self>;
}

/// Work that is the same for every table. [`Tables::for_each`](crate::Tables::for_each) calls it
/// once for each type of row.
pub trait TableVisitor {
    fn table<Row: Timed>(&mut self);
}

/// Declares each timed table: its name, its kind of record, and its row, which starts with a `time`.
/// That is all that building, saving, checking, sorting and trimming need to know of it.
macro_rules! timed_tables {
    ($(
        $(#[$doc:meta])*
        $table:ident, record $record:expr $(, lasting $duration:ident)?;
        pub struct $row:ident {
            $($(#[$attribute:meta])* pub $field:ident: $type:ty,)*
        }
    )*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
            pub struct $row {
                pub time: $crate::Nanos,
                $($(#[$attribute])* pub $field: $type,)*
            }

            $crate::references::refers_to! { $row: time $(, $field)*; }

            impl $crate::Timed for $row {
                const RECORD: Option<u32> = $record;

                #[inline]
                fn time(&self) -> $crate::Nanos {
                    self.time
                }

                #[inline]
                fn set_time(&mut self, time: $crate::Nanos) {
                    self.time = time;
                }

                fn duration(&self) -> $crate::Nanos {
                    0 $(+ self.$duration)?
                }

                #[inline]
                fn table(tables: &Tables) -> &Vec<Self> {
                    &tables.$table
                }

                #[inline]
                fn table_mut(tables: &mut Tables) -> &mut Vec<Self> {
                    &mut tables.$table
                }
            }
        )*

        /// Everything with a time, except samples.
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct Tables {
            $(pub $table: Vec<$row>,)*
        }

        $crate::references::refers_to! { Tables: $($table),*; }

        impl Tables {
            pub fn for_each(visitor: &mut impl $crate::TableVisitor) {
                $(visitor.table::<$row>();)*
            }

            pub fn byte_size(&self) -> usize {
                0 $(+ size_of_val(&self.$table[..]))*
            }

            /// Adds the rows of `other` that last until `cutoff` or later, through `visitor`.
            pub(crate) fn add_since(
                &mut self,
                other: &Self,
                cutoff: $crate::Nanos,
                visitor: &mut impl $crate::Visitor,
            ) {
                $($crate::timed::add_since(&mut self.$table, &other.$table, cutoff, visitor);)*
            }

            pub(crate) fn sort_by_time(&mut self) {
                $(
                    if !self.$table.is_sorted_by_key(|row| row.time) {
                        self.$table.sort_by_key(|row| row.time);
                    }
                )*
            }
        }
    };
}

pub(crate) use timed_tables;

pub(crate) fn add_since<Row: Timed>(
    table: &mut Vec<Row>,
    rows: &[Row],
    cutoff: Nanos,
    visitor: &mut impl crate::Visitor,
) {
    let recent = rows.iter().filter(|row| row.time().saturating_add(row.duration()) >= cutoff);
    table.extend(recent.map(|row| row.visited(visitor)));
}
