//! Finds the functions that a pattern names, or says why there are none.

use std::path::Path;
use std::time::{Duration, Instant};

use smolder_model::offset_name;
use smolder_symbols::{DebugSearch, ElfAddress, NamedFunction, Quality};

use super::binaries::Code;
use super::error::Error;
use super::pattern::Pattern;

pub const MOST_NAMED: usize = 5;
/// From 0 to 1. Names that are less alike are not suggested.
const LEAST_LIKENESS: f64 = 0.5;
/// Debug information can be gigabytes long, and is only read to explain something.
pub const INLINING_PATIENCE: Duration = Duration::from_secs(3);

pub struct Matches {
    /// Each with the index of its binary.
    pub functions: Vec<(usize, NamedFunction)>,
    /// A wildcard also catches functions that the user did not think of.
    pub is_exact: bool,
}

/// Libraries are searched only if the program itself has no such function. A file that the pattern
/// names by its path is added to `binaries`.
pub fn find(
    pattern: &Pattern,
    binaries: &mut Vec<Code>,
    search: &DebugSearch,
) -> Result<Matches, Error> {
    let allowed = allowed(pattern, binaries, search)?;
    let (programs, libraries): (Vec<usize>, Vec<usize>) =
        allowed.iter().partition(|&&index| binaries[index].is_program());
    let (loaders, libraries) = libraries.iter().partition(|&&index| binaries[index].is_loader());
    let groups: [Vec<usize>; 3] = [programs, libraries, loaders];
    let mut hints = vec![pattern.hint(), ""];
    hints.dedup();
    for hint in hints {
        for group in &groups {
            let found = matching(pattern, hint, group, binaries);
            if !found.functions.is_empty() {
                return Ok(found);
            }
        }
    }
    Err(explain_absence(pattern, &groups.concat(), binaries))
}

fn allowed(
    pattern: &Pattern,
    binaries: &mut Vec<Code>,
    search: &DebugSearch,
) -> Result<Vec<usize>, Error> {
    let allowed = (0..binaries.len()).filter(|&index| pattern.allows(&binaries[index].path));
    let allowed = Vec::from_iter(allowed);
    let Some(library) = pattern.library.filter(|_| allowed.is_empty()) else { return Ok(allowed) };
    let path = Path::new(library);
    if !library.contains('/') && !path.is_file() {
        return Err(Error::NoLibrary(library.into()));
    }
    let code = Code::open(path, search);
    let code = code.map_err(|cause| Error::Unreadable { path: path.into(), cause })?;
    let known = binaries.iter().position(|known| known.path == code.path);
    let index = known.unwrap_or(binaries.len());
    binaries.extend(known.is_none().then_some(code));
    Ok(vec![index])
}

/// A name that holds a star, as those of Go's methods do, is taken as it stands where it can be.
fn matching(pattern: &Pattern, hint: &str, group: &[usize], binaries: &mut [Code]) -> Matches {
    let mut functions = Vec::new();
    for &index in group {
        let code = &mut binaries[index];
        let all = code.symbolizer.functions(hint).into_iter().chain(unnamed(pattern, code));
        functions.extend(all.filter(|it| pattern.matches(&it.name)).map(|it| (index, it)));
    }
    let is_exact = functions.iter().any(|(_, function)| pattern.names(&function.name));
    functions.retain(|(_, function)| !is_exact || pattern.names(&function.name));
    functions.dedup_by_key(|(index, function)| (*index, function.start));
    Matches { functions, is_exact }
}

/// The function that reports call `libfoo.so+0x1a40`.
fn unnamed(pattern: &Pattern, code: &Code) -> Option<NamedFunction> {
    let (_, address) = pattern.function.rsplit_once("+0x")?;
    let start = ElfAddress(u64::from_str_radix(address, 16).ok()?);
    let binary = code.symbolizer.binary();
    let is_entry = binary.function_range(start)?.start == start && binary.is_frame_gone(start)?;
    let name = offset_name(&code.name(), start.0);
    is_entry.then_some(NamedFunction { name, start, is_chooser: false })
}

fn explain_absence(pattern: &Pattern, allowed: &[usize], binaries: &mut [Code]) -> Error {
    let name = pattern.function.to_owned();
    let deadline = Instant::now() + INLINING_PATIENCE;
    let mut alike = Vec::new();
    let mut stripped = None;
    for &index in allowed {
        let code = &mut binaries[index];
        let is_meant = code.is_program() || !code.is_of_system() || pattern.library.is_some();
        if is_meant {
            let hosts = code.symbolizer.inlined_into(&|it| pattern.matches(it), None, deadline);
            if !hosts.is_empty() {
                return Error::Inlined { name, hosts: first_names(hosts.iter().map(|it| &**it)) };
            }
            if code.symbolizer.quality() <= Quality::Exports {
                stripped.get_or_insert(code.name());
            }
        }
        for function in code.symbolizer.functions("") {
            let likeness = likeness(&name, &function.name);
            if likeness >= LEAST_LIKENESS {
                alike.push((likeness + if is_meant { 0.2 } else { 0.0 }, function.name));
            }
        }
    }
    alike.sort_by(|a, b| b.0.total_cmp(&a.0));
    let best = alike.first().map_or(0.0, |(likeness, _)| *likeness);
    let near = alike.iter().take_while(|(likeness, _)| *likeness > best - 0.2);
    Error::Unknown { name, nearest: first_names(near.map(|(_, name)| name.as_str())), stripped }
}

pub fn first_names<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut first: Vec<String> = Vec::new();
    for name in names {
        if first.len() < MOST_NAMED && !first.iter().any(|known| known == name) {
            first.push(name.into());
        }
    }
    first
}

/// Users often leave out a namespace, a class or a package.
fn likeness(wanted: &str, name: &str) -> f64 {
    let wanted = wanted.trim_matches('*');
    let compare = |name: &str| {
        let is_hopeless = name.len() > 2 * wanted.len() || wanted.len() > 2 * name.len();
        if is_hopeless { 0.0 } else { strsim::normalized_damerau_levenshtein(wanted, name) }
    };
    let own_name = name.rsplit([':', '.']).next().unwrap_or(name);
    let as_part = if name.contains(wanted) { 0.6 } else { 0.0 };
    compare(name).max(if own_name == name { 0.0 } else { compare(own_name) }).max(as_part)
}
