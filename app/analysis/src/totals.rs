//! Flat tables: by function, library, category, process, thread and cgroup.

use std::cmp::Ordering;
use std::hash::Hash;
use std::ops::Range;

use rustc_hash::FxHashMap;
use smolder_model::*;

use crate::categories::Inherited;
use crate::costs::{Cost, Question};
use crate::slice::Slice;
use crate::{CategoryId, Code, Error, Split, View};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Total<K> {
    pub key: K,
    /// Of the samples that end here.
    pub self_weight: f64,
    /// Of the samples that pass through here, each counted once however often it does.
    pub total: f64,
}

impl<K> Total<K> {
    pub fn with_key<L>(&self, key: L) -> Total<L> {
        Total { key, self_weight: self.self_weight, total: self.total }
    }

    pub(crate) fn heaviest_first(&self, other: &Self) -> Ordering {
        other.self_weight.total_cmp(&self.self_weight).then(other.total.total_cmp(&self.total))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FunctionRow {
    pub function: FunctionId,
    pub self_weight: f64,
    /// Recursion counts once.
    pub total: f64,
    /// How often it was called in the whole recording, where the profile counts calls.
    pub calls: Option<u64>,
}

/// A caller or a callee.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Neighbor {
    pub function: FunctionId,
    /// Of the samples whose stacks hold this call.
    pub weight: f64,
    pub calls: Option<u64>,
}

impl View {
    /// Every function that was sampled or called, by falling self weight. The self weight of a
    /// wait goes to the innermost function that is the program's own.
    pub fn functions(&self) -> Vec<FunctionRow> {
        let costs = self.function_costs();
        let calls = self.calls(|count| Some(count.callee));
        let rows = self.profile().functions.ids().zip(costs).map(|(function, cost)| {
            let calls = calls.get(&function).copied();
            FunctionRow { function, self_weight: cost.self_weight, total: cost.total, calls }
        });
        let mut rows: Vec<_> = rows.filter(|row| row.total != 0.0 || row.calls.is_some()).collect();
        rows.sort_by(|a, b| {
            b.self_weight.total_cmp(&a.self_weight).then(b.total.total_cmp(&a.total))
        });
        rows
    }

    /// The functions that call this one, heaviest first.
    pub fn callers(&self, callee: FunctionId) -> Vec<Neighbor> {
        self.neighbors(|from, to| (to == callee).then_some(from))
    }

    /// The functions that this one calls, heaviest first.
    pub fn callees(&self, caller: FunctionId) -> Vec<Neighbor> {
        self.neighbors(|from, to| (from == caller).then_some(to))
    }

    /// The calls into some code from outside it, and the calls out of it.
    pub fn callers_and_callees(&self, code: &Code) -> Result<[Vec<Neighbor>; 2], Error> {
        let inside = code.functions(self.profile())?;
        let callers = self.neighbors(|from, to| (inside[to] && !inside[from]).then_some(from));
        Ok([callers, self.neighbors(|from, to| (inside[from] && !inside[to]).then_some(to))])
    }

    /// By falling self weight. The key is `None` for code in no known library.
    pub fn libraries(&self) -> Vec<Total<Option<LibraryId>>> {
        self.library_totals(Question::Libraries, |function| function.kind != CodeKind::Truncated)
    }

    /// The weight in functions that have no name, by library and falling self weight.
    pub fn unnamed_code(&self) -> Vec<Total<Option<LibraryId>>> {
        if !self.profile().functions.iter().any(|function| function.unnamed) {
            return Vec::new();
        }
        self.library_totals(Question::UnnamedCode, |function| function.unnamed)
    }

    /// The weight of the samples whose stacks were cut short.
    pub fn truncated_weight(&self) -> f64 {
        let functions = &self.profile().functions;
        let mut weight = 0.0;
        for slice in self.slices.iter() {
            let outermost =
                slice.threads.iter().flat_map(|(_, paths)| slice.callees(paths.clone(), 0));
            for (call, paths) in outermost {
                if functions[call.function()].kind == CodeKind::Truncated {
                    weight += slice.weight(paths);
                }
            }
        }
        weight
    }

    /// Each slice's paths that have no frames.
    pub(crate) fn frameless_paths(&self) -> impl Iterator<Item = (&Slice, Range<usize>)> {
        self.slices.iter().flat_map(|slice| {
            slice.threads.iter().map(move |(_, paths)| {
                let [own, _] = slice.split_own(paths.clone(), 0);
                (slice, own)
            })
        })
    }

    /// By falling self weight. Each sample's self weight goes to exactly one category.
    pub fn categories(&self) -> Vec<Total<CategoryId>> {
        let classifier = self.analysis().classifier();
        let step = |(above, caller), function| {
            let state = classifier.step(above, caller, function);
            ((state, Some(function)), Some(state.own.index()))
        };
        let count = classifier.categories().ids().len();
        let root = (Inherited::default(), None);
        let mut costs = self.costs_in_context(Some(Question::Categories), count, root, step);
        // Nearly every stack starts outside all categories, which makes that total meaningless.
        let other = &mut costs[CategoryId::OTHER.index()];
        other.self_weight +=
            self.frameless_paths().map(|(slice, paths)| slice.weight(paths)).sum::<f64>();
        other.total = other.self_weight;
        sorted(classifier.categories().ids().zip(costs))
    }

    /// Heaviest first. With [`Split::ByName`], the key is the first process of its name.
    pub fn processes(&self, split: Split) -> Vec<Total<ProcessId>> {
        let profile = self.profile();
        let firsts = self.analysis().process_representatives(&self.query().shape, split);
        self.thread_totals(|thread| firsts[profile.threads[thread].process])
    }

    /// Heaviest first.
    pub fn threads(&self) -> Vec<Total<ThreadId>> {
        let whole = self.profile().whole_threads();
        self.thread_totals(|thread| whole[thread])
    }

    /// Heaviest first. The key is the cgroup's path, which is empty when unknown.
    pub fn cgroups(&self) -> Vec<Total<StringId>> {
        self.thread_totals(|thread| self.profile().process_of(thread).cgroup)
    }

    fn thread_totals<K: Hash + Ord>(&self, key: impl Fn(ThreadId) -> K) -> Vec<Total<K>> {
        let mut threads: Table<ThreadId, f64> = vec![0.0; self.profile().threads.len()].into();
        for slice in self.slices.iter() {
            for (thread, paths) in &slice.threads {
                threads[*thread] += slice.weight(paths.clone());
            }
        }
        let mut weights = FxHashMap::<K, f64>::default();
        threads.entries().for_each(|(id, weight)| *weights.entry(key(id)).or_default() += weight);
        sorted(weights.into_iter().map(|(key, total)| (key, Cost { self_weight: total, total })))
    }

    fn library_totals(
        &self,
        question: Question,
        counts: impl Fn(&Function) -> bool,
    ) -> Vec<Total<Option<LibraryId>>> {
        let profile = self.profile();
        let unknown = profile.libraries.len();
        let key = |it: &Function| counts(it).then(|| it.library.map_or(unknown, Id::index) as u32);
        let keys: Table<FunctionId, Option<u32>> = profile.functions.iter().map(key).collect();
        let costs = self
            .costs(Some(question), unknown + 1, |function| keys[function].map(|key| key as usize));
        sorted(profile.libraries.ids().map(Some).chain([None]).zip(costs))
    }

    /// Adds up the calls to which `neighbor` gives a function.
    fn neighbors(
        &self,
        neighbor: impl Fn(FunctionId, FunctionId) -> Option<FunctionId> + Sync,
    ) -> Vec<Neighbor> {
        let functions = &self.profile().functions;
        let costs = self.costs_in_context(None, functions.len(), None, |caller, function| {
            (Some(function), caller.and_then(|caller| neighbor(caller, function)).map(Id::index))
        });
        let calls = self.calls(|count| neighbor(count.caller?, count.callee));
        let rows = functions.ids().zip(costs).map(|(function, cost)| Neighbor {
            function,
            weight: cost.total,
            calls: calls.get(&function).copied(),
        });
        let mut rows: Vec<_> =
            rows.filter(|row| row.weight != 0.0 || row.calls.is_some()).collect();
        rows.sort_by(|a, b| b.weight.total_cmp(&a.weight).then(b.calls.cmp(&a.calls)));
        rows
    }

    /// Call counts have no time or stack, so they hold only where nothing was filtered out.
    fn calls(&self, key: impl Fn(&CallCount) -> Option<FunctionId>) -> FxHashMap<FunctionId, u64> {
        let mut calls = FxHashMap::<FunctionId, u64>::default();
        let query = self.query();
        let shaper = &self.paths.shaper;
        if query.selection != Default::default()
            || !query.shape.focus.is_empty()
            || shaper.has_root()
        {
            return calls;
        }
        for count in &self.profile().call_counts {
            if let Some(function) = key(count).filter(|&function| shaper.shows(function, false)) {
                let calls = calls.entry(function).or_default();
                *calls = calls.saturating_add(count.count);
            }
        }
        calls
    }

    fn function_costs(&self) -> &[Cost] {
        if let Some(costs) = self.function_costs.get() {
            return costs;
        }
        // Not inside the cell: a thread that waits for the pool takes on other work meanwhile.
        let mut costs = self.leaf_costs();
        if self.has_waits() {
            self.charge_waits_to_own_functions(&mut costs);
        }
        self.function_costs.get_or_init(|| costs)
    }

    /// Of each function, with every sample's self weight in its innermost frame.
    pub(crate) fn leaf_costs(&self) -> Vec<Cost> {
        let count = self.profile().functions.len();
        self.costs(Some(Question::Functions), count, |function| Some(function.index()))
    }
}

fn sorted<K: Ord>(costs: impl IntoIterator<Item = (K, Cost)>) -> Vec<Total<K>> {
    let costs = costs.into_iter().filter(|(_, cost)| cost.total != 0.0);
    let mut totals: Vec<_> =
        costs.map(|(key, Cost { self_weight, total })| Total { key, self_weight, total }).collect();
    totals.sort_by(|a, b| a.heaviest_first(b).then_with(|| a.key.cmp(&b.key)));
    totals
}
