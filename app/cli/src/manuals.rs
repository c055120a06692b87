//! `smolder generate-manuals`: the man pages and shell completions that packages install.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::CommandFactory;
use clap_complete::{Generator, Shell};
use smolder_store::Access;

use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// Receives the completions, and the man pages in man1
    directory: PathBuf,
}

pub fn run(Args { directory }: Args) -> anyhow::Result<ExitCode> {
    let pages = directory.join("man1");
    std::fs::create_dir_all(&pages)
        .with_context(|| format!("cannot write to {}", pages.display()))?;
    let mut interface = public_interface().disable_help_subcommand(true);
    interface.build();
    write_pages(&interface, &pages)?;
    for shell in [Shell::Bash, Shell::Fish, Shell::Zsh] {
        // Generating panics if a write fails, and this one cannot.
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut public_interface(), "smolder", &mut script);
        let path = directory.join(shell.file_name("smolder"));
        output::replace(&path, Access::Usual, |out| out.write_all(&script))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn write_pages(command: &clap::Command, directory: &Path) -> anyhow::Result<()> {
    let page = clap_mangen::Man::new(command.clone());
    output::replace(&directory.join(page.get_filename()), Access::Usual, |out| page.render(out))?;
    command.get_subcommands().try_for_each(|subcommand| write_pages(subcommand, directory))
}

/// Completions would offer hidden subcommands too.
fn public_interface() -> clap::Command {
    let cli = crate::Cli::command();
    clap::Command::new("smolder")
        .version(env!("CARGO_PKG_VERSION"))
        .about(cli.get_about().cloned().unwrap_or_default())
        .subcommand_required(true)
        .subcommands(cli.get_subcommands().filter(|command| !command.is_hide_set()).cloned())
}
