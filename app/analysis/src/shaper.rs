//! Decides which frames a shape keeps.

use rustc_hash::FxHashMap;
use smolder_model::*;

use crate::{Code, Error, Shape};

/// How the files of the scripts that are built into a runtime begin.
const RUNTIME_FILES: [&str; 4] = ["<frozen ", "node:", "self-hosted", "resource:///org/gnome/gjs/"];

/// A frame of a shaped stack.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StackFrame {
    pub location: LocationId,
    pub frame: Frame,
    /// It was inlined into the frame before it.
    pub inlined: bool,
}

pub(crate) struct Shaper {
    hidden: Table<FunctionId, bool>,
    roots: Option<Table<FunctionId, bool>>,
    inlined: bool,
    pub collapse_recursion: bool,
}

impl Shaper {
    pub fn new(profile: &Snapshot, shape: &Shape) -> Result<Self, Error> {
        let is_hidden = |function| shape.hide_system && is_system(profile, function);
        let mut hidden: Table<FunctionId, bool> = profile.functions.iter().map(is_hidden).collect();
        for code in &shape.hide {
            // An interpreter's glue can be thousands of these.
            if let Code::Function(id) = *code
                && id.index() < hidden.len()
            {
                hidden[id] = true;
                continue;
            }
            let functions = code.functions(profile)?;
            hidden.iter_mut().zip(functions.iter()).for_each(|(hidden, also)| *hidden |= also);
        }
        // Without its marker, a stack that was cut short would pass for a whole one.
        for (id, function) in profile.functions.entries() {
            hidden[id] &= function.kind != CodeKind::Truncated;
        }
        let roots = shape.root.as_ref().map(|code| code.functions(profile)).transpose()?;
        Ok(Self {
            hidden,
            roots,
            inlined: shape.inlined,
            collapse_recursion: shape.collapse_recursion,
        })
    }

    pub fn keeps_every_frame(&self) -> bool {
        self.inlined && !self.collapse_recursion && !self.has_root() && !self.hidden.contains(&true)
    }

    /// Whether frames are left out until one [`is_root`](Self::is_root).
    pub fn has_root(&self) -> bool {
        self.roots.is_some()
    }

    #[inline]
    pub fn is_root(&self, function: FunctionId) -> bool {
        self.roots.as_ref().is_some_and(|roots| roots[function])
    }

    #[inline]
    pub fn shows(&self, function: FunctionId, inlined: bool) -> bool {
        !self.hidden[function] && (self.inlined || !inlined)
    }

    /// A stack's frames, outermost first.
    pub fn frames(&self, profile: &Snapshot, stack: StackId) -> Vec<StackFrame> {
        let mut frames = Vec::new();
        for location in profile.walk(stack) {
            for (depth, &frame) in profile.frames(location).iter().enumerate().rev() {
                frames.push(StackFrame { location, frame, inlined: depth > 0 });
            }
        }
        frames.reverse();
        if self.has_root() {
            let root = frames.iter().position(|it| self.is_root(it.frame.function));
            frames.drain(..root.unwrap_or(frames.len()));
        }
        frames.retain(|it| self.shows(it.frame.function, it.inlined));
        if self.collapse_recursion { collapse(frames) } else { frames }
    }
}

/// Where a function recurs, its outer frame stays, but takes the inner one's place in the code.
fn collapse(frames: Vec<StackFrame>) -> Vec<StackFrame> {
    let mut kept: Vec<StackFrame> = Vec::new();
    let mut positions = FxHashMap::<FunctionId, usize>::default();
    for mut frame in frames {
        if let Some(&outer) = positions.get(&frame.frame.function) {
            frame.inlined = kept[outer].inlined;
            for dropped in kept.drain(outer..) {
                positions.remove(&dropped.frame.function);
            }
        }
        positions.insert(frame.frame.function, kept.len());
        kept.push(frame);
    }
    kept
}

/// Whether a function is in the kernel, in a shared library of the distribution, or in the standard
/// library of a script's language.
pub(crate) fn is_system(profile: &Snapshot, function: &Function) -> bool {
    if let Some(file) = profile.script_file(function) {
        let is_installed = file.contains("/site-packages/") || file.contains("/dist-packages/");
        let is_pythons = file.contains("/lib/python3.") || file.contains("/lib64/python3.");
        return (is_pythons && !is_installed)
            || RUNTIME_FILES.iter().any(|it| file.starts_with(it));
    }
    let in_system_library = |id: LibraryId| {
        let library = &profile.libraries[id];
        let name = &profile.strings[library.name];
        let path = &profile.strings[library.path];
        let in_system_directory = path.starts_with("/lib") || path.starts_with("/usr/lib");
        name == "[vdso]" || (in_system_directory && path.contains(".so"))
    };
    function.kind == CodeKind::Kernel || function.library.is_some_and(in_system_library)
}
