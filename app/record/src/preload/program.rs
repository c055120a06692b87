//! Tells from a program's file whether it will load a preloaded library.

use std::ffi::OsStr;
use std::fmt;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Endianness, FileKind, Object, ReadCache};
use rustix::fs::{StatVfsMountFlags, getxattr, statvfs};
use rustix::process::{getgid, getuid};
use smolder_model::{Explain, N_, Sentence};

use crate::launch::{MAX_INTERPRETERS, interpreter_line};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Static,
    Setuid,
    Capabilities,
    OtherArchitecture,
    OtherLibc,
}

/// Why a program will not load the library.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obstacle {
    /// The program, or the interpreter of a script.
    pub path: PathBuf,
    pub cause: Cause,
}

impl Obstacle {
    /// Whether `LD_PRELOAD` does it no harm, and so can be set for the sake of its children.
    pub fn ignores_library(&self) -> bool {
        !matches!(self.cause, Cause::OtherArchitecture | Cause::OtherLibc)
    }
}

impl Explain for Obstacle {
    fn explain(&self) -> Sentence {
        let cause = match self.cause {
            Cause::Static => N_("is statically linked"),
            Cause::Setuid => N_("is setuid or setgid"),
            Cause::Capabilities => N_("has file capabilities"),
            Cause::OtherArchitecture => N_("is built for another architecture"),
            Cause::OtherLibc => N_("does not use glibc"),
        };
        Sentence::new(N_("{path} {cause} and cannot load Smolder's library"))
            .with("path", self.path.display())
            .with_clause("cause", cause)
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.explain().fmt(out)
    }
}

/// `None` too for a file that cannot be read: running it will tell more.
pub fn obstacle(program: &Path) -> Option<Obstacle> {
    let path = executable(program);
    let cause = gains_privilege(&path).or_else(|| wrong_kind(&path))?;
    Some(Obstacle { path, cause })
}

/// The program itself or, for a script, its interpreter.
pub fn executable(program: &Path) -> PathBuf {
    let interpreter = |path: &PathBuf| Some(interpreter_line(path)?.first()?.into());
    let chain = std::iter::successors(Some(program.to_owned()), interpreter);
    chain.take(MAX_INTERPRETERS + 1).last().unwrap_or_default()
}

fn open(path: &Path) -> Option<File> {
    path.is_file().then(|| File::open(path).ok())?
}

/// The loader ignores paths in `LD_PRELOAD` for a program that has more rights than its caller.
fn gains_privilege(path: &Path) -> Option<Cause> {
    let status = path.metadata().ok()?;
    let ignored = statvfs(path).ok()?.f_flag.contains(StatVfsMountFlags::NOSUID)
        || rustix::thread::no_new_privs().unwrap_or(false);
    let sets = |bit: u32, id: u32, ours: u32| status.mode() & bit != 0 && id != ours;
    let has_capabilities = || getxattr(path, "security.capability", &mut [0_u8; 64]).is_ok();
    if ignored {
        None
    } else if sets(libc::S_ISUID, status.uid(), getuid().as_raw())
        || sets(libc::S_ISGID, status.gid(), getgid().as_raw())
    {
        Some(Cause::Setuid)
    } else {
        (!getuid().is_root() && has_capabilities()).then_some(Cause::Capabilities)
    }
}

fn wrong_kind(path: &Path) -> Option<Cause> {
    let data = &ReadCache::new(open(path)?);
    if FileKind::parse(data).ok()? == FileKind::Elf32 {
        return Some(Cause::OtherArchitecture);
    }
    let elf = ElfFile64::<Endianness, _>::parse(data).ok()?;
    let native = match std::env::consts::ARCH {
        "aarch64" => object::Architecture::Aarch64,
        _ => object::Architecture::X86_64,
    };
    let loader = (elf.elf_program_headers().iter())
        .find_map(|header| header.interpreter(elf.endian(), data).ok().flatten());
    let is_glibc =
        |path: &Path| path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"ld-linux"));
    match loader {
        _ if elf.architecture() != native => Some(Cause::OtherArchitecture),
        // The loader itself can be run as a program.
        None => (!is_glibc(path)).then_some(Cause::Static),
        Some(loader) => {
            (!is_glibc(Path::new(OsStr::from_bytes(loader)))).then_some(Cause::OtherLibc)
        }
    }
}
