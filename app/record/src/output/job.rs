//! What the output thread is given, in order.

use crate::request::SnapshotRequest;
use crate::state::Sealed;

pub(super) enum Job {
    Add(Box<Sealed>),
    BeginSnapshot,
    EndSnapshot(SnapshotRequest),
}
