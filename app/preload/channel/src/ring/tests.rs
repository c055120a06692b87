use super::*;
use crate::{Bypass, CallStack, REGISTERS};

const STAMP: Stamp = Stamp { time: 77, tid: 5 };

fn memory(words: usize) -> (Header, Vec<AtomicU64>) {
    (Header::default(), (0..words).map(|_| AtomicU64::new(0)).collect())
}

fn send(ring: Ring, record: &Record) -> bool {
    ring.claim(record, Share::All).map(|slot| slot.fill(STAMP, record)).is_some()
}

fn freed(words: &[Word]) -> Vec<u64> {
    let address = |record| match record {
        Ok((_, Record::Free { address })) => address,
        other => panic!("not a free: {other:?}"),
    };
    Reader::records(words).map(address).collect()
}

fn one_of_each() -> [Record<'static>; 10] {
    let name = *b"a thread's name\0";
    let stack = CallStack { buffer: 3, kept: 2, complete: true, added: &[[1; 8], [2; 8]] };
    [
        Record::ProcessStart { forked: true, parent_pid: 9, name },
        Record::Bypass { kind: Bypass::Namespace, path: b"/opt/plugin.so" },
        Record::CommandLine(b"ls\0-l\0"),
        Record::Mapping { line: b"10-20 r-xp 0 08:01 7 /bin/ls", build_id: &[5; 20] },
        Record::ThreadStart { name },
        Record::ThreadEnd { cpu_time: 4, name },
        Record::Sample {
            cpu_time: 1,
            cpu: 2,
            name,
            registers: &[[3; 8]; REGISTERS],
            stack: &[4; 24],
        },
        Record::Allocation { address: 16, size: 32, stack },
        Record::Free { address: 16 },
        Record::Nothing,
    ]
}

#[test]
fn every_record_arrives_from_every_position() {
    let (header, words) = memory(64);
    let ring = Ring::new(&header, &words);
    let (mut reader, mut out) = (Reader::default(), Vec::new());
    for record in one_of_each() {
        for _ in 0..64 {
            out.clear();
            assert!(send(ring, &record));
            reader.take(ring, &mut out).unwrap();
            assert_eq!(Reader::records(&out).collect::<Vec<_>>(), [Ok((STAMP, record))]);
            // An odd step in all visits every position.
            if out.len() % 2 == 0 {
                assert!(send(ring, &Record::Free { address: 0 }));
                reader.take(ring, &mut out).unwrap();
            }
        }
    }
}

#[test]
fn patient_writers_leave_room_for_signal_handlers() {
    let (header, words) = memory(64);
    let (ring, record) = (Ring::new(&header, &words), Record::Free { address: 1 });
    let fitting = |share| std::iter::from_fn(|| ring.claim(&record, share)).count();
    assert_eq!((fitting(Share::Half), fitting(Share::All)), (10, 11));
}

#[test]
fn an_unfinished_record_holds_back_later_ones_until_its_writer_is_gone() {
    let (header, words) = memory(64);
    let ring = Ring::new(&header, &words);
    let (mut reader, mut out) = (Reader::default(), Vec::new());
    send(ring, &Record::Free { address: 1 });
    let _unfinished = ring.claim(&Record::Free { address: 2 }, Share::All);
    send(ring, &Record::Free { address: 3 });
    header.head.0.fetch_add(5, Relaxed);
    send(ring, &Record::Free { address: 4 });
    reader.take(ring, &mut out).unwrap();
    assert_eq!(freed(&out), [1]);
    reader.take_rest(ring, &mut out).unwrap();
    assert_eq!(freed(&out), [1, 3, 4]);
}

#[test]
fn concurrent_writers_lose_nothing_and_keep_their_order() {
    const EACH: u64 = 5000;
    let (header, words) = memory(4096);
    let ring = Ring::new(&header, &words);
    let (mut reader, mut out) = (Reader::default(), Vec::new());
    std::thread::scope(|scope| {
        for writer in 0..4 {
            scope.spawn(move || {
                for address in writer * EACH..(writer + 1) * EACH {
                    while !send(ring, &Record::Free { address }) {
                        std::thread::yield_now();
                    }
                }
            });
        }
        while out.len() < 4 * 3 * EACH as usize {
            reader.take(ring, &mut out).unwrap();
            std::thread::yield_now();
        }
    });
    let mut addresses = freed(&out);
    addresses.sort_by_key(|address| address / EACH);
    assert!(addresses.into_iter().eq(0..4 * EACH));
}

#[test]
fn scribbled_memory_is_an_error_and_never_a_panic() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut errors = 0;
    for _ in 0..5000 {
        let (header, words) = memory(128);
        let ring = Ring::new(&header, &words);
        assert!(one_of_each().iter().all(|record| send(ring, record)));
        for _ in 0..random.usize(1..6) {
            let word = words.get(random.usize(..132)).unwrap_or(&header.head.0);
            word.fetch_xor(1 << random.u32(..64), Relaxed);
        }
        let mut out = Vec::new();
        let taken = Reader::default().take_rest(ring, &mut out);
        assert!(out.len() <= words.len());
        errors += usize::from(taken.is_err() | Reader::records(&out).any(|record| record.is_err()));
    }
    assert!(errors > 500, "{errors}");
}
