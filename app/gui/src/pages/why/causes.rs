//! The table of a path's causes, and how a cause is worded and coloured.

use std::rc::Rc;

use gtk::gdk::RGBA;
use smolder_analysis::{Analysis, PathCause, State};
use smolder_model::{Actor, Nanos, Snapshot, ThreadId};
use smolder_session::CurrentAnalysis;

use crate::i18n::{gettext, gettext_f};
use crate::text;
use crate::widgets::colors;
use crate::widgets::table::{Cell, Column, Table};

pub fn color(state: State) -> RGBA {
    match state {
        State::Running => colors::BLUE,
        State::Runnable => colors::ORANGE,
        State::Blocked => colors::PURPLE,
    }
}

pub fn table(current: &CurrentAnalysis) -> Rc<Table<PathCause>> {
    let column = |title, width, cell: fn(&Analysis, &PathCause) -> Cell| {
        let current = current.clone();
        Column::new(title, width, move |cause| cell(&current.get(), cause))
    };
    let columns = vec![
        column(gettext("Time"), 84, |_, cause| Cell {
            bar: Some(cause.share),
            ..Cell::number(time(cause.time, cause.is_estimate))
        }),
        column(gettext("Thread"), 100, |it, cause| Cell::text(thread_title(it, cause.thread)))
            .expand(),
        column(gettext("Reason"), 150, |it, cause| Cell {
            swatch: Some(color(cause.reason.state())),
            ..Cell::text(reason(it, cause))
        })
        .expand(),
        column(gettext("Function"), 110, |it, cause| {
            Cell::text(function(it.profile(), cause).unwrap_or_default())
        })
        .expand(),
    ];
    Table::new(&gettext("Causes"), columns)
}

/// A thread's name, after that of its process if they differ.
pub fn thread_title(analysis: &Analysis, thread: ThreadId) -> String {
    let process = analysis.process_name(analysis.profile().threads[thread].process);
    match analysis.thread_name(thread) {
        name if name == process => process.into(),
        name => format!("{process} › {name}"),
    }
}

pub fn time(length: Nanos, is_estimate: bool) -> String {
    let length = text::duration(length);
    if is_estimate { format!("≈ {length}") } else { length }
}

pub fn function<'a>(profile: &'a Snapshot, cause: &PathCause) -> Option<&'a str> {
    cause.function.map(|function| profile.function_name(function))
}

pub fn reason(analysis: &Analysis, cause: &PathCause) -> String {
    let reason = gettext(cause.reason.name());
    if let Some(access) = cause.access {
        return format!("{reason}: {}", access.label(analysis.profile()));
    }
    match cause.other {
        Actor::Thread(_) | Actor::Outside(_) => {
            format!("{reason}: {}", analysis.waits().actor_name(cause.other))
        }
        Actor::Unknown | Actor::Interrupt(_) => reason,
    }
}

/// One line for some time on a path, given its causes.
pub fn describe(analysis: &Analysis, causes: &[PathCause]) -> String {
    let Some(largest) = causes.first() else { return String::new() };
    let length = causes.iter().map(|cause| cause.time).fold(0, Nanos::saturating_add);
    let thread = thread_title(analysis, largest.thread);
    let time = time(length, largest.is_estimate);
    let reason = reason(analysis, largest);
    let line = if causes.len() == 1 {
        gettext_f(
            "{thread}, {time}: {reason}",
            &[("thread", &thread), ("time", &time), ("reason", &reason)],
        )
    } else {
        let share = text::percent(largest.time as f64 / length as f64);
        gettext_f(
            "{thread}, {time}: {share} {reason}",
            &[("thread", &thread), ("time", &time), ("share", &share), ("reason", &reason)],
        )
    };
    text::abridged(&line)
}
