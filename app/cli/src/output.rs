//! Writing a command's result, without harm to the files that it reads or to an older result.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use rustix::fs::{FileType, Stat};
use smolder_store::Access;

use crate::terminal;

/// A file, or standard output.
pub struct Output<'a> {
    path: Option<&'a Path>,
}

impl<'a> Output<'a> {
    /// Refuses a place that the command may read from. `-` is standard output as the `path`, and
    /// standard input among the `recordings`.
    pub fn new(
        path: Option<&'a Path>,
        recordings: &[&Path],
        binary: Option<&Path>,
    ) -> anyhow::Result<Self> {
        let path = path.filter(|path| *path != Path::new("-"));
        let file = path.map_or_else(|| FileId::of_open(io::stdout()), FileId::at);
        let cause = if file.is_none() {
            return Ok(Self { path });
        } else if recordings.iter().any(|it| FileId::of_recording(it) == file) {
            "the recording itself"
        } else if binary.and_then(FileId::at) == file || path.is_some_and(is_elf) {
            "a program or a debug file"
        } else {
            return Ok(Self { path });
        };
        let name = path.map_or(PathBuf::from("standard output"), Path::to_owned);
        bail!("{} is {cause}; choose another name for the output", name.display())
    }

    pub fn is_terminal(&self) -> bool {
        self.path.is_none() && terminal::width().is_some()
    }

    pub fn write(
        &self,
        content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        let Some(path) = self.path else {
            let mut out = terminal::stdout();
            return content(&mut out).and_then(|()| out.flush()).context("cannot write the output");
        };
        replace(path, Access::Usual, content)
    }
}

/// The format whose ending a file's name has, in any case.
pub fn format_by_name<F: Copy>(path: &Path, endings: &[(&str, F)]) -> Option<F> {
    let name = path.to_string_lossy().to_lowercase();
    endings.iter().find(|(ending, _)| name.ends_with(ending)).map(|&(_, format)| format)
}

pub fn replace(
    path: &Path,
    access: Access,
    content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> anyhow::Result<()> {
    let replaced = smolder_store::replace(path, access, content);
    replaced.map(drop).with_context(|| format!("cannot write {}", path.display()))
}

/// A regular file, whichever name, link or descriptor leads to it.
#[derive(Clone, Copy, PartialEq)]
pub struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    pub fn at(path: &Path) -> Option<Self> {
        Self::new(rustix::fs::stat(path).ok()?)
    }

    fn of_open(file: impl AsFd) -> Option<Self> {
        Self::new(rustix::fs::fstat(file).ok()?)
    }

    fn of_recording(path: &Path) -> Option<Self> {
        if path == Path::new("-") {
            return Self::of_open(io::stdin());
        }
        Self::at(&smolder_import::recording_file(path))
    }

    fn new(status: Stat) -> Option<Self> {
        let is_file = FileType::from_raw_mode(status.st_mode).is_file();
        is_file.then_some(Self { device: status.st_dev, inode: status.st_ino })
    }
}

/// A recording can lead to any binary or debug file on the machine, by its path or its build id.
fn is_elf(path: &Path) -> bool {
    let mut magic = [0; 4];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut magic));
    read.is_ok() && magic == *b"\x7fELF"
}
