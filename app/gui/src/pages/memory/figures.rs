//! A card for each weight of the heap, which leads to its stacks.

use gtk::prelude::*;
use smolder_analysis::{HeapFigures, HeapSummary, Weight};

use crate::i18n::gettext;
use crate::text;
use crate::widgets::{self, Template};

struct Card {
    weight: Weight,
    button: gtk::Button,
    value: gtk::Label,
}

pub struct Figures {
    root: gtk::FlowBox,
    cards: Vec<Card>,
}

impl Figures {
    pub fn new(root: gtk::FlowBox, chosen: impl Fn(Weight) + Clone + 'static) -> Self {
        let add = |weight: Weight| {
            let ui = Template::new(include_str!("figure.ui"));
            ui.get::<gtk::Label>("title").set_text(&title(weight));
            let button: gtk::Button = ui.get("button");
            button.set_tooltip_text(Some(&invitation(weight)));
            let chosen = chosen.clone();
            button.connect_clicked(move |_| chosen(weight));
            root.insert(&ui.get::<gtk::FlowBoxChild>("card"), -1);
            Card { weight, button, value: ui.get("value") }
        };
        let cards = HeapFigures::WEIGHTS.map(add).into();
        Self { root, cards }
    }

    pub fn show(&self, summary: Option<&HeapSummary>) {
        self.root.set_visible(summary.is_some());
        let Some(summary) = summary else { return };
        let about = if summary.is_sampled { "≈ " } else { "" };
        for card in &self.cards {
            let value = summary.total.of(card.weight);
            let amount = text::weight(value, card.weight.unit(summary.allocated.profile()));
            card.value.set_text(&format!("{about}{amount}"));
            card.button.set_sensitive(value > 0.0);
            widgets::set_name(&card.button, &format!("{}: {about}{amount}", title(card.weight)));
        }
    }
}

pub fn title(weight: Weight) -> String {
    match weight {
        Weight::Peak => gettext("Live at Peak"),
        Weight::Leaked => gettext("Leaked"),
        Weight::Allocations => gettext("Allocations"),
        Weight::Temporary => gettext("Temporary"),
        _ => gettext("Allocated"),
    }
}

pub fn invitation(weight: Weight) -> String {
    match weight {
        Weight::Peak => gettext("Show What Was Live When the Heap Was Largest"),
        Weight::Leaked => gettext("Show What Was Never Freed"),
        Weight::Allocations => gettext("Show What Allocated Most Often"),
        Weight::Temporary => gettext("Show What Was Freed at Once"),
        _ => gettext("Show What Allocated the Most Bytes"),
    }
}
