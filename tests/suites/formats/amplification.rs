//! Small files that stand for a great deal: each is answered or refused, in little memory.

use smolder_model::*;
use smolder_tests::{Outcome, Run, Scratch, have_program};

use crate::made::pprof::{nested, numbers};

/// Runs with 1 GB of address space, and the output thrown away.
fn run_limited(scratch: &Scratch, arguments: &str) -> Outcome {
    let script = format!("ulimit -v 1000000; exec \"$0\" {arguments} >/dev/null");
    scratch.command("sh").args(["-c", &script]).arg(scratch.program("smolder")).run()
}

/// One sample of `depth` locations, each with `inlined` lines.
fn pprof(depth: usize, inlined: usize) -> Vec<u8> {
    let lines = nested(4, numbers(&[(1, 1)])).repeat(inlined);
    [
        ["", "samples", "count", "f"].map(|text| nested(6, text)).concat(),
        nested(1, numbers(&[(1, 1), (2, 2)])),
        nested(5, numbers(&[(1, 1), (2, 3)])),
        nested(4, [numbers(&[(1, 1)]), lines].concat()),
        nested(2, [nested(1, vec![1; depth]), nested(2, [1])].concat()),
    ]
    .concat()
}

/// A recording with one chain of calls to one function, on which `samples` fall from the far end.
#[derive(Clone, Copy)]
struct Chain {
    depth: usize,
    inlined: usize,
    name_bytes: usize,
    samples: usize,
    weight: f64,
    marks: usize,
}

const PLAIN: Chain =
    Chain { depth: 1, inlined: 1, name_bytes: 1, samples: 1, weight: 1.0, marks: 0 };

impl Chain {
    fn write(self, scratch: &Scratch) {
        let mut builder = Builder::new();
        let event = builder.add_event("cpu-clock", EventKind::Cpu, Unit::Samples, None);
        let process = builder.add_process(Process::default());
        let thread = builder.add_thread(Thread { process, ..Thread::default() });
        let name = builder.string(&"f".repeat(self.name_bytes));
        let function = builder.function(Function { name, ..Function::default() });
        let location = builder.add_location(None, 0);
        builder
            .name_location(location, &vec![Frame { function, ..Frame::default() }; self.inlined]);
        let mut stack = StackId::EMPTY;
        for left in (0..self.depth).rev() {
            stack = builder.stack(stack, location);
            if left < self.samples {
                let weight = self.weight;
                builder.add_sample(event, Sample { time: 0, thread, stack, cpu: 0, weight });
            }
        }
        for _ in 0..self.marks {
            builder.add(Mark { name, ..Mark::default() });
        }
        // Without an index, which would make the file as large as its content.
        let mut writer = smolder_store::Writer::new(Vec::new());
        writer.append(builder.seal()).unwrap();
        let bytes = [writer.unwritten(), &smolder_store::ending().unwrap()].concat();
        assert!(bytes.len() < 4000, "{}", bytes.len());
        scratch.write("chain", bytes);
    }
}

#[test]
fn inlined_frames_count_towards_the_depth() {
    let scratch = Scratch::new();
    scratch.write("fits", pprof(128, 128));
    assert_eq!(scratch.folded("fits", &[]).stacks[0].frames.len(), 16_384);
    scratch.write("deep", pprof(10_000, 10_000));
    run_limited(&scratch, "report deep").assert_error("deeper than the limit of 16384");
    Chain { depth: 10_000, inlined: 10_000, ..PLAIN }.write(&scratch);
    run_limited(&scratch, "report chain").assert_error("deeper than the limit of 262144");
}

#[test]
fn rows_cannot_repeat_a_long_name_without_end() {
    let scratch = Scratch::new();
    Chain { name_bytes: 1 << 20, marks: 10_000, ..PLAIN }.write(&scratch);
    run_limited(&scratch, "report chain --view marks").assert_error("its names would take more");
}

#[test]
fn layers_of_compression_share_one_limit() {
    if !have_program("gzip") {
        return;
    }
    let scratch = Scratch::new();
    let gzip = |bytes: &[u8]| scratch.command("gzip").run_with_input(bytes).stdout_bytes;
    let inner = gzip("main;grind 1\n".repeat(100_000).as_bytes()).repeat(3000);
    scratch.write("twice", gzip(&inner));
    run_limited(&scratch, "info twice").assert_error("expands past the limit");
}

#[test]
fn exports_stay_in_proportion() {
    let scratch = Scratch::new();
    let export = |format: &str| run_limited(&scratch, &format!("export chain --format {format}"));

    Chain { depth: 50_000, samples: 50_000, ..PLAIN }.write(&scratch);
    for format in ["folded", "pprof", "firefox", "syscap"] {
        export(format).assert_error("would pass its limit");
    }

    Chain { depth: 10_000, name_bytes: 100_000, ..PLAIN }.write(&scratch);
    export("folded").assert_error("would pass its limit");
    for format in ["svg", "html", "pprof", "firefox", "syscap"] {
        export(format).assert_success();
    }
}
