//! Matches the functions of two recordings by name.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};
use smolder_model::{Function, FunctionId, Snapshot, StringId, Table};

/// What compilers append to the copies of a function, differently from build to build.
const CLONE_MARKERS: [&str; 8] =
    [" [clone ", ".constprop.", ".isra.", ".part.", ".cold", ".lto_priv.", ".llvm.", ".__uniq."];

pub(super) struct Names {
    pub names: Vec<String>,
    /// For each recording, each function's index in `names`.
    pub of_function: [Table<FunctionId, usize>; 2],
}

impl Names {
    pub fn new(profiles: [&Snapshot; 2]) -> Self {
        let [before, after] = profiles.map(|profile| {
            let known = profile.libraries.iter().filter(|it| it.build_id != StringId::EMPTY);
            known.map(|library| &profile.strings[library.build_id]).collect::<FxHashSet<_>>()
        });
        let unchanged = &before & &after;

        let mut names = Vec::new();
        let mut indices = FxHashMap::default();
        let of_function = profiles.map(|profile| {
            let index = |function| {
                *indices.entry(stable_name(profile, function, &unchanged)).or_insert_with_key(
                    |name| {
                        names.push(name.to_string());
                        names.len() - 1
                    },
                )
            };
            profile.functions.iter().map(index).collect()
        });
        Self { names, of_function }
    }
}

fn stable_name<'a>(
    profile: &'a Snapshot,
    function: &Function,
    unchanged: &FxHashSet<&str>,
) -> Cow<'a, str> {
    let name = &profile.strings[function.name];
    if !function.unnamed {
        return without_clone_marker(name).into();
    }
    // An offset means the same code only in the same build.
    match function.library.map(|id| &profile.libraries[id]) {
        Some(library) if unchanged.contains(&profile.strings[library.build_id]) => name.into(),
        Some(library) => format!("[unnamed in {}]", &profile.strings[library.name]).into(),
        None => "[unnamed]".into(),
    }
}

fn without_clone_marker(name: &str) -> &str {
    let marks_a_clone = |marker: &&str| {
        let (front, rest) = name.split_once(marker)?;
        // Go's `pkg.coldStart` and `pkg.part.Read` are functions in their own right.
        let is_numbered = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit());
        let is_suffix =
            rest.is_empty() || marker.starts_with(' ') || is_numbered(rest.trim_start_matches('.'));
        (is_suffix && !front.is_empty()).then_some(front.len())
    };
    &name[..CLONE_MARKERS.iter().filter_map(marks_a_clone).min().unwrap_or(name.len())]
}

#[cfg(test)]
mod tests {
    use super::without_clone_marker;

    #[test]
    fn clones_go_by_their_original() {
        for clone in ["f.cold", "f.cold.2", "f.part.0.isra.1", "f [clone .cold]", "f.llvm.8213"] {
            assert_eq!(without_clone_marker(clone), "f");
        }
        for original in ["main.coldStart", "main.part.Read", ".cold"] {
            assert_eq!(without_clone_marker(original), original);
        }
    }
}
