//! The frames of scripts. A script's source file is its library, so a function is known by its name
//! and its file, whatever line it is on.

use rustc_hash::FxHashMap;

use crate::{Builder, CodeKind, Frame, Function, Library, LibraryId, LocationId, Renumbering};

/// Files that go by the name of their directory.
const ENTRY_POINTS: [&str; 4] = ["__init__.", "__main__.", "index.", "extension."];

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ScriptCall {
    pub name: String,
    /// Empty, or any text, for code that has no file.
    pub file: String,
    /// 0 when unknown.
    pub line: u32,
}

/// Gives each line of each function one location, however many processes run it.
#[derive(Default)]
pub struct ScriptLocations {
    libraries: FxHashMap<String, LibraryId>,
    locations: FxHashMap<Vec<ScriptCall>, LocationId>,
}

impl ScriptLocations {
    /// `calls` are a function and those that are inlined into it. `None` if there is none.
    pub fn location(&mut self, builder: &mut Builder, calls: &[ScriptCall]) -> Option<LocationId> {
        if let Some(&location) = self.locations.get(calls) {
            return Some(location);
        }
        let library = self.library(builder, &calls.first()?.file);
        let frames = Vec::from_iter(calls.iter().map(|call| self.frame(builder, call)));
        let location = builder.add_location(Some(library), 0);
        builder.name_location(location, &frames);
        self.locations.insert(calls.to_vec(), location);
        Some(location)
    }

    /// For a location that has an address.
    pub fn frame(&mut self, builder: &mut Builder, call: &ScriptCall) -> Frame {
        let function = Function {
            name: builder.string(&call.name),
            library: Some(self.library(builder, &call.file)),
            kind: CodeKind::Jit,
            ..Function::default()
        };
        let file = builder.string(&call.file);
        Frame { function: builder.function(function), file, line: call.line }
    }

    fn library(&mut self, builder: &mut Builder, file: &str) -> LibraryId {
        if let Some(&library) = self.libraries.get(file) {
            return library;
        }
        let name = builder.string(short_file_name(file));
        let path = builder.string(file);
        let kind = CodeKind::Jit;
        let library = builder.add_library(Library { name, path, kind, ..Library::default() });
        self.libraries.insert(file.into(), library);
        library
    }

    pub fn renumber(&mut self, ids: &Renumbering) {
        self.libraries.retain(|_, library| ids.update(library));
        self.locations.retain(|_, location| ids.update(location));
    }
}

fn short_file_name(file: &str) -> &str {
    let mut starts = file.rmatch_indices('/').map(|(slash, _)| &file[slash + 1..]);
    match starts.next().unwrap_or(file) {
        "" => "[jit]",
        name if ENTRY_POINTS.iter().any(|entry| name.starts_with(entry)) => {
            starts.next().unwrap_or(file)
        }
        name => name,
    }
}
