//! The functions of scripts, which the kernel's walk reads from their runtime's memory.
//!
//! A runtime is a header in `daemon/bpf/programs` and a [`Reader`] here. The reader finds in the
//! runtime's binary what the header needs to know. The header gives each script frame a key, and
//! copies that code's names into a note when it first meets it. The reader decodes the note.
//! Everything in a binary or a note is untrusted.

mod hotspot;
mod merge;
mod notes;
mod python;
mod sites;
mod spidermonkey;
mod v8;

use std::path::Path;

pub(crate) use notes::Notes;
pub(crate) use sites::ScriptSites;
use smolder_model::{Builder, ListedName, ScriptCall, Warning, WarningKind};
use smolder_symbols::{Binary, Exports};
use smolder_walk::ScriptFrame;
use smolder_walk::table::RuntimeMark;
pub(crate) use spidermonkey::is_old_spidermonkey;
pub use spidermonkey::reads_spidermonkey;

use crate::Module;
use crate::runtime::Runtime;

static READERS: &[&dyn Reader] =
    &[&python::Python, &v8::V8, &hotspot::HotSpot, &spidermonkey::SpiderMonkey];

pub(crate) trait Reader: Sync {
    /// Its number in `runtimes.h`.
    fn id(&self) -> u32;

    fn name(&self) -> &'static str;

    /// What its header needs to know, or `None` if the binary is not this runtime.
    fn parameters(&self, path: &Path, exports: &Exports) -> Option<Result<Vec<u64>, Unsupported>>;

    /// Outermost first: there are several where functions are inlined. With none, the native frame
    /// stays. The answer is kept for the frames that differ only in their stack address.
    fn frames(&self, frame: &ScriptFrame, notes: &Notes) -> Vec<ScriptCall>;

    /// Whether script frames take the place of a frame that lies in a binary, as an interpreter's
    /// loop does, or are its callers. They always take the place of generated code.
    fn replaces_compiled_frames(&self, frame: &ScriptFrame) -> bool;
}

/// A runtime that cannot be read, with its version, such as `Python 3.9`.
#[derive(Debug, PartialEq)]
pub(crate) struct Unsupported(pub String);

/// Reading a binary's exports takes time, so this is only for those that have a runtime's name.
pub(crate) fn warn_if_unsupported(builder: &mut Builder, module: &Module) {
    let binary = module.binary().ok().filter(|_| module.runtime != Runtime::Unknown);
    if let Some(Err(Unsupported(runtime))) = binary.and_then(|it| recognize(&module.path, it)) {
        let warning = Warning::new(
            WarningKind::Incomplete,
            "Smolder cannot read the stacks of {runtime}, so only its native frames are shown.",
        );
        builder.warn(warning.with("runtime", runtime));
    }
}

/// `None` if the binary is no runtime.
pub(crate) fn recognize(path: &Path, binary: &Binary) -> Option<Result<RuntimeMark, Unsupported>> {
    let exports = Exports::of(binary)?;
    READERS.iter().find_map(|reader| {
        let parameters = reader.parameters(path, &exports)?;
        Some(parameters.map(|parameters| RuntimeMark { runtime: reader.id(), parameters }))
    })
}

fn script_call(ListedName { name, file, line }: ListedName) -> ScriptCall {
    ScriptCall { name: name.into(), file: file.into(), line }
}

fn reader(id: u32) -> Option<&'static dyn Reader> {
    READERS.iter().copied().find(|reader| reader.id() == id)
}
