//! What a recording of allocations comes to.

use super::{Finding, FindingKind, Page};
use crate::{Cancel, N_, Query, Sentence, View, Weight, heap, text};

pub(super) fn allocations(view: &View) -> Option<Finding> {
    if view.profile().tables.heap.is_empty() {
        return None;
    }
    let query = Query { weight: Weight::Allocated, ..view.query().clone() };
    let allocated =
        view.analysis().view(&query, &Cancel::new()).ok().filter(|it| !it.is_empty())?;
    let (count, leaked) = heap::count_and_leaked(&allocated);
    let statement =
        N_("{allocated} was allocated (allocations: {count}), of which {leaked} was never freed.");
    let statement = Sentence::new(statement)
        .with("allocated", text::bytes(allocated.total()))
        .with("count", text::count(count))
        .with("leaked", text::bytes(leaked));
    Some(Finding::new(FindingKind::Allocations, statement).see(Page::Callgraph, query))
}
