//! Which filters each kind of view can apply, so that none is passed over in silence.

use smolder_model::Snapshot;

use crate::{N_, Query, Shape, Weight};

/// What the rows of a view are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// Stacks under their processes and threads. Every filter applies.
    Tree,
    /// Samples, or their costs in a flat table.
    Costs,
    /// Runs and wakeups, which belong to threads.
    Scheduler,
    /// Timed calls, which belong to threads too.
    Calls,
    /// Marks, logs, D-Bus messages and the processes themselves.
    ProcessEvents,
    Counters,
    /// The recording as a whole. No filter applies.
    Recording,
}

/// One part of a [`Query`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    Time,
    Processes,
    Threads,
    Focus,
    Root,
    Hide,
    HideSystem,
    NoInline,
    CollapseRecursion,
    Grouping,
    Weight,
}

/// Filters that are set, and that a view cannot apply for one reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unapplied {
    pub filters: Vec<Filter>,
    /// A sentence that stands by itself, to be translated.
    pub reason: &'static str,
}

impl Topic {
    pub fn unapplied(self, profile: &Snapshot, query: &Query) -> Vec<Unapplied> {
        let mut unapplied: Vec<Unapplied> = Vec::new();
        for filter in query.filters(profile) {
            let Some(reason) = self.obstacle(filter) else { continue };
            match unapplied.iter_mut().find(|group| group.reason == reason) {
                Some(group) => group.filters.push(filter),
                None => unapplied.push(Unapplied { filters: vec![filter], reason }),
            }
        }
        unapplied
    }

    fn obstacle(self, filter: Filter) -> Option<&'static str> {
        use Filter::*;
        Some(match (self, filter) {
            (Self::Tree, _) => return None,
            (Self::Recording, _) => N_("This describes the whole recording, whatever the filters."),
            (_, Grouping) => N_("Only call trees are grouped by process and thread."),
            (Self::Costs, _) | (_, Time) | (Self::Scheduler | Self::Calls, Processes | Threads) => {
                return None;
            }
            (Self::Counters, Processes | Threads) => N_(
                "Counters are those of whole processes and of the machine, whatever is selected in them.",
            ),
            (_, Processes) => return None,
            (_, Threads) => {
                N_("These rows have no threads, so those of the whole process are shown.")
            }
            (_, Weight) => N_("These rows are not samples, so no weight applies to them."),
            (Self::Calls, _) => N_("Filters on functions apply to samples, and not to calls."),
            (_, Focus | Root | Hide | HideSystem | NoInline | CollapseRecursion) => {
                N_("These rows have no stacks, so filters on functions do not apply to them.")
            }
        })
    }
}

impl Query {
    /// The parts that differ from a query for everything.
    pub fn filters(&self, profile: &Snapshot) -> Vec<Filter> {
        // Without `..`, a new field does not compile until it is listed here.
        let Self { selection, weight, shape } = self;
        let crate::Selection { time, processes, threads, marks, call } = selection;
        let Shape {
            processes: process_split,
            threads: thread_split,
            focus,
            root,
            hide,
            hide_system,
            // It is part of the weight.
            hide_idle: _,
            collapse_recursion,
            inlined,
            // These change how an answer reads, and never what it counts.
            simplify: _,
            opened: _,
        } = shape;
        let plain = Shape::default();
        let filters = [
            (Filter::Time, time.is_some() || marks.is_some() || call.is_some()),
            (Filter::Processes, processes.is_some()),
            (Filter::Threads, threads.is_some()),
            (Filter::Focus, !focus.is_empty()),
            (Filter::Root, root.is_some()),
            (Filter::Hide, !hide.is_empty()),
            (Filter::HideSystem, *hide_system),
            (Filter::NoInline, !inlined),
            (Filter::CollapseRecursion, *collapse_recursion),
            (Filter::Grouping, *process_split != plain.processes || *thread_split != plain.threads),
            (Filter::Weight, *weight != Weight::default_for(profile)),
        ];
        filters.into_iter().filter_map(|(filter, is_set)| is_set.then_some(filter)).collect()
    }

    /// Whether some stacks are left out for what they hold.
    pub fn selects_stacks(&self) -> bool {
        !self.shape.focus.is_empty() || self.shape.root.is_some()
    }
}
