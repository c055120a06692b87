//! Reads a capture in two passes, since names and mappings can follow the samples that need them.

use smolder_model::*;
use smolder_symbols::KernelSymbols;
use smolder_sysprof_capture::bundle::{self, Bundle};
use smolder_sysprof_capture::conventions::{SCRIPT_EVENT, is_in_jitmap};
use smolder_sysprof_capture::{Addresses, Body, Frame};

use super::capture::Capture;
use super::first_pass::{FirstPass, KALLSYMS, scheduled_cpu};
use super::names::Names;
use super::stacks::Stacks;
use crate::Error;
use crate::code::Code;
use crate::input::Input;
use crate::limits::Budget;
use crate::progress::Stage;

pub(crate) fn read(
    input: &Input,
    code: &mut Code,
    budget: Budget,
    stage: Stage,
    builder: &mut Builder,
) -> Result<(), Error> {
    let capture = Capture::open(input)?;
    builder.set_sampler(Sampler::Sysprof);
    builder.add_detail("Recording", "Date", &capture.date);

    let mut first_pass = FirstPass::default();
    capture.walk(stage.part(0.0..0.2), |frame| first_pass.add(&frame, builder))?.warn(builder);
    set_span(&capture, &first_pass, builder);
    first_pass.histories.settle(builder);

    let bundle = first_pass.take_file(bundle::PATH, budget)?;
    let bundle = bundle.map(|(bytes, compressed)| Bundle::new(bytes, capture.endian, compressed));
    let names = Names {
        bundle: bundle.unwrap_or_default(),
        kernel: KernelSymbols::parse(first_pass.take_file(KALLSYMS, budget)?.unwrap_or_default().0),
        jit_names: first_pass.jit_names,
        code,
    };
    let mut frames = 0;
    let samples = builder.add_event("samples", EventKind::Cpu, Unit::Samples, None);
    let stacks = Stacks::new(first_pass.histories, names);
    let mut importer =
        Importer { builder, stacks, samples, scripts: None, traces: None, runs: Vec::new() };
    capture.walk(stage.part(0.2..1.0), |frame| {
        importer.add(&frame);
        frames += 1;
        budget.check_memory(frames, importer.builder)
    })?;
    importer.add_runs();
    Ok(())
}

/// The header's times are missing from unfinished captures, and wrong in some merged ones. Marks
/// can be stamped long before the start, so only stacks move it.
fn set_span(capture: &Capture, first_pass: &FirstPass, builder: &mut Builder) {
    let spans = || [first_pass.sampled, first_pass.others].into_iter().flatten();
    let latest = spans().map(|(_, last)| last).max().unwrap_or(capture.start);
    let start = match capture.start {
        start if (1..=latest).contains(&start) => start,
        _ => spans().next().map_or(latest, |(first, _)| first),
    };
    let (first, last) = first_pass.sampled.unwrap_or((start, start));
    let end = if capture.end > start { capture.end.max(last) } else { latest };
    builder.set_span(start.min(first), end);
}

struct Importer<'a> {
    builder: &'a mut Builder,
    stacks: Stacks<'a>,
    samples: EventId,
    scripts: Option<EventId>,
    traces: Option<EventId>,
    /// Each with its tid and name. They wait until the samples have shown whose the threads are.
    runs: Vec<(Run, i32, StringId)>,
}

impl Importer<'_> {
    #[inline]
    fn add(&mut self, frame: &Frame) {
        let time = frame.time;
        match frame.body {
            // A program took this of itself, by the wall clock, so it is no CPU time.
            Body::Sample { tid, stack } if frame.cpu < 0 && stack.iter().any(is_in_jitmap) => {
                let event = *self.scripts.get_or_insert_with(|| {
                    self.builder.add_event(SCRIPT_EVENT, EventKind::Other, Unit::Samples, None)
                });
                self.add_sample(event, frame, tid, stack);
            }
            Body::Sample { tid, stack } => self.add_sample(self.samples, frame, tid, stack),
            Body::Trace { tid, entering: true, stack } => {
                let event = *self.traces.get_or_insert_with(|| {
                    self.builder.add_event("calls", EventKind::Other, Unit::Count, None)
                });
                self.add_sample(event, frame, tid, stack);
            }
            Body::Allocation { tid, address, size: size @ 0.., stack } => {
                let (thread, stack) = self.stacks.intern(frame, tid, stack, self.builder);
                let (stack, count) = if size == 0 { (StackId::EMPTY, 0) } else { (stack, 1) };
                let bytes = size as u64;
                self.builder.add(HeapEvent { time, thread, stack, address, bytes, count });
            }
            Body::Mark { duration, ref message, .. } if let Some(cpu) = scheduled_cpu(frame) => {
                let run = Run { time, duration, cpu, ..Run::default() };
                self.runs.push((run, frame.pid, self.builder.string(message)));
            }
            _ => {}
        }
    }

    #[inline]
    fn add_sample(&mut self, event: EventId, frame: &Frame, tid: i32, stack: Addresses) {
        let (thread, stack) = self.stacks.intern(frame, tid, stack, self.builder);
        let time = frame.time;
        let cpu = u16::try_from(frame.cpu).unwrap_or(UNKNOWN_CPU);
        self.builder.add_sample(event, Sample { time, thread, stack, cpu, weight: 1.0 });
    }

    fn add_runs(self) {
        let mut histories = self.stacks.histories;
        for (run, tid, name) in self.runs {
            let epoch = histories.epoch(histories.owner(tid), run.time, self.builder);
            let thread = histories.thread(epoch, tid, self.builder);
            if name != StringId::EMPTY && self.builder.definitions().threads[thread].name != name {
                self.builder.thread_mut(thread).name = name;
            }
            self.builder.add(Run { thread, ..run });
        }
    }
}
