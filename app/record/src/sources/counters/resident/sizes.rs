//! Decides whose resident size is read and when, and which readings are kept.

use rustc_hash::FxHashMap;
use smolder_model::Nanos;

use super::members::{Members, Status};
use crate::sources::counters::probe::LiveFile;

const MILLISECOND: Nanos = 1_000_000;
/// The largest processes are followed, and no more than this at a time.
pub const MAX_FOLLOWED: usize = 32;
/// After each so many counters, a process must be twice as large to get one.
pub const COUNTERS_PER_DOUBLING: usize = 128;
const FIRST_THRESHOLD: u64 = 8 << 20;
const SURVEY_INTERVAL: Nanos = 5000 * MILLISECOND;
/// A process is read again after a quarter of its age, so that a short life has many readings.
const SHORTEST_INTERVAL: Nanos = 5 * MILLISECOND;
const LONGEST_INTERVAL: Nanos = 200 * MILLISECOND;
const LONGEST_SYSTEM_INTERVAL: Nanos = 500 * MILLISECOND;
/// How often new processes are looked for.
const SEARCH_INTERVAL: Nanos = 40 * MILLISECOND;
const SYSTEM_SEARCH_INTERVAL: Nanos = 250 * MILLISECOND;

/// What is new of one process under one name.
pub struct Readings {
    /// Counts from 0, in the order in which they first come.
    pub series: usize,
    pub pid: i32,
    pub name: String,
    pub points: Vec<(Nanos, u64)>,
}

struct Followed {
    /// It cannot be read once the process is gone, even if another gets its pid.
    file: LiveFile,
    /// When it was first seen under its name. `None` if it is older than that.
    born: Option<Nanos>,
    last: Status,
    last_time: Option<Nanos>,
    due: Nanos,
    series: Option<usize>,
    /// Not handed over yet.
    points: Vec<(Nanos, u64)>,
}

pub struct Sizes {
    members: Members,
    command: Option<i32>,
    is_command_held: bool,
    followed: FxHashMap<i32, Followed>,
    series_count: usize,
    next_search: Nanos,
    next_survey: Option<Nanos>,
}

impl Sizes {
    pub fn new(members: Members, command: Option<i32>) -> Self {
        Self {
            members,
            command,
            is_command_held: command.is_some(),
            followed: FxHashMap::default(),
            series_count: 0,
            next_search: Nanos::MIN,
            next_survey: None,
        }
    }

    /// When there is next something to do.
    pub fn due(&self) -> Nanos {
        self.followed.values().map(|it| it.due).fold(self.next_search, Nanos::min)
    }

    /// Reads those that are due or, with `all`, every one.
    pub fn read(&mut self, time: Nanos, all: bool) -> Vec<Readings> {
        self.find(time);
        if self.is_command_held {
            self.is_command_held = self.command.is_some_and(|pid| self.members.is_only_forked(pid));
        }
        let is_everything = self.members.is_everything();
        let longest = if is_everything { LONGEST_SYSTEM_INTERVAL } else { LONGEST_INTERVAL };
        let mut readings = Vec::new();
        self.followed.retain(|&pid, process| {
            if self.is_command_held && Some(pid) == self.command {
                process.due = time + SHORTEST_INTERVAL;
                return true;
            }
            // Those that are nearly due come along, which saves a wakeup for each.
            if !all && process.due - process.interval(time, longest) / 2 > time {
                return true;
            }
            let status = process.file.bytes().map(Status::parse).unwrap_or_default();
            if status.resident == 0 {
                return false;
            }
            let is_known = process.note(time, status);
            process.due = time + process.interval(time, longest);
            // One that is seen only once may have been a copy of its parent, about to exec.
            if process.series.is_none() && is_known {
                if process.last.peak < threshold(self.series_count) {
                    process.points.clear();
                    return true;
                }
                process.series = Some(self.series_count);
                self.series_count += 1;
            }
            if let Some(series) = process.series {
                let name = process.last.name.clone();
                let points = std::mem::take(&mut process.points);
                readings.push(Readings { series, pid, name, points });
            }
            true
        });
        readings
    }

    fn find(&mut self, time: Nanos) {
        if self.next_survey.is_some() && time >= self.next_search {
            for (pid, status) in self.members.newcomers() {
                self.consider(pid, status, Some(time));
            }
        }
        if self.next_survey.is_none_or(|due| time >= due) {
            let mut found = self.members.survey(|pid| self.followed.contains_key(&pid));
            found.sort_by_key(|(_, status)| std::cmp::Reverse(status.resident));
            for (pid, status) in found {
                let is_new = self.is_command_held && Some(pid) == self.command;
                self.consider(pid, status, is_new.then_some(time));
            }
            self.next_survey = Some(time + SURVEY_INTERVAL);
        }
        if time >= self.next_search {
            let is_everything = self.members.is_everything();
            self.next_search =
                time + if is_everything { SYSTEM_SEARCH_INTERVAL } else { SEARCH_INTERVAL };
        }
    }

    /// Follows a process if there is room, or if it is clearly larger than one that is followed.
    fn consider(&mut self, pid: i32, status: Status, born: Option<Nanos>) {
        if status.resident == 0 {
            return;
        }
        if self.followed.len() >= MAX_FOLLOWED {
            let others = self.followed.iter().filter(|(pid, _)| Some(**pid) != self.command);
            let smallest = others.map(|(&pid, it)| (it.last.resident, pid)).min();
            let Some((size, smallest)) = smallest else { return };
            if status.resident <= size + size / 4 && Some(pid) != self.command {
                return;
            }
            self.followed.remove(&smallest);
        }
        let Ok(file) = LiveFile::open(self.members.status_path(pid)) else { return };
        // All of a new process's peak lies within the recording.
        let peak = if born.is_some() { 0 } else { status.peak };
        let last = Status { peak, ..status };
        let process = Followed {
            file,
            born,
            last,
            last_time: None,
            due: 0,
            series: None,
            points: Vec::new(),
        };
        self.followed.insert(pid, process);
    }
}

fn threshold(series_count: usize) -> u64 {
    match series_count / COUNTERS_PER_DOUBLING {
        0 => 0,
        doublings => FIRST_THRESHOLD.saturating_mul(2u64.saturating_pow(doublings as u32 - 1)),
    }
}

impl Followed {
    fn interval(&self, time: Nanos, longest: Nanos) -> Nanos {
        self.born.map_or(longest, |born| ((time - born) / 4).clamp(SHORTEST_INTERVAL, longest))
    }

    /// Returns whether it was read before under this name.
    fn note(&mut self, time: Nanos, status: Status) -> bool {
        if status.name != self.last.name {
            self.born = Some(time);
            self.last_time = None;
            self.series = None;
            self.points.clear();
        }
        // The kernel's peak tells of a spike between two readings. It starts anew at an exec.
        if status.peak != self.last.peak && status.peak > status.resident {
            let between = self.last_time.map_or(time - 1, |last| last.midpoint(time));
            self.points.push((between, status.peak));
        }
        self.points.push((time, status.resident));
        self.last = status;
        self.last_time.replace(time).is_some()
    }
}
