//! Pairs D-Bus calls with their replies, and finds who sent and received each message.

use rustc_hash::FxHashMap;
use smolder_model::{Bus, BusMessage, BusMessageKind, Nanos, Snapshot, StringId};

/// The name under which a bus itself speaks.
const BUS_NAME: &str = "org.freedesktop.DBus";

/// One end of a message.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Peer {
    /// The connection's unique name; empty for a broadcast, or a name that nobody owned.
    pub connection: StringId,
    /// A well-known name of that connection, if it has one.
    pub service: StringId,
    /// 0 when unknown.
    pub pid: i32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Route {
    pub sender: Peer,
    pub destination: Peer,
    /// The index of a call's reply, or of a reply's call.
    pub partner: Option<u32>,
}

/// A route for each of the profile's messages.
pub(super) fn routes(profile: &Snapshot) -> Vec<Route> {
    let (names, messages) = (Names::new(profile), &profile.tables.bus_messages);
    let mut routes: Vec<Route> = Vec::with_capacity(messages.len());
    let mut waiting = FxHashMap::default();
    for (index, message) in messages.iter().enumerate() {
        let BusMessage { time, bus, sender, destination, .. } = *message;
        let [from, to] = [sender, destination].map(|name| names.peer(bus, name, time));
        let mut route = Route { sender: from, destination: to, partner: None };
        if message.kind == BusMessageKind::MethodCall {
            waiting.insert((bus, sender, message.serial), index);
        } else if message.kind != BusMessageKind::Signal
            && let Some(call) = waiting.remove(&(bus, destination, message.reply_serial))
        {
            route.partner = Some(call as u32);
            routes[call].partner = Some(index as u32);
            // A service that the call started had no name yet. The bus answers for absent ones.
            if &profile.strings[sender] != BUS_NAME {
                let addressed = routes[call].destination.service;
                let service = if addressed == StringId::EMPTY { from.service } else { addressed };
                route.sender.service = service;
                routes[call].destination = route.sender;
            }
        }
        routes.push(route);
    }
    routes
}

struct Names<'a> {
    profile: &'a Snapshot,
    /// Each well-known name's owners, in order.
    owners: FxHashMap<(Bus, StringId), Vec<(Nanos, StringId)>>,
    /// A bus never uses a unique name twice, so these hold for all time.
    connections: FxHashMap<(Bus, StringId), Peer>,
}

impl<'a> Names<'a> {
    fn new(profile: &'a Snapshot) -> Self {
        let (owners, connections) = Default::default();
        let mut names = Self { profile, owners, connections };
        for row in &profile.tables.bus_names {
            let is_service = !names.is_connection(row.name);
            if is_service {
                names.owners.entry((row.bus, row.name)).or_default().push((row.time, row.owner));
            }
            if row.owner != StringId::EMPTY {
                let peer = names.connections.entry((row.bus, row.owner)).or_default();
                peer.pid = peer.pid.max(row.pid);
                if is_service && peer.service == StringId::EMPTY {
                    peer.service = row.name;
                }
            }
        }
        names
    }

    fn is_connection(&self, name: StringId) -> bool {
        let name = &self.profile.strings[name];
        name.starts_with(':') || name == BUS_NAME
    }

    fn peer(&self, bus: Bus, name: StringId, time: Nanos) -> Peer {
        let known = |connection| {
            let peer = self.connections.get(&(bus, connection)).copied();
            Peer { connection, ..peer.unwrap_or_default() }
        };
        if self.is_connection(name) {
            return known(name);
        }
        let owners = self.owners.get(&(bus, name)).map_or(&[][..], Vec::as_slice);
        let owner = owners[..owners.partition_point(|&(since, _)| since <= time)].last();
        Peer { service: name, ..known(owner.map_or(StringId::EMPTY, |&(_, owner)| owner)) }
    }
}
