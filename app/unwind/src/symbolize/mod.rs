//! Adds names to a finished profile, from debug files that were not at hand when it was recorded.
//!
//! Files are matched by build id alone, so a binary that has none is left as it is. Generated code
//! is named from the perf maps that processes have written since.

mod debuginfod;
mod finder;
mod perf_maps;

use std::path::{Path, PathBuf};

use smolder_model::{
    Builder, CodeKind, Explain, LibraryId, LocationId, N_, Sentence, Snapshot, WarningKind,
};
use smolder_symbols::{
    DebugSearch, ElfAddress, FileOffset, Quality, Symbolizer, build_id_from_hex,
};

use crate::naming::{Names, name_location};
pub use debuginfod::debuginfod_servers;
use finder::Finder;

#[derive(Debug, thiserror::Error)]
#[error("{}", self.explain())]
pub enum Error {
    Cancelled,
    NoServers,
    NoDownloader,
    Downloader(std::io::Error),
}

impl Explain for Error {
    fn explain(&self) -> Sentence {
        match self {
            Self::Cancelled => Sentence::new(N_("it was cancelled")),
            Self::NoServers => Sentence::new(N_(
                "DEBUGINFOD_URLS names no server. Set it to your distribution's, such as \
                 https://debuginfod.debian.net or https://debuginfod.fedoraproject.org",
            )),
            Self::NoDownloader => Sentence::new(N_(
                "debuginfod-find is not installed. Install the package debuginfod (Debian, Ubuntu, \
                 Arch) or elfutils-debuginfod-client (Fedora)",
            )),
            Self::Downloader(cause) => {
                Sentence::new(N_("debuginfod-find cannot be run: {cause}")).with("cause", cause)
            }
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub debug_directories: Vec<PathBuf>,
    /// Download what is not on this machine. The servers learn the binaries' build ids.
    pub debuginfod: bool,
    /// `None` means every binary that lacks names or lines.
    pub only: Option<Vec<LibraryId>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Progress<'a> {
    pub library: &'a str,
    pub done: usize,
    pub total: usize,
    pub downloading: bool,
}

/// What became of one binary. The numbers count distinct addresses.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub library: String,
    pub gained_names: usize,
    pub gained_lines: usize,
    pub still_unnamed: usize,
    /// Why no better file was found, or what is wrong with the one that was.
    pub obstacle: Option<String>,
}

impl Outcome {
    pub fn has_gained(&self) -> bool {
        self.gained_names + self.gained_lines > 0
    }
}

/// `go_on` is asked often, and cancels by returning false. Ids in the profile stay valid.
pub fn symbolize(
    profile: Snapshot,
    options: &Options,
    mut go_on: impl FnMut(Progress) -> bool,
) -> Result<(Snapshot, Vec<Outcome>), Error> {
    if options.debuginfod && debuginfod_servers().is_empty() {
        return Err(Error::NoServers);
    }
    let search = DebugSearch::with_directories(options.debug_directories.clone());
    let lacking = lacking_binaries(&profile, options);
    let generated = perf_maps::find_names(&profile, options);
    let mut builder = Builder::resume(profile);
    let mut named = Vec::new();
    let total = lacking.len();
    let mut outcomes = Vec::new();
    let mut renamed = Vec::new();
    for (done, binary) in lacking.iter().enumerate() {
        let library = &binary.name;
        let go_on = &mut |downloading| go_on(Progress { library, done, total, downloading });
        let mut finder =
            Finder { search: &search, downloads: options.debuginfod, obstacle: None, go_on };
        let mut outcome = Outcome { library: library.clone(), ..Outcome::default() };
        if let Some(mut symbolizer) = finder.symbolizer(binary)? {
            for locations in binary.locations.chunks(1024) {
                finder.check()?;
                renamed.extend(locations.iter().filter_map(|&location| {
                    let names =
                        binary.rename(&mut builder, location, &mut symbolizer, &mut outcome);
                    Some((location, names?))
                }));
            }
            builder.library_mut(binary.id).by_file_offset = false;
            finder.obstacle = symbolizer.take_warning().or(finder.obstacle);
        }
        outcome.still_unnamed = binary.unnamed - outcome.gained_names;
        if outcome.still_unnamed == 0 {
            builder.library_mut(binary.id).advice = None;
            named.push(binary.path.as_path());
        }
        outcomes.push(Outcome { obstacle: finder.obstacle, ..outcome });
    }
    outcomes.extend(generated.store(&mut builder));
    renamed.iter().for_each(|(location, names)| name_location(&mut builder, *location, names));
    let mut profile = builder.finish();
    profile.warnings_mut().retain(|warning| {
        warning.kind != WarningKind::NoNames || !named.contains(&Path::new(&warning.subject))
    });
    Ok((profile, outcomes))
}

/// A binary that lacks names or lines.
struct IncompleteBinary {
    id: LibraryId,
    name: String,
    path: PathBuf,
    build_id: Option<Vec<u8>>,
    by_file_offset: bool,
    locations: Vec<LocationId>,
    unnamed: usize,
    has_lines: bool,
}

/// Those with the most unnamed addresses come first.
fn lacking_binaries(profile: &Snapshot, options: &Options) -> Vec<IncompleteBinary> {
    let mut locations = vec![Vec::new(); profile.libraries.len()];
    for (id, location) in profile.locations.entries().filter(|(_, row)| row.address != 0) {
        if let Some(library) = location.library {
            locations[library.0 as usize].push(id);
        }
    }
    let binaries =
        profile.libraries.entries().zip(locations).map(|((id, row), locations)| IncompleteBinary {
            id,
            name: profile.strings[row.name].to_owned(),
            path: Path::new(&profile.strings[row.path]).to_owned(),
            build_id: build_id_from_hex(&profile.strings[row.build_id]),
            by_file_offset: row.by_file_offset,
            unnamed: locations.iter().filter(|&&at| is_unnamed(profile, at)).count(),
            has_lines: locations.iter().any(|&at| has_line(profile, at)),
            locations,
        });
    let mut lacking: Vec<_> = binaries
        .filter(|binary| profile.libraries[binary.id].kind == CodeKind::User)
        .filter(|binary| !binary.locations.is_empty() && (binary.unnamed > 0 || !binary.has_lines))
        .filter(|binary| options.only.as_ref().is_none_or(|only| only.contains(&binary.id)))
        .collect();
    lacking.sort_by_key(|binary| std::cmp::Reverse(binary.unnamed));
    lacking
}

fn is_unnamed(profile: &smolder_model::Definitions, location: LocationId) -> bool {
    profile.frames(location).iter().all(|frame| profile.functions[frame.function].unnamed)
}

fn has_line(profile: &smolder_model::Definitions, location: LocationId) -> bool {
    profile.frames(location).iter().any(|frame| frame.line != 0)
}

impl IncompleteBinary {
    /// The location's new names, unless its old ones are as good.
    fn rename(
        &self,
        builder: &mut Builder,
        location: LocationId,
        symbolizer: &mut Symbolizer,
        outcome: &mut Outcome,
    ) -> Option<Names> {
        let mut stored = builder.definitions().locations[location].address;
        if self.by_file_offset {
            stored = symbolizer.binary().elf_address(FileOffset(stored))?.0;
            builder.set_address(location, stored);
        }
        let profile = builder.definitions();
        let address = ElfAddress(stored);
        let mut frames = Vec::new();
        symbolizer.lookup(address, &mut frames);
        let was_unnamed = is_unnamed(profile, location);
        let Some(innermost) = frames.last() else {
            let regrouped = was_unnamed && self.by_file_offset;
            return regrouped.then(|| Names::Offset(symbolizer.function_start(address).0));
        };
        outcome.gained_names += usize::from(was_unnamed);
        outcome.gained_lines += usize::from(innermost.line != 0 && !has_line(profile, location));
        // All of a function's addresses take their names from one source, or it would be two rows.
        let least = if self.has_lines { Quality::Lines } else { Quality::Functions };
        (was_unnamed || symbolizer.quality() >= least).then_some(Names::Found(frames))
    }
}
