//! Within a crate, files import each other one way only.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// A module's path from its crate's root.
type Module = Vec<String>;
type Imports = BTreeMap<Module, BTreeSet<Module>>;

#[test]
fn no_files_import_each_other_in_a_circle() {
    for source in ["app/gui/src", "app/session/src", "app/preload/src"] {
        let mut files = BTreeMap::new();
        read_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(source), &[], &mut files);
        let imports = imports(&files);
        assert!(imports.values().any(|it| !it.is_empty()), "found no imports in {source}");
        let circles = in_circles(&imports);
        assert!(circles.is_empty(), "in {source}: {circles:?}");
    }
}

#[test]
fn circles_are_found_through_groups_children_and_inline_paths() {
    let files = [
        ("a", "use crate::{b::{self, B}, d};"),
        ("b", "mod c; fn f() { c::g('\"') }"),
        ("b::c", "fn g() { super::super::a::h() }"),
        ("d", "mod e; use e::E; // crate::a\n const S: &str = \"\\\" crate::a\";"),
        ("d::e", "mod tests { use super::*; }"),
    ];
    let files =
        files.map(|(name, text)| (name.split("::").map(String::from).collect(), text.into()));
    assert_eq!(in_circles(&imports(&files.into())), ["a", "b", "b::c"]);
}

fn read_files(folder: &Path, module: &[String], files: &mut BTreeMap<Module, String>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let stem = path.file_stem().unwrap().to_str().unwrap();
        let mut module = module.to_vec();
        if !["mod", "lib", "main"].contains(&stem) {
            module.push(stem.into());
        }
        if path.is_dir() {
            read_files(&path, &module, files);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.insert(module, fs::read_to_string(path).unwrap());
        }
    }
}

/// Words and punctuation, without line comments, strings and characters.
fn tokens(mut text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let word = text.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(text.len());
        let length = if text.starts_with("//") {
            text.find('\n').unwrap_or(text.len())
        } else if first == '"'
            || text.starts_with("'\\")
            || text.get(2..3) == Some("'") && first == '\''
        {
            quoted_length(text.as_bytes())
        } else {
            let length = if text.starts_with("::") { 2 } else { word.max(first.len_utf8()) };
            if !first.is_whitespace() {
                tokens.push(&text[..length]);
            }
            length
        };
        text = &text[length..];
    }
    tokens
}

fn quoted_length(text: &[u8]) -> usize {
    let mut end = 1;
    while text[end] != text[0] {
        end += if text[end] == b'\\' { 2 } else { 1 };
    }
    end + 1
}

/// Consumes a path or a tree of them, and adds each to `paths` after `prefix`.
fn read_paths(tokens: &mut &[&str], mut prefix: Module, paths: &mut Vec<Module>) {
    loop {
        match *tokens.split_off_first().unwrap() {
            "{" => {
                while tokens[0] != "}" {
                    read_paths(tokens, prefix.clone(), paths);
                    let rest = tokens.iter().position(|it| [",", "}"].contains(it)).unwrap();
                    *tokens = &tokens[rest + usize::from(tokens[rest] == ",")..];
                }
                *tokens = &tokens[1..];
                return;
            }
            "crate" => prefix.clear(),
            "super" => drop(prefix.pop()),
            "self" => {}
            name => prefix.push(name.into()),
        }
        let Some(rest) = tokens.strip_prefix(&["::"]) else { return paths.push(prefix) };
        *tokens = rest;
    }
}

/// Every path in a file, as if it started from the module that it stands in.
fn paths(file: &Module, text: &str) -> Vec<Module> {
    let tokens = tokens(text);
    let mut rest = &tokens[..];
    let mut paths = Vec::new();
    // For each open brace, the name of the inline module that it starts, if any.
    let mut scopes = Vec::new();
    while !rest.is_empty() {
        match rest {
            [_, "::", ..] => {
                let inline = scopes.iter().flatten();
                read_paths(&mut rest, file.iter().chain(inline).cloned().collect(), &mut paths);
                continue;
            }
            ["mod", name, "{", ..] => {
                scopes.push(Some(name.to_string()));
                rest = &rest[2..];
            }
            ["{", ..] => scopes.push(None),
            ["}", ..] => drop(scopes.pop()),
            _ => {}
        }
        rest = &rest[1..];
    }
    paths
}

fn imports(files: &BTreeMap<Module, String>) -> Imports {
    let mut imports = Imports::new();
    for (file, text) in files {
        let imported = imports.entry(file.clone()).or_default();
        for mut path in paths(file, text) {
            while !files.contains_key(&path) && path.pop().is_some() {}
            if path != *file && files.contains_key(&path) {
                imported.insert(path);
            }
        }
    }
    imports
}

/// The files that reach themselves through their imports.
fn in_circles(imports: &Imports) -> Vec<String> {
    let reaches_itself = |start: &&Module| {
        let mut reached = BTreeSet::new();
        let mut pending = Vec::from_iter(&imports[*start]);
        while let Some(file) = pending.pop() {
            if reached.insert(file) {
                pending.extend(&imports[file]);
            }
        }
        reached.contains(start)
    };
    imports.keys().filter(reaches_itself).map(|file| file.join("::")).collect()
}
