//! Lays costs beside the lines of source files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use smolder_analysis::{Cancel, Code, Error, N_, Sentence, Total, View};
use smolder_model::{Frame, Library, Snapshot, StringId};
use smolder_symbols::{Binary, PathMapping, build_id_to_hex, find_source};

/// How many lines are listed on either side of one that has a cost.
const CONTEXT: u32 = 5;

#[derive(Clone, Debug)]
pub struct SourceFile {
    /// Where it was found, or else where the recording says that it was.
    pub path: PathBuf,
    /// `None` when it was not found.
    lines: Option<Vec<String>>,
    /// That it is missing, or may not be the text that was compiled.
    pub warning: Option<Sentence>,
}

impl SourceFile {
    pub fn is_found(&self) -> bool {
        self.lines.is_some()
    }

    /// Counting from 1.
    pub fn line(&self, number: u32) -> Option<&str> {
        Some(self.lines.as_ref()?.get((number as usize).checked_sub(1)?)?)
    }
}

/// The part of one file in which some code has costs.
#[derive(Clone, Debug)]
pub struct SourceListing {
    pub file: SourceFile,
    /// In order, with gaps between lines that are far apart.
    pub rows: Vec<LineRow>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LineRow {
    pub number: u32,
    pub text: String,
    pub self_weight: f64,
    pub total: f64,
}

/// Reads each of one profile's source files once.
pub struct Sources<'a> {
    profile: &'a Snapshot,
    mappings: &'a [PathMapping],
    files: FxHashMap<StringId, SourceFile>,
}

impl<'a> Sources<'a> {
    pub fn new(profile: &'a Snapshot, mappings: &'a [PathMapping]) -> Self {
        Self { profile, mappings, files: FxHashMap::default() }
    }

    pub fn file(&mut self, frame: Frame) -> &SourceFile {
        let profile = self.profile;
        let mappings = self.mappings;
        self.files.entry(frame.file).or_insert_with(|| {
            let recorded = Path::new(&profile.strings[frame.file]);
            let Some((path, lines)) = find_source(recorded, mappings) else {
                let warning = Sentence::new(N_("The source file {file} was not found."))
                    .with("file", recorded.display());
                return SourceFile { path: recorded.into(), lines: None, warning: Some(warning) };
            };
            let library =
                profile.functions[frame.function].library.map(|id| &profile.libraries[id]);
            let warning = library.and_then(|library| staleness(profile, library, &path));
            SourceFile { path, lines: Some(lines), warning }
        })
    }

    /// One listing for each file that holds some of `code`, the heaviest first.
    pub fn listings(
        &mut self,
        view: &View,
        code: &Code,
        cancel: &Cancel,
    ) -> Result<Vec<SourceListing>, Error> {
        let mut by_file = BTreeMap::<StringId, Vec<Total<Frame>>>::new();
        for line in view.lines(Some(code), cancel)? {
            by_file.entry(line.key.file).or_default().push(line);
        }
        let mut listings: Vec<_> =
            by_file.values().map(|costs| listing(self.file(costs[0].key), costs)).collect();
        let weight =
            |listing: &SourceListing| listing.rows.iter().map(|row| row.total).sum::<f64>();
        listings.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
        Ok(listings)
    }
}

fn listing(file: &SourceFile, costs: &[Total<Frame>]) -> SourceListing {
    let costs: BTreeMap<u32, _> = costs.iter().map(|cost| (cost.key.line, cost)).collect();
    let nearby =
        costs.keys().flat_map(|line| line.saturating_sub(CONTEXT)..=line.saturating_add(CONTEXT));
    let numbers: BTreeSet<u32> =
        nearby.filter(|&it| costs.contains_key(&it) || file.line(it).is_some()).collect();
    let row = |number| {
        let (self_weight, total) =
            costs.get(&number).map_or((0.0, 0.0), |it| (it.self_weight, it.total));
        LineRow { number, text: file.line(number).unwrap_or_default().into(), self_weight, total }
    };
    SourceListing { file: file.clone(), rows: numbers.into_iter().map(row).collect() }
}

/// Compares a source with the binary that is now at the recorded path.
fn staleness(profile: &Snapshot, library: &Library, source: &Path) -> Option<Sentence> {
    let path = Path::new(&profile.strings[library.path]);
    let build_id =
        Binary::open_path(path).ok()?.build_id().map(build_id_to_hex).unwrap_or_default();
    let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
    // perf pads short build ids and cuts long ones.
    let recorded = &profile.strings[library.build_id];
    let template = if !build_id.starts_with(recorded) && !recorded.starts_with(&build_id) {
        N_("{binary} was rebuilt after the recording, so the lines of {file} may have moved.")
    } else if modified(source)? > modified(path)? {
        N_("{file} is newer than {binary}, so its lines may have moved.")
    } else {
        return None;
    };
    Some(
        Sentence::new(template)
            .with("file", source.display())
            .with("binary", &profile.strings[library.name]),
    )
}
