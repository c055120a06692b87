//! Widgets that know nothing about recordings.

mod adaptive;
mod canvas;
pub mod colors;
pub mod flamegraph;
mod names;
pub mod progress;
pub mod table;
mod template;
mod wrap;

pub use adaptive::{Adaptive, split};
use adw::prelude::*;
pub use canvas::{Canvas, Shapes, line};
use gtk::{gdk, gio, glib};
pub use names::{name_buttons, named, set_name};
pub use template::Template;

/// A button whose label has a mnemonic.
pub fn button(label: &str, classes: &[&str]) -> gtk::Button {
    let button = gtk::Button::with_mnemonic(label);
    name_buttons(&button);
    // Later versions of GTK would keep the first name.
    button.connect_label_notify(name_buttons);
    classes.iter().for_each(|class| button.add_css_class(class));
    button
}

/// Plain text that starts at the left and is cut short where it does not fit.
pub fn label(text: &str, classes: &[&str]) -> gtk::Label {
    let label = gtk::Label::new(Some(&crate::text::printable(text)));
    label.set_xalign(0.0);
    label.set_ellipsize(gtk::pango::EllipsizeMode::End);
    classes.iter().for_each(|class| label.add_css_class(class));
    label
}

pub fn row(spacing: i32, children: &[&dyn AsRef<gtk::Widget>]) -> gtk::Box {
    stacked(gtk::Orientation::Horizontal, spacing, children)
}

pub fn column(spacing: i32, children: &[&dyn AsRef<gtk::Widget>]) -> gtk::Box {
    stacked(gtk::Orientation::Vertical, spacing, children)
}

fn stacked(way: gtk::Orientation, spacing: i32, children: &[&dyn AsRef<gtk::Widget>]) -> gtk::Box {
    let container = gtk::Box::new(way, spacing);
    children.iter().for_each(|child| container.append(child.as_ref()));
    container
}

/// The strip of controls across the top of a page. It wraps when it runs out of width.
pub fn toolbar(children: &[&dyn AsRef<gtk::Widget>]) -> gtk::Box {
    let toolbar = row(0, children);
    toolbar.add_css_class("page-toolbar");
    toolbar.set_layout_manager(Some(glib::Object::new::<wrap::WrapLayout>()));
    toolbar
}

/// Takes up the room between the two ends of a toolbar.
pub fn spacer() -> gtk::Box {
    gtk::Box::builder().hexpand(true).build()
}

/// Gives the keyboard's focus to the first table or graph in sight inside `widget`.
pub fn focus_content(widget: &gtk::Widget) -> bool {
    if !widget.get_visible() || !widget.is_child_visible() {
        return false;
    }
    if widget.is::<gtk::ListBase>() || (widget.is::<Canvas>() && widget.is_focusable()) {
        return widget.grab_focus();
    }
    let mut children = std::iter::successors(widget.first_child(), WidgetExt::next_sibling);
    children.any(|child| focus_content(&child))
}

pub fn search_entry(name: &str) -> gtk::SearchEntry {
    let entry = gtk::SearchEntry::builder().placeholder_text(name).build();
    set_name(&entry, name);
    entry.connect_stop_search(|entry| entry.set_text(""));
    entry
}

/// Buttons of which one is down, the first at first.
pub fn switcher(labels: &[String], chosen: impl Fn(usize) + Clone + 'static) -> gtk::Box {
    let buttons = row(0, &[]);
    buttons.set_valign(gtk::Align::Center);
    buttons.add_css_class("switcher");
    for (index, label) in labels.iter().enumerate() {
        let button = gtk::ToggleButton::builder().label(label).active(index == 0).build();
        button.set_has_frame(false);
        if let Some(label) = button.child().and_downcast::<gtk::Label>() {
            label.set_ellipsize(gtk::pango::EllipsizeMode::End);
        }
        button.set_group(buttons.first_child().and_downcast_ref::<gtk::ToggleButton>());
        let chosen = chosen.clone();
        button.connect_toggled(move |button| {
            if button.is_active() {
                chosen(index);
            }
        });
        buttons.append(&button);
    }
    buttons
}

/// Stands in for content that is missing. Both texts are plain.
pub fn empty_state(icon: &str, title: &str, description: &str) -> adw::StatusPage {
    let page = adw::StatusPage::builder().icon_name(icon).title(title).vexpand(true).build();
    page.set_description(Some(&glib::markup_escape_text(description)));
    page.add_css_class("compact");
    page
}

pub fn add_action(group: &impl IsA<gio::ActionMap>, name: &str, run: impl Fn() + 'static) {
    let action = gio::SimpleAction::new(name, None);
    action.connect_activate(move |_, _| run());
    group.add_action(&action);
}

/// Runs `run` on a key, such as `<Control>c`, while the focus is inside `widget`.
pub fn add_shortcut(widget: &impl IsA<gtk::Widget>, keys: &str, run: impl Fn() + 'static) {
    let action = gtk::CallbackAction::new(move |_, _| {
        run();
        glib::Propagation::Stop
    });
    let controller = gtk::ShortcutController::new();
    controller.set_propagation_phase(gtk::PropagationPhase::Capture);
    controller
        .add_shortcut(gtk::Shortcut::new(gtk::ShortcutTrigger::parse_string(keys), Some(action)));
    widget.add_controller(controller);
}

/// A context menu: sections of labels, each with what it does.
pub type Menu = Vec<Vec<(String, Box<dyn Fn()>)>>;

pub fn menu_item(label: String, run: impl Fn() + 'static) -> (String, Box<dyn Fn()>) {
    (label, Box::new(run))
}

/// Opens `menu` at a point of `parent`, which must be a box or another widget with a layout.
pub fn show_menu(parent: &impl IsA<gtk::Widget>, (x, y): (f64, f64), menu: Menu) {
    let model = gio::Menu::new();
    let actions = gio::SimpleActionGroup::new();
    for (section_index, items) in menu.into_iter().enumerate() {
        let section = gio::Menu::new();
        for (index, (label, run)) in items.into_iter().enumerate() {
            let name = format!("item-{section_index}-{index}");
            section.append(Some(&label), Some(&format!("context.{name}")));
            add_action(&actions, &name, run);
        }
        model.append_section(None, &section);
    }
    let popover = gtk::PopoverMenu::from_model(Some(&model));
    popover.insert_action_group("context", Some(&actions));
    popover.set_parent(parent);
    popover.set_has_arrow(false);
    popover.set_halign(gtk::Align::Start);
    popover.set_pointing_to(Some(&gdk::Rectangle::new(x as i32, y as i32, 1, 1)));
    // An item's action runs after the menu closes, and needs the menu to be in place still.
    popover.connect_closed(|popover| {
        let popover = popover.clone();
        glib::idle_add_local_once(move || popover.unparent());
    });
    popover.popup();
}

/// Shows a passing message at the bottom of the widget's window.
pub fn toast(widget: &impl IsA<gtk::Widget>, text: &str) {
    let overlay = widget.ancestor(adw::ToastOverlay::static_type());
    if let Some(overlay) = overlay.and_downcast::<adw::ToastOverlay>() {
        let toast = adw::Toast::new(&glib::markup_escape_text(text));
        toast.set_timeout(3);
        overlay.add_toast(toast);
    }
}

pub fn copy(widget: &impl IsA<gtk::Widget>, text: &str) {
    widget.clipboard().set_text(&text.replace('\0', ""));
    toast(widget, &crate::i18n::gettext("Copied to clipboard"));
}

/// A dot of colour.
pub fn swatch(color: gdk::RGBA) -> Canvas {
    let dot = Canvas::new("");
    dot.set_size_request(8, 8);
    dot.set_hexpand(false);
    dot.set_valign(gtk::Align::Center);
    dot.set_draw(move |_, snapshot| {
        snapshot.rounded(gtk::graphene::Rect::new(0.0, 0.0, 8.0, 8.0), 4.0, color);
    });
    dot
}
