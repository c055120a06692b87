//! The stacks that GJS takes of itself, for recordings in which the kernel cannot read them.
//!
//! GJS hands them over seconds after the samples of the same moments. So those samples and waits
//! are kept out of the segments until then, and stored with the JavaScript frames in their stacks.

mod command;
mod splice;

use std::collections::VecDeque;

pub(crate) use command::needs_own_profiler;
use rustc_hash::FxHashMap;
use smolder_model::{
    Builder, Definitions, EventId, NANOS_PER_SECOND, Nanos, Renumbering, ScriptLocations, StackId,
    StackRow,
};
use smolder_sysprof_capture::conventions::SCRIPT_EVENT;
use splice::{Splicer, lacks_script_frames};

/// GJS writes every three seconds from its main loop, and Smolder reads two seconds behind.
const FIRST_PATIENCE: Nanos = 6 * NANOS_PER_SECOND;
/// Outside its main loop, it keeps back the names.
const PATIENCE: Nanos = 60 * NANOS_PER_SECOND;
const PATIENCE_AFTER_EXIT: Nanos = 3 * NANOS_PER_SECOND;
/// It samples every millisecond, unless it is kept from the CPU.
const MAX_DISTANCE: Nanos = NANOS_PER_SECOND / 10;

/// What is known of one thread that runs JavaScript.
#[derive(Default)]
struct ScriptThread {
    /// Its own samples, oldest first.
    stacks: VecDeque<(Nanos, StackId)>,
    held: Vec<StackRow>,
}

#[derive(Default)]
pub(crate) struct GjsStacks {
    /// GJS's profiler was asked for.
    pub is_expected: bool,
    /// The next segment must hold everything so far.
    pub is_flushing: bool,
    threads: FxHashMap<i32, ScriptThread>,
    splicer: Splicer,
}

impl GjsStacks {
    /// Call it before each seal. Gives the time of the oldest row that it keeps back.
    pub fn exchange(
        &mut self,
        builder: &mut Builder,
        scripts: &mut ScriptLocations,
        now: Nanos,
    ) -> Option<Nanos> {
        if !self.is_expected {
            return None;
        }
        self.take_in(builder);
        let now = if std::mem::take(&mut self.is_flushing) { Nanos::MAX } else { now };
        for thread in self.threads.values_mut() {
            let profile = builder.definitions();
            thread.held.sort_by_key(|row| moment(profile, row));
            let ready = thread.held.iter().take_while(|row| thread.is_ready(profile, row, now));
            let ready = Vec::from_iter(thread.held.drain(..ready.count()));
            for mut row in ready {
                let neighbours = thread.neighbours(builder.definitions(), &row);
                let mut splice = |own| self.splicer.splice(builder, scripts, row.stack(), own);
                if let Some(stack) = neighbours.into_iter().flatten().find_map(&mut splice) {
                    *row.stack_mut() = stack;
                }
                builder.put_back(row);
            }
            let newest = thread.stacks.back().map_or(0, |&(time, _)| time);
            while thread.stacks.pop_front_if(|(time, _)| *time < newest - PATIENCE).is_some() {}
        }
        self.threads.values().filter_map(|thread| Some(thread.held.first()?.time())).min()
    }

    fn take_in(&mut self, builder: &mut Builder) {
        let profile = builder.definitions();
        let script_event = script_event(profile);
        for sample in script_event.iter().flat_map(|&event| builder.samples()[event].iter()) {
            let thread = self.threads.entry(profile.threads[sample.thread].tid).or_default();
            thread.stacks.push_back((sample.time, sample.stack));
        }
        let mut verdicts = FxHashMap::default();
        // GJS samples only the thread that its process began with.
        let rows = builder.take_back(|profile, row| {
            profile.threads[row.thread()].tid == profile.process_of(row.thread()).pid
                && *verdicts
                    .entry(row.stack())
                    .or_insert_with(|| lacks_script_frames(profile, row.stack()))
        });
        for row in rows {
            let tid = builder.definitions().threads[row.thread()].tid;
            self.threads.entry(tid).or_default().held.push(row);
        }
    }

    /// The stacks that must outlive a restart.
    pub fn pinned(&self) -> impl Iterator<Item = StackId> {
        self.threads.values().flat_map(|thread| {
            let own = thread.stacks.iter().map(|&(_, stack)| stack);
            own.chain(thread.held.iter().flat_map(StackRow::stacks))
        })
    }

    pub fn renumber(&mut self, ids: &Renumbering) {
        self.splicer = Splicer::default();
        for thread in self.threads.values_mut() {
            thread.stacks.retain_mut(|(_, stack)| ids.update(stack));
            thread.held.retain_mut(|row| row.renumber(ids));
        }
    }
}

impl ScriptThread {
    fn is_ready(&self, profile: &Definitions, row: &StackRow, now: Nanos) -> bool {
        let time = moment(profile, row);
        let patience = if self.stacks.is_empty() { FIRST_PATIENCE } else { PATIENCE };
        let exit = profile.threads[row.thread()].end;
        let is_named = |stack| profile.walk(stack).all(|id| !profile.frames(id).is_empty());
        time < now - patience
            || exit.is_some_and(|exit| exit < now - PATIENCE_AFTER_EXIT)
            || (self.stacks.back().is_some_and(|&(newest, _)| newest >= time)
                && self.neighbours(profile, row).into_iter().flatten().all(is_named))
    }

    /// GJS's samples on either side of a row, the likelier first.
    fn neighbours(&self, profile: &Definitions, row: &StackRow) -> [Option<StackId>; 2] {
        let time = moment(profile, row);
        let next = self.stacks.partition_point(|&(own, _)| own < time);
        let mut sides = [Some(next), next.checked_sub(1)].map(|index| {
            let &(own, stack) = self.stacks.get(index?)?;
            Some(((own - time).abs(), stack)).filter(|&(distance, _)| distance <= MAX_DISTANCE)
        });
        // A wait is ended by GJS's signal, whose handler then sees the stack that waited.
        if time == row.time() {
            sides.sort_by_key(|side| side.map_or(Nanos::MAX, |(distance, _)| distance));
        }
        sides.map(|side| Some(side?.1))
    }
}

fn script_event(profile: &Definitions) -> Option<EventId> {
    profile.events.ids().find(|&id| &profile.strings[profile.events[id].name] == SCRIPT_EVENT)
}

/// When a sample was taken, or a wait ended.
fn moment(profile: &Definitions, row: &StackRow) -> Nanos {
    match row {
        StackRow::Sample(event, sample) if profile.events[*event].is_wait() => {
            sample.time + 1000 * sample.weight as Nanos
        }
        StackRow::Sample(_, sample) => sample.time,
        StackRow::Wait(wait) => wait.time + wait.duration,
    }
}
