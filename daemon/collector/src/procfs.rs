//! Reads `/proc`. A process can vanish at any moment, so nothing here is an error.

use std::fs::{self, File};
use std::io::Read;
use std::ops::Range;

use rustc_hash::FxHashMap;
use rustix::time::{ClockId, clock_gettime};
use smolder_maps::MapsLine;
use smolder_protocol::{Nanos, Process, now};

use crate::files::{FileKey, Mapped, code_mappings};
use crate::{SECOND, cgroup};

const MAX_COMMAND_LINE: u64 = 16 << 10;

pub fn kernel_setting(name: &str) -> Option<i64> {
    fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?.trim().parse().ok()
}

pub fn processes() -> Vec<i32> {
    numbered_entries("/proc")
}

/// `roots` and the processes below them. The collector's own is left out, unless it is a root.
pub fn with_descendants(roots: &[i32]) -> Vec<i32> {
    let mut children = FxHashMap::<i32, Vec<i32>>::default();
    for pid in processes().into_iter().filter(|&pid| pid != std::process::id() as i32) {
        if let Some(stat) = Stat::read(pid, pid) {
            children.entry(stat.parent_pid).or_default().push(pid);
        }
    }
    let mut family = Vec::new();
    let mut pending = roots.to_vec();
    while let Some(pid) = pending.pop() {
        family.push(pid);
        pending.extend(children.remove(&pid).unwrap_or_default());
    }
    family.sort_unstable();
    family.dedup();
    family
}

pub fn threads(pid: i32) -> Vec<i32> {
    numbered_entries(&format!("/proc/{pid}/task"))
}

fn numbered_entries(directory: &str) -> Vec<i32> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// These files have no size, so `fs::read` would creep up on it in many small reads.
fn read(path: String, limit: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(4096);
    File::open(path).ok()?.take(limit).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

fn read_text(path: String) -> Option<String> {
    read(path, u64::MAX).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// How far `CLOCK_BOOTTIME`, by which `/proc` gives times, is ahead of the stream's clock: the time
/// that the machine has been suspended, and the offset of our time namespace.
pub fn time_suspended() -> i64 {
    let since_boot = clock_gettime(ClockId::Boottime);
    since_boot.tv_sec * SECOND as i64 + since_boot.tv_nsec - now() as i64
}

fn from_ticks(ticks: u64) -> Nanos {
    ticks.wrapping_mul(SECOND / rustix::param::clock_ticks_per_second())
}

/// A thread's `stat`.
#[derive(Debug, PartialEq)]
pub struct Stat {
    pub name: Vec<u8>,
    pub parent_pid: i32,
    pub running: bool,
    pub exiting: bool,
    pub kernel_thread: bool,
    start_ticks: u64,
}

impl Stat {
    pub fn read(pid: i32, tid: i32) -> Option<Self> {
        Self::parse(&read(format!("/proc/{pid}/task/{tid}/stat"), u64::MAX)?)
    }

    fn parse(line: &[u8]) -> Option<Self> {
        const PF_EXITING: u64 = 0x4;
        const PF_KTHREAD: u64 = 0x20_0000;
        let open = line.iter().position(|&byte| byte == b'(')?;
        let close = line.iter().rposition(|&byte| byte == b')')?;
        let fields: Vec<_> = str::from_utf8(line.get(close + 2..)?).ok()?.split(' ').collect();
        let flags: u64 = fields.get(6)?.parse().ok()?;
        Some(Self {
            name: line.get(open + 1..close)?.into(),
            parent_pid: fields[1].parse().ok()?,
            running: fields[0] == "R",
            exiting: flags & PF_EXITING != 0,
            kernel_thread: flags & PF_KTHREAD != 0,
            start_ticks: fields.get(19)?.parse().ok()?,
        })
    }

    /// To the nearest clock tick, and too early by any suspend since.
    pub fn start(&self) -> Nanos {
        // A start before the zero of our time namespace has wrapped around.
        (from_ticks(self.start_ticks) as i64).saturating_sub(time_suspended()).max(0) as Nanos
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Status {
    pub pid: i32,
    pub namespace_pid: i32,
    /// The user that its new files belong to.
    pub uid: u32,
}

impl Status {
    pub fn read(tid: i32) -> Option<Self> {
        Self::parse(&read_text(format!("/proc/{tid}/status"))?)
    }

    fn parse(text: &str) -> Option<Self> {
        let last = |label: &str| {
            text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next_back()
        };
        let pid = last("Tgid:")?.parse().ok()?;
        let namespace_pid = last("NStgid:").and_then(|pid| pid.parse().ok()).unwrap_or(pid);
        Some(Self { pid, namespace_pid, uid: last("Uid:")?.parse().ok()? })
    }
}

pub struct Details {
    pub stat: Stat,
    pub status: Status,
    pub command_line: Vec<u8>,
    cgroup: String,
}

impl Details {
    pub fn read(pid: i32) -> Option<Self> {
        // This goes first when the process exits.
        let mut command_line = read(format!("/proc/{pid}/cmdline"), MAX_COMMAND_LINE)?;
        while command_line.pop_if(|byte| *byte == 0).is_some() {}
        let (stat, status) = (Stat::read(pid, pid)?, Status::read(pid)?);
        let cgroups = read_text(format!("/proc/{pid}/cgroup")).unwrap_or_default();
        Some(Self { stat, status, command_line, cgroup: telling_cgroup(&cgroups).into() })
    }

    pub fn record(&self, time: Nanos, found: bool) -> Process<'_> {
        Process {
            time,
            start: self.stat.start(),
            pid: self.status.pid,
            parent_pid: self.stat.parent_pid,
            namespace_pid: self.status.namespace_pid,
            kernel_thread: self.stat.kernel_thread,
            found,
            name: &self.stat.name,
            command_line: &self.command_line,
            cgroup: self.cgroup.as_bytes(),
        }
    }
}

/// With several hierarchies, the first of those that people organise processes by.
fn telling_cgroup(lines: &str) -> &str {
    let path_in = |hierarchy| {
        let found = cgroup::memberships(lines).find(|(controllers, _)| *controllers == hierarchy);
        found.map(|(_, path)| path).filter(|path| *path != "/")
    };
    let fallback = if lines.is_empty() { "" } else { "/" };
    ["", "name=systemd", "perf_event"].into_iter().find_map(path_in).unwrap_or(fallback)
}

/// The executable mappings of a process, seen through a thread, since the first may have exited.
pub fn mappings(pid: i32, tid: i32, time: Nanos) -> Vec<Mapped> {
    let maps = read(format!("/proc/{pid}/task/{tid}/maps"), u64::MAX).unwrap_or_default();
    let lines = maps.split(|&byte| byte == b'\n');
    code_mappings(&Vec::from_iter(lines.filter_map(|line| parse_mapping(line, pid, time))))
}

/// The inodes of the files whose code a process has mapped.
pub fn code_inodes(pid: i32) -> Vec<u64> {
    let maps = fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
    MapsLine::all(&maps).filter(|line| line.executable).map(|line| line.inode).collect()
}

/// The addresses of all mappings, executable or not.
pub fn mapped_ranges(pid: i32, tid: i32) -> Vec<Range<u64>> {
    let maps = fs::read(format!("/proc/{pid}/task/{tid}/maps")).unwrap_or_default();
    MapsLine::all(&maps).map(|line| line.start..line.end).collect()
}

/// Also gives whether it is executable.
fn parse_mapping(line: &[u8], pid: i32, time: Nanos) -> Option<(Mapped, bool)> {
    let line = MapsLine::parse(line)?;
    let device = rustix::fs::makedev(line.device.0, line.device.1);
    let mapped = Mapped {
        time,
        pid,
        range: line.start..line.end,
        file_offset: line.file_offset,
        shared: line.shared,
        path: line.path.into(),
        file_key: FileKey::Inode { device, inode: line.inode },
    };
    Some((mapped, line.executable))
}

/// The stack pointer and program counter of a thread that is asleep.
pub fn sleeping_registers(pid: i32, tid: i32) -> Option<[u64; 2]> {
    let line = read_text(format!("/proc/{pid}/task/{tid}/syscall"))?;
    let hex = |text: &str| u64::from_str_radix(text.strip_prefix("0x")?, 16).ok();
    let mut fields = line.split_whitespace().rev();
    let (pc, sp) = (hex(fields.next()?)?, hex(fields.next()?)?);
    (pc != 0).then_some([sp, pc])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_look_like_fields() {
        let line = b"7 (a) R (\xff) S 2 0 0 0 -1 2129984 0 0 0 0 0 0 0 0 20 0 1 0 55 0 0\n";
        let stat = Stat::parse(line).unwrap();
        assert_eq!(
            (&stat.name[..], stat.parent_pid, stat.start_ticks),
            (&b"a) R (\xff"[..], 2, 55)
        );
        assert!(stat.kernel_thread && !stat.running && !stat.exiting);
    }

    #[test]
    fn the_innermost_pid_is_the_process_s_own() {
        let status = Status::parse("Tgid:\t900\nUid:\t0\t5\t5\t6\nNStgid:\t900\t40\t2\n");
        assert_eq!(status, Some(Status { pid: 900, namespace_pid: 2, uid: 6 }));
    }

    #[test]
    fn only_executable_mappings_count() {
        let parse = |line: &str| code_mappings(&[parse_mapping(line.as_bytes(), 1, 0)?]).pop();
        let mapped = parse("1000-3000 r-xp 00002000 fd:01 77      /a b (deleted)").unwrap();
        assert_eq!((mapped.range, mapped.file_offset), (0x1000..0x3000, 0x2000));
        assert_eq!(mapped.path, b"/a b (deleted)");
        assert_eq!(parse("1000-3000 rwxp 00000000 00:00 0 ").unwrap().path, b"");
        assert_eq!(parse("1000-3000 rw-p 00000000 00:00 0 "), None);
    }

    #[test]
    fn the_root_cgroup_gives_way_to_a_telling_one() {
        assert_eq!(telling_cgroup("2:cpu:/x\n1:name=systemd:/a.service\n0::/\n"), "/a.service");
        assert_eq!(telling_cgroup("0::/\n"), "/");
    }
}
