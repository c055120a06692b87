//! Findings about the stacks that a program took of itself, as GJS does.

use super::{Finding, FindingKind};
use crate::{N_, Sentence, View};

/// The weight that holds them.
const SCRIPT: &str = "script";

pub(super) fn wall_clock(view: &View) -> Option<Finding> {
    if view.is_empty() || view.query().weight.name(view.profile()) != SCRIPT {
        return None;
    }
    let statement = N_(
        "JavaScript stacks are sampled by the wall clock, so they include time asleep, such as that of an idle main loop. They do not show CPU time.",
    );
    Some(Finding::new(FindingKind::WallClock, Sentence::new(statement)).grave_if(true))
}
