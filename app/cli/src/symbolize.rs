//! `smolder symbolize`: adds names to a recording afterwards.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use smolder_import::OpenOptions;
use smolder_model::Snapshot;
use smolder_store::Access;
use smolder_unwind::symbolize::{Options, Outcome, Progress, symbolize};

use crate::input;
use crate::output::{self, FileId, Output};
use crate::terminal::{self, safe};

const REMEDY: &str = "add -o OUT to write a new file";

#[derive(clap::Args)]
pub struct Args {
    /// The recording, which is replaced unless -o is given
    file: PathBuf,
    /// Look at every file under DIR, matching by build id (may be repeated)
    #[arg(long, value_name = "DIR")]
    debug_dir: Vec<PathBuf>,
    /// Download debug files from the servers in DEBUGINFOD_URLS
    #[arg(long)]
    debuginfod: bool,
    /// Write a new .smolder file, and leave FILE as it is
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Overwrite OUT if it exists
    #[arg(long, requires = "output")]
    force: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    for directory in &args.debug_dir {
        directory.read_dir().with_context(|| format!("cannot read {}", directory.display()))?;
    }
    if let Some(output) = args.output.as_ref().filter(|output| output.exists()) {
        ensure!(args.force, "{} exists; add --force to overwrite it", output.display());
        ensure!(output.is_file(), "{} is not a regular file", output.display());
    }
    let is_stdin = args.file == Path::new("-");
    ensure!(!is_stdin || args.output.is_some(), "standard input cannot be replaced; {REMEDY}");
    let target = args.output.as_ref().unwrap_or(&args.file);
    let is_in_place = !is_stdin
        && (args.output.is_none()
            || FileId::at(target).is_some_and(|it| FileId::at(&args.file) == Some(it)));
    let profile = if is_in_place {
        read_whole(&args.file)
    } else {
        Output::new(Some(target), &[&args.file], None)?;
        let options =
            OpenOptions { debug_directories: args.debug_dir.clone(), ..OpenOptions::default() };
        input::read(&args.file, &options).map_err(anyhow::Error::from)
    };
    let profile = profile.with_context(|| format!("cannot open {}", input::name(&args.file)))?;
    // Before any download, so that a place that cannot be written fails at once.
    check_writable(target)?;

    let options =
        Options { debug_directories: args.debug_dir, debuginfod: args.debuginfod, only: None };
    let named = symbolize(profile, &options, show);
    if terminal::shows_progress() {
        terminal::progress("");
    }
    let (profile, outcomes) = named?;
    let has_gained = outcomes.iter().any(Outcome::has_gained);
    if has_gained || args.output.is_some() {
        output::replace(target, Access::Private, |out| smolder_store::write(&profile, out))?;
    }

    let mut out = terminal::stdout();
    for outcome in &outcomes {
        if let Some(text) = describe(outcome) {
            writeln!(out, "{}: {}", safe(&outcome.library), safe(&text))?;
        }
    }
    out.flush()?;
    terminal::say(if has_gained {
        format!("wrote {}", target.display())
    } else if args.debuginfod {
        "found nothing to add".into()
    } else {
        "found nothing to add; --debuginfod would ask a server".into()
    });
    Ok(ExitCode::SUCCESS)
}

/// Only a whole `.smolder` file may be replaced, since writing anything else back would lose data.
fn read_whole(path: &Path) -> anyhow::Result<Snapshot> {
    ensure!(fs::metadata(path)?.is_file(), "it is not a regular file; {REMEDY}");
    match smolder_store::read_file(File::open(path)?, |_| true) {
        Ok(opened) if opened.damage.is_none() => Ok(opened.snapshot),
        Ok(_) => bail!("it is damaged, cut short or still being recorded; {REMEDY}"),
        Err(smolder_store::Error::NotSmolder) => bail!("it is not a .smolder file; {REMEDY}"),
        Err(error) => Err(error.into()),
    }
}

fn show(Progress { library, done, total, downloading }: Progress) -> bool {
    if terminal::shows_progress() {
        let verb = if downloading { "Downloading for" } else { "Naming" };
        terminal::progress(&format!("{verb} {} ({} of {total})…", safe(library), done + 1));
    }
    true
}

fn describe(outcome: &Outcome) -> Option<String> {
    let addresses =
        |count: usize| format!("{count} {}", if count == 1 { "address" } else { "addresses" });
    let Outcome { gained_names, gained_lines, still_unnamed, .. } = *outcome;
    let cause = outcome.obstacle.as_ref().map_or(String::new(), |cause| format!(" ({cause})"));
    let parts = [
        (gained_names > 0).then(|| format!("named {}", addresses(gained_names))),
        (gained_lines > 0).then(|| format!("found lines for {}", addresses(gained_lines))),
        (still_unnamed > 0).then(|| format!("{} left unnamed{cause}", addresses(still_unnamed))),
    ];
    Some(parts.into_iter().flatten().collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty())
}

/// Begins to replace the file, and gives up before anything is written.
fn check_writable(path: &Path) -> anyhow::Result<()> {
    let mut has_begun = false;
    let outcome = output::replace(path, Access::Private, |_| {
        has_begun = true;
        Err(io::ErrorKind::Interrupted.into())
    });
    if has_begun { Ok(()) } else { outcome }
}
