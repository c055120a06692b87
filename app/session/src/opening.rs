//! Reading a recording in the background, up to its first view.

use std::path::PathBuf;
use std::sync::Arc;

use smolder_analysis::{Analysis, Cancel, View};
use smolder_import::{Error, OpenOptions, Progress};
use smolder_model::{Sentence, Snapshot};

use crate::categories::user_categories;
use crate::jobs::{self, Job};

/// A recording with its first view, which is too slow to make on the thread that shows it.
pub struct Prepared {
    pub view: View,
    /// About the user's own categories.
    pub warning: Option<Sentence>,
}

impl Prepared {
    pub fn new(profile: impl Into<Arc<Snapshot>>) -> Self {
        let (categories, warning) = user_categories();
        let analysis = Analysis::with_categories(profile.into(), categories);
        let view = analysis.view(&analysis.readable_query(), &Cancel::new());
        let view = view.expect("the default query has no pattern, and nobody can cancel it");
        Self { view, warning }
    }
}

/// A file that is being read.
pub struct Opening {
    progress: Arc<Progress>,
    job: Job<Result<Prepared, Error>>,
}

impl Opening {
    pub fn start(path: PathBuf, options: OpenOptions) -> Self {
        let progress = Arc::new(Progress::new());
        let reported = progress.clone();
        let work = move || smolder_import::open(path, &options, &reported).map(Prepared::new);
        Self { progress, job: jobs::start(work) }
    }

    /// Tells how far the reading is, and cancels it.
    pub fn progress(&self) -> Arc<Progress> {
        self.progress.clone()
    }

    /// Calls `done` with the outcome, unless the opening has been cancelled by then.
    pub fn then(self, done: impl FnOnce(Result<Prepared, Error>) + 'static) {
        let Self { progress, job } = self;
        job.then(move |result| {
            if !progress.is_cancelled() {
                done(result);
            }
        });
    }
}
