//! Why a file did not open.

use smolder_model::{Explain, N_, Sentence};

use crate::limits;

const FORMATS: &str = N_("Smolder reads its own .smolder files, Sysprof captures (.syscap), \
    perf.data, perf script text, pprof, folded stacks, V8's .cpuprofile, speedscope's JSON, \
    bpftrace's stacks and gprof's gmon.out, \
    plain or compressed with gzip, xz or zstd. Text must be UTF-8, or UTF-16 with a byte-order mark");

/// The messages leave out the file's name, which callers put in front.
#[derive(Debug, thiserror::Error)]
#[error("{}", self.explain())]
pub enum Error {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Smolder(#[from] smolder_store::Error),
    Cancelled,
    Empty,
    UnknownFormat,
    Damaged {
        format: &'static str,
        cause: Box<Sentence>,
    },
    Unsupported(&'static str),
    NeedsBinary,
    BadBinary {
        path: std::path::PathBuf,
        cause: String,
    },
    TooLarge {
        what: &'static str,
        limit: u64,
    },
    ExceedsMemory {
        what: &'static str,
        memory: u64,
    },
    TooDeep {
        limit: usize,
    },
    TooManyEvents,
    DescribesTooMuch {
        what: &'static str,
    },
    ExpandsTooFar,
}

impl Explain for Error {
    fn explain(&self) -> Sentence {
        match self {
            Self::Io(error) => Sentence::verbatim(error),
            Self::Smolder(error) => error.explain(),
            Self::Cancelled => Sentence::new(N_("opening was cancelled")),
            Self::Empty => {
                Sentence::new(N_("the file is empty. {formats}")).with_clause("formats", FORMATS)
            }
            Self::UnknownFormat => {
                Sentence::new(N_("the file is not a recording in a known format. {formats}"))
                    .with_clause("formats", FORMATS)
            }
            Self::Damaged { format, cause } => {
                Sentence::new(N_("this {format} file is damaged: {cause}"))
                    .with("format", format)
                    .with_part("cause", (**cause).clone())
            }
            Self::Unsupported(reason) => Sentence::new(reason),
            Self::NeedsBinary => Sentence::new(N_(
                "gmon.out holds only addresses: name the profiled program with --binary PROGRAM",
            )),
            Self::BadBinary { path, cause } => {
                Sentence::new(N_("the program {path} cannot be used: {cause}"))
                    .with("path", path.display())
                    .with("cause", cause)
            }
            Self::TooLarge { what, limit } => {
                Sentence::new(N_("{what} is larger than the limit of {limit}"))
                    .with_clause("what", what)
                    .with("limit", limits::describe(*limit))
            }
            Self::ExceedsMemory { what, memory } => {
                Sentence::new(N_("{what} is larger than this machine's memory of {memory}"))
                    .with_clause("what", what)
                    .with("memory", limits::describe(*memory))
            }
            Self::TooDeep { limit } => Sentence::new(N_(
                "a stack is deeper than the limit of {limit} frames, inlined ones included",
            ))
            .with("limit", limit),
            Self::TooManyEvents => {
                Sentence::new(N_("the file has more than the limit of {limit} events"))
                    .with("limit", limits::EVENTS)
            }
            Self::DescribesTooMuch { what } => Sentence::new(N_(
                "{what} would take more than the limit of {ratio} times the file's size; \
                 if it is compressed and you trust it, decompress it first",
            ))
            .with_clause("what", what)
            .with("ratio", limits::EXPANSION_RATIO),
            Self::ExpandsTooFar => Sentence::new(N_(
                "the compressed data expands past the limit of {ratio} times its size; \
                 if you trust the file, decompress it first",
            ))
            .with("ratio", limits::EXPANSION_RATIO),
        }
    }
}

impl Error {
    pub(crate) fn damaged(format: &'static str, cause: &'static str) -> Self {
        Self::Damaged { format, cause: Box::new(Sentence::new(cause)) }
    }
}
