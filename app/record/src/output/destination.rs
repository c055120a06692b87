//! Opens the file, the memory or the pipe that a recording goes to.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, IsTerminal, Seek, Write};
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{FileExt, FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::fs::{MemfdFlags, memfd_create};
use smolder_model::{N_, Sentence};
use smolder_store::{Access, Writer};

use crate::error::Error;
use crate::sampler;
use crate::settings::Output;

/// Recordings say what every process on the machine was doing.
const PRIVATE: u32 = 0o600;
const READER_POLL: Duration = Duration::from_millis(20);
const COPY_BYTES: u64 = 1 << 20;

pub(super) enum Place {
    /// A regular file.
    Path(PathBuf),
    Memory,
    /// A pipe or a device, which can neither be read back nor written anew.
    Stream,
}

pub(crate) struct Destination {
    /// At its start. A regular file holds a header and nothing else, so it opens already.
    pub(super) file: File,
    pub(super) place: Place,
}

impl Destination {
    pub fn into_file(self) -> File {
        self.file
    }
}

/// An output that is known to be writable. Until it is [`claim`](Self::claim)ed, an existing file
/// is untouched, and dropping it removes a new one.
pub(crate) struct Reserved {
    destination: Destination,
    created: Created,
}

/// The path of a file that is removed again.
struct Created(Option<PathBuf>);

impl Drop for Created {
    fn drop(&mut self) {
        if let Some(path) = &self.0 {
            let _ = std::fs::remove_file(path);
        }
    }
}

impl Reserved {
    pub fn new(output: &Output, cancel: &AtomicBool) -> Result<Self, Error> {
        match output {
            Output::Memory => Ok(Self::existing(memory_file()?, Place::Memory)),
            Output::Stdout => Self::stream(io::stdout().as_fd().try_clone_to_owned()?.into()),
            Output::File { path, overwrite } => Self::at(path, *overwrite, cancel),
        }
    }

    fn at(path: &Path, overwrite: bool, cancel: &AtomicBool) -> Result<Self, Error> {
        let failed = |cause| Error::Output { path: path.into(), cause };
        let mut options = OpenOptions::new();
        options.write(true).mode(PRIVATE);
        match options.clone().read(true).create_new(true).open(path) {
            Ok(file) => {
                let created = Created(Some(path.into()));
                write_header(&mut &file).map_err(failed)?;
                let destination = Destination { file, place: Place::Path(path.into()) };
                Ok(Self { destination, created })
            }
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(failed(error)),
            Err(_) if !path.is_file() => match open_stream(path, cancel).map_err(failed)? {
                Some(file) => Self::stream(file),
                None => Err(sampler::Error::Cancelled.into()),
            },
            Err(_) if overwrite => {
                let file = options.open(path).map_err(failed)?;
                Ok(Self::existing(file, Place::Path(path.into())))
            }
            Err(_) => Err(Error::Exists(path.into())),
        }
    }

    fn stream(file: File) -> Result<Self, Error> {
        if file.is_terminal() {
            return Err(Error::settings(Sentence::new(N_(
                "A recording cannot be written to a terminal. Send it to a pipe or a file.",
            ))));
        }
        Ok(Self::existing(file, Place::Stream))
    }

    fn existing(file: File, place: Place) -> Self {
        Self { destination: Destination { file, place }, created: Created(None) }
    }

    /// Puts an empty recording in the place of an existing file.
    pub fn claim(self) -> Result<Destination, Error> {
        let Self { mut destination, mut created } = self;
        if let Place::Path(path) = &destination.place {
            let failed = |cause| Error::Output { path: path.clone(), cause };
            if created.0.is_none() {
                let replaced = smolder_store::replace(path, Access::Private, write_header);
                destination.file = replaced.map_err(failed)?;
            }
            destination.file.rewind().map_err(failed)?;
        }
        created.0 = None;
        Ok(destination)
    }
}

fn write_header(output: &mut dyn Write) -> io::Result<()> {
    Writer::new(output).flush()
}

/// Waits for the reader of a named pipe, and gives `None` if that is cancelled.
fn open_stream(path: &Path, cancel: &AtomicBool) -> io::Result<Option<File>> {
    let is_pipe = path.metadata()?.file_type().is_fifo();
    while !cancel.load(Ordering::Relaxed) {
        match OpenOptions::new().write(true).custom_flags(libc::O_NONBLOCK).open(path) {
            Err(error) if is_pipe && error.raw_os_error() == Some(libc::ENXIO) => {
                std::thread::sleep(READER_POLL);
            }
            opened => return opened.map(Some),
        }
    }
    Ok(None)
}

pub(super) fn memory_file() -> io::Result<File> {
    Ok(memfd_create("smolder-recording", MemfdFlags::CLOEXEC)?.into())
}

/// The same regular file, even if `file` is only open for writing. Read it by offset.
pub(super) fn readable(file: &File) -> io::Result<File> {
    File::open(format!("/proc/self/fd/{}", file.as_raw_fd())).or_else(|_| file.try_clone())
}

/// A regular file that has been written, for its reader.
pub(super) fn rewound(file: File) -> File {
    let mut file = readable(&file).unwrap_or(file);
    let _ = file.rewind();
    file
}

/// Copies a part of `from` without moving its offset.
pub(crate) fn copy(from: &File, part: Range<u64>, to: &mut dyn Write) -> io::Result<()> {
    let mut buffer = Vec::new();
    for offset in part.clone().step_by(COPY_BYTES as usize) {
        buffer.resize(COPY_BYTES.min(part.end - offset) as usize, 0);
        from.read_exact_at(&mut buffer, offset)?;
        to.write_all(&buffer)?;
    }
    Ok(())
}
