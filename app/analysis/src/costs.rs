//! Self and total cost by any key that a frame can be given.

use std::hint::select_unpredictable;
use std::sync::OnceLock;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use smolder_model::FunctionId;

use crate::View;
use crate::slice::Slice;

#[derive(Clone, Copy, Default)]
pub(crate) struct Cost {
    pub self_weight: f64,
    pub total: f64,
}

/// Only the keys that a slice has.
type SliceCosts = Vec<(usize, Cost)>;

/// The tables that pages ask for again at each selection.
#[derive(Clone, Copy)]
pub(crate) enum Question {
    Functions,
    Libraries,
    UnnamedCode,
    Categories,
    PythonLoop,
}

/// A whole block's answer to each [`Question`]. With these, a selection of time costs a pass over
/// the blocks at its edges only.
#[derive(Default)]
pub(crate) struct KnownCosts([OnceLock<SliceCosts>; 5]);

impl View {
    /// The cost of each of `count` keys, which `key` gives to functions.
    pub(crate) fn costs(
        &self,
        question: Option<Question>,
        count: usize,
        key: impl Fn(FunctionId) -> Option<usize> + Sync,
    ) -> Vec<Cost> {
        self.sum_costs(question, count, |slice| {
            // Numbered afresh, so that the tables stay as small as the block's own list of calls.
            let mut keys = Vec::new();
            let mut slots = FxHashMap::default();
            let mut slot = |key| {
                *slots.entry(key).or_insert_with(|| {
                    keys.push(key);
                    keys.len() as u32
                })
            };
            let calls = slice.index().calls().iter();
            let slot_of_code: Vec<u32> =
                calls.map(|call| key(call.function()).map_or(NO_KEY, &mut slot)).collect();
            if keys.is_empty() {
                return Vec::new();
            }
            let costs = walk(slice, keys.len(), |_, code| slot_of_code[code as usize]);
            keys.into_iter().zip(costs).filter(|(_, cost)| is_any(cost)).collect()
        })
    }

    /// The same where a frame's key depends on those above it. `step` gets the state that the
    /// caller left, which is `root` for the outermost frame, and gives the next one and the key.
    pub(crate) fn costs_in_context<State: Copy + Sync>(
        &self,
        question: Option<Question>,
        count: usize,
        root: State,
        step: impl Fn(State, FunctionId) -> (State, Option<usize>) + Sync,
    ) -> Vec<Cost> {
        self.sum_costs(question, count, |slice| {
            let calls = slice.index().calls();
            let mut states = vec![root];
            let costs = walk(slice, count, |depth, code| {
                let (state, key) = step(states[depth], calls[code as usize].function());
                states.truncate(depth + 1);
                states.push(state);
                key.map_or(NO_KEY, |key| key as u32 + 1)
            });
            costs.enumerate().filter(|(_, cost)| is_any(cost)).collect()
        })
    }

    fn sum_costs(
        &self,
        question: Option<Question>,
        count: usize,
        of_slice: impl Fn(&Slice) -> SliceCosts + Sync,
    ) -> Vec<Cost> {
        let unknown = Vec::from_iter(self.slices.iter().map(|_| OnceLock::new()));
        let cells = self.slices.iter().zip(&unknown).map(|(slice, unknown)| match question {
            Some(question) if slice.is_whole => (slice, &slice.block.costs.0[question as usize]),
            _ => (slice, unknown),
        });
        let cells = Vec::from_iter(cells);
        let missing = Vec::from_iter(cells.iter().filter(|(_, cell)| cell.get().is_none()));
        missing.par_iter().with_max_len(1).for_each(|(slice, cell)| {
            cell.get_or_init(|| of_slice(slice));
        });

        let mut sums = vec![Cost::default(); count];
        for &(key, cost) in cells.iter().filter_map(|(_, cell)| cell.get()).flatten() {
            sums[key].self_weight += cost.self_weight;
            sums[key].total += cost.total;
        }
        sums
    }
}

fn is_any(cost: &Cost) -> bool {
    cost.self_weight != 0.0 || cost.total != 0.0
}

/// The slot of frames that count for nothing. Key `n` has slot `n + 1`.
const NO_KEY: u32 = 0;

#[derive(Clone, Copy, Default)]
struct Slot {
    cost: Cost,
    /// How many frames of the present path have this key.
    open: u32,
}

/// Goes through the paths in order. A key gains the weight of all paths below a frame when its
/// outermost frame is left, so recursion counts once. `slot` gets a frame's depth and code.
fn walk(
    slice: &Slice,
    keys: usize,
    mut slot: impl FnMut(usize, u32) -> u32,
) -> impl Iterator<Item = Cost> {
    let index = slice.index();
    let mut slots = vec![Slot::default(); keys + 1];
    let mut frames: Vec<u32> = Vec::new();
    // The paths that added the present frames, each with the depth of the first that it added.
    let mut holders: Vec<(usize, usize)> = Vec::new();
    for (_, paths) in &slice.threads {
        for path in paths.start..paths.end + 1 {
            let shared = if path < paths.end { index.shared(path) } else { 0 };
            while let Some(&(holder, first)) = holders.last().filter(|_| frames.len() > shared) {
                let weight = slice.weight(holder..path);
                let kept = first.max(shared);
                for &left in &frames[kept..] {
                    let left = &mut slots[left as usize];
                    left.open -= 1;
                    left.cost.total += select_unpredictable(left.open == 0, weight, 0.0);
                }
                frames.truncate(kept);
                holders.pop_if(|_| first >= shared);
            }
            if path == paths.end {
                break;
            }
            frames.extend((shared..).zip(index.codes(path)).map(|(depth, code)| {
                let entered = slot(depth, code);
                slots[entered as usize].open += 1;
                entered
            }));
            if let Some(&leaf) = frames.last() {
                holders.push((path, shared));
                slots[leaf as usize].cost.self_weight += slice.weight(path..path + 1);
            }
        }
    }
    slots.into_iter().skip(1).map(|slot| slot.cost)
}
