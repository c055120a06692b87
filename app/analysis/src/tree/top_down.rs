//! From processes down. A node is a range of paths in each block and thread that has it.

use std::ops::Range;

use smolder_model::paths::Call;
use smolder_model::{StringId, ThreadId};

use super::node::{Node, group};
use crate::categories::Inherited;
use crate::slice::Slice;
use crate::{Label, View};

#[derive(Clone)]
struct Piece {
    slice: u32,
    thread: ThreadId,
    paths: Range<u32>,
}

impl Piece {
    fn of<'a>(&self, view: &'a View) -> (&'a Slice, Range<usize>) {
        (&view.slices[self.slice as usize], self.paths.start as usize..self.paths.end as usize)
    }
}

fn all_pieces(view: &View) -> impl Iterator<Item = Piece> + '_ {
    (0..).zip(view.slices.iter()).flat_map(|(number, slice)| {
        slice.threads.iter().map(move |(thread, paths)| Piece {
            slice: number,
            thread: *thread,
            paths: paths.start as u32..paths.end as u32,
        })
    })
}

/// Divides pieces whose paths share `depth` frames by their next one.
fn by_callee(view: &View, pieces: &[Piece], depth: usize) -> Vec<(Call, Vec<Piece>)> {
    group(pieces.iter().flat_map(|piece| {
        let (slice, paths) = piece.of(view);
        slice.callees(paths, depth).map(|(call, paths)| {
            (call, Piece { paths: paths.start as u32..paths.end as u32, ..piece.clone() })
        })
    }))
}

fn own_weight(view: &View, pieces: &[Piece], depth: usize) -> f64 {
    pieces.iter().fold(0.0, |sum, piece| {
        let (slice, paths) = piece.of(view);
        let [own, _] = slice.split_own(paths, depth);
        sum + slice.weight(own)
    })
}

/// What lies below a node that is not open yet.
pub(super) struct Callees {
    pieces: Vec<Piece>,
    /// How many frames its paths share.
    depth: usize,
    inherited: Inherited,
}

impl Callees {
    pub fn of_root(view: &View, root: &mut Node) -> Self {
        Self::new(view, root, all_pieces(view).collect(), 0, Inherited::default())
    }

    /// Fills in what the pieces say about the node.
    fn new(
        view: &View,
        node: &mut Node,
        pieces: Vec<Piece>,
        depth: usize,
        inherited: Inherited,
    ) -> Self {
        let are_groups_next = groups_follow(view, node.label);
        node.category = inherited.own;
        node.total = 0.0;
        for piece in &pieces {
            let (slice, paths) = piece.of(view);
            node.total += slice.weight(paths.clone());
            let [_, rest] = slice.split_own(paths, depth);
            node.has_children = node.has_children || are_groups_next || slice.has_weight(rest);
        }
        if node.parent.is_none() {
            node.total = view.total();
        }
        if !node.has_children {
            node.self_weight = node.total;
        } else if !are_groups_next {
            node.self_weight = own_weight(view, &pieces, depth);
        }
        Self { pieces, depth, inherited }
    }

    pub fn open(&self, view: &View, parent: &Node) -> Vec<(Node, Self)> {
        if groups_follow(view, parent.label) {
            return self.open_groups(view, parent);
        }
        let child = |(call, pieces): (Call, Vec<Piece>)| {
            let function = call.function();
            let mut node =
                Node { inlined: call.inlined(), ..parent.child(Label::Function(function)) };
            let classifier = view.analysis().classifier();
            let inherited = classifier.step(self.inherited, parent.label.function(), function);
            let callees = Self::new(view, &mut node, pieces, self.depth + 1, inherited);
            (node, callees)
        };
        by_callee(view, &self.pieces, self.depth).into_iter().map(child).collect()
    }

    fn open_groups(&self, view: &View, parent: &Node) -> Vec<(Node, Self)> {
        let labelled = self.pieces.iter().filter_map(|piece| {
            let process = view.groups.process(piece.thread).filter(|_| parent.label == Label::All);
            Some((process.or_else(|| view.groups.thread(piece.thread))?, piece.clone()))
        });
        let child = |(label, pieces)| {
            let mut node = parent.child(label);
            let callees = Self::new(view, &mut node, pieces, 0, Inherited::default());
            (node, callees)
        };
        group(labelled).into_iter().map(child).collect()
    }
}

/// Whether a level of processes or of threads comes next.
fn groups_follow(view: &View, label: Label) -> bool {
    match label {
        Label::All => view.groups.has_processes() || view.groups.has_threads(),
        Label::Process(_) => view.groups.has_threads(),
        _ => false,
    }
}

fn labelled(call: Call) -> (Label, bool) {
    (Label::Function(call.function()), call.inlined())
}

impl View {
    /// Gives each distinct path of the top-down tree that has weight of its own: its labels from
    /// the process down, each with whether it was inlined, and that weight.
    pub fn for_each_path<E>(
        &self,
        mut visit: impl FnMut(&[(Label, bool)], f64) -> Result<(), E>,
    ) -> Result<(), E> {
        let groups = group(all_pieces(self).map(|piece| {
            let has_name = self.profile().process_of(piece.thread).name != StringId::EMPTY;
            let process = self.groups.process(piece.thread).filter(|_| has_name);
            ([process, self.groups.thread(piece.thread)], piece)
        }));
        for (tasks, pieces) in groups {
            let mut labels =
                Vec::from_iter(tasks.into_iter().flatten().map(|label| (label, false)));
            let base = labels.len();
            let mut waiting = vec![(0, None, pieces)];
            while let Some((depth, call, pieces)) = waiting.pop() {
                labels.truncate(base + depth - usize::from(call.is_some()));
                labels.extend(call.map(labelled));
                if let [piece] = &pieces[..] {
                    self.list_paths(piece, base, &mut labels, &mut visit)?;
                    continue;
                }
                let weight = own_weight(self, &pieces, depth);
                if weight != 0.0 {
                    visit(&labels, weight)?;
                }
                let callees = by_callee(self, &pieces, depth).into_iter().rev();
                waiting.extend(callees.map(|(call, pieces)| (depth + 1, Some(call), pieces)));
            }
        }
        Ok(())
    }

    /// The paths of one piece need no merging. `labels` has `base` tasks and the shared frames.
    fn list_paths<E>(
        &self,
        piece: &Piece,
        base: usize,
        labels: &mut Vec<(Label, bool)>,
        visit: &mut impl FnMut(&[(Label, bool)], f64) -> Result<(), E>,
    ) -> Result<(), E> {
        let (slice, paths) = piece.of(self);
        let index = slice.index();
        let common = labels.len() - base;
        for path in paths {
            let kept = index.shared(path).max(common);
            labels.truncate(base + kept);
            labels.extend(
                (kept..index.depth(path)).map(|depth| labelled(index.call_at(path, depth))),
            );
            let weight = slice.weight(path..path + 1);
            if weight != 0.0 {
                visit(labels, weight)?;
            }
        }
        Ok(())
    }
}
