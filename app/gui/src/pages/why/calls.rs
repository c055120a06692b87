//! The rows of the D-Bus calls around and within a path. Each leads to that call's own path.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::rc::Rc;

use gtk::graphene::Rect;
use gtk::prelude::*;
use smolder_analysis::activity::ServedCall;
use smolder_analysis::{Analysis, CriticalPath, Subject};
use smolder_session::{Event, Session};

use crate::i18n::gettext_f;
use crate::text;
use crate::timeline::time_row::TimeRow;
use crate::timeline::track::Painter;
use crate::widgets::{self, Canvas, Shapes, colors};

const MOST: usize = 6;
/// A call that is less than this part of the path is left out.
const NOTABLE_PART: i64 = 100;
const INDENT: i32 = 10;
const DEEPEST: usize = 4;

pub struct CallRow {
    call: ServedCall,
    member: String,
    /// Who called whom, and how long it took.
    caption: String,
    depth: usize,
    is_subject: bool,
}

/// The call that waited for the subject, then the longest calls on the path in order of time.
pub fn rows(analysis: &Analysis, path: &CriticalPath) -> Vec<CallRow> {
    let activity = analysis.activity();
    let subject = match path.subject {
        Subject::Call(call) => Some(call),
        _ => None,
    };
    let outer = subject.and_then(|call| analysis.enclosing_call(call));
    let notable = path.length() / NOTABLE_PART;
    let mut calls = Vec::from_iter(path.calls.iter().filter(|call| call.length() >= notable));
    calls.sort_by_key(|call| Reverse(call.length()));
    calls.truncate(MOST);
    calls.sort_by_key(|call| (call.span.start, call.depth));

    let row = |(index, depth): (u32, usize)| {
        let call = activity.served_call(index)?;
        let delivery = activity.delivery(index);
        let caption = gettext_f(
            "{caller} → {service}, {time}",
            &[
                ("caller", &activity.peer_name(delivery.sender, delivery.message.time)),
                ("service", &activity.peer_name(delivery.destination, call.span.end)),
                ("time", &delivery.latency_text(text::duration)?),
            ],
        );
        let member = text::abridged(&analysis.profile().strings[delivery.message.member]);
        Some(CallRow { call, member, caption, depth, is_subject: subject == Some(index) })
    };
    let inner = calls.iter().map(|call| (call.call, call.depth + usize::from(outer.is_some())));
    outer.map(|call| (call, 0)).into_iter().chain(inner).filter_map(row).collect()
}

pub struct Calls {
    pub root: gtk::Box,
    session: Rc<Session>,
    bars: RefCell<Vec<Canvas>>,
}

impl Calls {
    pub fn new(session: &Rc<Session>) -> Rc<Self> {
        let root = widgets::column(0, &[]);
        root.add_css_class("calls");
        root.set_visible(false);
        let calls = Rc::new(Self { root, session: session.clone(), bars: RefCell::default() });
        session.listen(&calls, |calls, event| {
            if matches!(event, Event::Moved | Event::Replaced) {
                calls.bars.borrow().iter().for_each(Canvas::queue_draw);
            }
        });
        calls
    }

    pub fn show(&self, rows: Vec<CallRow>) {
        let had_focus = self.root.focus_child().is_some();
        while let Some(child) = self.root.first_child() {
            self.root.remove(&child);
        }
        self.bars.take();
        self.root.set_visible(!rows.is_empty());
        for row in rows.into_iter().map(Rc::new) {
            let title = self.title(&row);
            let bar = self.bar(&row);
            self.root.append(&TimeRow::new(&title, &bar));
            self.bars.borrow_mut().push(bar);
            if had_focus && row.is_subject {
                title.grab_focus();
            }
        }
    }

    fn title(&self, row: &Rc<CallRow>) -> gtk::Button {
        let label = widgets::label(&row.member, if row.is_subject { &["heading"] } else { &[] });
        label.set_margin_start(INDENT * row.depth.min(DEEPEST) as i32);
        let button = gtk::Button::builder().child(&label).css_classes(["flat", "row-title"]);
        let name = gettext_f("Explain the Call {name}", &[("name", &row.member)]);
        let button = widgets::named(button.build(), &name);
        let select = self.selector(row);
        button.connect_clicked(move |_| select());
        button
    }

    fn bar(&self, row: &Rc<CallRow>) -> Canvas {
        let bar = Canvas::new(&text::abridged(&row.caption));
        let session = self.session.clone();
        let drawn = row.clone();
        bar.set_draw(move |canvas, snapshot| {
            draw(&Painter::new(canvas, snapshot, session.viewport()), &drawn);
        });
        let click = gtk::GestureClick::new();
        let select = self.selector(row);
        click.connect_released(move |_, _, _, _| select());
        bar.add_controller(click);
        bar
    }

    fn selector(&self, row: &CallRow) -> impl Fn() + 'static {
        let session = self.session.clone();
        let call = row.call.clone();
        move || session.change(|query| query.selection = call.selection())
    }
}

fn draw(painter: &Painter, row: &CallRow) {
    const ROOM_FOR_CAPTION: f32 = 160.0;
    let left = painter.x(row.call.span.start).round();
    let right = painter.x(row.call.span.end).round().max(left + 2.0);
    let fill = colors::GREY.with_alpha(if row.is_subject { 0.36 } else { 0.2 });
    painter.snapshot.rounded(Rect::new(left, 2.0, right - left, painter.height - 4.0), 4.0, fill);
    let is_inside = right - left >= ROOM_FOR_CAPTION.min(painter.width - right);
    let room =
        if is_inside { left.max(0.0) + 6.0..right - 4.0 } else { right + 6.0..painter.width };
    painter.text(&row.caption, room, painter.height / 2.0, painter.foreground(0.9));
}
