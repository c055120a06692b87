//! Bundles the style sheets and icons into the program, so that it runs with nothing installed.
//! Every icon in `resources/icons` and every style sheet under `src` is taken, without a list.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const PREFIX: &str = "/org/smolder/Smolder";
const APP_ICON: &str = "org.smolder.Smolder.svg";

fn main() -> io::Result<()> {
    for input in ["resources", "src", "../../data/icons"] {
        println!("cargo::rerun-if-changed={input}");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("set by cargo"));

    let mut style = fs::read_to_string("resources/style.css")?;
    for sheet in files(Path::new("src"), "css")? {
        style += &fs::read_to_string(sheet)?;
    }
    fs::write(out.join("style.css"), style)?;

    let mut icons = String::new();
    for icon in files(Path::new("resources/icons"), "svg")? {
        icons += &format!("<file>{}</file>", icon.file_name().unwrap_or_default().display());
    }
    let index = format!(
        r#"<gresources>
  <gresource prefix="{PREFIX}"><file>style.css</file></gresource>
  <gresource prefix="{PREFIX}/icons/scalable/actions">{icons}</gresource>
  <gresource prefix="{PREFIX}/icons/scalable/apps"><file>{APP_ICON}</file></gresource>
</gresources>"#
    );
    fs::write(out.join("resources.xml"), index)?;

    let status = Command::new("glib-compile-resources")
        .args(["--sourcedir=resources/icons", "--sourcedir=../../data/icons", "--sourcedir"])
        .arg(&out)
        .arg("--target")
        .args([out.join("app.gresource"), out.join("resources.xml")])
        .status()
        .expect("glib-compile-resources, from GLib's development package, must be installed");
    assert!(status.success(), "glib-compile-resources failed");
    Ok(())
}

/// The files under `directory` that have this extension, in order.
fn files(directory: &Path, extension: &str) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        if path.is_dir() {
            found.extend(files(&path, extension)?);
        } else if path.extension().is_some_and(|other| other == extension) {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}
