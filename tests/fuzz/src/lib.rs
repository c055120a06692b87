//! What each fuzz target does with its input, and the inputs that it starts from.
//!
//! The seeded mutation tests in `app/export` include this file too.

mod code;
#[allow(dead_code)]
#[path = "../../suites/formats/made/mod.rs"]
mod made;

use std::io::sink;
use std::sync::Arc;

use smolder_analysis::{Analysis, Cancel};
use smolder_export::{firefox, folded, perfetto, pprof, syscap};
use smolder_import::{OpenOptions, Progress, open_bytes};
use smolder_model::{Builder, Snapshot};
use smolder_sysprof_capture::{Merger, dbus};

pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]),
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: [Target; 15] = [
    Target { name: "smolder", run: open_records, seeds: smolder_seeds },
    Target {
        name: "syscap",
        run: open,
        seeds: || both_orders(|big| made::syscap::example(big).file()),
    },
    Target {
        name: "ring",
        run: drain_ring,
        seeds: || vec![made::syscap::example(cfg!(target_endian = "big")).frames],
    },
    Target {
        name: "dbus",
        run: |bytes| _ = dbus::parse_header(bytes),
        seeds: || both_orders(made::syscap::bus_message),
    },
    Target { name: "perf_data", run: open, seeds: perf_seeds },
    Target {
        name: "perf_script",
        run: open,
        seeds: || vec![made::PERF_SCRIPT.into(), FLAT_SCRIPT.into()],
    },
    Target { name: "pprof", run: open, seeds: || vec![made::pprof::example()] },
    Target { name: "pprof_legacy", run: open, seeds: legacy_seeds },
    Target { name: "folded", run: open, seeds: folded_seeds },
    Target { name: "cpuprofile", run: open, seeds: || vec![made::CPU_PROFILE.into()] },
    Target { name: "speedscope", run: open, seeds: || vec![made::SPEEDSCOPE.into()] },
    Target { name: "bpftrace", run: open, seeds: || vec![made::BPFTRACE.into()] },
    Target { name: "gmon", run: open_gmon, seeds: gmon_seeds },
    Target { name: "elf", run: code::name_and_unwind, seeds: code::elf_seeds },
    Target { name: "jit", run: code::name_generated_code, seeds: code::jit_seeds },
];

const FLAT_SCRIPT: &str =
    "  cc1 7 [000] 1.5: 9 sched:sched_switch: a=1  401000 f+0x1 (/cc1)\n  a.c:3\n";
const SMOLDER_HEADER_BYTES: usize = 12;

fn open(bytes: &[u8]) {
    if let Ok(profile) = open_bytes(bytes, &OpenOptions::default(), &Progress::new()) {
        use_profile(profile);
    }
}

/// Whatever opens must be safe to analyse, export and save.
fn use_profile(profile: Snapshot) {
    let mut saved = Vec::new();
    smolder_store::write(&profile, &mut saved).unwrap();
    assert_eq!(smolder_store::read(&saved).unwrap().sample_count(), profile.sample_count());
    let analysis = Analysis::new(Arc::new(profile));
    let view = analysis.view(&analysis.default_query(), &Cancel::new()).unwrap();
    folded::write(&view, sink()).unwrap();
    pprof::write(&view, sink()).unwrap();
    firefox::write(&view, sink()).unwrap();
    perfetto::write(&view, sink()).unwrap();
    // A capture repeats a sample for each unit of its weight, which is slow but nothing new.
    if view.stacks().all(|stack| stack.weight < 1000.0 && stack.weight.fract() == 0.0) {
        syscap::write(&view, sink()).unwrap();
    }
}

/// Reads the input as a file, and as the records of a chunk with a good checksum.
fn open_records(bytes: &[u8]) {
    open(bytes);
    let (mut header, packed) = (Vec::new(), zstd::bulk::compress(bytes, 1).unwrap());
    smolder_store::write(&Builder::new().finish(), &mut header).unwrap();
    let sizes = [packed.len(), bytes.len()].map(|size| (size as u32).to_le_bytes()).concat();
    let checksum = crc32fast::hash(&[&sizes[..], &packed].concat()).to_le_bytes();
    open(&[&header[..SMOLDER_HEADER_BYTES], &sizes, &checksum, &packed].concat());
}

fn smolder_seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for input in [made::syscap::example(false).file(), made::perf::example(false).file()] {
        let (profile, mut saved) =
            (open_bytes(&input, &OpenOptions::default(), &Progress::new()), Vec::new());
        smolder_store::write(&profile.unwrap(), &mut saved).unwrap();
        let chunk = &saved[SMOLDER_HEADER_BYTES..];
        let size = u32::from_le_bytes(chunk[..4].try_into().unwrap()) as usize;
        seeds.extend([zstd::decode_all(&chunk[12..][..size]).unwrap(), saved]);
    }
    seeds
}

fn drain_ring(bytes: &[u8]) {
    let (mut merger, mut builder) = (Merger::default(), Builder::new());
    merger.add_frames(1, bytes, &mut builder);
    merger.forget_ids();
    merger.add_frames(2, bytes, &mut builder);
    use_profile(builder.finish());
}

fn open_gmon(bytes: &[u8]) {
    let options = OpenOptions { binary: Some("/bin/true".into()), ..OpenOptions::default() };
    if let Ok(profile) = open_bytes(bytes, &options, &Progress::new()) {
        use_profile(profile);
    }
}

fn both_orders(make: fn(bool) -> Vec<u8>) -> Vec<Vec<u8>> {
    vec![make(false), make(true)]
}

fn perf_seeds() -> Vec<Vec<u8>> {
    let mut file = made::perf::example(false);
    vec![file.file(), file.pipe(), file.compress(200).file(), made::perf::example(true).file()]
}

fn legacy_seeds() -> Vec<Vec<u8>> {
    vec![
        made::legacy_cpu_profile(8, false),
        "heap profile: 1: 8 [2: 32] @ heap/1024\n1: 8 [2: 32] @ 0x11 0x21\n#\t0x10\tf+0x1\tf.go:1\n".into(),
        "--- mutex:\ncycles/second=1000\n50 2 @ 0x11\nMAPPED_LIBRARIES:\n10-20: /mill\n".into(),
        "goroutine profile: total 2\n2 @ 0x11 0x21\n".into(),
    ]
}

fn folded_seeds() -> Vec<Vec<u8>> {
    let text =
        "\u{feff}# note\r\n[truncated];f::<[u8; 2]>;g_[i];read_[k] 1.5\nworker 7;run_[j]\t3\n";
    let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    vec![text.into(), utf16, zstd::bulk::compress(text.as_bytes(), 1).unwrap()]
}

fn gmon_seeds() -> Vec<Vec<u8>> {
    let header = made::Bytes::new(false).raw("gmon").ints(4, &[1, 0, 0, 0]);
    let arcs = header
        .raw([1])
        .ints(8, &[0x2400, 0x2500])
        .ints(4, &[9])
        .raw([2])
        .ints(4, &[1])
        .ints(8, &[0x2400, 1]);
    let histogram =
        arcs.clone().raw([0]).ints(8, &[0x2400, 0x2410]).ints(4, &[4, 100]).field("seconds", 16);
    vec![arcs.data, histogram.ints(2, &[1, 0, 5, 2]).data]
}
