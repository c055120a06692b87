//! Puts script frames among native ones, by where they lie on the thread's stack.

/// A script frame that has its names.
#[derive(Clone, Copy)]
pub(super) struct Placed<Frame> {
    pub frame: Frame,
    /// The native frame that runs it holds this address.
    pub stack_address: u64,
    pub replaces_compiled: bool,
}

/// The native frames of one stack, leaf first.
#[derive(Clone, Copy)]
pub(super) struct Native<'a, Frame> {
    pub frames: &'a [Frame],
    /// A frame reaches from its own up to its caller's. The outer ones may be unknown.
    pub stack_pointers: &'a [u64],
    pub is_complete: bool,
}

impl<Frame> Native<'_, Frame> {
    /// The first frame from `first` on that holds the address. Stack pointers need not rise, since
    /// a signal handler may have a stack of its own.
    fn holder(&self, first: usize, address: u64) -> Option<usize> {
        let known =
            self.stack_pointers.get(first..self.frames.len().min(self.stack_pointers.len()));
        let known = known?;
        let holder = known.windows(2).position(|extent| (extent[0]..extent[1]).contains(&address));
        // Of the last frame, only the start is known.
        let last = || (known.last() == Some(&address)).then(|| known.len() - 1);
        Some(first + holder.or_else(last)?)
    }
}

/// Appends the whole stack, leaf first. Where `script` `is_cut`, the stack ends with it.
pub(super) fn merge<Frame: Copy>(
    native: Native<Frame>,
    script: &[Placed<Frame>],
    is_cut: bool,
    is_generated: impl Fn(Frame) -> bool,
    merged: &mut Vec<Frame>,
) {
    let mut next = 0;
    let mut holder = 0;
    let mut script = script;
    while let Some((placed, outer)) = script.split_first() {
        let Some(found) = native.holder(holder, placed.stack_address) else { break };
        holder = found;
        if holder >= next {
            let is_replaced = placed.replaces_compiled || is_generated(native.frames[holder]);
            merged.extend(&native.frames[next..holder + usize::from(!is_replaced)]);
            next = holder + 1;
        }
        merged.push(placed.frame);
        script = outer;
    }
    if is_cut && script.is_empty() {
        return;
    }
    merged.extend(&native.frames[next..]);
    // What is left lies beyond the end of the native walk or, if that is whole, on another stack.
    if !native.is_complete {
        merged.extend(script.iter().map(|placed| placed.frame));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Native frames are capitals, of which `G` is generated, and are 10 bytes each.
    fn merged(native: &str, script: &[(char, u64)], replaces: bool, ending: &str) -> String {
        let frames = Vec::from_iter(native.chars());
        let stack_pointers = Vec::from_iter((1..=frames.len() as u64).map(|number| number * 10));
        let is_complete = ending != "truncated";
        let native = Native { frames: &frames, stack_pointers: &stack_pointers, is_complete };
        let place = |&(frame, stack_address): &(char, u64)| Placed {
            frame,
            stack_address,
            replaces_compiled: replaces,
        };
        let script = Vec::from_iter(script.iter().map(place));
        let mut merged = Vec::new();
        merge(native, &script, ending == "cut", |frame| frame == 'G', &mut merged);
        merged.into_iter().collect()
    }

    #[test]
    fn script_frames_stand_where_their_native_frame_does() {
        let script = [('a', 20), ('b', 29), ('c', 45)];
        assert_eq!(merged("ZESEM", &script, true, "whole"), "ZabScM");
        assert_eq!(merged("ZBSGM", &script, false, "whole"), "ZBabScM");
        assert_eq!(merged("ZESEM", &script, true, "cut"), "ZabSc");
        assert_eq!(merged("ZES", &script, true, "truncated"), "ZabSc");
        assert_eq!(merged("ZES", &script, true, "whole"), "ZabS");
        assert_eq!(merged("ZG", &[('a', 20)], false, "truncated"), "Za");
        assert_eq!(merged("", &script, true, "truncated"), "abc");
    }
}
