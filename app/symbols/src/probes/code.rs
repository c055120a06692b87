//! Finds the instructions of one function, wherever its parts lie.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::instruction::{Flow, Instruction};
use super::refusal::Unprobeable;
use crate::plt::Stubs;
use crate::{ElfAddress, Symbolizer};

const MAX_PARTS: usize = 32;
const MAX_PART_SIZE: u64 = 4 << 20;

struct Part {
    addresses: Range<u64>,
    bytes: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Code {
    parts: Vec<Part>,
    pub instructions: BTreeMap<u64, Instruction>,
    /// Some code is entered only through a table of jumps, or by an exception.
    pub has_unreached_code: bool,
    jump_targets: BTreeSet<u64>,
}

impl Code {
    pub fn read(symbolizer: &mut Symbolizer, start: ElfAddress) -> Result<Self, Unprobeable> {
        let mut code = Self::default();
        code.add_part(symbolizer, start)?;
        code.follow(symbolizer, start.0, true)?;
        let has_hidden_ways_in = code.instructions.values().any(|instruction| {
            use Flow::*;
            matches!(
                instruction.flow,
                Call(_) | JumpToRegister(_) | JumpThroughMemory { .. } | Switch
            )
        });
        if has_hidden_ways_in {
            code.sweep(symbolizer)?;
        }
        code.check()?;
        Ok(code)
    }

    pub fn holds(&self, address: ElfAddress) -> bool {
        self.part_at(address.0).is_some()
    }

    pub fn ranges(&self) -> Vec<Range<ElfAddress>> {
        let range = |part: &Part| ElfAddress(part.addresses.start)..ElfAddress(part.addresses.end);
        self.parts.iter().map(range).collect()
    }

    /// The cheapest instruction to probe, of those that every call starts with.
    pub fn entry(&self, start: ElfAddress) -> Result<ElfAddress, Unprobeable> {
        let mut choice = None;
        for (&address, instruction) in self.instructions.range(start.0..) {
            if address != start.0 && self.jump_targets.contains(&address) {
                break;
            }
            if instruction.takes_probe && (choice.is_none() || instruction.is_emulated) {
                choice = Some(ElfAddress(address));
            }
            if !instruction.keeps_entry_state {
                break;
            }
        }
        choice.ok_or(Unprobeable::Instruction(start))
    }

    fn part_at(&self, address: u64) -> Option<&Part> {
        self.parts.iter().find(|part| part.addresses.contains(&address))
    }

    fn add_part(&mut self, symbolizer: &mut Symbolizer, at: ElfAddress) -> Result<(), Unprobeable> {
        let range = symbolizer.function_range(at).ok_or(Unprobeable::NoExtent)?;
        let addresses = range.start.0..range.end.0;
        let size = addresses.end.saturating_sub(addresses.start);
        if self.parts.len() == MAX_PARTS || size > MAX_PART_SIZE {
            return Err(Unprobeable::TooLarge);
        }
        let binary = symbolizer.binary();
        let is_code = binary.is_executable(range.start) && addresses.contains(&at.0);
        let offset = binary.file_offset(range.start).filter(|_| is_code);
        let bytes = binary.read_at(offset.ok_or(Unprobeable::NoExtent)?.0, size)?;
        self.parts.push(Part { addresses, bytes });
        Ok(())
    }

    /// Decodes all that direct control flow leads to from `first`.
    fn follow(
        &mut self,
        symbolizer: &mut Symbolizer,
        first: u64,
        is_reached: bool,
    ) -> Result<(), Unprobeable> {
        let mut pending = vec![first];
        while let Some(address) = pending.pop() {
            if self.instructions.contains_key(&address) {
                continue;
            }
            if !self.holds(ElfAddress(address)) {
                self.add_part(symbolizer, ElfAddress(address))?;
            }
            let part = self.part_at(address).ok_or(Unprobeable::NoExtent)?;
            let bytes = &part.bytes[(address - part.addresses.start) as usize..];
            let instruction = Instruction::decode(bytes, address, is_reached);
            let instruction = instruction.ok_or(Unprobeable::MayHoldData)?;
            let next = address + u64::from(instruction.length);
            let is_last = next == part.addresses.end;
            let (goes_on, target) = match instruction.flow {
                // Assembly can run on into the next function, but padding and a last call do not.
                Flow::Next => (!is_last || is_reached && !instruction.is_padding, None),
                Flow::Call(_) => (!is_last, None),
                Flow::LocalBranch(to) => (true, Some(to)),
                Flow::Jump { to, condition } => {
                    let stays = self.holds(to) || !is_tail_call(symbolizer, address, to);
                    (condition.is_some(), stays.then_some(to))
                }
                _ => (false, None),
            };
            let is_code = !is_last || symbolizer.function_range(ElfAddress(next)).is_some();
            pending.extend((goes_on && is_code).then_some(next));
            pending.extend(target.map(|to| to.0));
            self.jump_targets.extend(target.map(|to| to.0));
            self.has_unreached_code |= !is_reached && !instruction.is_padding;
            self.instructions.insert(address, instruction);
        }
        Ok(())
    }

    /// Takes what lies between the known instructions for code too.
    fn sweep(&mut self, symbolizer: &mut Symbolizer) -> Result<(), Unprobeable> {
        let mut index = 0;
        while let Some(addresses) = self.parts.get(index).map(|part| part.addresses.clone()) {
            let mut address = addresses.start;
            while address < addresses.end {
                self.follow(symbolizer, address, false)?;
                address += u64::from(self.instructions[&address].length);
            }
            index += 1;
        }
        Ok(())
    }

    fn check(&self) -> Result<(), Unprobeable> {
        let mut end = 0;
        for (&address, instruction) in &self.instructions {
            if address < end {
                return Err(Unprobeable::Overlaps);
            }
            // In a process with one thread, glibc jumps past a `lock` to the rest of the instruction.
            let skips_lock =
                instruction.starts_with_lock && self.jump_targets.contains(&(address + 1));
            end = address + if skips_lock { 1 } else { u64::from(instruction.length) };
        }
        let is_unreached = |at: &ElfAddress| {
            self.holds(*at) && self.instructions.get(&at.0).is_none_or(|it| !it.is_reached)
        };
        let mut references = self.instructions.values().filter_map(|it| it.reference);
        if self.has_unreached_code && references.any(|at| is_unreached(&at)) {
            return Err(Unprobeable::MayHoldData);
        }
        Ok(())
    }
}

/// Any other jump out of a function leads to a cold part of it, or to code that it shares.
fn is_tail_call(symbolizer: &mut Symbolizer, from: u64, to: ElfAddress) -> bool {
    let binary = symbolizer.binary().clone();
    if Stubs::may_hold(&binary, to.0) {
        return true;
    }
    symbolizer.function_range(to).is_some_and(|range| range.start == to)
        && binary.is_frame_gone(ElfAddress(from)) != Some(false)
        && symbolizer.symbol_at(to).is_none_or(|name| !name.ends_with(".cold"))
}
