//! Why a file could not be read, or not to its end.

use smolder_model::{Explain, N_, Sentence, Warning, WarningKind};

use crate::VERSION;

/// Real recordings expand about tenfold.
pub(crate) const MAX_EXPANSION: u64 = 1000;

#[derive(Debug, thiserror::Error)]
#[error("{}", self.explain())]
pub enum Error {
    NotSmolder,
    NewerVersion(u32),
    TooLarge,
    Cancelled,
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Explain for Error {
    fn explain(&self) -> Sentence {
        match self {
Self::NotSmolder => Sentence::new(N_("it is not a Smolder recording")),
Self::NewerVersion(version) => Sentence::new(N_("it has format version {version}, and this Smolder reads up to {newest}: update Smolder")).with("version", version).with("newest", VERSION),
Self::TooLarge => Sentence::new(N_("it expands to more than {ratio} times its size, which no recording does")).with("ratio", MAX_EXPANSION),
Self::Cancelled => Sentence::new(N_("reading was cancelled")),
Self::Io(error) => Sentence::verbatim(error),
        }
    }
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
