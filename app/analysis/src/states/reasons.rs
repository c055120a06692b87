//! Charges waits to the program's own functions. Every wait ends in the kernel's scheduler, so the
//! innermost frame explains nothing.

use rustc_hash::FxHashMap;
use smolder_model::*;

use super::idle::ended_with_child;
use super::purpose::Purpose;
use crate::costs::Cost;
use crate::series::wait_length;
use crate::waits::{PATH_BYTES_IN_CELL, own_rank};
use crate::{N_, Reason, State, View};

/// Each function's waits by the name of their reason, to be translated. The largest weight is first.
pub type WaitReasons = FxHashMap<FunctionId, Vec<(&'static str, f64)>>;

/// The weight of each file in the waits of one function for one reason. The largest is first.
pub type WaitFiles = FxHashMap<(FunctionId, &'static str), Vec<(StringId, f64)>>;

/// Such as `lock`, or `lock 70%, disk 20%`. `total` is the function's self weight, which for wall
/// time is more than its waits.
pub fn describe_reasons(
    reasons: &[(&str, f64)],
    total: f64,
    translate: impl Fn(&str) -> String,
) -> String {
    const NOTABLE_SHARE: f64 = 0.05;
    let notable = Vec::from_iter(reasons.iter().filter(|it| it.1 >= total * NOTABLE_SHARE));
    if let [(only, weight)] = notable[..]
        && *weight >= total * (1.0 - NOTABLE_SHARE)
    {
        return translate(only);
    }
    let describe = |(reason, weight): &(&str, f64)| {
        format!("{} {:.0}%", translate(reason), 100.0 * weight / total)
    };
    Vec::from_iter(notable.into_iter().map(describe)).join(", ")
}

impl View {
    pub fn has_waits(&self) -> bool {
        self.slices.iter().any(|slice| self.series.parts[slice.part].is_waits())
    }

    /// Why the waits in each function's self weight began. Empty for a weight without waits.
    pub fn wait_reasons(&self) -> WaitReasons {
        let mut weights: FxHashMap<(FunctionId, &str), f64> = FxHashMap::default();
        self.for_each_wait(|cause, _, weight| *weights.entry(cause).or_default() += weight);
        let mut reasons = WaitReasons::default();
        for ((function, reason), weight) in weights {
            reasons.entry(function).or_default().push((reason, weight));
        }
        for reasons in reasons.values_mut() {
            reasons.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(b.0)));
        }
        reasons
    }

    /// Which files those waits were for, as far as system calls were recorded.
    pub fn wait_files(&self) -> WaitFiles {
        let mut weights: FxHashMap<_, f64> = FxHashMap::default();
        if !self.profile().tables.file_uses.is_empty() {
            self.for_each_wait(|cause, file, weight| {
                if let Some(file) = file {
                    *weights.entry((cause, file)).or_default() += weight;
                }
            });
        }
        let mut files = WaitFiles::default();
        for ((cause, file), weight) in weights {
            files.entry(cause).or_default().push((file, weight));
        }
        for files in files.values_mut() {
            files.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        }
        files
    }

    /// Such as `store.db`, or `store.db 70%, journal 20%`, of waits with the weight `total`.
    pub fn describe_wait_files(&self, files: &[(StringId, f64)], total: f64) -> String {
        let path = |&(file, weight): &(StringId, f64)| (&self.profile().strings[file], weight);
        let paths = Vec::from_iter(files.iter().map(path));
        describe_reasons(&paths, total, |path| {
            crate::text::short_path(path, PATH_BYTES_IN_CELL).into()
        })
    }

    /// Gives each waiting sample's function and reason, its file and its weight.
    fn for_each_wait(
        &self,
        mut visit: impl FnMut((FunctionId, &'static str), Option<StringId>, f64),
    ) {
        if !self.has_waits() {
            return;
        }
        let profile = self.profile();
        let waits = self.analysis().waits();
        let mut stacks = FxHashMap::default();
        for slice in self.slices.iter().filter(|it| self.series.parts[it.part].is_waits()) {
            let part = &self.series.parts[slice.part];
            let kind = part.event.map(|id| self.profile().events[id].kind);
            let kept = self.kept_rows(slice.part);
            part.for_each_in_time(self.scope(), |row, weight| {
                if !kept.contains(row) {
                    return;
                }
                let Sample { time, thread, stack, .. } = part.samples().get(row);
                let (function, of_stack) = *stacks.entry(stack).or_insert_with(|| {
                    let frames = self.frames(stack).into_iter().map(|it| it.frame.function);
                    let own = frames.fold(None, |own, next| Some(self.more_own(own, next)));
                    (own, waits.reason_of_stack(stack))
                });
                // Samples are rounded to microseconds, and thinned ones lie only near their waits.
                let moment = time.saturating_add(999);
                let reason = match (kind, waits.at(thread, moment)) {
                    (Some(EventKind::Runnable), _) => Reason::Cpu,
                    (None, None) => Reason::Running,
                    (None, Some(wait)) if moment >= wait.woken() => Reason::Cpu,
                    (_, Some(wait))
                        if of_stack == Reason::Event && ended_with_child(profile, &wait) =>
                    {
                        Reason::Child
                    }
                    (_, Some(wait)) if wait.stack == stack && wait.blocked() > 0 => {
                        waits.reason(&wait)
                    }
                    _ => of_stack,
                };
                let middle = time.saturating_add(wait_length(part.full_weight(row)) / 2);
                let is_idle = kind == Some(EventKind::Blocked)
                    && self.analysis().idleness().is_idle(profile, thread, stack, middle);
                let access =
                    waits.file_at(thread, middle).filter(|_| reason.state() == State::Blocked);
                let purpose = self.analysis().idleness().purpose(stack);
                let reason = if is_idle { N_("idle") } else { name(reason, purpose) };
                if let Some(function) = function {
                    visit((function, reason), access.map(|access| access.file), weight);
                }
            });
        }
    }

    /// Moves the self weight of waits from their innermost frames to the program's own.
    pub(crate) fn charge_waits_to_own_functions(&self, costs: &mut [Cost]) {
        let slices = self.slices.iter().cloned();
        let (waits, runs) = slices.partition(|slice| self.series.parts[slice.part].is_waits());
        let ranks: Table<FunctionId, _> =
            self.profile().functions.ids().map(|id| rank(self.profile(), id)).collect();
        let of_waits =
            self.with_slices(waits).costs_in_context(None, costs.len(), None, |own, next| {
                let own = own.filter(|&own: &FunctionId| ranks[own] < ranks[next]).unwrap_or(next);
                (Some(own), Some(own.index()))
            });
        let of_runs = self.with_slices(runs).leaf_costs();
        for (cost, (waiting, running)) in costs.iter_mut().zip(of_waits.iter().zip(of_runs)) {
            cost.self_weight = waiting.self_weight + running.self_weight;
        }
    }

    /// Of the best function so far and the next one further in.
    fn more_own(&self, own: Option<FunctionId>, next: FunctionId) -> FunctionId {
        own.filter(|&own| rank(self.profile(), own) < rank(self.profile(), next)).unwrap_or(next)
    }
}

/// What the wait was for can say more than the system call does.
fn name(reason: Reason, purpose: Purpose) -> &'static str {
    match (reason, purpose) {
        (Reason::Event, Purpose::Answer) => N_("reply"),
        (Reason::Lock, Purpose::Answer | Purpose::Either) => N_("another thread"),
        _ => reason.name(),
    }
}

/// The lowest is the most the program's own.
fn rank(profile: &Snapshot, id: FunctionId) -> impl Ord + Copy + Send + Sync + use<> {
    let is_user = matches!(profile.functions[id].kind, CodeKind::User | CodeKind::Jit);
    is_user.then(|| own_rank(profile, id)).ok_or(())
}
