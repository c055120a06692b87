//! Which CPUs there are, and which counters each has.

use std::fs;
use std::path::Path;

use perf_event_open_sys::bindings::{PERF_TYPE_HARDWARE, PERF_TYPE_HW_CACHE, perf_event_attr};

use crate::sys::{Event, Subject};

/// Never empty.
pub fn online() -> Vec<u32> {
    let listed = read_list(Path::new("/sys/devices/system/cpu/online"));
    if !listed.is_empty() {
        return listed;
    }
    // Some sandboxes have no /sys.
    let stat = fs::read_to_string("/proc/stat").unwrap_or_default();
    let number = |line: &str| line.strip_prefix("cpu")?.split(' ').next()?.parse().ok();
    let listed: Vec<u32> = stat.lines().filter_map(number).collect();
    if listed.is_empty() { vec![0] } else { listed }
}

/// Those that are plugged in, online or not.
pub fn present() -> Vec<u32> {
    read_list(Path::new("/sys/devices/system/cpu/present"))
}

/// Reads a list such as `0,2-3,8`.
fn read_list(path: &Path) -> Vec<u32> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse::<u32>().ok()?..=last.parse().ok()?)
    };
    fs::read_to_string(path)
        .unwrap_or_default()
        .trim()
        .split(',')
        .filter_map(range)
        .flatten()
        .collect()
}

/// On a hybrid x86 processor, a generic event must name the type of core that it is for. Arm's
/// drivers go by the CPU that it is opened on.
#[derive(Default)]
pub struct CoreTypes(Vec<(u64, Vec<u32>)>);

impl CoreTypes {
    pub fn read() -> Self {
        Self::read_from(Path::new("/sys/bus/event_source/devices"))
    }

    fn read_from(devices: &Path) -> Self {
        let core_type = |device: fs::DirEntry| {
            device.file_name().to_str()?.strip_prefix("cpu_")?;
            let number =
                fs::read_to_string(device.path().join("type")).ok()?.trim().parse().ok()?;
            Some((number, read_list(&device.path().join("cpus"))))
        };
        Self(fs::read_dir(devices).into_iter().flatten().flatten().filter_map(core_type).collect())
    }

    pub fn adapt(&self, mut attr: perf_event_attr, cpu: u32) -> perf_event_attr {
        if matches!(attr.type_, PERF_TYPE_HARDWARE | PERF_TYPE_HW_CACHE)
            && let Some((number, _)) = self.0.iter().find(|(_, cpus)| cpus.contains(&cpu))
        {
            attr.config |= number << 32;
        }
        attr
    }

    pub fn all_accept(&self, attr: perf_event_attr, cpus: &[u32]) -> bool {
        let opens = |cpu| Event::open(self.adapt(attr, cpu), Subject::this_process(), cpu).is_ok();
        cpus.iter().copied().all(opens)
    }
}

#[cfg(test)]
mod tests {
    use super::super::plan::{dummy, new_attr};
    use super::*;

    #[test]
    fn each_cpu_gets_its_own_type_of_counter() {
        let devices = tempfile::tempdir().unwrap();
        for (name, number, cpus) in
            [("cpu_core", 4, "0,2-3,8\n"), ("cpu_atom", 10, "9-11\n"), ("uncore", 12, "0-15\n")]
        {
            let device = devices.path().join(name);
            fs::create_dir(&device).unwrap();
            fs::write(device.join("type"), format!("{number}\n")).unwrap();
            fs::write(device.join("cpus"), cpus).unwrap();
        }
        assert_eq!(read_list(&devices.path().join("cpu_core/cpus")), [0, 2, 3, 8]);
        let types = CoreTypes::read_from(devices.path());
        let configs = [8, 9, 1].map(|cpu| types.adapt(new_attr(PERF_TYPE_HARDWARE, 1), cpu).config);
        assert_eq!(configs, [4 << 32 | 1, 10 << 32 | 1, 1]);
        assert_eq!(types.adapt(dummy(), 9).config, dummy().config);
    }
}
