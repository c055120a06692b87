//! The loop that drains the rings and answers the client.
//!
//! Each round reads the clock, then takes from every ring the records that are older. If one event
//! caused another, it was published before the other was stamped, so sorting a round is enough to
//! put a fork before its child's exec and a mapping before its samples, on whichever CPUs.

use std::io;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustc_hash::FxHashSet;
use rustix::buffer::spare_capacity;
use rustix::event::{Timespec, epoll};
use smolder_protocol::{
    Bus, Control, End, EndReason, Header, LossKind, Nanos, Pause, Sample, Target, now,
};

use crate::energy::{EnergyMeter, POWERCAP};
use crate::occurrences::Occurrences;
use crate::off_cpu::OffCpuTracker;
use crate::perf::{BusTracer, Events, Raw, RingKind, SPARSE_PERIOD};
use crate::probes::Probes;
use crate::syscalls::{self, SyscallTracker};
use crate::tracker::Tracker;
use crate::walking::Walking;
use crate::{Collector, Handle, Hook, MILLISECOND, OrderedSender, SECOND, procfs};

/// How often the client is sent what there is.
const TICK: Nanos = 100 * MILLISECOND;
/// How soon to look again at work that has no descriptor to wait on.
const RETRY: Nanos = 4 * MILLISECOND;
/// After process events, more are let gather for this long.
const BREATHER: Duration = Duration::from_micros(500);
/// How long the end waits for a client that reads nothing.
const CLIENT_PATIENCE: Nanos = 60 * SECOND;
const MAX_TRACED_BUSES: usize = 16;

pub struct Session {
    target: Target,
    header: Header,
    events: Events,
    probes: Option<Probes>,
    occurrences: Occurrences,
    /// Since the last tick.
    has_dropped_occurrences: bool,
    tracker: Tracker,
    off_cpu: Option<OffCpuTracker>,
    walking: Option<Walking>,
    syscalls: Option<SyscallTracker>,
    energy: Option<EnergyMeter>,
    handle: Handle,
    bus_tracers: Vec<BusTracer>,
    before_end: Option<Hook>,
    paused: bool,
    /// The client waits for what is held back.
    flush_due: bool,
    next_tick: Nanos,
    next_sweep: Nanos,
    time_suspended: i64,
    told: FxHashSet<String>,
    /// This round's process events: time, CPU and place in `words`.
    process_events: Vec<(Nanos, u32, Range<usize>)>,
    words: Vec<u64>,
}

impl Session {
    pub fn new(collector: Collector, socket: OwnedFd) -> Self {
        let Collector { options, events, probes, syscalls, header, handle, before_end } = collector;
        let off_cpu = (options.off_cpu || options.scheduler)
            .then(|| OffCpuTracker::new(&header, !options.kernel_only));
        let tracker = Tracker::new(OrderedSender::new(socket), &options, &events);
        Self {
            target: options.target,
            header,
            walking: events.walker().and_then(|it| Walking::start(it, handle.clone()).ok()),
            events,
            probes,
            occurrences: Occurrences::new(now()),
            has_dropped_occurrences: false,
            tracker,
            off_cpu,
            syscalls,
            energy: options.energy.then(|| EnergyMeter::find(POWERCAP.as_ref())),
            handle,
            bus_tracers: Vec::new(),
            before_end,
            paused: options.paused,
            flush_due: false,
            next_tick: 0,
            next_sweep: 0,
            time_suspended: procfs::time_suspended(),
            told: FxHashSet::default(),
            process_events: Vec::new(),
            words: Vec::new(),
        }
    }

    pub fn run(mut self) -> EndReason {
        let recorded = self.start().and_then(|()| self.record());
        // The one thing that can fail is the socket, when the client has left.
        recorded
            .and_then(|reason| self.finish(reason).map(|()| reason))
            .inspect_err(|error| tracing::info!(%error, "the client left"))
            .unwrap_or(EndReason::Shutdown)
    }

    fn start(&mut self) -> io::Result<()> {
        let (events, socket) = (&self.events, self.tracker.output.sender());
        let (data, edge) =
            (epoll::EventData::new_u64(0), epoll::EventFlags::IN | epoll::EventFlags::ET);
        epoll::add(events, socket, data, edge | epoll::EventFlags::OUT)?;
        epoll::add(events, self.handle.alarm(), data, edge)?;
        if let Some(syscalls) = &self.syscalls {
            epoll::add(events, syscalls, data, edge)?;
        }
        if let Some(probes) = &self.probes {
            epoll::add(events, probes.alarm(), data, edge)?;
        }

        let (before, launched) = (now(), matches!(self.target, Target::Launched(_)));
        self.tracker.output.close_round(before);
        self.events.set_following(!launched || self.events.sees_strangers());
        self.tracker.start(before, self.header.kernel);
        self.header.start = now();
        match (self.paused, launched) {
            (true, _) => self.announce_pause(self.header.start),
            (false, true) => self.events.start_watching_everywhere(),
            (false, false) => self.start_sampling(self.header.start),
        }
        self.count_syscalls(!self.paused);
        self.tracker.output.sender().push(&self.header);
        self.tracker.output.sender().flush()
    }

    fn start_sampling(&mut self, time: Nanos) {
        self.events.set_sampling(true);
        if let Some(off_cpu) = &mut self.off_cpu {
            off_cpu.start(time, &mut self.tracker);
        }
    }

    fn count_syscalls(&self, is_counting: bool) {
        if let Some(syscalls) = &self.syscalls {
            syscalls.set_counting(is_counting);
        }
    }

    fn announce_pause(&mut self, time: Nanos) {
        self.tracker.output.record(time, &Pause { time, paused: self.paused });
    }

    fn record(&mut self) -> io::Result<EndReason> {
        let mut ready = Vec::with_capacity(64);
        loop {
            let busy = self.round(None)?;
            while let Some((control, socket)) = Control::receive(self.tracker.output.sender())? {
                tracing::debug!(?control, "the client asks");
                match control {
                    Control::Stop => return Ok(EndReason::Stopped),
                    Control::Flush(token) => drop(self.round(Some(token))?),
                    Control::TraceBus if self.bus_tracers.len() < MAX_TRACED_BUSES => {
                        self.bus_tracers.extend(socket.and_then(BusTracer::start));
                    }
                    Control::TraceBus => {}
                    Control::Probe => {
                        if let Some((probes, socket)) = self.probes.as_mut().zip(socket) {
                            probes.serve(socket, &self.tracker, &self.handle);
                        }
                    }
                    Control::Pause | Control::Resume => {
                        self.set_paused(control == Control::Pause)?
                    }
                    Control::Walk { .. }
                    | Control::Table(_)
                    | Control::SameTable { .. }
                    | Control::RuntimeAt { .. } => {
                        if let Some(walking) = &self.walking {
                            walking.obey(control, socket);
                        }
                    }
                }
            }
            if self.handle.is_shutting_down() {
                return Ok(EndReason::Shutdown);
            } else if self.tracker.output.is_stalled() {
                return Ok(EndReason::ClientStalled);
            } else if self.tracker.target_is_gone() {
                return Ok(EndReason::TargetExited);
            }
            if !self.process_events.is_empty() {
                std::thread::sleep(BREATHER);
            }
            let is_held = self.tracker.output.is_held();
            let wait = if busy || is_held { RETRY } else { self.next_tick.saturating_sub(now()) };
            ready.clear();
            let timeout = Timespec { tv_sec: 0, tv_nsec: wait as _ };
            let _ = epoll::wait(&self.events, spare_capacity(&mut ready), Some(&timeout));
        }
    }

    fn set_paused(&mut self, paused: bool) -> io::Result<()> {
        if paused == self.paused {
            return Ok(());
        }
        self.count_syscalls(!paused);
        self.round(None)?;
        self.paused = paused;
        let time = self.tracker.output.floor();
        self.announce_pause(time);
        if paused {
            self.events.set_sampling(false)
        } else {
            self.start_sampling(time)
        }
        Ok(())
    }

    /// Returns whether work is left that the next round should not wait long for.
    fn round(&mut self, flush: Option<u64>) -> io::Result<bool> {
        if let Some(syscalls) = self.syscalls.as_mut().filter(|_| flush.is_some()) {
            syscalls.prepare_flush();
        }
        let horizon = now();
        let is_tick = horizon >= self.next_tick || flush.is_some();
        if is_tick {
            self.tracker.follow_kernel_modules();
        }
        self.follow_processes(horizon);
        if let Some(walking) = &mut self.walking {
            walking.send_notes(horizon, &mut self.tracker);
        }
        self.take_samples(horizon);
        if let Some(probes) = &mut self.probes {
            if !self.process_events.is_empty() || horizon >= self.next_tick {
                probes.follow(&self.tracker);
            }
            probes.drain(horizon, &mut self.tracker);
        }
        self.take_inbox(horizon);
        let has_syscalls_left = self.take_syscalls(horizon, is_tick);
        // What the tick finds gone may have ended after `horizon`, so it must wait for the next
        // round, which has its last switches and its true exit.
        let rereading = self.tracker.reread_stale(horizon);
        if is_tick {
            self.tick(horizon, flush.is_some());
        }
        self.tracker.output.close_round(horizon);
        if is_tick {
            self.tracker.output.mark(flush.unwrap_or(0));
        }
        if self.tracker.release()? {
            self.tell_once(
                "Some files took too long to open, so samples in them may lack stacks or names.",
            );
        }
        // The sooner the client has a binary, the sooner the kernel has its table.
        self.flush_due |= self.tracker.take_news_of_binaries() || is_tick;
        if self.flush_due {
            self.tracker.output.sender().flush()?;
            self.flush_due =
                self.tracker.output.is_held() || self.tracker.output.sender().backlog() > 0;
        }
        Ok(rereading
            || has_syscalls_left
            || self.off_cpu.as_ref().is_some_and(|off_cpu| !self.paused && off_cpu.is_busy()))
    }

    fn follow_processes(&mut self, horizon: Nanos) {
        self.process_events.clear();
        self.words.clear();
        let drained = self.events.drain(RingKind::Processes, horizon, |_, cpu, time, words| {
            self.process_events.push((time, cpu, self.words.len()..self.words.len() + words.len()));
            self.words.extend_from_slice(words);
        });
        self.process_events.sort_by_key(|(time, ..)| *time);
        let floor = self.tracker.output.floor();
        for (_, cpu, range) in &self.process_events {
            if let Some(record) =
                self.events.decoder().decode(&self.words[range.clone()], *cpu, floor)
            {
                self.tracker.follow(record);
            }
        }
        self.tracker.output.lose(LossKind::ProcessEvents, drained.lost);
        if self.tracker.take_detached() && self.events.has_thread_events() {
            self.tell_once(if self.events.sees_strangers() {
                "A process ran a setuid or unreadable program, of which only CPU time was recorded. \
                 Record the whole system to see its events and waits."
            } else {
                "The kernel stopped sampling a process when it ran a setuid or unreadable program. \
                 Record through Smolder's service or as root to see it."
            });
        }
        if drained.overflowed {
            tracing::debug!("process events overflowed, so /proc is read again");
            self.tracker.mark_stale();
        }
    }

    fn take_samples(&mut self, horizon: Nanos) {
        if self.paused {
            // Stragglers, or the samples of a launched child whose exec enabled its events.
            let ring_kinds = [RingKind::Samples, RingKind::Switches, RingKind::WaitStacks];
            for ring_kind in ring_kinds.into_iter().chain(self.events.counted_rings()) {
                self.events.drain(ring_kind, horizon, |_, _, _, _| {});
            }
            return;
        }
        let floor = self.tracker.output.floor();
        let mut throttled = false;
        let mut take = |record: Raw, count: u64| match record {
            Raw::Sample(sample) if self.tracker.accepts(&sample) => {
                self.tracker.output.sample(&sample);
            }
            Raw::Occurrence(sample) if self.tracker.accepts(&sample) => {
                let output = &mut self.tracker.output;
                if let Some(period) = self.occurrences.weigh(&sample, count, output.waiting_bytes())
                {
                    output.sample(&Sample { period, ..sample });
                }
            }
            Raw::Probe(data, sample) => syscalls::send_stack(data, sample, &mut self.tracker),
            Raw::Throttled => throttled = true,
            _ => {}
        };
        for ring_kind in self.events.counted_rings() {
            let dense = self.events.drain(ring_kind, horizon, |decoder, cpu, _, words| {
                if let Some(record) = decoder.decode(words, cpu, floor) {
                    take(record, 1);
                }
            });
            self.has_dropped_occurrences |= dense.lost > 0;
        }
        let drained =
            self.events.drain_samples(horizon, floor, |record| take(record, SPARSE_PERIOD));
        self.tracker.output.lose(LossKind::Samples, drained.lost);
        if throttled {
            self.tell_once(
                "The kernel throttled sampling, so some samples were not taken. Lower the rate, or \
                 raise kernel.perf_event_max_sample_rate.",
            );
        }
        if let Some(off_cpu) = &mut self.off_cpu {
            off_cpu.drain(&mut self.events, horizon, &mut self.tracker);
        }
    }

    /// Returns whether more should be taken soon.
    fn take_syscalls(&mut self, time: Nanos, is_tick: bool) -> bool {
        let Some(syscalls) = &mut self.syscalls else { return false };
        let has_more = syscalls.take(time, is_tick, &mut self.tracker);
        if syscalls.has_missed_calls {
            self.tell_once(syscalls::MISSED);
        }
        has_more
    }

    fn take_inbox(&mut self, time: Nanos) {
        let (inbox, output) = (self.handle.take_inbox(), &mut self.tracker.output);
        for event in &inbox.bus_events {
            output.sheddable(time, &Bus { event }, LossKind::BusMessages);
        }
        output.lose(LossKind::BusMessages, inbox.lost_bus_events);
        inbox.notices.iter().for_each(|text| output.notice(text));
    }

    fn tick(&mut self, time: Nanos, flushing: bool) {
        self.next_tick = time + TICK;
        self.tracker.catch_up(time, flushing);
        if let Some(energy) = &mut self.energy {
            energy.read(time, |power| self.tracker.output.record(time, power));
        }
        // Only on request, since it reads an event for each thread and CPU.
        if flushing {
            let mut ring_kinds = self.events.counted_rings().into_iter();
            self.has_dropped_occurrences |=
                ring_kinds.any(|ring_kind| self.events.unreported_loss(ring_kind) > 0);
            self.tell_of_multiplexing();
        }
        self.tell_of_estimates();
        if time >= self.next_sweep && !flushing {
            self.next_sweep = time + SECOND;
            self.tracker.sweep(time);
            self.off_cpu.iter_mut().for_each(|off_cpu| off_cpu.sweep(time, &self.tracker));
            self.events.decoder().forget_choices();
            self.follow_hotplug();
        }
    }

    fn follow_hotplug(&mut self) {
        let before = std::mem::replace(&mut self.time_suspended, procfs::time_suspended());
        let resumed = self.time_suspended > before + SECOND as i64;
        for (cpu, is_sampled) in self.events.follow_hotplug(resumed) {
            if !is_sampled {
                self.tell_once(&format!("CPU {cpu} came online, but could not be sampled."));
                continue;
            }
            self.tell_once(
                "CPUs came online or woke from suspend, and up to a second on them was missed.",
            );
            self.events.set_following(true);
            self.events.set_sampling(!self.paused);
            self.tracker.mark_stale();
        }
    }

    fn tell_of_estimates(&mut self) {
        if std::mem::take(&mut self.has_dropped_occurrences) {
            for event in self.events.with_dropped_occurrences() {
                self.occurrences.note_estimated(event);
            }
        }
        for event in 0..self.header.events.len() {
            if self.occurrences.is_estimated(event) {
                self.tell_once(&format!(
                    "The counts of {} are estimates: events came too fast to keep each one, so some \
                     samples stand for several.",
                    self.header.events[event].name
                ));
            }
        }
    }

    fn tell_of_multiplexing(&mut self) {
        for (event, share) in self.events.multiplexed() {
            self.tell_once(&format!(
                "The counts of {} are too low: it took turns with other events on the processor's \
                 counters, and counted for about {:.0}0% of the time. Record fewer events at once.",
                self.header.events[usize::from(event)].name,
                (share * 10.0).clamp(1.0, 9.0)
            ));
        }
    }

    fn tell_once(&mut self, text: &str) {
        if !self.told.contains(text) {
            tracing::info!(text, "notice");
            self.told.insert(text.into());
            self.tracker.output.notice(text);
        }
    }

    fn finish(&mut self, reason: EndReason) -> io::Result<()> {
        self.events.set_sampling(false);
        self.count_syscalls(false);
        self.events.set_following(false);
        self.probes.iter_mut().for_each(Probes::remove_all);
        self.walking.iter_mut().for_each(Walking::finish_loading);
        self.before_end.take().into_iter().for_each(|hook| hook());
        self.round(Some(0))?;
        for (ring_kind, kind) in [
            (RingKind::Samples, LossKind::Samples),
            (RingKind::Switches, LossKind::Switches),
            (RingKind::Processes, LossKind::ProcessEvents),
        ] {
            self.tracker.output.lose(kind, self.events.unreported_loss(ring_kind));
        }
        let time = self.tracker.output.floor();
        self.tracker.output.mark(0);
        self.tracker.output.record(time, &End { time, reason });
        self.tracker.output.close_round(time);
        while self.tracker.release().map(|_| self.tracker.output.is_held())? {
            std::thread::sleep(Duration::from_millis(1));
        }
        let deadline = now() + CLIENT_PATIENCE;
        loop {
            match self.tracker.output.sender().finish(Duration::from_millis(500)) {
                Err(error) if error.kind() != io::ErrorKind::TimedOut => return Err(error),
                Err(_) if now() < deadline && !self.handle.is_shutting_down() => {}
                _ => return Ok(()),
            }
        }
    }
}
