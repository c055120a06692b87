//! Opening the recording that a command reads.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::Context;
use smolder_analysis::{Analysis, View};
use smolder_import::{OpenOptions, Progress};
use smolder_model::Snapshot;

use crate::pipe::Pipe;
use crate::terminal;

/// A file that opens faster than this shows no progress.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(400);

#[derive(clap::Args)]
#[command(next_help_heading = "Finding binaries")]
pub struct Binaries {
    /// The profiled program; gmon.out needs it
    #[arg(long, value_name = "PROGRAM")]
    binary: Option<PathBuf>,
    /// Also look here for binaries and debug files (may repeat)
    #[arg(long, value_name = "DIRECTORY")]
    debug_dir: Vec<PathBuf>,
}

impl Binaries {
    pub fn program(&self) -> Option<&Path> {
        self.binary.as_deref()
    }

    pub fn options(&self) -> OpenOptions {
        OpenOptions { binary: self.binary.clone(), debug_directories: self.debug_dir.clone() }
    }
}

/// Opens a recording of any format, and passes its warnings on.
pub fn open(path: &Path, binaries: &Binaries) -> anyhow::Result<Analysis> {
    let analysis = open_quietly(path, binaries)?;
    for warning in &analysis.profile().warnings {
        terminal::say(format_args!("{}: {warning}", name(path)));
    }
    Ok(analysis)
}

/// For commands that show the recording's warnings among their results.
pub fn open_quietly(path: &Path, binaries: &Binaries) -> anyhow::Result<Analysis> {
    let profile =
        read(path, &binaries.options()).with_context(|| format!("cannot open {}", name(path)))?;
    let (categories, problem) = smolder_session::user_categories();
    if let Some(problem) = problem {
        terminal::say(problem);
    }
    Ok(Analysis::with_categories(Arc::new(profile), categories))
}

/// Says how far a view can be trusted, where its output has no place for that.
pub fn say_caveats(view: &View) {
    view.caveats().iter().for_each(|caveat| terminal::say(caveat.text()));
}

pub fn name(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

/// For output that is passed on, and should not tell where the file was kept.
pub fn title(path: &Path) -> String {
    name(path.file_name().map_or(path, Path::new))
}

pub fn read(path: &Path, options: &OpenOptions) -> Result<Snapshot, smolder_import::Error> {
    let progress = &Progress::new();
    let pipe = if path == Path::new("-") { Pipe::stdin()? } else { None };
    let (_working, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let _working = _working;
        if terminal::shows_progress() {
            scope.spawn(move || {
                let mut is_shown = false;
                while ended.recv_timeout(PROGRESS_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    // While a pipe is being read, the line belongs to the program that fills it.
                    if progress.fraction() > 0.0 {
                        terminal::progress(&format!(
                            "Reading… {:.0}%",
                            progress.fraction() * 100.0
                        ));
                        is_shown = true;
                    }
                }
                if is_shown {
                    terminal::progress("");
                }
            });
        }
        match pipe {
            Some(pipe) => smolder_import::open_stream(pipe, options, progress),
            None => smolder_import::open(path, options, progress),
        }
    })
}

/// The `.smolder` file in the current directory that was written last.
pub fn latest() -> Option<PathBuf> {
    let names =
        std::fs::read_dir(".").ok()?.flatten().map(|entry| PathBuf::from(entry.file_name()));
    let recordings = names.filter(|it| it.extension() == Some("smolder".as_ref()) && it.is_file());
    let path = recordings
        .max_by_key(|it| (it.metadata().and_then(|it| it.modified()).ok(), it.clone()))?;
    terminal::say(format_args!("using {}, the latest recording here", path.display()));
    Some(path)
}

pub fn named_or_latest(file: Option<&Path>) -> anyhow::Result<PathBuf> {
    let file = file.map(Path::to_owned).or_else(latest);
    file.context(
        "there is no .smolder file here; name a recording, or make one with `smolder record`",
    )
}
