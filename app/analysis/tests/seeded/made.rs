//! Makes small profiles from text.

use std::collections::HashMap;
use std::sync::Arc;

use smolder_analysis::{Analysis, Cancel, Query, View};
use smolder_model::*;

pub const MILLI: Nanos = 1_000_000;

/// One process, `app`, sampled once a millisecond.
pub struct Maker {
    pub builder: Builder,
    pub cpu: EventId,
    pub thread: ThreadId,
    pub now: Nanos,
    libraries: HashMap<String, LibraryId>,
}

impl Maker {
    pub fn new() -> Self {
        Self::with_period(MILLI)
    }

    pub fn with_period(period: Nanos) -> Self {
        let mut builder = Builder::new();
        let cpu = builder.add_event("cpu-clock", EventKind::Cpu, Unit::Samples, Some(period));
        let mut maker =
            Self { builder, cpu, thread: ThreadId(0), now: 0, libraries: HashMap::new() };
        maker.add_process("app", 100);
        maker
    }

    /// Later samples are this process's.
    pub fn add_process(&mut self, name: &str, pid: i32) {
        let name = self.builder.string(name);
        let process =
            self.builder.add_process(Process { pid, name, parent_pid: 1, ..Process::default() });
        self.thread =
            self.builder.add_thread(Thread { process, tid: pid, name, ..Thread::default() });
    }

    /// `main;libm.so!sin;libz.so!?` has a frame in the program, one in a library and one without
    /// a name.
    pub fn stack(&mut self, frames: &str) -> StackId {
        frames.split(';').fold(StackId::EMPTY, |parent, frame| {
            if frame == TRUNCATED {
                return self.builder.truncated_root();
            }
            let (library, name) = frame.split_once('!').unwrap_or(("app", frame));
            let kind = if library == "[kernel]" { CodeKind::Kernel } else { CodeKind::User };
            let library = *self.libraries.entry(library.into()).or_insert_with(|| {
                let name = self.builder.string(library);
                let advice = Some(self.builder.advice(AdviceKind::Command, "install symbols"));
                let path = self.builder.string(&format!("/usr/lib/{library}"));
                self.builder.add_library(Library { name, path, kind, advice, ..Library::default() })
            });
            let (unnamed, name) = (name.starts_with('?'), self.builder.string(name));
            let location = self.builder.location_of(Function {
                name,
                library: Some(library),
                kind,
                unnamed,
                identity: 0,
            });
            self.builder.stack(parent, location)
        })
    }

    pub fn run(mut self, frames: &str, samples: usize) -> Self {
        let stack = self.stack(frames);
        for _ in 0..samples {
            self.sample(self.cpu, stack, 1.0);
            self.now += MILLI;
        }
        self
    }

    pub fn wait(mut self, kind: EventKind, frames: &str, millis: i64) -> Self {
        let (event, stack) =
            (self.builder.add_event("waits", kind, Unit::Microseconds, None), self.stack(frames));
        self.sample(event, stack, millis as f64 * 1000.0);
        self.idle(millis)
    }

    pub fn idle(mut self, millis: i64) -> Self {
        self.now += millis * MILLI;
        self
    }

    pub fn allocate(mut self, frames: &str, address: u64, bytes: u64) -> Self {
        let (stack, count) = (self.stack(frames), u32::from(bytes > 0));
        self.builder.add(HeapEvent {
            time: self.now,
            thread: self.thread,
            stack,
            address,
            bytes,
            count,
        });
        self.idle(1)
    }

    pub fn free(self, address: u64) -> Self {
        self.allocate("free", address, 0)
    }

    pub fn sample(&mut self, event: EventId, stack: StackId, weight: f64) {
        self.builder.add_sample(
            event,
            Sample { time: self.now, thread: self.thread, stack, cpu: 0, weight },
        );
    }

    pub fn analysis(mut self) -> Analysis {
        self.builder.set_span(0, self.now);
        Analysis::new(Arc::new(self.builder.finish()))
    }

    pub fn view(self) -> View {
        let analysis = self.analysis();
        view(&analysis, &analysis.default_query())
    }
}

pub fn view(analysis: &Analysis, query: &Query) -> View {
    analysis.view(query, &Cancel::new()).unwrap()
}

/// Each function's name and self weight, heaviest first, where it has any.
pub fn selves(view: &View) -> Vec<(&str, f64)> {
    let rows = view.functions().into_iter().filter(|row| row.self_weight != 0.0);
    rows.map(|row| (view.profile().function_name(row.function), row.self_weight)).collect()
}
