//! Tells whether following the frame pointer out of code without rules could skip a caller.
//!
//! If that code keeps no frame pointer, the register still holds that of some function further
//! out. The return address into that function then lies on the stack below its frame record.

use smolder_rule::Kind;

use super::cache;
use super::memory::Memory;
use crate::arch::{self, Call, Cursor};
use crate::loader::objects;

/// No address of code is lower.
const LOWEST_CODE: usize = 0x1_0000;

/// `callee` is in code without rules, and `caller` is where its frame pointer leads. Stale return
/// addresses in a frame's unused words can make this true without need. Skipped frames of
/// generated code are not seen.
#[inline(never)]
pub fn is_possible(callee: Cursor, caller: Cursor, memory: &mut Memory, generation: u64) -> bool {
    // The function that owns the frame record starts here, if the caller's instruction tells.
    let owner = match call_before(caller.pc, generation) {
        Call::Direct(target) if target < callee.pc => Some(target),
        _ => None,
    };
    // Skipped frames would begin with the call that entered the callee, and end in the owner.
    let mut may_have_entered = false;
    let words = (callee.sp..callee.fp).step_by(size_of::<usize>());
    for address in words.filter(|&address| arch::may_hold_return_address(address)) {
        let Some(word) = memory.read(address) else { return true };
        let word = arch::plain_address(word);
        if word < LOWEST_CODE || objects::containing(word).is_none() {
            continue;
        }
        match call_before(word, generation) {
            Call::None => continue,
            Call::Indirect => may_have_entered = true,
            Call::Direct(target) => {
                may_have_entered |= cache::rule(target, generation).kind() == Kind::Undescribed;
            }
        }
        let may_be_in_owner = match owner {
            Some(start) => start < word && word < callee.pc,
            None => may_keep_frame_pointer(word - 1, generation),
        };
        if may_have_entered && may_be_in_owner {
            return true;
        }
    }
    false
}

fn may_keep_frame_pointer(site: usize, generation: u64) -> bool {
    let kind = cache::rule(site, generation).kind();
    matches!(kind, Kind::FromFp | Kind::Realigned | Kind::Undescribed)
}

fn call_before(return_address: usize, generation: u64) -> Call {
    // No call site has the top bit set, so these share the cache with the rules.
    let key = return_address | 1 << 63;
    let decode = |_| match arch::call_before(return_address) {
        Call::None => 0,
        Call::Indirect => 1,
        Call::Direct(target) => target as u64,
    };
    match cache::get(key, generation, decode) {
        0 => Call::None,
        1 => Call::Indirect,
        target => Call::Direct(target as usize),
    }
}
