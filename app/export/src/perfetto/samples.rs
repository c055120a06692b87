//! Samples, which Perfetto shows as a flamegraph of whatever time is selected.

use std::io;

use rustc_hash::{FxHashMap, FxHashSet};
use smolder_analysis::View;
use smolder_model::{CodeKind, FunctionId, Id, LibraryId, Nanos, Snapshot, StackId, UNKNOWN_CPU};

use super::schema::{self, Callstack, Frame, Interned, Mapping, Packet, PerfSample, Text};
use super::trace::Trace;
use crate::whole_samples::WholeSamples;

pub fn write(view: &View, trace: &mut Trace) -> io::Result<()> {
    let samples = WholeSamples::new(view);
    let mut stacks = Stacks::default();
    for (sample, count) in samples.iter() {
        let task = trace.thread(sample.thread)?;
        let (callstack, mode, mut interned) = stacks.intern(view, sample.stack);
        let cpu = if sample.cpu == UNKNOWN_CPU { 0 } else { sample.cpu.into() };
        for repeat in 0..Nanos::from(count) {
            let (pid, tid) = (task.pid as u32, task.tid as u32);
            let time = sample.time.saturating_add(repeat.saturating_mul(samples.interval));
            trace.write(Packet {
                timestamp: trace.timestamp(time),
                sequence_flags: schema::NEEDS_STATE,
                interned: interned.take(),
                sample: Some(PerfSample { cpu, pid, tid, callstack, mode }),
                ..Packet::default()
            })?;
        }
    }
    Ok(())
}

/// What the trace has been given already.
#[derive(Default)]
struct Stacks {
    /// Each with the mode of the CPU at its leaf.
    modes: FxHashMap<StackId, i32>,
    functions: FxHashSet<FunctionId>,
    libraries: FxHashSet<Option<LibraryId>>,
}

impl Stacks {
    /// The stack's id, its mode, and what is new in it.
    fn intern(&mut self, view: &View, stack: StackId) -> (u64, i32, Option<Interned>) {
        let id = stack.index() as u64 + 1;
        if let Some(&mode) = self.modes.get(&stack) {
            return (id, mode, None);
        }
        let profile = view.profile();
        let functions = Vec::from_iter(view.frames(stack).iter().map(|it| it.frame.function));
        let mut new = Interned::default();
        let frames = functions.iter().map(|&it| self.frame(profile, it, &mut new)).collect();
        new.callstacks.push(Callstack { id, frames });
        let leaf = functions.last().map(|&leaf| profile.functions[leaf].kind);
        let mode =
            if leaf == Some(CodeKind::Kernel) { schema::KERNEL_MODE } else { schema::USER_MODE };
        self.modes.insert(stack, mode);
        (id, mode, Some(new))
    }

    fn frame(&mut self, profile: &Snapshot, function: FunctionId, new: &mut Interned) -> u64 {
        let id = function.index() as u64 + 1;
        if !self.functions.insert(function) {
            return id;
        }
        let library = profile.functions[function].library;
        let mapping = library.map_or(1, |library| library.index() as u64 + 2);
        if self.libraries.insert(library) {
            let name =
                library.map_or("[unknown]", |it| &profile.strings[profile.libraries[it].name]);
            new.mapping_paths.push(Text { id: mapping, text: name.into() });
            new.mappings.push(Mapping { id: mapping, path: vec![mapping] });
        }
        new.function_names.push(Text { id, text: profile.function_name(function).into() });
        new.frames.push(Frame { id, name: id, mapping });
        id
    }
}
