//! SpiderMonkey as a library of its own, which is how GJS has it, with `spidermonkey.h`.

use std::path::Path;

use smolder_model::{ListedName, ScriptCall};
use smolder_symbols::{Architecture, Exports};
use smolder_walk::ScriptFrame;

use super::{Notes, Reader, Unsupported};

/// Each version, with the last three fields of `struct moz`. No installed header has them: they
/// are those of Debian's builds, and `./dev runtimes-check` tries them.
const LAYOUTS: [(u32, [u64; 3]); 3] =
    [(102, [304, 112, 0x200]), (128, [248, 104, 0x400]), (140, [256, 104, 0x400])];
const LAST_WITHOUT_FRAME_POINTERS: u32 = 102;

/// Whether the kernel's walk can read the library of this name.
pub fn reads_spidermonkey(library: &str) -> bool {
    LAYOUTS.iter().any(|&(known, _)| Some(known) == version(library))
}

pub(crate) fn is_old_spidermonkey(library: &str) -> bool {
    version(library).is_some_and(|version| version <= LAST_WITHOUT_FRAME_POINTERS)
}

fn version(library: &str) -> Option<u32> {
    library.strip_prefix("libmozjs-")?.split('.').next()?.parse().ok()
}

pub(super) struct SpiderMonkey;

impl Reader for SpiderMonkey {
    fn id(&self) -> u32 {
        7
    }

    fn name(&self) -> &'static str {
        "SpiderMonkey"
    }

    fn parameters(&self, path: &Path, exports: &Exports) -> Option<Result<Vec<u64>, Unsupported>> {
        let version = version(path.file_name()?.to_str()?)?;
        let layout = LAYOUTS.iter().find(|(known, _)| *known == version);
        let layout = layout.filter(|_| exports.binary.architecture() == Architecture::X86_64);
        let Some((_, layout)) = layout else {
            return Some(Err(Unsupported(format!("SpiderMonkey {version}"))));
        };
        let has_frame_pointers = version > LAST_WITHOUT_FRAME_POINTERS;
        let first = [version.into(), has_frame_pointers.into(), exports.binary.size()];
        Some(Ok([&first[..], layout].concat()))
    }

    fn frames(&self, frame: &ScriptFrame, notes: &Notes) -> Vec<ScriptCall> {
        let Some(note) = notes.get(frame.a) else { return Vec::new() };
        let [is_function, line, width, _] = note.numbers;
        let name = match note.part(1) {
            [] if is_function == 0 => "(top level)".into(),
            latin1 if width == 1 => latin1.iter().copied().map(char::from).collect(),
            utf16 => String::from_utf16_lossy(&Vec::from_iter(
                utf16.as_chunks().0.iter().copied().map(u16::from_le_bytes),
            )),
        };
        let file = String::from_utf8_lossy(note.part(0));
        let ListedName { name, file, .. } =
            ListedName::of_javascript(&name, file.trim_end_matches('\0'));
        vec![ScriptCall { name: name.into(), file: file.into(), line: line as u32 }]
    }

    fn replaces_compiled_frames(&self, _: &ScriptFrame) -> bool {
        true
    }
}
