//! The paths below a node of the top-down tree, and how they divide among its children.

use std::ops::Range;

use smolder_model::ThreadId;
use smolder_model::paths::Call;

use super::node::group;
use crate::categories::Inherited;
use crate::slice::Slice;
use crate::{Fold, Label, View};

/// Neighbouring paths of one block and thread.
#[derive(Clone)]
pub(super) struct Piece {
    slice: u32,
    pub thread: ThreadId,
    paths: Range<u32>,
    /// How many frames they share. Below a fold, this differs between the pieces of one node.
    depth: u32,
}

impl Piece {
    pub fn all(view: &View) -> impl Iterator<Item = Self> + '_ {
        (0..).zip(view.slices.iter()).flat_map(|(number, slice)| {
            slice.threads.iter().map(move |(thread, paths)| Self {
                slice: number,
                thread: *thread,
                paths: paths.start as u32..paths.end as u32,
                depth: 0,
            })
        })
    }

    pub fn of<'a>(&self, view: &'a View) -> (&'a Slice, Range<usize>) {
        (&view.slices[self.slice as usize], self.paths.start as usize..self.paths.end as usize)
    }

    fn narrowed(&self, paths: Range<usize>, depth: usize) -> Self {
        Self { paths: paths.start as u32..paths.end as u32, depth: depth as u32, ..*self }
    }
}

/// The last frame that some paths share, with what its callers decided about it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Context {
    call: Option<Call>,
    pub inherited: Inherited,
    fold: Option<Fold>,
}

impl Context {
    #[inline]
    fn step(self, view: &View, call: Call) -> Self {
        // All of a stripped program is one such run, and nothing changes along it.
        if let Some(Fold::Unnamed(library)) = self.fold {
            let function = &view.profile().functions[call.function()];
            if function.unnamed && function.library == library {
                return Self { call: Some(call), ..self };
            }
        }
        let caller = self.call.map(Call::function);
        let membership = caller.map(|caller| (caller, self.fold));
        Self {
            call: Some(call),
            inherited: view.analysis().classifier().step(self.inherited, caller, call.function()),
            fold: view.folder().and_then(|folder| folder.fold(membership, call.function())),
        }
    }
}

/// A node's pieces that have one context. A node has several only at or below a fold.
pub(super) type Bundle = (Context, Vec<Piece>);

/// A child's label, and whether it was inlined.
pub(super) type Key = (Label, bool);

pub(super) fn total(view: &View, pieces: &[Piece]) -> f64 {
    pieces
        .iter()
        .map(|piece| piece.of(view))
        .fold(0.0, |sum, (slice, paths)| sum + slice.weight(paths))
}

/// What lies below a node that is not open yet.
pub(super) enum Below {
    /// The paths through a node that is one frame, or no frame at all.
    Frame(Vec<Bundle>),
    /// The paths that leave a fold, each at its first frame outside it.
    Exits { own_weight: f64, exits: Vec<Bundle> },
}

impl Below {
    /// The `bundles` share the first frame that `label` stands for.
    pub fn new(view: &View, label: Label, bundles: Vec<Bundle>) -> Self {
        if label.fold().is_none() {
            return Self::Frame(bundles);
        }
        let mut exits = Vec::new();
        let mut own_weight = 0.0;
        for (context, pieces) in &bundles {
            for piece in pieces {
                own_weight += cross_fold(view, *context, piece, &mut exits);
            }
        }
        Self::Exits { own_weight, exits: group(exits.into_iter()) }
    }

    pub fn own_weight(&self, view: &View) -> f64 {
        match self {
            Self::Frame(bundles) => {
                let splits = splits(view, bundles);
                splits.fold(0.0, |sum, (slice, [own, _])| sum + slice.weight(own))
            }
            Self::Exits { own_weight, .. } => *own_weight,
        }
    }

    pub fn has_callees(&self, view: &View) -> bool {
        match self {
            Self::Frame(bundles) => {
                splits(view, bundles).any(|(slice, [_, rest])| slice.has_weight(rest))
            }
            Self::Exits { exits, .. } => !exits.is_empty(),
        }
    }

    pub fn callees(&self, view: &View) -> Vec<(Key, Vec<Bundle>)> {
        let bundles = match self {
            Self::Frame(bundles) => bundles.iter().flat_map(|it| by_callee(view, it)).collect(),
            Self::Exits { exits, .. } => exits.clone(),
        };
        let keyed = bundles.into_iter().filter_map(|bundle: Bundle| {
            Some((view.frame_label(bundle.0.call?, bundle.0.fold), bundle))
        });
        let mut callees = group(keyed);
        for (_, bundles) in callees.iter_mut().filter(|(_, bundles)| bundles.len() > 1) {
            let alike = group(bundles.drain(..)).into_iter();
            *bundles = alike.map(|(context, pieces)| (context, pieces.concat())).collect();
        }
        callees
    }
}

/// For each piece: the path that ends at its last shared frame, if any, and the others.
fn splits<'a>(
    view: &'a View,
    bundles: &'a [Bundle],
) -> impl Iterator<Item = (&'a Slice, [Range<usize>; 2])> {
    bundles.iter().flat_map(|(_, pieces)| pieces).map(|piece| {
        let (slice, paths) = piece.of(view);
        (slice, slice.split_own(paths, piece.depth as usize))
    })
}

/// Divides pieces by their next frame.
fn by_callee(view: &View, (context, pieces): &Bundle) -> impl Iterator<Item = Bundle> {
    let callees = group(pieces.iter().flat_map(|piece| {
        let (slice, paths) = piece.of(view);
        let depth = piece.depth as usize;
        let callees = slice.callees(paths, depth);
        callees.map(move |(call, paths)| (call, piece.narrowed(paths, depth + 1)))
    }));
    callees.into_iter().map(move |(call, pieces)| (context.step(view, call), pieces))
}

/// Follows a piece through the fold that it has entered, and gives the weight that ends inside.
/// Only the frames in the fold are read: the paths behind each exit are skipped as a whole.
fn cross_fold(
    view: &View,
    entry: Context,
    piece: &Piece,
    exits: &mut Vec<(Context, Piece)>,
) -> f64 {
    let (slice, paths) = piece.of(view);
    let index = slice.index();
    let entry_depth = piece.depth as usize;
    // Those of the present path's frames, from the entry on.
    let mut contexts = vec![entry];
    let mut own_weight = 0.0;
    let mut path = paths.start;
    'paths: while path < paths.end {
        let shared = index.shared(path).max(entry_depth);
        contexts.truncate(shared - entry_depth + 1);
        for depth in shared..index.depth(path) {
            let context = contexts[depth - entry_depth].step(view, index.call_at(path, depth));
            if context.fold != entry.fold {
                let leaving = path..index.next_fork(path + 1..paths.end, depth);
                path = leaving.end;
                if slice.has_weight(leaving.clone()) {
                    exits.push((context, piece.narrowed(leaving, depth + 1)));
                }
                continue 'paths;
            }
            contexts.push(context);
        }
        own_weight += slice.weight(path..path + 1);
        path += 1;
    }
    own_weight
}
