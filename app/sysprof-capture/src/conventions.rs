//! The numbers and names that readers and writers of captures agree on.

pub const MAGIC: [u8; 4] = [0x5e, 0x97, 0xca, 0xfd];
pub const HEADER_BYTES: u64 = 256;

pub const SCHEDULER_GROUP: &str = "Scheduler";

/// The event that holds the samples that programs take of themselves, such as GJS's.
pub const SCRIPT_EVENT: &str = "script";

/// The format has one time for a message, so a mark of this group and name goes before one that
/// has only bounds, and spans them.
pub const BUS_BOUNDS: (&str, &str) = ("D-Bus", "Message sent within");

/// The category and name of a counter that is a running total.
pub const LOST_SAMPLES: (&str, &str) = ("Sampler", "Lost Samples");

/// The kernel cuts the names of tasks to this length.
pub const MAX_COMM_BYTES: usize = 15;

pub const KERNEL_MARKER: i64 = -128;

/// The kernel's markers are small negative numbers.
#[inline]
pub fn is_context_marker(word: u64) -> bool {
    (-4095..0).contains(&(word as i64))
}

/// Names that a program gives itself get addresses that count up from here.
pub const JITMAP_BASE: u64 = 0xe000_0000_0000_0000;

#[inline]
pub fn is_in_jitmap(address: u64) -> bool {
    address >> 32 == JITMAP_BASE >> 32
}

pub fn program_name(command_line: &str) -> &str {
    let program = command_line.split_whitespace().next().unwrap_or_default();
    // Kernel threads have names such as `kworker/0:1`.
    if program.starts_with(['/', '.']) {
        program.rsplit('/').next().unwrap_or(program)
    } else {
        program
    }
}
