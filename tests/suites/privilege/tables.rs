//! Clients that send the kernel's walk bad tables, or none.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;

use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use smolder_protocol::{Control, Options, Receiver, Record, table};
use smolder_tests::*;

use crate::client::{Client, of_process, stop};

fn memfd(words: &[u32], length: Option<u64>, is_sealed: bool) -> File {
    let mut file =
        File::from(memfd_create("table", MemfdFlags::ALLOW_SEALING | MemfdFlags::CLOEXEC).unwrap());
    file.write_all(&Vec::from_iter(words.iter().flat_map(|word| word.to_ne_bytes()))).unwrap();
    length.into_iter().for_each(|length| file.set_len(length).unwrap());
    if is_sealed {
        fcntl_add_seals(&file, SealFlags::WRITE | SealFlags::SHRINK).unwrap();
    }
    file
}

/// Reads until `visit` has had enough.
fn read_until(stream: &mut Receiver, mut visit: impl FnMut(Record) -> bool) {
    let mut is_done = false;
    while !is_done {
        for record in stream.receive().unwrap().unwrap() {
            is_done |= visit(record.unwrap());
        }
    }
}

/// The keys of the target's binaries.
fn keys(stream: &mut Receiver) -> Vec<u64> {
    let mut keys = Vec::new();
    read_until(stream, |record| {
        if let Record::File(file, _) = &record {
            keys.extend(file.walk_key);
        }
        matches!(record, Record::Sample(_))
    });
    keys
}

/// Tables that are noise, and well-formed ones whose rules and runtimes are noise.
fn bad_table(random: &mut fastrand::Rng, round: u32) -> Vec<u32> {
    if round.is_multiple_of(4) {
        return (0..5000).map(|_| random.u32(..) >> random.u32(..32)).collect();
    }
    let parameters = (0..table::MAX_PARAMETERS).map(|_| random.u64(..) >> random.u32(..64));
    let mark = table::RuntimeMark { parameters: parameters.collect(), runtime: round % 7 };
    // One rule for all code: its kind, and a small offset of the CFA, so that walks go far.
    let rule = u64::from(round % 11) | random.u64(..3) << 4 | random.u64(..) << 30;
    [table::header(&mark, random.u64(..)), table::body(&[(0, rule), (8 << 20, 0)], rule)].concat()
}

#[test]
fn a_bad_table_spoils_only_its_senders_stacks() {
    if !have_root() || !cfg!(target_arch = "x86_64") {
        return;
    }
    let scratch = Scratch::new();
    let bus = SystemBus::start(&scratch, Polkit::Grant);
    let mut target = scratch.command(scratch.compile("split.c", &["-O2"])).arg("100").start();
    let pid = target.pid().to_string();
    let mut honest =
        bus.smolder(User::Nobody, &["record", "-o", "honest.smolder", "--pid", &pid]).start();
    wait_until("the honest recording", || {
        scratch.join("honest.smolder").metadata().is_ok_and(|file| file.len() > 100)
    });

    let client = Client::connect(&bus);
    let mut stream = client.start(&of_process(target.pid()));
    let keys = keys(&mut stream);
    assert!(keys.len() >= 3, "{keys:?}");
    let controller = stream.controller();
    controller.send(Control::Walk { keeps_copies: false }).unwrap();
    let mut random = fastrand::Rng::with_seed(16);
    let mut false_roots = 0;
    for round in 0..33 {
        for &key in &keys {
            let table = memfd(&bad_table(&mut random, round), None, true);
            controller.send_with(Control::Table(key), &[table.as_fd()]).unwrap();
        }
        let mut samples = 0;
        let mut token = 0;
        while samples < 10 {
            token += 1;
            controller.send(Control::Flush(token)).unwrap();
            read_until(&mut stream, |record| {
                if let Record::Sample(sample) = &record {
                    samples += 1;
                    assert!(sample.walk.frames.len() <= 2048);
                    false_roots +=
                        u32::from(sample.walk.is_complete && sample.walk.frames.len() == 1);
                }
                matches!(record, Record::Watermark(mark) if mark.flush == token)
            });
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
    }
    assert!(false_roots > 0, "the tables were not used");

    let (pipe, _writer) = std::io::pipe().unwrap();
    let unsealed = memfd(&[0; 4], None, false);
    let huge = memfd(&[], Some(table::QUOTA as u64), true);
    for table in [pipe.as_fd(), unsealed.as_fd(), huge.as_fd()] {
        controller.send_with(Control::Table(keys[0]), &[table]).unwrap();
    }
    let mut notices = String::new();
    stop(&mut stream, |record| {
        if let Record::Notice(notice) = record {
            notices += notice.text;
        }
    });
    assert!(notices.contains("not a sealed memfd") && notices.contains("no room"), "{notices}");

    assert!(!target.has_exited() && !honest.has_exited());
    honest.stop(Signal::INT).assert_success();
    let stacks = scratch.folded("honest.smolder", &[]).filter(|stack| stack.has("grind_barley"));
    assert_eq!(
        stacks.percent(|stack| stack.has_path(&["main", "grind_barley"])),
        100.0,
        "{stacks}"
    );
    assert!(scratch.info("honest.smolder")["stacks_by_method"]["kernel"].as_u64() > Some(0));
}

#[test]
fn a_table_is_read_across_the_chunks_of_the_kernels_memory() {
    const CHUNK_WORDS: usize = 1 << 20;
    const OUTERMOST: u64 = 6;
    if !have_root() || !cfg!(target_arch = "x86_64") {
        return;
    }
    let scratch = Scratch::new();
    let bus = SystemBus::start(&scratch, Polkit::Grant);
    let target = scratch.command(scratch.compile("split.c", &["-O2"])).arg("100").start();
    let client = Client::connect(&bus);
    let mut stream = client.start(&of_process(target.pid()));
    let (keys, controller) = (keys(&mut stream), stream.controller());
    controller.send(Control::Walk { keeps_copies: false }).unwrap();
    let mut load = |table: File, ends_walks: bool| {
        controller.send_with(Control::Table(keys[0]), &[table.as_fd()]).unwrap();
        for &new in &keys[1..] {
            controller.send(Control::SameTable { new, known: keys[0] }).unwrap();
        }
        read_until(&mut stream, |record| {
            let Record::Sample(sample) = record else { return false };
            (sample.walk.is_complete && sample.walk.frames.len() == 1) == ends_walks
        });
    };

    let body = table::body(&[(0, OUTERMOST), (4 << 20, 0)], 0);
    let words = [table::header(&table::RuntimeMark::default(), 0), body].concat();
    let mut used = 1;
    // In its header, its index, its rows and its rules.
    for (chunk, cut) in (1..).zip([1, 262, 266, words.len() - 5, words.len() - 1]) {
        let start = chunk * CHUNK_WORDS - cut;
        load(memfd(&[], Some(4 * (start - used) as u64), true), false);
        load(memfd(&words, None, true), true);
        used = start + words.len();
    }
}

#[test]
fn a_client_that_knows_no_walks_gets_copies() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let bus = SystemBus::start(&scratch, Polkit::Grant);
    let target = scratch.command(scratch.compile("split.c", &["-O2"])).arg("100").start();
    let client = Client::connect(&bus);
    let mut stream = client.start(&Options { off_cpu: true, ..of_process(target.pid()) });
    let mut count = 0;
    read_until(&mut stream, |record| {
        if let Record::Sample(sample) = record {
            assert!(sample.walk.frames.is_empty() && !sample.registers.is_empty());
            count += u32::from(!sample.stack.is_empty() && !sample.user_chain.is_empty());
        }
        count >= 100
    });
}
