//! Every cause of missing names, and what the user can do about it.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Advice {
    /// The binary has no build id, so no debug file can be matched to it later.
    Rebuild,
    GiveDirectory,
    Download,
    InstallWithApt(String),
    InstallWithDnf {
        quoted_path: String,
    },
    InstallWithZypper {
        quoted_path: String,
    },
    InstallWithFlatpak,
    /// There is nothing more to install.
    NotInDebugFile,
    /// An imported recording's binary is not on this machine.
    NotOnThisMachine,
    /// Nothing shows which file an imported recording's binary was.
    Unidentified,
    Unusable(Obstacle),
    KernelHidden,
    ListJavaCode,
    /// The JVM has been asked for its map, and has not exited yet.
    AwaitJavaMap,
    ListNodeCode,
    RecordGjsStacks,
    /// An unknown runtime has listed none of its generated code.
    NoListing,
    /// The runtime has listed its generated code, but not all.
    NotInListing,
}

/// Why a mapped file cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("it was gone, or had been replaced, before it could be opened")]
    Gone,
    #[error("it was replaced by another build")]
    Replaced,
    #[error("its process had ended before the file could be found")]
    ProcessEnded,
    #[error("permission to read it was denied")]
    Denied,
    #[error("it is on a FUSE mount that only its owner may enter, so record as that user")]
    PrivateFuseMount,
    #[error("its file system did not answer in time")]
    TimedOut,
    #[error("it is not an ELF file")]
    NotElf,
    #[error("it could not be copied from memory")]
    VdsoNotCopied,
    #[error("{0}")]
    Unreadable(String),
}

impl From<crate::Error> for Obstacle {
    fn from(error: crate::Error) -> Self {
        match error {
            crate::Error::NotElf => Self::NotElf,
            other => Self::Unreadable(other.to_string()),
        }
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Rebuild => f.write_str("rebuild it with -g, and do not strip it"),
            Self::GiveDirectory => f.write_str("smolder symbolize FILE --debug-dir DIR"),
            Self::Download => f.write_str("smolder symbolize FILE --debuginfod"),
            Self::InstallWithApt(package) => write!(f, "sudo apt install {package}"),
            Self::InstallWithDnf { quoted_path } => {
                write!(f, "sudo dnf debuginfo-install $(rpm -qf {quoted_path})")
            }
            Self::InstallWithZypper { quoted_path } => {
                write!(f, "sudo zypper install $(rpm -qf --qf '%{{NAME}}-debuginfo' {quoted_path})")
            }
            Self::InstallWithFlatpak => {
                f.write_str("flatpak install --include-sdk --include-debug APP")
            }
            Self::NotInDebugFile => {
                f.write_str("Its debug file is installed, but has no name for this code")
            }
            Self::NotOnThisMachine => f.write_str(
                "The binary is not on this machine. Name it with: \
                 smolder symbolize FILE --debug-dir DIRECTORY",
            ),
            Self::Unidentified => f.write_str(
                "The recording has no build id to find the binary by. Open it again with \
                 --binary PATH",
            ),
            Self::Unusable(obstacle) => write!(f, "It has no names, because {obstacle}"),
            Self::KernelHidden => f.write_str(
                "The kernel's symbols were not available. Record as root or through smolderd, \
                 with kernel.kptr_restrict below 2",
            ),
            Self::ListJavaCode => f.write_str(
                "java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit \
                 -XX:+PreserveFramePointer",
            ),
            Self::AwaitJavaMap => f.write_str(
                "The JVM writes its perf map as it exits. After that, name this code with: \
                 smolder symbolize FILE",
            ),
            Self::ListNodeCode => {
                f.write_str("node --perf-basic-prof --interpreted-frames-native-stack")
            }
            Self::RecordGjsStacks => f.write_str(
                "GJS does not name the code that it generates. JavaScript functions are read by \
                 the kernel, through Smolder's service or as root. Otherwise, launch the program \
                 with smolder record --gjs",
            ),
            Self::NoListing => f.write_str(
                "The program generated this code, and wrote no perf map or jitdump file to name it",
            ),
            Self::NotInListing => {
                f.write_str("The program's perf map or jitdump file does not list this code")
            }
        }
    }
}
