//! Where the analyzer's parts stand, in a wide window and in a narrow one.

use std::rc::Rc;

use adw::prelude::*;
use gtk::gio;

use super::header::Header;
use crate::main_menu;
use crate::widgets::{Adaptive, Template};

/// In a narrower window the sidebar folds away, and opens over the page.
const FOLD_WIDTH: i32 = 900;
/// With less width beside the sidebar, the header keeps only what it must.
const COMPACT_WIDTH: i32 = 680;
const LEAST_WIDTH: i32 = 460;
const LEAST_HEIGHT: i32 = 360;

pub struct Frame {
    pub root: Adaptive,
    /// The recording's name and length, over the sidebar.
    pub title: adw::WindowTitle,
    pub sidebar: gtk::Viewport,
    /// Bars under the header.
    pub top: gtk::Box,
    pub timeline: adw::Bin,
    /// Scrolls when the window is too low for the page, so that no page makes the window grow.
    pub page: gtk::Viewport,
    /// Bars under the page. One that comes or goes there moves nothing under the pointer.
    pub bottom: gtk::Box,
    flap: adw::Flap,
}

impl Frame {
    /// `menu` is the analyzer's part of the main menu.
    pub fn new(header: &Rc<Header>, menu: gio::Menu) -> Self {
        let template = Template::new(include_str!("frame.ui"));
        let flap: adw::Flap = template.get("flap");
        template.get::<adw::HeaderBar>("sidebar_header").pack_end(&main_menu::button(&[menu]));
        template.fill("top", &header.bar);
        template.fill("bottom", &header.tab_bar);
        // The window's buttons are in the sidebar's header while that is in sight.
        flap.bind_property("reveal-flap", &header.bar, "show-start-title-buttons")
            .invert_boolean()
            .sync_create()
            .build();
        let sidebar: gtk::Viewport = template.get("sidebar");
        flap.connect_reveal_flap_notify(move |flap| {
            let list = sidebar.child().and_downcast::<gtk::ListBox>();
            let row = list.and_then(|list| list.selected_row());
            if let Some(row) = row.filter(|_| flap.is_folded() && flap.reveals_flap()) {
                row.grab_focus();
            }
        });

        let content: gtk::Box = template.get("content");
        flap.set_content(gtk::Widget::NONE);
        let header = Rc::downgrade(header);
        flap.set_content(Some(&Adaptive::new(&content, COMPACT_WIDTH, move |is_narrow| {
            if let Some(header) = header.upgrade() {
                header.set_compact(is_narrow);
            }
        })));
        let folding = flap.clone();
        let root = Adaptive::new(&flap, FOLD_WIDTH, move |is_narrow| {
            let policy =
                if is_narrow { adw::FlapFoldPolicy::Always } else { adw::FlapFoldPolicy::Never };
            folding.set_fold_policy(policy);
        });
        root.set_size_request(LEAST_WIDTH, LEAST_HEIGHT);
        Self {
            root,
            title: template.get("recording_title"),
            sidebar: template.get("sidebar"),
            top: template.get("top"),
            timeline: template.get("timeline"),
            page: template.get("page"),
            bottom: template.get("bottom"),
            flap,
        }
    }

    pub fn sidebar_action(&self) -> gio::PropertyAction {
        gio::PropertyAction::new("sidebar", &self.flap, "reveal-flap")
    }

    /// Closes the sidebar if it lies over the page.
    pub fn uncover_page(&self) {
        if self.flap.is_folded() {
            self.flap.set_reveal_flap(false);
        }
    }
}
