//! Tells Smolder's own work from the work that it recorded.

use smolder_model::*;

use crate::View;
use crate::slice::{Slice, Weights};

const DAEMON: &str = "smolderd";
const PRELOAD_LIBRARY: &str = "libsmolder_preload.so";
/// Where a thread runs an instruction that has a probe on it, and how it enters the kernel for one.
const PROBE_FUNCTIONS: [&str; 4] =
    ["[probe]", "asm_exc_int3", "asm_exc_debug", "uprobe_notify_resume"];

/// Whether a process took part in making this recording. A Smolder that is itself the target did
/// not, and such a recording names no recorder.
pub fn is_overhead(profile: &Snapshot, process: ProcessId) -> bool {
    let Process { name, pid, .. } = profile.processes[process];
    let name = &profile.strings[name];
    // In a pid namespace, the recorder's own number can be another program's outside.
    if !name.starts_with("smolder") && name != "sysprof-cli" {
        return false;
    }
    let recorder = profile.details.iter().find(|detail| detail.key == RECORDER_DETAIL);
    recorder.is_some_and(|recorder| name == DAEMON || recorder.value.parse() == Ok(pid))
}

/// All false in a recording without probes of its own, where a debugger or a tracer may be at work.
fn probe_locations(profile: &Snapshot) -> Table<LocationId, bool> {
    let has_probes = profile.details.iter().any(|detail| detail.key == PROBES_DETAIL);
    let is_probe = |frame: &Frame| PROBE_FUNCTIONS.contains(&profile.function_name(frame.function));
    profile
        .locations
        .ids()
        .map(|id| has_probes && profile.frames(id).iter().any(is_probe))
        .collect()
}

impl View {
    /// This view without Smolder's own work, and the weight of that work. Shares remain parts of
    /// the whole total. Whoever selects only Smolder's processes is asking about them.
    pub(crate) fn without_overhead(&self) -> (Self, f64) {
        let profile = self.profile();
        let mut is_own: Table<ProcessId, bool> =
            profile.processes.ids().map(|id| is_overhead(profile, id)).collect();
        let selected = self.query().selection.processes.as_ref();
        if selected.is_some_and(|ids| ids.iter().all(|&id| is_own[id])) {
            is_own = vec![false; profile.processes.len()].into();
        }
        let is_preload: Table<LibraryId, bool> = profile
            .libraries
            .iter()
            .map(|library| &profile.strings[library.name] == PRELOAD_LIBRARY)
            .collect();
        let is_probe = probe_locations(profile);
        let has_own_code = is_preload.contains(&true) || is_probe.contains(&true);
        if !is_own.contains(&true) && !has_own_code {
            return (self.clone(), 0.0);
        }

        let has_own_code = has_own_code && !self.query().weight.is_heap();
        let recorded_part = |slice: &Slice| {
            let slice = slice.clone().with_threads(|id| !is_own[profile.threads[id].process]);
            if has_own_code { self.without_own_code(&slice, &is_preload, &is_probe) } else { slice }
        };
        let slices = Vec::from_iter(self.slices.iter().map(recorded_part));
        let recorded = slices.iter().fold(0.0, |total, slice| total + slice.total());
        (self.narrowed_to(slices), self.total() - recorded)
    }

    /// The library's hooks pass the program's calls on, so only its own code is overhead.
    fn without_own_code(
        &self,
        slice: &Slice,
        is_preload: &Table<LibraryId, bool>,
        is_probe: &Table<LocationId, bool>,
    ) -> Slice {
        let profile = self.profile();
        let part = &self.series.parts[slice.part];
        slice.with_weights(Weights::summed(slice.index(), |row| {
            let stack = part.samples().stacks()[row];
            let leaf = profile.walk(stack).next();
            let library = leaf.and_then(|location| profile.locations[location].library);
            let is_own = library.is_some_and(|id| is_preload[id])
                || profile.walk(stack).any(|id| is_probe[id]);
            if is_own { 0.0 } else { part.selected_weight(row, self.scope()) }
        }))
    }
}
