//! Recognizes the runtimes of other languages that the kernel's walk can follow.

use smolder_symbols::Binary;
use smolder_walk::table::RuntimeMark;

use crate::Module;

pub(super) fn mark(_binary: &Binary, _module: &Module) -> Option<RuntimeMark> {
    None
}
