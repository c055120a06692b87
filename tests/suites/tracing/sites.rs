//! Where probes would go in code that nobody here wrote, and how older kernels place them.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use smolder_bpf::probes::{self, Cookie};
use smolder_symbols::{Binary, DebugSearch, Destination, Symbolizer};
use smolder_tests::*;

fn symbolizer(path: &Path) -> Symbolizer {
    let binary = Arc::new(Binary::open_path(path).unwrap());
    Symbolizer::new(binary, path, Vec::new(), &DebugSearch::default())
}

#[test]
fn every_site_in_the_systems_libraries_is_where_objdump_has_an_instruction() {
    for library in ["libc.so.6", "libstdc++.so.6"] {
        let path = Command::new("g++").arg(format!("-print-file-name={library}")).succeed().stdout;
        let path = Path::new(path.trim());
        let listing =
            Command::new("objdump").args(["-d", "--no-show-raw-insn"]).arg(path).succeed();
        let instructions = listing.stdout.lines().filter_map(|line| {
            let (address, text) = line.trim_start().split_once(":\t")?;
            Some((u64::from_str_radix(address, 16).ok()?, text))
        });
        let instructions: HashMap<u64, &str> = instructions.collect();

        let mut symbolizer = symbolizer(path);
        let mut functions = symbolizer.functions("");
        functions.dedup_by_key(|function| function.start);
        let mut refused = Vec::new();
        for function in &functions {
            let name = &function.name;
            let sites = match symbolizer.probe_sites(function.start) {
                Ok(sites) => sites,
                Err(cause) => {
                    refused.push(format!("{name}: {cause}"));
                    continue;
                }
            };
            assert!(instructions.contains_key(&sites.entry.0), "{name}");
            for exit in sites.exits {
                let text = instructions.get(&exit.address.0).copied().unwrap_or_default();
                let expected = match exit.destination {
                    Destination::Caller => "ret",
                    Destination::CalledPart(_) => "call",
                    _ => "j",
                };
                assert!(text.contains(expected), "{name}: {exit:x?} is `{text}`");
            }
        }
        println!("{library}: of {} functions, these are refused: {refused:#?}", functions.len());
        assert!(functions.len() > 1000 && refused.len() * 25 < functions.len());
    }
}

#[test]
fn probes_that_are_placed_one_by_one_see_every_thread() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let path = scratch.compile(crate::SHAPES, &crate::OPTIMISED);
    let mut symbolizer = symbolizer(&path);
    let leaf = symbolizer.functions("leaf").into_iter().find(|it| it.name == "leaf").unwrap();
    let entry = symbolizer.probe_sites(leaf.start).unwrap().entry;
    let offset = symbolizer.binary().file_offset(entry).unwrap().0;
    let cookie = Cookie { tag: 7, copies_stack: true, ..Cookie::default() };

    let script = "until [ -e go ]; do sleep 0.02; done; exec ./shapes everything";
    let target = scratch.command("sh").args(["-c", script]).start();
    let pid = target.pid() as i32;
    let (program, mut hits) = probes::load_without_multi_links().unwrap();
    let _links =
        program.attach(&File::open(path).unwrap(), &[(offset, cookie)], Some(pid)).unwrap();
    fs::write(scratch.join("go"), "").unwrap();
    target.finish().assert_success();

    let mut hits = hits.take_before(u64::MAX);
    hits.retain(|hit| hit.pid == pid);
    assert_eq!(hits.len(), 2001);
    assert!(hits.iter().all(|hit| hit.cookie == cookie && !hit.stack.is_empty()));
}
