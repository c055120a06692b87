//! Which language's runtime generates a process's code.

use std::path::Path;

use smolder_symbols::Advice;

use crate::runtimes::is_old_spidermonkey;

/// Where a process holds several, the later ones here generate more code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Runtime {
    #[default]
    Unknown,
    Python,
    Gjs,
    /// Its generated code keeps no frame pointer.
    OldGjs,
    Node,
    Java,
}

impl Runtime {
    /// The runtime that the binary at `path` is.
    pub fn of(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        match name.split(['.', '-', ' ']).next() {
            Some("python3" | "libpython3") => Self::Python,
            Some("libmozjs") if is_old_spidermonkey(&name) => Self::OldGjs,
            Some("libgjs" | "libmozjs") => Self::Gjs,
            Some("node" | "nodejs" | "libnode") => Self::Node,
            Some("libjvm") => Self::Java,
            _ => Self::Unknown,
        }
    }

    /// For a process that has listed none of its generated code.
    pub fn advice(self) -> Advice {
        match self {
            // Python generates stubs only when it also lists them, so this code is a library's.
            Self::Unknown | Self::Python => Advice::NoListing,
            Self::Gjs | Self::OldGjs => Advice::RecordGjsStacks,
            Self::Node => Advice::ListNodeCode,
            Self::Java => Advice::ListJavaCode,
        }
    }
}
