//! Decides when the builder starts anew, which is what keeps the recorder's memory flat.

use smolder_model::{Builder, NANOS_PER_SECOND, Nanos};

/// With hash tables, the writer's copy and its index, the recorder takes about five times this.
const DEFINITION_BYTES: usize = 24 << 20;
/// A flight recorder can only drop whole runs of segments, from one restart to the next.
const RESTARTS_PER_SPAN: Nanos = 4;
const SHORTEST_INTERVAL: Nanos = 2 * NANOS_PER_SECOND;

pub(crate) struct Restarts {
    interval: Nanos,
    last: Nanos,
    byte_limit: usize,
}

impl Restarts {
    pub fn new(keep_last: Option<Nanos>, now: Nanos) -> Self {
        let interval = |span: Nanos| SHORTEST_INTERVAL.max(span / RESTARTS_PER_SPAN);
        Self {
            interval: keep_last.map_or(Nanos::MAX, interval),
            last: now,
            byte_limit: DEFINITION_BYTES,
        }
    }

    pub fn is_due(&self, builder: &Builder, now: Nanos) -> bool {
        let size = builder.definitions().byte_size();
        if now - self.last >= self.interval || size > self.byte_limit + self.byte_limit / 2 {
            return true;
        }
        // The file gets no index of the samples whose names come after a restart.
        size > self.byte_limit && !builder.has_unnamed_locations()
    }

    /// Where much is alive, the limit grows, so that restarts stay rare.
    pub fn note(&mut self, restarted: &Builder, now: Nanos) {
        self.last = now;
        self.byte_limit = DEFINITION_BYTES.max(2 * restarted.definitions().byte_size());
    }
}
