//! Where an open recording came from, and whether it is saved.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::files::{file_name, new_file_stem};
use crate::i18n::gettext;
use crate::text;

#[derive(Clone)]
pub enum Origin {
    File(PathBuf),
    /// Read from this file, and changed since.
    Changed(PathBuf),
    Memory,
    /// Of a recording that goes on.
    Snapshot,
    /// The recording goes on, and grows on screen.
    Live,
}

impl Origin {
    pub fn needs_saving(&self) -> bool {
        !matches!(self, Self::File(_) | Self::Live)
    }

    /// Whether `path` leads to the file that it came from, by any name.
    pub fn is_at(&self, path: &Path) -> bool {
        let (Self::File(own) | Self::Changed(own)) = self else { return false };
        let identity = |path: &Path| path.metadata().ok().map(|it| (it.dev(), it.ino()));
        identity(path).is_some_and(|file| identity(own) == Some(file))
    }

    pub fn note_change(&mut self) {
        if let Self::File(path) = self {
            *self = Self::Changed(path.clone());
        }
    }

    pub fn title(&self) -> String {
        match self {
            Self::File(path) => text::printable(&file_name(path)),
            Self::Changed(path) => format!("• {}", text::printable(&file_name(path))),
            Self::Memory => gettext("Unsaved Recording"),
            Self::Snapshot => gettext("Unsaved Snapshot"),
            Self::Live => gettext("Recording"),
        }
    }

    /// What to call a file made from this recording, less its extension.
    pub fn file_stem(&self) -> String {
        match self {
            Self::File(path) | Self::Changed(path) => {
                path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
            }
            Self::Memory | Self::Snapshot | Self::Live => new_file_stem(),
        }
    }
}
