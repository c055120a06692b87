//! The user's own categories.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::PathBuf;

use encoding_rs_io::DecodeReaderBytesBuilder;
use etcetera::BaseStrategy;
use smolder_analysis::Categories;
use smolder_model::{Explain, N_, Sentence};

/// The built-in categories, extended by `smolder/categories.conf` in the user's configuration
/// directory. A file that cannot be used is left out, and the second value says why.
pub fn user_categories() -> (Categories, Option<Sentence>) {
    let Some(path) = path() else { return (Categories::built_in(), None) };
    let problem = match File::open(&path).and_then(read_text) {
        Err(error) if error.kind() == ErrorKind::NotFound => return (Categories::built_in(), None),
        Err(error) => Sentence::verbatim(error),
        Ok(text) => match Categories::built_in().extended(&text) {
            Ok(categories) => return (categories, None),
            Err(error) => error.explain(),
        },
    };
    let ignored = Sentence::new(N_("{path} was ignored: {problem}")).with("path", path.display());
    (Categories::built_in(), Some(ignored.with_part("problem", problem)))
}

fn read_text(file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    DecodeReaderBytesBuilder::new().strip_bom(true).build(file).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn path() -> Option<PathBuf> {
    let directory = etcetera::choose_base_strategy().ok()?.config_dir();
    Some(directory.join("smolder/categories.conf"))
}
