//! What is being asked.

use smolder_model::{FunctionId, LibraryId, Snapshot};

use crate::critical::launched_command;
use crate::{Fold, Selection, Weight};

/// Everything that decides what a page shows. A history of these gives back and forward.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Query {
    pub selection: Selection,
    pub weight: Weight,
    pub shape: Shape,
}

impl Query {
    /// The selection that samples must fit. A thread that is the subject of a critical path does
    /// not keep the other threads off it, and nor does the process of a call or a mark.
    pub(crate) fn samples_selection(&self, profile: &Snapshot) -> Selection {
        let Selection { threads, marks, call, time, .. } = &self.selection;
        let is_about_threads = marks.is_none()
            && call.is_none()
            && (threads.is_some() || launched_command(profile).is_none());
        if self.weight == Weight::Critical && is_about_threads {
            return Selection { time: time.clone(), ..Selection::default() };
        }
        if let Some(calls) = marks.filter(|marks| marks.are_calls())
            && self.weight == Weight::Critical
        {
            // The path holds nothing but the time of these calls.
            let time = time.clone().or_else(|| Some(calls.spans(profile)));
            return Selection { time, threads: threads.clone(), ..Selection::default() };
        }
        if self.weight == Weight::Critical && (marks.is_some() || call.is_some()) {
            return Selection { processes: None, ..self.selection.clone() };
        }
        self.selection.clone()
    }
}

/// Some functions of a profile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Code {
    Function(FunctionId),
    Library(LibraryId),
    /// The functions of exactly this name, or else the libraries of this name or path, or else a
    /// regular expression to look for in function names, or else the functions of this short name.
    Named(String),
}

/// How processes or threads appear in a call tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    /// They get no level of their own.
    Merged,
    /// Those that share a name share a node.
    ByName,
    ById,
}

/// How stacks are rewritten before they are counted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape {
    pub processes: Split,
    pub threads: Split,
    /// Keeps only the stacks that pass through each of these, and keeps them whole.
    pub focus: Vec<Code>,
    /// Keeps only the stacks that pass through this, and starts them there.
    pub root: Option<Code>,
    /// Leaves these frames out, so that their own cost goes to their callers.
    pub hide: Vec<Code>,
    /// Hides the kernel and the distribution's shared libraries.
    pub hide_system: bool,
    /// Leaves out the waits of threads that had nothing to do. A critical path keeps them.
    pub hide_idle: bool,
    /// A call to a function that is already on the stack goes back to that frame.
    pub collapse_recursion: bool,
    /// Shows inlined functions as frames of their own.
    pub inlined: bool,
    /// Trees show each [`Fold`] as one frame. Generics are shortened, and processes go by their
    /// whole names and their scripts. No weight changes.
    pub simplify: bool,
    /// The folds whose frames are shown all the same.
    pub opened: Vec<Fold>,
}

impl Shape {
    pub fn open(&mut self, fold: Fold) {
        if !self.opened.contains(&fold) {
            self.opened.push(fold);
        }
    }
}

impl Default for Shape {
    fn default() -> Self {
        Self {
            processes: Split::ByName,
            threads: Split::Merged,
            focus: Vec::new(),
            root: None,
            hide: Vec::new(),
            hide_system: false,
            hide_idle: false,
            collapse_recursion: false,
            inlined: true,
            simplify: false,
            opened: Vec::new(),
        }
    }
}
