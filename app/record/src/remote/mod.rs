//! Records another machine through the user's own `ssh`.
//!
//! There, `smolder serve` runs an ordinary recording whose segments go to its standard output.
//! Here, they are checked and given to an ordinary output thread. So files, live views, snapshots
//! and the flight recorder are the same for both.

pub(crate) mod link;
pub(crate) mod messages;
pub(crate) mod receiving;
pub(crate) mod server;
pub(crate) mod ssh;
