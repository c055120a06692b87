//! The order of findings: first one about each thing that a user can feel, and then the others.

use smolder_analysis::{Finding, FindingKind};

/// Leaves out the caveats.
pub fn rank(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.retain(|finding| !finding.kind.is_caveat());
    let mut ranked: Vec<(usize, Finding)> = Vec::new();
    for finding in findings {
        let is_alike = |other: &&(usize, Finding)| subject(other.1.kind) == subject(finding.kind);
        ranked.push((ranked.iter().filter(is_alike).count(), finding));
    }
    ranked.sort_by_key(|(earlier, finding)| {
        // Neither makes anything slow.
        let is_minor = matches!(finding.kind, FindingKind::TopWaker | FindingKind::IdleTime);
        let is_cost = subject(finding.kind) == FindingKind::HotPath;
        (is_minor, *earlier, is_cost)
    });
    ranked.into_iter().map(|(_, finding)| finding).collect()
}

/// The findings about hot code often describe the same code.
fn subject(kind: FindingKind) -> FindingKind {
    match kind {
        FindingKind::HotFunction | FindingKind::DominantLibrary => FindingKind::HotPath,
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use FindingKind::*;

    use super::*;

    #[test]
    fn each_subject_comes_once_before_any_comes_twice() {
        let kinds = [HotPath, HotFunction, LateFrames, SlowMethod, SlowMethod, TopWaker, Lost];
        let finding = |kind| Finding {
            kind,
            sentences: Vec::new(),
            share: None,
            link: None,
            is_grave: false,
        };
        let ranked: Vec<_> = rank(kinds.map(finding).into()).iter().map(|it| it.kind).collect();
        assert_eq!(ranked, [LateFrames, SlowMethod, HotPath, SlowMethod, HotFunction, TopWaker]);
    }
}
