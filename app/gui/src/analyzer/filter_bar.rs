//! The strip under the timeline: the filters, what they leave, and how stacks are counted.

use std::cell::RefCell;
use std::rc::Rc;

use gtk::gio;
use gtk::prelude::*;
use smolder_analysis::{Query, Split, Weight};
use smolder_model::Unit;
use smolder_session::{Event, Session};

use super::chips;
use crate::i18n::{N_, gettext};
use crate::widgets::progress::BusyIndicator;
use crate::{text, widgets};

/// A check box in the menu.
struct Toggle {
    action: &'static str,
    label: &'static str,
    field: fn(&mut Query) -> &mut bool,
}

/// A choice of [`SPLITS`] in the menu.
struct SplitChoice {
    action: &'static str,
    title: &'static str,
    field: fn(&mut Query) -> &mut Split,
}

const TOGGLES: [Toggle; 3] = [
    Toggle {
        action: "inlined",
        label: N_("Show _Inlined Functions"),
        field: |query| &mut query.shape.inlined,
    },
    Toggle {
        action: "recursion",
        label: N_("Collapse _Recursion"),
        field: |query| &mut query.shape.collapse_recursion,
    },
    Toggle {
        action: "system",
        label: N_("Hide _System Libraries"),
        field: |query| &mut query.shape.hide_system,
    },
];
const SPLIT_CHOICES: [SplitChoice; 2] = [
    SplitChoice {
        action: "processes",
        title: N_("Processes"),
        field: |query| &mut query.shape.processes,
    },
    SplitChoice {
        action: "threads",
        title: N_("Threads"),
        field: |query| &mut query.shape.threads,
    },
];
const SPLITS: [(Split, &str); 3] = [
    (Split::Merged, N_("Merge All")),
    (Split::ByName, N_("Merge by Name")),
    (Split::ById, N_("Keep Apart")),
];

pub struct FilterBar {
    pub root: gtk::Box,
    session: Rc<Session>,
    chips: gtk::Box,
    /// The query and labels of the chips, and whether the recording had a length then.
    chips_for: RefCell<Option<(Query, Vec<String>, bool)>>,
    busy: BusyIndicator,
    summary: gtk::Label,
    weights: RefCell<Vec<Weight>>,
    chooser: gtk::DropDown,
    actions: gio::SimpleActionGroup,
}

impl FilterBar {
    pub fn new(session: &Rc<Session>) -> Rc<Self> {
        let chips = widgets::row(6, &[]);
        let scroller = gtk::ScrolledWindow::builder().child(&chips).hexpand(true).build();
        scroller.set_policy(gtk::PolicyType::External, gtk::PolicyType::Never);
        let busy = BusyIndicator::new();
        let summary = widgets::label("", &["dim-label", "numeric"]);
        summary.set_ellipsize(gtk::pango::EllipsizeMode::None);

        let weights = RefCell::default();
        let chooser = widgets::named(gtk::DropDown::builder().build(), &gettext("What to Measure"));
        let options = gtk::MenuButton::builder().icon_name("smolder-filter-symbolic");
        let options = options.menu_model(&menu()).css_classes(["flat"]).build();
        let options = widgets::named(options, &gettext("Stack Options"));
        let root = widgets::toolbar(&[&scroller, &busy.root, &summary, &chooser, &options]);
        let actions = gio::SimpleActionGroup::new();
        root.insert_action_group("shape", Some(&actions));

        let session = session.clone();
        let bar = Self {
            root,
            session,
            chips,
            chips_for: RefCell::default(),
            busy,
            summary,
            weights,
            chooser,
            actions,
        };
        let bar = Rc::new(bar);
        bar.add_actions();
        bar.list_weights();
        bar.show_query();
        bar.show_total();
        let weak = Rc::downgrade(&bar);
        bar.chooser.connect_selected_notify(move |chooser| {
            let Some(bar) = weak.upgrade() else { return };
            let weight = bar.weights.borrow().get(chooser.selected() as usize).copied();
            if let Some(weight) = weight {
                bar.session.change(|query| query.weight = weight);
            }
        });
        let session = bar.session.clone();
        bar.busy.cancel.connect_clicked(move |_| session.cancel_reshaping());
        bar.session.listen(&bar, |bar, event| match event {
            Event::Asked => bar.show_query(),
            Event::Answered => bar.show_total(),
            Event::Replaced => {
                bar.list_weights();
                bar.show_query();
            }
            _ => {}
        });
        bar
    }

    fn add_actions(&self) {
        for Toggle { action: name, field, .. } in TOGGLES {
            let action = gio::SimpleAction::new_stateful(name, None, &false.to_variant());
            let session = self.session.clone();
            action.connect_activate(move |_, _| {
                session.change(|query| *field(query) = !*field(query))
            });
            self.actions.add_action(&action);
        }
        for SplitChoice { action: name, field, .. } in SPLIT_CHOICES {
            let index = 0.to_variant();
            let action = gio::SimpleAction::new_stateful(name, Some(index.type_()), &index);
            let session = self.session.clone();
            action.connect_activate(move |_, index| {
                let split = index.and_then(|index| SPLITS.get(index.get::<i32>()? as usize));
                if let Some((split, _)) = split {
                    session.change(|query| *field(query) = *split);
                }
            });
            self.actions.add_action(&action);
        }
    }

    fn list_weights(&self) {
        let profile = self.session.profile();
        let weights = Weight::available(&profile);
        // The list is empty meanwhile, so that the chooser's jump to its first item changes no query.
        if self.weights.take() != weights {
            let titles = weights.iter().map(|&weight| text::weight_title(&profile, weight));
            self.chooser.set_model(Some(&gtk::StringList::from_iter(titles)));
        }
        self.chooser.set_visible(weights.len() > 1);
        self.weights.replace(weights);
    }

    fn show_chips(&self, query: &Query) {
        let profile = self.session.profile();
        let chips = chips::of(&profile, query);
        let labels = chips.iter().map(|chip| chip.label.clone()).collect();
        let shown = Some((query.clone(), labels, profile.duration() > 0));
        // A button that is replaced loses the focus, and any click that has begun.
        if self.chips_for.replace(shown.clone()) == shown {
            return;
        }
        while let Some(child) = self.chips.first_child() {
            self.chips.remove(&child);
        }
        for chip in chips {
            self.chips.append(&chips::button(chip, &self.session));
        }
        if self.chips.first_child().is_none() {
            let hint = match profile.duration() {
                0 => gettext("Right-click a function to focus on it or hide it"),
                _ => gettext("Drag across the timeline to select a time"),
            };
            let hint = widgets::label(&hint, &["dim-label"]);
            hint.set_margin_start(6);
            self.chips.append(&hint);
        }
    }

    fn show_query(&self) {
        let mut query = self.session.query();
        self.show_chips(&query);

        for Toggle { action: name, field, .. } in TOGGLES {
            self.actions.change_action_state(name, &field(&mut query).to_variant());
        }
        for SplitChoice { action: name, field, .. } in SPLIT_CHOICES {
            let index = SPLITS.iter().position(|(split, _)| split == field(&mut query));
            self.actions.change_action_state(name, &(index.unwrap_or(0) as i32).to_variant());
        }
        let index = self.weights.borrow().iter().position(|weight| *weight == query.weight);
        if let Some(index) = index {
            self.chooser.set_selected(index as u32);
        }
        self.busy.set_busy(self.session.is_reshaping());
    }

    fn show_total(&self) {
        let view = self.session.view();
        self.busy.set_busy(self.session.is_reshaping());
        let mut summary = text::amount(&view, view.total());
        if let (Unit::Samples, Some(period)) = (view.unit(), view.nanos_per_unit()) {
            summary += &format!(" · {}", text::duration((view.total() * period) as i64));
        }
        self.summary.set_text(&summary);
    }
}

fn menu() -> gio::Menu {
    let menu = gio::Menu::new();
    let toggles = gio::Menu::new();
    for Toggle { action: name, label, .. } in TOGGLES {
        toggles.append(Some(&gettext(label)), Some(&format!("shape.{name}")));
    }
    menu.append_section(None, &toggles);
    for SplitChoice { action: name, title, .. } in SPLIT_CHOICES {
        let section = gio::Menu::new();
        for (index, (_, label)) in SPLITS.iter().enumerate() {
            section.append(Some(&gettext(*label)), Some(&format!("shape.{name}({index})")));
        }
        menu.append_section(Some(&gettext(title)), &section);
    }
    let clear = gio::Menu::new();
    clear.append(Some(&gettext("_Clear All Filters")), Some("screen.clear"));
    menu.append_section(None, &clear);
    menu
}
