//! What changed between two recordings, or two sets of runs.

mod between_runs;
mod carry;
mod flame;
mod names;
mod noise;
mod sampling;
mod verdict;

use smolder_model::{FunctionId, Unit};

use crate::costs::Cost;
use crate::{Cancel, Error, N_, Sentence, Spread, View, text};
use between_runs::Order;
pub use flame::ChangeBox;
use names::Names;
use noise::{Measured, Test};
pub use verdict::{Regression, Verdict};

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
    /// The median of the runs, as `after` is.
    pub before: f64,
    pub after: f64,
    /// Before and after.
    pub spreads: [Spread; 2],
    /// The difference is more than noise.
    pub significant: bool,
}

impl Change {
    pub fn difference(&self) -> f64 {
        self.after - self.before
    }

    /// Whether no run had this cost.
    pub fn is_nothing(&self) -> bool {
        self.spreads == [Spread::default(); 2]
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

/// For each side, something about each of its runs.
type Sides<T> = [Vec<T>; 2];

fn map_runs<'a, T, U>(sides: &'a Sides<T>, mut convert: impl FnMut(&'a T) -> U) -> Sides<U> {
    sides.each_ref().map(|runs| runs.iter().map(&mut convert).collect())
}

pub struct Comparison {
    views: Sides<View>,
    basis: Basis,
    unit: Unit,
    /// From each view's weights to the comparison's.
    scales: Sides<f64>,
    names: Names,
    whole: Measured,
    /// For each name, its total cost.
    totals: Vec<Measured>,
    test: Test,
    /// The cost that says how small a change could have been seen.
    watched: Measured,
    total: Change,
    functions: Vec<FunctionChange>,
}

impl Comparison {
    pub fn new(before: &View, after: &View, basis: Basis) -> Result<Self, Error> {
        Self::of_all([before, after].map(std::slice::from_ref), basis, &Cancel::new())
    }

    /// Compares all runs in the recordings before with all in those after. Each side needs one.
    pub fn of_all(recordings: [&[View]; 2], basis: Basis, cancel: &Cancel) -> Result<Self, Error> {
        let mut views = Sides::<View>::default();
        for (runs, recordings) in views.iter_mut().zip(recordings) {
            for recording in recordings {
                runs.extend(recording.each_run(cancel)?);
            }
        }
        let (unit, scales) = scales(&views, basis)?;
        let names = Names::new(map_runs(&views, View::profile));
        let variances = map_runs(&views, View::variances);
        let whole = measure(&scales, [0.0; 2], |side, run| {
            (views[side][run].total(), variances[side][run].total())
        });
        let weights = costs(&views, &names);
        cancel.check()?;
        let variances = costs(&variances, &names);
        let measure_each = |pick: fn(&Cost) -> f64| {
            let each = |name: usize| {
                measure(&scales, whole.grains, |side, run| {
                    (pick(&weights[side][run][name]), pick(&variances[side][run][name]))
                })
            };
            (0..names.names.len()).map(each).collect::<Vec<_>>()
        };
        let selves = measure_each(|cost| cost.self_weight);
        let totals = measure_each(|cost| cost.total);

        let test = Test::new(order(&views), &whole, selves.iter().chain(&totals).chain([&whole]));
        let functions = function_changes(&views, &names, &selves, &totals, &test);
        let total = change(&whole, &test);
        let heaviest = selves.iter().max_by(|a, b| a.means()[0].total_cmp(&b.means()[0]));
        let watched = heaviest.filter(|_| basis == Basis::Shares).unwrap_or(&whole).clone();
        Ok(Self {
            views,
            basis,
            unit,
            scales,
            names,
            whole,
            totals,
            test,
            watched,
            total,
            functions,
        })
    }

    /// Before and after.
    pub fn run_counts(&self) -> [usize; 2] {
        self.views.each_ref().map(Vec::len)
    }

    /// Whether changes are tested against the variation between runs.
    pub fn has_runs(&self) -> bool {
        self.run_counts() != [1, 1]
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
        self.part_of_total(change.difference())
    }

    fn part_of_total(&self, cost: f64) -> f64 {
        if cost == 0.0 { 0.0 } else { cost / self.total.before.abs() }
    }

    /// Whether a cost rose beyond noise, and by more than `share` of the total before.
    pub fn rose_above(&self, change: Change, share: f64) -> bool {
        change.significant && self.relative(change) > share
    }

    /// A cost, as people read it.
    pub fn text(&self, cost: f64) -> String {
        self.unit().map_or_else(|| text::percent(cost), |unit| text::weight(cost, unit))
    }

    /// Before and after, each with the range of its runs if that is more than a point.
    pub fn texts_with_ranges(&self, change: Change) -> [Sentence; 2] {
        change.spreads.map(|spread| {
            if spread.min == spread.max {
                return Sentence::verbatim(self.text(spread.median));
            }
            Sentence::new(N_("{median} ({range})"))
                .with("median", self.text(spread.median))
                .with_part("range", spread.range(|cost| self.text(cost)))
        })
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
        let Change { before, after, significant, .. } = self.total;
        let template = match (self.basis, self.has_runs(), significant) {
            (Basis::Shares, false, _) => N_("Costs are shares of each recording's own total."),
            (Basis::Shares, true, _) => N_(
                "Costs are shares of each run's own total. Runs: {runs_before} before, {runs_after} after.",
            ),
            (_, true, true) => N_(
                "The median total went from {before} to {after}: {change}. Runs: {runs_before} before, {runs_after} after.",
            ),
            (_, true, false) => N_(
                "The median total went from {before} to {after}: {change}, which is within the noise between runs. Runs: {runs_before} before, {runs_after} after.",
            ),
            _ if before == after => N_("The total stayed at {before}."),
            (_, false, true) => N_("The total went from {before} to {after} ({change})."),
            (_, false, false) => N_(
                "The total went from {before} to {after} ({change}), which is within sampling noise.",
            ),
        };
        let [before, after] = self.texts_with_ranges(self.total);
        Sentence::new(template)
            .with_part("before", before)
            .with_part("after", after)
            .with("change", self.relative_text(self.total))
            .with("runs_before", self.run_counts()[0])
            .with("runs_after", self.run_counts()[1])
    }
}

fn order(views: &Sides<View>) -> Order {
    let dates = map_runs(views, |view| view.profile().date());
    let [before, after] = &dates;
    let is_apart =
        before.iter().max() < after.iter().min() || after.iter().max() < before.iter().min();
    let is_known = dates.iter().flatten().all(Option::is_some);
    if is_known && is_apart { Order::OneSideFirst } else { Order::InTurns }
}

/// The comparison's unit, and what takes each view's weights to it.
fn scales(views: &Sides<View>, basis: Basis) -> Result<(Unit, Sides<f64>), Error> {
    let first = &views[0][0];
    if basis == Basis::Shares {
        return Ok((first.unit(), map_runs(views, |view| view.share(1.0))));
    }
    if views.iter().flatten().all(|view| view.nanos_per_unit().is_some()) {
        let micros = |view: &View| view.nanos_per_unit().unwrap_or_default() / 1000.0;
        return Ok((Unit::Microseconds, map_runs(views, micros)));
    }
    let Some(other) = views.iter().flatten().find(|view| view.unit() != first.unit()) else {
        return Ok((first.unit(), map_runs(views, |_| 1.0)));
    };
    let [before, after] = [first, other].map(|it| it.query().weight.name(it.profile()).into());
    Err(Error::Incomparable { before, after })
}

/// For each run, the cost of each name.
fn costs(views: &Sides<View>, names: &Names) -> Sides<Vec<Cost>> {
    [0, 1].map(|side| {
        let runs = views[side].iter().zip(&names.of_function[side]);
        runs.map(|(view, name)| view.costs(None, names.names.len(), |id| Some(name[id]))).collect()
    })
}

/// `cost` gives the weight and the sampling variance in one run of one side. Where a side has no
/// weight to tell its grain by, it gets the `usual` one.
fn measure(
    scales: &Sides<f64>,
    usual: [f64; 2],
    cost: impl Fn(usize, usize) -> (f64, f64),
) -> Measured {
    let mut measured = Measured { grains: usual, ..Measured::default() };
    for (side, scales) in scales.iter().enumerate() {
        let mut size = 0.0;
        let mut variances = 0.0;
        for (run, scale) in scales.iter().enumerate() {
            let (weight, variance) = cost(side, run);
            measured.runs[side].push(weight * scale);
            size += (weight * scale).abs();
            variances += variance * scale * scale;
        }
        if size > 0.0 {
            measured.grains[side] = variances / size;
        }
    }
    measured
}

fn change(cost: &Measured, test: &Test) -> Change {
    let spreads = cost.runs.each_ref().map(|runs| Spread::of(runs.iter().copied()));
    let [before, after] = spreads.map(|spread| spread.median);
    let [mean_before, mean_after] = cost.means();
    // Scaling to shares leaves equal costs a rounding error apart.
    let differs = (after - before).abs() > before.abs() * 1e-9;
    // The test is of the means, and the medians are what is shown.
    let agrees = (after > before) == (mean_after > mean_before);
    Change { before, after, spreads, significant: differs && agrees && test.is_significant(cost) }
}

fn function_changes(
    views: &Sides<View>,
    names: &Names,
    selves: &[Measured],
    totals: &[Measured],
    test: &Test,
) -> Vec<FunctionChange> {
    let mut examples: Vec<Option<(&View, FunctionId)>> = vec![None; names.names.len()];
    for (view, indices) in views.iter().flatten().zip(names.of_function.iter().flatten()) {
        indices.entries().for_each(|(function, &name)| examples[name] = Some((view, function)));
    }
    let seen = (0..names.names.len()).filter(|&name| totals[name].means() != [0.0; 2]);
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
