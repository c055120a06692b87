//! The bar over the page: its name or its tabs, what is measured, and how much of that there is.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use adw::prelude::*;
use gtk::gio;
use smolder_analysis::View;
use smolder_model::Unit;
use smolder_session::{Event, Session};

use super::export;
use super::options::{self, Options};
use crate::i18n::{gettext, gettext_f};
use crate::pages::PageKind;
use crate::text;
use crate::widgets::{self, Template};

pub struct Header {
    pub bar: adw::HeaderBar,
    /// Holds the tabs, at the bottom of the window, when the header has no room for them.
    pub tab_bar: gtk::Box,
    session: Rc<Session>,
    template: Template,
    options: Rc<Options>,
    options_menu: gio::Menu,
    tabs: gtk::Box,
    /// The names of the pages that the tabs lead to.
    tab_names: RefCell<Vec<&'static str>>,
    is_compact: Cell<bool>,
    offers_saving: Cell<bool>,
}

impl Header {
    pub fn new(session: &Rc<Session>) -> Rc<Self> {
        let template = Template::new(include_str!("header.ui"));
        let header = Rc::new(Self {
            bar: template.get("header"),
            tab_bar: gtk::Box::builder().css_classes(["tabs", "tab-bar"]).homogeneous(true).build(),
            session: session.clone(),
            template,
            options: Options::new(session),
            options_menu: options::stack_menu(),
            tabs: gtk::Box::builder().css_classes(["tabs"]).build(),
            tab_names: RefCell::default(),
            is_compact: Cell::new(false),
            offers_saving: Cell::new(false),
        });
        header.bar.insert_action_group("shape", Some(&header.options.actions));
        for tabs in [&header.tabs, &header.tab_bar] {
            widgets::set_name(tabs, &gettext("Tabs"));
        }
        header.template.fill("middle", &header.tabs);
        let button = |id| header.template.get::<gtk::MenuButton>(id);
        button("measure").set_menu_model(Some(&header.options.weight_menu));
        button("options").set_menu_model(Some(&header.options_menu));
        button("export").set_menu_model(Some(&export::menu()));
        session.listen(&header, |header, event| {
            if matches!(event, Event::Answered) {
                header.show_amount();
            }
        });
        header.show_amount();
        header
    }

    /// `tabs` are the pages of its row in the sidebar.
    pub fn show_page(&self, page: &PageKind, tabs: &[&'static PageKind]) {
        self.title().set_title(&gettext(page.title));
        let names: Vec<_> = tabs.iter().map(|kind| kind.name).collect();
        if self.tab_names.replace(names.clone()) != names {
            for holder in [&self.tabs, &self.tab_bar] {
                while let Some(old) = holder.first_child() {
                    holder.remove(&old);
                }
                tabs.iter().for_each(|kind| holder.append(&tab(kind)));
            }
        }
        self.arrange();
    }

    pub fn set_title_widget(&self, widget: Option<&gtk::Widget>) {
        self.template.get::<adw::Bin>("custom_title").set_child(widget);
        self.arrange();
    }

    pub fn offer_saving(&self, is_offered: bool) {
        self.offers_saving.set(is_offered);
        self.arrange();
    }

    pub fn set_compact(&self, is_compact: bool) {
        if self.is_compact.replace(is_compact) == is_compact {
            return;
        }
        if is_compact {
            let title = gettext("What to Measure");
            self.options_menu.prepend_submenu(Some(&title), &self.options.weight_menu);
        } else {
            self.options_menu.remove(0);
        }
        self.show_amount();
        self.arrange();
    }

    fn title(&self) -> adw::WindowTitle {
        self.template.get("title")
    }

    fn arrange(&self) {
        let is_wide = !self.is_compact.get();
        let is_custom = self.template.get::<adw::Bin>("custom_title").child().is_some();
        let has_tabs = self.tab_names.borrow().len() > 1;
        let holds_tabs = has_tabs && is_wide && !is_custom;
        self.tabs.set_visible(holds_tabs);
        self.tab_bar.set_visible(has_tabs && !holds_tabs);
        self.title().set_visible(!holds_tabs && !is_custom);

        let show = |id, is_shown| self.template.get::<gtk::Widget>(id).set_visible(is_shown);
        show("back", is_wide || !is_custom);
        show("forward", is_wide);
        show("measure", is_wide);
        show("export", is_wide);
        show("save", is_wide && self.offers_saving.get());
    }

    fn show_amount(&self) {
        let view = self.session.view();
        let weight = text::weight_title(view.profile(), view.query().weight);
        let amount = amount(&view);
        self.template.get::<gtk::Label>("weight").set_text(&weight);
        self.template.get::<gtk::Label>("amount").set_text(&amount);
        let subtitle = format!("{weight} · {amount}");
        self.title().set_subtitle(if self.is_compact.get() { &subtitle } else { "" });
    }
}

/// `1,204 samples · 1.20 s`, or just `8.09 MB`.
fn amount(view: &View) -> String {
    let amount = text::amount(view, view.total());
    if view.idle_time() > 0 {
        let idle = text::duration(view.idle_time());
        return gettext_f(
            "{amount} · {idle} idle set aside",
            &[("amount", &amount), ("idle", &idle)],
        );
    }
    match view.nanos_per_unit().filter(|_| view.unit() == Unit::Samples) {
        Some(period) => format!("{amount} · {}", text::duration((view.total() * period) as i64)),
        None => amount,
    }
}

fn tab(kind: &PageKind) -> gtk::ToggleButton {
    let title = gettext(kind.title);
    let icon = gtk::Image::from_icon_name(&kind.icon());
    let content = widgets::row(6, &[&icon, &widgets::label(&title, &[])]);
    content.set_halign(gtk::Align::Center);
    let tab = gtk::ToggleButton::builder().child(&content).has_frame(false).build();
    tab.set_detailed_action_name(&format!("screen.tab::{}", kind.name));
    widgets::set_name(&tab, &title);
    tab
}
