//! The Frames page: frame times against the budget, the slow ones, and what made them so.

mod bars;
mod tables;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use gtk::gio;
use gtk::prelude::*;
use smolder_analysis::{Analysis, ExtraWork, FrameKind, FrameTime, Selection, Topic, View};
use smolder_model::{NANOS_PER_SECOND, Nanos};
use smolder_session::Session;
use smolder_session::jobs::Latest;

use crate::i18n::{N_, gettext, gettext_f, ngettext_f};
use crate::pages::page::{EXPLAINING, Page, PageKind};
use crate::timeline::activity::frames::select;
use crate::timeline::{Chart, Track};
use crate::widgets::table::Table;
use crate::{text, widgets};
use bars::Bars;
use tables::SlowRow;

pub const KIND: PageKind = PageKind {
    name: "frames",
    title: N_("Frames"),
    topic: Topic::ProcessEvents,
    uses_timeline: true,
    available: smolder_analysis::has_frames,
    count: |_| None,
    build: |session| FramesPage::new(session),
};

const REFRESH_RATES: [Nanos; 6] = [60, 30, 90, 120, 144, 240];
/// The processes with the most frames get bars, which share this height.
const MOST_TRACKS: usize = 4;
const BARS_HEIGHT: i32 = 140;

struct FramesPage {
    root: gtk::Box,
    session: Rc<Session>,
    verdict: gtk::Label,
    steps: gtk::Box,
    chart: Rc<Chart>,
    slow: Rc<Table<SlowRow>>,
    extra_title: gtk::Label,
    extra: Rc<Table<ExtraWork>>,
    unseen: gtk::Label,
    /// In order of time.
    slow_rows: RefCell<Vec<SlowRow>>,
    loading: Latest,
}

struct Answer {
    frames: usize,
    slow: Vec<SlowRow>,
    selected: Option<FrameTime>,
    extra: Vec<ExtraWork>,
    tracks: Vec<Box<dyn Track>>,
    sees_stuck_loops: bool,
}

impl FramesPage {
    fn new(session: &Rc<Session>) -> Rc<Self> {
        let ui = widgets::Template::new(include_str!("frames.ui"));
        let page = Rc::new(Self {
            root: widgets::column(0, &[]),
            session: session.clone(),
            verdict: ui.get("verdict"),
            steps: ui.get("steps"),
            chart: Chart::new(session),
            slow: tables::slow(session),
            extra_title: ui.get("extra_title"),
            extra: tables::extra_work(session),
            unseen: ui.get("unseen"),
            slow_rows: RefCell::default(),
            loading: Latest::default(),
        });
        let extra: gtk::Box = ui.get("extra");
        extra.append(page.extra.widget());
        let tables = widgets::split(gtk::Orientation::Horizontal, page.slow.widget(), &extra, 0.52);
        tables.set_vexpand(true);
        page.chart.widget().set_vexpand(false);
        page.chart.widget().set_height_request(BARS_HEIGHT);
        page.root.append(&widgets::toolbar(&[&page.verdict, &page.steps, &rates(session)]));
        page.root.append(page.chart.widget());
        page.root.append(&gtk::Separator::new(gtk::Orientation::Horizontal));
        page.root.append(&tables);
        page.root.append(&page.unseen);

        let shown = session.clone();
        page.slow.connect_selected(move |row| select(&shown, &row.time));
        let shown = session.clone();
        page.slow.connect_activated(move |_| shown.show_page(EXPLAINING));
        page.add_actions();
        page
    }

    fn add_actions(self: &Rc<Self>) {
        let actions = gio::SimpleActionGroup::new();
        for (name, key, is_forward) in [("next", "n", true), ("previous", "p", false)] {
            let page = Rc::downgrade(self);
            let step = move || {
                if let Some(page) = page.upgrade() {
                    page.step(is_forward);
                }
            };
            widgets::add_action(&actions, name, step.clone());
            widgets::add_shortcut(&self.root, key, step);
        }
        self.root.insert_action_group("frames", Some(&actions));
    }

    /// Goes round at either end.
    fn step(&self, is_forward: bool) {
        let selection = self.session.query().selection;
        let rows = self.slow_rows.borrow();
        let present = rows.iter().position(|row| row.time.is_selected_by(&selection));
        let next = match present {
            Some(index) if is_forward => rows.get(index + 1).or(rows.first()),
            Some(index) => rows[..index].last().or(rows.last()),
            None if is_forward => rows.first(),
            None => rows.last(),
        };
        if let Some(row) = next {
            select(&self.session, &row.time);
        }
    }

    fn show(&self, answer: Answer) {
        self.verdict.set_text(&verdict(&answer));
        self.steps.set_sensitive(!answer.slow.is_empty());
        self.unseen.set_visible(!answer.sees_stuck_loops);
        self.extra_title.set_text(&match answer.selected.as_ref().map(|row| row.kind) {
            Some(FrameKind::Frame) => gettext("What This Frame Did That Normal Ones Did Not"),
            Some(FrameKind::Stall) => gettext("What Ran During This Stall"),
            None => gettext("What Slow Frames Did That Normal Ones Did Not"),
        });
        self.extra.set_rows(answer.extra);
        self.chart.show(answer.tracks);
        // Rows that stay keep their place on the screen.
        if *self.slow_rows.borrow() != answer.slow {
            self.slow_rows.replace(answer.slow.clone());
            self.slow.set_rows(answer.slow);
        }
        self.slow.mark(|row| Some(&row.time) == answer.selected.as_ref());
    }
}

impl Page for FramesPage {
    fn widget(&self) -> gtk::Widget {
        self.root.clone().upcast()
    }

    fn refresh(self: Rc<Self>, view: View) {
        let page = self.clone();
        self.loading.run(move || answer(&view), move |answer| page.show(answer));
    }
}

fn rates(session: &Rc<Session>) -> gtk::DropDown {
    let rates = REFRESH_RATES.map(|it| gettext_f("{rate} Hz", &[("rate", &it)]));
    let dropdown = gtk::DropDown::from_strings(&rates.each_ref().map(String::as_str));
    let session = session.clone();
    dropdown.connect_selected_notify(move |dropdown| {
        session.set_frame_budget(NANOS_PER_SECOND / REFRESH_RATES[dropdown.selected() as usize]);
    });
    widgets::named(dropdown, &gettext("Refresh rate that frames must keep up with"))
}

fn answer(view: &View) -> Answer {
    let analysis = view.analysis();
    let times = analysis.frame_times();
    let selection = &view.query().selection;
    let selected = times.rows.iter().find(|row| row.is_selected_by(selection)).cloned();
    // Frames are chosen here, so choosing one leaves the others listed.
    let listed = match selected {
        Some(_) => Selection { processes: selection.processes.clone(), ..Selection::default() },
        None => selection.clone(),
    };
    let scope = analysis.scope(&listed);
    let slow = Vec::from_iter(times.within(&scope).filter(|row| row.is_late).cloned());
    let explained = if selected.is_some() { selected.as_slice() } else { &slow };
    let with_cause =
        |row: &FrameTime| SlowRow { cause: times.cause(analysis, row), time: row.clone() };
    let drawn = times.rows.iter().filter(|row| scope.has_pid(row.pid));
    Answer {
        frames: times.within(&scope).filter(|row| row.kind == FrameKind::Frame).count(),
        extra: times.extra_work(analysis, explained),
        slow: slow.iter().map(with_cause).collect(),
        tracks: tracks(analysis, drawn, times.budget),
        sees_stuck_loops: times.sees_stuck_loops(),
        selected,
    }
}

fn tracks<'a>(
    analysis: &Analysis,
    rows: impl Iterator<Item = &'a FrameTime>,
    budget: Nanos,
) -> Vec<Box<dyn Track>> {
    let mut by_pid: BTreeMap<i32, Vec<FrameTime>> = BTreeMap::new();
    for row in rows {
        by_pid.entry(row.pid).or_default().push(row.clone());
    }
    let mut lists = Vec::from_iter(by_pid.into_values());
    lists.sort_by_key(|rows| std::cmp::Reverse(rows.len()));
    let height = BARS_HEIGHT / lists.len().clamp(1, MOST_TRACKS) as i32;
    let track = |rows: Vec<FrameTime>| -> Box<dyn Track> {
        let title = tables::process_name(analysis, &rows[0]).into();
        Box::new(Bars { title, height, budget, rows })
    };
    lists.into_iter().map(track).collect()
}

fn verdict(answer: &Answer) -> String {
    let stalls = answer.slow.iter().filter(|row| row.time.kind == FrameKind::Stall).count();
    let late = (answer.slow.len() - stalls) as u64;
    let all = text::count(answer.frames as f64);
    let frames = ngettext_f(
        "{count} of {all} frames late",
        "{count} of {all} frames late",
        late,
        &[("all", &all)],
    );
    if stalls == 0 {
        return frames;
    }
    format!("{frames} · {}", ngettext_f("{count} stall", "{count} stalls", stalls as u64, &[]))
}
