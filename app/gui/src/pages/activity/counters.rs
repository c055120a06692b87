//! The Counters page: each counter plotted on the timeline's axis, with its figures for the selected time.

use std::rc::{Rc, Weak};

use gtk::prelude::*;
use smolder_analysis::{Topic, View};
use smolder_session::Session;

use super::listing::{Listing, Question};
use crate::i18n::{N_, gettext};
use crate::pages::page::{Page, PageKind};
use crate::timeline::activity::counters::Plot;
use crate::timeline::{Chart, Track};

pub const KIND: PageKind = PageKind {
    name: "counters",
    title: N_("Counters"),
    topic: Topic::Counters,
    uses_timeline: true,
    available: |profile| !profile.tables.counter_points.is_empty(),
    count: |view| Some(view.analysis().activity().counters(view.scope()).len()),
    build: |session| Counters::new(session),
};

struct Counters {
    listing: Listing,
    chart: Rc<Chart>,
}

impl Counters {
    fn new(session: &Rc<Session>) -> Rc<Self> {
        Rc::new_cyclic(|page: &Weak<Self>| {
            let chart = Chart::new(session);
            let listing = Listing::new(
                session,
                page,
                &gettext("Search counters"),
                &[(String::new(), chart.widget())],
            );
            Self { listing, chart }
        })
    }
}

impl Page for Counters {
    fn widget(&self) -> gtk::Widget {
        self.listing.root.clone().upcast()
    }

    fn refresh(self: Rc<Self>, view: View) {
        let chart = self.chart.clone();
        self.listing.load(view.query().selection.clone(), plots, move |plots| chart.show(plots));
    }

    fn search_entry(&self) -> Option<gtk::SearchEntry> {
        Some(self.listing.search.clone())
    }
}

/// A selection between two readings has no summary, but still has the line between them.
fn plots(asked: &Question) -> Vec<Box<dyn Track>> {
    let profile = asked.analysis.profile();
    let activity = asked.analysis.activity();
    let found = activity.counters(&asked.scope).into_iter().filter(|&id| {
        let counter = &profile.counters[id];
        asked.matches(&[&profile.strings[counter.category], &profile.strings[counter.name]])
    });
    let plot = |id| Plot::large(&asked.analysis, id, activity.counter_summary(&asked.scope, id));
    found.map(|id| Box::new(plot(id)) as _).collect()
}
