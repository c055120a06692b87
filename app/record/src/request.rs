//! What the recording loop can be asked to do.

use std::fs::File;
use std::sync::mpsc::Sender;

use crate::error::Error;
use crate::settings::Output;
use crate::status::Ending;

pub(crate) enum Request {
    SetPaused(bool),
    Snapshot(SnapshotRequest),
    CommandEnded,
    End(Ending),
}

pub(crate) struct SnapshotRequest {
    pub output: Output,
    pub reply: Sender<Result<File, Error>>,
}
