//! Following and cancelling the writing of a file, whatever its format.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// Shared between the thread that writes and the one that shows it.
#[derive(Default)]
pub struct WriteProgress {
    bytes: AtomicU64,
    cancelled: AtomicBool,
}

impl WriteProgress {
    /// How much has been written. No format knows its size beforehand.
    pub fn bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }

    /// Makes the next write fail.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    pub fn watch<'a>(&'a self, out: &'a mut dyn Write) -> impl Write + 'a {
        WatchedWriter { progress: self, out }
    }
}

struct WatchedWriter<'a> {
    progress: &'a WriteProgress,
    out: &'a mut dyn Write,
}

impl Write for WatchedWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.progress.is_cancelled() {
            return Err(io::Error::other("cancelled"));
        }
        let written = self.out.write(bytes)?;
        self.progress.bytes.fetch_add(written as u64, Relaxed);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
