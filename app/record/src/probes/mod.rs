//! Times functions, and follows the heap of a running process, with probes in their code.
//!
//! The recorder reads the binaries and chooses the places, since the collector parses no symbols.
//! The collector reports each hit, and the recorder pairs entries with exits.

mod binaries;
mod error;
mod frames;
mod heap;
mod hits;
mod lookup;
mod pattern;
mod plan;

use std::os::fd::AsFd;

use smolder_protocol::Controller;
use smolder_symbols::DebugSearch;

use crate::Settings;
use crate::launch::Launch;
use crate::owner::Owner;
pub(crate) use binaries::MappedFiles;
pub use error::Error;
pub(crate) use hits::{Hits, Rows};
pub use pattern::function_in;
pub(crate) use plan::Plan;

fn search(settings: &Settings) -> DebugSearch {
    DebugSearch::with_directories(settings.debug_directories.clone())
}

pub(crate) fn plan_for_command(settings: &Settings, launch: &Launch) -> Result<Plan, Error> {
    plan(settings, binaries::of_command(launch, &search(settings)))
}

pub(crate) fn plan_for_files(settings: &Settings, files: MappedFiles) -> Result<Plan, Error> {
    plan(settings, files.open(&search(settings)))
}

fn plan(settings: &Settings, mut binaries: Vec<binaries::Code>) -> Result<Plan, Error> {
    let mut matches = Vec::new();
    for text in &settings.trace {
        let pattern = pattern::Pattern::parse(text)?;
        matches.push(lookup::find(&pattern, &mut binaries, &search(settings))?);
    }
    Plan::new(binaries, matches, settings.probes_heap())
}

/// Returns once every probe is in place.
pub(crate) fn place(plan: Plan, collector: &Controller, owner: &Owner) -> Result<(), Error> {
    let Plan { probes, sites, warnings } = plan;
    owner.ask(move |state| {
        warnings.into_iter().for_each(|warning| state.builder.warn(warning));
        state.probe_hits.start(sites);
    });
    let socket = collector.probe().map_err(|cause| Error::Placing { path: "".into(), cause })?;
    for planned in probes {
        let placed = planned.probe.place(&socket, planned.file.as_fd());
        placed.map_err(|cause| Error::Placing { path: planned.path, cause })?;
    }
    Ok(())
}
