//! Finding functions by name.

use regex::{Regex, RegexBuilder};
use smolder_model::{Function, FunctionId, Library, Snapshot, Table};

use crate::{Code, Error, View, text};

/// The result of a search.
#[derive(Clone, Debug)]
pub struct Matches {
    functions: Table<FunctionId, bool>,
    /// Of the samples that have a match anywhere in their stack, each counted once.
    pub weight: f64,
    /// `weight` as a part of the view's total, from 0 to 1.
    pub share: f64,
}

impl Matches {
    pub fn contains(&self, function: FunctionId) -> bool {
        self.functions[function]
    }
}

impl View {
    /// Looks for a regular expression in function names. A pattern in lower case ignores case,
    /// and a function's whole name always finds it.
    pub fn search(&self, pattern: &str) -> Result<Matches, Error> {
        let profile = self.profile();
        let exact = functions_where(profile, |it| &profile.strings[it.name] == pattern);
        let is_shortened = self.query().shape.simplify;
        let functions = match compile(pattern, !pattern.contains(char::is_uppercase)) {
            Ok(regex) => functions_where(profile, |function| {
                let name = &profile.strings[function.name];
                name == pattern
                    || regex.is_match(name)
                    || (is_shortened && is_found_short(name, pattern, &regex))
            }),
            Err(_) if exact.contains(&true) => exact,
            Err(_) if pattern.contains('…') => Code::Named(pattern.into()).functions(profile)?,
            Err(error) => return Err(error),
        };
        let weight = self.costs(None, 1, |function| functions[function].then_some(0))[0].total;
        Ok(Matches { functions, weight, share: self.share(weight) })
    }
}

impl Code {
    /// For each function of a profile, whether it is meant.
    pub fn functions(&self, profile: &Snapshot) -> Result<Table<FunctionId, bool>, Error> {
        let name = match self {
            Self::Function(id) => return Ok(profile.functions.ids().map(|it| it == *id).collect()),
            Self::Library(id) => return Ok(functions_where(profile, |it| it.library == Some(*id))),
            Self::Named(name) => name,
        };
        let is_name = |string| &profile.strings[string] == name;
        let is_library = |it: &Library| is_name(it.name) || is_name(it.path);
        let by_name = functions_where(profile, |it| is_name(it.name));
        let by_library = functions_where(profile, |it| {
            it.library.is_some_and(|id| is_library(&profile.libraries[id]))
        });
        if let Some(exact) = [by_name, by_library].into_iter().find(|it| it.contains(&true)) {
            return Ok(exact);
        }
        let by_short_name =
            || functions_where(profile, |it| text::short_name(&profile.strings[it.name]) == *name);
        let by_pattern = compile(name, false)
            .map(|regex| functions_where(profile, |it| regex.is_match(&profile.strings[it.name])));
        if by_pattern.as_ref().is_ok_and(|functions| functions.contains(&true)) {
            return by_pattern;
        }
        Some(by_short_name()).filter(|it| it.contains(&true)).map_or(by_pattern, Ok)
    }

    /// What to call it, as on a filter chip.
    pub fn name<'a>(&'a self, profile: &'a Snapshot) -> &'a str {
        match self {
            Self::Function(id) => profile.function_name(*id),
            Self::Library(id) => &profile.strings[profile.libraries[*id].name],
            Self::Named(name) => name,
        }
    }
}

fn is_found_short(name: &str, pattern: &str, regex: &Regex) -> bool {
    let short = text::short_name(name);
    short.len() != name.len() && (short == pattern || regex.is_match(&short))
}

fn functions_where(
    profile: &Snapshot,
    test: impl Fn(&Function) -> bool,
) -> Table<FunctionId, bool> {
    profile.functions.iter().map(test).collect()
}

fn compile(pattern: &str, ignore_case: bool) -> Result<Regex, Error> {
    RegexBuilder::new(pattern).case_insensitive(ignore_case).build().map_err(|error| {
        // The crate's message draws the pattern over several lines, and ends with the cause.
        let message = error.to_string();
        let reason = message.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Error::BadPattern { pattern: pattern.into(), reason: reason.into() }
    })
}
