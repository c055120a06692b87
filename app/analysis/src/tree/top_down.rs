//! From processes down. A node is a range of paths in each block and thread that has it.

use smolder_model::StringId;

use super::node::{Node, group};
use super::pieces::{Below, Bundle, Context, Key, Piece, total};
use crate::{Label, View};

/// What lies below a node that is not open yet.
pub(super) struct Callees(Below);

impl Callees {
    pub fn of_root(view: &View, root: &mut Node) -> Self {
        Self::new(view, root, outermost(Piece::all(view).collect()))
    }

    /// Fills in what the bundles say about the node. The heaviest gives it its category.
    fn new(view: &View, node: &mut Node, bundles: Vec<Bundle>) -> Self {
        let mut heaviest = f64::NEG_INFINITY;
        node.total = 0.0;
        for (context, pieces) in &bundles {
            let weight = total(view, pieces);
            node.total += weight;
            if weight > heaviest {
                heaviest = weight;
                node.category = context.inherited.own;
            }
        }
        if node.parent.is_none() {
            node.total = view.total();
        }
        let below = Below::new(view, node.label, bundles);
        if groups_follow(view, node.label) {
            node.has_children = !view.is_empty();
        } else {
            node.has_children = below.has_callees(view);
            node.self_weight = if node.has_children { below.own_weight(view) } else { node.total };
        }
        Self(below)
    }

    pub fn open(&self, view: &View, parent: &Node) -> Vec<(Node, Self)> {
        let children = match &self.0 {
            Below::Frame(bundles) if groups_follow(view, parent.label) => {
                by_task(view, parent.label, bundles)
            }
            below => below.callees(view),
        };
        let child = |((label, inlined), bundles)| {
            let mut node = Node { inlined, ..parent.child(label) };
            let callees = Self::new(view, &mut node, bundles);
            (node, callees)
        };
        children.into_iter().map(child).collect()
    }
}

/// Pieces that have no frame above them.
fn outermost(pieces: Vec<Piece>) -> Vec<Bundle> {
    vec![(Context::default(), pieces)]
}

fn by_task(view: &View, above: Label, bundles: &[Bundle]) -> Vec<(Key, Vec<Bundle>)> {
    let labelled = bundles.iter().flat_map(|(_, pieces)| pieces).filter_map(|piece| {
        let process = view.groups.process(piece.thread).filter(|_| above == Label::All);
        Some((process.or_else(|| view.groups.thread(piece.thread))?, piece.clone()))
    });
    group(labelled).into_iter().map(|(label, pieces)| ((label, false), outermost(pieces))).collect()
}

/// Whether a level of processes or of threads comes next.
fn groups_follow(view: &View, label: Label) -> bool {
    match label {
        Label::All => view.groups.has_processes() || view.groups.has_threads(),
        Label::Process(_) => view.groups.has_threads(),
        _ => false,
    }
}

impl View {
    /// Gives each distinct path of the top-down tree that has weight of its own: its labels from
    /// the process down, each with whether it was inlined, and that weight.
    pub fn for_each_path<E>(
        &self,
        mut visit: impl FnMut(&[(Label, bool)], f64) -> Result<(), E>,
    ) -> Result<(), E> {
        let groups = group(Piece::all(self).map(|piece| {
            let has_name = self.profile().process_of(piece.thread).name != StringId::EMPTY;
            let process = self.groups.process(piece.thread).filter(|_| has_name);
            ([process, self.groups.thread(piece.thread)], piece)
        }));
        for (tasks, pieces) in groups {
            let mut labels =
                Vec::from_iter(tasks.into_iter().flatten().map(|label| (label, false)));
            let base = labels.len();
            // Each with the number of labels above it.
            let mut waiting = vec![(base, None::<Key>, outermost(pieces))];
            while let Some((above, key, bundles)) = waiting.pop() {
                labels.truncate(above);
                labels.extend(key);
                if let [(_, pieces)] = &bundles[..]
                    && let [piece] = &pieces[..]
                    && !self.query().shape.simplify
                {
                    self.list_paths(piece, base, &mut labels, &mut visit)?;
                    continue;
                }
                let below = Below::new(self, key.map_or(Label::All, |key| key.0), bundles);
                let weight = below.own_weight(self);
                if weight != 0.0 {
                    visit(&labels, weight)?;
                }
                let callees = below.callees(self).into_iter().rev();
                waiting.extend(callees.map(|(key, bundles)| (labels.len(), Some(key), bundles)));
            }
        }
        Ok(())
    }

    /// The raw paths of one piece need no merging. `labels` has `base` tasks and the shared frames.
    fn list_paths<E>(
        &self,
        piece: &Piece,
        base: usize,
        labels: &mut Vec<Key>,
        visit: &mut impl FnMut(&[Key], f64) -> Result<(), E>,
    ) -> Result<(), E> {
        let (slice, paths) = piece.of(self);
        let index = slice.index();
        let common = labels.len() - base;
        for path in paths {
            let kept = index.shared(path).max(common);
            labels.truncate(base + kept);
            let calls = (kept..index.depth(path)).map(|depth| index.call_at(path, depth));
            labels.extend(calls.map(|call| self.frame_label(call, None)));
            let weight = slice.weight(path..path + 1);
            if weight != 0.0 {
                visit(labels, weight)?;
            }
        }
        Ok(())
    }
}
