//! The runs of a repeated command, and how far a figure varies between them.

use rustc_hash::FxHashMap;
use smolder_model::{FunctionId, Nanos, Snapshot};

use crate::critical::launched_command;
use crate::{Cancel, Error, Marks, N_, Sentence, View};

/// The median and the range of a figure over some runs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spread {
    pub median: f64,
    pub min: f64,
    pub max: f64,
}

impl Spread {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        let Some(last) = values.len().checked_sub(1) else { return Self::default() };
        let median = values[last / 2].midpoint(values[last.div_ceil(2)]);
        Self { median, min: values[0], max: values[last] }
    }

    /// `980 ms to 1.02 s`, with `text` to word each end.
    pub fn range(&self, text: impl Fn(f64) -> String) -> Sentence {
        Sentence::new(N_("{least} to {most}"))
            .with("least", text(self.min))
            .with("most", text(self.max))
    }
}

/// One query's answer in each run.
pub struct Runs {
    whole: View,
    views: Vec<View>,
}

impl View {
    /// The same query in each run, or just this view where the recording is a single run.
    pub fn each_run(&self, cancel: &Cancel) -> Result<Vec<View>, Error> {
        if self.profile().runs().is_empty() {
            return Ok(vec![self.clone()]);
        }
        let runs = self.analysis().runs().iter();
        runs.map(|run| run.view(&self.query().carried_over(self.profile(), run.profile())?, cancel))
            .collect()
    }

    /// `None` for a single run, and for a selection that is about one moment.
    pub fn runs(&self) -> Option<Runs> {
        let selection = &self.query().selection;
        let is_moment = selection.time.is_some()
            || selection.call.is_some()
            || selection.marks.is_some_and(|marks| !matches!(marks, Marks::Named(_)));
        if is_moment || self.profile().runs().is_empty() {
            return None;
        }
        Some(Runs { whole: self.clone(), views: self.each_run(&Cancel::new()).ok()? })
    }
}

impl Runs {
    pub fn count(&self) -> usize {
        self.views.len()
    }

    pub fn total(&self) -> Spread {
        Spread::of(self.views.iter().map(View::total))
    }

    /// From the command's start to its end, in nanoseconds.
    pub fn elapsed(&self) -> Spread {
        Spread::of(self.views.iter().map(|view| elapsed(view.profile()) as f64))
    }

    /// The self and the total weight of each function in the whole view.
    pub fn functions(&self) -> FxHashMap<FunctionId, [Spread; 2]> {
        let of_runs = Vec::from_iter(self.views.iter().map(weights_by_name));
        let spreads = |function| {
            let key = key(&self.whole, function);
            let weights = of_runs.iter().map(|run| run.get(&key).copied().unwrap_or_default());
            let weights = Vec::from_iter(weights);
            [0, 1].map(|column| Spread::of(weights.iter().map(|run| run[column])))
        };
        self.whole.functions().iter().map(|row| (row.function, spreads(row.function))).collect()
    }
}

/// A function's name, library and identity, which are the same in each run.
type Key<'a> = (&'a str, &'a str, u64);

fn key(view: &View, function: FunctionId) -> Key<'_> {
    let profile = view.profile();
    let identity = profile.functions[function].identity;
    (profile.function_name(function), view.library_name(function), identity)
}

fn weights_by_name(view: &View) -> FxHashMap<Key<'_>, [f64; 2]> {
    let rows = view.functions().into_iter();
    rows.map(|row| (key(view, row.function), [row.self_weight, row.total])).collect()
}

fn elapsed(run: &Snapshot) -> Nanos {
    let Some(command) = launched_command(run).map(|id| &run.processes[id]) else {
        return run.duration();
    };
    let images = run.processes.iter().filter(|image| image.pid == command.pid);
    let end = images.map(|image| image.end.unwrap_or(run.end)).max().unwrap_or(run.end);
    end.saturating_sub(command.start.unwrap_or(run.start))
}
