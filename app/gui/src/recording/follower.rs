//! Brings each new state of a running recording to its session, as often as is cheap.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gtk::glib::{self, ControlFlow};
use rustix::time::{ClockId, clock_gettime};
use smolder_analysis::Analysis;
use smolder_model::{NANOS_PER_SECOND, Nanos};
use smolder_record::Live;
use smolder_session::Session;
use smolder_session::jobs::{self, Latest};

/// How many of the last seconds are selected.
pub const RECENT_SECONDS: u32 = 5;
const SHORTEST_REST: Duration = Duration::from_millis(750);
const LONGEST_REST: Duration = Duration::from_secs(60);
/// A refresh is followed by a rest of this many times its CPU time, which keeps it near 2% of a
/// core on any machine. An unoptimised build does the same work ten times as slowly.
const REST_FACTOR: u32 = if cfg!(debug_assertions) { 3 } else { 50 };
/// Longer than a frame, so that the drawing counts too.
const SETTLING_INTERVAL: Duration = Duration::from_millis(25);
/// Jobs that are still running by then are taken to be the user's own, such as an export.
const LONGEST_REFRESH: Duration = Duration::from_secs(3);

pub struct Follower {
    live: Live,
    session: Rc<Session>,
    reading: Latest,
    version: Cell<u64>,
    /// `None` during a refresh.
    due: Cell<Option<Instant>>,
    last_cost: Cell<Duration>,
    rest_began: Cell<Clocks>,
}

impl Follower {
    pub fn new(live: Live, session: &Rc<Session>) -> Rc<Self> {
        Rc::new(Self {
            live,
            session: session.clone(),
            reading: Latest::default(),
            version: Cell::new(0),
            due: Cell::new(Some(Instant::now())),
            last_cost: Cell::default(),
            rest_began: Cell::new(Clocks::now()),
        })
    }

    /// A long recording to a file stops keeping its samples in memory.
    pub fn is_frozen(&self) -> bool {
        self.live.is_frozen()
    }

    /// Says whether a refresh has begun.
    pub fn refresh_if_due(self: &Rc<Self>) -> bool {
        let is_due = self.due.get().is_some_and(|due| due <= Instant::now());
        let version = self.live.version();
        if !is_due || self.version.replace(version) == version {
            return false;
        }
        self.rest_afterwards();
        let live = self.live.clone();
        // On an overloaded machine, samples can arrive seconds late.
        let complete_until = live.complete_until();
        let categories = self.session.analysis().categories().clone();
        let work = move || Analysis::with_categories(Arc::new(live.snapshot()), categories);
        let session = self.session.clone();
        self.reading.run(work, move |analysis| {
            let profile = analysis.profile();
            let end = profile.end.min(complete_until).max(profile.start);
            let start = end - Nanos::from(RECENT_SECONDS) * NANOS_PER_SECOND;
            let recent = start.max(profile.start)..end;
            session.advance(analysis, Some(recent));
        });
        true
    }

    /// Drops a state that is still on its way.
    pub fn stop(&self) {
        self.reading.cancel();
    }

    fn rest_afterwards(self: &Rc<Self>) {
        self.due.set(None);
        let began = Clocks::now();
        // The recorder runs in this process too, at about the pace that it had during the rest.
        let recorders_load = self.rest_began.get().load();
        let follower = Rc::downgrade(self);
        let mut was_idle = false;
        glib::timeout_add_local_full(SETTLING_INTERVAL, glib::Priority::LOW, move || {
            let Some(follower) = follower.upgrade() else { return ControlFlow::Break };
            let is_idle = jobs::running() == 0;
            let has_settled = is_idle && was_idle;
            was_idle = is_idle;
            if !has_settled && began.wall.elapsed() < LONGEST_REFRESH {
                return ControlFlow::Continue;
            }
            let cost = began.wall.elapsed().mul_f64((began.load() - recorders_load).max(0.0));
            // One dear refresh, such as the first with its fonts, says little about the next.
            let usual_cost = follower.last_cost.replace(cost).min(cost);
            let rest = (usual_cost * REST_FACTOR).clamp(SHORTEST_REST, LONGEST_REST);
            follower.due.set(Some(Instant::now() + rest));
            follower.rest_began.set(Clocks::now());
            ControlFlow::Break
        });
    }
}

#[derive(Clone, Copy)]
struct Clocks {
    wall: Instant,
    cpu: Duration,
}

impl Clocks {
    fn now() -> Self {
        let cpu = clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default();
        Self { wall: Instant::now(), cpu }
    }

    /// How many cores this process has used since.
    fn load(self) -> f64 {
        let now = Self::now();
        let wall = (now.wall - self.wall).max(Duration::from_millis(1));
        now.cpu.saturating_sub(self.cpu).div_duration_f64(wall)
    }
}
