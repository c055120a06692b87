//! Facts about the machine that help to judge a recording, and to compare two.
//!
//! Recordings get shared, so names of hosts and users and serial numbers stay out.

use std::io::ErrorKind;
use std::path::Path;
use std::time::SystemTime;

use smolder_model::Builder;

use crate::state::now;

pub(crate) fn describe_machine(builder: &mut Builder) {
    builder.set_date(now(), SystemTime::now());
    let system = rustix::system::uname();
    let [kernel, architecture] =
        [system.release(), system.machine()].map(|text| text.to_string_lossy().into_owned());
    let own = [("Kernel", format!("Linux {kernel}")), ("Architecture", architecture)];
    for (key, value) in own.into_iter().chain(facts(Path::new("/"))) {
        builder.add_detail("Machine", key, value);
    }
}

fn facts(root: &Path) -> impl Iterator<Item = (&'static str, String)> {
    let read = |path: &str| std::fs::read_to_string(root.join(path)).ok();
    let field = |path: &str, key: &str, separator: char| {
        let text = read(path)?;
        let mut fields = text.lines().filter_map(|line| line.split_once(separator));
        let (_, value) = fields.find(|(name, _)| name.trim() == key)?;
        Some(value.trim().trim_matches(['"', '\'']).to_owned())
    };
    let system = ["etc/os-release", "usr/lib/os-release"]
        .into_iter()
        .find_map(|path| field(path, "PRETTY_NAME", '='));
    let memory = field("proc/meminfo", "MemTotal", ':').and_then(|total| {
        let kibibytes: f64 = total.strip_suffix(" kB")?.parse().ok()?;
        Some(format!("{:.1} GiB", kibibytes / f64::from(1 << 20)))
    });
    let energy = std::fs::File::open(root.join("sys/class/powercap/intel-rapl:0/energy_uj"));
    let is_forbidden = energy.is_err_and(|error| error.kind() == ErrorKind::PermissionDenied);
    let facts = [
        ("Operating system", system),
        ("Model", read("sys/class/dmi/id/product_name")),
        ("Processor", field("proc/cpuinfo", "model name", ':')),
        ("CPUs online", read("sys/devices/system/cpu/online")),
        ("Frequency governor", read("sys/devices/system/cpu/cpu0/cpufreq/scaling_governor")),
        ("Power profile", read("sys/firmware/acpi/platform_profile")),
        ("Memory", memory),
        (
            "Energy counters",
            is_forbidden.then(|| "readable only through the daemon or the helper".into()),
        ),
        ("perf_event_paranoid", read("proc/sys/kernel/perf_event_paranoid")),
    ];
    let present =
        facts.into_iter().filter_map(|(key, value)| Some((key, value?.trim().to_owned())));
    present.filter(|(_, value)| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn absent_facts_are_left_out() {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in [
            ("usr/lib/os-release", "NAME=Other\nPRETTY_NAME=\"Example 1 (a=b)\"\n"),
            ("proc/meminfo", "MemTotal:        8388608 kB\n"),
            ("proc/cpuinfo", "model\t\t: 85\nmodel name\t: Mill 9000\n"),
        ] {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let facts: Vec<_> =
            facts(root.path()).map(|(key, value)| format!("{key}: {value}")).collect();
        let expected =
            ["Operating system: Example 1 (a=b)", "Processor: Mill 9000", "Memory: 8.0 GiB"];
        assert_eq!(facts, expected);
    }
}
