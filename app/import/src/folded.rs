//! Folded stacks: one `root;…;leaf WEIGHT` on each line.

use rustc_hash::FxHashMap;
use smolder_model::*;

use crate::input::{Input, Lines, SkippedLines};
use crate::limits::Budget;
use crate::progress::Stage;
use crate::{Error, limits};

pub const KERNEL_SUFFIX: &str = "_[k]";
pub const INLINED_SUFFIX: &str = "_[i]";
pub const JIT_SUFFIX: &str = "_[j]";

/// Real code nests a few dozen deep. Each level copies the chain, so deeper ones become calls.
const MAX_INLINE_DEPTH: usize = 128;

enum Line<'a> {
    Comment,
    Stack { frames: &'a str, weight: f64 },
    Invalid,
}

fn classify(line: &str) -> Line<'_> {
    // DOS editors end a file with Ctrl-Z.
    let line = line.trim_matches(|c: char| c.is_whitespace() || c == '\x1a');
    if line.is_empty() || line.starts_with('#') || line.starts_with("//") {
        return Line::Comment;
    }
    match split_weight(line) {
        Some((frames, weight)) => Line::Stack { frames, weight },
        None => Line::Invalid,
    }
}

fn split_weight(line: &str) -> Option<(&str, f64)> {
    let (frames, weight) = line.rsplit_once(char::is_whitespace)?;
    let weight = weight.parse().ok().filter(|weight| (0.0..=u64::MAX as f64).contains(weight))?;
    Some((frames.trim_end(), weight))
}

/// Any text may have a line that ends in a number, so most lines must fit, or else some must have
/// several frames. `is_partial` says that the file goes on after `head`.
pub(crate) fn is_folded(head: &[u8], is_partial: bool) -> bool {
    let text = String::from_utf8_lossy(head);
    let text = text.trim_end_matches('\0');
    if text.contains('\0') {
        return false;
    }
    let mut lines = text.split(['\n', '\r']);
    let unfinished = if is_partial { lines.next_back().unwrap_or_default() } else { "" };
    let mut stacks = 0;
    let mut nested = 0;
    let mut invalid = 0;
    for line in lines.map(classify) {
        match line {
            Line::Comment => {}
            Line::Invalid => invalid += 1,
            Line::Stack { frames, .. } => {
                stacks += 1;
                nested += usize::from(frames.contains(';'));
            }
        }
    }
    match stacks {
        0 => invalid == 0 && unfinished.contains(';'),
        _ => stacks > invalid * 2 || nested * 5 >= invalid,
    }
}

pub(crate) fn read(
    input: &Input,
    budget: Budget,
    stage: Stage,
    builder: &mut Builder,
) -> Result<(), Error> {
    builder.set_sampler(Sampler::Folded);
    let event = builder.add_event("samples", EventKind::Cpu, Unit::Samples, None);
    let process = builder.add_process(Process::default());
    let thread = builder.add_thread(Thread { process, ..Thread::default() });
    let mut lines = Lines::new(input, stage);
    let mut skipped = SkippedLines::default();
    let mut stacks = Stacks::default();
    let mut all_end_in_two_numbers = true;
    while let Some(line) = lines.next()? {
        budget.check_memory(line.number, builder)?;
        match classify(&line.text) {
            Line::Comment => {}
            Line::Invalid => skipped.add(line.number),
            Line::Stack { frames, weight } => {
                all_end_in_two_numbers = all_end_in_two_numbers && split_weight(frames).is_some();
                let stack = stacks.intern(frames, builder)?;
                let sample = Sample { time: 0, thread, stack, cpu: UNKNOWN_CPU, weight };
                builder.add_sample(event, sample);
            }
        }
    }
    match builder.sample_count() {
        0 => return Err(Error::UnknownFormat),
        2.. if all_end_in_two_numbers => builder.warn(Warning::new(
            WarningKind::Inexact,
            "Every line ends in two numbers, as in a differential file. \
             The last is taken as the weight, and the other as part of a name.",
        )),
        _ => {}
    }
    skipped.warn("a stack followed by a weight", builder);
    Ok(())
}

#[derive(Default)]
struct Stacks {
    /// By the frame's text, suffix included.
    locations: FxHashMap<Box<str>, LocationId>,
    inlined: FxHashMap<(LocationId, StringId), LocationId>,
}

impl Stacks {
    fn intern(&mut self, frames: &str, builder: &mut Builder) -> Result<StackId, Error> {
        let mut callers = StackId::EMPTY;
        let mut leaf = None;
        for (index, frame) in split_frames(frames).enumerate() {
            limits::check_depth(index + 1)?;
            leaf = match (leaf, frame.strip_suffix(INLINED_SUFFIX)) {
                (None, _) if index == 0 && frame == TRUNCATED => {
                    callers = builder.truncated_root();
                    None
                }
                (Some(host), Some(name))
                    if builder.definitions().frames(host).len() < MAX_INLINE_DEPTH =>
                {
                    Some(self.inline(host, name, builder))
                }
                (caller, name) => {
                    callers = caller.map_or(callers, |caller| builder.stack(callers, caller));
                    Some(self.location(name.unwrap_or(frame), builder))
                }
            };
        }
        Ok(leaf.map_or(callers, |leaf| builder.stack(callers, leaf)))
    }

    fn location(&mut self, frame: &str, builder: &mut Builder) -> LocationId {
        if let Some(&location) = self.locations.get(frame) {
            return location;
        }
        let (name, kind) = match frame {
            _ if let Some(name) = frame.strip_suffix(KERNEL_SUFFIX) => (name, CodeKind::Kernel),
            _ if let Some(name) = frame.strip_suffix(JIT_SUFFIX) => (name, CodeKind::Jit),
            _ => (frame, CodeKind::User),
        };
        let name = builder.string(name);
        let location = builder.location_of(Function { name, kind, ..Function::default() });
        self.locations.insert(frame.into(), location);
        location
    }

    /// The location that is `host` with one more function inlined into it.
    fn inline(&mut self, host: LocationId, name: &str, builder: &mut Builder) -> LocationId {
        let name = builder.string(name);
        *self.inlined.entry((host, name)).or_insert_with(|| {
            let mut frames = builder.definitions().frames(host).to_vec();
            let kind = builder.definitions().functions[frames[0].function].kind;
            let function = builder.function(Function { name, kind, ..Function::default() });
            frames.push(Frame { function, ..Frame::default() });
            let location = builder.add_location(None, 0);
            builder.name_location(location, &frames);
            location
        })
    }
}

/// Splits at semicolons, except for the one in a Rust array type such as `[u8; 2]`.
fn split_frames(mut rest: &str) -> impl Iterator<Item = &str> {
    let frames = std::iter::from_fn(move || {
        let bytes = Some(rest.as_bytes()).filter(|bytes| !bytes.is_empty())?;
        let mut open_brackets = 0;
        let end = memchr::memchr3_iter(b';', b'[', b']', bytes).find(|&at| {
            match bytes[at] {
                b'[' => open_brackets += 1,
                b']' => open_brackets -= 1,
                _ => return open_brackets <= 0 || bytes.get(at + 1) != Some(&b' '),
            }
            false
        });
        let frame = &rest[..end.unwrap_or(rest.len())];
        rest = rest.get(frame.len() + 1..).unwrap_or_default();
        Some(frame.trim())
    });
    frames.filter(|frame| !frame.is_empty())
}
