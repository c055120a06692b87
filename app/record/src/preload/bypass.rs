//! Tells the user of allocations and frees that got past the library. A block whose free goes
//! unseen looks leaked, and stays in the heap's size.

use smolder_channel::Bypass;
use smolder_model::{N_, Warning, WarningKind};

/// `culprit` names the library at fault, or else the process.
pub fn warning(kind: Bypass, culprit: &str) -> Warning {
    let template = match kind {
        Bypass::OwnAllocator => N_(
            "{culprit} has its own malloc, realloc or free. What they do not pass on to libc is not \
             recorded, so leaks and peaks are unreliable.",
        ),
        Bypass::Operators => N_(
            "An allocator library supplies C++'s new or delete. Those calls are not recorded, so in \
             C++ code leaks and peaks are unreliable.",
        ),
        Bypass::AllocatorInterface => N_(
            "{culprit} calls an allocator's own functions, such as sdallocx or mi_free. Those calls \
             are not recorded, so leaks and peaks are unreliable.",
        ),
        Bypass::DeepBinding => N_(
            "{culprit} was loaded with RTLD_DEEPBIND and reaches its allocator directly. Those calls \
             are not recorded, so leaks and peaks are unreliable.",
        ),
        Bypass::Namespace => N_(
            "{culprit} loaded code with dlmopen, which gives that code an allocator of its own. Its \
             calls are not recorded, so leaks and peaks are unreliable.",
        ),
    };
    Warning::new(WarningKind::Incomplete, template).with("culprit", culprit)
}
