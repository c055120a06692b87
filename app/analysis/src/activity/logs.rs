//! Log messages, from the journal and from instrumented programs.

use smolder_model::Severity;

use super::{Activity, Search};
use crate::Scope;

impl Activity {
    /// Indices of the logs in `scope` that match `query` and are at least as grave as `least`.
    pub fn logs(&self, scope: &Scope, least: Severity, query: &str) -> Vec<u32> {
        let mut search = Search::new(&self.profile.strings, query);
        super::indices(&self.profile.tables.logs, |_, log| {
            log.severity >= least
                && scope.contains(log.time)
                && scope.has_pid(log.pid)
                && (search.is_empty() || {
                    let process = self.process_name(self.process_at(log.pid, log.time));
                    search.matches(&[log.message, log.domain, process])
                })
        })
    }
}
