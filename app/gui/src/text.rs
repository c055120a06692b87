//! Numbers and names as the app shows them.

pub use smolder_analysis::text::{bytes, count, duration, fixed, percent, weight};
use smolder_analysis::{Sentence, View, Weight};
use smolder_model::{Explain, Nanos, Snapshot, Unit, Warning, fill_template};

use crate::i18n::{gettext, gettext_f, ngettext_f};

/// Longer names are cut in the middle in tooltips.
const MAX_NAME_CHARS: usize = 400;

/// Makes a profiled program's text safe for one line of a widget, which cannot hold a NUL.
pub fn printable(text: &str) -> String {
    text.replace(char::is_whitespace, " ").replace(char::is_control, "\u{fffd}")
}

pub fn abridged(name: &str) -> String {
    let characters: Vec<char> = printable(name).chars().collect();
    if characters.len() <= MAX_NAME_CHARS {
        return characters.into_iter().collect();
    }
    let tail = &characters[characters.len() - MAX_NAME_CHARS / 4..];
    characters[..MAX_NAME_CHARS * 3 / 4].iter().chain(&['…']).chain(tail).collect()
}

pub fn translate(sentence: &Sentence) -> String {
    sentence.translated(|text| gettext(text))
}

pub fn error(error: &impl Explain) -> String {
    translate(&error.explain())
}

pub fn warning(warning: &Warning) -> String {
    if warning.template.is_empty() {
        return warning.text.clone();
    }
    fill_template(&gettext(&warning.template), &warning.values)
}

/// Turns an error's message, which may be a mere clause, into a sentence.
pub fn sentence(message: &str) -> String {
    let mut text = message.trim().to_owned();
    let first_word = text.split(' ').next().unwrap_or_default();
    // A path or a program's name must keep its case.
    if ["a", "the", "this", "cannot", "no", "there"].contains(&first_word) {
        text[..1].make_ascii_uppercase();
    }
    if text.ends_with(char::is_alphanumeric) && !text.contains('\n') {
        text.push('.');
    }
    text
}

/// A moment, counted from the recording's start: `1.204 s`.
pub fn moment(profile: &Snapshot, time: Nanos) -> String {
    gettext_f("{seconds} s", &[("seconds", &fixed(profile.seconds(time), 3))])
}

/// A weight that needs no column title: `1,204 samples` or `8.09 MB`.
pub fn amount(view: &View, value: f64) -> String {
    match view.unit() {
        Unit::Samples if value.fract() == 0.0 && value >= 0.0 => {
            ngettext_f("{count} sample", "{count} samples", value as u64, &[])
        }
        unit => weight(value, unit),
    }
}

/// The title of a column of weights.
pub fn unit_title(unit: Unit) -> String {
    match unit {
        Unit::Samples => gettext("Samples"),
        Unit::Count => gettext("Count"),
        Unit::Nanoseconds | Unit::Microseconds => gettext("Time"),
        Unit::Bytes => gettext("Bytes"),
    }
}

pub fn weight_title(profile: &Snapshot, weight: Weight) -> String {
    weight.title().map_or_else(|| printable(weight.name(profile)), gettext)
}
