//! Clients that ask for nonsense, ask too often, never read, or vanish.

use std::collections::HashMap;

use smolder_protocol::service::ServiceError;
use smolder_protocol::{EndReason, FailureKind, Options, Receiver, Record, StreamError, Unwind};
use smolder_tests::*;
use zbus::Variant;

use crate::client::{Client, drain, of_process, stop};
use crate::{descriptor_count, is_recording, start_recording, status_field};

fn heap_kilobytes(pid: u32) -> u64 {
    status_field(pid, "RssAnon").unwrap().parse().unwrap()
}

#[test]
fn bad_options_are_refused() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let bus = SystemBus::start(&scratch, Polkit::Grant);
    let client = Client::connect(&bus);
    let many: Vec<_> = (0..1000).map(|number| format!("event-{number}")).collect();
    let requests: [&[(&str, Variant)]; 10] = [
        &[("rate", 0u32.into())],
        &[("rate", u32::MAX.into())],
        &[("rate", "fast".into())],
        &[("pid", 0i32.into())],
        &[("pid", (-1i32).into())],
        &[("pid", 1i32.into()), ("cgroup-id", 1u64.into())],
        &[("unwind", "guess".into())],
        &[("events", vec!["../id:.."].into())],
        &[("events", many.into())],
        &[("no-such-option", true.into())],
    ];
    for request in requests {
        let options = request.iter().map(|(key, value)| (*key, value.try_clone().unwrap()));
        let reply = client.call(HashMap::from_iter(options));
        assert!(matches!(reply, Err(ServiceError::InvalidOptions(_))), "{request:?}: {reply:?}");
    }

    let socket = client.call(of_process(i32::MAX as u32).to_dict()).unwrap();
    let Err(StreamError::Failed(failure)) = Receiver::open(socket) else { panic!("it started") };
    assert_eq!(failure.kind, FailureKind::NoTarget);
}

#[test]
fn a_user_has_eight_recordings_at_once_however_many_connections() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let bus = SystemBus::start(&scratch, Polkit::Grant);
    let target = scratch.command(scratch.compile("split.c", &["-O2"])).arg("100").start();
    let options = of_process(target.pid());
    let clients = [Client::connect(&bus), Client::connect(&bus)];
    let mut streams: Vec<_> = (0..8).map(|index| clients[index % 2].start(&options)).collect();
    let ninth = Client::connect(&bus);
    assert!(matches!(ninth.call(options.to_dict()), Err(ServiceError::Quota(_))));

    let args = ["record", "--sampler", "daemon", "--", "./split", "0.1"];
    bus.smolder(User::Nobody, &args).succeed();
    for stream in &mut streams {
        let mut samples = 0;
        stop(stream, |record| samples += usize::from(matches!(record, Record::Sample(_))));
        assert!(samples > 0);
    }
    wait_until("a free place", || ninth.call(options.to_dict()).is_ok());
}

#[test]
fn a_client_that_never_reads_blocks_nobody_and_is_told_what_it_lost() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let mut bus = SystemBus::start(&scratch, Polkit::Grant);
    let source = scratch.write("deep.c", DEEP_STACK);
    let mut target = scratch.command(scratch.compile(source, &[])).start();
    let client = Client::connect(&bus);
    let mut stalled = client.start(&Options { rate: 5000, ..of_process(target.pid()) });

    target.wait_for_output("ground");
    let daemon = bus.daemon().pid();
    // Unshed, the stack copies would be over 300 MB.
    assert!(heap_kilobytes(daemon) < 200_000, "{} kB", heap_kilobytes(daemon));
    scratch.compile("split.c", &["-O2"]);
    bus.smolder(User::Nobody, &["record", "-o", "other.smolder", "--", "./split", "0.1"]).succeed();
    assert!(scratch.folded("other.smolder", &[]).weight_under("grind_barley") > 0);

    let mut lost = 0;
    stop(&mut stalled, |record| {
        if let Record::Loss(loss) = record {
            lost += loss.count;
        }
    });
    assert!(lost > 0);
}

const DEEP_STACK: &str = r#"
#include <stdio.h>
#include <time.h>
#include <unistd.h>
int main(void) {
  volatile char deep[70000];
  for (unsigned i = 0; clock() < 1.5 * CLOCKS_PER_SEC;)
    do deep[i++ % sizeof deep] = 1; while (i % 1000000);
  puts("ground");
  fflush(stdout);
  pause();
}
"#;

#[test]
fn a_recording_ends_with_its_callers_connection_or_its_socket() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let mut bus = SystemBus::start(&scratch, Polkit::Grant);
    let daemon = bus.daemon().pid();
    let target = scratch.command("sleep").arg("1000").start();

    let client = Client::connect(&bus);
    let stream = client.start(&of_process(target.pid()));
    assert!(is_recording(daemon));
    drop(stream);
    wait_until("the closed socket to end it", || !is_recording(daemon));

    let mut stream = client.start(&of_process(target.pid()));
    drop(client);
    assert_eq!(drain(&mut stream, |_| {}), Some(EndReason::Shutdown));

    let recorder = start_recording(&scratch, &bus);
    assert!(is_recording(daemon));
    recorder.signal(Signal::KILL);
    wait_until("the dead client to end it", || !is_recording(daemon));
}

#[test]
fn a_thousand_recordings_leak_nothing() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let mut bus = SystemBus::start(&scratch, Polkit::Grant);
    // Copying the real table would be most of each cycle.
    let symbols = scratch.write("kallsyms", "ffffffff81000000 T _text\n");
    bus.command(User::Current, "mount").arg("--bind").arg(symbols).arg("/proc/kallsyms").succeed();
    let daemon = bus.daemon().pid();
    let target = scratch.command("sleep").arg("1000").start();
    let options = of_process(target.pid());
    let use_after = |cycles: usize| {
        let run = || {
            for cycle in 0..cycles / 4 {
                // Loading the kernel's walk would be most of each cycle too.
                let unwind = if cycle % 25 == 0 { Unwind::Auto } else { Unwind::Dwarf };
                let client = Client::connect(&bus);
                stop(&mut client.start(&Options { unwind, ..options.clone() }), |_| {});
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(run))));
        wait_until("the daemon to rest", || !is_recording(daemon));
        (descriptor_count(daemon), heap_kilobytes(daemon))
    };

    let (descriptors, heap) = use_after(100);
    let (_, later_heap) = use_after(1000);
    wait_until("the descriptors to be closed", || descriptor_count(daemon) <= descriptors);
    println!("{descriptors} descriptors; heap {heap} kB, then {later_heap} kB");
    assert!(later_heap < heap + 2000, "the heap grew from {heap} to {later_heap} kB");
}
