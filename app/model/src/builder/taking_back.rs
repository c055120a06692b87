//! Takes rows out again before they are sealed, for a source that learns more of their stacks later.

use super::Builder;
use crate::{Definitions, EventId, Nanos, Renumbering, Sample, StackId, ThreadId, Wait};

/// A row that holds the stack of a thread at some moment.
#[derive(Clone, Copy)]
pub enum StackRow {
    Sample(EventId, Sample),
    Wait(Wait),
}

impl StackRow {
    fn fields(&self) -> (Nanos, ThreadId, StackId) {
        match *self {
            Self::Sample(_, Sample { time, thread, stack, .. })
            | Self::Wait(Wait { time, thread, stack, .. }) => (time, thread, stack),
        }
    }

    pub fn time(&self) -> Nanos {
        self.fields().0
    }

    pub fn thread(&self) -> ThreadId {
        self.fields().1
    }

    pub fn stack(&self) -> StackId {
        self.fields().2
    }

    pub fn stack_mut(&mut self) -> &mut StackId {
        let (Self::Sample(_, Sample { stack, .. }) | Self::Wait(Wait { stack, .. })) = self;
        stack
    }

    /// Its own, and its waker's.
    pub fn stacks(&self) -> [StackId; 2] {
        let of_waker = if let Self::Wait(wait) = self { wait.waker_stack } else { StackId::EMPTY };
        [self.stack(), of_waker]
    }

    /// Gives whether its thread and its stacks have outlived the restart.
    pub fn renumber(&mut self, ids: &Renumbering) -> bool {
        match self {
            Self::Sample(_, sample) => {
                ids.update(&mut sample.thread) && ids.update(&mut sample.stack)
            }
            Self::Wait(wait) => {
                wait.waker = wait.waker.renumbered(ids);
                wait.rival = wait.rival.renumbered(ids);
                wait.waker_stack = ids.get(wait.waker_stack).unwrap_or_default();
                ids.update(&mut wait.thread) && ids.update(&mut wait.stack)
            }
        }
    }
}

impl Builder {
    pub fn take_back(
        &mut self,
        mut is_wanted: impl FnMut(&Definitions, &StackRow) -> bool,
    ) -> Vec<StackRow> {
        let waits = std::mem::take(&mut self.tables.waits);
        let mut rows = Vec::from_iter(waits.into_iter().map(StackRow::Wait));
        for event in self.samples.ids() {
            let samples = self.samples[event].take_all();
            rows.extend(samples.iter().map(|sample| StackRow::Sample(event, sample)));
        }
        rows.retain(|row| {
            let is_taken = is_wanted(&self.definitions, row);
            if !is_taken {
                self.put_back(*row);
            }
            is_taken
        });
        rows
    }

    pub fn put_back(&mut self, row: StackRow) {
        match row {
            StackRow::Sample(event, sample) => self.add_sample(event, sample),
            StackRow::Wait(wait) => self.add(wait),
        }
    }
}
