//! A recording keeps the machine's clock, from which that of a time namespace differs.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use rustix::fs::{Mode, OFlags};

static OFFSET: AtomicI64 = AtomicI64::new(0);

/// How far this process's `CLOCK_MONOTONIC` is ahead, in nanoseconds.
#[inline(always)]
pub fn offset() -> i64 {
    OFFSET.load(Relaxed)
}

/// Call this after `exec` and `fork`, when a process enters the namespace that the file describes.
pub fn learn_offset() {
    if let Some(offset) = read_offset() {
        OFFSET.store(offset, Relaxed);
    }
}

fn read_offset() -> Option<i64> {
    let flags = OFlags::RDONLY | OFlags::CLOEXEC;
    let file = rustix::fs::open(c"/proc/self/timens_offsets", flags, Mode::empty()).ok()?;
    let mut text = [0; 64];
    let length = rustix::io::read(file, &mut text).ok()?;
    let line = str::from_utf8(&text[..length]).ok()?.strip_prefix("monotonic")?;
    let mut fields = line.split_ascii_whitespace();
    let seconds: i64 = fields.next()?.parse().ok()?;
    seconds.checked_mul(1_000_000_000)?.checked_add(fields.next()?.parse().ok()?)
}
