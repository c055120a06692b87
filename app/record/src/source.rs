//! The life of anything that adds to a recording.

use crate::Error;
use crate::launch::Launch;

/// A source gets the recording's [`Owner`](crate::owner::Owner) when it is made, and works
/// on a thread of its own. One that is unavailable warns and lets the recording go on. It may be
/// dropped at any point, if the recording fails to start.
pub(crate) trait Source: Send {
    /// Gives the command its environment and descriptors. This comes before authorization.
    fn prepare(&mut self, _launch: &mut Launch) -> Result<(), Error> {
        Ok(())
    }

    /// Begins. `command` is the pid of the launched command, which is about to exec.
    fn start(&mut self, command: Option<i32>);

    /// While paused, nothing is recorded. A delayed recording pauses before it starts.
    fn set_paused(&mut self, paused: bool);

    /// Returns once all that has happened so far has been sent to the owner.
    fn flush(&mut self) {}

    /// Like `flush`, for the last time.
    fn stop(&mut self);
}
