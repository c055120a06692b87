//! The targets for what profiled programs supply: binaries and JIT listings.

use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use smolder_symbols::{
    Binary, DebugSearch, ElfAddress, FrameKind, JitSymbols, Symbolizer, disassemble,
};

use super::made::Bytes;

const LIBRARY: &str = "extern int sink(int);
static inline int inner(int n) { return sink(n) + 1; }
int outer(int n) { return inner(n) * inner(n + 1); }";

pub fn name_and_unwind(bytes: &[u8]) {
    let Ok(binary) = Binary::from_bytes(bytes.to_vec()).map(Arc::new) else { return };
    binary.walk_table(None);
    let search = DebugSearch::default();
    let mut symbolizer = Symbolizer::new(binary.clone(), Path::new("/mill"), Vec::new(), &search);
    for section in [".plt", ".text"].into_iter().filter_map(|name| binary.section(name)) {
        for offset in (0..section.size.min(64)).step_by(5) {
            let address = ElfAddress(section.address.0.wrapping_add(offset));
            symbolizer.lookup(address, &mut Vec::new());
            for kind in [FrameKind::Interrupted, FrameKind::Calling] {
                binary.unwind_rule(address, kind, || None);
            }
            binary.follows_call(address);
            binary.frame_depth(address);
        }
        symbolizer.function_range(section.address).map(|range| disassemble(&binary, range));
    }
}

pub fn elf_seeds() -> Vec<Vec<u8>> {
    let small = "-O2 -shared -fPIC -nostdlib -Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=64";
    let build = |flags: &&str| {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("mill.c"), LIBRARY).unwrap();
        let words = [small, flags, "mill.c"].into_iter().flat_map(str::split_whitespace);
        assert!(Command::new("gcc").args(words).current_dir(&folder).status().unwrap().success());
        std::fs::read(folder.path().join("a.out")).unwrap()
    };
    ["-g", "-gdwarf-4 -gz", "-g -fno-asynchronous-unwind-tables", "-s"].iter().map(build).collect()
}

pub fn name_generated_code(bytes: &[u8]) {
    let (mut file, mut symbols) = (tempfile::tempfile().unwrap(), JitSymbols::default());
    let (early, late) = bytes.split_at(bytes.len() / 2);
    file.write_all(early).unwrap();
    symbols.add_file(file.try_clone().unwrap());
    file.write_all(late).unwrap();
    symbols.refresh();
    for address in [0, 0x1010, 0x5010, u64::MAX] {
        symbols.lookup(address, 15);
    }
}

pub fn jit_seeds() -> Vec<Vec<u8>> {
    let record = |kind, words: &[u64], text: &str| {
        let body = Bytes::new(false).ints(8, words).text(text).data;
        Bytes::new(false).ints(4, &[kind, 16 + body.len() as u64]).ints(8, &[10]).raw(body).data
    };
    let dump = [
        Bytes::new(false).ints(4, &[0x4a69_5444, 1, 40, 62, 0, 7]).ints(8, &[0, 0]).data,
        record(2, &[0x1000, 1, 0x1008, 7], "mill.js"),
        record(0, &[0, 0x1000, 0x1000, 0x40, 1], "grind"),
        record(1, &[0, 0x5000, 0x1000, 0x5000, 0x40, 1], ""),
    ];
    vec![dump.concat(), "1000 40 grind\n0x5000 0x40 JS:*sift mill.js:7\n".into()]
}
