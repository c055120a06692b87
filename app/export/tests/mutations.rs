//! Runs the fuzz targets on seeded damage to their first inputs, which needs no fuzzer.

#[path = "../../../tests/fuzz/src/lib.rs"]
mod targets;

use std::panic::catch_unwind;

use fastrand::Rng;
use smolder_import::{Error, OpenOptions, Progress, open_bytes};
use targets::TARGETS;

const MUTANTS_PER_TARGET: usize = 400;
const EXTREMES: [u64; 6] = [0, 1, 1 << 31, 1 << 63, i64::MAX as u64, u64::MAX];

fn mutate(bytes: &mut Vec<u8>, random: &mut Rng) {
    let at = random.usize(..=bytes.len());
    let end = bytes.len().min(at + random.usize(1..=8));
    match random.u8(..8) {
        0 => bytes.truncate(at),
        1 => _ = bytes.drain(at..end),
        2 => _ = bytes.splice(at..at, bytes[random.usize(..=at)..end].to_vec()),
        3 | 4 => {
            let extreme = EXTREMES[random.usize(..EXTREMES.len())].to_le_bytes();
            bytes[at & !7..].iter_mut().zip(extreme).for_each(|(byte, new)| *byte = new);
        }
        _ => bytes[at..].iter_mut().take(1).for_each(|byte| *byte ^= 1 << random.u8(..8)),
    }
}

#[test]
fn no_mutant_makes_a_parser_panic() {
    let mut random = Rng::with_seed(6);
    for target in TARGETS {
        for mut bytes in (target.seeds)().into_iter().cycle().take(MUTANTS_PER_TARGET) {
            (0..random.usize(1..4)).for_each(|_| mutate(&mut bytes, &mut random));
            let outcome = catch_unwind(|| (target.run)(&bytes));
            assert!(outcome.is_ok(), "{} panicked on {}", target.name, bytes.escape_ascii());
        }
    }
}

#[test]
fn opening_reports_progress_and_can_be_cancelled() {
    let is_whole_file =
        |name| ["syscap", "perf_data", "perf_script", "pprof", "folded"].contains(&name);
    for seed in
        TARGETS.iter().filter(|target| is_whole_file(target.name)).flat_map(|it| (it.seeds)())
    {
        let (options, progress) = (OpenOptions::default(), Progress::new());
        assert!(open_bytes(&seed, &options, &progress).unwrap().sample_count() > 0);
        assert_eq!(progress.fraction(), 1.0);
        progress.cancel();
        assert!(matches!(open_bytes(&seed, &options, &progress), Err(Error::Cancelled)));
    }
}
