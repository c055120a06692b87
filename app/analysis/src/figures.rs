//! The figures that headers, tiles, banners and findings share, so that each has one value.

use smolder_model::*;

use crate::{Cancel, Query, Scope, View, Weight};

impl View {
    /// How much of the recording's time is selected.
    pub fn span(&self) -> Nanos {
        self.scope().overlap(self.profile().start, self.profile().duration())
    }

    /// The weight of the samples whose stacks were cut short, or that have none.
    pub fn cut_weight(&self) -> f64 {
        let mut weight = self.truncated_weight();
        for (slice, paths) in self.frameless_paths() {
            let part = &self.series.parts[slice.part];
            let rows = slice.index().rows(paths);
            let stackless = rows.filter(|&row| part.samples().stacks()[row] == StackId::EMPTY);
            weight += stackless.map(|row| part.selected_weight(row, self.scope())).sum::<f64>();
        }
        weight
    }

    /// The part of the total, from 0 to 1, that is in whole stacks.
    pub fn complete_stacks(&self) -> f64 {
        1.0 - self.share(self.cut_weight()).clamp(0.0, 1.0)
    }

    /// The kind of record that this view's weight is made of.
    pub fn loss_kind(&self) -> LossKind {
        if self.query().weight.is_heap() { LossKind::Allocations } else { LossKind::Samples }
    }

    /// How many of those records were lost in the selected time, in any process.
    pub fn lost(&self) -> u64 {
        lost(self.profile(), self.scope(), self.loss_kind())
    }

    /// The same selection and filters, by CPU samples.
    pub fn by_cpu(&self) -> Option<Self> {
        let query = Query { weight: Weight::Cpu, ..self.query().clone() };
        self.analysis().view(&query, &Cancel::new()).ok()
    }
}

/// The records of one kind that were lost in the selected time. A loss that is known only for the
/// recording as a whole is dated at one of its ends, and counts in every selection.
pub fn lost(profile: &Snapshot, scope: &Scope, kind: LossKind) -> u64 {
    let is_selected =
        |time: Nanos| scope.contains(time) || time <= profile.start || time >= profile.end;
    let losses =
        profile.tables.losses.iter().filter(|loss| loss.kind == kind && is_selected(loss.time));
    losses.fold(0, |total, loss| total.saturating_add(loss.count))
}
