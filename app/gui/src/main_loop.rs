//! Brings the results of background jobs to GTK's main loop.

use gtk::glib;
use smolder_session::jobs::{Delivery, Dispatcher};

use crate::timings::{self, Start};

pub struct MainLoop;

impl Dispatcher for MainLoop {
    fn dispatch(&self, delivery: Delivery) {
        let mut delivery = Some(delivery);
        // At an idle's usual priority, results would wait for as long as anything is being drawn.
        glib::idle_add_full(glib::Priority::DEFAULT, move || {
            if let Some(delivery) = delivery.take() {
                delivery.run();
            }
            glib::ControlFlow::Break
        });
    }

    fn busy_changed(&self, is_busy: bool) {
        if is_busy {
            Start::now().note("busy");
        } else {
            timings::note_when_settled();
        }
    }
}
