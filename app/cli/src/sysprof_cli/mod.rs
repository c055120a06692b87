//! `smolder sysprof-cli`, which keeps scripts that were written for Sysprof working.

mod args;

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use smolder_analysis::activity::is_resident_size;
use smolder_analysis::{Analysis, Cancel, Query, Selection, View, Weight, text};
use smolder_export::syscap;
use smolder_import::{OpenOptions, Progress};
use smolder_model::{Counter, CounterId, ProcessId, Snapshot, Table};
use smolder_record::{Ending, Finished, Launched};
use smolder_store::Access;

use crate::output;
use crate::record::{end_command, record};
use crate::terminal::{self, say};
pub use args::Args;

const NAME: &str = "sysprof-cli";
const DEFAULT_FILE: &str = "capture.syscap";
const FILE_MODE: u32 = 0o640;

/// The program's arguments, with the subcommand put in if it was run through a link of that name.
pub fn program_arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    if arguments.first().and_then(|path| Path::new(path).file_name()) == Some(OsStr::new(NAME)) {
        arguments.splice(..1, ["smolder".into(), NAME.into()]);
    }
    arguments
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    for (flag, reason) in args.ignored() {
        say(format_args!("{flag} has no effect here: {reason}."));
    }
    match &args.files[..] {
        files if args.merge => merge(files)?,
        [] => capture(&args, Path::new(DEFAULT_FILE))?,
        [path] => capture(&args, path)?,
        _ => bail!("give one FILE to write, and put -- before the command"),
    }
    Ok(ExitCode::SUCCESS)
}

fn capture(args: &Args, path: &Path) -> anyhow::Result<()> {
    let settings = args.settings()?;
    // The reader of a named pipe must not see its end meanwhile.
    let (_held_open, is_new) = reserve(path, args.force)?;
    let outcome = record(settings, path).and_then(|finished| {
        let saved = save(args, &finished, path);
        finished.command.iter().for_each(|command| _ = end_command(command, false));
        saved.map(|()| finished.ending)
    });
    if outcome.is_err() && is_new {
        let _ = fs::remove_file(path);
    }
    match outcome? {
        Ending::Failed(reason) => bail!(reason),
        _ => Ok(()),
    }
}

/// Opens the output before recording, and says whether it is new. An old one is left as it is.
fn reserve(path: &Path, force: bool) -> anyhow::Result<(File, bool)> {
    let mut options = File::options();
    options.write(true).mode(FILE_MODE);
    let opened = match options.clone().create_new(true).open(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            ensure!(force || !path.is_file(), "{} exists; --force overwrites it", path.display());
            options.open(path).map(|file| (file, false))
        }
        created => created.map(|file| (file, true)),
    };
    opened.with_context(|| format!("cannot write {}", path.display()))
}

fn save(args: &Args, finished: &Finished, path: &Path) -> anyhow::Result<()> {
    let recording = finished.file.try_clone()?;
    let mut profile =
        smolder_import::open_file(recording, &OpenOptions::default(), &Progress::new())?;
    let is_wanted = |(id, it): (CounterId, &Counter)| match it.pid {
        0 => args.wants_counters(&profile.strings[it.category]),
        _ => !is_resident_size(&profile, id),
    };
    let wanted: Table<CounterId, bool> = profile.counters.entries().map(is_wanted).collect();
    profile.tables.counter_points.retain(|point| wanted[point.counter]);
    let command = finished.command.as_ref().map(Launched::pid);
    let roots = args.pid.iter().copied().chain(command);
    let processes = (!args.pid.is_empty()).then(|| family(&profile, roots.collect()));
    let view = view(profile, Selection { processes, ..Selection::default() })?;

    output::replace(path, Access::Usual, |out| syscap::write(&view, out))?;
    say(format_args!("Recorded {} samples to {}.", text::count(view.total()), path.display()));
    Ok(())
}

/// The processes with these pids, and their descendants.
fn family(profile: &Snapshot, mut pids: Vec<i32>) -> Vec<ProcessId> {
    let mut members = Vec::new();
    for (id, process) in profile.processes.entries() {
        if pids.contains(&process.pid) || pids.contains(&process.parent_pid) {
            pids.push(process.pid);
            members.push(id);
        }
    }
    members
}

fn view(profile: Snapshot, selection: Selection) -> anyhow::Result<View> {
    // Allocations are written in any case, and the samples are wanted beside them.
    let weight = Some(Weight::default_for(&profile)).filter(|it| !it.is_heap()).unwrap_or_default();
    let query = Query { selection, weight, ..Query::default() };
    Ok(Analysis::new(Arc::new(profile)).view(&query, &Cancel::new())?)
}

fn merge(paths: &[PathBuf]) -> anyhow::Result<()> {
    ensure!(paths.len() >= 2, "--merge needs two or more files");
    ensure!(
        !io::stdout().is_terminal(),
        "--merge writes to standard output; redirect it to a file"
    );
    let open = |path: &PathBuf| {
        let profile = smolder_import::open(path, &OpenOptions::default(), &Progress::new());
        let profile = profile.with_context(|| format!("cannot open {}", path.display()))?;
        profile.warnings.iter().for_each(|it| say(format_args!("{}: {it}", path.display())));
        view(profile, Selection::default())
    };
    let views = paths.iter().map(open).collect::<anyhow::Result<Vec<_>>>()?;
    let mut output = terminal::stdout();
    syscap::write_merged(&views, &mut output)
        .and_then(|()| output.flush())
        .context("cannot write the output")
}
