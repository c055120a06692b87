//! Where each version of CPython keeps what `python.h` reads.
//!
//! Up to 3.12 the offsets are those of each version's headers, and hold for all of its releases.
//! From 3.13 on, the binary lists them itself, at the start of `_PyRuntime`.

use std::path::Path;

use smolder_symbols::{Architecture, Exports};

use crate::runtimes::Unsupported;

/// One row for each field of `struct python` from `first_interpreter` on, and a column for each of
/// 3.10, 3.11 and 3.12. The last two columns are 3.13 and 3.14: where the binary lists that offset.
/// A field that a version lacks is 0.
#[rustfmt::skip]
const OFFSETS: [[u16; 5]; 19] = [
    [ 32,  40,  40,  40,  40], // first_interpreter
    [  0,   0,   0,  64,  64], // next_interpreter
    [  8,  16,  72,  72,  72], // first_thread
    [  8,   8,   8, 168, 192], // next_thread
    [176, 152, 136, 192, 216], // thread_id
    [ 24,   0,   0, 184, 208], // thread_frame
    [ 48,  56,  56,   0,   0], // thread_loop
    [  0,   8,   0,   0,   0], // loop_frame
    [  8,  16,   8,   0,   0], // loop_previous
    [ 24,  48,   8, 232, 256], // frame_previous
    [ 32,  32,   0, 240, 264], // frame_code
    [ 96,  56,  56, 248, 272], // frame_instruction
    [  0,  69,  70, 264, 288], // frame_owner
    [104, 112, 112, 280, 320], // code_file
    [112, 128, 128, 296, 336], // code_name
    [ 40,  72,  68, 312, 352], // code_first_line
    [120, 136, 136, 304, 344], // code_lines
    [  0, 184, 192, 344, 384], // code_instructions
    [ 48,  48,  40, 560, 640], // ascii_size
];
const OLDEST: u64 = 10;
const FIRST_TO_LIST: u64 = 13;
const LIST_MAGIC: &[u8] = b"xdebugpy";
const LIST_SIZE: u64 = 1024;
const LIST_FREE_THREADED: usize = 16;
/// In the byte of `Py_Version` that holds the level, for a candidate. Until then layouts change.
const RELEASE_CANDIDATE: u8 = 0xc0;

pub(super) fn parameters(path: &Path, exports: &Exports) -> Result<Vec<u64>, Unsupported> {
    let Some((minor, is_released)) = version(exports) else {
        let name = path.file_name().unwrap_or_default().display();
        return Err(Unsupported(format!("Python ({name})")));
    };
    let unsupported = |kind: &str| Unsupported(format!("Python 3.{minor}{kind}"));
    let column = minor.checked_sub(OLDEST).filter(|&column| column < OFFSETS[0].len() as u64);
    let column = column.ok_or_else(|| unsupported(""))? as usize;
    if !is_released {
        return Err(unsupported("-dev"));
    }
    let symbols = exports.address("_PyRuntime").zip(exports.address("PyCode_Type"));
    let symbols = symbols.filter(|_| exports.binary.architecture() == Architecture::X86_64);
    let (state, code_type) = symbols.ok_or_else(|| unsupported(""))?;

    let mut offsets = OFFSETS.map(|row| u64::from(row[column]));
    if minor >= FIRST_TO_LIST {
        let list = exports.read(state, LIST_SIZE).filter(|list| list.starts_with(LIST_MAGIC));
        let list = list.ok_or_else(|| unsupported(""))?;
        let word = |at: usize| u64::from_le_bytes(list.as_chunks().0[at / 8]);
        if word(LIST_FREE_THREADED) != 0 {
            return Err(unsupported("t"));
        }
        offsets = offsets.map(|at| if at == 0 { 0 } else { word(at as usize) });
    }
    Ok([minor, state.0, code_type.0].into_iter().chain(offsets).collect())
}

/// The minor version of Python 3, and whether its layout was final.
fn version(exports: &Exports) -> Option<(u64, bool)> {
    if let Some(address) = exports.address("Py_Version") {
        let [level, _, minor, 3] = exports.read(address, 4)?[..] else { return None };
        return Some((minor.into(), level >= RELEASE_CANDIDATE));
    }
    // Before 3.11, a version shows in the newest function that it has.
    let firsts = [("PyAIter_Check", 10), ("PyCMethod_New", 9), ("Py_BytesMain", 8)];
    let (_, minor) = firsts.into_iter().find(|(name, _)| exports.address(name).is_some())?;
    Some((minor, true))
}
