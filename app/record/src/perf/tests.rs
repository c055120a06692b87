//! Streams that are made by hand, with this test program as the sampled binary.

use std::io::Read;

use smolder_maps::MapsLine;
use smolder_model::Snapshot;
use smolder_protocol::{
    Abi, Architecture, End, EventInfo, EventKind, File, FileRole, Header, Mapping, Sample, Sender,
    VERSION, now, socket_pair,
};
use smolder_symbols::DebugSearch;

use super::*;
use crate::sampler::Sampler;
use crate::{Finished, Phase, Recording, Settings};

const PID: i32 = 7;

/// A stream in which `PID` has mapped this program's code where it is mapped here.
fn connect() -> (Sender, Stream) {
    let (ours, theirs) = socket_pair().unwrap();
    let mut sender = Sender::new(ours);
    let events = vec![EventInfo { name: "cpu-clock".into(), kind: EventKind::Cpu, period: 1000 }];
    let architecture = Architecture::NATIVE;
    sender.push(&Header {
        version: VERSION,
        architecture,
        start: now(),
        events,
        ..Header::default()
    });
    sender.flush().unwrap();
    let (receiver, header) = Receiver::open(theirs).unwrap();

    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let code = MapsLine::all(maps.as_bytes()).find(|line| line.executable).unwrap();
    let MapsLine { start, file_offset, .. } = code;
    let length = code.end - start;
    let about = File { id: 1, role: FileRole::Binary, path: b"/tests", ..File::default() };
    sender.push_file(&about, std::fs::File::open("/proc/self/exe").unwrap().into());
    sender.push(&Mapping { start, length, file_offset, file: 1, pid: PID, ..Mapping::default() });
    (sender, Stream { receiver, header, sampler: Sampler::Daemon, lifeline: Lifeline::default() })
}

/// Samples at the first instruction of `connect`, which a thread's outermost frame has called.
fn send_samples(sender: &mut Sender, count: usize) {
    let (sp, pc) = Architecture::NATIVE.sp_and_pc().unwrap();
    let link = if cfg!(target_arch = "aarch64") { 1 << 30 } else { 0 };
    let registers = [0, 0x7000, connect as *const () as u64];
    for _ in 0..count {
        sender.push(&Sample {
            time: now(),
            pid: PID,
            tid: PID,
            abi: Abi::Bits64,
            register_mask: link | 1 << sp | 1 << pc,
            registers: &registers[usize::from(link == 0)..],
            stack: &[0; 16],
            ..Sample::default()
        });
    }
    sender.finish(Duration::from_secs(60)).unwrap();
}

fn profile_of(mut finished: Finished) -> Snapshot {
    let mut bytes = Vec::new();
    finished.file.read_to_end(&mut bytes).unwrap();
    smolder_store::read(&bytes).unwrap()
}

#[test]
fn samples_allocate_nothing_in_the_steady_state() {
    let (mut sender, Stream { mut receiver, header, .. }) = connect();
    let state = &mut State::new(DebugSearch::default(), None);
    let mut pipeline = Pipeline::new(&header, state);
    let allocations = [(); 3].map(|()| {
        send_samples(&mut sender, 100);
        let apply = || pipeline.apply(receiver.receive().unwrap().unwrap(), state).unwrap();
        let count = allocation_counter::measure(apply).count_total;
        assert_eq!(state.builder.sample_count(), 100);
        state.assembler.finish_naming(&mut state.builder);
        state.builder.seal();
        count
    });
    assert!(allocations[0] > 0 && allocations[1..] == [0, 0], "{allocations:?}");
}

#[test]
fn a_backlog_that_threads_share_gives_the_same_stacks() {
    let (mut sender, stream) = connect();
    let recording = Recording::of_stream(Settings::default(), stream).unwrap();
    send_samples(&mut sender, 20_000);
    sender.push(&End { time: now(), reason: EndReason::TargetExited });
    send_samples(&mut sender, 0);

    let profile = profile_of(recording.stop());
    let stacks = Vec::from_iter(profile.samples.first().unwrap().iter().map(|it| it.stack));
    assert!(stacks.len() == 20_000 && stacks.iter().all(|stack| *stack == stacks[0]));
    let names =
        profile.walk(stacks[0]).map(|at| profile.function_name(profile.frames(at)[0].function));
    assert_eq!(names.collect::<Vec<_>>(), ["smolder_record::perf::tests::connect"]);
}

#[test]
fn a_measured_period_replaces_the_nominal_one() {
    let (mut sender, stream) = connect();
    let recording = Recording::of_stream(Settings::default(), stream).unwrap();
    sender.push(&smolder_protocol::Period { time: now(), period: 1700, event: 0 });
    sender.push(&End { time: now(), reason: EndReason::TargetExited });
    send_samples(&mut sender, 0);
    assert_eq!(profile_of(recording.stop()).events.first().unwrap().period, Some(1700));
}

#[test]
fn a_recording_to_memory_stops_at_its_limit_and_keeps_everything() {
    let (mut sender, stream) = connect();
    let settings = Settings { memory_limit: 2000, ..Settings::default() };
    let recording = Recording::of_stream(settings, stream).unwrap();
    let mut sent = 0;
    while !matches!(Control::receive(&sender).unwrap(), Some((Control::Stop, _))) {
        send_samples(&mut sender, 100);
        sent += 100;
        thread::sleep(Duration::from_millis(10));
    }
    sender.push(&End { time: now(), reason: EndReason::Stopped });
    send_samples(&mut sender, 0);
    assert_eq!(recording.wait(Duration::from_secs(60)).phase, Phase::Over);

    let finished = recording.stop();
    assert_eq!(finished.ending, Ending::MemoryLimit);
    let profile = profile_of(finished);
    assert_eq!(profile.sample_count(), sent);
    assert!(matches!(&profile.warnings[..], [warning] if warning.text.contains("memory limit")));
}

fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = std::time::Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(std::time::Instant::now() < deadline);
        thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn a_live_view_grows_and_ends_as_the_file_does() {
    let (mut sender, stream) = connect();
    let settings = Settings { live: true, ..Settings::default() };
    let recording = Recording::of_stream(settings, stream).unwrap();
    let live = recording.live().unwrap();
    for total in [100, 200] {
        let version = live.version();
        send_samples(&mut sender, 100);
        wait_until(|| live.version() > version && live.snapshot().sample_count() == total);
    }
    sender.push(&End { time: now(), reason: EndReason::TargetExited });
    send_samples(&mut sender, 0);

    let mut finished = recording.stop();
    let shown = finished.snapshot.take().unwrap();
    let stored = profile_of(finished);
    assert_eq!(shown.samples, stored.samples);
    assert_eq!([shown.start, shown.end], [stored.start, stored.end]);
    let name = shown.function_name(shown.frames(smolder_model::LocationId(0))[0].function);
    assert_eq!(name, "smolder_record::perf::tests::connect");
}

#[test]
fn a_file_goes_on_when_its_live_view_is_too_large() {
    let (mut sender, stream) = connect();
    let folder = tempfile::tempdir().unwrap();
    let output = crate::Output::File { path: folder.path().join("out"), overwrite: false };
    let settings = Settings { live: true, output, memory_limit: 1, ..Settings::default() };
    let recording = Recording::of_stream(settings, stream).unwrap();
    wait_until(|| recording.live().unwrap().is_frozen());
    send_samples(&mut sender, 100);
    sender.push(&End { time: now(), reason: EndReason::TargetExited });
    send_samples(&mut sender, 0);

    let finished = recording.stop();
    assert!(finished.snapshot.is_none());
    assert_eq!(profile_of(finished).sample_count(), 100);
}
