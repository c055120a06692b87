//! What the two ways of keeping a recording have in common.

use std::fs::File;
use std::io::{self, Write};
use std::mem::take;
use std::sync::Arc;

use smolder_model::Segment;

use crate::totals::Totals;

/// Writes a whole `.smolder` file. It needs nothing that the recording goes on to change.
pub(super) type Content = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()> + Send>;

pub(super) trait Store: Send {
    /// Takes a segment for a later [`write`](Self::write).
    fn add(&mut self, segment: Arc<Segment>, totals: Totals) -> io::Result<()>;

    /// Marks the recording as whole, for the next write.
    fn end(&mut self) -> io::Result<()>;

    /// Writes what is due. After a failure nothing is lost, and it may be called again.
    fn write(&mut self) -> io::Result<()>;

    /// The snapshot will hold the segments so far, and only the names of those that follow.
    fn begin_snapshot(&mut self);

    fn end_snapshot(&mut self) -> io::Result<Content>;

    /// What the output holds.
    fn stored(&self) -> Totals;

    /// The size to show while recording.
    fn byte_size(&self) -> u64 {
        self.stored().bytes
    }

    fn into_file(self: Box<Self>) -> File;
}

/// Moves all that names code to a segment of its own, which must come before the rest.
pub(super) fn take_names(segment: &mut Segment) -> Segment {
    Segment {
        warnings: take(&mut segment.warnings),
        strings: take(&mut segment.strings),
        libraries: take(&mut segment.libraries),
        functions: take(&mut segment.functions),
        locations: take(&mut segment.locations),
        names: take(&mut segment.names),
        ..Segment::default()
    }
}
