//! gprof's `gmon.out`: a histogram of the program counter, and how often each call was made.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smolder_bytes::Cursor;
use smolder_bytes::Endian;
use smolder_model::*;
use smolder_symbols::{Binary, DebugSearch, ElfAddress, Symbolizer, build_id_to_hex};

use crate::limits::Budget;
use crate::{Error, OpenOptions};

const MAGIC: &[u8] = b"gmon";
const HEADER_BYTES: usize = 20;
const HISTOGRAM: u8 = 0;
const CALL_ARC: u8 = 1;
const BLOCK_COUNTS: u8 = 2;
/// A bin that spans several functions is shared out in steps of this size, as gprof does it.
const STEP_BYTES: u64 = 2;
/// A wider bin is shared out at this many points.
const MAX_STEPS: u64 = 32;
/// The padding after a function counts towards it.
const MAX_PADDING_BYTES: u64 = 16;

pub(crate) fn is_gmon(head: &[u8]) -> bool {
    matches!(head.strip_prefix(MAGIC), Some([1, 0, 0, 0, ..] | [0, 0, 0, 1, ..]))
}

pub(crate) fn read(
    bytes: &[u8],
    options: &OpenOptions,
    budget: Budget,
    builder: &mut Builder,
) -> Result<(), Error> {
    let path = options.binary.as_deref().ok_or(Error::NeedsBinary)?;
    let bad_binary = |cause: String| Error::BadBinary { path: path.to_owned(), cause };
    let binary = Binary::open_path(path).map_err(|error| bad_binary(error.to_string()))?;
    let endian = if bytes.get(MAGIC.len()) == Some(&1) { Endian::Little } else { Endian::Big };
    let records = bytes.get(HEADER_BYTES..);
    let records =
        records.ok_or_else(|| Error::damaged("gmon.out", N_("it ends inside its header")))?;

    builder.set_sampler(Sampler::Gprof);
    let mut importer = Importer::new(Arc::new(binary), path, options, budget, builder);
    let mut cursor = Cursor::new(records, endian);
    while !cursor.rest.is_empty() {
        let position = bytes.len() - cursor.rest.len();
        if importer.add_record(&mut cursor).is_none() {
            budget.check_memory(0, importer.builder)?;
            importer.builder.warn(Warning::new(WarningKind::Damaged, "The file is truncated or damaged at byte {position}; what comes before was read.").with("position", position));
            break;
        }
    }
    if importer.is_of_other_build {
        return Err(bad_binary("it is not the build that wrote this gmon.out".into()));
    }
    importer.finish();
    Ok(())
}

struct Importer<'a> {
    builder: &'a mut Builder,
    budget: Budget,
    binary: Arc<Binary>,
    symbolizer: Symbolizer,
    name: String,
    library: LibraryId,
    thread: ThreadId,
    event: Option<EventId>,
    locations: FxHashMap<u64, LocationId>,
    calls: FxHashMap<(Option<FunctionId>, FunctionId), u64>,
    is_of_other_build: bool,
}

impl<'a> Importer<'a> {
    fn new(
        binary: Arc<Binary>,
        path: &Path,
        options: &OpenOptions,
        budget: Budget,
        builder: &'a mut Builder,
    ) -> Self {
        let name = builder.string(&path.file_name().unwrap_or_default().to_string_lossy());
        let build_id = builder.string(&build_id_to_hex(binary.build_id().unwrap_or_default()));
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let row = Library { name, build_id, ..Library::default() };
        let row = Library { path: builder.string(&absolute.to_string_lossy()), ..row };
        let search = DebugSearch::with_directories(options.debug_directories.clone());
        let process = builder.add_process(Process { name, ..Process::default() });
        Self {
            symbolizer: Symbolizer::new(binary.clone(), path, vec![], &search),
            name: builder.definitions().strings[name].into(),
            library: builder.add_library(row),
            thread: builder.add_thread(Thread { process, name, ..Thread::default() }),
            builder,
            budget,
            binary,
            event: None,
            locations: FxHashMap::default(),
            calls: FxHashMap::default(),
            is_of_other_build: false,
        }
    }

    fn add_record(&mut self, cursor: &mut Cursor) -> Option<()> {
        let is_64_bit = self.binary.is_64_bit();
        match cursor.u8()? {
            HISTOGRAM => self.add_histogram(cursor),
            CALL_ARC => {
                let from = cursor.word(is_64_bit)?;
                let to = cursor.word(is_64_bit)?;
                let count = u64::from(cursor.u32()?);
                let caller = self.function(from);
                let callee = self.function(to);
                let is_named = !self.builder.definitions().functions[caller].unnamed;
                *self.calls.entry((is_named.then_some(caller), callee)).or_default() += count;
                Some(())
            }
            BLOCK_COUNTS => {
                let blocks = cursor.u32()? as usize;
                cursor.skip(blocks.checked_mul(if is_64_bit { 16 } else { 8 })?).map(drop)
            }
            _ => None,
        }
    }

    fn add_histogram(&mut self, cursor: &mut Cursor) -> Option<()> {
        let is_64_bit = self.binary.is_64_bit();
        let low = cursor.word(is_64_bit)?;
        let high = cursor.word(is_64_bit)?;
        let bins = cursor.u32()?;
        let hertz = cursor.u32()?;
        let period = (cursor.text_field(15)? == "seconds" && hertz > 0)
            .then(|| NANOS_PER_SECOND / Nanos::from(hertz));
        cursor.skip(1)?;
        self.check_build(high);
        let event = *self.event.get_or_insert_with(|| {
            self.builder.add_event("samples", EventKind::Cpu, Unit::Samples, period)
        });
        let steps_per_bin = (high.checked_sub(low)? / STEP_BYTES) as f64 / f64::from(bins);
        let step_of = |bin: u32| low / STEP_BYTES + (steps_per_bin * f64::from(bin)) as u64;
        for bin in 0..bins {
            let count = cursor.u16()?;
            self.budget.check_memory(bin.into(), self.builder).ok()?;
            if count > 0 {
                self.add_bin(event, step_of(bin)..step_of(bin + 1), count);
            }
        }
        Some(())
    }

    /// The C library makes the histogram end where the program's code does.
    fn check_build(&mut self, high: u64) {
        let sections = self.binary.sections().iter().filter(|section| section.address.0 != 0);
        let mut ends = sections.map(|section| section.address.0.saturating_add(section.size));
        if ends.any(|end| (end..end.saturating_add(8)).contains(&high)) {
            return;
        }
        self.is_of_other_build = self.binary.section(".interp").is_some();
        self.builder.warn(Warning::new(
            WarningKind::Inexact,
            "The histogram does not end where the program's code does. \
             If the program has been rebuilt since it ran, the names are wrong.",
        ));
    }

    fn add_bin(&mut self, event: EventId, steps: std::ops::Range<u64>, count: u16) {
        let width = (steps.end - steps.start).max(1);
        let points = width.min(MAX_STEPS);
        let mut shares: Vec<(FunctionId, LocationId, f64)> = Vec::new();
        for point in 0..points {
            let step = steps.start.saturating_add(width / points * point);
            let address = step.saturating_mul(STEP_BYTES) | (STEP_BYTES - 1);
            let function = self.function(address);
            let location = self.location(address);
            match shares.last_mut() {
                Some(last) if last.0 == function => last.2 += 1.0,
                _ => shares.push((function, location, 1.0)),
            }
        }
        for (_, location, share) in shares {
            let stack = self.builder.stack(StackId::EMPTY, location);
            let weight = f64::from(count) * share / points as f64;
            let sample = Sample { time: 0, thread: self.thread, stack, cpu: UNKNOWN_CPU, weight };
            self.builder.add_sample(event, sample);
        }
    }

    fn function(&mut self, address: u64) -> FunctionId {
        let location = self.location(address);
        self.builder.definitions().frames(location)[0].function
    }

    /// Leaves out inlined functions, since the call counts are those of whole functions.
    fn location(&mut self, address: u64) -> LocationId {
        *self.locations.entry(address).or_insert_with(|| {
            let mut found = Vec::new();
            for candidate in (address.saturating_sub(MAX_PADDING_BYTES)..=address).rev() {
                self.symbolizer.lookup(ElfAddress(candidate), &mut found);
                let is_padding = self.symbolizer.function_range(ElfAddress(candidate)).is_none();
                if !is_padding {
                    break;
                }
            }
            let library = Some(self.library);
            let unnamed = found.is_empty();
            let start = self.symbolizer.function_start(ElfAddress(address));
            let (name, identity) = match found.first() {
                Some(frame) => (frame.name.to_string(), frame.identity),
                None => (offset_name(&self.name, start.0), 0),
            };
            let name = self.builder.string(&name);
            let function = Function { name, library, identity, unnamed, kind: CodeKind::User };
            let mut frame = Frame { function: self.builder.function(function), ..Frame::default() };
            if let Some(found) = found.first() {
                frame.file = self.builder.string(found.file.as_deref().unwrap_or_default());
                frame.line = found.line;
            }
            let location = self.builder.add_location(library, address);
            self.builder.name_location(location, &[frame]);
            location
        })
    }

    fn finish(mut self) {
        let mut calls: Vec<_> = self.calls.into_iter().collect();
        calls.sort_unstable();
        for ((caller, callee), count) in calls {
            self.builder.add_call_count(CallCount { caller, callee, count });
        }
        if let Some(text) = self.symbolizer.take_warning() {
            self.builder.warn(Warning::verbatim(WarningKind::DamagedBinary, text));
        }
        self.builder.warn(Warning::new(
            WarningKind::Inexact,
            "gprof records no stacks and no time in shared libraries, \
             so each function's total is its self time.",
        ));
    }
}
