//! Code that a program has copied onto other memory at the same address, to have it on huge pages.
//!
//! The kernel does not report unmapping, so anonymous memory in a library's place may instead be
//! a JIT's, after the library was unloaded. It counts as the library's only if it has the exact
//! extent of the code, or consists of whole huge pages inside it. A program is never unloaded.

use std::ops::Range;

use smolder_symbols::{Binary, FileOffset, RuntimeAddress, Segment};

use crate::Mapping;

const HUGE_PAGE_SIZE: u64 = 2 << 20;

/// The part of `memory` that holds the code of the binary which `neighbour` maps. The neighbour
/// overlaps or touches the memory, and may map any of the binary's segments.
pub(crate) fn moved_code(memory: &Mapping, neighbour: &Mapping) -> Option<Mapping> {
    let binary = neighbour.module.as_ref()?.binary().ok()?;
    // A packed program replaces its own code with other code.
    if binary.sections().is_empty() {
        return None;
    }
    let wanted = memory.start.0..memory.end.0;
    // Segments can share a page of the file, so the neighbour may be any of several.
    let mut placements: Vec<Placement> = placements(binary, neighbour).collect();
    placements.sort_by_key(|placement| (placement.code != wanted, !placement.is_neighbours));
    let Placement { code, file_offset, .. } = placements.into_iter().find(|placement| {
        placement.code == wanted
            || placement.is_neighbours && binary.is_program()
            || is_huge_pages_in(&wanted, &placement.code)
    })?;
    let start = wanted.start.max(code.start);
    let end = wanted.end.min(code.end);
    (start < end).then(|| Mapping {
        start: RuntimeAddress(start),
        end: RuntimeAddress(end),
        file_offset: FileOffset(file_offset.wrapping_add(start - code.start)),
        module: neighbour.module.clone(),
    })
}

/// Where an executable segment may be in the process.
struct Placement {
    code: Range<u64>,
    file_offset: u64,
    /// This follows from taking the neighbour for a part of that very segment.
    is_neighbours: bool,
}

fn placements(binary: &Binary, neighbour: &Mapping) -> impl Iterator<Item = Placement> {
    let FileOffset(offset) = neighbour.file_offset;
    let holds_neighbour = move |segment: &&Segment| segment.mapped_file_range().contains(&offset);
    binary.segments().iter().filter(holds_neighbour).flat_map(move |mapped| {
        let bias =
            neighbour.start.0.wrapping_sub(offset.wrapping_add(mapped.address_less_offset()));
        binary.segments().iter().filter(|segment| segment.executable).map(move |segment| {
            let pages = segment.mapped_file_range();
            let shift = bias.wrapping_add(segment.address_less_offset());
            Placement {
                code: pages.start.wrapping_add(shift)..pages.end.wrapping_add(shift),
                file_offset: pages.start,
                is_neighbours: std::ptr::eq(mapped, segment),
            }
        })
    })
}

fn is_huge_pages_in(memory: &Range<u64>, code: &Range<u64>) -> bool {
    let is_aligned = [memory.start, memory.end].iter().all(|end| end % HUGE_PAGE_SIZE == 0);
    is_aligned && code.start <= memory.start && memory.end <= code.end
}
