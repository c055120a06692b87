//! Finds running processes by the names that people know them by.

use std::fs;
use std::path::Path;

use smolder_model::{N_, Sentence};

use crate::Error;

/// The kernel keeps this many bytes of a name.
const KEPT_BYTES: usize = 15;

/// The pids that `words` stand for. Each is a pid, or the name of one or more processes.
pub(crate) fn pids(words: &[String]) -> Result<Vec<i32>, Error> {
    let mut pids = Vec::new();
    for word in words {
        let found = word.parse().map_or_else(|_| named(word), |pid| vec![pid]);
        if found.is_empty() {
            let problem = Sentence::new(N_("No running process is called {name}."));
            return Err(Error::settings(problem.with("name", word)));
        }
        for pid in found {
            if !pids.contains(&pid) {
                pids.push(pid);
            }
        }
    }
    Ok(pids)
}

fn named(name: &str) -> Vec<i32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok());
    let others = pids.filter(|&pid| pid as u32 != std::process::id());
    others.filter(|&pid| !name.is_empty() && is_called(pid, name) && is_running(pid)).collect()
}

/// By its name in the kernel, or by the file name of its program or of an interpreter's script.
fn is_called(pid: i32, name: &str) -> bool {
    let short = fs::read(format!("/proc/{pid}/comm")).unwrap_or_default();
    let short = short.strip_suffix(b"\n").unwrap_or(&short);
    if short == name.as_bytes() {
        return true;
    }
    let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let line = String::from_utf8_lossy(&line);
    let is_named = |word: &str| Path::new(word).file_name().is_some_and(|file| file == name);
    // A script that was run by its own path gives the kernel the start of its name.
    let words = if short.len() == KEPT_BYTES && name.as_bytes().starts_with(short) { 3 } else { 1 };
    line.split('\0').take(words).any(is_named)
}

/// One that has ended but was not waited for is still listed.
pub(crate) fn is_running(pid: i32) -> bool {
    let line = fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
    let after_name = line.rsplit(|&byte| byte == b')').next().unwrap_or_default();
    let has_threads = || fs::read_dir(format!("/proc/{pid}/task")).is_ok_and(|it| it.count() > 1);
    !line.is_empty() && (!after_name.starts_with(b" Z") || has_threads())
}
