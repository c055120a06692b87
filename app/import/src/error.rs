//! Why a file did not open.

use crate::limits;

const FORMATS: &str = "Smolder reads its own .smolder files, Sysprof captures (.syscap), \
    perf.data, perf script text, pprof, folded stacks and gprof's gmon.out, \
    plain or compressed with gzip, xz or zstd. Text must be UTF-8, or UTF-16 with a byte-order mark";

/// The messages leave out the file's name, which callers put in front.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Smolder(#[from] smolder_store::Error),
    #[error("opening was cancelled")]
    Cancelled,
    #[error("the file is empty. {FORMATS}")]
    Empty,
    #[error("the file is not a recording in a known format. {FORMATS}")]
    UnknownFormat,
    #[error("this {format} file is damaged: {cause}")]
    Damaged { format: &'static str, cause: String },
    #[error("{0}")]
    Unsupported(&'static str),
    #[error("gmon.out holds only addresses: name the profiled program with --binary PROGRAM")]
    NeedsBinary,
    #[error("the program {} cannot be used: {cause}", .path.display())]
    BadBinary { path: std::path::PathBuf, cause: String },
    #[error("{what} is larger than the limit of {}", limits::describe(*.limit))]
    TooLarge { what: &'static str, limit: u64 },
    #[error("{what} is larger than this machine's memory of {}", limits::describe(*.memory))]
    ExceedsMemory { what: &'static str, memory: u64 },
    #[error("a stack is deeper than the limit of {limit} frames, inlined ones included")]
    TooDeep { limit: usize },
    #[error("the file has more than the limit of {} events", limits::EVENTS)]
    TooManyEvents,
    #[error(
        "{what} would take more than the limit of {} times the file's size; \
         if it is compressed and you trust it, decompress it first",
        limits::EXPANSION_RATIO
    )]
    DescribesTooMuch { what: &'static str },
    #[error(
        "the compressed data expands past the limit of {} times its size; \
         if you trust the file, decompress it first",
        limits::EXPANSION_RATIO
    )]
    ExpandsTooFar,
}

impl Error {
    pub(crate) fn damaged(format: &'static str, cause: impl ToString) -> Self {
        Self::Damaged { format, cause: cause.to_string() }
    }
}
