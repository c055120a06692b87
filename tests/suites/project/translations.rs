//! What the app shows of the other crates reaches the translators' template.

use std::process::Command;

use smolder_model::Explain;
use smolder_store::{Damage, Error};
use smolder_tests::{Run, checkout};

#[test]
fn errors_and_warnings_are_extracted_as_they_are_looked_up() {
    let mut extract = Command::new("python3");
    extract.args(["build-aux/extract_strings.py", "app/store/src/error.rs"]);
    let template = extract.current_dir(checkout()).succeed().stdout;
    for looked_up in [
        Error::NewerVersion(9).explain().template.to_owned(),
        Damage::CutShort.warning().template,
        Damage::At(9).warning().template,
    ] {
        assert!(template.contains(&format!("msgid \"{looked_up}\"\n")), "{looked_up}\n{template}");
    }
}
