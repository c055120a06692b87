//! Lays costs beside the disassembly.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use smolder_analysis::{Cancel, Code, Error, N_, Sentence, Total, View};
use smolder_import::OpenOptions;
use smolder_model::{FunctionId, Library, LocationId, Snapshot};
use smolder_symbols::*;

/// The machine code of one function, into which the code that was asked for may be inlined.
#[derive(Clone, Debug)]
pub struct Routine {
    pub function: FunctionId,
    /// In order of address. Without the binary, only those that have a cost, and without text.
    pub rows: Vec<InstructionRow>,
    pub warning: Option<Sentence>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct InstructionRow {
    pub address: u64,
    pub text: String,
    /// Of the innermost function at this address; empty and 0 when unknown.
    pub file: String,
    pub line: u32,
    pub self_weight: f64,
    pub total: f64,
}

/// Every function whose machine code holds a sampled part of `code`, the heaviest first.
pub fn routines(
    view: &View,
    code: &Code,
    options: &OpenOptions,
    cancel: &Cancel,
) -> Result<Vec<Routine>, Error> {
    let profile = view.profile();
    let mut by_function = BTreeMap::<FunctionId, Vec<Total<LocationId>>>::new();
    for cost in view.instructions(code, cancel)? {
        by_function.entry(profile.frames(cost.key)[0].function).or_default().push(cost);
    }

    let search = DebugSearch::with_directories(options.debug_directories.clone());
    let mut symbolizers = BTreeMap::new();
    let mut routines = Vec::new();
    for (function, costs) in by_function {
        if cancel.is_cancelled() {
            return Err(Error::Cancelled);
        }
        let id = profile.functions[function].library;
        let library = id.map(|id| profile.libraries[id]).unwrap_or_default();
        let symbolizer =
            symbolizers.entry(id).or_insert_with(|| open(profile, &library, options, &search));
        let rows = symbolizer.as_mut().and_then(|it| disassembled(profile, &library, it, &costs));
        let warning = rows.is_none().then(|| {
            let warning = N_("The code of `{function}` could not be read from {binary}, so only addresses are shown.");
            Sentence::new(warning).with("function", profile.function_name(function)).with("binary", &profile.strings[library.name])
        });
        routines.push(Routine {
            function,
            rows: rows.unwrap_or_else(|| bare(profile, &costs)),
            warning,
        });
    }
    let weight = |routine: &Routine| routine.rows.iter().map(|row| row.total).sum::<f64>();
    routines.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
    Ok(routines)
}

fn open(
    profile: &Snapshot,
    library: &Library,
    options: &OpenOptions,
    search: &DebugSearch,
) -> Option<Symbolizer> {
    let path = Path::new(&profile.strings[library.path]);
    let build_id = build_id_from_hex(&profile.strings[library.build_id]);
    // Only a build id can say that the program which the user named is this library.
    let named = options.binary.as_deref().filter(|_| build_id.is_some());
    let binary = named
        .into_iter()
        .chain([path])
        .find_map(|it| search.find_binary(it, build_id.as_deref()))?;
    Some(Symbolizer::new(Arc::new(binary), path, Vec::new(), search))
}

fn bare(profile: &Snapshot, costs: &[Total<LocationId>]) -> Vec<InstructionRow> {
    let row = |&Total { key, self_weight, total }: &Total<LocationId>| {
        let frame = profile.frames(key).last().copied().unwrap_or_default();
        let address = profile.locations[key].address;
        let file = profile.strings[frame.file].into();
        InstructionRow { address, text: String::new(), file, line: frame.line, self_weight, total }
    };
    let mut rows: Vec<_> = costs.iter().map(row).collect();
    rows.sort_by_key(|row| row.address);
    rows
}

fn disassembled(
    profile: &Snapshot,
    library: &Library,
    symbolizer: &mut Symbolizer,
    costs: &[Total<LocationId>],
) -> Option<Vec<InstructionRow>> {
    let binary = Arc::clone(symbolizer.binary());
    // A function can be in several pieces, such as a hot and a cold one.
    let mut rows = BTreeMap::<u64, InstructionRow>::new();
    let mut pieces = Vec::new();
    for cost in costs {
        let address = profile.locations[cost.key].address;
        let address = if library.by_file_offset {
            binary.elf_address(FileOffset(address))?
        } else {
            ElfAddress(address)
        };
        let piece = symbolizer.function_range(address)?;
        if !pieces.contains(&piece) {
            let instructions =
                disassemble(&binary, piece.clone()).ok().filter(|it| !it.is_empty())?;
            rows.extend(
                instructions.into_iter().map(|it| (it.address.0, describe(symbolizer, it, &piece))),
            );
            pieces.push(piece);
        }
        // A caller's address points into its call instruction, not at its start.
        let (_, row) = rows.range_mut(..=address.0).next_back()?;
        row.self_weight += cost.self_weight;
        row.total += cost.total;
    }
    Some(rows.into_values().collect())
}

fn describe(
    symbolizer: &mut Symbolizer,
    instruction: Instruction,
    piece: &std::ops::Range<ElfAddress>,
) -> InstructionRow {
    let Instruction { address, mut text, target, .. } = instruction;
    let mut frames = Vec::new();
    if let Some(target) = target.filter(|target| !piece.contains(target)) {
        symbolizer.lookup(target, &mut frames);
        text.extend(frames.first().map(|callee| format!(" <{}>", callee.name)));
    }
    symbolizer.lookup(address, &mut frames);
    let file = frames.last().and_then(|frame| frame.file.as_deref()).unwrap_or_default().into();
    let line = frames.last().map_or(0, |frame| frame.line);
    InstructionRow { address: address.0, text, file, line, ..InstructionRow::default() }
}
