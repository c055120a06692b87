//! Text for people, kept apart from its values so that whoever shows it can translate it.

use std::fmt;

use crate::short_name::short_name;
use crate::warning::fill_template;

/// Marks text for the translators' template. Whoever shows it translates it.
#[allow(non_snake_case)]
pub const fn N_(text: &'static str) -> &'static str {
    text
}

/// A template with `{named}` placeholders, and what goes into them. Displays in English.
#[derive(Clone, Debug, PartialEq)]
pub struct Sentence {
    pub template: &'static str,
    /// Plain text, which may come from a profiled program.
    pub arguments: Vec<(&'static str, String)>,
    /// Placeholders that stand for more text to translate, which can have placeholders of its own.
    pub clauses: Vec<(&'static str, &'static str)>,
    /// Placeholders that stand for other sentences, such as the cause of an error.
    pub parts: Vec<(&'static str, Sentence)>,
    /// Of the functions whose names were shortened.
    pub whole_names: Vec<String>,
}

impl Sentence {
    pub fn new(template: &'static str) -> Self {
        Self {
            template,
            arguments: Vec::new(),
            clauses: Vec::new(),
            parts: Vec::new(),
            whole_names: Vec::new(),
        }
    }

    /// For text that was finished elsewhere, and so cannot be translated.
    pub fn verbatim(text: impl fmt::Display) -> Self {
        Self::new("{text}").with("text", text)
    }

    pub fn with(mut self, name: &'static str, value: impl fmt::Display) -> Self {
        self.arguments.push((name, value.to_string()));
        self
    }

    /// Puts in a function's [`short_name`], and keeps the whole one for tooltips.
    pub fn with_function(mut self, name: &'static str, function: impl AsRef<str>) -> Self {
        let short = self.shorten(function.as_ref());
        self.with(name, short)
    }

    /// For a function that is only part of an argument.
    pub fn shorten(&mut self, function: &str) -> String {
        let short = short_name(function);
        if short != function {
            self.whole_names.push(function.into());
        }
        short.into()
    }

    /// A clause comes before those that it holds.
    pub fn with_clause(mut self, name: &'static str, clause: &'static str) -> Self {
        self.clauses.push((name, clause));
        self
    }

    pub fn with_part(mut self, name: &'static str, part: Self) -> Self {
        self.parts.push((name, part));
        self
    }

    /// The template with its clauses, ready to [`fill`](Self::fill).
    pub fn translated_template(&self, translate: impl Fn(&str) -> String) -> String {
        let mut template = translate(self.template);
        for (name, clause) in &self.clauses {
            template = template.replace(&format!("{{{name}}}"), &translate(clause));
        }
        template
    }

    pub fn translated(&self, translate: impl Fn(&str) -> String) -> String {
        self.translated_by(&translate)
    }

    fn translated_by(&self, translate: &dyn Fn(&str) -> String) -> String {
        let parts = self.parts.iter().map(|(name, part)| (*name, part.translated_by(translate)));
        let values = Vec::from_iter(self.arguments.iter().cloned().chain(parts));
        fill_template(&self.translated_template(translate), &values)
    }

    /// Puts the arguments into a translation of the template. Braces in an argument stay text.
    pub fn fill(&self, template: &str) -> String {
        fill_template(template, &self.arguments)
    }
}

impl fmt::Display for Sentence {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.translated(str::to_owned))
    }
}

/// An error that people may be shown. Its `Display` is this sentence in English.
pub trait Explain {
    fn explain(&self) -> Sentence;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_argument_is_never_a_placeholder() {
        let sentence = Sentence::new("{a} calls {b} {c}").with("a", "f::{b}").with("b", "g");
        assert_eq!(sentence.to_string(), "f::{b} calls g {c}");
    }

    #[test]
    fn a_part_is_translated_with_values_of_its_own() {
        let cause = Sentence::new("no {file}").with("file", "no {cause}");
        let sentence = Sentence::new("{file}: {cause}").with("file", "a").with_part("cause", cause);
        assert_eq!(sentence.translated(|text| text.replace("no", "kein")), "a: kein no {cause}");
    }
}
