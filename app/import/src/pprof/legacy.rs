//! The profiles that came before `profile.proto`: stacks of addresses, then the process's maps.
//!
//! gperftools writes CPU profiles in binary. Heap, contention and goroutine profiles are text.

use rustc_hash::FxHashMap;
use smolder_bytes::Cursor;
use smolder_bytes::Endian;
use smolder_maps::MapsLine;
use smolder_model::*;

use crate::code::{Code, MappedFile};
use crate::input::SkippedLines;
use crate::{Error, limits};

#[derive(Default)]
struct Legacy<'a> {
    types: Vec<(&'a str, &'a str)>,
    period: Option<Nanos>,
    /// Values, and instructions from the leaf to the root.
    samples: Vec<(Vec<f64>, Vec<u64>)>,
    maps: Vec<Map<'a>>,
    /// What Go's comments call each instruction, innermost first.
    names: FxHashMap<u64, Vec<&'a str>>,
}

struct Map<'a> {
    range: std::ops::Range<u64>,
    file_offset: u64,
    inode: u64,
    path: &'a str,
}

/// How a text profile's numbers become values.
#[derive(Clone, Copy)]
enum Text<'a> {
    /// Allocations are sampled once in `rate` bytes, on average.
    Heap {
        rate: f64,
        has_totals: bool,
    },
    Contention,
    Count(&'a str),
}

pub(crate) fn is_legacy(head: &[u8]) -> bool {
    let first_line = head.split(|&byte| byte == b'\n').next().unwrap_or_default();
    cpu_header(head).is_some() || str::from_utf8(first_line).ok().and_then(text_header).is_some()
}

pub(crate) fn read(bytes: &[u8], code: &mut Code, builder: &mut Builder) -> Result<(), Error> {
    builder.set_sampler(Sampler::Pprof);
    let mut legacy = Legacy::default();
    let text = match cpu_header(bytes) {
        Some((words, period)) => legacy.read_cpu(words, period, builder)?,
        None => bytes,
    };
    let text = String::from_utf8_lossy(text);
    legacy.read_text(&text, builder)?;
    legacy.build(code, builder)
}

/// Reads the writer's native words, of 4 or 8 bytes.
struct Words<'a> {
    cursor: Cursor<'a>,
    is_64_bit: bool,
}

impl Words<'_> {
    fn next(&mut self) -> Option<u64> {
        self.cursor.word(self.is_64_bit)
    }
}

/// The words after the header, and the period in microseconds.
fn cpu_header(bytes: &[u8]) -> Option<(Words<'_>, u64)> {
    let mut layouts =
        [Endian::Little, Endian::Big].into_iter().flat_map(|e| [(e, true), (e, false)]);
    layouts.find_map(|(endian, is_64_bit)| {
        let mut words = Words { cursor: Cursor::new(bytes, endian), is_64_bit };
        match [(); 5].map(|()| words.next()) {
            [Some(0), Some(3), Some(0), Some(period @ 1..), Some(0)] => Some((words, period)),
            _ => None,
        }
    })
}

fn text_header(line: &str) -> Option<Text<'_>> {
    if let Some(rest) = line.strip_prefix("heap profile:") {
        let (totals, method) = rest.split_once('@')?;
        let [live_count, live_bytes, count, bytes] = numbers(totals)[..] else { return None };
        let rate = match method.trim().split_once('/') {
            // Go states twice its rate, for the sake of an old sampler.
            Some(("heap", rate)) => rate.parse::<u64>().ok()? / 2,
            Some((_, rate)) => rate.parse().ok()?,
            None => 1,
        };
        let has_totals = ![0.0, live_count].contains(&count) || ![0.0, live_bytes].contains(&bytes);
        return Some(Text::Heap { rate: rate as f64, has_totals });
    }
    if ["--- contention", "--- mutex:"].iter().any(|start| line.starts_with(start)) {
        return Some(Text::Contention);
    }
    let (name, total) = line.split_once(" profile: total ")?;
    (!name.contains([' ', ';']) && total.trim().parse::<u64>().is_ok()).then_some(Text::Count(name))
}

/// Empty unless every word is a whole number.
fn numbers(text: &str) -> Vec<f64> {
    let words = text.split([' ', '\t', ':', '[', ']']).filter(|word| !word.is_empty());
    let numbers = words.map(|word| word.parse::<i64>().ok().map(|number| number as f64));
    numbers.collect::<Option<_>>().unwrap_or_default()
}

fn hex(word: &str) -> Option<u64> {
    u64::from_str_radix(word.trim_start_matches("0x"), 16).ok()
}

impl<'a> Legacy<'a> {
    /// Returns the text that follows the samples.
    fn read_cpu(
        &mut self,
        mut words: Words<'a>,
        microseconds: u64,
        builder: &mut Builder,
    ) -> Result<&'a [u8], Error> {
        let period = microseconds.min(u32::MAX.into()) as Nanos * 1000;
        self.types = vec![("samples", "count"), ("cpu", "nanoseconds")];
        self.period = Some(period);
        while let (Some(count), Some(depth)) = (words.next(), words.next()) {
            limits::check_depth(depth as usize)?;
            let stack = (0..depth).map(|_| words.next()).collect::<Option<Vec<_>>>();
            let Some(mut stack) = stack else { break };
            if count == 0 && stack == [0] {
                return Ok(words.cursor.rest);
            }
            // The signal's context and the unwinder can both supply the leaf.
            if stack.len() > 1 && stack[0] == stack[1] {
                stack.remove(1);
            }
            stack.iter_mut().skip(1).for_each(|address| *address = address.wrapping_sub(1));
            self.samples.push((vec![count as f64, count as f64 * period as f64], stack));
        }
        builder.warn(Warning::new(
            WarningKind::Damaged,
            "The profile is truncated, so its last samples and its names are missing.",
        ));
        Ok(&[])
    }

    fn read_text(&mut self, text: &'a str, builder: &mut Builder) -> Result<(), Error> {
        let mut lines = text.lines().map(str::trim).zip(1..);
        let mut kind = None;
        if self.types.is_empty() {
            kind = lines.next().and_then(|(line, _)| text_header(line));
            self.types = kind.ok_or(Error::UnknownFormat)?.types();
        }
        let mut settings = FxHashMap::default();
        let mut skipped = SkippedLines::default();
        for (line, number) in lines {
            if let Some(comment) = line.strip_prefix('#') {
                self.add_name(comment);
            } else if let Some(map) = parse_map(line) {
                self.maps.push(map);
            } else if let Some((key, value)) = line.split_once('=') {
                settings.insert(key.trim(), value.trim().parse::<u64>().unwrap_or(0) as f64);
            } else if let Some(((values, stack), kind)) = line.split_once(" @").zip(kind) {
                let stack = stack.split_whitespace().map(|word| Some(hex(word)?.wrapping_sub(1)));
                match kind.values(&numbers(values), &settings).zip(stack.collect()) {
                    Some(sample) => self.samples.push(sample),
                    None => skipped.add(number),
                }
                limits::check_depth(self.samples.last().map_or(0, |(_, stack)| stack.len()))?;
            }
        }
        skipped.warn("a sample", builder);
        Ok(())
    }

    /// From `0x4a1b2c main.work+0x2c /src/main.go:12`. Inlined calls repeat the address.
    fn add_name(&mut self, comment: &'a str) -> Option<()> {
        let mut words = comment.split('\t').filter(|word| !word.is_empty());
        let address = hex(words.next()?)?;
        let symbol = words.next()?;
        let name = symbol.rsplit_once("+0x")?.0;
        let names = self.names.entry(address).or_default();
        (names.len() < 64 && !names.contains(&name)).then(|| names.push(name))
    }

    fn build(mut self, code: &mut Code, builder: &mut Builder) -> Result<(), Error> {
        let types: Vec<_> = self.types.iter().map(|row| (row.0.into(), row.1.into())).collect();
        let events = super::add_events(&types, types.len() - 1, self.period, builder);
        let process = builder.add_process(Process::default());
        let thread = builder.add_thread(Thread { process, ..Thread::default() });
        self.maps.sort_by_key(|map| map.range.start);
        let mut locations = FxHashMap::default();
        for (values, addresses) in &self.samples {
            let mut stack = StackId::EMPTY;
            for &address in addresses.iter().rev() {
                let entry = locations.entry(address);
                let location = *entry.or_insert_with(|| self.locate(address, code, builder));
                stack = builder.stack(stack, location);
            }
            for (&event, &weight) in events.iter().zip(values).filter(|(_, value)| **value != 0.0) {
                let sample = Sample { time: 0, thread, stack, cpu: UNKNOWN_CPU, weight };
                builder.add_sample(event, sample);
            }
        }
        Ok(())
    }

    fn locate(&self, address: u64, code: &mut Code, builder: &mut Builder) -> LocationId {
        let below = &self.maps[..self.maps.partition_point(|map| map.range.start <= address)];
        if let Some(map) = below.last().filter(|map| map.range.contains(&address)) {
            let path = builder.string(map.path);
            let inode = map.inode;
            let offset = (address - map.range.start).wrapping_add(map.file_offset);
            return code.locate(MappedFile { path, inode, ..Default::default() }, offset, builder);
        }
        let location = builder.add_location(None, address);
        let frames = self.names.get(&address).into_iter().flatten().rev().map(|name| {
            let function = Function { name: builder.string(name), ..Function::default() };
            Frame { function: builder.function(function), ..Frame::default() }
        });
        let frames: Vec<_> = frames.collect();
        builder.name_location(location, &frames);
        location
    }
}

impl<'a> Text<'a> {
    /// Named as pprof names them.
    fn types(self) -> Vec<(&'a str, &'a str)> {
        match self {
            Self::Heap { has_totals: false, .. } => vec![("objects", "count"), ("space", "bytes")],
            Self::Heap { has_totals: true, .. } => vec![
                ("alloc_objects", "count"),
                ("alloc_space", "bytes"),
                ("inuse_objects", "count"),
                ("inuse_space", "bytes"),
            ],
            Self::Contention => vec![("contentions", "count"), ("delay", "nanoseconds")],
            Self::Count(name) => vec![(name, "count")],
        }
    }

    fn values(self, numbers: &[f64], settings: &FxHashMap<&str, f64>) -> Option<Vec<f64>> {
        Some(match (self, numbers) {
            (Self::Heap { rate, has_totals }, &[live_count, live_bytes, count, bytes]) => {
                let totals = has_totals.then(|| unsample(count, bytes, rate)).into_iter().flatten();
                totals.chain(unsample(live_count, live_bytes, rate)).collect()
            }
            (Self::Contention, &[cycles, count]) => {
                let setting = |key| settings.get(key).copied().filter(|&value| value > 0.0);
                let period = setting("sampling period").unwrap_or(1.0);
                let gigahertz = setting("cycles/second").map_or(1.0, |hertz| hertz / 1e9);
                vec![count * period, (cycles * period / gigahertz).trunc()]
            }
            (Self::Count(_), &[count]) => vec![count],
            _ => return None,
        })
    }
}

/// Sampling is a Poisson process over bytes, so a block is seen with chance 1 − e^(−size/rate).
fn unsample(count: f64, bytes: f64, rate: f64) -> [f64; 2] {
    let is_sampled = rate > 1.0 && count * bytes > 0.0;
    let chance = if is_sampled { -(-bytes / count / rate).exp_m1() } else { 1.0 };
    [count, bytes].map(|value| (value / chance).trunc())
}

/// A line of `/proc/PID/maps`, or the brief `START-END: PATH`.
fn parse_map(line: &str) -> Option<Map<'_>> {
    if let Some(full) = MapsLine::parse(line.as_bytes()) {
        let MapsLine { start, end, file_offset, inode, .. } = full;
        let path = str::from_utf8(full.path).ok()?;
        return full.executable.then_some(Map { range: start..end, file_offset, inode, path });
    }
    let mut words = line.split_whitespace();
    let (start, end) = words.next()?.trim_end_matches(':').split_once('-')?;
    let path = words.next().filter(|path| path.starts_with('/'))?;
    Some(Map { range: hex(start)?..hex(end)?, file_offset: 0, inode: 0, path })
}
