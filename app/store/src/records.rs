//! The records of format version 1, besides those that the model's timed tables declare.
//!
//! Saved files depend on these layouts: never change one. New data goes in a record of a new
//! kind, which older readers skip.

use serde::{Deserialize, Serialize};
use smolder_model::*;

pub mod kind {
    pub const END: u32 = 0;
    pub const SPAN: u32 = 1;
    pub const DETAILS: u32 = 2;
    pub const WARNINGS: u32 = 3;
    pub const LOSSES: u32 = 4;
    pub const STRINGS: u32 = 5;
    pub const LIBRARIES: u32 = 6;
    pub const FUNCTIONS: u32 = 7;
    pub const LOCATIONS: u32 = 8;
    pub const NAMES: u32 = 9;
    pub const STACKS: u32 = 10;
    pub const PROCESSES: u32 = 11;
    pub const THREADS: u32 = 12;
    pub const EVENTS: u32 = 13;
    pub const SAMPLES: u32 = 14;
    pub const HEAP: u32 = 15;
    pub const CALL_COUNTS: u32 = 16;
    pub const COUNTERS: u32 = 19;
    pub const COUNTER_POINTS: u32 = 20;
    pub const BUS_MESSAGES: u32 = 21;
    pub const PERIODS: u32 = 25;
    /// Rows of `(u32, i64)`: a row of the next record of bus messages, and its slack.
    pub const BUS_SLACK: u32 = 26;
    pub const CLOCK_ORIGIN: u32 = 27;
    /// Rows as in `LOSSES`, which the first release would take for lost samples.
    pub const UNSAMPLED_TIME: u32 = 28;
    pub const PATH_INDEX: u32 = 29;
    /// Rows of `WarningType`, one for each sentence of the next record of warnings.
    pub const WARNING_TYPES: u32 = 30;
    /// An `AdviceKind` for each row of the next record of libraries.
    pub const ADVICE_KINDS: u32 = 31;
}

/// Declares the layout of a row of the model, with conversions both ways. A field that is added to
/// the model then fails to compile here, and does not change the files.
macro_rules! rows {
    ($($name:ident of $model:ident { $($field:ident: $type:ty),* $(,)? })*) => {$(
        #[derive(Serialize, Deserialize)]
        pub struct $name { $(pub $field: $type),* }

        impl From<$model> for $name {
            fn from(row: $model) -> Self {
                Self { $($field: row.$field),* }
            }
        }

        impl From<$name> for $model {
            fn from(row: $name) -> Self {
                Self { $($field: row.$field),* }
            }
        }
    )*};
}

rows! {
    DetailRow of Detail { section: String, key: String, value: String }
    FunctionRow of Function {
        name: StringId,
        library: Option<LibraryId>,
        kind: CodeKind,
        identity: u64,
        unnamed: bool,
    }
    ProcessRow of Process {
        pid: i32,
        parent_pid: i32,
        name: StringId,
        command_line: StringId,
        cgroup: StringId,
        start: Option<i64>,
        end: Option<i64>,
    }
    ThreadRow of Thread {
        process: ProcessId,
        tid: i32,
        name: StringId,
        start: Option<i64>,
        end: Option<i64>,
    }
    EventRow of Event { name: StringId, kind: EventKind, unit: Unit, period: Option<i64> }
    CounterRow of Counter {
        category: StringId,
        name: StringId,
        description: StringId,
        unit: StringId,
        pid: i32,
    }
    CallCountRow of CallCount { caller: Option<FunctionId>, callee: FunctionId, count: u64 }
}

#[derive(Serialize, Deserialize)]
pub struct LibraryRow {
    name: StringId,
    path: StringId,
    build_id: StringId,
    kind: CodeKind,
    advice: StringId,
    by_file_offset: bool,
}

impl LibraryRow {
    pub fn new(library: Library) -> Self {
        let Library { name, path, build_id, kind, advice, by_file_offset } = library;
        let advice = advice.unwrap_or_default().text;
        Self { name, path, build_id, kind, advice, by_file_offset }
    }

    pub fn into_library(self, advice_kind: AdviceKind) -> Library {
        let Self { name, path, build_id, kind, advice: text, by_file_offset } = self;
        let advice = (text != StringId::EMPTY).then_some(Advice { kind: advice_kind, text });
        Library { name, path, build_id, kind, advice, by_file_offset }
    }
}

/// All of a warning but its English text.
#[derive(Serialize, Deserialize)]
pub struct WarningType {
    pub kind: WarningKind,
    pub subject: String,
    pub template: String,
    pub values: Vec<(String, String)>,
}

// Fields called `steps` hold differences from the row before, starting from 0.

#[derive(Serialize, Deserialize)]
pub struct SpanRecord<'a> {
    pub start: i64,
    pub end: i64,
    pub sampler: &'a str,
}

#[derive(Serialize, Deserialize)]
pub struct LocationColumns {
    pub libraries: Vec<Option<LibraryId>>,
    pub address_steps: Vec<i64>,
}

/// The last three columns have `depths[n]` entries for location `n`.
#[derive(Default, Serialize, Deserialize)]
pub struct NameColumns {
    pub location_steps: Vec<i64>,
    pub depths: Vec<u32>,
    pub functions: Vec<FunctionId>,
    pub files: Vec<StringId>,
    pub lines: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
pub struct StackColumns {
    pub parent_distances: Vec<u32>,
    pub locations: Vec<LocationId>,
}

/// One of the two columns of weights is empty.
#[derive(Default, Serialize, Deserialize)]
pub struct SampleColumns {
    pub event: EventId,
    pub time_steps: Vec<i64>,
    pub threads: Vec<ThreadId>,
    pub stack_steps: Vec<i64>,
    pub cpus: Vec<u16>,
    pub whole_weights: Vec<i64>,
    pub fractional_weights: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct HeapColumns {
    pub time_steps: Vec<i64>,
    pub threads: Vec<ThreadId>,
    pub stacks: Vec<StackId>,
    pub address_steps: Vec<i64>,
    pub bytes: Vec<u64>,
    pub counts: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
pub struct PointColumns {
    pub counter: CounterId,
    pub time_steps: Vec<i64>,
    pub values: Vec<f64>,
}

/// The bytes of the five columns follow it, in the order of `columns`.
#[derive(Serialize, Deserialize)]
pub struct IndexHeader {
    pub event: EventId,
    pub first: u64,
    pub calls: Vec<u32>,
    pub threads: Vec<(ThreadId, u32)>,
    /// Bytes for each number, and bytes in all: shared, first code, first row, codes and rows.
    pub columns: [(u8, u32); 5],
}

/// Turns a run of values into differences, and back.
#[derive(Default)]
pub struct Steps(i64);

impl Steps {
    #[inline]
    pub fn to(&mut self, value: i64) -> i64 {
        value.wrapping_sub(std::mem::replace(&mut self.0, value))
    }

    #[inline]
    pub fn take(&mut self, step: i64) -> i64 {
        self.0 = self.0.wrapping_add(step);
        self.0
    }

    pub fn column(values: impl Iterator<Item = i64>) -> Vec<i64> {
        let mut steps = Self::default();
        values.map(|value| steps.to(value)).collect()
    }

    pub fn values(mut column: Vec<i64>) -> Vec<i64> {
        let mut steps = Self::default();
        column.iter_mut().for_each(|step| *step = steps.take(*step));
        column
    }
}
