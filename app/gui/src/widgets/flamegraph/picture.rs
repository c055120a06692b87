//! What a flamegraph keeps from one frame to the next.

use std::collections::HashMap;

use gtk::{gsk, pango};

/// What has been worked out for the current layout.
#[derive(Default)]
pub struct Picture {
    pub node: Option<gsk::RenderNode>,
    /// The scroll position and darkness that `node` was painted for, if it is complete.
    pub painted_for: Option<(f32, bool)>,
    /// By node.
    pub labels: HashMap<u32, pango::Layout>,
}

impl Picture {
    pub fn invalidate(&mut self) {
        self.painted_for = None;
    }
}
