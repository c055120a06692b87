//! One frame or stall.

use std::ops::Range;

use smolder_model::{Nanos, ThreadId};

use crate::{Marks, N_, Selection};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    Frame,
    /// The main loop was busy or stuck between two frames.
    Stall,
}

impl FrameKind {
    /// To be translated, except in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Frame => N_("frame"),
            Self::Stall => N_("stall"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FrameTime {
    /// Of a frame, the index of its mark. Stalls are numbered after the last mark.
    pub id: usize,
    pub kind: FrameKind,
    pub span: Range<Nanos>,
    pub pid: i32,
    /// The thread that stalled.
    pub thread: Option<ThreadId>,
    /// Every stall is late.
    pub is_late: bool,
}

impl FrameTime {
    pub fn length(&self) -> Nanos {
        self.span.end.saturating_sub(self.span.start)
    }

    /// Narrows a selection to this alone. A stall's thread is then the critical path's subject.
    pub fn select(&self, selection: &mut Selection) {
        *selection = Selection { processes: selection.processes.take(), ..Selection::default() };
        match self.kind {
            FrameKind::Frame => selection.marks = Some(Marks::One(self.id)),
            FrameKind::Stall => {
                selection.time = Some(vec![self.span.clone()]);
                selection.threads = self.thread.map(|thread| vec![thread]);
            }
        }
    }

    pub fn is_selected_by(&self, selection: &Selection) -> bool {
        match self.kind {
            FrameKind::Frame => selection.marks == Some(Marks::One(self.id)),
            FrameKind::Stall => selection.time.as_deref() == Some(std::slice::from_ref(&self.span)),
        }
    }
}
