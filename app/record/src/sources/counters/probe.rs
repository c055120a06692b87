//! What all kinds of counter share: files that are read again and again, and their readings.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use smolder_model::{NANOS_PER_SECOND, Nanos};

pub trait Probe: Send {
    /// Adds what the machine shows at `time`. What cannot be read just now is left out.
    fn read(&mut self, time: Nanos, readings: &mut Vec<Reading>);
}

pub struct Quantity {
    pub category: &'static str,
    pub unit: &'static str,
    pub description: &'static str,
}

pub struct Reading {
    pub quantity: &'static Quantity,
    pub name: String,
    pub value: f64,
    /// The counter is not worth showing until it has left zero.
    pub optional: bool,
}

impl Quantity {
    pub fn reading(&'static self, name: impl Into<String>, value: f64) -> Reading {
        Reading { quantity: self, name: name.into(), value, optional: false }
    }

    pub fn optional_reading(&'static self, name: impl Into<String>, value: f64) -> Reading {
        Reading { optional: true, ..self.reading(name, value) }
    }
}

/// A file of the kernel's that stays open, since finding it costs more than reading it.
pub struct LiveFile {
    file: File,
    buffer: Vec<u8>,
}

impl LiveFile {
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        Ok(Self { file: File::open(path)?, buffer: vec![0; 256] })
    }

    pub fn text(&mut self) -> Option<&str> {
        str::from_utf8(self.bytes()?).ok()
    }

    pub fn bytes(&mut self) -> Option<&[u8]> {
        let mut filled = 0;
        loop {
            if filled == self.buffer.len() {
                self.buffer.resize(filled * 2, 0);
            }
            match self.file.read_at(&mut self.buffer[filled..], filled as u64).ok()? {
                0 => return Some(&self.buffer[..filled]),
                count => filled += count,
            }
        }
    }

    pub fn number(&mut self) -> Option<f64> {
        self.text()?.trim().parse().ok().filter(|number: &f64| number.is_finite())
    }
}

/// Turns totals that only grow into amounts a second.
#[derive(Default)]
pub struct Rates {
    last: FxHashMap<String, (Nanos, u64)>,
}

impl Rates {
    /// `None` the first time, and when the total went back because its device was replaced.
    pub fn per_second(&mut self, name: &str, time: Nanos, total: u64) -> Option<f64> {
        let (then, before) = self.last.insert(name.into(), (time, total))?;
        let amount = total.checked_sub(before).filter(|_| time > then)?;
        Some(amount as f64 * NANOS_PER_SECOND as f64 / (time - then) as f64)
    }
}

/// A directory's entries with their paths, by name; none if it is absent.
pub fn entries(directory: &Path) -> Vec<(String, PathBuf)> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    let mut entries: Vec<_> =
        entries.map(|entry| (entry.file_name().to_string_lossy().into(), entry.path())).collect();
    entries.sort();
    entries
}

/// The first `N` words of `text` as numbers, with 0 for those that it lacks.
pub fn numbers<const N: usize>(text: &str) -> [u64; N] {
    let mut words = text.split_ascii_whitespace();
    std::array::from_fn(|_| words.next().and_then(|word| word.parse().ok()).unwrap_or(0))
}
