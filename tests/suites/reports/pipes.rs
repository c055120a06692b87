//! A `.smolder` recording on standard input, from a program that is still writing it.

use std::fs;
use std::io::Write;
use std::os::fd::AsFd;
use std::process::{ChildStdin, Stdio};

use smolder_model::*;
use smolder_store::Writer;
use smolder_tests::{Run, Running, Scratch, Signal, wait_until};

/// `smolder info -`, and a recorder that writes to it.
struct Pipeline {
    reader: Running,
    pipe: ChildStdin,
    builder: Builder,
}

impl Pipeline {
    fn start(scratch: &Scratch) -> Self {
        let mut command = scratch.smolder(&["info", "--json", "-"]);
        let mut reader = command.env("TMPDIR", "absent").stdin(Stdio::piped()).start();
        let pipe = reader.take_stdin();
        let mut builder = Builder::new();
        builder.add_event("cpu-clock", EventKind::Cpu, Unit::Samples, None);
        let process = builder.add_process(Process::default());
        builder.add_thread(Thread { process, ..Thread::default() });
        Self { reader, pipe, builder }
    }

    /// The bytes of a segment of 100 samples, and those of a second one with the end.
    fn parts(&mut self) -> [Vec<u8>; 2] {
        let mut whole = Vec::new();
        let mut writer = Writer::new(&mut whole);
        let stack = self.builder.truncated_root();
        for segment in 0..2 {
            for time in segment * 100..(segment + 1) * 100 {
                let sample = Sample { time, thread: ThreadId(0), stack, cpu: 0, weight: 1.0 };
                self.builder.add_sample(EventId(0), sample);
            }
            writer.append(self.builder.seal()).unwrap();
            writer.flush().unwrap();
        }
        writer.end().unwrap();
        writer.flush().unwrap();
        drop(writer);
        // The file's header and the first chunk's come before the bytes that the latter counts.
        let first_size = 24 + u32::from_le_bytes(whole[12..16].try_into().unwrap()) as usize;
        let rest = whole.split_off(first_size);
        [whole, rest]
    }

    fn send(&mut self, bytes: &[u8]) {
        self.pipe.write_all(bytes).unwrap();
        wait_until("the pipe is read", || rustix::io::ioctl_fionread(self.pipe.as_fd()) == Ok(0));
    }

    fn interrupt(&mut self) {
        self.reader.signal(Signal::INT);
        self.reader.wait_for_output("waiting for the rest");
    }
}

#[test]
fn ctrl_c_waits_for_the_recorder_to_finish() {
    let scratch = Scratch::new();
    let mut pipeline = Pipeline::start(&scratch);
    let [first, rest] = pipeline.parts();
    pipeline.send(&first);
    pipeline.interrupt();
    pipeline.send(&rest);
    drop(pipeline.pipe);
    let info = pipeline.reader.finish().assert_success().json();
    assert_eq!(info["samples"], 200);
    assert_eq!(info["warnings"], serde_json::json!([]));
}

#[test]
fn a_second_ctrl_c_reports_what_has_arrived() {
    let scratch = Scratch::new();
    let mut pipeline = Pipeline::start(&scratch);
    let [first, _] = pipeline.parts();
    pipeline.send(&first);
    pipeline.interrupt();
    let info = pipeline.reader.stop(Signal::INT).assert_success().json();
    assert_eq!(info["samples"], 100);
    assert!(info["warnings"].to_string().contains("truncated"), "{info}");
}

#[test]
fn a_long_stream_is_neither_copied_nor_held() {
    let scratch = Scratch::new();
    let mut pipeline = Pipeline::start(&scratch);
    let [first, rest] = pipeline.parts();
    pipeline.send(&first);
    let chunk = chunk_of_noise();
    for _ in 0..200 {
        pipeline.pipe.write_all(&chunk).unwrap();
    }
    pipeline.send(&rest);
    let status = fs::read_to_string(format!("/proc/{}/status", pipeline.reader.pid())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    let peak_kibibytes: u64 = peak.trim_end_matches("kB").trim().parse().unwrap();
    assert!(peak_kibibytes < 150 << 10, "{peak}");
    drop(pipeline.pipe);
    assert_eq!(pipeline.reader.finish().assert_success().json()["samples"], 200);
}

/// A mebibyte that adds next to nothing when it is repeated: a span, with a long sampler's name.
fn chunk_of_noise() -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(13);
    let name = String::from_iter((0..1_400_000).map(|_| random.alphanumeric()));
    let span = Span { sampler: Sampler::named(&name), ..Span::default() };
    let mut writer = Writer::new(Vec::new());
    writer.append(Segment { span: Some(span), ..Segment::default() }).unwrap();
    writer.flush().unwrap();
    writer.into_output().split_off(12)
}
