//! Finds out whether a launched command only passed its work to a program that was running.

use std::collections::HashSet;
use std::path::Path;

use smolder_analysis::Analysis;
use smolder_model::{BusMessage, Snapshot};

/// With these, a second `GApplication` or a launcher asks the first to do the work.
const INTERFACES: [&str; 2] = ["org.gtk.Application", "org.freedesktop.Application"];
const METHODS: [&str; 4] = ["Activate", "ActivateAction", "CommandLine", "Open"];

pub struct Instance {
    pub pid: i32,
    pub name: String,
}

/// The evidence is a call on the session bus, so without a recording of that there is none.
pub fn find(analysis: &Analysis, command_pid: i32) -> Option<Instance> {
    let profile = analysis.profile();
    let activity = analysis.activity();
    let family = family(profile, command_pid);
    let is_request = |message: &BusMessage| {
        INTERFACES.contains(&&profile.strings[message.interface])
            && METHODS.contains(&&profile.strings[message.member])
    };
    let requests = (0..).zip(&profile.tables.bus_messages).filter(|(_, it)| is_request(it));
    let call = requests.map(|(index, _)| activity.delivery(index)).find(|call| {
        let pid = call.destination.pid;
        let still_runs = pid > 0 && Path::new(&format!("/proc/{pid}")).exists();
        // A sender that leaves at once may be gone before the bus is asked for its pid.
        let is_from_command = call.sender.pid == 0 || family.contains(&call.sender.pid);
        call.is_call() && is_from_command && still_runs
    })?;
    let name = activity.peer_name(call.destination, call.message.time).to_owned();
    Some(Instance { pid: call.destination.pid, name })
}

/// The command and its descendants. Parents come before their children.
fn family(profile: &Snapshot, command_pid: i32) -> HashSet<i32> {
    let mut pids = HashSet::from([command_pid]);
    for process in profile.processes.iter() {
        if pids.contains(&process.parent_pid) {
            pids.insert(process.pid);
        }
    }
    pids
}
