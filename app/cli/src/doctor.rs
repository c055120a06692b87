//! `smolder doctor`: what this machine allows, and how to get the rest.

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::atomic::AtomicBool;

use serde_json::{Value, json};
use smolder_record::doctor::{Check, Verdict, examine};

use crate::{json, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// Write JSON
    #[arg(long)]
    json: bool,
    /// Leave out the samplers for which polkit might ask for a password
    #[arg(long)]
    no_prompt: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut out = terminal::stdout();
    let mut rows = Vec::new();
    let mut written = Ok(());
    examine(!args.no_prompt, &AtomicBool::new(false), |check| {
        if args.json {
            rows.push(to_json(&check));
        } else if written.is_ok() {
            written = write_check(&mut out, &check);
        }
    });
    written?;
    if args.json {
        json::write(&mut out, &json!({ "checks": rows }))?;
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn status(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Works => "ok",
        Verdict::Missing => "missing",
        Verdict::Unknown => "unknown",
    }
}

fn to_json(check: &Check) -> Value {
    let Check { id, title, verdict, finding, fix } = check;
    json!({"id": id, "title": title, "status": status(*verdict), "finding": finding, "fix": fix})
}

/// Each is shown at once, since the next may wait for a password.
fn write_check(out: &mut dyn Write, check: &Check) -> io::Result<()> {
    let lead = format!("{:<19}{:<9}", check.title, status(check.verdict));
    terminal::write_paragraph(out, &lead, &check.finding)?;
    if let Some(fix) = &check.fix {
        terminal::write_paragraph(out, &format!("{:<19}{:<9}", "", "fix"), fix)?;
    }
    out.flush()
}
