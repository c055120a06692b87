//! Gives frames the pids that the recording knows. A program writes the pid that it sees itself,
//! which under Flatpak is 2.

use std::fs;

use rustc_hash::FxHashMap;
use smolder_sysprof_capture::Endian;
use smolder_sysprof_capture::frame_length;

const PID_OFFSET: usize = 4;
const KIND_OFFSET: usize = 16;
const SAMPLE_KIND: u8 = 2;
const SAMPLE_TID_OFFSET: usize = 28;

/// What a running process or thread takes its own id to be.
pub fn inner_id(id: i32) -> Option<i32> {
    let status = fs::read(format!("/proc/{id}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let ids = status.lines().find_map(|line| line.strip_prefix("NSpid:"))?;
    ids.split_whitespace().next_back()?.parse().ok()
}

/// Replaces each pid in whole frames with what `outer_pid` gives for it, and tids to match.
pub fn translate(mut bytes: &mut [u8], mut outer_pid: impl FnMut(i32) -> i32) {
    let mut pids = FxHashMap::default();
    let mut tids = FxHashMap::default();
    while let Some(length) = frame_length(bytes, Endian::NATIVE)
        && let Some(frame) = bytes.split_off_mut(..length)
    {
        let Some(inner) = read_id(frame, PID_OFFSET) else { continue };
        let pid = *pids.entry(inner).or_insert_with(|| outer_pid(inner));
        if pid == inner {
            continue;
        }
        write_id(frame, PID_OFFSET, pid);
        if frame.get(KIND_OFFSET) == Some(&SAMPLE_KIND)
            && let Some(inner_tid) = read_id(frame, SAMPLE_TID_OFFSET)
        {
            // A thread that has ended can no longer be told from the first.
            let find = || outer_tid(pid, inner_tid).unwrap_or(pid);
            write_id(frame, SAMPLE_TID_OFFSET, *tids.entry((pid, inner_tid)).or_insert_with(find));
        }
    }
}

fn outer_tid(pid: i32, inner_tid: i32) -> Option<i32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten();
    let mut tids = threads.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    tids.find(|&tid| inner_id(tid) == Some(inner_tid))
}

fn read_id(frame: &[u8], offset: usize) -> Option<i32> {
    let id = i32::from_ne_bytes(*frame.get(offset..)?.first_chunk()?);
    (id > 0).then_some(id)
}

fn write_id(frame: &mut [u8], offset: usize, id: i32) {
    frame[offset..offset + size_of::<i32>()].copy_from_slice(&id.to_ne_bytes());
}
