//! What the app remembers between runs, in `~/.config/smolder/app.ini`.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use gtk::glib;
use smolder_store::{Access, replace};

const RECENT: &str = "recent";
const MAX_RECENT_FILES: usize = 8;

thread_local! {
    static FILE: glib::KeyFile = {
        let file = glib::KeyFile::new();
        // A missing or damaged file means the defaults.
        let _ = file.load_from_file(path(), glib::KeyFileFlags::KEEP_COMMENTS);
        file
    };
}

fn path() -> PathBuf {
    glib::user_config_dir().join("smolder/app.ini")
}

pub fn get<T: FromStr>(group: &str, key: &str) -> Option<T> {
    FILE.with(|file| file.string(group, key).ok()?.parse().ok())
}

/// Takes effect at once, and reaches the disk with the next [`save`].
pub fn set(group: &str, key: &str, value: impl ToString) {
    FILE.with(|file| file.set_string(group, key, &value.to_string()));
}

pub fn save() {
    let path = path();
    // Remembered commands and their environment can hold secrets.
    glib::mkdir_with_parents(path.parent().unwrap_or(&path), 0o700);
    let text = FILE.with(|file| file.to_data());
    if let Err(error) = replace(&path, Access::Private, |out| out.write_all(text.as_bytes())) {
        eprintln!("smolder-gui: cannot save settings: {error}");
    }
}

/// Newest first.
pub fn recent_files() -> Vec<PathBuf> {
    let uris = (0..MAX_RECENT_FILES).filter_map(|index| get::<String>(RECENT, &index.to_string()));
    uris.filter_map(|uri| Some(glib::filename_from_uri(&uri).ok()?.0)).collect()
}

pub fn add_recent_file(path: &Path) {
    let Ok(path) = std::path::absolute(path) else { return };
    let mut files = recent_files();
    files.retain(|file| *file != path);
    files.insert(0, path);
    let uris = files.iter().filter_map(|file| glib::filename_to_uri(file, None).ok());
    for (index, uri) in uris.take(MAX_RECENT_FILES).enumerate() {
        set(RECENT, &index.to_string(), uri);
    }
    // Saving waits for the disk, which must not hold up the recording's first frame.
    glib::timeout_add_seconds_local_once(2, save);
}
