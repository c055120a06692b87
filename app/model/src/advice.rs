//! Why a library lacks names, or what would add them.

use crate::StringId;
use crate::coded::coded;
use crate::references::refers_to;

coded! {
    pub enum AdviceKind {
        /// The file does not say, so its reader decides.
        #[default]
        Unstated = 0,
        /// Sentences of its own.
        Explanation = 1,
        /// A command for the recording machine, or an instruction that reads like one.
        Command = 2,
        /// The `smolder symbolize` command that would find the debug file.
        Symbolize = 3,
        /// Sentences which say that a file is not here, and that symbolizing can add it.
        BinaryElsewhere = 4,
    } else Unstated
}

/// Its kind decides how it is shown, never its words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Advice {
    pub kind: AdviceKind,
    pub text: StringId,
}

impl Advice {
    /// Whether its text needs an introduction.
    pub fn is_command(self) -> bool {
        matches!(self.kind, AdviceKind::Command | AdviceKind::Symbolize)
    }

    /// Whether it only asks for what Smolder itself can do.
    pub fn asks_to_symbolize(self) -> bool {
        matches!(self.kind, AdviceKind::Symbolize | AdviceKind::BinaryElsewhere)
    }
}

refers_to! {
    Advice: text;
}
