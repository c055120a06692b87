//! Puts the frames of one of GJS's samples into a native stack of the same moment.
//!
//! The two have no addresses in common. But each call from JavaScript into a library shows in both:
//! as a label in one, and as a step from GJS to libffi in the other. Between two such calls, the
//! JavaScript frames go where the native stack enters the engine.

use rustc_hash::FxHashMap;
use smolder_model::{
    Builder, CodeKind, Definitions, ListedName, LocationId, ScriptCall, ScriptLocations, StackId,
};

const ENGINE: &str = "libmozjs-";
const GJS: &str = "libgjs.";
const FOREIGN_CALL: &str = "libffi.";

fn library(profile: &Definitions, location: LocationId) -> &str {
    let library = profile.locations[location].library;
    library.map_or("", |id| &profile.strings[profile.libraries[id].name])
}

/// Whether a stack runs through the engine, and the kernel has not read its script frames.
pub(super) fn lacks_script_frames(profile: &Definitions, stack: StackId) -> bool {
    let is_script = |location| {
        let frame = profile.frames(location).first();
        frame.is_some_and(|it| profile.functions[it.function].kind == CodeKind::Jit && it.line > 0)
    };
    profile.walk(stack).any(|location| library(profile, location).starts_with(ENGINE))
        && !profile.walk(stack).any(is_script)
}

#[derive(Debug, PartialEq)]
enum Label {
    Function(ScriptCall),
    ForeignCall,
    /// What the engine or GJS is doing, which the native frames tell too.
    Other,
}

impl Label {
    /// Such as `draw (file:///app.js:20:3)`, `app.js:20:3`, `app.js` or `function GLib.usleep`.
    fn parse(label: &str) -> Self {
        let named = label.strip_suffix(')').and_then(|rest| rest.split_once(" ("));
        let (name, place) = named.unwrap_or(("", label));
        let numbered = |text: &'_ str| {
            let (rest, number) = text.rsplit_once(':')?;
            Some((rest.len(), number.parse::<u32>().ok()?))
        };
        let last = numbered(place);
        let position = last.and_then(|(end, _)| numbered(&place[..end])).or(last);
        let (name, file, line) = match position {
            Some((end, line)) => (name, &place[..end], line),
            None if label.ends_with(".js") || label.ends_with(".mjs") => ("(top level)", label, 1),
            None if is_foreign_call(label) => return Self::ForeignCall,
            None => return Self::Other,
        };
        let ListedName { name, file, .. } = ListedName::of_javascript(name, file);
        Self::Function(ScriptCall { name: name.into(), file: file.into(), line })
    }
}

/// GJS puts the name of the receiver, and a dot, before the kind of call.
fn is_foreign_call(label: &str) -> bool {
    let kind = label.split(' ').next().and_then(|first| first.rsplit('.').next());
    label.contains(' ') && matches!(kind, Some("function" | "method" | "vfunc"))
}

#[derive(Default)]
pub(super) struct Splicer {
    known: FxHashMap<(StackId, StackId), StackId>,
}

impl Splicer {
    /// `None` if the two cannot be stacks of one moment.
    pub fn splice(
        &mut self,
        builder: &mut Builder,
        scripts: &mut ScriptLocations,
        native: StackId,
        own: StackId,
    ) -> Option<StackId> {
        if let Some(&stack) = self.known.get(&(native, own)) {
            return Some(stack);
        }
        let profile = builder.definitions();
        let mut locations = Vec::from_iter(profile.walk(native));
        locations.reverse();
        let entries = engine_entries(profile, &locations)?;
        let groups = groups(profile, own)?;
        // GJS labels a call while it is still converting the arguments.
        let is_converting = groups.len() == entries.len() + 1 && groups.last()?.is_empty();
        if groups.len() != entries.len() && !is_converting {
            return None;
        }
        for (entry, calls) in entries.into_iter().zip(groups).rev() {
            if !calls.is_empty() {
                let after = entry? + 1;
                let calls = calls.chunks(1).filter_map(|call| scripts.location(builder, call));
                locations.splice(after..after, calls);
            }
        }
        let stack = locations.into_iter().fold(StackId::EMPTY, |at, next| builder.stack(at, next));
        self.known.insert((native, own), stack);
        Some(stack)
    }
}

/// For each stretch between foreign calls, its first frame in the engine. `None` if the stack is cut.
fn engine_entries(profile: &Definitions, root_first: &[LocationId]) -> Option<Vec<Option<usize>>> {
    profile.locations[*root_first.first()?].library?;
    let mut entries = vec![None];
    let mut caller = "";
    for (depth, &location) in root_first.iter().enumerate() {
        let library = library(profile, location);
        if library.starts_with(ENGINE) {
            entries.last_mut()?.get_or_insert(depth);
        } else if caller.starts_with(GJS) && library.starts_with(FOREIGN_CALL) {
            entries.push(None);
        }
        caller = library;
    }
    Some(entries)
}

/// The functions between foreign calls, outermost first. `None` if a label has not come.
fn groups(profile: &Definitions, own: StackId) -> Option<Vec<Vec<ScriptCall>>> {
    let mut groups = vec![Vec::new()];
    for location in Vec::from_iter(profile.walk(own)).into_iter().rev() {
        match Label::parse(profile.function_name(profile.frames(location).first()?.function)) {
            Label::Function(call) => groups.last_mut()?.push(call),
            Label::ForeignCall => groups.push(Vec::new()),
            Label::Other => {}
        }
    }
    Some(groups)
}

#[cfg(test)]
mod tests {
    use smolder_model::{Function, Library};

    use super::*;

    /// Each frame is `library!function`, or a label.
    fn stack(builder: &mut Builder, frames: &[&str]) -> StackId {
        frames.iter().fold(StackId::EMPTY, |parent, frame| {
            let library = frame.split_once('!').map(|(library, _)| {
                let name = builder.string(library);
                builder.add_library(Library { name, ..Library::default() })
            });
            let name = builder.string(frame.rsplit('!').next().unwrap());
            let location = builder.location_of(Function { name, library, ..Function::default() });
            builder.stack(parent, location)
        })
    }

    #[test]
    fn functions_go_where_the_engine_is_entered_between_foreign_calls() {
        let builder = &mut Builder::new();
        let native = [
            "gjs!main",
            "libmozjs-128.so!JS_ExecuteScript",
            "libgjs.so.0!invoke",
            "libffi.so.8!ffi_call",
            "libglib-2.0.so!g_main_loop_run",
            "libmozjs-128.so!JS_CallFunctionValue",
            "libmozjs-128.so!Interpret",
        ];
        let own = [
            "js::RunScript",
            "tick.js",
            "(unknown).method GLib.MainLoop.run",
            "js::RunScript",
            "onTick (file:///my%20app/tick.js:6:16)",
            "tick.js:9:2",
            "(unknown).function GLib.usleep",
        ];
        let native = stack(builder, &native);
        let mut spliced = |own: &[&str]| {
            let own = stack(builder, own);
            let scripts = &mut ScriptLocations::default();
            let stack = Splicer::default().splice(builder, scripts, native, own)?;
            let profile = builder.definitions();
            let frames = profile.walk(stack).map(|location| profile.frames(location)[0]);
            let names =
                frames.map(|it| format!("{}:{}", profile.function_name(it.function), it.line));
            Some(Vec::from_iter(names).join(" < ").replace(":0", ""))
        };
        let expected = "Interpret < (anonymous in tick.js):9 < onTick:6 < JS_CallFunctionValue < \
                        g_main_loop_run < ffi_call < invoke < (top level):1 < JS_ExecuteScript < main";
        assert_eq!(spliced(&own).as_deref(), Some(expected));
        assert_eq!(spliced(&own[..6]).as_deref(), Some(expected));
        assert_eq!(spliced(&own[..2]), None);
    }
}
