//! Finds and reads the source files that debug information names.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::str::FromStr;

const MAX_SOURCE_BYTES: u64 = 64 << 20;
const TAB_WIDTH: usize = 4;

/// Sources that were under one directory when they were compiled, and are now under another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PathMapping {
    pub old: PathBuf,
    pub new: PathBuf,
}

impl PathMapping {
    /// The mapping under which `recorded` is `found`, and its neighbours are found too.
    pub fn between(recorded: &Path, found: &Path) -> Self {
        let mut old = recorded.to_owned();
        let mut new = found.to_owned();
        while old.file_name().is_some() && old.file_name() == new.file_name() {
            old.pop();
            new.pop();
        }
        Self { old, new }
    }

    fn apply(&self, path: &Path) -> Option<PathBuf> {
        let rest = path.strip_prefix(&self.old).ok()?;
        Some(self.new.iter().chain(rest.strip_prefix("/").unwrap_or(rest)).collect())
    }
}

impl FromStr for PathMapping {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (old, new) = text.split_once('=').ok_or("expected OLD=NEW, such as /build/app=.")?;
        Ok(Self { old: old.into(), new: new.into() })
    }
}

/// Where a file now is, and its lines with tabs expanded. The mappings are tried first, in order.
pub fn find_source(recorded: &Path, mappings: &[PathMapping]) -> Option<(PathBuf, Vec<String>)> {
    let mapped = mappings.iter().filter_map(|mapping| mapping.apply(recorded));
    mapped.chain([recorded.into()]).find_map(|path| read_lines(&path).map(|lines| (path, lines)))
}

/// The path comes from a recording, so only a regular file of a sane size is opened.
fn read_lines(path: &Path) -> Option<Vec<String>> {
    let size =
        path.metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_SOURCE_BYTES)?.len();
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(size).read_to_end(&mut bytes).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    Some(text.trim_start_matches('\u{feff}').lines().map(expand_tabs).collect())
}

fn expand_tabs(line: &str) -> String {
    let mut pieces = line.trim_end().split('\t');
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    let mut column = expanded.chars().count();
    for piece in pieces {
        let spaces = TAB_WIDTH - column % TAB_WIDTH;
        expanded.extend(std::iter::repeat_n(' ', spaces).chain(piece.chars()));
        column += spaces + piece.chars().count();
    }
    expanded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_found_file_maps_its_neighbours() {
        let mapping =
            PathMapping::between(Path::new("/build/x/src/a.c"), Path::new("/home/app/src/a.c"));
        assert_eq!(mapping.apply(Path::new("/build/x/lib/b.c")), Some("/home/app/lib/b.c".into()));
        assert_eq!(mapping.apply(Path::new("/build/xy/b.c")), None);

        let relative = PathMapping::between(Path::new("src/a.c"), Path::new("/app/src/a.c"));
        assert_eq!(relative.apply(Path::new("src/a.c")), Some("/app/src/a.c".into()));
        let renamed = PathMapping::between(Path::new("/x/a.c"), Path::new("/y/b.c"));
        assert_eq!(renamed.apply(Path::new("/x/a.c")).unwrap().as_os_str(), "/y/b.c");
    }
}
