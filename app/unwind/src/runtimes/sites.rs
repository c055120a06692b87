//! The locations of script frames.

use rustc_hash::FxHashMap;
use smolder_model::{
    Builder, CodeKind, LocationId, Nanos, Renumbering, ScriptCall, ScriptLocations, Warning,
    WarningKind,
};
use smolder_symbols::unwind::Ending;
use smolder_walk::ScriptFrame;

use super::merge::{Native, Placed, merge};
use super::{Notes, Reader, reader};
use crate::RawStack;

/// The kernel takes no more from one stack.
const MAX_FRAMES: usize = 1024;
/// The key of the one frame that `report_nonsense` leaves. Its detail is the runtime's version.
const NONSENSE: u64 = 0;
/// Now and then a sample meets a runtime in the middle of a change. It does not so often in a row.
const NONSENSE_IN_A_ROW: u32 = 20;

#[derive(Default)]
pub(crate) struct ScriptSites {
    pub notes: Notes,
    known: FxHashMap<(u64, u64, u32), LocationId>,
    /// By the fingerprint of the address space.
    nonsense: FxHashMap<usize, u32>,
    placed: Vec<Placed<LocationId>>,
    native: Vec<LocationId>,
}

impl ScriptSites {
    /// Adds the sample's script frames to the user's part of `locations`, which starts at `first`.
    pub fn merge(
        &mut self,
        builder: &mut Builder,
        scripts: &mut ScriptLocations,
        raw: RawStack,
        locations: &mut Vec<LocationId>,
        first: usize,
        ending: Ending,
    ) -> Ending {
        let count = self.place(builder, scripts, raw);
        let is_cut = count == MAX_FRAMES;
        self.native.clear();
        self.native.extend(locations.drain(first..));
        let native = Native {
            frames: &self.native,
            stack_pointers: raw.walk.stack_pointers,
            is_complete: ending == Ending::Complete,
        };
        let profile = builder.definitions();
        let is_generated = |location: LocationId| {
            let library = profile.locations[location].library;
            library.is_some_and(|library| profile.libraries[library].kind == CodeKind::Jit)
        };
        merge(native, &self.placed, is_cut, is_generated, locations);
        if is_cut { Ending::Truncated } else { ending }
    }

    /// Fills `placed`, and gives how many frames the sample has.
    fn place(
        &mut self,
        builder: &mut Builder,
        scripts: &mut ScriptLocations,
        raw: RawStack,
    ) -> usize {
        self.placed.clear();
        let process = raw.space.fingerprint();
        let mut count = 0;
        // A frame without an address of its own has its caller's.
        let mut unplaced = 0;
        for frame in raw.walk.script_frames() {
            let Some(reader) = reader(frame.runtime) else { continue };
            if frame.a == NONSENSE {
                self.note_nonsense(builder, process, reader, frame.detail);
                return 0;
            }
            count += 1;
            let replaces_compiled = reader.replaces_compiled_frames(&frame);
            let location = self.location(builder, scripts, reader, &frame);
            self.placed.extend(location.map(|frame| Placed {
                frame,
                stack_address: 0,
                replaces_compiled,
            }));
            if frame.stack_address != 0 {
                for placed in &mut self.placed[unplaced..] {
                    placed.stack_address = frame.stack_address;
                }
                unplaced = self.placed.len();
            }
        }
        self.nonsense.remove(&process);
        count
    }

    fn location(
        &mut self,
        builder: &mut Builder,
        scripts: &mut ScriptLocations,
        reader: &dyn Reader,
        frame: &ScriptFrame,
    ) -> Option<LocationId> {
        let key = (frame.a, frame.b, frame.detail);
        if let Some(&location) = self.known.get(&key) {
            return Some(location);
        }
        let calls: Vec<ScriptCall> = reader.frames(frame, &self.notes);
        let location = scripts.location(builder, &calls)?;
        self.known.insert(key, location);
        Some(location)
    }

    fn note_nonsense(
        &mut self,
        builder: &mut Builder,
        process: usize,
        reader: &dyn Reader,
        version: u32,
    ) {
        let count = self.nonsense.entry(process).or_default();
        *count = count.saturating_add(1);
        if *count == NONSENSE_IN_A_ROW {
            let runtime = match (version >> 8, version & 0xff) {
                (major, 0) => format!("{} {major}", reader.name()),
                (major, minor) => format!("{} {major}.{minor}", reader.name()),
            };
            let warning = Warning::new(
                WarningKind::Incomplete,
                "The memory of a process of {runtime} was not laid out as Smolder expects, so some \
                 stacks have only native frames.",
            );
            builder.warn(warning.with("runtime", runtime));
        }
    }

    pub fn forget_old(&mut self, time: Nanos) {
        self.notes.forget_old(time);
        self.known.retain(|&(key, ..), _| self.notes.get(key).is_some());
        self.nonsense.clear();
    }

    pub fn renumber(&mut self, ids: &Renumbering) {
        self.known.retain(|_, location| ids.update(location));
    }
}
