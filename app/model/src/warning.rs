//! What the user should know about a recording as a whole.

use std::fmt;

use crate::coded::coded;

coded! {
    pub enum WarningKind {
        /// Whoever gave the warning said no more than its text, as the collector does.
        #[default]
        Other = 0,
        /// The file is cut short or damaged, and a part of it was not read.
        Damaged = 1,
        /// Something that was asked for is missing from the recording, wholly or in part.
        Incomplete = 2,
        /// What is shown may be an estimate, or may mean something else than usual.
        Inexact = 3,
        /// The recording was made in another way than the one that was asked for.
        Substituted = 4,
        /// The binary at the path that is the subject has no names.
        NoNames = 5,
        /// Damage in a binary or its debug file costs some names.
        DamagedBinary = 6,
        /// A failure ended the recording.
        Failed = 7,
        /// A limit ended the recording, or the list of warnings.
        Limit = 8,
    } else Other
}

/// A sentence for the user. Its kind and its subject decide what is done with it, never its words.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Warning {
    pub kind: WarningKind,
    /// What it is about, for the kinds that say so, and otherwise empty.
    pub subject: String,
    /// English with `{named}` placeholders, for translators. Empty where only the text is known.
    pub template: String,
    /// Plain text, which may come from a profiled program.
    pub values: Vec<(String, String)>,
    /// The template, filled in.
    pub text: String,
}

impl Warning {
    pub fn new(kind: WarningKind, template: &'static str) -> Self {
        Self { kind, template: template.into(), text: template.into(), ..Self::default() }
    }

    /// For a sentence that was finished elsewhere, and so cannot be translated.
    pub fn verbatim(kind: WarningKind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into(), ..Self::default() }
    }

    /// Gives a placeholder its value.
    pub fn with(mut self, name: &'static str, value: impl fmt::Display) -> Self {
        self.values.push((name.into(), value.to_string()));
        self.text = fill_template(&self.template, &self.values);
        self
    }

    pub fn about(self, subject: impl Into<String>) -> Self {
        Self { subject: subject.into(), ..self }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

/// Puts values into a template with `{named}` placeholders. Braces in a value stay text.
pub fn fill_template(template: &str, values: &[(impl AsRef<str>, String)]) -> String {
    let mut pieces = template.split('{');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let filled = piece.split_once('}').and_then(|(name, rest)| {
            let (_, value) = values.iter().find(|(known, _)| known.as_ref() == name)?;
            Some([value.as_str(), rest])
        });
        text.extend(filled.unwrap_or(["{", piece]));
    }
    text
}
