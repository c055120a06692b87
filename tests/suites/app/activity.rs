//! The pages of D-Bus calls and marks, and how they filter the rest.

use smolder_model::*;
use smolder_tests::Scratch;

use crate::driver::App;
use crate::fixture::write_mill;

const MILLISECOND: Nanos = 1_000_000;

/// The oven asks the mill to grind from 100 to 300 ms, and is asked to bake from 850 to 950 ms.
pub fn add_calls(builder: &mut Builder) {
    let [mill, oven] = [(":1.1", 10), (":1.2", 20)].map(|(name, pid)| {
        let name = builder.string(name);
        builder.add(BusName { name, owner: name, pid, ..BusName::default() });
        name
    });
    for (member, [start, end], sender, destination) in
        [("Grind", [100, 300], oven, mill), ("Bake", [850, 950], mill, oven)]
    {
        let (time, member) = (start * MILLISECOND, builder.string(member));
        let call = BusMessage { time, serial: 1, sender, destination, ..BusMessage::default() };
        builder.add(BusMessage { member, ..call });
        let (time, kind) = (end * MILLISECOND, BusMessageKind::MethodReturn);
        let (sender, destination) = (destination, sender);
        builder.add(BusMessage { time, kind, reply_serial: 1, sender, destination, ..call });
    }
}

pub fn add_frames(builder: &mut Builder) {
    for (start, length, message) in [(0, 10, "quick"), (580, 40, "slow"), (700, 12, "fair")] {
        let (time, duration) = (start * MILLISECOND, length * MILLISECOND);
        let [name, message] = ["frame", message].map(|text| builder.string(text));
        builder.add(Mark { time, duration, pid: 10, name, message, ..Mark::default() });
    }
}

#[test]
fn selecting_a_call_shows_what_served_it() {
    let scratch = Scratch::new();
    write_mill(&scratch, add_calls);
    let mut app = App::start(&scratch, &["--page", "dbus", "mill.smolder"]);
    app.see_row(&["0.100000", "200 ms", "Call", "Grind", "oven", "mill"]);

    app.press("0.100000");
    app.see("200 samples");
    app.see_row(&["100.0%", "crush (libstone.so)"]);
    // The list stays whole, and the mill's work during the second call is not the oven's.
    app.press("0.850000");
    app.see("50 samples");
    app.see("Remove filter: Process: oven (20)");
    app.press("Callgraph");
    app.see_row(&["100.0%", "100.0%", "50", "bake"]);
    app.see_no("sieve");
}

#[test]
fn one_click_filters_to_a_mark_or_to_all_of_its_name() {
    let scratch = Scratch::new();
    write_mill(&scratch, add_frames);
    let mut app = App::start(&scratch, &["--page", "marks", "mill.smolder"]);
    app.see_row(&["frame", "3", "1", "62.0 ms", "12.0 ms", "40.0 ms"]);
    app.press("62.0 ms");
    app.see("Remove filter: During: frame");
    app.see("62 samples");

    app.click("All Marks");
    app.press("quick");
    app.see("10 samples");

    app.click("1 of 3 frames late");
    app.see("40 samples");
    app.see_row(&["50.0%", "50.0%", "20", "crush (libstone.so)"]);
}
