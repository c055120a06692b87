use std::collections::BTreeMap;

use smolder_model::NANOS_PER_SECOND;

use super::*;

/// Reads a machine that has each set of files in turn, two seconds apart.
fn record(steps: &[&[(&str, &str)]]) -> BTreeMap<String, Vec<f64>> {
    let root = tempfile::tempdir().unwrap();
    let mut builder = Builder::new();
    let mut counters = None;
    let mut writer = CounterWriter::default();
    for (step, files) in (0..).zip(steps) {
        for (path, text) in *files {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let counters = counters.get_or_insert_with(|| Counters::find(root.path()));
        let time = step * 2 * NANOS_PER_SECOND;
        let readings = counters.read(time);
        writer.store(time, readings, &mut builder);
    }
    let profile = builder.finish();
    let series = |(id, counter): (_, &Counter)| {
        let name =
            format!("{} [{}]", &profile.strings[counter.name], &profile.strings[counter.unit]);
        (name, profile.points(id).iter().map(|point| point.value).collect())
    };
    profile.counters.entries().map(series).collect()
}

fn expect(series: &[(&str, &[f64])]) -> BTreeMap<String, Vec<f64>> {
    series.iter().map(|(name, values)| (name.to_string(), values.to_vec())).collect()
}

#[test]
fn a_machine_without_files_or_with_nonsense_has_no_counters() {
    assert_eq!(record(&[&[], &[]]), expect(&[]));
    let nonsense: &[_] = &[
        ("proc/stat", "cpu\ncpu0 x y\n"),
        ("proc/meminfo", "MemTotal\n"),
        ("proc/diskstats", "1 2\n"),
        ("proc/pressure/io", "some"),
        ("sys/devices/system/cpu/cpu0/cpufreq/scaling_cur_freq", "<unknown>\n"),
        ("sys/class/power_supply/BAT0/type", "Battery\n"),
    ];
    assert_eq!(record(&[nonsense, nonsense]), expect(&[]));
}

#[test]
fn cpus_may_have_gaps_and_go_offline() {
    let frequency = "sys/devices/system/cpu/cpu8/cpufreq/scaling_cur_freq";
    let series = record(&[
        &[
            ("proc/stat", "cpu  0 0 0 0\ncpu0 0 0 0 0\ncpu8 0 0 0 0\nintr 5\n"),
            ("sys/devices/system/cpu/cpufreq/boost", "1\n"),
            (frequency, "800000\n"),
        ],
        &[
            (
                "proc/stat",
                "cpu  150 0 100 100 50\ncpu0 100 0 100 0 0\ncpu8 50 0 0 100 50 0 0 0 50\n",
            ),
            (frequency, "2400000\n"),
        ],
        &[("proc/stat", "cpu  150 0 100 300 50\ncpu0 100 0 100 200 0\n"), (frequency, "")],
    ]);
    let expected = expect(&[
        ("CPU use [%]", &[62.5, 0.0]),
        ("CPU 0 use [%]", &[100.0, 0.0]),
        ("CPU 8 use [%]", &[25.0]),
        ("CPU 8 frequency [Hz]", &[8e8, 2.4e9]),
    ]);
    assert_eq!(series, expected);
}

#[test]
fn memory_and_pressure_have_their_units() {
    let meminfo = "MemTotal: 100 kB\nMemAvailable: 60 kB\nSwapCached: 1 kB\nCached: 20 kB\n\
                   SwapTotal: 8 kB\nSwapFree: 8 kB\n";
    let series = record(&[
        &[
            ("proc/meminfo", meminfo),
            ("proc/pressure/io", "some avg10=0.00 total=1000\nfull total=9\n"),
        ],
        &[("proc/pressure/io", "some avg10=0.00 total=501000\nfull total=99999\n")],
    ]);
    let expected = expect(&[
        ("Memory used [B]", &[40960.0; 2]),
        ("Memory cached [B]", &[20480.0; 2]),
        ("I/O pressure [%]", &[25.0]),
    ]);
    assert_eq!(series, expected);
}

#[test]
fn traffic_counts_once_and_idle_devices_stay_out() {
    let disks = |sectors: u32| {
        let line = |name| format!("8 0 {name} 1 0 {sectors} 0 1 0 0 0\n");
        ["sda", "sda1", "dm-0"].map(line).concat() + "7 0 loop0 0 0 0 0 0 0 0 0\n"
    };
    let networks = |bytes: u32| {
        let line = |name| format!("{name:>6}:0 0 0 0 0 0 0 0 {bytes} 0\n");
        format!("Inter-| Receive\n face |bytes\n{}{}", line("lo"), line("eth0"))
    };
    let devices = [
        "block/sda/device",
        "block/dm-0/size",
        "block/loop0/size",
        "class/net/eth0/device",
        "class/net/lo/mtu",
    ];
    let devices = devices.map(|path| format!("sys/{path}"));
    let first_disks = disks(10);
    let first_networks = networks(100);
    let mut first = vec![("proc/diskstats", &*first_disks), ("proc/net/dev", &*first_networks)];
    first.extend(devices.iter().map(|path| (path.as_str(), "")));
    let series = record(&[
        &first,
        &[("proc/diskstats", &disks(14)), ("proc/net/dev", &networks(700))],
        &[("proc/net/dev", &networks(5))],
    ]);
    let expected = expect(&[
        ("Disk reads [B/s]", &[1024.0, 0.0]),
        ("Disk writes [B/s]", &[0.0, 0.0]),
        ("sda reads [B/s]", &[0.0, 1024.0, 0.0]),
        ("dm-0 reads [B/s]", &[0.0, 1024.0, 0.0]),
        ("Network received [B/s]", &[0.0, 0.0]),
        ("Network sent [B/s]", &[300.0]),
        ("eth0 sent [B/s]", &[0.0, 300.0]),
        ("lo sent [B/s]", &[0.0, 300.0]),
    ]);
    assert_eq!(series, expected);
}

#[test]
fn batteries_report_in_either_of_their_ways() {
    let files = [
        ("AC/type", "Mains"),
        ("BAT0/type", "Battery"),
        ("BAT0/status", "Discharging"),
        ("BAT0/energy_now", "30000000"),
        ("BAT0/energy_full", "40000000"),
        ("BAT0/power_now", "7500000"),
        ("BAT1/type", "Battery"),
        ("BAT1/status", "Discharging"),
        ("BAT1/capacity", "40"),
        ("BAT1/current_now", "-500000"),
        ("BAT1/voltage_now", "12000000"),
        ("mouse/type", "Battery"),
        ("mouse/scope", "Device"),
        ("mouse/capacity", "90"),
    ];
    let files = files.map(|(path, text)| (format!("sys/class/power_supply/{path}"), text));
    let files: Vec<_> = files.iter().map(|(path, text)| (path.as_str(), *text)).collect();
    let series = record(&[&files, &[("sys/class/power_supply/BAT0/status", "Charging\n")]]);
    let expected = expect(&[
        ("BAT0 charge [%]", &[75.0; 2]),
        ("BAT0 drain [W]", &[7.5, 0.0]),
        ("BAT1 charge [%]", &[40.0; 2]),
        ("BAT1 drain [W]", &[6.0; 2]),
    ]);
    assert_eq!(series, expected);
}
