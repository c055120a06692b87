//! Brings the advice in a saved recording up to date with this machine.

use smolder_model::{AdviceKind, Builder, Library, Snapshot};
use smolder_symbols::{DebugSearch, build_id_from_hex};

/// A debug package that was installed after the recording was made need not be installed again.
pub(crate) fn refresh(profile: Snapshot) -> Snapshot {
    let search = DebugSearch::default();
    let is_outdated = |library: &Library| {
        library.advice.is_some_and(|advice| advice.kind == AdviceKind::Command)
            && build_id_from_hex(&profile.strings[library.build_id])
                .is_some_and(|build_id| search.has_debug_file(&build_id))
    };
    let libraries = profile.libraries.entries();
    let outdated = Vec::from_iter(libraries.filter(|(_, it)| is_outdated(it)).map(|(id, _)| id));
    if outdated.is_empty() {
        return profile;
    }
    let mut builder = Builder::resume(profile);
    let advice = builder.advice(AdviceKind::Symbolize, "smolder symbolize FILE");
    for id in outdated {
        builder.library_mut(id).advice = Some(advice);
    }
    builder.finish()
}
