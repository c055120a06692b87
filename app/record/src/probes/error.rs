//! Why a function cannot be traced, and what to do instead.

use std::io;
use std::path::PathBuf;

use smolder_model::{Explain, N_, Sentence};
use smolder_symbols::Unprobeable;

/// A pattern that matches more is unlikely to be meant, and would take long to place.
pub const MAX_FUNCTIONS: usize = 256;

#[derive(Debug, thiserror::Error)]
#[error("{}", self.explain())]
pub enum Error {
    EmptyName,
    NoLibrary(String),
    Unreadable { path: PathBuf, cause: smolder_symbols::Error },
    Unknown { name: String, nearest: Vec<String>, stripped: Option<String> },
    Inlined { name: String, hosts: Vec<String> },
    ChosenAtLoad(String),
    Unsafe { name: String, cause: Unprobeable },
    TooMany(usize),
    NoAllocator,
    Placing { path: PathBuf, cause: io::Error },
}

pub fn listed(names: &[String]) -> String {
    Vec::from_iter(names.iter().map(|name| format!("`{name}`"))).join(", ")
}

impl Explain for Error {
    fn explain(&self) -> Sentence {
        match self {
            Self::EmptyName => Sentence::new(N_("A function to trace needs a name.")),
            Self::NoLibrary(library) => Sentence::new(N_(
                "No library or program named {library} is loaded with the target. If it is loaded \
                 later, give its path, as in /usr/lib/libfoo.so:function.",
            ))
            .with("library", library),
            Self::Unreadable { path, cause } => {
                Sentence::new(N_("Nothing in {path} can be traced, because {cause}."))
                    .with("path", path.display())
                    .with("cause", cause)
            }
            Self::Unknown { name, nearest, stripped } => {
                unknown(name, nearest, stripped.as_deref())
            }
            Self::Inlined { name, hosts } => Sentence::new(N_(
                "`{name}` cannot be traced: the compiler has inlined it, so it is never called. \
                 Trace a function that holds it ({hosts}), or mark it as noinline and build again.",
            ))
            .with("name", name)
            .with("hosts", listed(hosts)),
            Self::ChosenAtLoad(name) => Sentence::new(N_(
                "`{name}` cannot be traced: it only chooses among versions for different \
                 processors when the program starts. Trace the version that a report shows.",
            ))
            .with("name", name),
            Self::Unsafe { name, cause } => {
                Sentence::new(N_("`{name}` cannot be traced safely: {cause}."))
                    .with("name", name)
                    .with("cause", cause)
            }
            Self::TooMany(count) => Sentence::new(N_(
                "{count} functions match, and at most {limit} can be traced at once.",
            ))
            .with("count", count)
            .with("limit", MAX_FUNCTIONS),
            Self::NoAllocator => Sentence::new(N_(
                "The heap cannot be followed: the process has no `malloc` and `free` that its \
                 symbols name.",
            )),
            Self::Placing { path, cause } => {
                Sentence::new(N_("The kernel could not place probes in {path}: {cause}."))
                    .with("path", path.display())
                    .with("cause", cause)
            }
        }
    }
}

fn unknown(name: &str, nearest: &[String], stripped: Option<&str>) -> Sentence {
    let statement = if nearest.is_empty() {
        N_("No function is named `{name}`.")
    } else {
        N_("No function is named `{name}`. The nearest are {nearest}.")
    };
    let advice = if stripped.is_some() {
        N_("{stripped} is stripped, so install its debug file to trace its own functions.")
    } else {
        N_("For code that is loaded or started later, give its file, as in ./plugin.so:{name}.")
    };
    Sentence::new("{statement} {advice}")
        .with_clause("statement", statement)
        .with_clause("advice", advice)
        .with("name", name)
        .with("nearest", listed(nearest))
        .with("stripped", stripped.unwrap_or_default())
}
