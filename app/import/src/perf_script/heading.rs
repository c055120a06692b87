//! The first line of a sample: `NAME [PID/]TID [CPU] MISC SECONDS: PERIOD EVENT: DETAILS FRAME`.
//!
//! Any field can be missing, and a thread's name can look like any of them. But the name is short,
//! the fields come in one order, and the samples of a file have the same ones. So each place where
//! the name could end is tried, and the reading that best fits those rules wins.

use smolder_model::clamp_time;
use smolder_model::{NANOS_PER_SECOND, Nanos};

use super::frame::is_later_field;
use super::words::{ADDRESS_WIDTH, Word, hex, is_number, words};

/// No name from the kernel is longer, and without call chains perf pads names to this.
const NAME_WIDTH: usize = 16;
/// Other tools that write this text know longer names.
const LONG_NAME_WIDTH: usize = 128;
const ID_WIDTH: usize = 5;
const PERIOD_WIDTH: usize = 10;
/// Starts what the options `--show-…-events` add.
const RECORD: &str = "PERF_RECORD_";

/// Which fields a heading has between its name and its details.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Fields([bool; 7]);

impl Fields {
    fn count(self) -> usize {
        self.0.iter().filter(|&&is_present| is_present).count()
    }
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Heading<'a> {
    pub name: &'a str,
    pub pid: Option<i32>,
    pub tid: Option<i32>,
    pub cpu: Option<u16>,
    pub time: Option<Nanos>,
    pub period: Option<u64>,
    pub event: Option<&'a str>,
    pub frame: Option<&'a str>,
    /// In place of a sample, what follows `PERF_RECORD_`.
    pub record: Option<&'a str>,
    pub fields: Fields,
    /// No other kind of line reads like this.
    pub is_certain: bool,
}

/// A heading for one guess at where its name ends.
struct Reading<'a> {
    heading: Heading<'a>,
    name_width: usize,
    /// Where the fields end.
    end: usize,
    /// What follows the fields can follow them in a heading.
    is_sound: bool,
}

impl<'a> Heading<'a> {
    /// `usual` is what the samples before this line had.
    pub fn parse(line: &'a str, usual: Option<Fields>) -> Self {
        let is_usual = |it: &Reading| it.is_sound && Some(it.heading.fields) == usual;
        let rank = |it: &Reading| {
            (it.is_sound, it.name_width <= NAME_WIDTH && is_usual(it), it.heading.fields.count())
        };
        let mut best = Reading::new(line, 0, 0);
        let mut previous = ' ';
        for (width, (end, character)) in line.char_indices().enumerate().take(LONG_NAME_WIDTH) {
            let is_blank_name = width == NAME_WIDTH && line[..end].trim().is_empty();
            if character.is_ascii_whitespace() && (previous != ' ' || is_blank_name) {
                let reading = Reading::new(line, end, width);
                // Of two that fit equally well, the longer name leaves less unexplained.
                if reading.is_sound && rank(&reading) >= rank(&best) {
                    best = reading;
                }
            }
            previous = character;
        }

        let is_usual = is_usual(&best) && best.heading.fields.count() > 0;
        let Reading { mut heading, name_width, end, is_sound } = best;
        heading.record = line[end..].trim_start().strip_prefix(RECORD);
        heading.frame = find_frame(line, end);
        // perf puts a space after every field, so only a frame or details end a line without one.
        let ends_as_printed = line.ends_with(' ') || heading.frame.is_some();
        let is_padded = name_width == NAME_WIDTH && line.starts_with(' ');
        let has_fields = heading.fields.count() > 0;
        heading.is_certain = is_sound
            && (is_usual
                || heading.time.is_some()
                || heading.record.is_some()
                || (heading.tid.is_some() && heading.event.is_some())
                || (ends_as_printed && (is_padded || (has_fields && name_width == 0)))
                || (name_width > 0 && words(line, end).next().is_some_and(|it| it.is_address())));
        heading
    }
}

impl<'a> Reading<'a> {
    fn new(line: &'a str, name_end: usize, name_width: usize) -> Self {
        let mut cursor = Cursor { line, end: name_end };
        let ids = cursor.take(parse_ids);
        let cpu = cursor.take(|word, _| parse_cpu(word.text));
        let misc = cursor.take(parse_misc);
        let day = cursor.take(|word, _| parse_date_part(word.text, '-'));
        cursor.take(|word, _| day.and(parse_date_part(word.text, ':')));
        let time = cursor.take(|word, _| parse_time(word.text));
        let period = cursor.take(parse_period);
        let event = cursor.take(|word, _| parse_event(word.text));

        let fields = Fields([
            ids.is_some(),
            cpu.is_some(),
            misc.is_some(),
            day.is_some(),
            time.is_some(),
            period.is_some(),
            event.is_some(),
        ]);
        let name = line[..name_end].trim();
        let is_sound = match words(line, cursor.end).next() {
            _ if name_width > NAME_WIDTH => ids.is_some() && (time.is_some() || event.is_some()),
            Some(next) => {
                time.or(cpu.map(Nanos::from)).is_some()
                    || event.is_some()
                    || next.is_address()
                    || next.text.starts_with(RECORD)
            }
            None => !name.is_empty() || fields.count() > 0 || name_width == NAME_WIDTH,
        };
        let heading = Heading {
            name,
            pid: ids.and_then(|(pid, _)| pid),
            tid: ids.map(|(_, tid)| tid),
            cpu: cpu.and_then(|cpu| cpu.try_into().ok()),
            time,
            period,
            event,
            fields,
            ..Heading::default()
        };
        Self { heading, name_width, end: cursor.end, is_sound }
    }
}

/// The sampled instruction. A data address or a tracepoint's fields may come before it.
fn find_frame(line: &str, fields_end: usize) -> Option<&str> {
    let rest = words(line, fields_end);
    let first = rest.clone().next()?;
    // Pasted text may have lost its padding, but still ends in a file.
    let unpadded = hex(first.text).is_some() && line.trim_end().ends_with(')');
    // Straight after the fields, an instruction has one more space before it than a data address.
    let is_data =
        |word: &Word| fields_end > 0 && word.start == first.start && word.width == ADDRESS_WIDTH;
    let rest = rest.take_while(|word| !is_later_field(word.text));
    let address = rest.filter(|word| word.is_address() && !is_data(word)).last();
    address.or(unpadded.then_some(first)).map(|word| line[word.start..].trim_end())
}

struct Cursor<'a> {
    line: &'a str,
    end: usize,
}

impl<'a> Cursor<'a> {
    /// Consumes the next word if it parses. `parse` also sees the word after it.
    fn take<T>(&mut self, parse: impl Fn(Word<'a>, Option<Word<'a>>) -> Option<T>) -> Option<T> {
        let mut words = words(self.line, self.end);
        let word = words.next()?;
        let value = parse(word, words.next())?;
        self.end = word.end();
        Some(value)
    }
}

fn parse_ids(word: Word, next: Option<Word>) -> Option<(Option<i32>, i32)> {
    if let Some((pid, tid)) = word.text.split_once('/') {
        return Some((Some(pid.parse().ok()?), tid.parse().ok()?));
    }
    let tid = word.text.parse().ok()?;
    let is_before_time =
        next.is_some_and(|it| parse_time(it.text).is_some() || parse_cpu(it.text).is_some());
    // In text that has kept its padding, a narrow number belongs to a name such as `worker 7`.
    let is_too_narrow = word.width < ID_WIDTH && next.is_none_or(|it| it.is_padded());
    let is_too_wide = word.width >= PERIOD_WIDTH && !is_before_time;
    (!is_too_narrow && !is_too_wide).then_some((None, tid))
}

fn parse_cpu(word: &str) -> Option<i32> {
    word.strip_prefix('[')?.strip_suffix(']')?.parse().ok()
}

/// The flags of `-F +misc`, which are padded on the right.
fn parse_misc(word: Word, next: Option<Word>) -> Option<()> {
    let is_flags = word.text.len() <= 3 && word.text.chars().all(|it| "KUHGgMESp".contains(it));
    let is_set_apart = next.is_none_or(|it| it.is_padded() || parse_time(it.text).is_some());
    (is_flags && is_set_apart).then_some(())
}

/// One of the two halves of `-F +tod`.
fn parse_date_part(word: &str, separator: char) -> Option<()> {
    (word.starts_with(char::is_numeric) && word.matches(separator).count() == 2).then_some(())
}

fn parse_time(word: &str) -> Option<Nanos> {
    let (seconds, fraction) =
        word.strip_suffix(':').filter(|time| is_number(time))?.split_once('.')?;
    let scale = 10_i64.pow(9_u32.checked_sub(fraction.len() as u32)?);
    let nanos = fraction.parse::<Nanos>().ok()? * scale;
    let whole = seconds.parse::<Nanos>().ok()?.saturating_mul(NANOS_PER_SECOND);
    Some(clamp_time(whole.saturating_add(nanos)))
}

fn parse_period(word: Word, next: Option<Word>) -> Option<u64> {
    let is_before_event = next.is_some_and(|it| parse_event(it.text).is_some());
    let has_width = (PERIOD_WIDTH..ADDRESS_WIDTH).contains(&word.width);
    word.text.parse().ok().filter(|_| is_before_event || has_width)
}

fn parse_event(word: &str) -> Option<&str> {
    let is_name = |name: &&str| {
        name.starts_with(char::is_alphanumeric)
            && name.contains(char::is_alphabetic)
            && !name.ends_with(':')
            && !name.starts_with(RECORD)
            && !["ilen", "insn"].contains(name)
    };
    word.strip_suffix(':').filter(is_name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_may_hold_spaces_and_digits() {
        for (line, name, pid, tid) in [
            ("worker 7 4711 [003] 12.500000: 250000 cpu-clock:pppH: ", "worker 7", None, 4711),
            ("V8 Worker  24636/25607 [000] 12.500000: cycles: ", "V8 Worker", Some(24636), 25607),
            ("             cc1  99 12.500000000:   1 cycles:u:  401000 f (/cc1)", "cc1", None, 99),
            (":-1    -1 [001] K     12.500000: 1 cycles: ", ":-1", None, -1),
            ("dd 7 [001] 2026-01-02 03:04:05.678901 12.500000: 1 cycles: ", "dd", None, 7),
            (
                "a thread with a long name\t7/8 [001] 12.5: 1 cycles:",
                "a thread with a long name",
                Some(7),
                8,
            ),
        ] {
            let heading = Heading::parse(line, None);
            assert_eq!((heading.name, heading.pid, heading.tid), (name, pid, Some(tid)), "{line}");
            assert_eq!(heading.time, Some(12_500_000_000), "{line}");
        }
        assert_eq!(Heading::parse("worker 7    12.500000: ", None).name, "worker 7");
    }

    #[test]
    fn a_tracepoints_numbers_are_not_addresses() {
        let line = "sh 7 [000] 1.000000: raw_syscalls:sys_exit: NR 59 = 0";
        assert_eq!(Heading::parse(line, None).event, Some("raw_syscalls:sys_exit"));
        assert_eq!(Heading::parse(line, None).frame, None);
        let line = format!("{line}       7f12345678 read+0x1 (/libc.so)");
        assert_eq!(Heading::parse(&line, None).frame, Some("7f12345678 read+0x1 (/libc.so)"));
    }
}
