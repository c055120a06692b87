//! What the translation of all processes' records shares.

use super::code::Binaries;
use super::heap::Weights;
use super::timer::Timer;

pub struct Context {
    /// Perf events report the processes and threads, so the library's reports are not needed.
    pub beside_perf: bool,
    pub paused: bool,
    pub binaries: Binaries,
    pub timer: Option<Timer>,
    pub heap: Option<Weights>,
}
