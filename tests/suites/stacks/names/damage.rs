//! Damaged files cost names, and nothing else.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use smolder_symbols::{Binary, DebugSearch, ElfAddress, Symbolizer, disassemble};

use super::{chains, frames_at, open, text_addresses};
use crate::builds::{MINI_DEBUG_INFO, build, shell, spin};

/// Whether anything still has a name.
fn look_up_everything(path: &Path, bytes: Vec<u8>, addresses: std::ops::Range<u64>) -> bool {
    let Ok(binary) = Binary::from_bytes(bytes) else { return false };
    let mut symbolizer =
        Symbolizer::new(Arc::new(binary), path, Vec::new(), &DebugSearch::default());
    let mut named = false;
    // The stubs lie just before the code.
    for address in (addresses.start - 64..addresses.end).step_by(7) {
        named |= !frames_at(&mut symbolizer, address).is_empty();
    }
    if let Some(range) = symbolizer.function_range(ElfAddress(addresses.start)) {
        let _ = disassemble(symbolizer.binary(), range);
    }
    named
}

#[test]
fn seeded_mutations_never_panic() {
    let rounds = std::env::var("SMOLDER_MUTATIONS").map_or(400, |count| count.parse().unwrap());
    let compact = "-Wl,-z,noseparate-code,-z,norelro";
    let cpp = format!(
        "g++ -O2 -g -gdwarf-4 {compact} $SRC/namesakes.cc -Wl,--defsym,_Z6secondv=main -o spin"
    );
    let split = format!("{compact} -gsplit-dwarf");
    let builds = [
        spin(compact, ""),
        spin(&format!("{compact} -gz"), ""),
        spin(&split, ""),
        spin(compact, MINI_DEBUG_INFO),
        build(&cpp),
    ];
    let mut random = fastrand::Rng::with_seed(3);
    for (_scratch, program) in builds {
        let whole = fs::read(&program).unwrap();
        let addresses = text_addresses(open(&program).binary());
        let survivors = (0..rounds).filter(|_| {
            let mut bytes = whole.clone();
            for _ in 0..random.usize(1..20) {
                let at = random.usize(..bytes.len() - 8);
                match random.u8(..8) {
                    0 => bytes[at..at + 8].fill(0xff),
                    1 => bytes[at..at + 4].fill(0),
                    _ => bytes[at] = random.u8(..),
                }
            }
            look_up_everything(&program, bytes, addresses.clone())
        });
        assert!(survivors.count() > rounds / 3);
    }
}

#[test]
fn damaged_dwarf_leaves_the_symbols_and_a_warning() {
    let junk = "yes | head -c 999 > junk; objcopy --update-section .debug_info=junk spin";
    let (_scratch, program) = spin("", junk);
    let mut symbolizer = open(&program);
    assert!(chains(&mut symbolizer).contains(&"leaf".into()));
    let warning = symbolizer.take_warning().unwrap();
    assert!(warning.contains("/spin") && warning.contains("damaged"), "{warning}");
    assert_eq!(symbolizer.take_warning(), None);
}

#[test]
fn a_file_cut_short_before_or_while_it_is_read_gives_a_warning() {
    let (scratch, program) = spin("", "");
    let mut opened_before = open(&program);
    let addresses = text_addresses(opened_before.binary());
    shell(&scratch, "truncate -s 9000 spin");
    for (symbolizer, cause) in [(&mut opened_before, "changed"), (&mut open(&program), "damaged")] {
        assert_eq!(frames_at(symbolizer, addresses.start), []);
        assert!(symbolizer.take_warning().unwrap().contains(cause));
    }
}
