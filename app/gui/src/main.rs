//! Smolder's app. It holds widgets only: every question about a recording goes to
//! `smolder-analysis`, off the main thread.

mod analyzer;
mod application;
mod checkup;
mod dialogs;
mod greeter;
mod help;
mod i18n;
mod jobs;
mod loading;
mod pages;
mod preferences;
mod recording;
mod text;
mod timeline;
mod timings;
mod widgets;
mod window;

fn main() -> gtk::glib::ExitCode {
    i18n::init();
    smolder_record::start_log();
    application::run()
}
