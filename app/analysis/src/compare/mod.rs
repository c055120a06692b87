//! What changed between two recordings.

mod carry;
mod flame;
mod names;
mod noise;

use smolder_model::{FunctionId, Unit};

use crate::costs::Cost;
use crate::{Error, N_, Sentence, View, text};
pub use flame::ChangeBox;
use names::Names;
use noise::{Measured, Test};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Basis {
    /// Costs as they are: in time where both recordings say what a sample is worth.
    #[default]
    Absolute,
    /// Costs as parts, from 0 to 1, of their own recording's total.
    Shares,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Change {
    pub before: f64,
    pub after: f64,
    /// The difference is more than sampling noise.
    pub significant: bool,
}

impl Change {
    pub fn difference(&self) -> f64 {
        self.after - self.before
    }

    /// How strongly to colour it: from -1, gone, to 1, new. Noise is 0, and a real change is
    /// never so faint that it looks like noise.
    pub fn strength(&self) -> f64 {
        let part = self.difference() / self.before.abs().max(self.after.abs());
        if self.significant { (0.3 + 0.7 * part.abs().min(1.0)).copysign(part) } else { 0.0 }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct FunctionChange {
    pub name: String,
    pub library: String,
    pub self_weight: Change,
    pub total: Change,
}

pub struct Comparison {
    views: [View; 2],
    basis: Basis,
    unit: Unit,
    /// From each view's weights to the comparison's.
    scales: [f64; 2],
    names: Names,
    whole: Measured,
    /// For each name, its total cost.
    totals: Vec<Measured>,
    total: Change,
    functions: Vec<FunctionChange>,
}

impl Comparison {
    pub fn new(before: &View, after: &View, basis: Basis) -> Result<Self, Error> {
        let views = [before, after];
        let (unit, mut scales) = match views.map(View::nanos_per_unit) {
            [Some(before), Some(after)] => (Unit::Microseconds, [before / 1000.0, after / 1000.0]),
            _ if before.unit() == after.unit() || basis == Basis::Shares => {
                (before.unit(), [1.0; 2])
            }
            _ => {
                let [before, after] =
                    views.map(|view| view.query().weight.name(view.profile()).into());
                return Err(Error::Incomparable { before, after });
            }
        };
        if basis == Basis::Shares {
            scales = views.map(|view| view.share(1.0));
        }

        let names = Names::new(views.map(View::profile));
        let variances = views.map(View::variances);
        let whole = measure(
            scales,
            [0.0; 2],
            views.map(View::total),
            variances.each_ref().map(View::total),
        );
        let costs = |views: [&View; 2]| {
            [0, 1].map(|side| {
                views[side].costs(None, names.names.len(), |id| Some(names.of_function[side][id]))
            })
        };
        let weights = costs(views);
        let variances = costs(variances.each_ref());
        let measure_each = |pick: fn(&Cost) -> f64| {
            let both =
                |costs: &[Vec<Cost>; 2], name: usize| [0, 1].map(|side| pick(&costs[side][name]));
            let each =
                |name| measure(scales, whole.grains, both(&weights, name), both(&variances, name));
            (0..names.names.len()).map(each).collect::<Vec<_>>()
        };
        let selves = measure_each(|cost| cost.self_weight);
        let totals = measure_each(|cost| cost.total);

        let test = Test::new(selves.iter().chain(&totals).chain([&whole]));
        let functions = function_changes(views, &names, &selves, &totals, &test);
        let views = views.map(View::clone);
        let total = change(&whole, &test);
        Ok(Self { views, basis, unit, scales, names, whole, totals, total, functions })
    }

    pub fn views(&self) -> &[View; 2] {
        &self.views
    }

    pub fn basis(&self) -> Basis {
        self.basis
    }

    /// The unit of every cost, or `None` when they are shares.
    pub fn unit(&self) -> Option<Unit> {
        (self.basis == Basis::Absolute).then_some(self.unit)
    }

    pub fn total(&self) -> Change {
        self.total
    }

    /// Those that changed beyond noise first, and then by how far their own cost moved.
    pub fn functions(&self) -> &[FunctionChange] {
        &self.functions
    }

    /// A difference as a part of the total before.
    pub fn relative(&self, change: Change) -> f64 {
        if change.difference() == 0.0 { 0.0 } else { change.difference() / self.total.before.abs() }
    }

    /// Whether a cost rose beyond noise, and by more than `share` of the total before.
    pub fn rose_above(&self, change: Change, share: f64) -> bool {
        change.significant && self.relative(change) > share
    }

    /// A cost, as people read it.
    pub fn text(&self, cost: f64) -> String {
        self.unit().map_or_else(|| text::percent(cost), |unit| text::weight(cost, unit))
    }

    /// `+12.0%`, of the total before.
    pub fn relative_text(&self, change: Change) -> String {
        match self.relative(change) {
            f64::INFINITY => "+∞".into(),
            share @ 0.0.. => format!("+{}", text::percent(share)),
            share => text::percent(share),
        }
    }

    /// How the total changed, in one sentence.
    pub fn headline(&self) -> Sentence {
        let Change { before, after, significant } = self.total;
        let template = match self.basis {
            Basis::Shares => N_("Costs are shares of each recording's own total."),
            _ if before == after => N_("The total stayed at {before}."),
            _ if significant => N_("The total went from {before} to {after} ({change})."),
            _ => N_(
                "The total went from {before} to {after} ({change}), which is within sampling noise.",
            ),
        };
        Sentence::new(template)
            .with("before", self.text(before))
            .with("after", self.text(after))
            .with("change", self.relative_text(self.total))
    }
}

/// Where a side has no weight to tell its grain by, it gets the `usual` one.
fn measure(scales: [f64; 2], usual: [f64; 2], weights: [f64; 2], variances: [f64; 2]) -> Measured {
    let grain = |side: usize| match weights[side].abs() {
        0.0 => usual[side],
        weight => scales[side].abs() * variances[side] / weight,
    };
    Measured { weights: [0, 1].map(|side| weights[side] * scales[side]), grains: [0, 1].map(grain) }
}

fn change(cost: &Measured, test: &Test) -> Change {
    let [before, after] = cost.weights;
    // Scaling to shares leaves equal costs a rounding error apart.
    let differs = (after - before).abs() > before.abs() * 1e-9;
    Change { before, after, significant: differs && test.is_significant(cost) }
}

fn function_changes(
    views: [&View; 2],
    names: &Names,
    selves: &[Measured],
    totals: &[Measured],
    test: &Test,
) -> Vec<FunctionChange> {
    let mut examples: Vec<Option<(&View, FunctionId)>> = vec![None; names.names.len()];
    for (view, indices) in views.into_iter().zip(&names.of_function) {
        indices.entries().for_each(|(function, &name)| examples[name] = Some((view, function)));
    }
    let seen = (0..names.names.len()).filter(|&name| totals[name].weights != [0.0; 2]);
    let row = |name: usize| FunctionChange {
        name: names.names[name].clone(),
        library: examples[name].map_or("", |(view, function)| view.library_name(function)).into(),
        self_weight: change(&selves[name], test),
        total: change(&totals[name], test),
    };
    let mut rows: Vec<_> = seen.map(row).collect();
    rows.sort_by(|a, b| {
        let moved = |change: Change| change.difference().abs();
        let significance = |row: &FunctionChange| {
            (row.self_weight.significant, row.total.significant && !row.self_weight.significant)
        };
        (significance(b).cmp(&significance(a)))
            .then(moved(b.self_weight).total_cmp(&moved(a.self_weight)))
            .then(moved(b.total).total_cmp(&moved(a.total)))
    });
    rows
}
