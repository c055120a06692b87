//! Findings about the recording itself.

use smolder_model::*;

use super::{Evidence, Finding, FindingKind, Page};
use crate::shaper::is_system;
use crate::{Code, N_, Scope, Sentence, Share, lost, text};

/// Below this, a share can be wrong by seven points.
const ENOUGH_SAMPLES: f64 = 200.0;
const NOTABLE_SHARE: f64 = 0.01;
/// For unnamed code that only calls other code.
const NOTABLE_TOTAL_SHARE: f64 = 0.1;
const MAX_UNNAMED_LIBRARIES: usize = 3;
/// From these shares on, a caveat is grave. Unnamed code is counted rightly, so it takes most.
const GRAVE_LOST_SHARE: f64 = 0.05;
const GRAVE_CUT_SHARE: f64 = 0.2;
const GRAVE_UNNAMED_SHARE: f64 = 0.5;

pub(super) fn findings(evidence: &Evidence) -> Vec<Finding> {
    let mut findings = Vec::from_iter(few_samples(evidence));
    findings.extend(selected_losses(evidence));
    findings.extend(cut_stacks(evidence));
    findings.extend(missing_names(evidence));
    findings.extend(super::python::hidden_functions(evidence));
    findings
}

fn few_samples(evidence: &Evidence) -> Option<Finding> {
    let view = evidence.view;
    if view.is_empty() {
        let profile = view.profile();
        let statement = if profile.sample_count() == 0 && profile.tables.heap.is_empty() {
            N_("This recording has no samples.")
        } else if view.series.parts.is_empty() {
            N_("No samples of this recording count towards this weight.")
        } else {
            N_("No samples match the selection and filters.")
        };
        return Some(Finding::new(FindingKind::FewSamples, Sentence::new(statement)));
    }
    (evidence.samples < ENOUGH_SAMPLES).then(|| {
        let margin = Share::new(0.5, evidence.samples).high - 0.5;
        let is_total = view.unit() == Unit::Samples && (evidence.samples - view.total()).abs() < 0.5;
        let statement = if is_total {
            N_("There are few samples ({count}), so a share can be off by {margin} percentage points.")
        } else {
            N_("There are few independent samples (about {count}), so a share can be off by {margin} percentage points.")
        };
        let statement = Sentence::new(statement)
            .with("count", text::count(evidence.samples.round()))
            .with("margin", (margin * 100.0).round());
        Finding::new(FindingKind::FewSamples, statement)
            .and(Sentence::new(N_("Record for longer, or at a higher --rate.")))
            .see(Page::Samples, view.query().clone())
    })
}

fn selected_losses(evidence: &Evidence) -> Vec<Finding> {
    let view = evidence.view;
    let is_narrowed = !view.scope().is_all_threads() || view.query().selects_stacks();
    let note = Sentence::new(N_("That counts all processes and stacks in the selected time."));
    let is_heap = view.query().weight.is_heap();
    let mut findings = Vec::new();
    for (kind, share, finding) in loss_shares(view.profile(), view.scope()) {
        let is_grave = match kind {
            LossKind::Samples | LossKind::CpuTime => !is_heap && share >= GRAVE_LOST_SHARE,
            // One lost event can make a leak of any size.
            LossKind::Allocations => is_heap,
            _ => false,
        };
        findings.push(finding.and(is_narrowed.then(|| note.clone())).grave_if(is_grave));
    }
    findings
}

/// One finding for each kind of record that was lost in the selected time.
pub fn losses(profile: &Snapshot, scope: &Scope) -> Vec<Finding> {
    loss_shares(profile, scope).into_iter().map(|(_, _, finding)| finding).collect()
}

fn loss_shares(profile: &Snapshot, scope: &Scope) -> Vec<(LossKind, f64, Finding)> {
    let mut kinds: Vec<LossKind> = profile.tables.losses.iter().map(|loss| loss.kind).collect();
    kinds.sort_unstable();
    kinds.dedup();
    kinds.retain(|&kind| lost(profile, scope, kind) > 0);
    let finding = |kind| {
        let lost = lost(profile, scope, kind) as f64;
        let statement = Sentence::new(loss_template(kind));
        let is_time = kind == LossKind::CpuTime;
        let kept = if is_time {
            sampled_time(profile, scope)
        } else {
            kept_records(profile, scope) as f64
        };
        let share = lost / (lost + kept);
        if is_time && share <= NOTABLE_UNSAMPLED_SHARE {
            return None;
        }
        let statement = if is_time {
            statement.with("time", text::duration(lost as Nanos))
        } else {
            statement.with("count", text::count(lost))
        };
        let statement = statement.with("share", text::percent(share));
        let advice = Sentence::new(N_("A lower --rate avoids that."));
        let finding = Finding::new(FindingKind::Lost, statement);
        Some((kind, share, finding.and((kind == LossKind::Samples).then_some(advice))))
    };
    kinds.into_iter().filter_map(finding).collect()
}

/// The nanoseconds that the CPU samples in the selected time stand for.
fn sampled_time(profile: &Snapshot, scope: &Scope) -> f64 {
    let mut time = 0.0;
    for (id, event) in profile.events.entries().filter(|(_, event)| event.kind == EventKind::Cpu) {
        let selected = profile.samples[id].iter().filter(|sample| scope.contains(sample.time));
        let samples: f64 = selected.map(|sample| event.cpu_samples(sample.weight)).sum();
        time += samples * event.period.unwrap_or(0) as f64;
    }
    time
}

/// The sample records of all events in the selected time.
fn kept_records(profile: &Snapshot, scope: &Scope) -> usize {
    let mut count = 0;
    for block in profile.samples.iter().flat_map(EventSamples::blocks) {
        let index_at = |time: Nanos| block.samples().times().partition_point(|&other| other < time);
        for range in scope.ranges() {
            count += index_at(range.end) - index_at(range.start);
        }
    }
    count
}

pub(super) fn overhead(evidence: &Evidence, weight: f64) -> Option<Finding> {
    let share = evidence.share(weight);
    let statement = N_(
        "{share} of the total is overhead: Smolder's own work while it recorded. Tables and graphs include it, and findings about costs leave it out.",
    );
    (share.value >= NOTABLE_SHARE)
        .then(|| Finding::of_share(FindingKind::Overhead, Sentence::new(statement), share))
}

fn loss_template(kind: LossKind) -> &'static str {
    match kind {
        LossKind::Samples => {
            N_("Samples were lost ({count}, {share} of all), so busy moments count for too little.")
        }
        LossKind::StackCopies => N_(
            "To keep up, samples were recorded without their stack copies ({count}), so their stacks may be cut short.",
        ),
        LossKind::Thinned => N_(
            "Waits and runs were thinned to bound their cost ({count} merged with others). Total times are right, but single waits and counts of runs are not.",
        ),
        LossKind::Allocations => {
            N_("Allocation events were lost ({count}), so heap figures are not exact.")
        }
        LossKind::CpuTime => N_(
            "{time} of CPU time has no samples, which is {share} of what the kernel charged. Totals are too low, and shares can be wrong.",
        ),
        LossKind::BusMessages => N_("D-Bus messages were lost ({count})."),
        LossKind::Marks => N_("Marks, logs or counter values were lost ({count})."),
    }
}

fn cut_stacks(evidence: &Evidence) -> Option<Finding> {
    let share = evidence.share(evidence.view.cut_weight());
    (share.value >= NOTABLE_SHARE).then(|| {
        let statement = N_(
            "{share} of the total is in stacks that were cut short, so the totals of outer callers are too low.",
        );
        let mut details = evidence.view.profile().details.iter();
        let was_off = details.any(|detail| detail.key == WALK_DETAIL && detail.value != "on");
        let cause = N_(
            "Stacks were copied, up to 64 KiB each, because unwinding in the kernel was off; smolder info says why.",
        );
        Finding::of_share(FindingKind::CutStacks, Sentence::new(statement), share)
            .and(was_off.then(|| Sentence::new(cause)))
            .grave_if(share.value >= GRAVE_CUT_SHARE)
            .see(Page::Callgraph, evidence.focused_on([Code::Named(TRUNCATED.into())]))
    })
}

fn missing_names(evidence: &Evidence) -> Vec<Finding> {
    let (view, profile) = (evidence.view, evidence.view.profile());
    let finding = |row: crate::Total<Option<LibraryId>>| {
        // The C library starts every thread from a function that it does not export.
        let is_system = is_system(profile, &Function { library: row.key, ..Function::default() });
        let (statement, weight) = if view.share(row.self_weight) >= NOTABLE_SHARE {
            (
                N_("{share} of the total is in functions of {library} that have no names."),
                row.self_weight,
            )
        } else if view.share(row.total) >= NOTABLE_TOTAL_SHARE && !is_system && row.key.is_some() {
            (
                N_(
                    "{share} of the total passes through functions of {library} that have no names.",
                ),
                row.total,
            )
        } else {
            return None;
        };
        let share = evidence.share(weight);
        let is_grave = view.share(row.self_weight) >= GRAVE_UNNAMED_SHARE;
        let Some(id) = row.key else {
            let statement = N_(
                "{share} of the total is in code that belongs to no known binary, and so has no names.",
            );
            let statement = Sentence::new(statement);
            let finding = Finding::of_share(FindingKind::MissingNames, statement, share);
            return Some(finding.grave_if(is_grave));
        };
        let Library { name, advice, .. } = profile.libraries[id];
        let statement = Sentence::new(statement).with("library", &profile.strings[name]);
        let advice = advice.map(|advice| {
            Sentence::new(if advice.is_command() {
                N_("To get them: {advice}")
            } else {
                "{advice}"
            })
            .with("advice", &profile.strings[advice.text])
        });
        let finding = Finding::of_share(FindingKind::MissingNames, statement, share).and(advice);
        let query = evidence.focused_on([Code::Library(id)]);
        Some(finding.grave_if(is_grave).see(Page::BottomUp, query))
    };
    view.unnamed_code().into_iter().filter_map(finding).take(MAX_UNNAMED_LIBRARIES).collect()
}
