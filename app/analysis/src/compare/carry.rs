//! Asks another recording the same question.

use smolder_model::{LibraryId, Nanos, Snapshot};

use crate::labels::thread_name;
use crate::{Code, Error, Fold, Marks, Query, Scope, Selection, Shape, Weight};

impl Query {
    /// Turns a query about `from` into one about `to`. Ids go by name, and times by their
    /// distance from the start of their run.
    pub fn carried_over(&self, from: &Snapshot, to: &Snapshot) -> Result<Self, Error> {
        let library = |id: LibraryId| {
            let name = &from.strings[from.libraries[id].name];
            to.libraries.ids().find(|&other| &to.strings[to.libraries[other].name] == name)
        };
        let code = |code: &Code| match code {
            Code::Named(_) => code.clone(),
            Code::Function(_) => Code::Named(format!("^{}$", regex::escape(code.name(from)))),
            Code::Library(id) => library(*id).map_or(Code::Named(NOTHING.into()), Code::Library),
        };
        let fold = |fold: &Fold| match fold.library() {
            Some(id) => Some(Fold::Unnamed(Some(library(id)?))),
            None => Some(*fold),
        };
        let shape = Shape {
            focus: self.shape.focus.iter().map(code).collect(),
            root: self.shape.root.as_ref().map(code),
            hide: self.shape.hide.iter().map(code).collect(),
            opened: self.shape.opened.iter().filter_map(fold).collect(),
            ..self.shape.clone()
        };
        let weight = Weight::named(to, self.weight.name(from))?;
        Ok(Self { selection: selection(&self.selection, from, to), weight, shape })
    }
}

/// A regular expression that matches no name.
const NOTHING: &str = r"[^\s\S]";

fn selection(selection: &Selection, from: &Snapshot, to: &Snapshot) -> Selection {
    let processes = selection.processes.as_ref().map(|chosen| {
        let names = Vec::from_iter(chosen.iter().map(|&id| &from.strings[from.processes[id].name]));
        to.processes
            .ids()
            .filter(|&id| names.contains(&&to.strings[to.processes[id].name]))
            .collect()
    });
    let threads = selection.threads.as_ref().map(|chosen| {
        let names = Vec::from_iter(chosen.iter().map(|&id| &from.strings[thread_name(from, id)]));
        to.threads.ids().filter(|&id| names.contains(&&to.strings[thread_name(to, id)])).collect()
    });

    let mut time = selection.time.clone();
    if selection.call.is_some() {
        time = Some(Scope::new(from, selection).ranges().to_vec());
    }
    let mut marks = None;
    match selection.marks {
        Some(Marks::One(_)) => time = Some(Scope::new(from, selection).ranges().to_vec()),
        Some(Marks::Named(name)) => {
            let same =
                to.tables.marks.iter().find(|mark| to.strings[mark.name] == from.strings[name]);
            marks = same.map(|mark| Marks::Named(mark.name));
            if marks.is_none() {
                time = Some(Vec::new());
            }
        }
        Some(Marks::Call(_)) => time = Some(Scope::new(from, selection).ranges().to_vec()),
        Some(Marks::Calls { kind, name, shortest, longest }) => {
            let same =
                to.tables.calls.iter().find(|call| to.strings[call.name] == from.strings[name]);
            marks = same.map(|call| Marks::Calls { kind, name: call.name, shortest, longest });
            if marks.is_none() {
                time = Some(Vec::new());
            }
        }
        None => {}
    }
    let first = time.iter().flatten().map(|range| range.start).min();
    let run = from.runs().iter().rfind(|run| Some(run.time) <= first);
    let start = run.map_or(from.start, |run| run.time);
    let shift = |time: Nanos| time.saturating_sub(start).saturating_add(to.start);
    time.iter_mut().flatten().for_each(|range| *range = shift(range.start)..shift(range.end));
    Selection { time, processes, threads, marks, call: None }
}
