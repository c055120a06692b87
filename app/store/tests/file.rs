use smolder_model::*;
use smolder_store::{Error, Writer};

/// Adds one second's worth of every kind of row.
fn add_second(builder: &mut Builder, second: i64) {
    let time = second * NANOS_PER_SECOND;
    let name = builder.string(&format!("mill-{second}"));
    let file = builder.string("mill.c");
    if builder.definitions().events.is_empty() {
        builder.set_sampler(Sampler::Embedded);
        builder.add_detail("Machine", "Kernel", "6.1");
        builder.add_event("cpu-clock", EventKind::Cpu, Unit::Samples, Some(1_000_000));
        builder.add_event("blocked", EventKind::Blocked, Unit::Microseconds, None);
        builder.add_counter(Counter { name: file, pid: 7, ..Counter::default() });
    }
    builder.set_period(EventId(0), 1_000_000 + second);
    builder.set_span(0, time + NANOS_PER_SECOND);
    builder.warn(Warning::verbatim(WarningKind::Other, format!("Warning {second}.")));

    let library = Some(builder.add_library(Library { name, path: file, ..Library::default() }));
    let frames = [1, 2].map(|identity| Frame {
        function: builder.function(Function { name, library, identity, ..Function::default() }),
        file,
        line: 10 * identity as u32,
    });
    let location = builder.add_location(library, 0xffff_ffff_8100_0000 + second as u64);
    builder.name_location(location, &frames);
    let root = builder.truncated_root();
    let stack = builder.stack(root, location);
    let (pid, start, end) = (100 + second as i32, Some(time), Some(time + 900));
    let process = builder.add_process(Process { pid, name, start, ..Process::default() });
    builder.process_mut(process).end = end;
    let thread = builder.add_thread(Thread { process, tid: pid, name, start, end });

    builder.add_sample(EventId(0), Sample { time, thread, stack, cpu: 1, weight: 1.0 });
    builder.add_sample(EventId(1), Sample { time, thread, stack, cpu: 0, weight: 2.5 });
    builder.add(HeapEvent { time, thread, stack, address: 64, bytes: 9, count: 1 });
    builder.add(Loss { time, kind: LossKind::StackCopies, count: 3 });
    builder.add(Mark { time, duration: 5, pid, group: file, name, message: name });
    builder.add(Log { time, pid, severity: Severity::Critical, domain: file, message: name });
    builder.add(CounterPoint { time, counter: CounterId(0), value: 0.25 });
    let (bus, kind) = (Bus::Session, BusMessageKind::Error);
    builder.add(BusMessage { time, bus, kind, member: name, ..BusMessage::default() });
    builder.add(BusName { time, bus, name: file, owner: name, pid });
    builder.add(Run { time, duration: 4, cpu: 1, thread, delay: 2 });
    for waker in [Waker::Thread(thread), Waker::Interrupt(name)] {
        builder.add(Wakeup { time, cpu: 1, thread, waker, from_idle: true, count: 2 });
    }
}

fn builder_of(seconds: i64) -> Builder {
    let mut builder = Builder::new();
    (0..seconds).for_each(|second| add_second(&mut builder, second));
    builder
}

/// The same rows as `builder_of`, written a second at a time.
fn streamed(seconds: i64) -> Vec<u8> {
    let (mut builder, mut writer) = (Builder::new(), Writer::new(Vec::new()));
    for second in 0..seconds {
        add_second(&mut builder, second);
        writer.append(builder.seal()).unwrap();
    }
    assert_eq!(builder.sample_count(), 0);
    writer.end().unwrap();
    writer.flush().unwrap();
    writer.into_output()
}

/// A file of one chunk, with a correct checksum whatever the records are.
fn file_with(records: &[u8]) -> Vec<u8> {
    let compressed = zstd::bulk::compress(records, 1).unwrap();
    let sizes = [compressed.len() as u32, records.len() as u32].map(u32::to_le_bytes).concat();
    let checksum = crc32fast::hash(&[&sizes[..], &compressed].concat()).to_le_bytes();
    [&b"\x89SMOLDR\n\x01\0\0\0"[..], &sizes, &checksum, &compressed].concat()
}

fn first_records(bytes: &[u8]) -> Vec<u8> {
    let size = u32::from_le_bytes(bytes[12..16].try_into().unwrap()) as usize;
    zstd::decode_all(&bytes[24..24 + size]).unwrap()
}

#[test]
fn a_whole_profile_survives_the_file() {
    let mut builder = builder_of(40_000);
    builder.add_call_count(CallCount { caller: None, callee: FunctionId(1), count: 8 });
    let (profile, mut bytes) = (builder.finish(), Vec::new());
    smolder_store::write(&profile, &mut bytes).unwrap();
    assert!(smolder_store::read(&bytes).unwrap() == profile);
}

#[test]
fn a_streamed_profile_equals_one_built_at_once() {
    assert_eq!(smolder_store::read(&streamed(3)).unwrap(), builder_of(3).finish());
}

#[test]
fn the_golden_file_of_version_1_opens_whole() {
    let golden = smolder_store::read(include_bytes!("golden/version-1.smolder")).unwrap();
    assert_eq!(golden, builder_of(3).finish());
}

#[test]
fn the_golden_file_of_unsampled_time_opens_whole() {
    let mut builder = builder_of(1);
    builder.add(Loss { time: 7, kind: LossKind::CpuTime, count: 1_225_000_000 });
    let profile = builder.finish();
    let mut bytes = Vec::new();
    smolder_store::write(&profile, &mut bytes).unwrap();
    assert_eq!(smolder_store::read(&bytes).unwrap(), profile);
    assert_eq!(
        smolder_store::read(include_bytes!("golden/unsampled-time.smolder")).unwrap(),
        profile
    );
}

#[test]
fn the_golden_file_with_a_date_and_bus_bounds_opens_whole() {
    let golden = smolder_store::read(include_bytes!("golden/date-and-bus-bounds.smolder")).unwrap();
    assert_eq!(golden.date().unwrap().to_string(), "2000-02-29T23:59:59Z");
    assert_eq!(golden.details[0].value, "2000-02-29T23:59:59Z");
    let times = Vec::from_iter(golden.tables.bus_messages.iter().map(|it| (it.time, it.slack)));
    assert_eq!(times, [(5_000_000_000, 0), (5_500_000_000, 7_000_000)]);
    assert!(golden.warnings.is_empty());

    let mut bytes = Vec::new();
    smolder_store::write(&golden, &mut bytes).unwrap();
    assert_eq!(smolder_store::read(&bytes).unwrap(), golden);
}

#[test]
fn every_prefix_opens_with_a_warning() {
    let bytes = streamed(3);
    let mut counts = Vec::new();
    for length in 1..bytes.len() {
        let profile = smolder_store::read(&bytes[..length]).unwrap();
        assert!(profile.warnings.last().unwrap().text.contains("truncated"), "at {length}");
        counts.push(profile.sample_count());
    }
    counts.dedup();
    assert_eq!(counts, [0, 2, 4, 6]);
}

#[test]
fn damage_costs_only_what_follows_it() {
    let mut bytes = streamed(3);
    let in_last_chunk = bytes.len() - 60;
    bytes[in_last_chunk] ^= 1;
    let profile = smolder_store::read(&bytes).unwrap();
    assert_eq!(profile.sample_count(), 4);
    assert!(profile.warnings.last().unwrap().text.contains("damaged"));
}

#[test]
fn records_of_unknown_kinds_are_skipped() {
    let records = [&[99, 3, 1, 2, 3], &first_records(&streamed(1))[..], &[0, 0]].concat();
    assert_eq!(smolder_store::read(&file_with(&records)).unwrap(), builder_of(1).finish());
}

#[test]
fn other_files_and_later_versions_are_refused() {
    assert!(matches!(smolder_store::read(b""), Err(Error::NotSmolder)));
    assert!(matches!(smolder_store::read(b"main;f 1\n"), Err(Error::NotSmolder)));
    let later = smolder_store::read(b"\x89SMOLDR\n\x02\0\0\0");
    assert!(matches!(later, Err(Error::NewerVersion(2))));
}

#[test]
fn mutated_records_never_give_a_dangling_id() {
    let (records, mut random) = (first_records(&streamed(1)), fastrand::Rng::with_seed(1));
    let mut damaged = 0;
    for _ in 0..5000 {
        let mut mutated = records.clone();
        for _ in 0..random.usize(1..4) {
            mutated[random.usize(..records.len())] = random.u8(..) >> random.u8(..8);
        }
        let profile = smolder_store::read(&file_with(&mutated)).unwrap();
        damaged += usize::from(profile.warnings.iter().any(|it| it.text.contains("damaged")));
        assert!(profile.locations.ids().all(|location| !profile.frames(location).is_empty()));
        // Copying follows every id in the profile.
        assert!(profile.since(Nanos::MIN).sample_count() <= 2);
    }
    assert!(damaged > 1000);
}

#[test]
fn only_the_recent_past_and_its_definitions_are_kept() {
    let profile = builder_of(100).finish().since(98 * NANOS_PER_SECOND);

    assert_eq!((profile.start, profile.end), (98 * NANOS_PER_SECOND, 100 * NANOS_PER_SECOND));
    let leaf = |stack| {
        let location = profile.walk(stack).next().unwrap();
        profile.function_name(profile.frames(location)[1].function)
    };
    let stacks = Vec::from_iter(profile.samples[EventId(0)].iter().map(|sample| sample.stack));
    assert_eq!(stacks.iter().map(|s| leaf(*s)).collect::<Vec<_>>(), ["mill-98", "mill-99"]);
    let root = profile.walk(stacks[0]).last().unwrap();
    assert_eq!(profile.function_name(profile.frames(root)[0].function), TRUNCATED);
    assert_eq!(
        (profile.processes.len(), profile.libraries.len(), profile.tables.marks.len()),
        (2, 2, 2)
    );
    assert_eq!(&profile.strings[profile.tables.bus_names[0].owner], "mill-97");
    assert!(profile.strings.count() < 12);
}
