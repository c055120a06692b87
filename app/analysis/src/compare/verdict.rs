//! Whether a comparison passes a limit, and whether it could tell.

use smolder_model::MAX_RUNS;

use super::{Change, Comparison};
use crate::{N_, Sentence, text};

/// What to try while it is not known how much runs vary.
const USUAL_RUNS: usize = 5;

pub struct Regression<'a> {
    /// `None` for the total.
    pub function: Option<&'a str>,
    pub change: Change,
}

pub struct Verdict<'a> {
    comparison: &'a Comparison,
    /// A part of the total before.
    limit: f64,
    /// The total first.
    pub regressions: Vec<Regression<'a>>,
}

impl Comparison {
    /// Finds the costs that rose beyond noise, and by more than `limit` of the total before.
    pub fn verdict(&self, limit: f64) -> Verdict<'_> {
        let risen = |function, changes: &[Change]| {
            let change = *changes.iter().find(|&&change| self.rose_above(change, limit))?;
            Some(Regression { function, change })
        };
        let functions = self.functions().iter();
        let functions =
            functions.filter_map(|row| risen(Some(&*row.name), &[row.self_weight, row.total]));
        let regressions = risen(None, &[self.total()]).into_iter().chain(functions).collect();
        Verdict { comparison: self, limit, regressions }
    }

    /// The smallest change that would be significant nine times in ten, as a part of the total
    /// before. It is of the total or, among shares, of the heaviest function.
    pub fn smallest_change(&self) -> f64 {
        self.part_of_total(self.test.smallest_change(&self.watched))
    }

    /// What the comparison could have seen, in one sentence.
    pub fn sensitivity(&self) -> Sentence {
        let template = if self.has_runs() {
            N_(
                "Given how the runs vary, the smallest change that could have been seen is {change}.",
            )
        } else {
            N_(
                "With one run a side, only sampling noise is known. The smallest change that could have been seen is {change}.",
            )
        };
        Sentence::new(template).with("change", text::percent(self.smallest_change()))
    }
}

impl Verdict<'_> {
    pub fn has_failed(&self) -> bool {
        !self.regressions.is_empty()
    }

    /// Whether a change as large as the limit would have been seen.
    pub fn can_tell(&self) -> bool {
        self.comparison.smallest_change() <= self.limit
    }

    /// How many runs a side would do in turns, where these do not. `None` too if no number would.
    pub fn runs_needed(&self) -> Option<usize> {
        let Comparison { test, watched, .. } = self.comparison;
        if self.can_tell() {
            return None;
        }
        if !self.comparison.has_runs() {
            return Some(USUAL_RUNS);
        }
        let [before, after] = self.comparison.run_counts();
        (before.min(after).max(2)..=MAX_RUNS).find(|&runs| {
            let smallest = test.smallest_change_with(watched, runs);
            smallest.is_some_and(|smallest| self.comparison.part_of_total(smallest) <= self.limit)
        })
    }

    pub fn sentence(&self) -> Sentence {
        let template = if self.has_failed() {
            N_("Failed: a cost rose by more than {limit} of the total before.")
        } else {
            N_("Passed: no cost was seen to rise by more than {limit} of the total before.")
        };
        Sentence::new(template).with("limit", text::percent(self.limit))
    }

    /// The warning that goes with a verdict that [cannot tell](Self::can_tell).
    pub fn doubt(&self) -> Option<Sentence> {
        let runs = self.runs_needed();
        let template = match runs {
            _ if self.can_tell() => return None,
            Some(_) if self.comparison.has_runs() => N_(
                "These runs cannot tell a change of {limit} from noise. About {runs} runs a side would do, with the two sides taking turns.",
            ),
            Some(_) => N_(
                "One run a side cannot tell a change of {limit} from noise. On a steady machine, {runs} runs a side would do: record with --repeat {runs}.",
            ),
            None => N_(
                "These runs cannot tell a change of {limit} from noise, and nor could {runs} runs a side. Raise the limit, or use a steadier machine.",
            ),
        };
        let sentence = Sentence::new(template).with("limit", text::percent(self.limit));
        Some(sentence.with("runs", text::count(runs.unwrap_or(MAX_RUNS) as f64)))
    }
}
