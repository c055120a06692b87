//! Why a thread was not running, told from its stack and from what woke it.

use smolder_model::{CodeKind, FunctionId, Snapshot, StackId};

use crate::N_;
use crate::shaper::is_system;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum State {
    Running,
    Runnable,
    Blocked,
}

impl State {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Runnable => "runnable",
            Self::Blocked => "blocked",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reason {
    Running,
    Cpu,
    Sleep,
    Disk,
    PageFault,
    Network,
    /// Any futex, such as that of a mutex or a condition variable, a file lock or a semaphore.
    Lock,
    Pipe,
    /// A Unix socket.
    Socket,
    /// The end of a child process or of a thread.
    Child,
    Input,
    Graphics,
    /// `poll` or the like, with nothing known of what it was watching.
    Event,
    Other,
}

impl Reason {
    /// To be translated, except in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => N_("running"),
            Self::Cpu => N_("waiting for a CPU"),
            Self::Sleep => N_("sleep or timer"),
            Self::Disk => N_("disk"),
            Self::PageFault => N_("page fault"),
            Self::Network => N_("network"),
            Self::Lock => N_("lock"),
            Self::Pipe => N_("pipe"),
            Self::Socket => N_("socket"),
            Self::Child => N_("child process"),
            Self::Input => N_("input"),
            Self::Graphics => N_("graphics"),
            Self::Event => N_("event"),
            Self::Other => N_("other"),
        }
    }

    pub fn state(self) -> State {
        match self {
            Self::Running => State::Running,
            Self::Cpu => State::Runnable,
            _ => State::Blocked,
        }
    }

    /// Of an interrupt, by the name that the recorder gave it.
    pub(super) fn of_interrupt(name: &str) -> Option<Self> {
        match name {
            "timer" => Some(Self::Sleep),
            "disk" => Some(Self::Disk),
            "network" => Some(Self::Network),
            "input device" => Some(Self::Input),
            "graphics" => Some(Self::Graphics),
            _ => None,
        }
    }
}

/// Starts of the names of kernel functions. The first row that any frame fits decides, since a page
/// fault can wait for the disk, and the disk for a lock.
const KERNEL: &[(Reason, &[&str])] = &[
    (Reason::PageFault, &["handle_mm_fault", "do_user_addr_fault", "do_page_fault"]),
    (
        Reason::Disk,
        &[
            "io_schedule",
            "folio_wait_",
            "wait_on_page_",
            "balance_dirty_pages",
            "submit_bio",
            "blk_",
            "jbd2_",
            "ext4_",
            "btrfs_",
            "xfs_",
            "xlog_",
            "f2fs_",
            "iomap_",
            "vfs_fsync",
            "do_fsync",
            "ksys_sync",
            "sync_filesystem",
            "wb_wait_for_completion",
        ],
    ),
    (Reason::Sleep, &["do_nanosleep", "hrtimer_nanosleep", "timerfd_read", "msleep"]),
    (Reason::Child, &["kernel_wait", "do_sys_wait", "wait_for_vfork", "kernel_clone", "do_exit"]),
    (Reason::Network, &["tcp_", "udp_", "inet_", "inet6_", "sk_wait_data", "nfs_", "rpc_wait_"]),
    (Reason::Pipe, &["pipe_", "anon_pipe_", "fifo_"]),
    (Reason::Socket, &["unix_"]),
    (Reason::Input, &["n_tty_read", "evdev_"]),
    (Reason::Graphics, &["drm_", "dma_fence_"]),
    (
        Reason::Lock,
        &[
            "futex_",
            "do_futex",
            "locks_",
            "flock_",
            "fcntl_setlk",
            "do_semtimedop",
            "__do_semtimedop",
            "rwsem_down_",
            "__mutex_lock",
            "rt_mutex_",
        ],
    ),
    (
        Reason::Event,
        &["do_poll", "do_sys_poll", "do_select", "ep_poll", "do_epoll_", "eventfd_", "sigsuspend"],
    ),
];

/// Names in the C library, without leading underscores. A stack that was read from `/proc` has no
/// kernel frames.
const LIBRARY: &[(Reason, &[&str])] = &[
    (Reason::Child, &["pthread_join", "pthread_clockjoin_ex", "wait4", "waitpid", "waitid"]),
    (Reason::Sleep, &["clock_nanosleep", "nanosleep", "usleep", "sleep"]),
    (Reason::Disk, &["fsync", "fdatasync", "sync", "syncfs", "msync"]),
    (
        Reason::Lock,
        &[
            "pthread_mutex_lock",
            "pthread_cond_wait",
            "pthread_cond_timedwait",
            "pthread_cond_clockwait",
            "pthread_rwlock_rdlock",
            "pthread_rwlock_wrlock",
            "lll_lock_wait",
            "futex_abstimed_wait_common",
            "sem_wait",
            "flock",
            "g_cond_wait",
            "g_cond_wait_until",
            "g_mutex_lock",
        ],
    ),
    (
        Reason::Event,
        &["poll", "ppoll", "select", "pselect", "epoll_wait", "epoll_pwait", "sigsuspend"],
    ),
];

/// What one function says of a stack: its row in [`KERNEL`], or in [`LIBRARY`] after those.
pub(super) fn clue(profile: &Snapshot, function: FunctionId) -> Option<usize> {
    let name = profile.function_name(function).trim_start_matches('_');
    if profile.functions[function].kind == CodeKind::Kernel {
        let fits = |start: &&str| name.starts_with(start.trim_start_matches('_'));
        return KERNEL.iter().position(|(_, starts)| starts.iter().any(fits));
    }
    let name = public_name(name);
    LIBRARY.iter().position(|(_, names)| names.contains(&name)).map(|row| KERNEL.len() + row)
}

/// `write` for the C library's `__GI___libc_write`.
pub(crate) fn public_name(name: &str) -> &str {
    let name = name.trim_start_matches('_').trim_start_matches("GI_").trim_start_matches('_');
    let name = name.trim_start_matches("libc_");
    name.split('@').next().unwrap_or(name)
}

/// `clues` has a bit for each [`clue`] in a stack.
pub(super) fn decide(clues: u32) -> Reason {
    let rows = KERNEL.iter().chain(LIBRARY).enumerate();
    let mut reasons = rows.filter(|(row, _)| clues & 1 << row != 0).map(|(_, (reason, _))| *reason);
    match reasons.next() {
        // Joining a thread waits on a futex too.
        Some(Reason::Lock) if reasons.any(|reason| reason == Reason::Child) => Reason::Child,
        reason => reason.unwrap_or(Reason::Other),
    }
}

/// Libraries that wait on behalf of every program, so that their functions say little.
const PLUMBING: &[&str] = &[
    "libc.so",
    "libc-",
    "ld-",
    "libpthread",
    "libstdc++",
    "libglib-",
    "libgobject-",
    "libffi",
    "libdbus-",
    "libwayland-",
    "libxcb",
    "libX",
    "[vdso]",
    "python3",
    "libpython",
    "libmozjs-",
    "libgjs.",
];

/// Parts of the names of their functions that are on the stacks of all sorts of waits.
const COMMON: &[&str] =
    &["syscall", "futex", "lll_", "slowpath", "start_thread", "clone", "_start"];

fn functions(profile: &Snapshot, stack: StackId) -> impl Iterator<Item = FunctionId> + '_ {
    let frames = profile.walk(stack).flat_map(|location| profile.frames(location).iter().rev());
    let is_user =
        |&id: &FunctionId| matches!(profile.functions[id].kind, CodeKind::User | CodeKind::Jit);
    frames.map(|frame| frame.function).filter(is_user)
}

/// The innermost function outside the kernel that has a name, such as `write`.
pub(crate) fn innermost_function(profile: &Snapshot, stack: StackId) -> Option<FunctionId> {
    functions(profile, stack).find(|&id| !profile.functions[id].unnamed)
}

/// The innermost function that is the program's own. Where the program has none with a name, it is
/// that of the library that comes closest.
pub fn own_function(profile: &Snapshot, stack: StackId) -> Option<FunctionId> {
    functions(profile, stack).min_by_key(|&id| own_rank(profile, id))
}

/// The lowest is the most the program's own: whether it says nothing, is plumbing, or is the system's.
pub(crate) fn own_rank(profile: &Snapshot, id: FunctionId) -> (bool, bool, bool) {
    let function = &profile.functions[id];
    let library = function.library.map_or("", |id| &profile.strings[profile.libraries[id].name]);
    let name = profile.function_name(id).trim_start_matches('<');
    let is_runtime = name == "_start" || name.starts_with("std::") || name.starts_with("core::");
    if profile.script_file(function).is_some() {
        return (false, false, is_system(profile, function));
    }
    let is_plumbing = is_runtime || PLUMBING.iter().any(|start| library.starts_with(start));
    let says_nothing = is_plumbing && COMMON.iter().any(|part| name.contains(part));
    (function.unnamed || says_nothing, is_plumbing, !is_plumbing && is_system(profile, function))
}
