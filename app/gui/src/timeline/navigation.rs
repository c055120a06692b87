//! Zooming and panning the session's viewport, from any widget that shows time.

use std::cell::Cell;
use std::rc::Rc;

use gtk::gdk::{self, Key, ModifierType};
use gtk::glib::Propagation;
use gtk::prelude::*;
use smolder_session::{Session, Viewport};

use super::time_row::title_width;

/// What one key press or one notch of the wheel moves, as a part of the width.
pub const STEP: f64 = 0.04;

/// How far along the time axis `x` lies in a widget that is as wide as its time rows. It is
/// negative over the titles.
pub fn fraction(widget: &impl IsA<gtk::Widget>, x: f64) -> f64 {
    (x - f64::from(title_width(widget.width()))) / axis_width(widget)
}

pub fn axis_width(widget: &impl IsA<gtk::Widget>) -> f64 {
    f64::from((widget.width() - title_width(widget.width())).max(1))
}

/// Makes the wheel zoom with Ctrl and pan with Shift, the middle button pan, and a pinch zoom.
/// `widget` is as wide as its time rows.
pub fn connect_pointer(widget: &impl IsA<gtk::Widget>, session: &Rc<Session>) {
    connect_scrolling(widget.as_ref(), session.clone());
    connect_grabbing(widget.as_ref(), session);
}

/// Plus and minus zoom around `anchor`, a fraction of the width. 0 shows everything, and Ctrl
/// with an arrow pans. Returns whether the key was one of these.
pub fn key_pressed(session: &Session, key: Key, modifiers: ModifierType, anchor: f64) -> bool {
    let viewport = session.viewport();
    let has_control = modifiers.contains(ModifierType::CONTROL_MASK);
    session.set_viewport(match key {
        _ if modifiers.contains(ModifierType::ALT_MASK) => return false,
        Key::Left if has_control => viewport.panned(-3.0 * STEP),
        Key::Right if has_control => viewport.panned(3.0 * STEP),
        Key::plus | Key::equal | Key::KP_Add => viewport.zoomed(2.0, anchor),
        Key::minus | Key::KP_Subtract => viewport.zoomed(0.5, anchor),
        Key::_0 | Key::KP_0 => viewport.whole(),
        _ => return false,
    });
    true
}

fn connect_scrolling(widget: &gtk::Widget, session: Rc<Session>) {
    let motion = gtk::EventControllerMotion::new();
    let pointer = Rc::new(Cell::new(0.0));
    let position = pointer.clone();
    motion.connect_motion(move |_, x, _| position.set(x));
    widget.add_controller(motion);

    let scroll = gtk::EventControllerScroll::new(gtk::EventControllerScrollFlags::BOTH_AXES);
    scroll.set_propagation_phase(gtk::PropagationPhase::Capture);
    scroll.connect_scroll(move |scroll, across, down| {
        let Some(widget) = scroll.widget() else { return Propagation::Proceed };
        let notch = if scroll.unit() == gdk::ScrollUnit::Wheel { 1.0 } else { 0.05 };
        let viewport = session.viewport();
        let modifiers = scroll.current_event_state();
        if modifiers.contains(ModifierType::CONTROL_MASK) {
            let anchor = fraction(&widget, pointer.get()).clamp(0.0, 1.0);
            session.set_viewport(viewport.zoomed(1.3f64.powf(-down * notch), anchor));
        } else if modifiers.contains(ModifierType::SHIFT_MASK) || across.abs() > down.abs() {
            session.set_viewport(viewport.panned((across + down) * notch * STEP));
        } else {
            return Propagation::Proceed;
        }
        Propagation::Stop
    });
    widget.add_controller(scroll);
}

fn connect_grabbing(widget: &gtk::Widget, session: &Rc<Session>) {
    let drag = gtk::GestureDrag::builder().button(gdk::BUTTON_MIDDLE).build();
    let grabbed = viewport_at_begin(drag.upcast_ref(), session);
    let moved = session.clone();
    drag.connect_drag_update(move |drag, distance, _| {
        if let Some(widget) = drag.widget() {
            moved.set_viewport(grabbed.get().panned(-distance / axis_width(&widget)));
        }
    });
    widget.add_controller(drag);

    let pinch = gtk::GestureZoom::new();
    let grabbed = viewport_at_begin(pinch.upcast_ref(), session);
    let zoomed = session.clone();
    pinch.connect_scale_changed(move |pinch, scale| {
        let Some(widget) = pinch.widget() else { return };
        let centre = pinch.bounding_box_center().unwrap_or_default().0;
        let anchor = fraction(&widget, centre).clamp(0.0, 1.0);
        zoomed.set_viewport(grabbed.get().zoomed(scale, anchor));
    });
    widget.add_controller(pinch);
}

fn viewport_at_begin(gesture: &gtk::Gesture, session: &Rc<Session>) -> Rc<Cell<Viewport>> {
    let viewport = Rc::new(Cell::new(session.viewport()));
    let kept = viewport.clone();
    let session = session.clone();
    gesture.connect_begin(move |_, _| kept.set(session.viewport()));
    viewport
}
