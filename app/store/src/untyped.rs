//! Finds the kinds of warnings and advice in files that hold only their English text.
//!
//! This is the one place where wording counts. It is that of Smolder 0.1.0, which cannot change.

use smolder_model::{AdviceKind, Warning, WarningKind};

pub fn warning(text: String) -> Warning {
    match text.split_once(" has no names, because ") {
        Some((path, _)) => Warning::verbatim(WarningKind::NoNames, &text).about(path),
        None => Warning::verbatim(WarningKind::Other, text),
    }
}

pub fn advice_kind(text: &str) -> AdviceKind {
    if text.starts_with("smolder symbolize") {
        AdviceKind::Symbolize
    } else if text.contains("smolder symbolize") {
        AdviceKind::BinaryElsewhere
    } else if text.starts_with(char::is_lowercase) {
        AdviceKind::Command
    } else {
        AdviceKind::Explanation
    }
}
