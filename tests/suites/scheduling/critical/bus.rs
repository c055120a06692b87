//! Calls that pass through a real bus and GDBus services, while a bystander calls them too.

use std::process::Command;

use smolder_tests::*;

use super::{Path, compile, find, number};

struct Shop {
    scratch: Scratch,
    address: String,
    bus: Running,
}

impl Shop {
    /// A bus that starts `org.example.Index` on demand.
    fn open() -> Option<Self> {
        let scratch = have_root().then(Scratch::new)?;
        compile(&scratch, "storefront.c", "gio-2.0");
        for name in ["front", "store", "index", "client", "chatter"] {
            std::fs::hard_link(scratch.join("storefront"), scratch.join(name)).unwrap();
        }
        let here = scratch.path().display();
        let address = format!("unix:path={here}/bus");
        let service = format!("[D-BUS Service]\nName=org.example.Index\nExec={here}/index index\n");
        scratch.write("services/org.example.Index.service", service);
        let config = format!(
            r#"<busconfig>
  <type>session</type>
  <listen>{address}</listen>
  <servicedir>{here}/services</servicedir>
  <policy context="default">
    <allow own="*"/><allow send_destination="*" eavesdrop="true"/><allow eavesdrop="true"/>
  </policy>
</busconfig>"#
        );
        let config = scratch.write("bus.conf", config);
        let mut daemon = scratch.command("dbus-daemon");
        let mut bus =
            daemon.args(["--nofork", "--print-address", "--config-file"]).arg(config).start();
        bus.wait_for_output(&address);
        Some(Self { scratch, address, bus })
    }

    fn start(&self, command: &mut Command) -> Running {
        command.env("DBUS_SESSION_BUS_ADDRESS", &self.address).start()
    }

    fn recorder(&self) -> Command {
        self.scratch.smolder(&["record", "-o", "out", "--off-cpu", "--session-bus"])
    }

    /// Records the bus, the services, the bystander, and clients that call all `methods` at once.
    fn record_everyone(&self, methods: &str) {
        let mut running = ["front", "store"]
            .map(|name| self.start(self.scratch.command(self.scratch.join(name)).arg(name)));
        running.iter_mut().for_each(|service| service.wait_for_output("serving"));
        let chatter = self.start(self.scratch.command("./chatter").arg("chat"));
        let script = format!(
            "until [ -e go ]; do sleep 0.05; done; for it in {methods}; do ./client call $it & done; wait"
        );
        let client = self.start(self.scratch.command("sh").args(["-ec", &script]));
        let mut recorder = self.recorder();
        for process in running.iter().chain([&self.bus, &chatter, &client]) {
            recorder.args(["--pid", &process.pid().to_string()]);
        }
        let mut recorder = self.start(&mut recorder);
        recorder.wait_for_output("Recording with");
        self.scratch.write("go", "");
        client.finish().assert_success();
        recorder.stop(Signal::INT).assert_success();
    }

    fn path_of(&self, method: &str) -> Path {
        let messages = self.scratch.view("out", "dbus", &[]);
        let call = find(&messages, "member", method);
        let path = Path::of(&self.scratch, &["--call", &call["id"].to_string()]);
        if !call["latency_ms"].is_null() {
            path.assert_length(number(call, "latency_ms") / 1000.0);
        }
        path
    }
}

#[test]
fn each_of_several_calls_at_once_leads_to_its_own_cause() {
    let Some(shop) = Shop::open() else { return };
    shop.record_everyone("Later Search Lookup");

    let lookup = shop.path_of("Lookup");
    lookup.assert_blames(|stack| stack.has("write_records"));
    let waiter = "`org.example.Front` waited";
    lookup.assert_says(&["`Lookup` took", waiter, "for `org.example.Store`", "`write_records`"]);
    assert!(lookup.text.contains("  org.example.Shop.Save"), "the nested call");
    let file_system = shop.scratch.command("stat").args(["-f", "-c", "%T", "."]).succeed().stdout;
    if file_system.trim() != "tmpfs" {
        let is_blocked =
            |it: &serde_json::Value| it["state"] == "blocked" && it["function"] == "write_records";
        assert!(lookup.seconds(|it| it["reason"] == "disk") > 0.9 * lookup.seconds(is_blocked));
    }

    let search = shop.path_of("Search");
    search.assert_blames(|stack| stack.has("load_index"));
    search.assert_says(&["waited for `org.example.Index`", "`load_index`"]);

    let later = shop.path_of("Later");
    later.assert_blames(|stack| stack.frames[0] == "front");
    later.assert_says(&["`org.example.Front` spent", "in `poll`"]);

    let summary = shop.scratch.smolder(&["report", "out"]).succeed().stdout;
    assert!(summary.contains("`client` made it to `org.example.Front`"), "{summary}");
}

#[test]
fn a_command_is_followed_through_a_bus_that_is_not_recorded() {
    let Some(shop) = Shop::open() else { return };
    let script = "./front front >a & F=$!; ./store store >b & S=$!; \
                  until [ -s a -a -s b ]; do sleep 0.01; done; ./chatter chat & \
                  ./client call Lookup; kill $! $F $S";
    shop.start(shop.recorder().args(["--", "sh", "-c", script])).finish().assert_success();
    shop.path_of("Lookup").assert_blames(|stack| stack.has("write_records"));
    let client = Path::of(&shop.scratch, &["--thread", "client"]);
    client.assert_says(&["for `org.example.Store`", "`write_records`"]);
}
