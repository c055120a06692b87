//! Captures a command's event stream, then replays it as many busy CPUs through the collector's
//! ordering, shedding and socket, and the recorder's unwinder and writer.
//!
//! Usage, as root: `replay CPUS[,CPUS…] RUNS COMMAND…`. Prints a line of JSON for each replay.

use std::error::Error;
use std::io::{Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use rustix::time::{ClockId, clock_gettime};
use smolder_collector::OrderedSender;
use smolder_model::LossKind;
use smolder_protocol::{
    Control, Controller, Encode, End, EndReason, File, FileRole, Header, Options, Receiver, Record,
    Sample, Target, Walk, now, socket_pair, table,
};
use smolder_record::sampler::{self, Lifeline, Sampler, Stream};
use smolder_record::{Recording, Settings};
use smolder_symbols::Binary;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const MILLISECOND: u64 = 1_000_000;
const REPLAY_MILLISECONDS: u64 = 2000;

enum Preamble {
    Framed(Vec<u8>),
    File(File<'static>, OwnedFd),
}

struct Capture {
    header: Header,
    /// Every process, mapping and file, as if they had all been there from the start.
    preamble: Vec<Preamble>,
    samples: Vec<Sample<'static>>,
}

fn keep<T: Clone>(items: &[T]) -> &'static [T] {
    items.to_vec().leak()
}

fn framed(record: &impl Encode) -> Preamble {
    let mut bytes = Vec::new();
    record.frame(&mut bytes);
    Preamble::Framed(bytes)
}

fn send_table(collector: &Controller, key: u64, binary: &OwnedFd) -> Result<()> {
    let Some(body) = Binary::open(binary.try_clone()?.into())?.walk_table(None) else {
        return Ok(());
    };
    let mut sealed = std::fs::File::from(memfd_create("table", MemfdFlags::ALLOW_SEALING)?);
    let words = table::header(&table::RuntimeMark::default(), 0).into_iter().chain(body);
    sealed.write_all(&Vec::from_iter(words.flat_map(u32::to_ne_bytes)))?;
    fcntl_add_seals(&sealed, SealFlags::WRITE | SealFlags::SHRINK)?;
    Ok(collector.send_with(Control::Table(key), &[sealed.as_fd()])?)
}

/// As in a recording, the first samples in each binary are copies and the rest are walks.
fn capture(command: &[String]) -> Result<Capture> {
    let mut shell = Command::new("sh");
    let mut child = shell
        .args(["-c", "read _; exec \"$@\"", "-"])
        .args(command)
        .stdin(Stdio::piped())
        .spawn()?;
    let options = Options { target: Target::Process(child.id() as i32), ..Options::default() };
    let mut stream = sampler::open(Some(Sampler::Embedded), &options, &AtomicBool::new(false))?;
    let collector = stream.receiver.controller();
    collector.send(Control::Walk { keeps_copies: false })?;
    drop(child.stdin.take());
    let (mut preamble, mut samples) = (Vec::new(), Vec::new());
    while let Some(batch) = stream.receiver.receive()? {
        for record in batch {
            match record? {
                Record::Sample(s) => samples.push(Sample {
                    registers: keep(s.registers),
                    kernel_chain: keep(s.kernel_chain),
                    user_chain: keep(s.user_chain),
                    stack: keep(s.stack),
                    walk: Walk {
                        frames: keep(s.walk.frames),
                        stack_pointers: &[],
                        script: &[],
                        ..s.walk
                    },
                    ..s
                }),
                Record::File(about, Some(descriptor)) if about.role != FileRole::Other => {
                    if let Some(key) = about.walk_key {
                        // The command may have ended.
                        let _ = send_table(&collector, key, &descriptor);
                    }
                    let about =
                        File { path: keep(about.path), build_id: keep(about.build_id), ..about };
                    preamble.push(Preamble::File(about, descriptor));
                }
                Record::Fork(fork) => preamble.push(framed(&fork)),
                Record::Exec(exec) => preamble.push(framed(&exec)),
                Record::Mapping(mapping) => preamble.push(framed(&mapping)),
                _ => {}
            }
        }
    }
    child.wait()?;
    Ok(Capture { header: stream.header, preamble, samples })
}

/// Plays the collector. It keeps to real time where it can, and gives how many samples it offered.
fn produce(capture: &Capture, cpus: u32, mut output: OrderedSender) -> Result<u64> {
    for record in &capture.preamble {
        match record {
            Preamble::Framed(bytes) => output.sender().push_framed(bytes),
            Preamble::File(about, descriptor) => {
                output.sender().push_file(about, descriptor.try_clone()?)
            }
        }
    }
    let (start, count) = (now(), capture.samples.len());
    for tick in 0..REPLAY_MILLISECONDS {
        let time = start + tick * MILLISECOND;
        std::thread::sleep(Duration::from_nanos(time.saturating_sub(now())));
        for cpu in 0..cpus {
            // Each CPU plays the capture from a point of its own.
            let sample =
                &capture.samples[(tick as usize + cpu as usize * count / cpus as usize) % count];
            output.sample(&Sample { time, cpu, tid: sample.tid + cpu as i32, ..sample.clone() });
        }
        output.close_round(time);
        output.release(|(), _| true)?;
    }
    output.mark(0);
    output.release(|(), _| true)?;
    output.sender().push(&End { time: now(), reason: EndReason::TargetExited });
    output.sender().finish(Duration::from_secs(60))?;
    Ok(REPLAY_MILLISECONDS * u64::from(cpus))
}

fn cpu_seconds() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

fn replay(capture: &Capture, cpus: u32) -> Result<serde_json::Value> {
    let (ours, theirs) = socket_pair()?;
    let mut output = OrderedSender::new(ours);
    output.sender().push(&Header { start: now(), ..capture.header.clone() });
    output.sender().flush()?;
    let (receiver, header) = Receiver::open(theirs)?;
    let stream =
        Stream { receiver, header, sampler: Sampler::Embedded, lifeline: Lifeline::default() };

    let cpu_before = cpu_seconds();
    let recording = Recording::of_stream(Settings::default(), stream)?;
    let offered = produce(capture, cpus, output)?;
    let mut finished = recording.stop();
    let cpu_s = cpu_seconds() - cpu_before;

    let mut bytes = Vec::new();
    finished.file.read_to_end(&mut bytes)?;
    let profile = smolder_store::read(&bytes)?;
    let size = |sample: &Sample| sample.stack.len() + size_of_val(sample.walk.frames);
    let stack_bytes: usize = capture.samples.iter().map(size).sum();
    Ok(serde_json::json!({
        "cpus": cpus,
        "stack_bytes": stack_bytes / capture.samples.len(),
        "offered": offered,
        "stored": profile.sample_count(),
        "without_copy": profile.tables.lost(LossKind::StackCopies),
        "lost": profile.tables.lost(LossKind::Samples),
        "cpu_s": cpu_s,
    }))
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [loads, runs, command @ ..] = &arguments[..] else {
        return Err("usage: replay CPUS[,CPUS…] RUNS COMMAND…".into());
    };
    let capture = capture(command)?;
    if capture.samples.is_empty() {
        return Err("the command gave no samples".into());
    }
    for cpus in loads.split(',') {
        for _ in 0..runs.parse()? {
            println!("{}", replay(&capture, cpus.parse()?)?);
        }
    }
    Ok(())
}
