//! Whether a command runs on GJS, and should have GJS's own profiler turned on.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};

use object::elf::DT_NEEDED;
use object::read::elf::{Dyn, ElfFile64};
use object::{Endianness, ReadCache};
use smolder_protocol::Unwind;

use crate::launch::{Launch, MAX_INTERPRETERS, interpreter_line};
use crate::{SamplerChoice, Settings, sampler};

const LIBRARY_DIRECTORIES: [&str; 4] =
    ["/usr/local/lib", "/usr/lib64", "/usr/lib/x86_64-linux-gnu", "/usr/lib"];

/// GJS's profiler interrupts the program every millisecond and misses compiled functions, so it
/// stays off where the kernel will read the stacks.
pub(crate) fn needs_own_profiler(settings: &Settings, launch: &Launch) -> bool {
    let interpreted = |path: &PathBuf| interpreter(path, launch);
    let chain = std::iter::successors(Some(launch.program().to_owned()), interpreted);
    let chain = Vec::from_iter(chain.take(MAX_INTERPRETERS + 1));
    let Some(gjs) = chain.last().and_then(|program| needed_library(program, "libgjs.")) else {
        return chain.iter().any(|program| program.ends_with("gjs"));
    };
    let own_directories = launch.variable("LD_LIBRARY_PATH").unwrap_or_default();
    let directories = std::env::split_paths(&own_directories);
    let mut directories = directories.chain(LIBRARY_DIRECTORIES.map(PathBuf::from));
    let engine = directories.find_map(|it| needed_library(&it.join(&gjs), "libmozjs-"));
    !(engine.is_some_and(|name| smolder_unwind::reads_spidermonkey(&name))
        && expects_walk(settings))
}

fn interpreter(script: &Path, launch: &Launch) -> Option<PathBuf> {
    let line = interpreter_line(script)?;
    let (first, arguments) = line.split_first()?;
    if !Path::new(first).ends_with("env") {
        return Some(first.into());
    }
    let is_name = |word: &&OsString| {
        let word = word.as_encoded_bytes();
        !word.starts_with(b"-") && !word.contains(&b'=')
    };
    which::which_in(arguments.iter().find(is_name)?, launch.variable("PATH"), ".").ok()
}

/// The whole name of a library that the binary links to.
fn needed_library(binary: &Path, start: &str) -> Option<String> {
    let data = &ReadCache::new(binary.is_file().then(|| File::open(binary).ok())??);
    let elf = ElfFile64::<Endianness, _>::parse(data).ok()?;
    let endian = elf.endian();
    let (entries, names) = elf.elf_section_table().dynamic(endian, data).ok()??;
    let names = elf.elf_section_table().strings(endian, data, names).ok()?;
    let needed = entries.iter().filter(|entry| entry.d_tag(endian) == DT_NEEDED);
    let mut needed = needed.filter_map(|entry| entry.string(endian, names).ok());
    let name = needed.find(|name| name.starts_with(start.as_bytes()))?;
    Some(String::from_utf8_lossy(name).into())
}

/// The command is prepared before a sampler is chosen, so this is a forecast.
fn expects_walk(settings: &Settings) -> bool {
    let is_root = rustix::process::geteuid().is_root();
    let is_privileged = match settings.sampler {
        SamplerChoice::Daemon | SamplerChoice::Helper => true,
        SamplerChoice::Auto => is_root || sampler::installed().daemon,
        SamplerChoice::Embedded => is_root,
        SamplerChoice::Timer | SamplerChoice::None => false,
    };
    is_privileged && settings.unwind == Unwind::Auto && cfg!(target_arch = "x86_64")
}
