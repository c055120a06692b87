//! Findings about what happened beside the samples.

use smolder_model::{Nanos, StringId};

use super::{Finding, FindingKind, Page};
use crate::activity::{DEFAULT_FRAME_BUDGET, MethodSummary, Peer, WakeupSummary};
use crate::{N_, Query, Selection, Sentence, View, Weight, is_overhead, text};

/// A caller that waits this long for a reply misses a frame.
const SLOW_CALL: Nanos = DEFAULT_FRAME_BUDGET;
const FREQUENT_WAKEUPS_PER_SECOND: f64 = 10.0;
/// Fewer wakeups than this make no rate, however short the time.
const FEWEST_WAKEUPS: usize = 10;
const MOST_OF_A_KIND: usize = 3;
const OWN_INTERFACES: &str = "org.smolder.";

pub(super) fn findings(view: &View) -> Vec<Finding> {
    let activity = view.analysis().activity();
    let scope = view.scope();
    let mut findings = super::frames::findings(view);

    let mut methods = activity.method_summaries(&activity.messages(scope, ""));
    methods.retain(|method| method.latencies.max > SLOW_CALL);
    methods.retain(|method| !view.profile().strings[method.interface].starts_with(OWN_INTERFACES));
    methods.sort_by_key(|method| std::cmp::Reverse(method.latencies.max));
    findings.extend(methods.iter().take(MOST_OF_A_KIND).map(|method| slow_method(view, method)));

    findings.extend(super::files::repeated_opens(view));

    let mut woken = activity.wakeup_summaries(scope);
    woken.retain(|it| it.per_second >= FREQUENT_WAKEUPS_PER_SECOND && it.wakeups >= FEWEST_WAKEUPS);
    woken.retain(|it| !is_overhead(view.profile(), it.process));
    findings.extend(woken.iter().take(MOST_OF_A_KIND).filter_map(|it| top_waker(view, it)));

    if view.query().selects_stacks() {
        let note = Sentence::new(N_("Filters on functions do not apply to this."));
        for finding in &mut findings {
            finding.sentences.push(note.clone());
        }
    }
    findings
}

fn slow_method(view: &View, method: &MethodSummary) -> Finding {
    let activity = view.analysis().activity();
    let statement = if method.latencies.count == 1 {
        N_("A D-Bus call to `{method}` took {slowest}.")
    } else {
        N_("D-Bus calls to `{method}` took up to {slowest} (median {median} over {count} calls).")
    };
    let statement = Sentence::new(statement)
        .with("method", activity.method_name(method.interface, method.member))
        .with("slowest", text::duration(method.latencies.max))
        .with("median", text::duration(method.latencies.median))
        .with("count", text::count(method.latencies.count as f64));
    let call = activity.delivery(method.slowest);
    let parties = if method.latencies.count == 1 {
        N_("`{caller}` made it to `{service}`.")
    } else {
        N_("`{caller}` made the slowest to `{service}`.")
    };
    let name = |peer: Peer| match activity.process_at(peer.pid, call.message.time) {
        Some(process) if peer.service == StringId::EMPTY => view.analysis().process_name(process),
        _ => activity.peer_name(peer, call.message.time),
    };
    let parties = Sentence::new(parties)
        .with("caller", name(call.sender))
        .with("service", name(call.destination));
    let finding = Finding::new(FindingKind::SlowMethod, statement).and(parties);

    let served = activity.served_call(method.slowest);
    if let Some(selection) = served.as_ref().map(|call| call.selection())
        && let Ok(path) = view.analysis().critical_path(&selection)
    {
        let query = Query { selection, weight: Weight::Critical, ..view.query().clone() };
        return finding.and(path.cause.clone()).see(Page::CriticalPath, query);
    }
    let served = served.filter(|call| call.process.is_some());
    see_samples(finding, view, served.map(|call| call.selection()), Page::Bus)
}

/// Links to what ran meanwhile or, where nothing was sampled, to the page of the event itself.
fn see_samples(finding: Finding, view: &View, selection: Option<Selection>, page: Page) -> Finding {
    let query = selection.map(|selection| Query { selection, ..view.query().clone() });
    let has_samples = |query: &Query| {
        view.analysis().view(query, &Default::default()).is_ok_and(|view| !view.is_empty())
    };
    match query.filter(has_samples) {
        Some(query) => finding.see(Page::Callgraph, query),
        None => finding.see(page, view.query().clone()),
    }
}

fn top_waker(view: &View, woken: &WakeupSummary) -> Option<Finding> {
    let profile = view.profile();
    let activity = view.analysis().activity();
    let waker = woken.wakers.first()?.0;
    let process = &profile.processes[woken.process];
    let statement =
        N_("`{process}` ({pid}) wakes up {rate} times a second; the commonest cause is {cause}.");
    let statement = Sentence::new(statement)
        .with("process", view.analysis().process_name(woken.process))
        .with("pid", process.pid)
        .with("rate", text::count(woken.per_second.round()))
        .with("cause", activity.waker_name(waker));
    let mut query = view.query().clone();
    query.selection.processes = Some(vec![woken.process]);
    Some(Finding::new(FindingKind::TopWaker, statement).see(Page::Wakeups, query))
}
