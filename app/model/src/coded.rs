//! Enums that are saved as one byte.

/// Declares an enum whose numbers saved files depend on, so they never change. A number from a
/// later release reads as the variant after `else`, which is the one that says least.
macro_rules! coded {
    ($(
        $(#[$doc:meta])*
        pub enum $name:ident {
            $($(#[$attribute:meta])* $variant:ident = $code:literal,)*
        } else $unknown:ident
    )*) => {$(
        $(#[$doc])*
        #[derive(
            Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize,
            serde::Deserialize,
        )]
        #[serde(from = "u8", into = "u8")]
        pub enum $name {
            $($(#[$attribute])* $variant = $code,)*
        }

        impl From<$name> for u8 {
            fn from(value: $name) -> Self {
                value as Self
            }
        }

        impl From<u8> for $name {
            fn from(code: u8) -> Self {
                match code {
                    $($code => Self::$variant,)*
                    _ => Self::$unknown,
                }
            }
        }

        impl $crate::References for $name {}
    )*};
}

pub(crate) use coded;
