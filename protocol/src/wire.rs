//! How fields and records are laid out.
//!
//! A record is its kind (`u16`), its number of descriptors (`u16`), its length with this prefix
//! (`u32`, a multiple of 8) and its fields. Arrays of words start at a multiple of 8, so a reader
//! whose buffer is aligned can borrow them.

use smolder_walk::Walk;

pub(crate) const PREFIX: usize = 8;

/// A record that can be sent.
pub trait Encode: Sized {
    const KIND: u16;

    /// Appends the fields to `out`, whose length is a multiple of 8.
    fn encode(&self, out: &mut Vec<u8>);

    /// Appends the whole record to `out`, which holds only whole records.
    #[inline]
    fn frame(&self, out: &mut Vec<u8>) {
        frame(self, 0, out);
    }
}

#[inline]
pub(crate) fn frame<R: Encode>(record: &R, descriptors: u16, out: &mut Vec<u8>) {
    let start = out.len();
    R::KIND.put(out);
    descriptors.put(out);
    0u32.put(out);
    record.encode(out);
    pad(out);
    let length = (out.len() - start) as u32;
    out[start + 4..start + PREFIX].copy_from_slice(&length.to_ne_bytes());
}

#[inline]
fn pad(out: &mut Vec<u8>) {
    out.resize(out.len().next_multiple_of(8), 0);
}

pub(crate) struct Frame<'a> {
    pub kind: u16,
    pub descriptors: u16,
    pub fields: Reader<'a>,
}

/// Takes the first record off `message`.
#[inline]
pub(crate) fn unframe<'a>(message: &mut &'a [u8]) -> Option<Frame<'a>> {
    let mut prefix = Reader(message);
    let (kind, descriptors) = (u16::get(&mut prefix)?, u16::get(&mut prefix)?);
    let length = u32::get(&mut prefix)? as usize;
    let fields = message.get(PREFIX..length).filter(|_| length.is_multiple_of(8))?;
    *message = &message[length..];
    Some(Frame { kind, descriptors, fields: Reader(fields) })
}

/// What is left of a record, which ends at a multiple of 8.
pub(crate) struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    /// For fields outside a record, which can have no words.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    #[inline]
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }
}

pub(crate) trait Field<'a>: Sized {
    fn put(&self, out: &mut Vec<u8>);
    fn get(reader: &mut Reader<'a>) -> Option<Self>;
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Field<'_> for $integer {
            #[inline]
            fn put(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_ne_bytes());
            }

            #[inline]
            fn get(reader: &mut Reader) -> Option<Self> {
                Some(Self::from_ne_bytes(reader.take(size_of::<Self>())?.try_into().ok()?))
            }
        }
    )*};
}

integers!(u8, u16, u32, i32, u64);

impl Field<'_> for bool {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }

    #[inline]
    fn get(reader: &mut Reader) -> Option<Self> {
        Some(u8::get(reader)? != 0)
    }
}

impl<'a> Field<'a> for &'a [u8] {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u32).put(out);
        out.extend_from_slice(self);
    }

    #[inline]
    fn get(reader: &mut Reader<'a>) -> Option<Self> {
        let length = u32::get(reader)?;
        reader.take(length as usize)
    }
}

impl<'a> Field<'a> for &'a [u64] {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u32).put(out);
        pad(out);
        out.extend_from_slice(bytemuck::cast_slice(self));
    }

    #[inline]
    fn get(reader: &mut Reader<'a>) -> Option<Self> {
        let count = u32::get(reader)? as usize;
        reader.take(reader.0.len() % 8)?;
        bytemuck::try_cast_slice(reader.take(count.checked_mul(8)?)?).ok()
    }
}

impl<'a> Field<'a> for &'a str {
    fn put(&self, out: &mut Vec<u8>) {
        self.as_bytes().put(out);
    }

    fn get(reader: &mut Reader<'a>) -> Option<Self> {
        str::from_utf8(Field::get(reader)?).ok()
    }
}

/// Text with a 16-bit length, which is cut if it is longer.
pub(crate) struct ShortText<'a>(pub &'a str);

impl<'a> Field<'a> for ShortText<'a> {
    fn put(&self, out: &mut Vec<u8>) {
        let text = &self.0[..self.0.floor_char_boundary(u16::MAX.into())];
        (text.len() as u16).put(out);
        out.extend_from_slice(text.as_bytes());
    }

    fn get(reader: &mut Reader<'a>) -> Option<Self> {
        let length = u16::get(reader)?;
        str::from_utf8(reader.take(length.into())?).ok().map(Self)
    }
}

impl Field<'_> for String {
    fn put(&self, out: &mut Vec<u8>) {
        self.as_str().put(out);
    }

    fn get(reader: &mut Reader) -> Option<Self> {
        <&str as Field>::get(reader).map(Self::from)
    }
}

impl<'a, T: Field<'a>> Field<'a> for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u32).put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn get(reader: &mut Reader<'a>) -> Option<Self> {
        (0..u32::get(reader)?).map(|_| T::get(reader)).collect()
    }
}

/// A field that was added at the end of a record. `None` travels as the default value, and is also
/// what the shorter record of an earlier release gives.
impl<'a, T: Field<'a> + Default + PartialEq> Field<'a> for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.as_ref().unwrap_or(&T::default()).put(out);
    }

    fn get(reader: &mut Reader<'a>) -> Option<Self> {
        Some(T::get(reader).filter(|value| *value != T::default()))
    }
}

/// It is empty in the shorter samples of an earlier release.
impl<'a> Field<'a> for Walk<'a> {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        self.is_complete.put(out);
        self.frames.put(out);
        self.stack_pointers.put(out);
        self.script.put(out);
    }

    #[inline]
    fn get(reader: &mut Reader<'a>) -> Option<Self> {
        let mut read = || {
            Some(Self {
                is_complete: Field::get(reader)?,
                frames: Field::get(reader)?,
                stack_pointers: Field::get(reader)?,
                script: Field::get(reader)?,
            })
        };
        Some(read().unwrap_or_default())
    }
}

/// Defines structs that travel as their fields in order, and are records if given a kind.
macro_rules! structs {
    ($(
        $(#[$attribute:meta])*
        pub struct $name:ident $(<$life:lifetime>)? $(= $kind:literal)? {
            $($(#[$field_attribute:meta])* pub $field:ident: $type:ty,)*
        }
    )*) => {$(
        $(#[$attribute])*
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        pub struct $name $(<$life>)? {
            $($(#[$field_attribute])* pub $field: $type,)*
        }

        impl<'a> $crate::wire::Field<'a> for $name $(<$life>)? {
            #[inline]
            fn put(&self, out: &mut Vec<u8>) {
                $($crate::wire::Field::put(&self.$field, out);)*
            }

            #[inline]
            fn get(reader: &mut $crate::wire::Reader<'a>) -> Option<Self> {
                Some(Self { $($field: $crate::wire::Field::get(reader)?,)* })
            }
        }

        structs!(@kind $($kind)?; $name $(<$life>)?);
    )*};
    (@kind ; $($type:tt)*) => {};
    (@kind $kind:literal; $name:ident $(<$life:lifetime>)?) => {
        impl $(<$life>)? $crate::Encode for $name $(<$life>)? {
            const KIND: u16 = $kind;

            #[inline]
            fn encode(&self, out: &mut Vec<u8>) {
                $crate::wire::Field::put(self, out);
            }
        }
    };
}

/// Defines enums that travel as one byte. A value from a later release reads as the default.
macro_rules! enums {
    ($(
        $(#[$attribute:meta])*
        pub enum $name:ident {
            $($(#[$variant_attribute:meta])* $variant:ident = $value:literal,)*
        }
    )*) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub enum $name {
            $($(#[$variant_attribute])* $variant = $value,)*
        }

        impl $crate::wire::Field<'_> for $name {
            #[inline]
            fn put(&self, out: &mut Vec<u8>) {
                out.push(*self as u8);
            }

            #[inline]
            fn get(reader: &mut $crate::wire::Reader) -> Option<Self> {
                Some(match <u8 as $crate::wire::Field>::get(reader)? {
                    $($value => Self::$variant,)*
                    _ => Self::default(),
                })
            }
        }
    )*};
}
