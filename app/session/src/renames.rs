//! What became of the functions whose code has since been given other names.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use smolder_analysis::{Code, Label, Query};
use smolder_model::{FunctionId, Snapshot};

/// Naming an address moves it to another function. The old function's id stays valid, but once it
/// has lost all of its addresses, a filter on it would match nothing.
///
/// Each such function maps to those that took its addresses, the one that took most first.
#[derive(Clone, Default)]
pub struct Renames(HashMap<FunctionId, Vec<FunctionId>>);

impl Renames {
    /// Reads every location, so it belongs on another thread.
    pub(crate) fn between(old: &Snapshot, new: &Snapshot) -> Self {
        let mut has_code = vec![false; new.functions.len()];
        for location in new.locations.ids() {
            for frame in new.frames(location) {
                has_code[frame.function.0 as usize] = true;
            }
        }
        let mut moved: HashMap<FunctionId, BTreeMap<FunctionId, usize>> = HashMap::new();
        for location in old.locations.ids() {
            // The outermost frame is the function that holds the code. The rest are inlined in it.
            let Some(holder) = new.frames(location).first() else { continue };
            for frame in old.frames(location) {
                if !has_code[frame.function.0 as usize] {
                    let counts = moved.entry(frame.function).or_default();
                    *counts.entry(holder.function).or_default() += 1;
                }
            }
        }
        let mut renames = Self::default();
        for (function, counts) in moved {
            let mut successors: Vec<FunctionId> = counts.keys().copied().collect();
            successors.sort_by_key(|successor| Reverse(counts[successor]));
            renames.0.insert(function, successors);
        }
        renames
    }

    pub(crate) fn extend(&mut self, later: Self) {
        for successors in self.0.values_mut() {
            *successors = successors.iter().flat_map(|&it| later.successors(it)).collect();
        }
        self.0.extend(later.0);
    }

    fn successors(&self, function: FunctionId) -> Vec<FunctionId> {
        self.0.get(&function).cloned().unwrap_or_else(|| vec![function])
    }

    pub fn function(&self, function: FunctionId) -> FunctionId {
        self.0.get(&function).map_or(function, |successors| successors[0])
    }

    pub fn label(&self, label: Label) -> Label {
        match label {
            Label::Function(function) => Label::Function(self.function(function)),
            other => other,
        }
    }

    /// What was hidden stays hidden whole. A focus or a root follows most of its code.
    pub fn apply(&self, query: &mut Query) {
        let shape = &mut query.shape;
        for code in shape.focus.iter_mut().chain(&mut shape.root) {
            if let Code::Function(function) = code {
                *function = self.function(*function);
            }
        }
        shape.focus = without_repeats(shape.focus.drain(..));
        let hidden = shape.hide.drain(..).flat_map(|code| match code {
            Code::Function(it) => self.successors(it).into_iter().map(Code::Function).collect(),
            other => vec![other],
        });
        shape.hide = without_repeats(hidden);
    }
}

fn without_repeats(codes: impl Iterator<Item = Code>) -> Vec<Code> {
    let mut distinct = Vec::new();
    for code in codes {
        if !distinct.contains(&code) {
            distinct.push(code);
        }
    }
    distinct
}
