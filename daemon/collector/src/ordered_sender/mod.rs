//! Puts records in time order, and sheds load when the client falls behind.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::os::fd::OwnedFd;

use smolder_protocol::{Encode, Loss, LossKind, Nanos, Notice, Sample, Sender, Watermark};

/// With this many bytes waiting, samples go without their stack copies,
const SHED_COPIES: usize = 64 << 20;
/// then everything goes but process events,
const SHED_SAMPLES: usize = 80 << 20;
/// and then the recording ends.
const STALLED: usize = 112 << 20;
/// What a backlog took beyond this is given back.
const KEPT_CAPACITY: usize = 8 << 20;
const MAX_HELD_DESCRIPTORS: usize = 16_384;

enum Item<T> {
    Framed(Range<usize>),
    Deferred(Box<T>),
}

/// Records are added in rounds. Within a round they may come in any order, but none is earlier
/// than the previous round's horizon. A deferred `T` is not ready to be sent when it is added,
/// and holds back everything after it.
///
/// This is public so that benchmarks can replay samples through it.
pub struct OrderedSender<T = ()> {
    sender: Sender,
    round: Vec<(Nanos, Item<T>)>,
    held: VecDeque<Item<T>>,
    frames: Vec<u8>,
    horizon: Nanos,
    losses: Vec<Loss>,
}

impl<T> OrderedSender<T> {
    pub fn new(socket: OwnedFd) -> Self {
        let (round, held, frames, losses) = Default::default();
        Self { sender: Sender::new(socket), round, held, frames, horizon: 0, losses }
    }

    /// For the header, which precedes everything, and for flushing.
    pub fn sender(&mut self) -> &mut Sender {
        &mut self.sender
    }

    /// The earliest time that a record can still have.
    pub fn floor(&self) -> Nanos {
        self.horizon
    }

    #[inline]
    pub(crate) fn waiting_bytes(&self) -> usize {
        self.frames.len() + self.sender.backlog()
    }

    pub(crate) fn has_room_for_copies(&self) -> bool {
        self.waiting_bytes() < SHED_COPIES
    }

    /// Adds a record that is never shed.
    #[inline]
    pub fn record(&mut self, time: Nanos, record: &impl Encode) {
        let start = self.frames.len();
        record.frame(&mut self.frames);
        self.round.push((time, Item::Framed(start..self.frames.len())));
    }

    /// Adds a record, or counts it as lost.
    #[inline]
    pub fn sheddable(&mut self, time: Nanos, record: &impl Encode, kind: LossKind) {
        if self.waiting_bytes() < SHED_SAMPLES {
            self.record(time, record)
        } else {
            self.lose(kind, 1)
        }
    }

    #[inline]
    pub fn sample(&mut self, sample: &Sample) {
        if (SHED_COPIES..SHED_SAMPLES).contains(&self.waiting_bytes()) && !sample.stack.is_empty() {
            self.lose(LossKind::StackCopies, 1);
            self.record(sample.time, &Sample { stack: &[], ..sample.clone() });
        } else {
            self.sheddable(sample.time, sample, LossKind::Samples);
        }
    }

    pub fn defer(&mut self, time: Nanos, deferred: T) {
        self.round.push((time, Item::Deferred(Box::new(deferred))));
    }

    pub fn notice(&mut self, text: &str) {
        self.record(self.horizon, &Notice { time: self.horizon, text });
    }

    /// Counts towards a [`Loss`] at the next [`mark`](Self::mark).
    pub fn lose(&mut self, kind: LossKind, count: u64) {
        match self.losses.iter_mut().find(|loss| loss.kind == kind) {
            Some(loss) => loss.count += count,
            None if count > 0 => self.losses.push(Loss { time: 0, count, kind }),
            None => {}
        }
    }

    /// Closes a round: no more records from before `horizon` will come.
    pub fn close_round(&mut self, horizon: Nanos) {
        self.round.sort_by_key(|(time, _)| *time);
        self.held.extend(self.round.drain(..).map(|(_, item)| item));
        self.horizon = horizon;
    }

    /// Adds the losses so far and a watermark, after a closed round.
    pub fn mark(&mut self, flush: u64) {
        let time = self.horizon;
        for loss in std::mem::take(&mut self.losses) {
            tracing::debug!(kind = ?loss.kind, count = loss.count, "lost records");
            self.record(time, &Loss { time, ..loss });
        }
        self.record(time, &Watermark { time, flush });
        self.close_round(time);
    }

    /// Sends closed rounds, up to the first deferred item that `try_send` is not done with. The
    /// last message stays open until the sender is flushed.
    pub fn release(&mut self, mut try_send: impl FnMut(&T, &mut Sender) -> bool) -> io::Result<()> {
        while let Some(item) = self.held.front() {
            match item {
                Item::Framed(range) => self.sender.push_framed(&self.frames[range.clone()]),
                Item::Deferred(deferred) if try_send(deferred, &mut self.sender) => {}
                Item::Deferred(_) => break,
            }
            self.held.pop_front();
        }
        self.reclaim_frames();
        self.sender.send_full()
    }

    /// Drops the frames that were sent, once they outweigh those that would have to move.
    fn reclaim_frames(&mut self) {
        fn range<T>(item: &mut Item<T>) -> Option<&mut Range<usize>> {
            if let Item::Framed(range) = item { Some(range) } else { None }
        }
        let unsorted = self.round.iter_mut().map(|(_, item)| item);
        let ranges: Vec<_> = self.held.iter_mut().chain(unsorted).filter_map(range).collect();
        let sent = ranges.iter().map(|range| range.start).min().unwrap_or(self.frames.len());
        if sent * 2 >= self.frames.len() {
            self.frames.drain(..sent);
            ranges.into_iter().for_each(|range| *range = range.start - sent..range.end - sent);
            self.frames.shrink_to(KEPT_CAPACITY.max(2 * self.frames.len()));
        }
    }

    /// Something deferred holds records back.
    pub fn is_held(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn is_stalled(&self) -> bool {
        self.waiting_bytes() > STALLED || self.sender.held_descriptors() > MAX_HELD_DESCRIPTORS
    }
}

#[cfg(test)]
mod tests;
