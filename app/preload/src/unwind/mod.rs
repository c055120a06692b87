//! Walks the calling thread's stack from `.eh_frame`, for allocations.
//!
//! Copying the stack for the recorder, as the timer does, would cost a hundred times as much. A
//! rule is worked out once for each call site, and after that a frame costs a few loads.

mod cache;
mod cfi;
mod fiber;
mod hidden_caller;
mod memory;

use std::ops::Range;
use std::sync::OnceLock;

use smolder_channel::Word;
use smolder_rule::{Kind, Rule};

pub use self::cache::forget_rules;
use self::memory::Memory;
use crate::arch::{self, Cursor};
use crate::loader::objects;
use crate::system::__libc_stack_end;
use crate::thread::Thread;

/// A frame pointer that is further away is left over from some other frame or stack.
const MAX_UNDESCRIBED_FRAME: usize = 16 << 10;

static OWN_CODE: OnceLock<Range<usize>> = OnceLock::new();

pub fn set_up() {
    let own = objects::containing(set_up as *const () as usize);
    OWN_CODE.get_or_init(|| own.map(|object| object.addresses).unwrap_or_default());
    fiber::set_up();
}

/// Fills `frames` with the program's call sites, innermost first. Gives their number, and whether
/// they reach the entry point of the thread or fiber.
#[inline(always)]
pub fn walk(thread: &Thread, frames: &mut [Word]) -> (usize, bool) {
    let mut cursor = arch::here();
    let mut memory = Memory::above(cursor.sp, thread);
    let own_code = OWN_CODE.get().cloned().unwrap_or_default();
    let generation = cache::generation();
    // A return address can be the first byte of the next function, so calls are looked up by the
    // byte before it.
    let mut site = cursor.pc;
    let mut depth = 0;
    // Frames found through code without rules count only if they lead to the entry point.
    let mut certain = usize::MAX;
    for _ in 0..frames.len() {
        let rule = cache::rule(site, generation);
        if site.wrapping_sub(own_code.start) >= own_code.len() {
            let was_called = !matches!(rule.kind(), Kind::Signal | Kind::FiberExit);
            let shown = if was_called { site } else { cursor.pc };
            frames[depth] = shown.to_ne_bytes();
            depth += 1;
        }
        let caller = match rule.kind() {
            Kind::FromSp => {
                step(rule, cursor.sp.wrapping_add_signed(rule.cfa()), cursor, &mut memory)
            }
            Kind::FromFp => {
                step(rule, cursor.fp.wrapping_add_signed(rule.cfa()), cursor, &mut memory)
            }
            Kind::Realigned => step_realigned(rule, cursor, &mut memory),
            // The loader's entry point, which runs constructors.
            Kind::Undescribed if cursor.sp.abs_diff(__libc_stack_end) <= 32 => {
                return (depth, true);
            }
            Kind::Undescribed => {
                certain = certain.min(depth);
                step_undescribed(cursor, &mut memory, generation)
            }
            Kind::Signal => {
                let Some(interrupted) = arch::interrupted(cursor.sp, |at| memory.read(at)) else {
                    break;
                };
                cursor = interrupted;
                site = cursor.pc;
                continue;
            }
            Kind::Outermost | Kind::FiberExit => return (depth, true),
            Kind::Unknown | Kind::FromRegister | Kind::ReturnInRegister | Kind::Plt => None,
        };
        let Some(caller) = caller else { break };
        if caller.pc == 0 {
            // Fiber libraries start a stack with a null return address. Only a rule can prove that
            // the zero is one.
            let is_proven = certain == usize::MAX && rule.return_address() != 0;
            return (depth.min(certain), is_proven);
        }
        cursor = caller;
        site = caller.pc - 1;
    }
    (depth.min(certain), false)
}

/// `cfa` is the caller's stack pointer.
#[inline(always)]
fn step(rule: Rule, cfa: usize, callee: Cursor, memory: &mut Memory) -> Option<Cursor> {
    if cfa < callee.sp {
        return None;
    }
    let mut saved = |offset: isize, unchanged: usize| match offset {
        0 => Some(unchanged),
        _ => memory.read(cfa.wrapping_add_signed(offset)),
    };
    let pc = arch::plain_address(saved(rule.return_address(), callee.lr)?);
    Some(Cursor { pc, sp: cfa, fp: saved(rule.frame_pointer(), callee.fp)?, lr: 0 })
}

/// Follows the frame pointer, unless it may be that of a function further out.
#[inline(always)]
fn step_undescribed(callee: Cursor, memory: &mut Memory, generation: u64) -> Option<Cursor> {
    if callee.fp.wrapping_sub(callee.sp) > MAX_UNDESCRIBED_FRAME {
        return None;
    }
    let caller = step(Rule::FRAME_RECORD, callee.fp.wrapping_add(16), callee, memory)?;
    let may_skip = hidden_caller::is_possible(callee, caller, memory, generation);
    if may_skip { None } else { Some(caller) }
}

#[inline(always)]
fn step_realigned(rule: Rule, callee: Cursor, memory: &mut Memory) -> Option<Cursor> {
    let cfa = memory.read(callee.fp.wrapping_add_signed(rule.cfa()))?;
    let fp = memory.read(callee.fp)?;
    step(rule, cfa, Cursor { fp, ..callee }, memory)
}
