//! The processes that were alive, whether they ran or not.

use smolder_model::{Event, EventKind, Id, Nanos, ProcessId, StringId, Unit};

use super::{Activity, Search};
use crate::Scope;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ProcessSummary {
    pub process: ProcessId,
    pub threads: usize,
    /// As the samples estimate it. `None` if the recording does not say what a sample is worth,
    /// or knows the process only from D-Bus.
    pub cpu_time: Option<Nanos>,
}

impl Activity {
    /// Those in `scope` that match `query`.
    pub fn processes(&self, scope: &Scope, query: &str) -> Vec<ProcessId> {
        let profile = &*self.profile;
        let mut search = Search::new(&profile.strings, query);
        let listed = profile.processes.entries().filter(|&(_, process)| {
            let start = process.start.unwrap_or(profile.start);
            let lifetime = process.end.unwrap_or(profile.end).saturating_sub(start);
            process.name != StringId::EMPTY
                && scope.has_pid(process.pid)
                && scope.overlaps(start, lifetime)
                && (query.trim().parse() == Ok(process.pid)
                    || search.matches(&[process.name, process.command_line, process.cgroup]))
        });
        listed.map(|(id, _)| id).collect()
    }

    /// The same processes, busiest first.
    pub fn process_summaries(&self, scope: &Scope, query: &str) -> Vec<ProcessSummary> {
        let profile = &*self.profile;
        let mut threads = vec![0; profile.processes.len()];
        for (id, _) in profile.whole_threads().entries().filter(|(id, whole)| id == *whole) {
            threads[profile.threads[id].process.index()] += 1;
        }
        let cpu_times = self.cpu_times(scope);
        let summarise = |process: ProcessId| ProcessSummary {
            process,
            threads: threads[process.index()],
            cpu_time: cpu_times
                .as_ref()
                .filter(|_| threads[process.index()] > 0)
                .map(|times| times[process.index()] as Nanos),
        };
        let mut summaries: Vec<_> =
            self.processes(scope, query).into_iter().map(summarise).collect();
        summaries.sort_by_key(|row| std::cmp::Reverse(row.cpu_time));
        summaries
    }

    /// In nanoseconds, for each process.
    fn cpu_times(&self, scope: &Scope) -> Option<Vec<f64>> {
        let profile = &*self.profile;
        let mut times = vec![0.0; profile.processes.len()];
        for (id, event) in profile.events.entries().filter(|it| it.1.kind == EventKind::Cpu) {
            for sample in profile.samples[id].iter() {
                if scope.contains(sample.time) && scope.has_thread(sample.thread) {
                    let process = profile.threads[sample.thread].process;
                    times[process.index()] += nanoseconds(event, sample.weight)?;
                }
            }
        }
        Some(times)
    }
}

fn nanoseconds(event: &Event, weight: f64) -> Option<f64> {
    match event.unit {
        Unit::Nanoseconds => Some(weight),
        Unit::Microseconds => Some(weight * 1e3),
        _ => Some(event.cpu_samples(weight) * event.period? as f64),
    }
}
