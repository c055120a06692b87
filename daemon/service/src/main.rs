//! `smolderd` opens perf events for users who may not, once polkit has agreed. It never knows what
//! a recording looks like or where it is kept.
//!
//! It runs as root, so it does little: it takes typed options and returns a socket. It parses no
//! symbol table, launches no program and changes no setting.

mod authority;
mod clients;
mod helper;
mod profiler;
mod service;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tracing::level_filters::LevelFilter;

const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

const USAGE: &str = "\
Usage: smolderd [OPTION]

Records for Smolder's users on the system bus, which starts it on demand.

  --idle-timeout SECONDS  Exit after this long without a client (default: 30)
  --helper                Serve one recording on the socket that is standard input
  --version               Print the version
  --help                  Print this text";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(|word| word.to_str().unwrap_or("")).collect();
    smolder_collector::keep_little_free_memory();
    smolder_collector::share_one_heap();
    // A helper's standard error is read only for pkexec's complaints.
    if arguments != ["--helper"] {
        smolder_collector::log::start(LevelFilter::INFO);
    }
    if let Err(error) = run(&arguments) {
        eprintln!("smolderd: {error:#}");
        return ExitCode::from(2);
    }
    ExitCode::SUCCESS
}

fn run(arguments: &[&str]) -> Result<()> {
    match arguments {
        [] => service::run(IDLE_TIMEOUT)?,
        ["--idle-timeout", seconds] => {
            let seconds: u32 = seconds.parse().context("--idle-timeout takes whole seconds")?;
            service::run(Duration::from_secs(seconds.into()))?;
        }
        ["--helper"] => helper::run()?,
        ["--version"] => println!("smolderd {}", env!("CARGO_PKG_VERSION")),
        ["--help" | "-h"] => println!("{USAGE}"),
        _ => bail!("unknown arguments\n\n{USAGE}"),
    }
    Ok(())
}
