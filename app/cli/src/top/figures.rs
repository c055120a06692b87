//! What `top` shows of some seconds of a recording.
//!
//! Ids change from one snapshot of the recent past to the next, so rows are known by their names.

use std::ops::Range;

use smolder_analysis::{Analysis, Cancel, Code, Label, Lanes, Neighbor, Query, Split, View};
use smolder_model::{FunctionId, Nanos, ProcessId};

#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Process { pid: i32, name: String },
    Function { name: String, library: String },
}

/// What the user has narrowed the view to.
#[derive(Clone, Default)]
pub struct Place {
    pub process: Option<Subject>,
    pub function: Option<Subject>,
}

pub struct Row {
    pub subject: Subject,
    /// In samples, as is `total`. Only the list of all functions has it.
    pub own: Option<f64>,
    pub total: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Processes,
    Functions,
    Callers,
    Callees,
}

pub struct Section {
    pub kind: Kind,
    pub rows: Vec<Row>,
}

/// The samples of one process, or of all, in a span of time.
pub struct Figures {
    view: View,
    span: Range<Nanos>,
}

impl Figures {
    pub fn new(analysis: &Analysis, span: Range<Nanos>, process: Option<&Subject>) -> Self {
        let mut query = Query::default();
        query.selection.time = Some(vec![span.clone()]);
        if let Some(Subject::Process { pid, .. }) = process {
            let processes = &analysis.profile().processes;
            let rows = processes.ids().filter(|&id| processes[id].pid == *pid);
            query.selection.processes = Some(rows.collect());
        }
        let view = analysis.view(&query, &Cancel::new());
        Self { view: view.expect("the query has no pattern, and nobody can cancel it"), span }
    }

    pub fn samples(&self) -> f64 {
        self.view.total()
    }

    pub fn length(&self) -> Nanos {
        self.span.end - self.span.start
    }

    /// A number of samples as a part of all, from 0 to 1.
    pub fn share(&self, samples: f64) -> f64 {
        self.view.share(samples)
    }

    /// How many CPUs so many samples kept busy.
    pub fn cpus(&self, samples: f64) -> f64 {
        samples * self.view.nanos_per_unit().unwrap_or(0.0) / self.length().max(1) as f64
    }

    /// Heaviest first.
    pub fn processes(&self) -> Section {
        let totals = self.view.processes(Split::ById);
        let row = |id: ProcessId, total| {
            let name = self.view.name(Label::Process(id)).into_owned();
            let pid = self.view.profile().processes[id].pid;
            Row { subject: Subject::Process { pid, name }, own: None, total }
        };
        let rows = totals.iter().map(|it| row(it.key, it.total)).collect();
        Section { kind: Kind::Processes, rows }
    }

    /// By falling self weight.
    pub fn functions(&self) -> Section {
        let rows = self.view.functions().into_iter().map(|row| Row {
            subject: self.subject(row.function),
            own: Some(row.self_weight),
            total: row.total,
        });
        Section { kind: Kind::Functions, rows: rows.collect() }
    }

    /// A function's own row, if it has samples, and its callers and callees.
    pub fn around(&self, function: &Subject) -> (Option<Row>, [Section; 2]) {
        let section = |kind, neighbors: Vec<Neighbor>| {
            let row = |it: &Neighbor| Row {
                subject: self.subject(it.function),
                own: None,
                total: it.weight,
            };
            Section { kind, rows: neighbors.iter().map(row).collect() }
        };
        let id = self.find(function);
        let callers = id.map(|id| self.view.callers(id)).unwrap_or_default();
        let callees = id.map(|id| self.view.callees(id)).unwrap_or_default();
        let own = self.functions().rows.into_iter().find(|row| row.subject == *function);
        (own, [section(Kind::Callers, callers), section(Kind::Callees, callees)])
    }

    /// How many CPUs were busy in each of `count` equal parts of the span, with `function` on the
    /// stack if one is given.
    pub fn activity(&self, function: Option<&Subject>, count: usize) -> Vec<f64> {
        let lane = match function {
            Some(function) => {
                self.find(function).and_then(|id| self.view.timeline_of(&Code::Function(id)).ok())
            }
            None => self.view.timeline(Lanes::Processes, 0).pop(),
        };
        let Some(lane) = lane else { return vec![0.0; count] };
        let buckets = lane.buckets(self.span.clone(), count);
        buckets.iter().map(|samples| self.cpus(*samples) * count as f64).collect()
    }

    fn subject(&self, function: FunctionId) -> Subject {
        let name = self.view.profile().function_name(function).into();
        Subject::Function { name, library: self.view.library_name(function).into() }
    }

    fn find(&self, function: &Subject) -> Option<FunctionId> {
        let mut sampled = self.view.functions().into_iter().map(|row| row.function);
        sampled.find(|&id| self.subject(id) == *function)
    }
}
