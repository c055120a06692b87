//! What is recorded beside the samples: counters, D-Bus traffic, marks and logs.

mod bus;
mod counters;
mod feed;
mod journal;
mod machine;
mod relayed;
mod sysprof;

use smolder_model::{Warning, WarningKind};
use smolder_protocol::bus::BusAddress;

pub(crate) use machine::describe_machine;
pub(crate) use relayed::Relayed;

use crate::Settings;
use crate::gjs::needs_own_profiler;
use crate::launch::Launch;
use crate::owner::Owner;
use crate::source::Source;
use bus::BusFeed;
use feed::source;
use sysprof::{Control, Shell, Trace};

/// The sources that `settings` ask for. A collector brings the system bus along, if there is one.
pub(crate) fn chosen(
    settings: &Settings,
    owner: &Owner,
    has_collector: bool,
    launch: Option<&Launch>,
) -> Vec<Box<dyn Source>> {
    let launches = launch.is_some();
    // Whoever refuses Sysprof's other descriptors does not want this one either.
    let is_gjs = |launch| settings.gjs || (settings.marks && needs_own_profiler(settings, launch));
    if !launches && settings.gjs {
        owner.warn(Warning::new(
            WarningKind::Incomplete,
            "GJS's own profiler can be turned on only in a command that Smolder launches.",
        ));
    }
    let switches = [
        settings.counters.then(|| source(counters::Counters::find("/".as_ref()), owner)),
        settings.counters.then(|| source(counters::ResidentSizes::new(&settings.target), owner)),
        (launches && settings.marks).then(|| source(Control::default(), owner)),
        (launches && settings.trace_descriptor).then(|| source(Trace::generic(), owner)),
        settings.journal.then(|| source(journal::Journal::default(), owner)),
    ];
    let named = [
        settings.session_bus.then_some(BusAddress::Session),
        (settings.system_bus && !has_collector).then_some(BusAddress::System),
    ];
    let named = named.into_iter().flatten().map(|address| (0, address));
    let others = settings.bus_addresses.iter().cloned().map(BusAddress::Other).enumerate();
    let buses = named
        .chain(others)
        .map(|(number, address)| source(BusFeed::new(address, number, settings.bus_bodies), owner));
    // Sources stop in order, and these wait for their programs to flush.
    let slow_to_stop = [
        settings.gnome_shell.then(|| source(Shell::default(), owner)),
        launch.is_some_and(is_gjs).then(|| source(Trace::gjs(settings.gjs), owner)),
    ];
    switches.into_iter().flatten().chain(buses).chain(slow_to_stop.into_iter().flatten()).collect()
}
