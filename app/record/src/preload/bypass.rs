//! Tells the user of allocations and frees that got past the library.

use smolder_channel::Bypass;

/// A block whose free goes unseen looks leaked, and stays in the heap's size.
pub const UNRELIABLE: &str = "leaks and peaks are unreliable";

/// `culprit` names the library at fault, or else the process.
pub fn warning(kind: Bypass, culprit: &str) -> String {
    match kind {
        Bypass::OwnAllocator => format!(
            "{culprit} has its own malloc, realloc or free. What they do not pass on to libc is not \
             recorded, so {UNRELIABLE}."
        ),
        Bypass::Operators => format!(
            "An allocator library supplies C++'s new or delete. Those calls are not recorded, so in \
             C++ code {UNRELIABLE}."
        ),
        Bypass::AllocatorInterface => format!(
            "{culprit} calls an allocator's own functions, such as sdallocx or mi_free. Those calls \
             are not recorded, so {UNRELIABLE}."
        ),
        Bypass::DeepBinding => format!(
            "{culprit} was loaded with RTLD_DEEPBIND and reaches its allocator directly. Those calls \
             are not recorded, so {UNRELIABLE}."
        ),
        Bypass::Namespace => format!(
            "{culprit} loaded code with dlmopen, which gives that code an allocator of its own. Its \
             calls are not recorded, so {UNRELIABLE}."
        ),
    }
}
