//! Python generates no code, so where its functions are missing, nothing looks unnamed.

use smolder_model::{CodeKind, FunctionId, Id, LibraryId};

use super::{Evidence, Finding, FindingKind};
use crate::costs::Question;
use crate::{N_, Sentence};

const EVALUATION_LOOP: &str = "_PyEval_EvalFrameDefault";
const NOTABLE_SHARE: f64 = 0.1;
/// Minor versions of Python 3.
const READ_BY_BPF: std::ops::RangeInclusive<u32> = 10..=14;
const FIRST_WITH_PERF_MAPS: u32 = 12;

/// Says how to get the names of Python's functions, if its interpreter ran and they are missing.
pub(super) fn hidden_functions(evidence: &Evidence) -> Option<Finding> {
    let profile = evidence.view.profile();
    let is_loop = |id: FunctionId| profile.function_name(id) == EVALUATION_LOOP;
    if !profile.functions.ids().any(is_loop) {
        return None;
    }
    let scripts = profile.libraries.len();
    let key = |id| {
        let function = &profile.functions[id];
        if function.kind == CodeKind::Jit && !function.unnamed {
            return Some(scripts);
        }
        function.library.filter(|_| is_loop(id)).map(Id::index)
    };
    let costs = evidence.view.unfolded().costs(Some(Question::PythonLoop), scripts + 1, key);
    let total = |library: &LibraryId| costs[library.index()].total;
    let library = profile.libraries.ids().max_by(|a, b| total(a).total_cmp(&total(b)))?;
    let share = evidence.share(total(&library));
    // With a perf map, the loop stays in the stacks, between the functions that it runs.
    if share.value < NOTABLE_SHARE || 2.0 * costs[scripts].total > total(&library) {
        return None;
    }

    let name = &profile.strings[profile.libraries[library].name];
    let statement = Sentence::new(N_(
        "{share} of the total runs in {library}, and the names of its Python functions are missing.",
    ));
    let version = minor_version(name);
    let with_flag = version.is_none_or(|minor| minor >= FIRST_WITH_PERF_MAPS).then(|| {
        let advice = if version.is_some() {
            N_("To get them: {advice}")
        } else {
            N_("To get them from Python 3.12 or later: {advice}")
        };
        Sentence::new(advice).with("advice", "python -X perf")
    });
    let with_bpf = version.is_none_or(|minor| READ_BY_BPF.contains(&minor)).then(|| {
        Sentence::new(N_(
            "Smolder needs no flag for them when it unwinds in the kernel; smolder doctor says whether it can.",
        ))
    });
    let statement = statement.with("library", name);
    Some(
        Finding::of_share(FindingKind::MissingNames, statement, share).and(with_bpf).and(with_flag),
    )
}

/// 11 for `python3.11` and `libpython3.11.so.1.0`.
fn minor_version(library: &str) -> Option<u32> {
    let (_, rest) = library.split_once("python3.")?;
    rest.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}
