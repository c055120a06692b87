//! Tells Smolder's own work from the work that it recorded.

use smolder_model::*;

use crate::View;
use crate::slice::{Slice, Weights};

const DAEMON: &str = "smolderd";
const PRELOAD_LIBRARY: &str = "libsmolder_preload.so";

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
        if !is_own.contains(&true) && !is_preload.contains(&true) {
            return (self.clone(), 0.0);
        }

        let has_preload = is_preload.contains(&true) && !self.query().weight.is_heap();
        let recorded_part = |slice: &Slice| {
            let slice = slice.clone().with_threads(|id| !is_own[profile.threads[id].process]);
            if has_preload { self.without_own_code(&slice, &is_preload) } else { slice }
        };
        let slices = Vec::from_iter(self.slices.iter().map(recorded_part));
        let recorded = slices.iter().fold(0.0, |total, slice| total + slice.total());
        (self.narrowed_to(slices), self.total() - recorded)
    }

    /// The library's hooks pass the program's calls on, so only its own code is overhead.
    fn without_own_code(&self, slice: &Slice, is_preload: &Table<LibraryId, bool>) -> Slice {
        let profile = self.profile();
        let part = &self.series.parts[slice.part];
        slice.with_weights(Weights::summed(slice.index(), |row| {
            let leaf = profile.walk(part.samples().stacks()[row]).next();
            let library = leaf.and_then(|location| profile.locations[location].library);
            let is_own = library.is_some_and(|id| is_preload[id]);
            if is_own { 0.0 } else { part.selected_weight(row, self.scope()) }
        }))
    }
}
