//! Notices the objects that the program loads and unloads.

use std::ffi::{c_int, c_void};

use smolder_channel::Bypass;

use crate::loader::bindings;
use crate::{arch, heap, next, process, unwind};

/// The `_init` of every object that was linked in the usual way calls this, if it exists, just
/// before the object's constructors. The return from `dlopen` would be too late for those.
#[unsafe(no_mangle)]
extern "C" fn __gmon_start__() {
    process::start();
    process::notice_new_objects();
}

// The loader's search path depends on who calls it, so these two leave no frame of ours.
arch::forwarding_function!(
    #[unsafe(no_mangle)]
    dlopen,
    before_dlopen
);
arch::forwarding_function!(
    #[unsafe(no_mangle)]
    dlmopen,
    before_dlmopen
);

extern "C" fn before_dlopen(&mut [_path, flags, _]: &mut arch::Arguments) -> usize {
    if flags as c_int & libc::RTLD_DEEPBIND != 0 {
        bindings::expect_deep_binding();
    }
    next::functions().dlopen as usize
}

extern "C" fn before_dlmopen(&mut [namespace, _path, flags]: &mut arch::Arguments) -> usize {
    process::start();
    if namespace as libc::Lmid_t != libc::LM_ID_BASE {
        heap::report_bypass(Bypass::Namespace, b"");
    } else if flags as c_int & libc::RTLD_DEEPBIND != 0 {
        bindings::expect_deep_binding();
    }
    next::functions().dlmopen as usize
}

#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(handle: *mut c_void) -> c_int {
    bindings::report_missed_objects(&heap::report_bypass);
    // SAFETY: the caller's contract.
    let status = unsafe { (next::functions().dlclose)(handle) };
    unwind::forget_rules();
    status
}
