//! All the weights of the heap at once, in total and by the function that allocated.

use rustc_hash::FxHashMap;
use smolder_model::{FunctionId, Snapshot, StackId};

use crate::waits::own_rank;
use crate::{Analysis, Cancel, Error, Query, View, Weight, heap};

/// Parts of the names of functions that only allocate on behalf of their callers.
const WRAPPERS: [&str; 8] =
    ["malloc", "calloc", "realloc", "memalign", "alloc::", "operator new", "__rust_", "__rdl_"];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct HeapFigures([f64; HeapFigures::WEIGHTS.len()]);

impl HeapFigures {
    pub const WEIGHTS: [Weight; 5] =
        [Weight::Peak, Weight::Leaked, Weight::Allocated, Weight::Allocations, Weight::Temporary];

    /// 0 for a weight that is not the heap's.
    pub fn of(&self, weight: Weight) -> f64 {
        Self::WEIGHTS.iter().position(|&it| it == weight).map_or(0.0, |index| self.0[index])
    }

    fn add(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, part)| *sum += part);
    }
}

pub struct HeapSummary {
    pub total: HeapFigures,
    /// Each allocation counts for the innermost function that is no allocator or basic library.
    /// Those with the most bytes at the peak come first.
    pub sites: Vec<(FunctionId, HeapFigures)>,
    /// Only some allocations were recorded, so the figures are estimates.
    pub is_sampled: bool,
    /// The selection by [`Weight::Allocated`].
    pub allocated: View,
}

impl Analysis {
    /// Of what a query selects, whatever its weight.
    pub fn heap_summary(&self, query: &Query) -> Result<HeapSummary, Error> {
        let query = Query { weight: Weight::Allocated, ..query.clone() };
        let allocated = self.view(&query, &Cancel::new())?;
        let fates = self.heap_fates();
        let mut by_stack: FxHashMap<StackId, HeapFigures> = FxHashMap::default();
        for (index, event) in heap::selected_allocations(&allocated) {
            let bytes = event.bytes as f64;
            let count = f64::from(event.count);
            let figures = HeapFigures::WEIGHTS.map(|weight| match weight {
                _ if !fates.counts(weight, index) => 0.0,
                Weight::Allocations | Weight::Temporary => count,
                _ => bytes,
            });
            by_stack.entry(event.stack).or_default().add(HeapFigures(figures));
        }

        let profile = self.profile();
        let mut total = HeapFigures::default();
        let mut sites: FxHashMap<FunctionId, HeapFigures> = FxHashMap::default();
        let mut is_site = FxHashMap::default();
        for (stack, figures) in by_stack {
            total.add(figures);
            let frames = allocated.frames(stack);
            let mut functions = frames.iter().rev().map(|it| it.frame.function);
            let innermost = functions.clone().next();
            let site = functions
                .find(|&id| *is_site.entry(id).or_insert_with(|| can_be_site(profile, id)));
            if let Some(site) = site.or(innermost) {
                sites.entry(site).or_default().add(figures);
            }
        }
        let mut sites = Vec::from_iter(sites);
        sites.sort_by(|(a_id, a), (b_id, b)| {
            let by = |weight| b.of(weight).total_cmp(&a.of(weight));
            by(Weight::Peak).then(by(Weight::Allocated)).then(a_id.cmp(b_id))
        });
        let is_sampled = profile.tables.heap.iter().any(|event| event.count > 1);
        Ok(HeapSummary { total, sites, is_sampled, allocated })
    }
}

fn can_be_site(profile: &Snapshot, id: FunctionId) -> bool {
    // What follows is a function's arguments or its types' parameters.
    let name = profile.function_name(id).trim_start_matches('<');
    let name = name.split(['<', '(']).next().unwrap_or_default().to_lowercase();
    let is_wrapper = WRAPPERS.iter().any(|part| name.contains(part));
    let (is_unnamed, is_plumbing, _) = own_rank(profile, id);
    !is_unnamed && !is_plumbing && !is_wrapper
}
