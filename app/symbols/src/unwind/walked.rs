//! Takes over the frames that the kernel's walk found.

use smolder_walk::Walk;

use super::registers::Layout;
use super::rule::{Method, NextInChain};
use super::walk::{Ending, ExecutableMemory};
use crate::{Architecture, FrameAddress};

/// Appends a frame for each of the walk's, leaf first, as far as the rules here bear them out.
pub fn follow_walk<Memory: ExecutableMemory>(
    walk: Walk,
    memory: &mut Memory,
    frames: &mut Vec<Memory::Frame>,
) -> Ending {
    let layout = Layout::of(Architecture::X86_64);
    // A runtime's own steps know more than the rules here.
    let is_native = walk.script.is_empty();
    for walked in walk.native_frames() {
        let address = if walked.is_interrupted {
            FrameAddress::interrupted_at(walked.address)
        } else {
            FrameAddress::returning_to(walked.address)
        };
        let Some((frame, rule)) = memory.locate(address) else { return Ending::Truncated };
        frames.push(frame);
        if is_native && matches!(rule.0, Method::Root | Method::FiberRoot) {
            return Ending::Complete;
        }
        if is_native
            && walked.is_caller_guessed
            && rule.next_in_chain(layout) != NextInChain::Caller
        {
            return Ending::Truncated;
        }
    }
    if walk.is_complete { Ending::Complete } else { Ending::Truncated }
}
