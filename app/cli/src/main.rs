//! Whole-system profiler for Linux: the command line. It never knows how a figure is worked out or
//! how a file is laid out, and it needs no GTK.
//!
//! Each subcommand is a module with an `Args` and a `run`. Results go to [`terminal::stdout`];
//! progress and warnings go to stderr.

mod diff;
mod doctor;
mod export;
mod filters;
mod info;
mod input;
mod json;
mod manuals;
mod moment;
mod output;
mod pipe;
mod record;
mod report;
mod symbolize;
mod sysprof_cli;
mod table;
mod terminal;
mod top;
mod view;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// The exit status of every error. Status 1 is kept for `diff`.
const FAILURE: u8 = 2;

/// Find out where programs spend their time
#[derive(Parser)]
#[command(name = "smolder", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Record a command, a process or the whole system
    Record(record::Args),
    /// Show where the time goes right now
    Top(top::Args),
    /// Show where the time went
    Report(report::Args),
    /// Write a recording as a flamegraph, or for another tool
    Export(export::Args),
    /// Compare two recordings, or two sets of runs
    Diff(diff::Args),
    /// Say what a recording holds, and how complete it is
    Info(info::Args),
    /// Add names to a recording, from debug files or debuginfod
    Symbolize(symbolize::Args),
    /// Open the app
    View(view::Args),
    /// Try what this machine allows, and say how to get the rest
    Doctor(doctor::Args),
    /// Take the arguments of Sysprof's tool, and write a .syscap
    SysprofCli(sysprof_cli::Args),
    /// The other end of record --ssh
    #[command(hide = true)]
    Serve,
    #[command(hide = true)]
    GenerateManuals(manuals::Args),
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Record(args) => record::run(args),
        Command::Top(args) => top::run(args),
        Command::Report(args) => report::run(args),
        Command::Export(args) => export::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Info(args) => info::run(args),
        Command::Symbolize(args) => symbolize::run(args),
        Command::View(args) => view::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::SysprofCli(args) => sysprof_cli::run(args),
        Command::Serve => record::serve(),
        Command::GenerateManuals(args) => manuals::run(args),
    }
}

fn main() -> ExitCode {
    smolder_record::start_log();
    match run(Cli::parse_from(sysprof_cli::program_arguments()).command) {
        Ok(status) => status,
        Err(_) if terminal::stdout_is_closed() => ExitCode::SUCCESS,
        Err(error) => {
            terminal::say(format_args!("{error:#}"));
            ExitCode::from(FAILURE)
        }
    }
}
