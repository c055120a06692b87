//! Folded stacks: one `root;…;leaf WEIGHT` on each line.

use std::io::{self, BufWriter, Write};

use rustc_hash::FxHashMap;
use smolder_analysis::{Label, View};
use smolder_import::folded::{INLINED_SUFFIX, JIT_SUFFIX, KERNEL_SUFFIX};
use smolder_model::{CodeKind, Unit};

use crate::bounded::{self, Bounded};

const UNKNOWN: &str = "[unknown]";

/// Writes a line for each path of the view's tree that has weight of its own.
pub fn write(view: &View, output: impl Write) -> io::Result<()> {
    bounded::check_stacks(view.profile(), view.stacks())?;
    let mut output = BufWriter::new(Bounded::new(view.profile(), output));
    let mut frames = FxHashMap::default();
    // Most readers take only whole numbers, and parts of a microsecond say nothing.
    let precision = if view.unit() == Unit::Microseconds { 1.0 } else { 1e9 };
    view.for_each_path(|labels, weight| {
        for (depth, &(label, inlined)) in labels.iter().enumerate() {
            let frame = frames.entry((label, inlined));
            let frame: &String = frame.or_insert_with(|| frame_text(view, label, inlined));
            match depth {
                0 if frame.starts_with('#') || frame.starts_with("//") => output.write_all(b"_")?,
                0 => {}
                _ => output.write_all(b";")?,
            }
            output.write_all(frame.as_bytes())?;
        }
        let stand_in = if labels.is_empty() { UNKNOWN } else { "" };
        let weight = weight.trunc() + (weight.fract() * precision).round() / precision;
        writeln!(output, "{stand_in} {weight}")
    })?;
    output.flush()
}

/// A name that stays one frame on one line.
fn frame_text(view: &View, label: Label, inlined: bool) -> String {
    let name = view.plain_name(label).replace(';', ":").replace(char::is_control, " ");
    let suffix = match label.function().map(|function| view.profile().functions[function].kind) {
        _ if inlined => INLINED_SUFFIX,
        Some(CodeKind::Kernel) => KERNEL_SUFFIX,
        Some(CodeKind::Jit) => JIT_SUFFIX,
        _ => "",
    };
    format!("{}{suffix}", Some(name.trim()).filter(|name| !name.is_empty()).unwrap_or(UNKNOWN))
}
