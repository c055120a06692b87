//! The page Why It Took This Long.

use smolder_model::*;
use smolder_tests::Scratch;

use crate::driver::App;

const MILLISECOND: Nanos = 1_000_000;
const LOOKUP: &str = "Lookup took 640 ms: org.example.Front waited for org.example.Store, which \
                      spent 600 ms in write, called from save_records, waiting for the disk.";
const SAVE: &str = "Save took 620 ms: org.example.Store spent 600 ms in write";
const WATERFALL: &str = "Waterfall of the threads on the path";

/// A client calls Front's Lookup in a frame. Front calls Store's Save, which waits for the disk.
fn write_shop(scratch: &Scratch) {
    let mut builder = Builder::new();
    builder.set_span(0, 1000 * MILLISECOND);
    let blocked = builder.add_event("blocked", EventKind::Blocked, Unit::Microseconds, None);
    let processes = [("client", 10), ("dbus-daemon", 20), ("front", 30), ("store", 40)];
    let [client, bus, front, store] = processes.map(|(name, pid)| {
        let name = builder.string(name);
        let process = builder.add_process(Process { pid, name, ..Process::default() });
        builder.add_thread(Thread { process, tid: pid, name, ..Thread::default() })
    });
    let disk = Actor::Interrupt(builder.string("disk"));
    let by = Actor::Thread;
    for (thread, from, to, waker, function) in [
        (client, 100, 741, by(bus), "ask_front"),
        (bus, 0, 100, by(client), "pass_on"),
        (bus, 101, 110, by(front), "pass_on"),
        (bus, 111, 730, by(store), "pass_on"),
        (bus, 731, 740, by(front), "pass_on"),
        (front, 0, 101, by(bus), "serve"),
        (front, 110, 731, by(bus), "ask_store"),
        (store, 0, 111, by(bus), "serve"),
        (store, 120, 720, disk, "save_records"),
    ] {
        let stack = stack(&mut builder, function, if waker == disk { "write" } else { "poll" });
        let time = from * MILLISECOND;
        let duration = (to - from) * MILLISECOND;
        builder.add(Wait { time, duration, thread, stack, waker, ..Wait::default() });
        let weight = (duration / 1000) as f64;
        builder.add_sample(blocked, Sample { time, thread, stack, cpu: 0, weight });
    }
    add_calls(&mut builder);
    let name = builder.string("frame");
    let time = 90 * MILLISECOND;
    builder.add(Mark { time, duration: 660 * MILLISECOND, pid: 10, name, ..Mark::default() });
    let file = std::fs::File::create(scratch.join("shop.smolder")).unwrap();
    smolder_store::write(&builder.finish(), file).unwrap();
}

/// `main`, a function of the program, and one of the C library.
fn stack(builder: &mut Builder, function: &str, call: &str) -> StackId {
    let name = builder.string("libc.so.6");
    let libc = builder.add_library(Library { name, ..Library::default() });
    let mut stack = StackId::EMPTY;
    for (name, library) in [("main", None), (function, None), (call, Some(libc))] {
        let name = builder.string(name);
        let location = builder.location_of(Function { name, library, ..Function::default() });
        stack = builder.stack(stack, location);
    }
    stack
}

fn add_calls(builder: &mut Builder) {
    let peers = [("", 10), ("org.example.Front", 30), ("org.example.Store", 40)];
    let [client, front, store] = peers.map(|(service, pid)| {
        let owner = builder.string(&format!(":1.{pid}"));
        let name = if service.is_empty() { owner } else { builder.string(service) };
        builder.add(BusName { name, owner, pid, ..BusName::default() });
        owner
    });
    for (member, start, end, caller, service) in
        [("Lookup", 100, 740, client, front), ("Save", 110, 730, front, store)]
    {
        let halfway = |millisecond: Nanos| millisecond * MILLISECOND + MILLISECOND / 2;
        add_answered_call(builder, member, halfway(start)..halfway(end), caller, service);
    }
}

fn add_answered_call(
    builder: &mut Builder,
    member: &str,
    span: std::ops::Range<Nanos>,
    caller: StringId,
    service: StringId,
) {
    let member = builder.string(member);
    let call = BusMessage { sender: caller, destination: service, ..BusMessage::default() };
    builder.add(BusMessage { time: span.start, serial: 1, member, ..call });
    let reply = BusMessage { sender: service, destination: caller, ..BusMessage::default() };
    let kind = BusMessageKind::MethodReturn;
    builder.add(BusMessage { time: span.end, kind, reply_serial: 1, ..reply });
}

#[test]
fn a_call_is_explained_and_leads_to_the_calls_around_it() {
    let scratch = Scratch::new();
    write_shop(&scratch);
    let mut app = App::start(&scratch, &["--page", "dbus", "shop.smolder"]);
    app.press("0.100500");
    app.click("Why It Took This Long");
    app.see(LOOKUP);
    app.see_row(&["store", "96.7%"]);
    app.see_row(&["600 ms", "store", "disk", "save_records"]);
    app.see("store, 600 ms: disk");

    app.click("Explain the Call Save");
    app.see(SAVE);
    app.see("Remove filter: Call: Save");
    app.click("Explain the Call Lookup");
    app.see(LOOKUP);

    app.click("Show the Whole Path as a Callgraph");
    app.see_no(WATERFALL);
    app.see_row(&["93.8%", "93.8%", "600 ms", "write (libc.so)"]);
}

#[test]
fn a_stretch_shows_its_stacks_by_pointer_and_by_keyboard() {
    let scratch = Scratch::new();
    write_shop(&scratch);
    let mut app = App::start(&scratch, &["--page", "why", "shop.smolder"]);
    app.see("What Took Long?");
    app.click("Mark: frame");
    app.see("frame took 660 ms: client waited for org.example.Store, which spent 600 ms");
    let waterfall = app.see(WATERFALL);
    app.wait_until_idle();

    app.point_at(&waterfall, |width, height| (width / 2, height / 8));
    app.click_pointer();
    app.keys(&["Home"]);
    app.see("client, 10.0 ms: running");
    app.see_row(&["main", "ask_front"]);
    app.xdotool(&["key", "Right", "key", "Right"]);
    app.see("front, 9.00 ms: running");
    app.xdotool(&["key", "Right", "key", "Right"]);
    app.see("store, 9.00 ms: running");
    app.wait_until_idle();
    // Store has the last of four rows, which the keys have brought into sight.
    app.point_at(&waterfall, |width, height| (width / 2, height * 7 / 8));
    app.click_pointer();
    app.see("store, 600 ms: disk");
    app.see_row(&["main", "save_records", "write (libc.so)"]);
}

#[test]
fn the_finding_of_a_slow_call_leads_here() {
    let scratch = Scratch::new();
    write_shop(&scratch);
    let mut app = App::start(&scratch, &["shop.smolder"]);
    app.press("A D-Bus call to Lookup took 640 ms");
    app.see(LOOKUP);
}
