//! Bounds on input and output, each far above real use. Past one, a file is refused.
//!
//! Compression, shared stacks and shared names each let a few bytes stand for many, and they
//! multiply. So a file has one [`Budget`], from its size on disk, which holds for all of them.

use std::sync::LazyLock;

use smolder_model::*;

use crate::Error;

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// Of what is copied to a temporary file: a pipe, or a compressed file once it is unpacked.
pub const SPOOLED_BYTES: u64 = 64 * GIB;
pub const LINE_BYTES: u64 = 16 * MIB;
/// Inlined functions included.
pub const STACK_DEPTH: usize = 16_384;
/// The recorder's stacks are bounded before their inlined functions are known.
pub const OWN_STACK_DEPTH: usize = 16 * STACK_DEPTH;
/// A kernel has about 2,500 tracepoints.
pub const EVENTS: usize = 4096;
/// How many times its size a file may become, beyond what any file may.
pub const EXPANSION_RATIO: u64 = 1000;
pub const FREE_UNPACKED_BYTES: u64 = 16 * MIB;
pub const FREE_PROFILE_BYTES: u64 = 64 * MIB;
pub const FREE_OUTPUT_BYTES: u64 = 256 * MIB;
/// Of the dictionary that an xz stream may ask for. `xz -9` uses 64 MiB.
pub const DICTIONARY_BYTES: u64 = 512 * MIB;

/// What analysis needs for one frame of the call tree.
const BYTES_PER_FRAME: u64 = 8;

/// What one file may cost.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    /// As it was given, before any decompression.
    pub file_bytes: u64,
}

impl Budget {
    /// For every layer of compression, also those inside a format.
    pub fn check_unpacked(self, bytes: u64) -> Result<(), Error> {
        if bytes > FREE_UNPACKED_BYTES && bytes / EXPANSION_RATIO > self.file_bytes {
            return Err(Error::ExpandsTooFar);
        }
        Ok(())
    }

    /// For calling with the number of each record: it looks only now and then.
    #[inline]
    pub fn check_memory(self, record: u64, builder: &Builder) -> Result<(), Error> {
        let profile = builder.definitions();
        // Counters and events make the size slower to add up.
        let interval = (profile.counters.len() + profile.events.len()).max(16).next_power_of_two();
        if record & (interval as u64 - 1) != 0 {
            return Ok(());
        }
        let bytes = builder.byte_size() as u64;
        self.check_content(N_("its tables"), bytes)?;
        check_fits(N_("the profile"), bytes)
    }

    /// What a finished profile comes to once its inlined frames and its names are spelled out.
    pub fn check_profile(self, profile: &Snapshot, is_own: bool) -> Result<(), Error> {
        if profile.events.len() > EVENTS {
            return Err(Error::TooManyEvents);
        }
        self.check_content(N_("its names"), referenced_text(profile))?;

        // Importers have checked the depth without inlined frames, which saves a pass here.
        if !is_own && profile.locations.ids().all(|id| profile.frames(id).len() == 1) {
            return Ok(());
        }
        // A large file's stacks are not read yet, and need not be if even the worst of them fit.
        let most_frames = profile.locations.ids().map(|id| profile.frames(id).len()).max();
        let at_worst = profile.stacks.count() as u64 * most_frames.unwrap_or(0) as u64;
        if profile.stacks.are_deferred()
            && self.check_content("", at_worst.saturating_mul(BYTES_PER_FRAME)).is_ok()
        {
            return Ok(());
        }
        let max_depth = if is_own { OWN_STACK_DEPTH } else { STACK_DEPTH };
        let depths = stack_depths(profile);
        if depths.iter().any(|&depth| depth as usize > max_depth) {
            return Err(Error::TooDeep { limit: max_depth });
        }
        let frames = profile
            .stacks
            .pages()
            .starting_at(1)
            .map(|(_, it)| profile.frames(it.location).len() as u64);
        self.check_content(N_("its inlined frames"), frames.sum::<u64>() * BYTES_PER_FRAME)
    }

    fn check_content(self, what: &'static str, bytes: u64) -> Result<(), Error> {
        if bytes.saturating_sub(FREE_PROFILE_BYTES) / EXPANSION_RATIO > self.file_bytes {
            return Err(Error::DescribesTooMuch { what });
        }
        Ok(())
    }
}

/// The frames of each stack, inlined functions included.
pub fn stack_depths(profile: &Snapshot) -> Vec<u32> {
    let mut depths = vec![0u32; profile.stacks.count()];
    for (id, stack) in profile.stacks.pages().starting_at(1) {
        let frames = profile.frames(stack.location).len() as u32;
        depths[id.index()] = depths[stack.parent.index()].saturating_add(frames);
    }
    depths
}

/// The bytes of text in all rows, where many can refer to one long string.
fn referenced_text(profile: &Snapshot) -> u64 {
    let mut bytes = 0;
    let mut add = |ids: &[StringId]| {
        bytes += ids.iter().map(|&id| profile.strings[id].len() as u64).sum::<u64>();
    };
    for library in profile.libraries.iter() {
        add(&[
            library.name,
            library.path,
            library.build_id,
            library.advice.unwrap_or_default().text,
        ]);
    }
    for function in profile.functions.iter() {
        let library = function.library.map_or(StringId::EMPTY, |id| profile.libraries[id].name);
        add(&[function.name, library]);
    }
    for frame in profile.locations.ids().flat_map(|id| profile.frames(id)) {
        add(&[frame.file]);
    }
    for process in profile.processes.iter() {
        add(&[process.name, process.command_line, process.cgroup]);
    }
    for thread in profile.threads.iter() {
        add(&[thread.name, profile.processes[thread.process].name]);
    }
    for event in profile.events.iter() {
        add(&[event.name]);
    }
    for counter in profile.counters.iter() {
        add(&[counter.category, counter.name, counter.description, counter.unit]);
    }
    for mark in &profile.tables.marks {
        add(&[mark.group, mark.name, mark.message]);
    }
    for call in &profile.tables.calls {
        add(&[call.name, call.file]);
    }
    for sum in &profile.tables.call_sums {
        add(&[sum.name]);
    }
    for log in &profile.tables.logs {
        add(&[log.domain, log.message]);
    }
    for message in &profile.tables.bus_messages {
        add(&[message.sender, message.destination, message.path, message.interface]);
        add(&[message.member, message.error_name, message.signature, message.body]);
    }
    bytes
}

pub(crate) fn check_size(what: &'static str, size: u64, limit: u64) -> Result<(), Error> {
    if size > limit { Err(Error::TooLarge { what, limit }) } else { Ok(()) }
}

/// For what is held in memory whole.
pub(crate) fn check_fits(what: &'static str, bytes: u64) -> Result<(), Error> {
    static MEMORY: LazyLock<u64> = LazyLock::new(|| {
        let machine = rustix::system::sysinfo();
        (machine.totalram as usize + machine.totalswap as usize) as u64
            * u64::from(machine.mem_unit)
    });
    if bytes > *MEMORY { Err(Error::ExceedsMemory { what, memory: *MEMORY }) } else { Ok(()) }
}

pub(crate) fn check_depth(depth: usize) -> Result<(), Error> {
    if depth > STACK_DEPTH { Err(Error::TooDeep { limit: STACK_DEPTH }) } else { Ok(()) }
}

pub fn describe(bytes: u64) -> String {
    if bytes >= GIB { format!("{} GiB", bytes / GIB) } else { format!("{} MiB", bytes / MIB) }
}
