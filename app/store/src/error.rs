//! Why a file could not be read, or not to its end.

use smolder_model::{Warning, WarningKind};

use crate::VERSION;

/// Real recordings expand about tenfold.
pub(crate) const MAX_EXPANSION: u64 = 1000;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is not a Smolder recording")]
    NotSmolder,
    #[error("it has format version {0}, and this Smolder reads up to {VERSION}: update Smolder")]
    NewerVersion(u32),
    #[error("it expands to more than {MAX_EXPANSION} times its size, which no recording does")]
    TooLarge,
    #[error("reading was cancelled")]
    Cancelled,
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Damage {
    CutShort,
    At(u64),
}

impl Damage {
    pub fn warning(self) -> Warning {
        match self {
            Self::CutShort => Warning::new(
                WarningKind::Damaged,
                "The file is truncated: the recording was interrupted, is still being written, or \
                 was not copied whole. It is shown as far as it goes.",
            ),
            Self::At(position) => Warning::new(
                WarningKind::Damaged,
                "The file is damaged at byte {position}; only what comes before is shown.",
            )
            .with("position", position),
        }
    }
}
