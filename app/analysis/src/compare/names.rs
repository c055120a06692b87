//! Matches the functions of two recordings by name, and those of scripts by file too.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};
use smolder_model::{CodeKind, Function, FunctionId, ListedName, Snapshot, StringId, Table};

/// What compilers append to the copies of a function, differently from build to build.
const CLONE_MARKERS: [&str; 8] =
    [" [clone ", ".constprop.", ".isra.", ".part.", ".cold", ".lto_priv.", ".llvm.", ".__uniq."];
/// Paths that agree in this many last parts are compared whole.
const MAX_PATH_PARTS: usize = 16;

pub(super) struct Names {
    pub names: Vec<String>,
    /// For each run of each side, each function's index in `names`.
    pub of_function: [Vec<Table<FunctionId, usize>>; 2],
}

impl Names {
    pub fn new(sides: [Vec<&Snapshot>; 2]) -> Self {
        let [before, after] = sides.each_ref().map(|runs| {
            runs.iter().flat_map(|profile| build_ids(profile)).collect::<FxHashSet<_>>()
        });
        let unchanged = &before & &after;
        let profiles = sides.concat();
        let scripts = script_names(&profiles);

        let mut names = Vec::new();
        let mut indices = FxHashMap::default();
        let of_run = |run: usize| {
            let index = |(id, function)| {
                let name = match scripts.get(&(run, id)) {
                    Some(name) => name.into(),
                    None => stable_name(profiles[run], function, &unchanged),
                };
                *indices.entry(name).or_insert_with_key(|name| {
                    names.push(name.to_string());
                    names.len() - 1
                })
            };
            profiles[run].functions.entries().map(index).collect()
        };
        let mut before = Vec::from_iter((0..profiles.len()).map(of_run));
        let after = before.split_off(sides[0].len());
        Self { names, of_function: [before, after] }
    }
}

/// A script's function in one of the runs.
struct ScriptFunction<'a> {
    run: usize,
    id: FunctionId,
    file: Cow<'a, str>,
}

/// Where several files have a function of one name, each gets the end of its path: `run (a.js)`.
fn script_names(profiles: &[&Snapshot]) -> FxHashMap<(usize, FunctionId), String> {
    let mut namesakes = FxHashMap::<_, Vec<_>>::default();
    for (run, profile) in profiles.iter().enumerate() {
        for (id, stored_file) in script_files(profile) {
            // Imports and old recordings have the names as the runtime listed them.
            let ListedName { name, file, .. } = ListedName::parse(profile.function_name(id));
            let file = if file.is_empty() { stored_file.into() } else { file };
            namesakes.entry(name).or_default().push(ScriptFunction { run, id, file });
        }
    }
    let mut names = FxHashMap::default();
    for (name, functions) in namesakes {
        let length = telling_length(&functions);
        for ScriptFunction { run, id, file } in functions {
            let name = match length {
                Some(length) => format!("{name} ({})", path_end(&file, length)),
                None => name.to_string(),
            };
            names.insert((run, id), name);
        }
    }
    names
}

fn script_files(profile: &Snapshot) -> FxHashMap<FunctionId, &str> {
    let is_script = |function: &Function| function.kind == CodeKind::Jit && !function.unnamed;
    if !profile.functions.iter().any(is_script) {
        return FxHashMap::default();
    }
    let frames = profile.locations.ids().flat_map(|location| profile.frames(location));
    let frames = frames.filter(|frame| is_script(&profile.functions[frame.function]));
    frames.map(|frame| (frame.function, &profile.strings[frame.file])).collect()
}

/// How many last parts of their paths tell the files apart, or `None` if the name must do. Whole
/// paths would not do, since the two recordings may be of two checkouts.
fn telling_length(functions: &[ScriptFunction]) -> Option<usize> {
    let first = path_end(&functions.first()?.file, 1);
    let count = |length| {
        let ends = functions.iter().map(|it| (it.run, path_end(&it.file, length)));
        ends.collect::<FxHashSet<_>>().len()
    };
    let lacks_files = |run| functions.iter().all(|it| it.run != run || it.file.is_empty());
    let is_unmatchable = functions.iter().any(|it| lacks_files(it.run));
    let files = count(usize::MAX);
    let length = (1..=MAX_PATH_PARTS).find(|&length| count(length) == files).unwrap_or(usize::MAX);
    let is_one_file = length == 1 && functions.iter().all(|it| path_end(&it.file, 1) == first);
    (!is_one_file && !is_unmatchable).then_some(length)
}

fn path_end(path: &str, parts: usize) -> &str {
    path.rmatch_indices('/').nth(parts - 1).map_or(path, |(slash, _)| &path[slash + 1..])
}

fn build_ids(profile: &Snapshot) -> impl Iterator<Item = &str> {
    let known = profile.libraries.iter().filter(|it| it.build_id != StringId::EMPTY);
    known.map(|library| &profile.strings[library.build_id])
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
