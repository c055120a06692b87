//! Writing `--json` output.

use std::io::{self, Write};

use serde_json::{Value, json};
use smolder_analysis::Spread;

/// Below this, a float holds every whole number.
const EXACT: f64 = (1u64 << 53) as f64;

/// A whole weight becomes an integer.
pub fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < EXACT { (value as i64).into() } else { value.into() }
}

pub fn write(out: &mut dyn Write, value: &Value) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}

/// An array with one row on each line, written as the rows come.
pub fn write_rows(out: &mut dyn Write, rows: impl IntoIterator<Item = Value>) -> io::Result<()> {
    let mut is_empty = true;
    for row in rows {
        out.write_all(if std::mem::take(&mut is_empty) { b"[\n  " } else { b",\n  " })?;
        serde_json::to_writer(&mut *out, &row)?;
    }
    out.write_all(if is_empty { b"[]\n" } else { b"\n]\n" })
}

/// `{median, min, max}`, with each figure times `scale`.
pub fn spread(spread: Spread, scale: f64) -> Value {
    let [median, min, max] = [spread.median, spread.min, spread.max].map(|it| number(it * scale));
    json!({"median": median, "min": min, "max": max})
}
