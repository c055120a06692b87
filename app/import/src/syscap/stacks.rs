//! Turns lists of addresses into stacks. A large capture spends most of its time here, so a stack
//! that was seen before is found whole, and a new one only where it leaves its thread's last.

use rustc_hash::FxHashMap;
use smolder_model::*;
use smolder_sysprof_capture::conventions::{KERNEL_MARKER, is_context_marker};
use smolder_sysprof_capture::{Addresses, Frame};

use super::names::{Address, Names};
use super::tasks::{Epoch, Histories};
use crate::code::unnamed_location;

const GUEST_KERNEL_MARKER: i64 = -2176;
const HYPERVISOR_MARKER: i64 = -32;
/// For copies of whole stacks. The common ones come early, so the rest can do without.
const WHOLE_STACK_BYTES: usize = 16 << 20;

/// What is known of one epoch's addresses.
#[derive(Default)]
struct Space {
    /// By [`Address::role`] and value, which keeps entries small. `None` if not known to be code.
    locations: [FxHashMap<u64, Option<LocationId>>; 4],
    whole_stacks: FxHashMap<Box<[u8]>, StackId>,
}

/// A thread, and the last stack that was built for it.
struct LastStack {
    epoch: Epoch,
    thread: ThreadId,
    /// An index into [`Stacks::spaces`].
    space: usize,
    /// Root first, each with the stack that ends in it.
    addresses: Vec<Address>,
    stacks: Vec<StackId>,
}

pub(super) struct Stacks<'a> {
    pub histories: Histories,
    names: Names<'a>,
    /// By pid and tid.
    last_stacks: FxHashMap<(i32, i32), LastStack>,
    spaces: Vec<Space>,
    /// By an epoch's pid and start.
    space_of: FxHashMap<(i32, Nanos), usize>,
    whole_stack_bytes: usize,
    truncated: Option<StackId>,
    decoded: Vec<Address>,
    /// What [`Space::locations`] has for the addresses that are new in a stack.
    known: Vec<Option<Option<LocationId>>>,
}

impl<'a> Stacks<'a> {
    pub fn new(histories: Histories, names: Names<'a>) -> Self {
        Self {
            histories,
            names,
            last_stacks: Default::default(),
            spaces: Default::default(),
            space_of: Default::default(),
            whole_stack_bytes: Default::default(),
            truncated: Default::default(),
            decoded: Default::default(),
            known: Default::default(),
        }
    }

    #[inline]
    pub fn intern(
        &mut self,
        frame: &Frame,
        tid: i32,
        words: Addresses,
        builder: &mut Builder,
    ) -> (ThreadId, StackId) {
        let is_current =
            |last: &&mut LastStack| (last.epoch.start..last.epoch.end).contains(&frame.time);
        let last = match self.last_stacks.get_mut(&(frame.pid, tid)).filter(is_current) {
            Some(last) => last,
            None => {
                let last = self.first_stack(frame, tid, builder);
                self.last_stacks.entry((frame.pid, tid)).insert_entry(last).into_mut()
            }
        };
        let space = &mut self.spaces[last.space];
        if let Some(&stack) = space.whole_stacks.get(words.bytes()) {
            return (last.thread, stack);
        }

        decode(words, &mut self.decoded);
        let shared = self.decoded.iter().zip(&last.addresses).take_while(|(a, b)| a == b).count();
        std::mem::swap(&mut self.decoded, &mut last.addresses);
        last.stacks.truncate(shared);
        let mut stack = last.stacks.last().copied().unwrap_or(StackId::EMPTY);
        // Each lookup misses the processor's cache, and in a loop of their own the misses overlap.
        let new = &last.addresses[shared..];
        self.known.clear();
        self.known.extend(new.iter().map(|it| space.locations[it.role()].get(&it.value).copied()));
        for (&address, &known) in new.iter().zip(&self.known) {
            let location = known.unwrap_or_else(|| {
                let locate = || self.names.locate(&self.histories, last.epoch, address, builder);
                *space.locations[address.role()].entry(address.value).or_insert_with(locate)
            });
            let is_root = stack == StackId::EMPTY || Some(stack) == self.truncated;
            stack = match location {
                Some(location) => builder.stack(stack, location),
                // A walk along frame pointers that went astray ends in words that are no addresses.
                None if is_root && address.is_caller && self.histories.has_mappings(frame.pid) => {
                    *self.truncated.get_or_insert_with(|| builder.truncated_root())
                }
                None => {
                    let unknown = unnamed_location(None, builder);
                    builder.stack(stack, unknown)
                }
            };
            last.stacks.push(stack);
        }

        if self.whole_stack_bytes < WHOLE_STACK_BYTES {
            self.whole_stack_bytes += words.bytes().len();
            space.whole_stacks.insert(words.bytes().into(), stack);
        }
        (last.thread, stack)
    }

    fn first_stack(&mut self, frame: &Frame, tid: i32, builder: &mut Builder) -> LastStack {
        let epoch = self.histories.epoch(frame.pid, frame.time, builder);
        let thread = self.histories.thread(epoch, tid, builder);
        let space = *self.space_of.entry((epoch.pid, epoch.start)).or_insert_with(|| {
            self.spaces.push(Space::default());
            self.spaces.len() - 1
        });
        LastStack { epoch, thread, space, addresses: Vec::new(), stacks: Vec::new() }
    }
}

/// Turns a stack round to start at its root, and folds the markers into its addresses.
#[inline]
fn decode(words: Addresses, addresses: &mut Vec<Address>) {
    addresses.clear();
    let mut in_kernel = false;
    let mut is_caller = false;
    for value in words.iter() {
        if is_context_marker(value) {
            in_kernel =
                matches!(value as i64, KERNEL_MARKER | GUEST_KERNEL_MARKER | HYPERVISOR_MARKER);
            is_caller = false;
        } else {
            addresses.push(Address { value, in_kernel, is_caller });
            is_caller = true;
        }
    }
    addresses.reverse();
}
