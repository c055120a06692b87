//! The finding that CPU time is the wrong thing to look at.

use rustc_hash::FxHashSet;
use smolder_model::*;

use super::{Finding, FindingKind, Page};
use crate::{N_, Query, Reason, Sentence, View, Weight, lost, text};

/// In less time than this, starting up can be most of it.
const SHORTEST_SPAN: Nanos = NANOS_PER_SECOND / 5;
const BUSY_SHARE: f64 = 0.5;

pub(super) fn mostly_waiting(view: &View) -> Option<Finding> {
    let query = view.query();
    if query.weight != Weight::Cpu || query.selects_stacks() {
        return None;
    }
    what_it_waited_for(view).or_else(|| little_cpu_time(view))
}

/// The critical path's own sentence, if most of the path is not running.
fn what_it_waited_for(view: &View) -> Option<Finding> {
    let profile = view.profile();
    let mut selection = view.query().selection.clone();
    let has_subject =
        selection.call.is_some() || selection.marks.is_some() || selection.threads.is_some();
    if !has_subject && selection.processes.take().is_some() {
        // This is about the selected program, and not about the command as a whole.
        let pid = root_pid(&family(view)?)?;
        let threads = profile.threads.ids().filter(|&id| profile.threads[id].tid == pid);
        selection.threads = Some(threads.collect());
    }
    let path = view.analysis().critical_path(&selection).ok()?;
    let runs = path.stretches.iter().filter(|stretch| stretch.reason == Reason::Running);
    let running: f64 = runs.map(|stretch| stretch.length() as f64).sum();
    if path.length() < SHORTEST_SPAN || running >= path.length() as f64 * BUSY_SHARE {
        return None;
    }
    // Whatever a call or a mark waited for held it up, even a main loop's timer.
    if selection.call.is_none()
        && selection.marks.is_none()
        && let Some(finding) = super::idle::mostly_idle(view, &path)
    {
        return Some(finding);
    }
    let query = Query { selection, weight: Weight::Critical, ..view.query().clone() };
    Some(
        Finding::new(FindingKind::MostlyWaiting, path.sentence.clone())
            .see(Page::CriticalPath, query),
    )
}

fn little_cpu_time(view: &View) -> Option<Finding> {
    let (profile, query) = (view.profile(), view.query());
    let family = family(view)?;
    let start = family.iter().map(|it| it.start.unwrap_or(profile.start)).min()?.max(profile.start);
    let end = family.iter().map(|it| it.end.unwrap_or(profile.end)).max()?.min(profile.end);
    let wall = view.scope().overlap(start, end.saturating_sub(start));
    let cpu = (view.total() + view.lost() as f64) * view.nanos_per_unit()?;
    let unsampled = lost(profile, view.scope(), LossKind::CpuTime) as f64;
    if wall < SHORTEST_SPAN || cpu + unsampled >= wall as f64 * BUSY_SHARE {
        return None;
    }

    let statement = N_(
        "Only {cpu} of CPU time was sampled in {wall}, so most of the time went to waiting, asleep or for a free CPU.",
    );
    let statement = Sentence::new(statement)
        .with("cpu", text::duration(cpu as Nanos))
        .with("wall", text::duration(wall));
    let finding = Finding::new(FindingKind::MostlyWaiting, statement);
    Some(if Weight::available(profile).contains(&Weight::Wall) {
        let advice = Sentence::new(N_("Wall time shows what it waited for."));
        finding.and(advice).see(Page::Callgraph, super::idle::active_wall_time(query))
    } else {
        finding.and(Sentence::new(N_("Record with --off-cpu to see what it waited for.")))
    })
}

fn root_pid(family: &[&Process]) -> Option<i32> {
    let pids: FxHashSet<i32> = family.iter().map(|process| process.pid).collect();
    family.iter().find(|process| !pids.contains(&process.parent_pid)).map(|process| process.pid)
}

/// The selected processes, if they are one program and its descendants. A whole system that is
/// mostly idle is nothing to remark on.
fn family(view: &View) -> Option<Vec<&Process>> {
    let profile = view.profile();
    let threads = profile.threads.ids().filter(|&id| view.scope().has_thread(id));
    let processes: Vec<&Process> =
        threads.map(|id| profile.process_of(id)).filter(|it| it.pid > 0).collect();
    let pids: FxHashSet<i32> = processes.iter().map(|process| process.pid).collect();
    let roots = processes.iter().filter(|process| !pids.contains(&process.parent_pid));
    let roots: FxHashSet<i32> = roots.map(|process| process.pid).collect();
    let is_system = pids.len() > 1 && roots.contains(&1);
    (roots.len() == 1 && !is_system).then_some(processes)
}
