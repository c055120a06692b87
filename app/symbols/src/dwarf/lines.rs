//! A unit's table of source files, and its map from addresses to lines.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use gimli::{IncompleteLineProgram, SectionId};

use super::entry::Text;
use super::file::Bytes;
use super::range_index::RangeIndex;
use super::unit::Unit;
use crate::Error;
use crate::once::once;

#[derive(Default)]
pub(super) struct Lines {
    rows: Vec<Row>,
    /// Each unbroken run of code, with its rows.
    sequences: RangeIndex<Range<usize>>,
}

#[derive(Clone, Copy)]
pub(super) struct Row {
    address: u64,
    pub file: u32,
    pub line: u32,
}

#[derive(Default)]
pub(super) struct Files {
    first_index: u64,
    files: Vec<SourceFile>,
}

struct SourceFile {
    /// `None` for the directory of the compilation.
    directory: Option<Text>,
    name: Option<Text>,
    path: OnceLock<Option<Arc<str>>>,
}

fn with_program<T: Default>(
    unit: &Unit,
    read: impl FnOnce(IncompleteLineProgram<Bytes>) -> Result<T, Error>,
) -> Result<T, Error> {
    let Some(offset) = unit.root.line_program else { return Ok(T::default()) };
    let bytes = unit.home.file.sized_part(SectionId::DebugLine, offset, u64::MAX)?;
    let section = gimli::DebugLine::from(unit.home.file.bytes(&bytes));
    read(section.program(gimli::DebugLineOffset(0), unit.encoding.address_size, None, None)?)
}

impl Lines {
    pub fn read(unit: &Unit) -> Result<Self, Error> {
        with_program(unit, |program| {
            let mut rows = Vec::<Row>::new();
            let mut sequences = Vec::new();
            let mut first = 0;
            let mut program = program.rows();
            while let Some((_, row)) = program.next_row()? {
                let address = row.address();
                if row.end_sequence() {
                    match rows.get(first) {
                        Some(start) if start.address >= unit.home.file.first_code => {
                            sequences.push((start.address..address, first..rows.len()));
                        }
                        _ => rows.truncate(first),
                    }
                    first = rows.len();
                    continue;
                }
                let line = row.line().map_or(0, |line| line.get() as u32);
                let row = Row { address, file: row.file_index() as u32, line };
                match rows[first..].last_mut() {
                    Some(last) if last.address == address => *last = row,
                    Some(last) if (last.file, last.line) == (row.file, line) => {}
                    _ => rows.push(row),
                }
            }
            Ok(Self { rows, sequences: RangeIndex::new(sequences) })
        })
    }

    pub fn find(&self, address: u64) -> Option<Row> {
        let rows = &self.rows[self.sequences.holding(address).next()?.clone()];
        rows[..rows.partition_point(|row| row.address <= address)].last().copied()
    }
}

impl Files {
    pub fn read(unit: &Unit) -> Result<Self, Error> {
        with_program(unit, |program| {
            let header = program.header();
            let files = header.file_names().iter().map(|file| {
                let is_default = file.directory_index() == 0 && unit.root.directory.is_some();
                SourceFile {
                    directory: file.directory(header).filter(|_| !is_default).and_then(Text::of),
                    name: Text::of(file.path_name()),
                    path: OnceLock::new(),
                }
            });
            Ok(Self { first_index: (header.version() < 5).into(), files: files.collect() })
        })
    }

    pub fn path(&self, unit: &Unit, index: u64) -> Result<Option<Arc<str>>, Error> {
        let file = index.checked_sub(self.first_index).and_then(|at| self.files.get(at as usize));
        let Some(file) = file else { return Ok(None) };
        let path = once(&file.path, || {
            let Some(name) = unit.text(file.name.as_ref())? else { return Ok(None) };
            let base = unit.text(unit.root.directory.as_ref())?.unwrap_or_default();
            let directory = unit.text(file.directory.as_ref())?.unwrap_or_default();
            Ok(Some(join([&base, &directory, &name]).into()))
        });
        path.cloned()
    }
}

/// Joins and tidies, so that a header has one path however each unit reached it.
fn join(parts: [&str; 3]) -> String {
    let parts = &parts[parts.iter().rposition(|part| part.starts_with('/')).unwrap_or(0)..];
    let mut names = Vec::new();
    for name in parts.iter().flat_map(|part| part.split('/')) {
        match name {
            "" | "." => {}
            ".." if names.last().is_some_and(|&last| last != "..") => drop(names.pop()),
            _ => names.push(name),
        }
    }
    let root = if parts[0].starts_with('/') { "/" } else { "" };
    format!("{root}{}", names.join("/"))
}

#[cfg(test)]
mod tests {
    use super::join;

    #[test]
    fn paths_are_joined_and_tidied() {
        assert_eq!(join(["/src/build", "../lib/.", "mill.c"]), "/src/lib/mill.c");
        assert_eq!(join(["/src", "/usr/include", "stdio.h"]), "/usr/include/stdio.h");
        assert_eq!(join(["./malloc", "../../include", "list.h"]), "../include/list.h");
        assert_eq!(join(["", "", "mill.c"]), "mill.c");
    }
}
