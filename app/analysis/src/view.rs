//! The answer to one query.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use smolder_model::*;

use crate::costs::Cost;
use crate::labels::Groups;
use crate::paths::Paths;
use crate::series::Series;
use crate::slice::Slice;
use crate::*;

/// A range of time has two edges.
const EDGE_BLOCKS: usize = 2;

/// The selected samples, weighted and shaped. Cheap to clone and to share between threads.
#[derive(Clone)]
pub struct View {
    analysis: Analysis,
    query: Arc<Query>,
    scope: Arc<Scope>,
    pub(crate) series: Arc<Series>,
    pub(crate) paths: Arc<Paths>,
    pub(crate) groups: Arc<Groups>,
    /// One for each block that has selected weight.
    pub(crate) slices: Arc<Vec<Slice>>,
    /// Most pages ask for these.
    pub(crate) function_costs: Arc<OnceLock<Vec<Cost>>>,
    total: f64,
    idle_time: Nanos,
}

impl View {
    pub(crate) fn new(
        analysis: Analysis,
        query: Query,
        series: Arc<Series>,
        paths: Arc<Paths>,
        cancel: &Cancel,
    ) -> Result<Self, Error> {
        let profile = analysis.profile();
        let scope = analysis.scope(&query.samples_selection(profile));
        let parts = &series.parts;
        let touched =
            Vec::from_iter((0..parts.len()).filter(|&it| parts[it].is_touched_by(&scope)));
        let slice = |&part: &usize| {
            cancel.check()?;
            Ok(Slice::new(part, &parts[part], paths.block(profile, &series, part), &scope))
        };
        // A drag must not queue behind the tables that other threads are adding up.
        let edges = touched.iter().filter(|&&part| !parts[part].is_inside(&scope)).count();
        let slices: Result<Vec<Slice>, Error> =
            if edges <= EDGE_BLOCKS && touched.iter().all(|&part| paths.is_ready(part)) {
                touched.iter().map(slice).collect()
            } else {
                touched.par_iter().with_max_len(1).map(slice).collect()
            };
        let slices = slices?;
        cancel.check()?;

        let empty = Self {
            idle_time: series.idle_time(&scope),
            groups: Arc::new(Groups::new(&analysis, &query.shape)),
            analysis,
            query: Arc::new(query),
            scope: Arc::new(scope),
            series,
            paths,
            slices: Arc::default(),
            function_costs: Arc::default(),
            total: 0.0,
        };
        Ok(empty.with_slices(slices))
    }

    pub(crate) fn with_slices(&self, mut slices: Vec<Slice>) -> Self {
        slices.retain(|slice| !slice.threads.is_empty());
        let total = slices.iter().fold(0.0, |total, slice| total + slice.total());
        Self { total, slices: Arc::new(slices), function_costs: Arc::default(), ..self.clone() }
    }

    /// Only these slices, with shares that remain parts of this view's total.
    pub(crate) fn narrowed_to(&self, slices: Vec<Slice>) -> Self {
        Self { total: self.total, ..self.with_slices(slices) }
    }

    /// A view in which every number is the sampling variance of the same number in this one.
    pub(crate) fn variances(&self) -> Self {
        let variances =
            |slice: &Slice| slice.variances(&self.series.parts[slice.part], &self.scope);
        self.with_slices(self.slices.iter().map(variances).collect())
    }

    pub(crate) fn regrouped(&self, processes: Split, threads: Split) -> Self {
        self.relabelled(Shape { processes, threads, ..self.query.shape.clone() })
    }

    pub(crate) fn simplified(&self, simplify: bool) -> Self {
        self.relabelled(Shape { simplify, ..self.query.shape.clone() })
    }

    /// The shape must have this view's paths.
    fn relabelled(&self, shape: Shape) -> Self {
        let groups = Arc::new(Groups::new(&self.analysis, &shape));
        let query = Arc::new(Query { shape, ..self.query().clone() });
        Self { query, groups, ..self.clone() }
    }

    /// With the same processes, and trees that show every frame.
    pub fn unfolded(&self) -> Self {
        let mut query = self.query().clone();
        query.shape.simplify = false;
        Self { query: Arc::new(query), ..self.clone() }
    }

    pub fn analysis(&self) -> &Analysis {
        &self.analysis
    }

    pub fn profile(&self) -> &Snapshot {
        self.analysis.profile()
    }

    pub fn query(&self) -> &Query {
        &self.query
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// The unit of every weight that this view gives.
    pub fn unit(&self) -> Unit {
        self.query.weight.unit(self.profile())
    }

    pub fn total(&self) -> f64 {
        self.total
    }

    /// The selected threads' idle time that [`Shape::hide_idle`] keeps out of the total, whatever
    /// its stacks.
    pub fn idle_time(&self) -> Nanos {
        self.idle_time
    }

    pub fn is_empty(&self) -> bool {
        self.slices.is_empty()
    }

    /// A weight as a part of the total, from 0 to 1.
    pub fn share(&self, weight: f64) -> f64 {
        if self.total == 0.0 { 0.0 } else { weight / self.total }
    }

    /// How many samples of equal weight would tell as much as the selected ones do.
    /// Infinite where everything was measured and nothing sampled.
    pub fn effective_samples(&self) -> f64 {
        if self.total == 0.0 { 0.0 } else { self.total * self.total / self.variances().total }
    }

    /// The time that one unit of weight stands for, where there is one.
    pub fn nanos_per_unit(&self) -> Option<f64> {
        match self.unit() {
            Unit::Nanoseconds => Some(1.0),
            Unit::Microseconds => Some(1000.0),
            Unit::Count | Unit::Bytes => None,
            Unit::Samples => {
                // Several CPU events may differ in period, so take the mean over their samples.
                let profile = self.profile();
                let mut time = 0.0;
                let mut count = 0.0;
                for (id, event) in profile.events.entries() {
                    if !self.query.weight.counts(id, event) {
                        continue;
                    }
                    let samples = profile.samples[id].len().max(1) as f64;
                    time += event.period? as f64 * samples;
                    count += samples;
                }
                (time > 0.0).then(|| time / count)
            }
        }
    }

    /// What the view adds up to, such as `2,990 samples (3.00 s of CPU time) in 3.06 s`.
    pub fn headline(&self) -> Sentence {
        let profile = self.profile();
        let span = self.scope.overlap(profile.start, profile.duration());
        let cpu = self.nanos_per_unit().map(|period| (period * self.total) as Nanos);
        let template = match (self.unit() == Unit::Samples, cpu, span) {
            (true, Some(_), 1..) => N_("{total} samples ({cpu} of CPU time) in {span}"),
            (true, Some(_), _) => N_("{total} samples ({cpu} of CPU time)"),
            (true, None, 1..) => N_("{total} samples in {span}"),
            (true, None, _) => N_("{total} samples"),
            (false, _, 1..) => N_("{total} ({weight}) in {span}"),
            (false, ..) => N_("{total} ({weight})"),
        };
        Sentence::new(template)
            .with("total", text::weight(self.total, self.unit()))
            .with("weight", self.query.weight.name(profile))
            .with("cpu", text::duration(cpu.unwrap_or(0)))
            .with("span", text::duration(span))
    }

    /// A stack as this view shapes it, outermost frame first. Nothing is folded.
    pub fn frames(&self, stack: StackId) -> Vec<StackFrame> {
        self.paths.shaper.frames(self.profile(), stack)
    }
}
