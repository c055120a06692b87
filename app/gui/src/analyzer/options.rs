//! What is measured, and how stacks are counted.

use std::cell::RefCell;
use std::rc::Rc;

use gtk::gio;
use gtk::prelude::*;
use smolder_analysis::{Query, Split, Weight};
use smolder_session::{Event, Session};

use crate::i18n::{N_, gettext};
use crate::text;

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

const TOGGLES: &[Toggle] = &[
    Toggle {
        action: "simplify",
        label: N_("Si_mplify Stacks"),
        field: |query| &mut query.shape.simplify,
    },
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
    Toggle {
        action: "idle",
        label: N_("Set I_dle Time Aside"),
        field: |query| &mut query.shape.hide_idle,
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

pub struct Options {
    /// What the menus activate, under the prefix `shape`.
    pub actions: gio::SimpleActionGroup,
    pub weight_menu: gio::Menu,
    session: Rc<Session>,
    weights: RefCell<Vec<Weight>>,
}

impl Options {
    pub fn new(session: &Rc<Session>) -> Rc<Self> {
        let options = Rc::new(Self {
            actions: gio::SimpleActionGroup::new(),
            weight_menu: gio::Menu::new(),
            session: session.clone(),
            weights: RefCell::default(),
        });
        options.add_actions();
        options.add_weight_action();
        options.list_weights();
        options.show_query();
        session.listen(&options, |options, event| match event {
            Event::Asked => options.show_query(),
            Event::Replaced => {
                options.list_weights();
                options.show_query();
            }
            _ => {}
        });
        options
    }

    fn add_weight_action(self: &Rc<Self>) {
        let index = 0.to_variant();
        let action = gio::SimpleAction::new_stateful("weight", Some(index.type_()), &index);
        let options = Rc::downgrade(self);
        action.connect_activate(move |_, index| {
            let Some(options) = options.upgrade() else { return };
            let Some(index) = index.and_then(|index| index.get::<i32>()) else { return };
            let weight = options.weights.borrow().get(index as usize).copied();
            if let Some(weight) = weight {
                options.session.change(|query| query.weight = weight);
            }
        });
        self.actions.add_action(&action);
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
        if self.weights.replace(weights.clone()) == weights {
            return;
        }
        self.weight_menu.remove_all();
        for (index, weight) in weights.into_iter().enumerate() {
            // An underscore in an event's name would mark a mnemonic.
            let title = text::weight_title(&profile, weight).replace('_', "__");
            self.weight_menu.append(Some(&title), Some(&format!("shape.weight({index})")));
        }
    }

    fn show_query(&self) {
        let mut query = self.session.query();
        for Toggle { action: name, field, .. } in TOGGLES {
            self.actions.change_action_state(name, &field(&mut query).to_variant());
        }
        for SplitChoice { action: name, field, .. } in SPLIT_CHOICES {
            let index = SPLITS.iter().position(|(split, _)| split == field(&mut query));
            self.actions.change_action_state(name, &(index.unwrap_or(0) as i32).to_variant());
        }
        let index = self.weights.borrow().iter().position(|weight| *weight == query.weight);
        let index = index.map_or(-1, |index| index as i32);
        self.actions.change_action_state("weight", &index.to_variant());
    }
}

pub fn stack_menu() -> gio::Menu {
    let menu = gio::Menu::new();
    let toggles = gio::Menu::new();
    for Toggle { action: name, label, .. } in TOGGLES {
        toggles.append(Some(&gettext(*label)), Some(&format!("shape.{name}")));
    }
    menu.append_section(None, &toggles);
    for SplitChoice { action: name, title, .. } in SPLIT_CHOICES {
        let section = gio::Menu::new();
        for (index, (_, label)) in SPLITS.iter().enumerate() {
            section.append(Some(&gettext(*label)), Some(&format!("shape.{name}({index})")));
        }
        menu.append_section(Some(&gettext(title)), &section);
    }
    menu
}
