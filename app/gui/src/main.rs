//! Smolder's app. It holds widgets and never works out a figure: what is open and selected is in
//! `smolder-session`, and every question goes to `smolder-analysis`, off the main thread. It never
//! knows how a sample is taken or how a file is laid out.

mod analyzer;
mod application;
mod checkup;
mod dialogs;
mod files;
mod greeter;
mod help;
mod i18n;
mod identity;
mod loading;
mod main_loop;
mod main_menu;
mod pages;
mod preferences;
mod recording;
mod text;
mod timeline;
mod timings;
mod wait;
mod widgets;
mod window;

fn main() -> gtk::glib::ExitCode {
    i18n::init();
    smolder_session::jobs::set_dispatcher(main_loop::MainLoop);
    smolder_record::start_log();
    application::run()
}
