//! The first pass over a capture: everything that naming a stack depends on.

use rustc_hash::FxHashMap;
use smolder_model::{Builder, N_, Nanos, StringId};
use smolder_sysprof_capture::Activity;
use smolder_sysprof_capture::conventions::SCHEDULER_GROUP;
use smolder_sysprof_capture::{Body, Frame, bundle};

use super::tasks::Histories;
use crate::input::gunzip;
use crate::limits::Budget;
use crate::{Error, limits};

pub(super) const KALLSYMS: &str = "/proc/kallsyms";

/// The metadata worth showing, with its section and label. Other keys hold the environment.
const DETAILS: [(&str, &str, &str); 9] = [
    ("hostname", "Machine", "Host"),
    ("uname.release", "Machine", "Kernel"),
    ("uname.machine", "Machine", "Architecture"),
    ("n-cpu", "Machine", "CPUs"),
    ("page-size", "Machine", "Page size"),
    ("sysinfo.totalram", "Machine", "Memory"),
    ("org.gnome.sysprof.version", "Recording", "Sysprof version"),
    ("spawnable.argv", "Recording", "Command"),
    ("spawnable.cwd", "Recording", "Directory"),
];

#[derive(Default)]
pub(super) struct FirstPass {
    pub histories: Histories,
    pub jit_names: FxHashMap<u64, StringId>,
    /// The earliest and the latest time of anything with a stack.
    pub sampled: Option<(Nanos, Nanos)>,
    /// The same for all other frames.
    pub others: Option<(Nanos, Nanos)>,
    activity: Activity,
    files: FxHashMap<String, EmbeddedFile>,
}

#[derive(Default)]
struct EmbeddedFile {
    bytes: Vec<u8>,
    is_complete: bool,
}

impl FirstPass {
    #[inline]
    pub fn add(&mut self, frame: &Frame, builder: &mut Builder) -> Result<(), Error> {
        if let Body::Sample { .. } | Body::Allocation { .. } | Body::Trace { .. } = frame.body {
            widen(&mut self.sampled, frame.time);
            return Ok(());
        }
        self.add_other(frame, builder)
    }

    fn add_other(&mut self, frame: &Frame, builder: &mut Builder) -> Result<(), Error> {
        if !matches!(frame.body, Body::Other | Body::FileChunk { .. }) {
            widen(&mut self.others, frame.time);
        }
        match &frame.body {
            Body::Map(_) | Body::Process(_) | Body::Fork { .. } | Body::Exit => {
                self.histories.add(frame, builder);
            }
            Body::Jitmap(names) => {
                let names = names.iter().map(|(address, name)| (*address, builder.string(name)));
                self.jit_names.extend(names);
            }
            Body::Metadata { key, value } => {
                if let Some((_, section, label)) = DETAILS.iter().find(|row| row.0 == key) {
                    builder.add_detail(section, label, value.trim());
                }
            }
            Body::FileChunk { path, is_last, data } => self.add_chunk(path, *is_last, data)?,
            _ if scheduled_cpu(frame).is_some() => {}
            _ => self.activity.add(0, frame, builder),
        }
        Ok(())
    }

    fn add_chunk(&mut self, path: &str, is_last: bool, data: &[u8]) -> Result<(), Error> {
        if ![bundle::PATH, KALLSYMS].contains(&path.strip_suffix(".gz").unwrap_or(path)) {
            return Ok(());
        }
        let file = self.files.entry(path.to_owned()).or_default();
        if !file.is_complete {
            file.bytes.extend_from_slice(data);
            file.is_complete = is_last;
        }
        limits::check_fits(N_("an embedded file"), file.bytes.len() as u64)
    }

    /// A complete embedded file, and whether it was compressed.
    pub fn take_file(
        &mut self,
        path: &str,
        budget: Budget,
    ) -> Result<Option<(Vec<u8>, bool)>, Error> {
        let mut take = |path: &str| self.files.remove(path).filter(|file| file.is_complete);
        Ok(match (take(path), take(&format!("{path}.gz"))) {
            (Some(plain), _) => Some((plain.bytes, false)),
            (None, Some(packed)) => Some((gunzip(&packed.bytes, budget)?, true)),
            (None, None) => None,
        })
    }
}

#[inline]
fn widen(span: &mut Option<(Nanos, Nanos)>, time: Nanos) {
    let (first, last) = span.unwrap_or((time, time));
    *span = Some((first.min(time), last.max(time)));
}

/// The CPU of a mark that stands for a thread's stay on it.
pub(super) fn scheduled_cpu(frame: &Frame) -> Option<u16> {
    match &frame.body {
        Body::Mark { group, name, .. } if group == SCHEDULER_GROUP => {
            name.strip_prefix("CPU ")?.parse().ok()
        }
        _ => None,
    }
}
