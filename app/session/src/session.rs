//! An open recording and the one query that all of its pages answer.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::{Rc, Weak};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Instant;

use smolder_analysis::{Analysis, Cancel, Direction, Label, Query, Shape, Split, View};
use smolder_model::{FunctionId, Nanos, Snapshot};

use crate::history::History;
use crate::jobs::Latest;
use crate::renames::Renames;
use crate::viewport::Viewport;

/// What stays in sight on either side of a range that is zoomed to, as a part of its length.
const ZOOM_MARGIN: f64 = 0.2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    /// The query changed. Its view is on the way.
    Asked,
    /// There is a new view, or the direction or the frame budget changed.
    Answered,
    Highlighted,
    /// The viewport changed.
    Moved,
    ShowPage(&'static str),
    /// The user wants another recording, in which this function is timed.
    TimeFunction(FunctionId),
    /// A newer state of the recording is in place, and the viewport has followed it.
    /// [`Event::Answered`] follows at once.
    Replaced,
}

type Listener = Rc<dyn Fn(&Event)>;

/// Always gives the session's newest analysis, on any thread.
///
/// It is for what outlives a view, such as a table's columns. Rows found earlier can be read
/// through it, since ids stay valid.
#[derive(Clone)]
pub struct CurrentAnalysis(Arc<RwLock<Analysis>>);

impl CurrentAnalysis {
    pub fn get(&self) -> Analysis {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn set(&self, analysis: Analysis) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = analysis;
    }
}

/// A state of the recording, numbered in the order of arrival.
#[derive(Clone)]
struct Revision {
    number: u64,
    analysis: Analysis,
}

pub struct Session {
    this: Weak<Self>,
    current: CurrentAnalysis,
    /// The number of the revision that `current` and `view` belong to.
    revision: Cell<u64>,
    /// What queries are put to. It is ahead of `current` until its first view is ready.
    newest: RefCell<Revision>,
    renames: RefCell<Arc<Renames>>,
    history: RefCell<History>,
    view: RefCell<View>,
    answering: Latest,
    /// The query that was asked last, and what stops the work for its weight and shape.
    asked: RefCell<(Query, Cancel)>,
    direction: Cell<Direction>,
    highlighted: Cell<Option<FunctionId>>,
    viewport: Cell<Viewport>,
    /// The time of the selected mark or call.
    subject: RefCell<Option<Range<Nanos>>>,
    /// The viewport from before that was zoomed to, until the user moves it.
    unzoomed: Cell<Option<Viewport>>,
    listeners: RefCell<Vec<Listener>>,
    unshown_since: Cell<Option<Instant>>,
    is_first_view: Cell<bool>,
}

impl Session {
    /// `opened` is when the user asked for the recording.
    pub fn new(view: View, opened: Instant) -> Rc<Self> {
        let analysis = view.analysis().clone();
        let viewport = Viewport::new(view.profile().start, view.profile().end);
        Rc::new_cyclic(|this| Self {
            this: this.clone(),
            current: CurrentAnalysis(Arc::new(RwLock::new(analysis.clone()))),
            revision: Cell::new(0),
            newest: RefCell::new(Revision { number: 0, analysis }),
            renames: RefCell::default(),
            history: RefCell::new(History::new(view.query().clone())),
            asked: RefCell::new((view.query().clone(), Cancel::new())),
            view: RefCell::new(view),
            answering: Latest::default(),
            direction: Cell::default(),
            highlighted: Cell::default(),
            viewport: Cell::new(viewport),
            subject: RefCell::default(),
            unzoomed: Cell::default(),
            listeners: RefCell::default(),
            unshown_since: Cell::new(Some(opened)),
            is_first_view: Cell::new(true),
        })
    }

    /// Of this moment. Whatever is kept for longer should use [`Self::current`].
    pub fn analysis(&self) -> Analysis {
        self.current.get()
    }

    pub fn profile(&self) -> Arc<Snapshot> {
        self.analysis().profile().clone()
    }

    pub fn current(&self) -> &CurrentAnalysis {
        &self.current
    }

    /// Grows with each [`Event::Replaced`].
    pub fn revision(&self) -> u64 {
        self.revision.get()
    }

    /// Brings functions that were noted in an earlier revision up to date.
    pub fn renames(&self) -> Arc<Renames> {
        self.renames.borrow().clone()
    }

    /// Swaps in a newer state of the same recording, in which all ids are still valid and tables
    /// have only grown. The query, its history and the highlight stay, and follow new names.
    ///
    /// The old state is shown until the new one's view is ready. States that arrive faster than
    /// they can be answered are skipped.
    pub fn replace(&self, analysis: Analysis) {
        let number = self.newest.borrow().number + 1;
        self.newest.replace(Revision { number, analysis });
        self.start_answering();
    }

    /// Like [`Self::replace`], for a running recording whose last seconds are now `recent`, or which
    /// has ended. They are selected from the first call on, until another time is.
    pub fn advance(&self, analysis: Analysis, recent: Option<std::ops::Range<Nanos>>) {
        self.history.borrow_mut().move_recent(recent);
        self.replace(analysis);
    }

    /// Whether the selected time moves with the last seconds.
    pub fn is_following(&self) -> bool {
        let history = self.history.borrow();
        history.current().selection.time == *history.recent()
    }

    /// Selects the last seconds, or else all time.
    pub fn set_following(&self, is_following: bool) {
        let recent = self.history.borrow().recent().clone();
        self.change(|query| {
            query.selection.time = recent.filter(|_| is_following);
            query.selection.marks = None;
            query.selection.call = None;
        });
    }

    pub fn query(&self) -> Query {
        self.history.borrow().current().clone()
    }

    /// The newest answer, which lags behind [`Self::query`] while a job runs.
    pub fn view(&self) -> View {
        self.view.borrow().clone()
    }

    /// Changes the query for every page, as a step that Back undoes.
    pub fn change(&self, edit: impl FnOnce(&mut Query)) {
        if let Some(query) = self.edited(edit) {
            self.history.borrow_mut().push(query);
            self.ask();
        }
    }

    /// Carries on with the last step, as a drag does.
    pub fn amend(&self, edit: impl FnOnce(&mut Query)) {
        if let Some(query) = self.edited(edit) {
            *self.history.borrow_mut().current_mut() = query;
            self.ask();
        }
    }

    /// `None` if the edit changes nothing.
    fn edited(&self, edit: impl FnOnce(&mut Query)) -> Option<Query> {
        let mut query = self.query();
        edit(&mut query);
        // A menu may have been opened before its function was renamed.
        self.renames.borrow().apply(&mut query);
        (query != self.query()).then_some(query)
    }

    /// Selects a process or a thread, with the namesakes that `shape` merges it with.
    pub fn select_task(&self, label: Label, shape: &Shape) {
        let profile = self.profile();
        let threads = &profile.threads;
        self.change(|query| match label {
            Label::Process(id) => {
                let split =
                    if shape.processes == Split::ById { Split::ById } else { Split::ByName };
                let firsts = self.analysis().process_representatives(shape, split);
                let selected = firsts.ids().filter(|&it| firsts[it] == firsts[id]).collect();
                query.selection.processes = Some(selected);
            }
            Label::Thread(id) => {
                let mut selected = self.profile().rows_of_thread(id);
                if shape.threads != Split::ById {
                    let name = threads[id].name;
                    selected = threads.ids().filter(|&it| threads[it].name == name).collect();
                }
                query.selection.threads = Some(selected);
            }
            _ => {}
        });
    }

    /// Whether there is a step `steps` forward in the history, or back if negative.
    pub fn can_go(&self, steps: isize) -> bool {
        self.history.borrow().can_go(steps)
    }

    pub fn go(&self, steps: isize) {
        if self.can_go(steps) {
            self.history.borrow_mut().go(steps);
            self.ask();
        }
    }

    /// Whether the view is waiting for a new weight or shape, which can take long.
    pub fn is_reshaping(&self) -> bool {
        !has_same_stacks(self.history.borrow().current(), self.view.borrow().query())
    }

    /// Stops the work for a new weight or shape, and returns to the query that is shown.
    pub fn cancel_reshaping(&self) {
        if self.is_reshaping() {
            self.history.borrow_mut().return_to(self.view().query().clone());
            self.answering.cancel();
            self.ask();
        }
    }

    pub fn direction(&self) -> Direction {
        self.direction.get()
    }

    pub fn set_direction(&self, direction: Direction) {
        if self.direction.replace(direction) != direction {
            self.emit(Event::Answered);
        }
    }

    /// A frame that takes longer is late.
    pub fn set_frame_budget(&self, budget: Nanos) {
        self.analysis().activity().set_frame_budget(budget);
        self.emit(Event::Answered);
    }

    /// The function that the user last picked on any page. The timeline shows when it ran.
    pub fn highlighted(&self) -> Option<FunctionId> {
        self.highlighted.get().map(|function| self.renames.borrow().function(function))
    }

    pub fn highlight(&self, function: Option<FunctionId>) {
        if self.highlighted.replace(function) != function {
            self.emit(Event::Highlighted);
        }
    }

    /// The time in sight. It selects nothing, and is no step of the history.
    pub fn viewport(&self) -> Viewport {
        self.viewport.get()
    }

    /// `viewport` may date from when the recording was shorter.
    pub fn set_viewport(&self, viewport: Viewport) {
        let viewport = viewport.within(self.viewport().limits());
        if self.viewport.replace(viewport) != viewport {
            self.unzoomed.take();
            self.emit(Event::Moved);
        }
    }

    pub fn zoom_to(&self, range: Range<Nanos>) {
        self.set_viewport(self.viewport().around(range, ZOOM_MARGIN));
    }

    pub fn show_page(&self, name: &'static str) {
        self.emit(Event::ShowPage(name));
    }

    pub fn time_function(&self, function: FunctionId) {
        self.emit(Event::TimeFunction(function));
    }

    /// Calls `handler` with every event for as long as `owner` lives.
    pub fn listen<T: 'static>(&self, owner: &Rc<T>, handler: impl Fn(&Rc<T>, &Event) + 'static) {
        let owner = Rc::downgrade(owner);
        self.listeners.borrow_mut().push(Rc::new(move |event| {
            if let Some(owner) = owner.upgrade() {
                handler(&owner, event);
            }
        }));
    }

    /// For benchmarks: when the current view was asked for, until that is taken.
    pub fn asked_time(&self) -> Option<Instant> {
        self.unshown_since.get()
    }

    pub fn take_asked_time(&self) -> Option<Instant> {
        self.unshown_since.take()
    }

    pub fn is_first_view(&self) -> bool {
        self.is_first_view.get()
    }

    fn emit(&self, event: Event) {
        let listeners = self.listeners.borrow().clone();
        for listener in listeners {
            listener(&event);
        }
    }

    fn ask(&self) {
        self.start_answering();
        self.emit(Event::Asked);
        self.follow_subject();
    }

    /// Zooms to a mark or a call as it is selected, and back out when none is any more.
    fn follow_subject(&self) {
        let selection = self.query().selection;
        let profile = self.profile();
        let mark = selection.marks.and_then(|marks| marks.span(&profile));
        let subject = mark.or(selection.call.map(|call| call.span)).filter(|it| !it.is_empty());
        if self.subject.replace(subject.clone()) == subject {
            return;
        }
        let unzoomed = self.unzoomed.take().unwrap_or(self.viewport());
        match subject {
            Some(range) => {
                self.zoom_to(range);
                self.unzoomed.set(Some(unzoomed));
            }
            None => self.set_viewport(unzoomed),
        }
    }

    fn start_answering(&self) {
        let mut query = self.query();
        let cancel = self.cancel_for(&query);
        let Revision { number, analysis } = self.newest.borrow().clone();
        let replaced = (number != self.revision()).then(|| self.profile());
        let work = move || {
            let renames = replaced.map(|old| Renames::between(&old, analysis.profile()));
            let renames = renames.unwrap_or_default();
            renames.apply(&mut query);
            (analysis.view(&query, &cancel), renames)
        };
        let this = self.this.clone();
        let asked = Instant::now();
        self.answering.run(work, move |(view, renames)| {
            // Queries hold ids, not patterns, so the only error is a cancelled one.
            let Ok(view) = view else { return };
            let Some(this) = this.upgrade() else { return };
            this.unshown_since.set(Some(asked));
            this.is_first_view.set(false);
            this.view.replace(view);
            if this.revision.replace(number) != number {
                this.adopt_revision(renames);
            }
            this.emit(Event::Answered);
        });
    }

    /// Stops the work for a weight or shape that `query` no longer wants.
    fn cancel_for(&self, query: &Query) -> Cancel {
        let (asked, cancel) = &mut *self.asked.borrow_mut();
        if !has_same_stacks(asked, query) {
            std::mem::take(cancel).cancel();
        }
        asked.clone_from(query);
        cancel.clone()
    }

    fn adopt_revision(&self, renames: Renames) {
        let analysis = self.view().analysis().clone();
        analysis.activity().set_frame_budget(self.analysis().activity().frame_budget());
        self.current.set(analysis);
        Arc::make_mut(&mut self.renames.borrow_mut()).extend(renames);
        let renames = self.renames();
        for query in self.history.borrow_mut().steps_mut() {
            renames.apply(query);
        }
        let profile = self.profile();
        self.viewport.set(self.viewport().within(profile.start..profile.end));
        self.emit(Event::Replaced);
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.asked.borrow().1.cancel();
    }
}

fn has_same_stacks(one: &Query, other: &Query) -> bool {
    one.weight == other.weight && one.shape == other.shape
}
