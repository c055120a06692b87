//! `smolder symbolize`: adds names to a recording afterwards.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use smolder_import::OpenOptions;
use smolder_model::Snapshot;
use smolder_unwind::symbolize::{Options, Outcome, Progress, symbolize};

use crate::terminal::{self, safe};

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
    let profile = load(&args).with_context(|| format!("cannot open {}", args.file.display()))?;

    // Made before any download, so that a place that cannot be written fails at once.
    let target = args.output.as_ref().unwrap_or(&args.file);
    let cannot_write = || format!("cannot write {}", target.display());
    let real_target = target.canonicalize().unwrap_or_else(|_| target.clone());
    drop(temporary_beside(&real_target).with_context(cannot_write)?);

    let options =
        Options { debug_directories: args.debug_dir, debuginfod: args.debuginfod, only: None };
    let named = symbolize(profile, &options, show);
    if terminal::shows_progress() {
        terminal::progress("");
    }
    let (profile, outcomes) = named?;
    let has_gained = outcomes.iter().any(Outcome::has_gained);
    if has_gained || args.output.is_some() {
        replace(&real_target, &profile).with_context(cannot_write)?;
    }

    let mut out = terminal::stdout();
    for outcome in &outcomes {
        if let Some(text) = describe(outcome) {
            writeln!(out, "{}: {}", safe(&outcome.library), safe(&text))?;
        }
    }
    out.flush()?;
    terminal::say(match (has_gained, args.debuginfod) {
        (true, _) => format!("wrote {}", target.display()),
        (false, true) => "found nothing to add".into(),
        (false, false) => "found nothing to add; --debuginfod would ask a server".into(),
    });
    Ok(ExitCode::SUCCESS)
}

/// Only a whole `.smolder` file may be replaced, since writing anything else back would lose data.
fn load(args: &Args) -> anyhow::Result<Snapshot> {
    if args.output.is_some() {
        let options =
            OpenOptions { debug_directories: args.debug_dir.clone(), ..OpenOptions::default() };
        return Ok(smolder_import::open(&args.file, &options, &smolder_import::Progress::new())?);
    }
    const REMEDY: &str = "add -o OUT to write a new file";
    ensure!(fs::metadata(&args.file)?.is_file(), "it is not a regular file; {REMEDY}");
    match smolder_store::read_file(File::open(&args.file)?, |_| true) {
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

/// Has mode 0600, and is removed when dropped.
fn temporary_beside(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    let directory = path.parent().filter(|parent| *parent != Path::new(""));
    tempfile::Builder::new().prefix(".smolder-").tempfile_in(directory.unwrap_or(Path::new(".")))
}

fn replace(path: &Path, profile: &Snapshot) -> io::Result<()> {
    let temporary = temporary_beside(path)?;
    let mut output = BufWriter::new(temporary.as_file());
    smolder_store::write(profile, &mut output)?;
    output.into_inner()?.sync_all()?;
    if let Ok(old) = path.metadata() {
        // Matters only under sudo, and only root may do it.
        drop(std::os::unix::fs::fchown(&temporary, Some(old.uid()), Some(old.gid())));
    }
    temporary.persist(path).map(drop).map_err(|failure| failure.error)
}
