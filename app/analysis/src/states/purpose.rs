//! What a blocked thread's stack says about whether anything is held up by its wait.

use smolder_model::{CodeKind, FunctionId, Snapshot, StackId};

use crate::{Reason, Waits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// It queues for a mutex or another lock.
    Lock,
    /// It waits for the disk or for a page, or in a function that is known to wait for an answer.
    Answer,
    /// It waits in a function that is known to wait for work.
    Work,
    /// `poll`, a condition variable or the like, which serve to wait for work and for answers alike.
    Either,
    /// A futex or a semaphore, which may also be a lock.
    Futex,
    /// A sleep, a child process, a pipe, and all else.
    Other,
}

// A name fits a pattern if it starts with it, ignoring leading underscores. `*` stands for any start.
const LOCK: &[&str] = &[
    "pthread_mutex_",
    "pthread_rwlock_",
    "lll_lock_wait",
    "mtx_lock",
    "g_mutex_lock",
    "g_rec_mutex_lock",
    "g_rw_lock_",
    "g_bit_lock",
    "g_once_init_enter",
    "take_gil",
    "PyEval_RestoreThread",
    "PyEval_AcquireThread",
    "LWLockAcquire",
    "QBasicMutex::lock",
    "*_contended",
    "*::lock_slow",
];

const ANSWER: &[&str] = &[
    "*_sync",
    "dbus_pending_call_block",
    "dbus_connection_send_with_reply_and_block",
    "sd_bus_call",
    "xcb_wait_for_reply",
    "xcb_request_check",
    "XReply",
    "wl_display_roundtrip",
    "g_socket_condition_",
    "g_subprocess_wait",
    "g_subprocess_communicate",
    "pthread_barrier_wait",
    "getaddrinfo",
    "curl_easy_perform",
    "PQgetResult",
    "ProcSleep",
    "*_fence_wait",
];

const MAIN_LOOP: &[&str] = &[
    "g_main_context_iterat",
    "g_main_loop_run",
    "epoll_wait",
    "epoll_pwait",
    "sd_bus_wait",
    "pa_mainloop_poll",
    "xcb_wait_for_event",
    "XNextEvent",
    "QEventDispatcherUNIX::processEvents",
];

const WORKER: &[&str] = &[
    "rayon_core::sleep::",
    "tokio::runtime::scheduler::multi_thread::park::",
    "runtime.stopm",
    "queue_SimpleQueue_get",
];

const CONDITION: &[&str] = &[
    "pthread_cond_",
    "cnd_wait",
    "cnd_timedwait",
    "g_cond_wait",
    "*Condvar::wait",
    "*Condvar::wait_timeout",
    "*::park",
];

/// Functions of the kernel that wait for a client, a signal or news.
const KERNEL_WORK: &[&str] = &[
    "ep_poll",
    "do_accept",
    "sys_accept4",
    "do_sigtimedwait",
    "sigsuspend",
    "*sys_pause",
    "inotify_read",
    "signalfd_read",
];
const KERNEL_FUTEX: &[&str] = &["futex_", "do_futex", "do_semtimedop"];

pub(super) fn of_stack(profile: &Snapshot, waits: &Waits, stack: StackId) -> Purpose {
    let frames = profile.walk(stack).flat_map(|location| profile.frames(location).iter().rev());
    let (kernel, user): (Vec<_>, Vec<_>) = frames
        .map(|frame| frame.function)
        .partition(|&id| profile.functions[id].kind == CodeKind::Kernel);
    let has = |functions: &[FunctionId], patterns: &[&str]| {
        functions.iter().any(|&id| fits(profile.function_name(id), patterns))
    };
    let blocking = blocking_functions(profile, &user);
    match waits.reason_of_stack(stack) {
        Reason::Disk | Reason::PageFault => Purpose::Answer,
        Reason::Lock if has(blocking, LOCK) || is_stripped_glib_mutex(profile, &user) => {
            Purpose::Lock
        }
        Reason::Lock if !kernel.is_empty() && !has(&kernel, KERNEL_FUTEX) => Purpose::Lock,
        _ if has(&user, ANSWER) => Purpose::Answer,
        _ if has(&kernel, KERNEL_WORK) => Purpose::Work,
        Reason::Input => Purpose::Work,
        Reason::Event if has(blocking, MAIN_LOOP) => Purpose::Work,
        Reason::Event => Purpose::Either,
        Reason::Lock if has(&user, WORKER) || is_glib_pool(profile, &user) => Purpose::Work,
        Reason::Lock if has(blocking, CONDITION) => Purpose::Either,
        Reason::Lock => Purpose::Futex,
        _ => Purpose::Other,
    }
}

fn fits(name: &str, patterns: &[&str]) -> bool {
    let name = name.trim_start_matches('_').trim_start_matches("GI_").trim_start_matches('_');
    let name = name.split('@').next().unwrap_or(name);
    patterns.iter().any(|pattern| match pattern.strip_prefix('*') {
        Some(end) => name.ends_with(end),
        None => name.starts_with(pattern),
    })
}

fn library(profile: &Snapshot, function: FunctionId) -> &str {
    profile.functions[function]
        .library
        .map_or("", |id| &profile.strings[profile.libraries[id].name])
}

fn is_in_libc(profile: &Snapshot, function: FunctionId) -> bool {
    ["libc.so", "libc-", "libpthread"].iter().any(|it| library(profile, function).starts_with(it))
}

fn is_in_glib(profile: &Snapshot, function: FunctionId) -> bool {
    library(profile, function).starts_with("libglib-")
}

/// The innermost frames: the C library's, and those of the library that called it. A main loop
/// further out is only running the handler that waits.
fn blocking_functions<'a>(profile: &Snapshot, user: &'a [FunctionId]) -> &'a [FunctionId] {
    let in_libc = user.iter().take_while(|&&id| is_in_libc(profile, id)).count();
    let callers = &user[in_libc..];
    let is_alike = |id: &&FunctionId| library(profile, **id) == library(profile, callers[0]);
    &user[..in_libc + callers.iter().take_while(is_alike).count()]
}

/// `g_mutex_lock` jumps to a static function, so without debug information no frame names it.
fn is_stripped_glib_mutex(profile: &Snapshot, user: &[FunctionId]) -> bool {
    let [call, caller, ..] = *user else { return false };
    profile.function_name(call) == "syscall"
        && is_in_glib(profile, caller)
        && profile.functions[caller].unnamed
}

/// A thread that runs none of the program's code has no job.
fn is_glib_pool(profile: &Snapshot, user: &[FunctionId]) -> bool {
    user.iter().any(|&id| is_in_glib(profile, id))
        && user.iter().all(|&id| is_in_glib(profile, id) || is_in_libc(profile, id))
}
