//! The handle on a profile, and its caches.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use smolder_model::*;

use crate::activity::Activity;
use crate::categories::Classifier;
use crate::heap::Fates;
use crate::paths::Paths;
use crate::process_names::ProcessNames;
use crate::series::Series;
use crate::states::{Idleness, Watched};
use crate::*;

/// Cheap to clone and to share between threads.
#[derive(Clone)]
pub struct Analysis(Arc<Shared>);

struct Shared {
    profile: Arc<Snapshot>,
    activity: Activity,
    classifier: Classifier,
    process_names: OnceLock<ProcessNames>,
    waits: OnceLock<Waits>,
    idleness: OnceLock<Idleness>,
    watched: OnceLock<Watched>,
    heap_fates: OnceLock<Fates>,
    runs: OnceLock<Vec<Analysis>>,
    critical_paths: Cache<Subject, CriticalPath>,
    /// By their budget.
    frame_times: Cache<Nanos, FrameTimes>,
    series: Cache<SeriesKey, Series>,
    paths: Cache<(SeriesKey, Shape), Paths>,
}

#[derive(Clone, PartialEq)]
struct SeriesKey {
    weight: Weight,
    /// Only the critical path has one.
    subject: Option<Subject>,
    hides_idle: bool,
}

impl Analysis {
    pub fn new(profile: Arc<Snapshot>) -> Self {
        Self::with_categories(profile, Categories::built_in())
    }

    pub fn with_categories(profile: Arc<Snapshot>, categories: Categories) -> Self {
        let classifier = Classifier::new(Arc::clone(&profile), categories);
        let activity = Activity::new(Arc::clone(&profile));
        Self(Arc::new(Shared {
            profile,
            activity,
            classifier,
            process_names: OnceLock::new(),
            waits: OnceLock::new(),
            idleness: OnceLock::new(),
            watched: OnceLock::new(),
            heap_fates: OnceLock::new(),
            runs: OnceLock::new(),
            critical_paths: Cache::new(),
            frame_times: Cache::new(),
            series: Cache::new(),
            paths: Cache::new(),
        }))
    }

    pub fn profile(&self) -> &Arc<Snapshot> {
        &self.0.profile
    }

    pub fn activity(&self) -> &Activity {
        &self.0.activity
    }

    pub fn categories(&self) -> &Categories {
        self.0.classifier.categories()
    }

    /// Everything but idle time, by the weight that suits this profile.
    pub fn default_query(&self) -> Query {
        let shape = Shape { hide_idle: true, ..Shape::default() };
        Query { weight: Weight::default_for(self.profile()), shape, ..Query::default() }
    }

    /// The same with simplified stacks, which is what people are shown first.
    pub fn readable_query(&self) -> Query {
        let mut query = self.default_query();
        query.shape.simplify = true;
        query
    }

    /// As people know it: not cut to the kernel's length, and for an interpreter with its script.
    pub fn process_name(&self, process: ProcessId) -> &str {
        &self.process_names().names[process]
    }

    pub(crate) fn process_names(&self) -> &ProcessNames {
        self.0.process_names.get_or_init(|| ProcessNames::new(self.profile()))
    }

    pub fn scope(&self, selection: &Selection) -> Scope {
        Scope::new(self.profile(), selection)
    }

    /// Answers a query. The first one for a weight or a shape is slow on a large profile.
    /// The weight `critical` is empty where [`critical_path`](Self::critical_path) fails.
    pub fn view(&self, query: &Query, cancel: &Cancel) -> Result<View, Error> {
        let (profile, weight) = (self.profile(), query.weight);
        let is_critical = weight == Weight::Critical;
        let path = is_critical.then(|| self.critical_path(&query.selection).ok()).flatten();
        let hides_idle = query.shape.hide_idle && weight.has_idle_time(profile);
        let subject = path.as_ref().map(|path| path.subject.clone());
        let series_key = SeriesKey { weight, subject, hides_idle };
        let series = self.0.series.get(&series_key, || {
            Ok(match &path {
                Some(path) => Series::of_path(profile, &path.samples(0..path.stretches.len())),
                None if hides_idle => {
                    Series::new(profile, weight).without_idle(profile, self.idleness())
                }
                None => Series::new(profile, weight),
            })
        })?;
        // Trees split processes and threads and fold frames, so those need no new paths.
        let shape = Shape {
            processes: Split::Merged,
            threads: Split::Merged,
            hide_idle: hides_idle,
            simplify: false,
            opened: Vec::new(),
            ..self.without_glue(&query.shape)
        };
        let key = (series_key, shape);
        let paths = self.0.paths.get(&key, || Paths::new(profile, &series, &key.1))?;
        View::new(self.clone(), query.clone(), series, paths, cancel)
    }

    /// Simplified stacks charge an interpreter's machinery to the script that it runs.
    fn without_glue(&self, shape: &Shape) -> Shape {
        let mut shape = shape.clone();
        if shape.simplify {
            shape.hide.extend(self.classifier().glue().iter().map(|&id| Code::Function(id)));
        }
        shape
    }

    /// The stacks of the stretches of `path` that have these indices.
    pub fn view_of_stretches(
        &self,
        path: &CriticalPath,
        stretches: &[usize],
        shape: &Shape,
    ) -> Result<View, Error> {
        let series = Series::of_path(self.profile(), &path.samples(stretches.iter().copied()));
        let paths = Paths::new(self.profile(), &series, &self.without_glue(shape))?;
        let query = Query { weight: Weight::Critical, shape: shape.clone(), ..Query::default() };
        View::new(self.clone(), query, Arc::new(series), Arc::new(paths), &Cancel::new())
    }

    pub fn waits(&self) -> &Waits {
        self.0.waits.get_or_init(|| Waits::new(Arc::clone(self.profile())))
    }

    /// The whole path of the selection's [`subject`](Self::subject).
    pub fn critical_path(&self, selection: &Selection) -> Result<Arc<CriticalPath>, Error> {
        if !Weight::Critical.is_in(self.profile()) {
            return Err(Error::NoWaits);
        }
        let subject = self.subject(selection).ok_or(Error::NoSubject)?;
        self.0.critical_paths.get(&subject, || CriticalPath::new(self, &subject))
    }

    /// Against the present [`Activity::frame_budget`].
    pub fn frame_times(&self) -> Arc<FrameTimes> {
        let budget = self.activity().frame_budget();
        let find = || Ok::<_, Infallible>(FrameTimes::new(self, budget));
        let Ok(times) = self.0.frame_times.get(&budget, find);
        times
    }

    /// The size of the heap over the whole recording, for the selected threads.
    pub fn heap_track(&self, selection: &Selection) -> HeapTrack {
        HeapTrack::new(self.profile(), self.heap_fates(), &self.scope(selection))
    }

    /// Each of the [runs](Snapshot::runs) of a repeated command, on its own.
    pub(crate) fn runs(&self) -> &[Self] {
        let profile = self.profile();
        let run =
            |index| Self::with_categories(profile.run(index).into(), self.categories().clone());
        self.0.runs.get_or_init(|| (0..profile.runs().len()).map(run).collect())
    }

    pub(crate) fn heap_fates(&self) -> &Fates {
        self.0.heap_fates.get_or_init(|| Fates::new(self.profile()))
    }

    pub(crate) fn idleness(&self) -> &Idleness {
        self.0.idleness.get_or_init(|| Idleness::new(self))
    }

    pub(crate) fn watched(&self) -> &Watched {
        self.0.watched.get_or_init(|| Watched::new(self.profile(), self.waits()))
    }

    pub(crate) fn classifier(&self) -> &Classifier {
        &self.0.classifier
    }
}

/// The few values that were used last.
struct Cache<K, V>(Mutex<Vec<(K, Arc<V>)>>);

impl<K: Clone + PartialEq, V> Cache<K, V> {
    const CAPACITY: usize = 4;

    fn new() -> Self {
        Self(Mutex::default())
    }

    /// Holds the lock while building, so that two threads never build the same value.
    fn get<E>(&self, key: &K, build: impl FnOnce() -> Result<V, E>) -> Result<Arc<V>, E> {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let value = match entries.iter().position(|entry| entry.0 == *key) {
            Some(index) => entries.remove(index).1,
            None => Arc::new(build()?),
        };
        entries.truncate(Self::CAPACITY - 1);
        entries.insert(0, (key.clone(), Arc::clone(&value)));
        Ok(value)
    }
}
