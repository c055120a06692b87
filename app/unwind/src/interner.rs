//! Stores a list of locations as a stack.

use smolder_model::{Builder, LocationId, StackId};
use smolder_symbols::unwind::Ending;

const SLOTS: usize = 251;

/// A thread's next stack mostly starts like its last, and comparing is cheaper than hashing.
pub(crate) struct Interner {
    recent: Vec<Recent>,
    truncated_root: Option<StackId>,
}

#[derive(Clone, Default)]
struct Recent {
    ending: Option<Ending>,
    /// Root first, each with the stack that it ends.
    path: Vec<(LocationId, StackId)>,
}

impl Default for Interner {
    fn default() -> Self {
        Self { recent: vec![Recent::default(); SLOTS], truncated_root: None }
    }
}

impl Interner {
    /// Stacks with the same `hint` are expected to be alike.
    pub fn intern(
        &mut self,
        builder: &mut Builder,
        hint: usize,
        leaf_first: &[LocationId],
        ending: Ending,
    ) -> StackId {
        let Recent { ending: last_ending, path: last } = &mut self.recent[hint % SLOTS];
        if last_ending.replace(ending) != Some(ending) {
            last.clear();
        }
        let pairs = last.iter().zip(leaf_first.iter().rev());
        let shared = pairs.take_while(|((old, _), new)| old == *new).count();
        last.truncate(shared);
        let mut stack = match (last.last(), ending) {
            (Some(&(_, stack)), _) => stack,
            (None, Ending::Complete) => StackId::EMPTY,
            (None, Ending::Truncated) => {
                *self.truncated_root.get_or_insert_with(|| builder.truncated_root())
            }
        };
        for &location in leaf_first.iter().rev().skip(shared) {
            stack = builder.stack(stack, location);
            last.push((location, stack));
        }
        stack
    }
}
