//! The calls that are in progress, by where their return addresses lie.
//!
//! At a function's entry and at each of its exits the stack pointer is the same, and no two live
//! calls of a process share it. So recursion, threads and coroutines need no bookkeeping of their
//! own. Only tail calls share a frame, and they all end together.

use rustc_hash::FxHashMap;
use smolder_model::{Nanos, StackId};

use super::plan::BodyId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    pub pid: i32,
    /// 0 outside Go. A goroutine's stack moves, so its positions count from the end of that.
    pub goroutine: u64,
    pub stack_pointer: u64,
    /// A function can have probes for both purposes.
    pub is_for_heap: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct OpenCall {
    pub body: BodyId,
    pub time: Nanos,
    pub pid: i32,
    pub tid: i32,
    pub stack: StackId,
    pub arguments: [u64; 3],
}

pub struct Frame {
    /// Whose code runs in it now.
    pub body: BodyId,
    /// When it was jumped to, until its own entry is seen.
    pub jumped: Option<Nanos>,
    /// Outermost first.
    pub calls: Vec<OpenCall>,
}

#[derive(Default)]
pub struct Frames(FxHashMap<Position, Frame>);

impl Frames {
    /// Returns the calls that had this position, and so were left by an exception or a `longjmp`.
    pub fn enter(&mut self, position: Position, call: OpenCall) -> Vec<OpenCall> {
        let body = call.body;
        let new = || Frame { body, jumped: None, calls: Vec::new() };
        let frame = self.0.entry(position).or_insert_with(new);
        let is_tail_call = frame.body == body && frame.jumped.is_some();
        let abandoned = if is_tail_call { Vec::new() } else { std::mem::take(&mut frame.calls) };
        frame.body = body;
        frame.jumped = None;
        frame.calls.push(call);
        abandoned
    }

    /// The frame at a position, if `body` runs in it. Otherwise its entry was not seen.
    pub fn running(&mut self, position: Position, body: BodyId) -> Option<&mut Frame> {
        self.0.get_mut(&position).filter(|frame| frame.body == body)
    }

    pub fn leave(&mut self, position: Position, body: BodyId) -> Vec<OpenCall> {
        let is_open = self.running(position, body).is_some();
        let frame = is_open.then(|| self.0.remove(&position)).flatten();
        frame.map(|frame| frame.calls).unwrap_or_default()
    }

    pub fn remove_if(&mut self, is_over: impl Fn(&Position, &Frame) -> bool) -> Vec<Frame> {
        self.0.extract_if(|position, frame| is_over(position, frame)).map(|(_, it)| it).collect()
    }

    pub fn calls_mut(&mut self) -> impl Iterator<Item = &mut OpenCall> {
        self.0.values_mut().flat_map(|frame| &mut frame.calls)
    }
}
