//! The names that runtimes give their generated code in perf maps and jitdump files.
//!
//! They hold the compiler's tier and a position, which change while the function stays the same.

use std::borrow::Cow;

const V8_TAGS: [&str; 6] =
    ["JS:", "Eval:", "Script:", "LazyCompile:", "Function:", "InterpretedFunction:"];
/// A leading `o` is code that was entered in the middle of a loop.
const V8_TIERS: [&str; 6] = ["~", "^", "+", "*", "o+", "o*"];
const WASM_TIERS: [&str; 2] = ["-liftoff", "-turbofan"];

/// What such a name says of the function.
#[derive(Debug, PartialEq, Eq)]
pub struct ListedName<'a> {
    pub name: Cow<'a, str>,
    /// Empty when unknown.
    pub file: Cow<'a, str>,
    /// Where the function begins; 0 when unknown.
    pub line: u32,
}

impl<'a> ListedName<'a> {
    /// A name in no known style stays as it is.
    pub fn parse(listed: &'a str) -> Self {
        let known = Self::of_v8(listed).or_else(|| Self::of_python(listed));
        let java = || Some(Self::of_java(java_method(listed)?, ""));
        known.or_else(java).unwrap_or_else(|| Self::plain(listed))
    }

    /// A JavaScript function, by its own name, which may be empty, and its script's.
    pub fn of_javascript(name: &'a str, script: &'a str) -> Self {
        let file = script.strip_prefix("file://").map_or(script.into(), percent_decoded);
        let name = match (name, file.rsplit('/').next().unwrap_or_default()) {
            ("", "") => "(anonymous)".into(),
            ("", file_name) => format!("(anonymous in {file_name})").into(),
            _ => name.into(),
        };
        Self { name, file, line: 0 }
    }

    /// A Java method, after its class's name with dots.
    pub fn of_java(method: &'a str, file: &'a str) -> Self {
        // A class that is made at run time has its address in its name, and a lambda's a number.
        let hidden = method.split_once("/0x").or_else(|| method.split_once("+0x"));
        let name = hidden.and_then(|(class, rest)| {
            let class = class.split_inclusive("$$Lambda").next()?;
            Some(format!("{class}.{}", rest.split_once('.')?.1))
        });
        Self { name: name.map_or(method.into(), Cow::Owned), file: file.into(), line: 0 }
    }

    fn plain(name: &'a str) -> Self {
        Self { name: name.into(), file: "".into(), line: 0 }
    }

    /// `JS:*grind /srv/mill.js:7:15`
    fn of_v8(listed: &'a str) -> Option<Self> {
        let rest = V8_TAGS.iter().find_map(|tag| listed.strip_prefix(tag))?;
        let untiered = V8_TIERS.iter().find_map(|tier| rest.strip_prefix(tier));
        // The apostrophe marks code that is specialized for one closure.
        let rest = untiered.map_or(rest, |rest| rest.strip_prefix('\'').unwrap_or(rest));
        let Some((rest, line)) = without_position(rest) else {
            let wasm = WASM_TIERS.iter().find_map(|tier| rest.strip_suffix(tier));
            return wasm.or(untiered.and(Some(rest.trim_end()))).map(Self::plain);
        };
        // A function's name and a path can both hold spaces.
        let starts = [" /", " file://"].iter().filter_map(|start| rest.find(start));
        let space = starts.min().or_else(|| rest.rfind(' '))?;
        Some(Self { line, ..Self::of_javascript(&rest[..space], &rest[space + 1..]) })
    }

    /// `py::Mill.grind:/srv/mill.py`
    fn of_python(listed: &'a str) -> Option<Self> {
        let (name, file) = listed.strip_prefix("py::")?.split_once(':')?;
        Some(Self { name: name.into(), file: file.into(), line: 0 })
    }
}

/// Takes off `:LINE:COLUMN` or `:LINE`.
fn without_position(text: &str) -> Option<(&str, u32)> {
    fn split_number(text: &str) -> Option<(&str, u32)> {
        let (front, number) = text.rsplit_once(':')?;
        Some((front, number.parse().ok()?))
    }
    let last = split_number(text)?;
    Some(split_number(last.0).unwrap_or(last))
}

/// `org.mill.Mill.grind` for `int org.mill.Mill.grind(int, java.lang.String)`.
fn java_method(listed: &str) -> Option<&str> {
    let (front, _) = listed.strip_suffix(')')?.split_once('(')?;
    let (_, method) = front.split_once(' ')?;
    // .NET's names have a space and brackets too.
    (method.contains('.') && !method.contains([' ', ':', '['])).then_some(method)
}

fn percent_decoded(text: &str) -> Cow<'_, str> {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let digits = piece.split_at_checked(2);
        match digits.and_then(|(hex, rest)| Some((u8::from_str_radix(hex, 16).ok()?, rest))) {
            Some((byte, rest)) => bytes.extend([byte].into_iter().chain(rest.bytes())),
            None => bytes.extend([b'%'].into_iter().chain(piece.bytes())),
        }
    }
    String::from_utf8(bytes).map_or(text.into(), Cow::Owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiers_and_positions_are_no_part_of_a_name() {
        for (listed, name, file, line) in [
            ("JS:*grind /srv/mill.js:7:15", "grind", "/srv/mill.js", 7),
            ("JS:o*grind /srv/mill.js:7:15", "grind", "/srv/mill.js", 7),
            ("JS:+'get size /my files/a.js:2:1", "get size", "/my files/a.js", 2),
            ("JS:^open node:internal/fs:40:3", "open", "node:internal/fs", 40),
            ("LazyCompile:~old /a.js:3", "old", "/a.js", 3),
            (
                "Script:~ file:///m%C3%BCh%20le/a.mjs:1:1",
                "(anonymous in a.mjs)",
                "/müh le/a.mjs",
                1,
            ),
            ("Eval:~ :1:1", "(anonymous)", "", 1),
            ("JS:wasm-function[3]-3-liftoff", "wasm-function[3]-3", "", 0),
            ("py::Mill.grind:/srv/a:b.py", "Mill.grind", "/srv/a:b.py", 0),
            ("int[] org.Mill$1.grind(int, java.lang.String)", "org.Mill$1.grind", "", 0),
            ("void org.Mill$$Lambda$14/0x0000000800c03000.run()", "org.Mill$$Lambda.run", "", 0),
        ] {
            let expected = ListedName { name: name.into(), file: file.into(), line };
            assert_eq!(ListedName::parse(listed), expected);
        }
    }

    #[test]
    fn other_names_stay() {
        let dotnet = "void [mill] Mill::Grind(int32)";
        for listed in ["generated loop", "RegExp:a (b)", "JS::Call", "Script::Run", dotnet, ""] {
            assert_eq!(ListedName::parse(listed), ListedName::plain(listed));
        }
    }
}
