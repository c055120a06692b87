//! Cost by source line and by instruction.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use smolder_model::*;

use crate::paths::stacks_through;
use crate::{Cancel, Code, Error, StackFrame, Total, View};

impl View {
    /// The cost of each line of `code`, or of all code, by falling self weight.
    ///
    /// An inlined call is charged like any other: the sample is the callee's line's own, and part
    /// of the total of the line that made the call. Frames without a line are left out. Where
    /// several functions share a line, as instances of a template do, the key names one of them.
    pub fn lines(&self, code: Option<&Code>, cancel: &Cancel) -> Result<Vec<Total<Frame>>, Error> {
        let functions = code.map(|code| code.functions(self.profile())).transpose()?;
        let rows = self.frame_totals(functions.as_ref(), cancel, |frames, index| {
            let frame = frames[index].frame;
            (frame.line != 0).then_some(((frame.file, frame.line), index + 1 == frames.len()))
        })?;
        Ok(rows.into_iter().map(|row| row.with_key(row.key.frame)).collect())
    }

    /// The cost of each sampled instruction of `code`, wherever it was inlined, by falling self
    /// weight. The total of a call instruction includes its callee.
    pub fn instructions(
        &self,
        code: &Code,
        cancel: &Cancel,
    ) -> Result<Vec<Total<LocationId>>, Error> {
        let functions = code.functions(self.profile())?;
        let rows = self.frame_totals(Some(&functions), cancel, |frames, index| {
            let location = frames[index].location;
            let is_innermost = frames[index + 1..].iter().all(|it| it.location == location);
            // A long recording can have several locations for one instruction.
            let Location { library, address, .. } = self.profile().locations[location];
            (address != 0).then_some(((library, address), is_innermost))
        })?;
        Ok(rows.into_iter().map(|row| row.with_key(row.key.location)).collect())
    }

    /// `key` gives a frame's row, and whether the sample is that row's own.
    fn frame_totals<K: Hash + Eq>(
        &self,
        functions: Option<&Table<FunctionId, bool>>,
        cancel: &Cancel,
        key: impl Fn(&[StackFrame], usize) -> Option<(K, bool)>,
    ) -> Result<Vec<Total<StackFrame>>, Error> {
        let relevant = functions.map(|functions| stacks_through(self.profile(), functions));
        let stacks = self.stacks().filter(|it| relevant.as_ref().is_none_or(|all| all[it.stack]));
        let mut rows = Vec::new();
        // Each row's index, and the last stack that it was counted for.
        let mut seen = FxHashMap::<K, (usize, Option<usize>)>::default();
        for (number, stack) in stacks.enumerate() {
            cancel.check()?;
            let frames = self.frames(stack.stack);
            // Innermost first, so that a recursive row is met where the sample is its own.
            for (index, &frame) in frames.iter().enumerate().rev() {
                let is_wanted = functions.is_none_or(|functions| functions[frame.frame.function]);
                let Some((key, is_own)) = is_wanted.then(|| key(&frames, index)).flatten() else {
                    continue;
                };
                let (row, counted) = seen.entry(key).or_insert_with(|| {
                    rows.push(Total { key: frame, self_weight: 0.0, total: 0.0 });
                    (rows.len() - 1, None)
                });
                if counted.replace(number) != Some(number) {
                    rows[*row].total += stack.weight;
                    rows[*row].self_weight += if is_own { stack.weight } else { 0.0 };
                }
            }
        }
        rows.sort_by(Total::heaviest_first);
        Ok(rows)
    }
}
