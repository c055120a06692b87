//! What matters in a view, in plain sentences.

mod activity;
mod calls;
mod cost;
mod files;
mod frames;
mod heap;
mod idle;
mod python;
mod runs;
mod script;
mod trust;
mod waiting;

use crate::{Code, Query, Sentence, Share, View};

pub use trust::losses;

/// In the order in which they are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FindingKind {
    FewSamples,
    WallClock,
    TimedFunction,
    Runs,
    MostlyWaiting,
    ContendedLock,
    HotPath,
    HotFunction,
    DominantLibrary,
    Allocations,
    Stalls,
    LateFrames,
    SlowMethod,
    RepeatedOpens,
    TopWaker,
    Lost,
    CutStacks,
    MissingNames,
    Overhead,
    IdleTime,
}

impl FindingKind {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::FewSamples => "few_samples",
            Self::WallClock => "wall_clock",
            Self::TimedFunction => "timed_function",
            Self::Runs => "runs",
            Self::MostlyWaiting => "mostly_waiting",
            Self::ContendedLock => "contended_lock",
            Self::IdleTime => "idle_time",
            Self::HotPath => "hot_path",
            Self::HotFunction => "hot_function",
            Self::DominantLibrary => "dominant_library",
            Self::Allocations => "allocations",
            Self::Stalls => "stalls",
            Self::LateFrames => "late_frames",
            Self::SlowMethod => "slow_method",
            Self::RepeatedOpens => "repeated_opens",
            Self::TopWaker => "top_waker",
            Self::Lost => "lost",
            Self::CutStacks => "cut_stacks",
            Self::MissingNames => "missing_names",
            Self::Overhead => "overhead",
        }
    }

    /// It is about how far the recording can be trusted, and not about the program.
    pub fn is_caveat(self) -> bool {
        matches!(
            self,
            Self::FewSamples
                | Self::WallClock
                | Self::Lost
                | Self::CutStacks
                | Self::MissingNames
                | Self::Overhead
        )
    }
}

/// A page of the app, which is also a view of `smolder report`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Page {
    Callgraph,
    BottomUp,
    Samples,
    Frames,
    Bus,
    Calls,
    Wakeups,
    Locks,
    Files,
    CriticalPath,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub kind: FindingKind,
    /// The statement first, then detail and advice.
    pub sentences: Vec<Sentence>,
    /// The share that the statement gives, if it gives one.
    pub share: Option<Share>,
    /// Where to see it.
    pub link: Option<(Page, Query)>,
    /// It is a caveat so grave that the view's figures mislead whoever does not know it.
    pub is_grave: bool,
}

impl Finding {
    fn new(kind: FindingKind, statement: Sentence) -> Self {
        Self { kind, sentences: vec![statement], share: None, link: None, is_grave: false }
    }

    /// A finding whose statement has a `{share}`.
    fn of_share(kind: FindingKind, statement: Sentence, share: Share) -> Self {
        Self { share: Some(share), ..Self::new(kind, statement.with("share", share)) }
    }

    fn and(mut self, more: impl Into<Option<Sentence>>) -> Self {
        self.sentences.extend(more.into());
        self
    }

    fn see(self, page: Page, query: Query) -> Self {
        Self { link: Some((page, query)), ..self }
    }

    fn grave_if(self, is_grave: bool) -> Self {
        Self { is_grave, ..self }
    }

    /// Of the functions whose names its sentences shorten.
    pub fn whole_names(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for name in self.sentences.iter().flat_map(|sentence| &sentence.whole_names) {
            if !names.contains(&name.as_str()) {
                names.push(name.as_str());
            }
        }
        names
    }

    /// All of it, in English.
    pub fn text(&self) -> String {
        self.sentences.iter().map(Sentence::to_string).collect::<Vec<_>>().join(" ")
    }
}

/// A view with the number of samples behind it, which every interval needs.
struct Evidence<'a> {
    view: &'a View,
    samples: f64,
}

impl<'a> Evidence<'a> {
    fn new(view: &'a View) -> Self {
        Self { view, samples: view.effective_samples() }
    }

    fn share(&self, weight: f64) -> Share {
        Share::new(self.view.share(weight), self.samples)
    }

    /// The view's own query, narrowed to the stacks that pass through each of `codes`.
    fn focused_on(&self, codes: impl IntoIterator<Item = Code>) -> Query {
        let mut query = self.view.query().clone();
        let focus = &self.view.query().shape.focus;
        query.shape.focus.extend(codes.into_iter().filter(|code| !focus.contains(code)));
        query
    }
}

impl View {
    /// They leave idle time out, whether the view does or not.
    pub fn findings(&self) -> Vec<Finding> {
        if let Some(active) = self.without_idle() {
            return active.findings();
        }
        let evidence = Evidence::new(self);
        let (recorded, overhead) = self.without_overhead();
        let mut findings = trust::findings(&evidence);
        findings.extend(trust::overhead(&evidence, overhead));
        findings.extend(script::wall_clock(self));
        findings.extend(calls::findings(self));
        findings.extend(runs::medians(self));
        findings.extend(waiting::mostly_waiting(self));
        findings.extend(cost::findings(&Evidence { view: &recorded, ..evidence }));
        findings.extend(idle::set_aside(self));
        findings.extend(idle::contended_lock(self));
        findings.extend(heap::allocations(self));
        findings.extend(activity::findings(self));
        findings.sort_by_key(|finding| finding.kind);
        findings
    }

    /// Only the findings that say how far the view can be trusted, which are quicker to make.
    pub fn caveats(&self) -> Vec<Finding> {
        let evidence = Evidence::new(self);
        let mut caveats = trust::findings(&evidence);
        caveats.extend(trust::overhead(&evidence, self.without_overhead().1));
        caveats.extend(script::wall_clock(self));
        caveats
    }
}
