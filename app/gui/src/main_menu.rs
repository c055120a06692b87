//! The menu at the end of every header bar.

use gtk::gio;

use crate::i18n::gettext;

/// The button for the main menu, which starts with the screen's own `sections`.
pub fn button(sections: &[gio::Menu]) -> gtk::MenuButton {
    let menu = gio::Menu::new();
    let files = gio::Menu::new();
    let help = gio::Menu::new();
    files.append(Some(&gettext("_New Recording")), Some("app.new"));
    files.append(Some(&gettext("_Open…")), Some("win.open"));
    help.append(Some(&gettext("_Check This Machine")), Some("app.checkup"));
    help.append(Some(&gettext("_Keyboard Shortcuts")), Some("app.shortcuts"));
    help.append(Some(&gettext("_Help")), Some("app.help"));
    help.append(Some(&gettext("_About Smolder")), Some("app.about"));
    for section in [&files].into_iter().chain(sections).chain([&help]) {
        menu.append_section(None, section);
    }
    let button = gtk::MenuButton::builder().icon_name("open-menu-symbolic").primary(true);
    crate::widgets::named(button.menu_model(&menu).build(), &gettext("Main Menu"))
}
