//! Java in HotSpot 17, 21 and 25, with `hotspot.h`.

mod layout;
mod lines;

use std::path::Path;

use smolder_model::{ListedName, ScriptCall};
use smolder_symbols::Exports;
use smolder_walk::ScriptFrame;

use super::notes::Note;
use super::{Notes, Reader, Unsupported, script_call};

/// The kinds of frame in `hotspot_names.h`.
const INTERPRETED: u64 = 0;
const STUB: u64 = 2;

pub(super) struct HotSpot;

impl Reader for HotSpot {
    fn id(&self) -> u32 {
        3
    }

    fn name(&self) -> &'static str {
        "Java"
    }

    fn parameters(&self, _: &Path, exports: &Exports) -> Option<Result<Vec<u64>, Unsupported>> {
        exports.address("gHotSpotVMStructs")?;
        Some(layout::parameters(exports))
    }

    fn frames(&self, frame: &ScriptFrame, notes: &Notes) -> Vec<ScriptCall> {
        let note = notes.get(frame.a);
        Vec::from_iter(note.and_then(|note| match frame.b {
            STUB => Some(stub(note)),
            _ => method(frame, note),
        }))
    }

    fn replaces_compiled_frames(&self, _: &ScriptFrame) -> bool {
        false
    }
}

/// Code that the JVM generates for its own use. The call stub's blob holds many others.
fn stub(note: &Note) -> ScriptCall {
    let name = match note.part(0).split(|&byte| byte == 0).next() {
        None | Some([]) => "call stub".into(),
        Some(name) => String::from_utf8_lossy(name),
    };
    ScriptCall { name: format!("[JVM {name}]"), ..ScriptCall::default() }
}

fn method(frame: &ScriptFrame, note: &Note) -> Option<ScriptCall> {
    let [version, code_start, code_size, _] = note.numbers;
    let class = text(note.part(0)).filter(|class| !class.is_empty())?;
    let method = text(note.part(1)).filter(|method| !method.is_empty())?;
    // A class's name leads to its source's directory.
    let file = match (class.rsplit_once('/'), text(note.part(2))?) {
        (Some((package, _)), source) if !source.is_empty() => format!("{package}/{source}"),
        (_, source) => source,
    };
    let bytecode = match frame.b {
        INTERPRETED => frame.detail.wrapping_sub(code_start as u32),
        _ => frame.detail,
    };
    let is_in_code = u64::from(bytecode) < code_size;
    let line =
        is_in_code.then(|| lines::line_at(note.part(3), bytecode, layout::byte_excess(version)));
    let name = format!("{}.{method}", class.replace('/', "."));
    Some(ScriptCall {
        line: line.flatten().unwrap_or(0),
        ..script_call(ListedName::of_java(&name, &file))
    })
}

/// Java's variant of UTF-8 encodes each half of a surrogate pair by itself, and has no zero byte.
fn text(mut bytes: &[u8]) -> Option<String> {
    let mut units = Vec::new();
    while let Some((&first, rest)) = bytes.split_first() {
        let (bits, more) = match first {
            0x01..=0x7f => (first, 0),
            0xc0..=0xdf => (first & 0x1f, 1),
            0xe0..=0xef => (first & 0x0f, 2),
            _ => return None,
        };
        let (following, rest) = rest.split_at_checked(more)?;
        let add =
            |unit: u16, byte: &u8| (byte >> 6 == 2).then(|| unit << 6 | u16::from(byte & 0x3f));
        units.push(following.iter().try_fold(u16::from(bits), add)?);
        bytes = rest;
    }
    Some(String::from_utf16_lossy(&units))
}

#[cfg(test)]
mod tests {
    use super::text;

    #[test]
    fn only_javas_utf_8_is_a_name() {
        assert_eq!(text(b"M\xc3\xbchle\xed\xa0\x81\xed\xb0\x80").unwrap(), "Mühle\u{10400}");
        for nonsense in [&b"a\0"[..], b"\x80", b"\xc3", b"\xc3a"] {
            assert_eq!(text(nonsense), None);
        }
    }
}
