//! The binaries in which functions are sought: those that a command will load, or that running
//! processes have mapped.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use smolder_protocol::{self as protocol, FileId, FileRole};
use smolder_symbols::{Binary, DebugSearch, Symbolizer};

use crate::launch::Launch;
use crate::preload::executable;

/// Where files are that any program may start to use at any time.
const SYSTEM_DIRECTORIES: [&str; 8] =
    ["/usr", "/lib", "/lib64", "/bin", "/sbin", "/nix", "/gnu", "/snap"];
/// Of a command's words, this many are looked at.
const MAX_WORDS: usize = 64;

pub struct Code {
    pub path: PathBuf,
    pub symbolizer: Symbolizer,
}

impl Code {
    fn new(path: PathBuf, binary: Binary, debug_files: Vec<Binary>, search: &DebugSearch) -> Self {
        Self { symbolizer: Symbolizer::new(Arc::new(binary), &path, debug_files, search), path }
    }

    pub fn open(path: &Path, search: &DebugSearch) -> Result<Self, smolder_symbols::Error> {
        let path = path.canonicalize()?;
        Ok(Self::new(path.clone(), Binary::open_path(&path)?, Vec::new(), search))
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into()
    }

    /// The C library can be run too.
    pub fn is_program(&self) -> bool {
        !self.name().contains(".so")
    }

    /// It has its own copies of some functions of the C library.
    pub fn is_loader(&self) -> bool {
        self.name().starts_with("ld-linux")
    }

    pub fn is_of_system(&self) -> bool {
        is_of_system(&self.path)
    }
}

fn is_of_system(path: &Path) -> bool {
    SYSTEM_DIRECTORIES.iter().any(|directory| path.starts_with(directory))
}

/// The program, any others that its arguments name, as those of `env` or `sh -c` do, and the
/// libraries of them all.
pub fn of_command(launch: &Launch, search: &DebugSearch) -> Vec<Code> {
    let arguments = launch.arguments().iter().skip(1).map(|it| it.as_bytes());
    let is_separator = |byte: &u8| byte.is_ascii_whitespace() || b";&|()'\"".contains(byte);
    let words = arguments
        .flat_map(|argument| std::iter::once(argument).chain(argument.split(is_separator)));
    let named = words.take(MAX_WORDS).filter_map(|word| launch.find(OsStr::from_bytes(word)));
    let programs = std::iter::once(launch.program().to_owned()).chain(named);

    let mut found: Vec<Code> = Vec::new();
    let add = |found: &mut Vec<Code>, path: &Path| {
        let code = Code::open(path, search).ok();
        found.extend(code.filter(|code| found.iter().all(|known| known.path != code.path)));
    };
    for program in programs {
        add(&mut found, &executable(&program));
    }
    let libraries = Vec::from_iter(found.iter().filter_map(|program| libraries(program, launch)));
    for library in libraries.concat() {
        add(&mut found, &library);
    }
    found
}

/// Asks the system's loader, which runs none of the program's code for that.
fn libraries(program: &Code, launch: &Launch) -> Option<Vec<PathBuf>> {
    let binary = program.symbolizer.binary();
    let loader = binary.read_section(binary.section(".interp")?).ok()?;
    let loader = Path::new(OsStr::from_bytes(loader.split(|&byte| byte == 0).next()?));
    let is_loader = loader.file_name()?.as_bytes().starts_with(b"ld-");
    if !is_loader || !is_of_system(&loader.canonicalize().ok()?) {
        return None;
    }
    let mut command = launch.beside(loader);
    let listing = command.arg("--list").arg(&program.path).stdin(Stdio::null()).output().ok()?;
    let path = |line: &str| {
        let (library, _) = line.trim().rsplit_once(" (0x")?;
        let path = library.rsplit(" => ").next().filter(|path| path.contains('/'))?;
        Some(launch.directory().join(path))
    };
    Some(String::from_utf8_lossy(&listing.stdout).lines().filter_map(path).collect())
}

/// The very files that the stream has passed. Another copy of a binary would not do for probes.
#[derive(Default)]
pub struct MappedFiles(BTreeMap<FileId, (PathBuf, File, Vec<File>)>);

impl MappedFiles {
    pub fn note(&mut self, about: &protocol::File, file: &File) {
        let Ok(file) = file.try_clone() else { return };
        match about.role {
            FileRole::Binary if about.path.starts_with(b"/") => {
                let path = about.path.strip_suffix(b" (deleted)").unwrap_or(about.path);
                self.0.insert(about.id, (OsStr::from_bytes(path).into(), file, Vec::new()));
            }
            FileRole::Debug | FileRole::DebugAlt => {
                if let Some((_, _, debug_files)) = self.0.get_mut(&about.id) {
                    debug_files.push(file);
                }
            }
            _ => {}
        }
    }

    pub fn open(self, search: &DebugSearch) -> Vec<Code> {
        let open = |(path, file, debug_files): (PathBuf, File, Vec<File>)| {
            let debug_files = debug_files.into_iter().filter_map(|file| Binary::open(file).ok());
            Some(Code::new(path, Binary::open(file).ok()?, debug_files.collect(), search))
        };
        self.0.into_values().filter_map(open).collect()
    }
}
