//! What one run of a repeated command costs.

use smolder_model::{Nanos, Unit};

use super::{Finding, FindingKind};
use crate::{N_, Sentence, Spread, View, text};

pub(super) fn medians(view: &View) -> Option<Finding> {
    let runs = view.runs()?;
    let duration = |nanos: f64| text::duration(nanos as Nanos);
    let statement = N_("The median of {count} runs took {median} ({least} to {most}).");
    let statement = with_spread(statement, runs.elapsed(), duration).with("count", runs.count());

    let period = view.nanos_per_unit().filter(|_| view.unit() == Unit::Samples);
    let cost = |weight: f64| match period {
        Some(period) => duration(weight * period),
        None => text::weight(weight, view.unit()),
    };
    let detail = N_(
        "By the weight {weight}, it cost {median} ({least} to {most}). Shares and totals are of all runs together.",
    );
    let detail = with_spread(detail, runs.total(), cost)
        .with("weight", view.query().weight.name(view.profile()));
    Some(Finding::new(FindingKind::Runs, statement).and(detail))
}

fn with_spread(template: &'static str, spread: Spread, text: impl Fn(f64) -> String) -> Sentence {
    Sentence::new(template)
        .with("median", text(spread.median))
        .with("least", text(spread.min))
        .with("most", text(spread.max))
}
