//! The Details page: the machine, the recording's settings, and all of its warnings.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use adw::prelude::*;
use smolder_analysis::{Topic, View};
use smolder_model::{LossKind, Snapshot};

use super::facts::{self, Fact};
use crate::i18n::{N_, gettext};
use crate::pages::page::{Page, PageKind};
use crate::text;
use crate::widgets::Template;

pub const KIND: PageKind = PageKind {
    name: "details",
    title: N_("Details"),
    topic: Topic::Recording,
    uses_timeline: false,
    available: |_| true,
    count: |_| None,
    build: |_| Rc::new(Details::new()),
};

/// What the recorder calls the section of details about the machine.
const MACHINE: &str = "Machine";

const LOSSES: [(LossKind, &str); 6] = [
    (LossKind::Samples, N_("Lost samples")),
    (LossKind::StackCopies, N_("Lost stack copies")),
    (LossKind::Thinned, N_("Thinned scheduler events")),
    (LossKind::Allocations, N_("Lost allocations")),
    (LossKind::BusMessages, N_("Lost D-Bus messages")),
    (LossKind::Marks, N_("Unreadable marks")),
];

/// What the recorder calls its details. Files hold them in English.
const KNOWN_KEYS: [&str; 20] = [
    N_("Smolder version"),
    N_("Target"),
    N_("Recorder process"),
    N_("Command"),
    N_("Rate"),
    N_("Unwinding"),
    N_("Unwinding in the kernel"),
    N_("Kept"),
    N_("Options"),
    N_("Date"),
    N_("Kernel"),
    N_("Architecture"),
    N_("Operating system"),
    N_("Model"),
    N_("Processor"),
    N_("CPUs online"),
    N_("Frequency governor"),
    N_("Power profile"),
    N_("Memory"),
    N_("Energy counters"),
];

struct Details {
    template: Template,
    shown: RefCell<Weak<Snapshot>>,
}

impl Details {
    fn new() -> Self {
        Self { template: Template::new(include_str!("details.ui")), shown: RefCell::default() }
    }

    fn show(&self, profile: &Snapshot) {
        let names = gtk::SizeGroup::new(gtk::SizeGroupMode::Horizontal);
        for (id, facts) in [("recording", recording(profile)), ("machine", section(profile, true))]
        {
            let grid = facts::grid(&facts);
            std::iter::successors(grid.first_child(), |name| name.next_sibling()?.next_sibling())
                .for_each(|name| names.add_widget(&name));
            self.fill(id, &grid, grid.first_child().is_some());
        }
        let warnings: Vec<_> = profile.warnings.iter().map(text::warning).collect();
        let paragraph = facts::paragraph(&warnings.join("\n\n"));
        paragraph.add_css_class("facts");
        self.fill("warnings", &paragraph, !warnings.is_empty());
    }

    fn fill(&self, card: &str, content: &impl IsA<gtk::Widget>, is_shown: bool) {
        self.template.get::<adw::Bin>(card).set_child(Some(content));
        self.template.get::<gtk::Widget>(&format!("{card}_group")).set_visible(is_shown);
    }
}

impl Page for Details {
    fn widget(&self) -> gtk::Widget {
        self.template.get("scroller")
    }

    /// The first value would select all of its text.
    fn focus(&self) -> bool {
        self.widget().grab_focus()
    }

    fn refresh(self: Rc<Self>, view: View) {
        let profile = Arc::downgrade(view.analysis().profile());
        if !self.shown.replace(profile.clone()).ptr_eq(&profile) {
            self.show(view.profile());
        }
    }
}

fn section(profile: &Snapshot, of_machine: bool) -> Vec<Fact> {
    let details = profile.details.iter().filter(|detail| (detail.section == MACHINE) == of_machine);
    let key = |key: &str| if KNOWN_KEYS.contains(&key) { gettext(key) } else { key.into() };
    details.map(|detail| (key(&detail.key), detail.value.clone())).collect()
}

fn recording(profile: &Snapshot) -> Vec<Fact> {
    let count = |count: u64| if count == 0 { String::new() } else { text::count(count as f64) };
    let duration = Some(profile.duration()).filter(|&duration| duration > 0).map(text::duration);
    let events: Vec<_> = profile.events.iter().map(|event| &profile.strings[event.name]).collect();
    let mut facts = vec![
        (gettext("Duration"), duration.unwrap_or_default()),
        (gettext("Sampler"), profile.sampler.to_string()),
        (gettext("Events"), events.join(", ")),
        (gettext("Records of all events"), text::count(profile.sample_count() as f64)),
    ];
    facts.extend(LOSSES.map(|(kind, name)| (gettext(name), count(profile.tables.lost(kind)))));
    facts.extend(section(profile, false));
    facts
}
