//! The queries that Back and Forward step through.

use std::ops::Range;

use smolder_analysis::Query;
use smolder_model::Nanos;

const MAX_STEPS: usize = 200;

pub struct History {
    /// Never empty.
    steps: Vec<Query>,
    position: usize,
    /// The last seconds of a running recording. A step that selects just these moves with them.
    recent: Option<Vec<Range<Nanos>>>,
}

impl History {
    pub fn new(first: Query) -> Self {
        Self { steps: vec![first], position: 0, recent: None }
    }

    pub fn current(&self) -> &Query {
        &self.steps[self.position]
    }

    pub fn current_mut(&mut self) -> &mut Query {
        &mut self.steps[self.position]
    }

    pub fn steps_mut(&mut self) -> &mut [Query] {
        &mut self.steps
    }

    pub fn recent(&self) -> &Option<Vec<Range<Nanos>>> {
        &self.recent
    }

    pub fn move_recent(&mut self, range: Option<Range<Nanos>>) {
        let earlier = std::mem::replace(&mut self.recent, range.map(|range| vec![range]));
        for step in self.steps.iter_mut().filter(|step| step.selection.time == earlier) {
            step.selection.time.clone_from(&self.recent);
        }
    }

    /// Adds a step in the place of those that lay ahead.
    pub fn push(&mut self, mut query: Query) {
        // A mark or a call has a time of its own, which the last seconds would leave behind.
        let selection = &mut query.selection;
        if selection.time == self.recent && (selection.marks.is_some() || selection.call.is_some())
        {
            selection.time = None;
        }
        self.steps.truncate(self.position + 1);
        if self.steps.len() == MAX_STEPS {
            self.steps.remove(0);
        }
        self.steps.push(query);
        self.position = self.steps.len() - 1;
    }

    pub fn can_go(&self, steps: isize) -> bool {
        let target = self.position.checked_add_signed(steps);
        target.is_some_and(|target| target < self.steps.len())
    }

    pub fn go(&mut self, steps: isize) {
        if self.can_go(steps) {
            self.position = self.position.saturating_add_signed(steps);
        }
    }

    /// Goes to the nearest step that holds `query`, or else adds one.
    pub fn return_to(&mut self, query: Query) {
        let same = (0..self.steps.len()).filter(|&step| self.steps[step] == query);
        match same.min_by_key(|step| step.abs_diff(self.position)) {
            Some(step) => self.position = step,
            None => self.push(query),
        }
    }
}
