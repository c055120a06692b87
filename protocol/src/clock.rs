//! The stream's clock: `CLOCK_MONOTONIC` outside any time namespace, which perf events use.

use std::sync::LazyLock;

use rustix::time::{ClockId, clock_gettime};

use crate::Nanos;

const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// The present time on the stream's clock.
pub fn now() -> Nanos {
    let time = clock_gettime(ClockId::Monotonic);
    (time.tv_sec * NANOS_PER_SECOND + time.tv_nsec - own_clock_offset()) as Nanos
}

/// How far this process's `CLOCK_MONOTONIC` is ahead of the stream's clock, in nanoseconds.
pub fn own_clock_offset() -> i64 {
    static OFFSET: LazyLock<i64> = LazyLock::new(|| read_offset("self").unwrap_or(0));
    *OFFSET
}

/// The same for another process; `None` if it is gone.
pub fn clock_offset(pid: i32) -> Option<i64> {
    // The offsets are those of its future children, which differ between `unshare` and `exec`.
    let namespace = |name: &str| std::fs::read_link(format!("/proc/{pid}/ns/{name}")).ok();
    let offset = read_offset(&pid.to_string())?;
    (namespace("time") == namespace("time_for_children")).then_some(offset)
}

fn read_offset(process: &str) -> Option<i64> {
    parse_offset(&std::fs::read_to_string(format!("/proc/{process}/timens_offsets")).ok()?)
}

fn parse_offset(text: &str) -> Option<i64> {
    let mut fields =
        text.lines().find_map(|line| line.strip_prefix("monotonic"))?.split_whitespace();
    let seconds: i64 = fields.next()?.parse().ok()?;
    seconds.checked_mul(NANOS_PER_SECOND)?.checked_add(fields.next()?.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nanoseconds_add_to_negative_seconds() {
        let text = "monotonic         -10 250000000\nboottime            7         0\n";
        assert_eq!(parse_offset(text), Some(-9_750_000_000));
    }
}
