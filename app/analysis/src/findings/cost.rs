//! Findings about where the weight goes.

use smolder_model::*;

use super::{Evidence, Finding, FindingKind, Page};
use crate::shaper::is_system;
use crate::{Code, Direction, Fold, FunctionRow, Label, N_, Node, Sentence, Share, View};

const HOT_PATH_SHARE: f64 = 0.2;
/// A path that holds this much but spreads it thinly over its callees says nothing.
const COMMON_PREFIX_SHARE: f64 = 0.8;
const HOT_FUNCTION_SHARE: f64 = 0.1;
const DOMINANT_SHARE: f64 = 0.4;
const NOTABLE_CALLER_SHARE: f64 = 0.1;
const CALLERS_SHOWN: usize = 3;

pub(super) fn findings(evidence: &Evidence) -> Vec<Finding> {
    let path = hot_path(evidence.view);
    let functions = evidence.view.functions();
    let findings = [
        describe(evidence, &path, &functions),
        hot_function(evidence, &path, &functions),
        dominant_library(evidence, &functions),
    ];
    findings.into_iter().flatten().collect()
}

/// Empty when no path stands out. The frames that rules fold only pass calls on, and are left out.
fn hot_path(view: &View) -> Vec<Node> {
    let mut path = view.tree(Direction::TopDown).hottest_path();
    path.retain(|node| view.share(node.total) >= HOT_PATH_SHARE);
    path.retain(|node| !matches!(fold_of(view, node), Some(Fold::Rule(_))));
    // Unnamed code says less than its caller does, unless the cost is its own.
    while path.last().is_some_and(|it| it.label.fold().is_some() && it.self_weight < it.total / 2.0)
    {
        path.pop();
    }
    // How deep a recursion goes before its share thins out is of no interest.
    let end = path.last().and_then(|node| node.label.function());
    if let Some(first) = path.iter().position(|node| end.is_some() && node.label.function() == end)
    {
        path.truncate(first + 1);
    }
    match path.last() {
        Some(end)
            if view.share(end.total) < COMMON_PREFIX_SHARE
                || end.self_weight >= end.total / 2.0 =>
        {
            path
        }
        _ => Vec::new(),
    }
}

/// The fold that a frame is, or would be in if stacks were simplified.
fn fold_of(view: &View, node: &Node) -> Option<Fold> {
    node.label.fold().or_else(|| view.analysis().own_fold(node.label.function()?))
}

fn describe(evidence: &Evidence, path: &[Node], functions: &[FunctionRow]) -> Option<Finding> {
    let view = evidence.view;
    let (path, system_call) = split_at_system_call(view.profile(), path);
    let (end, above) = path.split_last()?;
    if function_of(view.profile(), end)?.kind == CodeKind::Truncated {
        return None;
    }
    let statement = match system_call {
        Some(call) => {
            let template = N_(
                "The hottest path leads to `{function}`, which spends {share} of the total in `{call}`.",
            );
            Sentence::new(template).with_function("call", view.whole_name(call.label))
        }
        None if end.self_weight >= end.total * 0.9 => {
            Sentence::new(N_("The hottest path ends in `{function}`, with {share} of the total."))
        }
        None => Sentence::new(N_(
            "The hottest path leads to `{function}`, which has {share} of the total together with what it calls.",
        )),
    };
    let statement = statement.with_function("function", view.whole_name(end.label));

    // A function that other paths use too is not enough to single this one out.
    let is_shared = end.label.function().is_none_or(|function| {
        functions.iter().any(|row| row.function == function && row.total > end.total * 1.1)
    });
    let caller = above.last().filter(|_| is_shared);
    let query = evidence.focused_on(caller.into_iter().chain([end]).filter_map(code_of));
    let finding = Finding::of_share(
        FindingKind::HotPath,
        statement,
        evidence.share(system_call.unwrap_or(end).total),
    );
    Some(finding.and(route(view, above)).see(Page::Callgraph, query))
}

/// A fold of unnamed code counts as one function of its library.
fn function_of(profile: &Snapshot, node: &Node) -> Option<Function> {
    if let Label::Fold(Fold::Unnamed(library)) = node.label {
        let kind = library.map_or(CodeKind::User, |id| profile.libraries[id].kind);
        return Some(Function { library, kind, ..Function::default() });
    }
    node.label.function().map(|id| profile.functions[id])
}

fn code_of(node: &Node) -> Option<Code> {
    match node.label {
        Label::Fold(fold) => fold.library().map(Code::Library),
        label => label.function().map(Code::Function),
    }
}

/// Every wait ends in the kernel's scheduler, which explains nothing. So a path into the kernel is
/// cut after the program's own last function, and the call that it made there is given apart.
fn split_at_system_call<'a>(
    profile: &Snapshot,
    path: &'a [Node],
) -> (&'a [Node], Option<&'a Node>) {
    let function = |node: &Node| function_of(profile, node);
    let is_own = |it: Function| it.kind != CodeKind::Truncated && !is_system(profile, &it);
    let ends_in_kernel =
        path.last().and_then(function).is_some_and(|it| it.kind == CodeKind::Kernel);
    match path.iter().rposition(|node| function(node).is_some_and(is_own)) {
        Some(last) if ends_in_kernel => (&path[..=last], path.get(last + 1)),
        _ => (path, None),
    }
}

fn route(view: &View, above: &[Node]) -> Option<Sentence> {
    let (tasks, callers) = above.split_at(above.partition_point(|it| !it.label.is_frame()));
    let named = Vec::from_iter(callers.iter().filter(|node| fold_of(view, node).is_none()));
    let shown = &named[named.len().saturating_sub(CALLERS_SHOWN)..];
    let mut sentence = Sentence::new(N_("It is reached through {path}."));
    let mut names: Vec<_> = tasks.iter().map(|node| view.name(node.label).into_owned()).collect();
    names.extend((!shown.is_empty() && shown.len() < callers.len()).then(|| "…".into()));
    names.extend(shown.iter().map(|it| sentence.shorten(&view.whole_name(it.label))));
    (!names.is_empty()).then(|| sentence.with("path", names.join(" → ")))
}

/// A function that the tree hides, because many paths each give it a little.
fn hot_function(evidence: &Evidence, path: &[Node], functions: &[FunctionRow]) -> Option<Finding> {
    let view = evidence.view;
    let top = functions.first()?;
    // The self weight of a wait is that of the function that made the system call.
    let (own_part, call) = split_at_system_call(view.profile(), path);
    let on_path = match call.filter(|_| view.has_waits()) {
        Some(call) => own_part.last().map(|end| (end.label, call.total)),
        None => path.last().map(|end| (end.label, end.self_weight)),
    };
    let on_path = on_path.filter(|(label, _)| label.function() == Some(top.function));
    let is_news = on_path.is_none_or(|(_, weight)| weight < top.self_weight * 0.75);
    (is_news && view.share(top.self_weight) >= HOT_FUNCTION_SHARE).then(|| {
        let statement = Sentence::new(N_(
            "Over all its callers, `{function}` itself has {share} of the total.",
        ))
        .with_function("function", view.profile().function_name(top.function));
        Finding::of_share(FindingKind::HotFunction, statement, evidence.share(top.self_weight))
            .see(Page::BottomUp, evidence.focused_on([Code::Function(top.function)]))
    })
}

fn dominant_library(evidence: &Evidence, functions: &[FunctionRow]) -> Option<Finding> {
    let view = evidence.view;
    let profile = evidence.view.profile();
    // That a program's time is in the program is no news.
    let is_shared = |id: LibraryId| {
        let library = &profile.libraries[id];
        library.kind == CodeKind::Kernel || profile.strings[library.name].contains(".so")
    };
    let mut weights: Table<LibraryId, f64> = vec![0.0; profile.libraries.len()].into();
    for row in functions {
        if let Some(library) = profile.functions[row.function].library {
            weights[library] += row.self_weight;
        }
    }
    let shared = weights.entries().rev().filter(|&(id, _)| is_shared(id));
    let (library, &inside) = shared.max_by(|a, b| a.1.total_cmp(b.1))?;
    if view.share(inside) < DOMINANT_SHARE {
        return None;
    }

    let samples = evidence.samples * view.share(inside);
    let callers = outside_callers(view, library).into_iter().take(CALLERS_SHOWN);
    let callers = callers.map(|(caller, weight)| (caller, Share::new(weight / inside, samples)));
    let mut callers = callers.filter(|(_, part)| part.value >= NOTABLE_CALLER_SHARE);
    let sentence = |template, (caller, part): (FunctionId, Share)| {
        Sentence::new(template)
            .with("part", part)
            .with_function("caller", profile.function_name(caller))
    };
    let statement = match callers.next() {
        Some(first) => sentence(
            N_("{share} of the total is in {library}, {part} of it called from `{caller}`."),
            first,
        ),
        None => Sentence::new(N_("{share} of the total is in {library}.")),
    };
    let statement = statement.with("library", &profile.strings[profile.libraries[library].name]);
    let mut finding =
        Finding::of_share(FindingKind::DominantLibrary, statement, evidence.share(inside));
    finding
        .sentences
        .extend(callers.map(|next| sentence(N_("Another {part} comes from `{caller}`."), next)));
    Some(finding.see(Page::Callgraph, evidence.focused_on([Code::Library(library)])))
}

/// The weight that ends in a library, by the function outside it that made the call.
fn outside_callers(view: &View, library: LibraryId) -> Vec<(FunctionId, f64)> {
    let profile = view.profile();
    let functions = &view.profile().functions;
    let is_inside = |function: FunctionId| functions[function].library == Some(library);
    // The C library's wrappers around system calls would explain nothing.
    let is_kernel = profile.libraries[library].kind == CodeKind::Kernel;
    let is_passed = |(id, function)| is_inside(id) || (is_kernel && is_system(profile, function));
    let is_passed: Table<FunctionId, bool> = functions.entries().map(is_passed).collect();
    // A frame inside the library counts for the last caller that was not passed over.
    let costs = view.costs_in_context(None, functions.len(), None, |entrance, function| {
        let key = entrance.filter(|_| is_inside(function)).map(FunctionId::index);
        (if is_passed[function] { entrance } else { Some(function) }, key)
    });
    let weights = functions.ids().zip(costs).map(|(caller, cost)| (caller, cost.self_weight));
    let mut weights = Vec::from_iter(weights.filter(|&(caller, weight)| {
        weight != 0.0 && functions[caller].kind != CodeKind::Truncated
    }));
    weights.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    weights
}
