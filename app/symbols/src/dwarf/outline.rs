//! Which functions a unit holds, what is inlined in each, and which scopes they lie in.

use std::ops::Range;
use std::sync::OnceLock;

use gimli::DwTag;
use rustc_hash::FxHashMap;

use super::entry::{Entry, Reference};
use super::range_index::RangeIndex;
use super::unit::Unit;
use crate::Error;
use crate::once::once;

#[derive(Default)]
pub(super) struct Outline {
    functions: Vec<Function>,
    by_address: RangeIndex<usize>,
    /// An address in the out-of-line copy of each function that is also inlined.
    copies: FxHashMap<Reference, u64>,
    /// In the order of their entries.
    scopes: Vec<Scope>,
}

pub(super) struct Function {
    pub offset: usize,
    pub address: u64,
    inlined: OnceLock<Inlined>,
}

#[derive(Default)]
struct Inlined {
    /// In the order of their entries, so a caller comes before its callees.
    calls: Vec<Call>,
    ranges: Vec<Range<u64>>,
}

pub(super) struct Call {
    pub callee: Option<Reference>,
    pub file: Option<u64>,
    pub line: u32,
    ranges: Range<usize>,
    /// The first call that does not lie inside this one.
    next: usize,
}

/// A namespace, type or function that has entries inside it.
pub(super) struct Scope {
    pub tag: DwTag,
    pub entries: Range<usize>,
    parent: Option<usize>,
}

impl Outline {
    pub fn read(unit: &Unit) -> Result<Self, Error> {
        let mut outline = Self::default();
        let mut ranges = Vec::new();
        let mut open: Vec<(isize, usize)> = Vec::new();
        let mut entries = unit.entries(None)?;
        while !entries.is_empty() {
            let offset = entries.next_offset().0;
            let depth = entries.next_depth();
            while let Some((_, closed)) = open.pop_if(|scope| scope.0 >= depth) {
                outline.scopes[closed].entries.end = offset;
            }
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            let tag = abbreviation.tag();
            if abbreviation.has_children() && is_scope(tag) {
                let parent = open.last().map(|scope| scope.1);
                open.push((depth, outline.scopes.len()));
                outline.scopes.push(Scope { tag, entries: offset..usize::MAX, parent });
            }
            let places_code = |attribute: &gimli::AttributeSpecification| {
                matches!(attribute.name(), gimli::DW_AT_low_pc | gimli::DW_AT_ranges)
            };
            if tag != gimli::DW_TAG_subprogram || !abbreviation.attributes().iter().any(places_code)
            {
                entries.skip_attributes(abbreviation.attributes())?;
                continue;
            }
            let entry = Entry::read(&mut entries, abbreviation)?;
            let first = ranges.len();
            unit.ranges(&entry, |range| ranges.push((range, outline.functions.len())))?;
            if let Some(address) = ranges.get(first).map(|(range, _)| range.start) {
                outline.functions.push(Function { offset, address, inlined: OnceLock::new() });
                outline.copies.extend(entry.origin.map(|origin| (origin, address)));
            }
        }
        Ok(Self { by_address: RangeIndex::new(ranges), ..outline })
    }

    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    pub fn function_at(&self, address: u64) -> Option<&Function> {
        self.by_address.holding(address).next().map(|&index| &self.functions[index])
    }

    pub fn copy_of(&self, function: Reference) -> Option<u64> {
        self.copies.get(&function).copied()
    }

    /// The scopes around the entry at `offset`, innermost first.
    pub fn scopes_around(&self, offset: usize) -> impl Iterator<Item = &Scope> {
        let before = self.scopes.partition_point(|scope| scope.entries.start < offset);
        let parent = |scope: &&Scope| scope.parent.map(|index| &self.scopes[index]);
        std::iter::successors(self.scopes[..before].last(), parent)
            .filter(move |scope| scope.entries.contains(&offset))
    }
}

fn is_scope(tag: DwTag) -> bool {
    matches!(
        tag,
        gimli::DW_TAG_namespace
            | gimli::DW_TAG_class_type
            | gimli::DW_TAG_structure_type
            | gimli::DW_TAG_union_type
            | gimli::DW_TAG_subprogram
    )
}

impl Function {
    /// All that is inlined in it.
    pub fn callees(&self, unit: &Unit) -> Result<impl Iterator<Item = Reference>, Error> {
        let inlined = once(&self.inlined, || Inlined::read(unit, self.offset))?;
        Ok(inlined.calls.iter().filter_map(|call| call.callee))
    }

    /// The inlined calls that lead to `address`, outermost first.
    pub fn calls_at(&self, unit: &Unit, address: u64) -> Result<Vec<&Call>, Error> {
        let Inlined { calls, ranges } = once(&self.inlined, || Inlined::read(unit, self.offset))?;
        let mut chain = Vec::new();
        let mut index = 0;
        let mut end = calls.len();
        while let Some(call) = calls[..end].get(index) {
            if ranges[call.ranges.clone()].iter().any(|range| range.contains(&address)) {
                chain.push(call);
                (index, end) = (index + 1, call.next.min(end));
            } else {
                index = call.next;
            }
        }
        Ok(chain)
    }
}

impl Inlined {
    fn read(unit: &Unit, function: usize) -> Result<Self, Error> {
        let Self { mut calls, mut ranges } = Self::default();
        let mut open: Vec<(isize, usize)> = Vec::new();
        // While inside a nested function, whose inlined calls are its own: its depth.
        let mut nested = None;
        let mut entries = unit.entries(Some(function))?;
        while !entries.is_empty() {
            let depth = entries.next_depth();
            if depth <= 0 && entries.next_offset().0 != function {
                break;
            }
            while let Some((_, closed)) = open.pop_if(|call| call.0 >= depth) {
                calls[closed].next = calls.len();
            }
            nested = nested.filter(|&nested| depth > nested);
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            if abbreviation.tag() == gimli::DW_TAG_subprogram && depth > 0 {
                nested = nested.or(Some(depth));
            }
            if abbreviation.tag() != gimli::DW_TAG_inlined_subroutine || nested.is_some() {
                entries.skip_attributes(abbreviation.attributes())?;
                continue;
            }
            let entry = Entry::read(&mut entries, abbreviation)?;
            let first = ranges.len();
            unit.ranges(&entry, |range| ranges.push(range))?;
            open.push((depth, calls.len()));
            let Entry { origin: callee, call_file: file, call_line: line, .. } = entry;
            calls.push(Call { callee, file, line, ranges: first..ranges.len(), next: usize::MAX });
        }
        Ok(Self { calls, ranges })
    }
}
