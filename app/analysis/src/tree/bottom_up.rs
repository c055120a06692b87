//! From the running functions up. A node is what is left of each path that leads to it.

use smolder_model::paths::Call;
use smolder_model::{FunctionId, ThreadId};

use super::node::{Node, group};
use crate::categories::Inherited;
use crate::folds::Folder;
use crate::{Fold, Label, View};

/// The frames of a path that no node stands for yet.
#[derive(Clone, Copy)]
struct Remainder {
    slice: u32,
    thread: ThreadId,
    /// The path that holds the innermost of them.
    holder: u32,
    frames: u32,
    weight: f64,
}

impl Remainder {
    #[inline]
    fn call(&self, view: &View) -> Option<Call> {
        let depth = self.frames.checked_sub(1)? as usize;
        Some(view.slices[self.slice as usize].index().call_at(self.holder as usize, depth))
    }

    #[inline]
    fn step_up(&mut self, view: &View) {
        self.frames -= 1;
        if let Some(depth) = self.frames.checked_sub(1) {
            let index = view.slices[self.slice as usize].index();
            self.holder = index.holder(self.holder as usize, depth as usize) as u32;
        }
    }

    fn function(&self, view: &View) -> Option<FunctionId> {
        self.call(view).map(Call::function)
    }

    /// The fold of its innermost frame, and what is left above the frames that are known by then to
    /// be in that fold too.
    fn fold(&self, view: &View, folder: Folder) -> Option<(Fold, Self)> {
        // A frame may take its fold from its caller, so go up to one that does not.
        let mut chain = Vec::new();
        let mut rest = *self;
        let mut function = rest.function(view)?;
        folder.fold(None, function)?;
        rest.step_up(view);
        while let Some(caller) = rest.function(view).filter(|&it| folder.joins(it, function)) {
            chain.push((function, rest));
            function = caller;
            rest.step_up(view);
        }
        let mut fold = folder.fold(None, function);
        for (callee, above) in chain.into_iter().rev() {
            let next = folder.fold(Some((function, fold)), callee);
            if next != fold {
                rest = above;
            }
            fold = next;
            function = callee;
        }
        Some((fold?, rest))
    }

    fn leave_fold(&mut self, view: &View, fold: Fold) {
        while let Some((next, rest)) = view.folder().and_then(|folder| self.fold(view, folder))
            && next == fold
        {
            *self = rest;
        }
    }

    /// Its label below a node that is labelled `above`.
    #[inline]
    fn label(&self, view: &View, above: Label) -> Option<Label> {
        let groups = &view.groups;
        match (above, self.call(view)) {
            (_, Some(call)) => {
                let fold = view.folder().and_then(|folder| self.fold(view, folder));
                Some(view.frame_label(call, fold.map(|(fold, _)| fold)).0)
            }
            (Label::Process(_), _) => None,
            (Label::Thread(_), _) => groups.process(self.thread),
            _ => groups.thread(self.thread).or_else(|| groups.process(self.thread)),
        }
    }
}

/// What lies below a node that is not open yet. The root lists nothing, since it has every path.
pub(super) struct Callers(Option<Vec<Remainder>>);

fn all_paths(view: &View) -> impl Iterator<Item = Remainder> + '_ {
    (0..).zip(view.slices.iter()).flat_map(|(number, slice)| {
        slice.threads.iter().flat_map(move |(thread, paths)| {
            let remainder = move |path: usize| Remainder {
                slice: number,
                thread: *thread,
                holder: path as u32,
                frames: slice.index().depth(path) as u32,
                weight: slice.weight(path..path + 1),
            };
            paths.clone().map(remainder).filter(|remainder| remainder.weight != 0.0)
        })
    })
}

impl Callers {
    pub fn of_root(view: &View, root: &mut Node) -> Self {
        root.has_children = all_paths(view).any(|path| path.label(view, Label::All).is_some());
        Self(None)
    }

    pub fn open(&self, view: &View, parent: &Node) -> Vec<(Node, Self)> {
        let labelled = |path: Remainder| Some((path.label(view, parent.label)?, path));
        let groups = match &self.0 {
            Some(paths) => group(paths.iter().copied().filter_map(labelled)),
            None => group(all_paths(view).filter_map(labelled)),
        };
        groups.into_iter().map(|(label, paths)| Self::child(view, parent, label, paths)).collect()
    }

    fn child(view: &View, parent: &Node, label: Label, mut paths: Vec<Remainder>) -> (Node, Self) {
        let mut node = parent.child(label);
        if let Some(function) = paths[0].function(view) {
            let classifier = view.analysis().classifier();
            node.category = classifier.step(Inherited::default(), None, function).own;
        }
        match label {
            Label::Function(_) => {
                node.inlined = paths.iter().all(|path| path.call(view).is_some_and(Call::inlined));
                paths.iter_mut().for_each(|path| path.step_up(view));
            }
            Label::Fold(fold) => paths.iter_mut().for_each(|path| path.leave_fold(view, fold)),
            _ => {}
        }
        node.total = paths.iter().fold(0.0, |sum, path| sum + path.weight);
        node.self_weight = if node.depth == 1 { node.total } else { 0.0 };
        node.has_children = paths.iter().any(|path| path.label(view, label).is_some());
        (node, Self(Some(paths)))
    }
}
