//! JavaScript in Node 18 to 26, with `v8.h`. V8 exports its layout as constants for debuggers.

use std::ops::RangeInclusive;
use std::path::Path;

use smolder_model::{ListedName, ScriptCall};
use smolder_symbols::{ElfAddress, Exports};
use smolder_walk::ScriptFrame;

use super::notes::{Note, PARTS};
use super::{Notes, Reader, Unsupported, script_call};

/// The constants do not say where a scope keeps its function's name, so that is checked by hand.
const VERSIONS: RangeInclusive<u64> = 10..=14;
const WORD: u64 = 8;

/// What `v8.h` takes for granted, by the start of its constant's name.
const ASSUMED: [(&str, i32); 12] = [
    ("TaggedSize\0", 8),
    ("off_fp_context\0", -8),
    ("off_fp_function\0", -16),
    ("FirstNonstringType\0", 128),
    ("StringRepresentationMask\0", 7),
    ("OneByteStringTag\0", 8),
    ("SeqStringTag\0", 0),
    ("ConsStringTag\0", 1),
    ("ExternalStringTag\0", 2),
    ("SlicedStringTag\0", 3),
    ("ThinStringTag\0", 5),
    ("scopeinfo_idx_ncontextlocals\0", 2),
];

pub(super) struct V8;

impl Reader for V8 {
    fn id(&self) -> u32 {
        2
    }

    fn name(&self) -> &'static str {
        "V8"
    }

    fn parameters(&self, _: &Path, exports: &Exports) -> Option<Result<Vec<u64>, Unsupported>> {
        exports.address("v8dbg_SmiTag")?;
        let [major, minor] = ["major", "minor"].map(|part| {
            let address = exports.address(&format!("_ZN2v88internal7Version6{part}_E"))?;
            u64::try_from(integer(exports, address)?).ok()
        });
        let Some((major, minor)) = major.zip(minor) else {
            return Some(Err(Unsupported("Node with an unknown V8".into())));
        };
        let layout = VERSIONS.contains(&major).then(|| layout(exports, [major, minor])).flatten();
        Some(layout.ok_or_else(|| Unsupported(format!("Node with V8 {major}.{minor}"))))
    }

    fn frames(&self, frame: &ScriptFrame, notes: &Notes) -> Vec<ScriptCall> {
        Vec::from_iter(notes.get(frame.a).and_then(call))
    }

    /// An interrupted built-in has a name of its own to show.
    fn replaces_compiled_frames(&self, frame: &ScriptFrame) -> bool {
        frame.detail == 0
    }
}

/// An `int` that starts as zero is not in the file.
fn integer(exports: &Exports, address: ElfAddress) -> Option<i32> {
    if exports.binary.file_offset(address).is_none() {
        return Some(0);
    }
    Some(i32::from_le_bytes(exports.read(address, 4)?.try_into().ok()?))
}

/// `struct v8_layout`. A field's constant ends with its type, which versions spell differently.
fn layout(exports: &Exports, [major, minor]: [u64; 2]) -> Option<Vec<u64>> {
    let constant =
        |start: &str| integer(exports, exports.address_starting(&format!("v8dbg_{start}"))?);
    if ASSUMED.iter().any(|&(name, value)| constant(name) != Some(value)) {
        return None;
    }
    let value = |start: &str| u64::try_from(constant(start)?).ok();
    Some(vec![
        major,
        minor,
        value("class_Map__instance_type__")?,
        value("class_JSFunction__shared__")?,
        value("class_SharedFunctionInfo__name_or_scope_info__")?,
        value("class_SharedFunctionInfo__script_")?,
        value("class_Script__name__")?,
        // The script's id has no constant.
        value("class_Script__line_ends__")? + WORD,
        (1 + value("scopeinfo_idx_first_vars\0")?) * WORD,
        value("class_String__length__")?,
        value("class_SeqOneByteString__chars__")?,
        value("type_SharedFunctionInfo__")?,
        value("type_ScopeInfo__")?,
        value("type_Script__")?,
    ])
}

/// `None` for a built-in function, whose native frame has its name.
fn call(note: &Note) -> Option<ScriptCall> {
    let [file_parts, wide_parts, is_built_in, _] = note.numbers;
    if is_built_in != 0 {
        return None;
    }
    let mut letters = [Vec::new(), Vec::new()];
    for index in 0..PARTS {
        let letters = &mut letters[usize::from(index as u64 >= file_parts)];
        let part = note.part(index);
        if wide_parts >> index & 1 == 1 {
            letters.extend(part.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair)));
        } else {
            letters.extend(part.iter().map(|&latin1| u16::from(latin1)));
        }
    }
    let [script, name] = letters.map(|letters| String::from_utf16_lossy(&letters));
    Some(script_call(ListedName::of_javascript(&name, &script)))
}
