//! CPython 3.10 to 3.14, with `python.h`.

mod layout;
mod lines;

use std::path::Path;

use smolder_model::ScriptCall;
use smolder_symbols::Exports;
use smolder_walk::ScriptFrame;

use super::{Notes, Reader, Unsupported};

/// A long line table goes on in the notes that have the next keys.
const MAX_CONTINUATIONS: u64 = 15;

pub(super) struct Python;

impl Reader for Python {
    fn id(&self) -> u32 {
        1
    }

    fn name(&self) -> &'static str {
        "Python"
    }

    fn parameters(&self, path: &Path, exports: &Exports) -> Option<Result<Vec<u64>, Unsupported>> {
        exports.address("Py_GetVersion").and(exports.address("PyEval_EvalCode"))?;
        Some(layout::parameters(path, exports))
    }

    fn frames(&self, frame: &ScriptFrame, notes: &Notes) -> Vec<ScriptCall> {
        Vec::from_iter(call(frame, notes))
    }

    fn replaces_compiled_frames(&self, _: &ScriptFrame) -> bool {
        true
    }
}

fn call(frame: &ScriptFrame, notes: &Notes) -> Option<ScriptCall> {
    let note = notes.get(frame.a)?;
    let [minor_version, first_line, name_width, file_width] = note.numbers;
    let rest = (1..=MAX_CONTINUATIONS).map_while(|n| notes.get(frame.a.wrapping_add(n)));
    let table = note.part(2).iter().chain(rest.flat_map(|note| note.part(0))).copied();
    // Before its first instruction, a frame is at -1.
    let offset = match u32::try_from(frame.detail.cast_signed()) {
        Err(_) => Some(0),
        Ok(instruction) if minor_version == 10 => lines::in_line_table(table, instruction),
        Ok(instruction) => lines::in_location_table(table, instruction),
    };
    let line = offset.and_then(|offset| (first_line as u32).checked_add_signed(offset));
    Some(ScriptCall {
        name: text(note.part(0), name_width).filter(|name| !name.is_empty())?,
        file: text(note.part(1), file_width)?,
        line: line.unwrap_or(0),
    })
}

/// A `str` holds code points, all as wide as its widest.
fn text(bytes: &[u8], width: u64) -> Option<String> {
    let width = matches!(width, 1 | 2 | 4).then_some(width as usize)?;
    let points = bytes.chunks_exact(width).map(|point| {
        let point = point.iter().rev().fold(0, |high, &byte| high << 8 | u32::from(byte));
        char::from_u32(point).unwrap_or(char::REPLACEMENT_CHARACTER)
    });
    Some(points.collect())
}
