//! The runs of a repeated command.

use smolder_model::*;

/// A process that lives through all runs, and one of its own that is sampled `number` times.
fn run(number: i64) -> Snapshot {
    let mut builder = Builder::new();
    let start = number * 1000;
    let event = builder.add_event("cpu-clock", EventKind::Cpu, Unit::Samples, Some(10));
    let name = builder.string("mill");
    let library = Some(builder.add_library(Library { name, ..Library::default() }));
    let location = builder.location_of(Function { name, library, ..Function::default() });
    let stack = builder.stack(StackId::EMPTY, location);
    builder.add_process(Process { pid: 1, name, ..Process::default() });
    let pid = 10 + number as i32;
    let (start_of_life, end) = (Some(start), Some(start + 400));
    let process = Process { pid, name, start: start_of_life, end, ..Process::default() };
    let process = builder.add_process(process);
    let thread = builder.add_thread(Thread { process, tid: pid, name, start: start_of_life, end });
    for time in start..start + number {
        builder.add_sample(event, Sample { time, thread, stack, cpu: 0, weight: 1.0 });
    }
    builder.add(Mark { time: start - 5, duration: 50, pid, name, ..Mark::default() });
    builder.set_span(start, start + 500);
    builder.finish()
}

#[test]
fn the_golden_file_of_runs_opens_whole_and_comes_apart_again() {
    let mut builder = Builder::new();
    let mut writer = smolder_store::Writer::new(Vec::new());
    for number in 1..=3 {
        builder.add_run(&run(number));
        writer.append(builder.seal()).unwrap();
    }
    writer.end().and_then(|()| writer.flush()).unwrap();
    let whole = smolder_store::read(writer.output()).unwrap();
    assert_eq!(smolder_store::read(include_bytes!("golden/runs.smolder")).unwrap(), whole);

    assert_eq!((whole.start, whole.end, whole.sample_count()), (1000, 3500, 6));
    assert_eq!((whole.events.len(), whole.functions.len(), whole.processes.len()), (1, 1, 4));
    for (index, number) in (1..=3).enumerate() {
        let (part, original) = (whole.run(index), run(number));
        assert_eq!((part.start, part.end), (original.start, original.end));
        assert_eq!(part.sample_count(), number as usize);
        assert_eq!(Vec::from_iter(part.processes.iter().map(|it| it.pid)), [1, 10 + number as i32]);
        assert_eq!(part.tables.marks, original.tables.marks);
    }
}
