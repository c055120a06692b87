//! Numbers and sentences as people read them.

use std::borrow::Cow;
use std::sync::OnceLock;

pub use smolder_model::{N_, Sentence, short_name};
use smolder_model::{Nanos, Unit};

/// Cuts the middle out of a name that is too long to repeat in every box of a graph.
pub fn abridged(name: &str) -> Cow<'_, str> {
    const HEAD_BYTES: usize = 750;
    const TAIL_BYTES: usize = 250;
    if name.len() <= HEAD_BYTES + TAIL_BYTES {
        return name.into();
    }
    let head = &name[..name.floor_char_boundary(HEAD_BYTES)];
    let tail = &name[name.ceil_char_boundary(name.len() - TAIL_BYTES)..];
    format!("{head}…{tail}").into()
}

/// `libc.so` for `libc.so.6`, which leaves more room for names.
pub fn without_version(library: &str) -> &str {
    library.find(".so.").map_or(library, |at| &library[..at + ".so".len()])
}

/// The end of a path within `most_bytes`, and at least the file's own name.
pub(crate) fn short_path(path: &str, most_bytes: usize) -> Cow<'_, str> {
    if path.len() <= most_bytes || !path.starts_with('/') {
        return path.into();
    }
    let mut slashes = path.match_indices('/').map(|(at, _)| at);
    let start = slashes.find(|at| path.len() - at < most_bytes).or(path.rfind('/'));
    match start {
        None | Some(0) => path.into(),
        Some(start) => format!("…{}", &path[start..]).into(),
    }
}

/// The decimal mark, and what goes between thousands.
static PUNCTUATION: OnceLock<(char, char)> = OnceLock::new();

/// Writes numbers as a locale does from now on. Only the first call counts.
pub fn set_punctuation(decimal: char, thousands: char) {
    PUNCTUATION.get_or_init(|| (decimal, thousands));
}

/// A number with exactly so many decimals.
pub fn fixed(value: f64, decimals: usize) -> String {
    localized(format!("{value:.decimals$}"))
}

fn localized(number: String) -> String {
    let Some(&(decimal, thousands)) = PUNCTUATION.get() else { return number };
    let punctuate = |character| match character {
        '.' => decimal,
        ',' => thousands,
        digit => digit,
    };
    number.chars().map(punctuate).collect()
}

/// A weight in its unit: `1,204`, `1.20 s` or `8.09 MB`.
pub fn weight(value: f64, unit: Unit) -> String {
    match unit {
        _ if value == 0.0 => "0".into(),
        Unit::Samples | Unit::Count => count(value),
        Unit::Nanoseconds => duration(value as Nanos),
        Unit::Microseconds => duration((value * 1000.0) as Nanos),
        Unit::Bytes => bytes(value),
    }
}

/// A unit's name in JSON.
pub fn unit_name(unit: Unit) -> &'static str {
    match unit {
        Unit::Samples => "samples",
        Unit::Count => "count",
        Unit::Nanoseconds => "nanoseconds",
        Unit::Microseconds => "microseconds",
        Unit::Bytes => "bytes",
    }
}

/// `1,204`, or `2.5` where a small number has a fraction.
pub fn count(value: f64) -> String {
    if value.fract() != 0.0 && value.abs() < 100.0 {
        return localized(format!("{value:.2}").trim_end_matches('0').trim_end_matches('.').into());
    }
    let mut text = format!("{:.0}", value.abs());
    for comma in (1..text.len().saturating_sub(2)).rev().step_by(3) {
        text.insert(comma, ',');
    }
    localized(if value < 0.0 { format!("-{text}") } else { text })
}

pub fn duration(nanos: Nanos) -> String {
    scaled(nanos as f64, &["ns", "µs", "ms", "s"])
}

pub fn bytes(value: f64) -> String {
    scaled(value, &["B", "kB", "MB", "GB", "TB"])
}

/// A share from 0 to 1, as `12.3%`.
pub fn percent(share: f64) -> String {
    fixed(share * 100.0, 1) + "%"
}

/// Three digits, in the unit that suits them. Each unit is a thousand times the one before.
pub(crate) fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value.abs() >= 999.5 && unit + 1 < units.len() {
        value /= 1000.0;
        unit += 1;
    }
    let decimals = match value.abs() {
        _ if unit == 0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{} {}", fixed(value, decimals), units[unit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_well() {
        let counts = [0.0, 999.0, 1000.0, 1234567.0, -12345.0, 2.5].map(count);
        assert_eq!(counts, ["0", "999", "1,000", "1,234,567", "-12,345", "2.5"]);
        let durations = [12, 999_600, 30_000_000, 1_200_000_000_000].map(duration);
        assert_eq!(durations, ["12 ns", "1.00 ms", "30.0 ms", "1200 s"]);
        assert_eq!(bytes(8_089_600.0), "8.09 MB");
    }

    #[test]
    fn a_short_path_keeps_its_file_name() {
        let paths = [
            "/dev/pts/0",
            "/home/me/ü/a.db",
            "/a/long-file-name",
            "/long-file-name",
            "unix /run/a/bus",
        ];
        let short =
            ["/dev/pts/0", "…/ü/a.db", "…/long-file-name", "/long-file-name", "unix /run/a/bus"];
        assert_eq!(paths.map(|path| short_path(path, 10)), short);
    }
}
