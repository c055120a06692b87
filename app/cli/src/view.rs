//! `smolder view`: hands over to the app, which is a separate program because it needs GTK.

use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, bail};

use crate::input;

const APP: &str = "smolder-gui";

#[derive(clap::Args)]
pub struct Args {
    /// The recording to show [default: the latest .smolder file here, or else the app offers to record]
    file: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let open = |file: PathBuf| {
        file.metadata().with_context(|| format!("cannot open {}", file.display()))?;
        // An absolute path cannot be mistaken for an option or a URI.
        anyhow::Ok(std::path::absolute(file)?)
    };
    let file = args.file.or_else(input::latest).map(open).transpose()?;
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    if !["WAYLAND_DISPLAY", "DISPLAY", "GDK_BACKEND"].into_iter().any(is_set) {
        bail!(
            "there is no display for the app; use `smolder report FILE`, \
             or `smolder export FILE --format html -o report.html` for a browser"
        );
    }

    let sibling = std::env::current_exe().map(|program| program.with_file_name(APP));
    let app = sibling.ok().filter(|path| path.exists()).unwrap_or_else(|| APP.into());
    let error = Command::new(&app).args(file).exec();
    if error.kind() == ErrorKind::NotFound {
        bail!("the app ({APP}) is not installed; `smolder report FILE` works without it");
    }
    Err(error).with_context(|| format!("cannot start {}", app.display()))
}
