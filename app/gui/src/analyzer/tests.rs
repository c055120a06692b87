//! The analyzer's parts in a real window, over a recording that starts empty and grows.

use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use gtk::prelude::*;
use gtk::{gio, glib};
use smolder_analysis::Analysis;
use smolder_model::{EventKind, *};
use smolder_session::{Prepared, Session, jobs};

use super::header::Header;
use super::pager::Pager;
use crate::main_loop::MainLoop;
use crate::timeline::Timeline;
use crate::{pages, widgets};

const HAS_DISPLAY: &str = "SMOLDER_TEST_HAS_DISPLAY";
const MILLISECOND: Nanos = 1_000_000;

/// Each step adds ten samples of a new function, a mark and a message.
fn recording(steps: Nanos) -> Snapshot {
    let mut builder = Builder::new();
    builder.set_span(0, steps * 10 * MILLISECOND);
    let event = builder.add_event("cpu-clock", EventKind::Cpu, Unit::Samples, Some(MILLISECOND));
    for step in 0..steps {
        let name = builder.string(&format!("step{step}"));
        let pid = step as i32 + 1;
        let process = builder.add_process(Process { pid, name, ..Process::default() });
        let thread = builder.add_thread(Thread { process, tid: pid, name, ..Thread::default() });
        let location = builder.location_of(Function { name, ..Function::default() });
        let stack = builder.stack(StackId::EMPTY, location);
        let time = step * 10 * MILLISECOND;
        for time in (0..10).map(|sample| time + sample * MILLISECOND) {
            builder.add_sample(event, Sample { time, thread, stack, cpu: 0, weight: 1.0 });
        }
        builder.add(Mark { time, duration: MILLISECOND, pid, group: name, name, message: name });
        builder.add(Log { time, pid, message: name, ..Log::default() });
        builder.add(BusMessage { time, member: name, ..Default::default() });
    }
    builder.finish()
}

fn settle() {
    let context = glib::MainContext::default();
    while context.iteration(jobs::running() > 0) || jobs::running() > 0 {}
}

fn shows(widget: &gtk::Widget, text: &str) -> bool {
    let is_it =
        widget.downcast_ref::<gtk::Label>().is_some_and(|label| label.text().contains(text));
    let mut children = std::iter::successors(widget.first_child(), WidgetExt::next_sibling);
    widget.get_visible() && (is_it || children.any(|child| shows(&child, text)))
}

#[test]
fn pages_and_tracks_follow_a_growing_recording() {
    if std::env::var_os(HAS_DISPLAY).is_none() {
        let mut command = Command::new("xvfb-run");
        command.arg("--auto-servernum").arg(std::env::current_exe().unwrap());
        command.arg("pages_and_tracks_follow").env(HAS_DISPLAY, "1");
        command.envs([("GDK_BACKEND", "x11"), ("GSK_RENDERER", "cairo"), ("GTK_A11Y", "none")]);
        command.envs([("DBUS_SESSION_BUS_ADDRESS", "disabled:"), ("GSETTINGS_BACKEND", "memory")]);
        command.env("XDG_CONFIG_HOME", "/nonexistent");
        return assert!(command.status().expect("xvfb-run is installed").success());
    }
    gio::resources_register_include!("app.gresource").unwrap();
    adw::init().unwrap();
    jobs::set_dispatcher(MainLoop);
    let session = Session::new(Prepared::new(recording(0)).view, Instant::now());
    let pager = Pager::new(&session, pages::FIRST);
    let timeline = Timeline::new(&session);
    timeline.toggle_folded();
    let header = Header::new(&session);
    let root =
        widgets::column(0, &[timeline.widget(), &header.bar, &pager.sidebar.list, &pager.content]);
    gtk::Window::builder().child(&root).default_width(1280).build().present();
    let grow = |steps| {
        session.replace(Analysis::new(Arc::new(recording(steps))));
        settle();
    };
    settle();
    assert!(!timeline.widget().get_visible());
    assert!(!shows(pager.sidebar.list.upcast_ref(), "Marks"));

    grow(1);
    assert!(timeline.widget().get_visible());
    assert!(shows(pager.sidebar.list.upcast_ref(), "Marks"));
    assert!(shows(pager.content.upcast_ref(), "step0"));

    // Each page meets ids that did not exist when it was built.
    for (kind, steps) in pages::all().zip(2..) {
        session.show_page(kind.name);
        settle();
        let page = pager.current_page().unwrap().widget();
        grow(steps);
        assert_eq!(pager.current_page().unwrap().widget(), page);
        assert!(shows(header.bar.upcast_ref(), &format!("{steps}0 samples")));
        assert_eq!(session.viewport().range(), 0..steps * 10 * MILLISECOND);
        if steps == 2 {
            assert!(shows(timeline.widget().upcast_ref(), "step1"));
        }
    }
}
