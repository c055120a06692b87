//! The `.smolder` file, which `docs/file-format.md` specifies, and the one way in which any file
//! is replaced. This crate never knows how a recording is made or what is asked of it.
//!
//! Every file is untrusted. Reading keeps whatever comes before damage, and never panics.

mod chunk;
mod decode;
mod encode;
mod error;
mod header;
mod packed;
mod read;
mod records;
mod replace;
mod untyped;
mod write;

pub use error::{Damage, Error};
pub use header::{VERSION, is_smolder};
pub use packed::{pack_segment, unpack_segment};
pub use read::{Opened, SegmentReader, read, read_file, read_stream};
pub use replace::{Access, replace};
pub use write::{Writer, ending, write};
