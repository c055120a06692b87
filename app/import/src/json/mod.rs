//! Profiles in JSON, whose frames are names with a source file.

pub mod speedscope;
pub mod v8;

use memchr::memmem;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use smolder_model::*;

use crate::Error;

/// Whether `head` starts a JSON object that has one of these texts.
fn mentions(head: &[u8], texts: &[&str]) -> bool {
    let object = head.trim_ascii_start().strip_prefix(b"{");
    object.is_some_and(|rest| rest.trim_ascii_start().starts_with(b"\""))
        && texts.iter().any(|text| memmem::find(head, text.as_bytes()).is_some())
}

fn parse<T: for<'a> Deserialize<'a>>(bytes: &[u8], format: &'static str) -> Result<T, Error> {
    // DOS editors end a file with Ctrl-Z.
    let text = String::from_utf8_lossy(bytes);
    serde_json::from_str(text.trim_end_matches(['\x1a', '\0']))
        .map_err(|cause| Error::Damaged { format, cause: Box::new(Sentence::verbatim(cause)) })
}

/// Each source file counts as a library, which tells apart the functions that share a name.
#[derive(Default)]
struct Sources(FxHashMap<StringId, LibraryId>);

impl Sources {
    fn frame(&mut self, name: &str, path: &str, kind: CodeKind, builder: &mut Builder) -> Frame {
        let file = builder.string(path);
        let library = (!path.is_empty()).then(|| {
            *self.0.entry(file).or_insert_with(|| {
                let name = builder.string(file_name(path));
                builder.add_library(Library { name, path: file, kind, ..Library::default() })
            })
        });
        let name = builder.string(name);
        let function = builder.function(Function { name, library, kind, ..Function::default() });
        Frame { function, file, line: 0 }
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or(path)
}

fn location(frame: Frame, builder: &mut Builder) -> LocationId {
    let library = builder.definitions().functions[frame.function].library;
    let location = builder.add_location(library, 0);
    builder.name_location(location, &[frame]);
    location
}

fn nanos(value: f64) -> Nanos {
    clamp_time(value as Nanos)
}
