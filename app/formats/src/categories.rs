//! The user's own categories.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::PathBuf;

use smolder_analysis::Categories;

use crate::input::decoded;

/// The built-in categories, extended by `smolder/categories.conf` in the user's configuration
/// directory. A file that cannot be used is left out, and the second value says why.
pub fn user_categories() -> (Categories, Option<String>) {
    let Some(path) = path() else { return (Categories::built_in(), None) };
    let problem = match File::open(&path).and_then(read_text) {
        Err(error) if error.kind() == ErrorKind::NotFound => return (Categories::built_in(), None),
        Err(error) => error.to_string(),
        Ok(text) => match Categories::built_in().extended(&text) {
            Ok(categories) => return (categories, None),
            Err(error) => error.to_string(),
        },
    };
    (Categories::built_in(), Some(format!("{} was ignored: {problem}", path.display())))
}

fn read_text(file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    decoded(file).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn path() -> Option<PathBuf> {
    let configured = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from);
    let directory = configured.filter(|directory| directory.is_absolute());
    let directory = directory.or_else(|| Some(std::env::home_dir()?.join(".config")))?;
    Some(directory.join("smolder/categories.conf"))
}
