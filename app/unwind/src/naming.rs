//! Names addresses on other threads, since a large binary's DWARF can take seconds to read.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, SendError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use smolder_model::{
    Builder, CodeKind, Frame, Function, Library, LibraryId, LocationId, offset_name,
};
use smolder_symbols::{self as symbols, Advice, Advisor, ElfAddress, FileOffset, Symbolizer};

use crate::Module;
use crate::table_budget::TableUse;

const MAX_THREADS: usize = 4;

pub(crate) enum Names {
    /// Outermost first.
    Found(Vec<symbols::Frame>),
    /// No symbol covers the address, which lies in a function that starts here.
    Offset(u64),
    MadeUp(String),
}

pub(crate) fn add_library(
    builder: &mut Builder,
    name: &str,
    kind: CodeKind,
    advice: Option<Advice>,
) -> LibraryId {
    let name = builder.string(name);
    let advice = advice.map(|advice| stored_advice(builder, &advice));
    builder.add_library(Library { name, kind, advice, ..Library::default() })
}

pub(crate) fn stored_advice(builder: &mut Builder, advice: &Advice) -> smolder_model::Advice {
    use smolder_model::AdviceKind;
    let kind = match advice {
        Advice::GiveDirectory | Advice::Download => AdviceKind::Symbolize,
        Advice::NotOnThisMachine | Advice::AwaitJavaMap => AdviceKind::BinaryElsewhere,
        Advice::Rebuild
        | Advice::InstallWithApt(_)
        | Advice::InstallWithDnf { .. }
        | Advice::InstallWithZypper { .. }
        | Advice::InstallWithFlatpak
        | Advice::ListJavaCode
        | Advice::ListNodeCode => AdviceKind::Command,
        Advice::Unidentified
        | Advice::Unusable(_)
        | Advice::NotInDebugFile
        | Advice::KernelHidden
        | Advice::RecordGjsStacks
        | Advice::NoListing
        | Advice::NotInListing => AdviceKind::Explanation,
    };
    builder.advice(kind, &advice.to_string())
}

pub(crate) fn unknown_location(builder: &mut Builder) -> LocationId {
    let name = builder.string("[unknown]");
    builder.location_of(Function { name, unnamed: true, ..Function::default() })
}

pub(crate) fn name_location(builder: &mut Builder, location: LocationId, names: &Names) {
    let library = builder.definitions().locations[location].library;
    let row = library.map(|id| builder.definitions().libraries[id]).unwrap_or_default();
    let library_name = &builder.definitions().strings[row.name];
    let made_up = match names {
        Names::Found(_) => None,
        Names::Offset(start) => Some(offset_name(library_name, *start)),
        Names::MadeUp(name) => Some(name.clone()),
    };
    let mut frame = |name: &str, identity: u64, file: Option<&str>, line: u32| {
        let name = builder.string(name);
        let unnamed = made_up.is_some();
        let function = Function { name, library, kind: row.kind, identity, unnamed };
        Frame {
            function: builder.function(function),
            file: builder.string(file.unwrap_or("")),
            line,
        }
    };
    let frames: Vec<Frame> = match names {
        Names::Found(found) => {
            found.iter().map(|f| frame(&f.name, f.identity, f.file.as_deref(), f.line)).collect()
        }
        _ => made_up.iter().map(|name| frame(name, 0, None, 0)).collect(),
    };
    builder.name_location(location, &frames);
}

/// Addresses of one module, each under the file offset that it is cached by.
pub(crate) struct Request {
    pub module: Arc<Module>,
    pub addresses: Vec<(FileOffset, ElfAddress)>,
    pub has_advice: bool,
}

pub(crate) struct Answer {
    pub module: u32,
    pub names: Vec<(FileOffset, Names)>,
    pub warning: Option<String>,
    /// How to get the names that were missing.
    pub advice: Option<Advice>,
    pub tables: TableUse,
}

type Numbered = (u64, Answer);

/// Stands for all the names that had been asked for at some moment.
#[derive(Clone, Copy)]
pub struct NamingPoint(u64);

/// Requests and their answers carry a number that counts up.
pub(crate) struct Namer {
    /// A module always goes to the same thread. Threads start when they are first needed.
    threads: Vec<Option<Sender<(u64, Request)>>>,
    answers: (Sender<Numbered>, Receiver<Numbered>),
    advisor: Arc<Mutex<Advisor>>,
    asked: u64,
    unanswered: BTreeSet<u64>,
}

impl Default for Namer {
    fn default() -> Self {
        let count = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        Self {
            threads: vec![None; count],
            answers: channel(),
            advisor: Arc::default(),
            asked: 0,
            unanswered: BTreeSet::new(),
        }
    }
}

impl Namer {
    pub fn ask(&mut self, request: Request) {
        let index = request.module.number as usize % self.threads.len();
        let thread = self.threads[index].get_or_insert_with(|| {
            let (sender, requests) = channel();
            let answers = self.answers.0.clone();
            let advisor = self.advisor.clone();
            let serve = move || {
                for (number, request) in requests {
                    if answers.send((number, answer(request, &advisor))).is_err() {
                        return;
                    }
                }
            };
            // If it cannot start, sending fails and the caller's thread does the work.
            drop(std::thread::Builder::new().name("naming".into()).spawn(serve));
            sender
        });
        self.asked += 1;
        self.unanswered.insert(self.asked);
        if let Err(SendError((number, request))) = thread.send((self.asked, request)) {
            drop(self.answers.0.send((number, answer(request, &self.advisor))));
        }
    }

    /// The next answer that is ready or, with `wait`, that is still owed.
    pub fn next_answer(&mut self, wait: bool) -> Option<Answer> {
        let answers = &self.answers.1;
        let is_owed = wait && !self.unanswered.is_empty();
        let (number, answer) = if is_owed { answers.recv().ok() } else { answers.try_recv().ok() }?;
        self.unanswered.remove(&number);
        Some(answer)
    }

    pub fn point(&self) -> NamingPoint {
        NamingPoint(self.asked)
    }

    pub fn has_answered(&self, point: NamingPoint) -> bool {
        self.unanswered.first().is_none_or(|&oldest| oldest > point.0)
    }
}

fn answer(request: Request, advisor: &Mutex<Advisor>) -> Answer {
    let module = &request.module;
    let started = thread_cpu_time();
    let mut byte_size = 0;
    let lookup = |symbolizer: &mut Symbolizer| {
        let names = request.addresses.iter().map(|&(offset, address)| {
            let mut frames = Vec::new();
            symbolizer.lookup(address, &mut frames);
            if frames.is_empty() {
                return (offset, Names::Offset(symbolizer.function_start(address).0));
            }
            (offset, Names::Found(frames))
        });
        let names: Vec<_> = names.collect();
        byte_size = symbolizer.byte_size();
        (names, symbolizer.take_warning())
    };
    // A parser's panic on a damaged file must not cost the recording.
    let (names, warning) = catch_unwind(AssertUnwindSafe(|| module.with_symbolizer(lookup)))
        .ok()
        .flatten()
        .unwrap_or_else(|| {
            (Vec::new(), Some(format!("The names in {} are damaged.", module.path.display())))
        });
    let work = thread_cpu_time().saturating_sub(started);
    let tables = TableUse { module: Arc::downgrade(module), byte_size, work };
    let lacks_names = names.iter().any(|(_, names)| matches!(names, Names::Offset(_)));
    let advice = (lacks_names && !request.has_advice).then(|| advisor.lock().ok()).flatten();
    let advice = advice.map(|advisor| advisor.advise(&module.path, module.build_id.as_deref()));
    Answer { module: module.number, names, warning, advice, tables }
}

/// Unlike the time that passes, it does not grow on a busy machine.
fn thread_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
