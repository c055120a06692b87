//! End-to-end tests of reading a recording: reports, comparison and sharing.

mod command_line;
mod diff;
mod habits;
mod outputs;
mod pipes;
mod sharing;
mod workloads;

use serde_json::Value;

/// One field of each row of a JSON array, as text.
#[track_caller]
fn column(rows: &Value, key: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    rows.as_array().unwrap().iter().map(|row| text(&row[key])).collect()
}

/// The row of a JSON array that has this value.
#[track_caller]
fn row<'a>(rows: &'a Value, key: &str, value: &str) -> &'a Value {
    let found = rows.as_array().unwrap().iter().find(|row| row[key] == value);
    found.unwrap_or_else(|| panic!("no row has {key} = {value} in {rows:#}"))
}
