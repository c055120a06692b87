//! `[LIBRARY:]FUNCTION`, as `--trace` takes it.

use std::path::Path;

use smolder_model::short_name;

use super::error::Error;

#[derive(Debug, PartialEq)]
pub struct Pattern<'a> {
    pub library: Option<&'a str>,
    pub function: &'a str,
}

/// The pattern for one function of one file.
pub fn function_in(path: &str, function: &str) -> String {
    format!("{path}:{function}")
}

impl<'a> Pattern<'a> {
    /// The library ends at the first colon that is no part of `::`, nor inside brackets.
    pub fn parse(text: &'a str) -> Result<Self, Error> {
        let is_library = |(library, rest): &(&str, &str)| {
            let is_path = library.starts_with(['/', '.']);
            !rest.starts_with(':') && (is_path || !library.contains(['[', '<', '(']))
        };
        let (library, function) = match text.split_once(':').filter(is_library) {
            Some((library, function)) => (Some(library).filter(|it| !it.is_empty()), function),
            None => (None, text),
        };
        let function = function.trim();
        if function.is_empty() { Err(Error::EmptyName) } else { Ok(Self { library, function }) }
    }

    /// `libz`, `libz.so` and `z` all name `libz.so.1`.
    pub fn allows(&self, path: &Path) -> bool {
        let Some(library) = self.library else { return true };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_named = |name: &str| {
            name.strip_prefix(library).is_some_and(|it| it.is_empty() || it.starts_with(['.', '-']))
        };
        path == Path::new(library)
            || is_named(&name)
            || name.strip_prefix("lib").is_some_and(is_named)
    }

    /// Whether it is the whole name, or the short one that the app shows.
    pub fn names(&self, name: &str) -> bool {
        name == self.function || short_name(name) == self.function
    }

    pub fn matches(&self, name: &str) -> bool {
        let Some((first, rest)) = self.function.split_once('*') else { return self.names(name) };
        let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
        let inner = name.strip_prefix(first).and_then(|name| name.strip_suffix(last));
        let after = |rest, piece| Some(str::split_once(rest, piece)?.1);
        inner.and_then(|inner| middle.split('*').try_fold(inner, after)).is_some()
    }

    /// A word that the function's mangled symbol is likely to contain, or nothing.
    pub fn hint(&self) -> &'a str {
        if self.function.contains(['*', '<', '{']) {
            return "";
        }
        let mut words = self.function.rsplit(|it: char| !it.is_ascii_alphanumeric() && it != '_');
        words.next().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Pattern<'_> {
        Pattern::parse(text).unwrap()
    }

    #[test]
    fn a_library_is_told_from_a_namespace() {
        for (text, library, function) in [
            ("mill::grind", None, "mill::grind"),
            ("libmill.so:mill::grind", Some("libmill.so"), "mill::grind"),
            ("name[abi:cxx11]", None, "name[abi:cxx11]"),
            ("/opt/a (b)/mill:main.(*Mill).Grind", Some("/opt/a (b)/mill"), "main.(*Mill).Grind"),
        ] {
            assert_eq!(parse(text), Pattern { library, function });
        }
        assert!(["", " ", "libc:"].iter().all(|text| Pattern::parse(text).is_err()));
        let allows = |text| parse(text).allows("/lib/libc.so.6".as_ref());
        assert_eq!(
            ["c:f", "libc:f", "libc.so.6:f", "lib:f"].map(allows),
            [true, true, true, false]
        );
    }

    #[test]
    fn a_star_stands_for_anything() {
        let matching =
            |text| ["save", "save_all", "autosave", "s"].map(|it| parse(text).matches(it));
        assert_eq!(matching("save"), [true, false, false, false]);
        assert_eq!(matching("save*"), [true, true, false, false]);
        assert_eq!(matching("*a*e"), [true, false, true, false]);
        assert_eq!(matching("s*s"), [false; 4]);
    }
}
