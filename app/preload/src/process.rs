//! The library's life in a process: start, fork and exit.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Resource, getppid, getrlimit};
use smolder_channel::{Config, Record};

use crate::thread::Thread;
use crate::{heap, link, mappings, next, spawn, timer};

/// The kernel keeps other mappings at least this far below the main stack, whatever its limit.
const MAIN_STACK_GAP: u64 = 128 << 20;

static STARTED: AtomicBool = AtomicBool::new(false);
static CONFIG: OnceLock<Config> = OnceLock::new();

unsafe extern "C" {
    static mut environ: *const *const c_char;
    /// The stack pointer with which the process began.
    pub safe static __libc_stack_end: usize;
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = start;

#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = at_exit;

/// What the recorder asked for, if there is one.
#[inline(always)]
pub fn config() -> Option<&'static Config> {
    CONFIG.get()
}

/// Starts the library unless it has started. Other libraries' constructors run before ours, so
/// every hook that they can reach calls this.
#[inline(always)]
pub extern "C" fn start() {
    if !STARTED.load(Relaxed) {
        start_once();
    }
}

#[cold]
fn start_once() {
    let thread = Thread::current();
    // SAFETY: a plain read. It is null until libc has started.
    if unsafe { environ.is_null() } || thread.is_busy() || STARTED.swap(true, Relaxed) {
        return;
    }
    next::functions();
    thread.unnoticed(|| {
        let Some(config) = config_from_environment() else { return };
        let config = CONFIG.get_or_init(|| config);
        let limit = getrlimit(Resource::Stack).current.unwrap_or(u64::MAX).min(MAIN_STACK_GAP);
        // The argument and environment vectors follow, so the extra bytes are mapped.
        thread.set_stack(__libc_stack_end - limit as usize, __libc_stack_end + 64);
        spawn::set_up();
        heap::set_up(config);
        // SAFETY: the handler stays loaded, since a preloaded library is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        join_recording(config, thread, false);
    });
}

/// Does without `getenv`, which shells replace with one that does not work yet.
fn config_from_environment() -> Option<Config> {
    // SAFETY: `environ` is a null-terminated array of C strings.
    unsafe {
        let entries = (0..).map(|index| *environ.add(index)).take_while(|entry| !entry.is_null());
        entries.map(|entry| CStr::from_ptr(entry).to_bytes()).find_map(|entry| {
            let value = entry.strip_prefix(Config::VARIABLE.as_bytes())?.strip_prefix(b"=")?;
            Config::parse(str::from_utf8(value).ok()?)
        })
    }
}

fn join_recording(config: &Config, thread: &Thread, forked: bool) {
    crate::time_namespace::learn_offset();
    let Some(ring) = link::connect(config).ok().and_then(|()| link::ring()) else { return };
    let parent_pid = Pid::as_raw(getppid()) as u32;
    let (bypass, name) = (heap::bypass(), thread.name());
    link::send(ring, thread, &Record::ProcessStart { forked, parent_pid, bypass, name });
    let mut text = [0; 2048];
    let flags = OFlags::RDONLY | OFlags::CLOEXEC;
    if let Ok(file) = rustix::fs::open(c"/proc/self/cmdline", flags, Mode::empty())
        && let Ok(length) = rustix::io::read(file, &mut text)
    {
        link::send(ring, thread, &Record::CommandLine(&text[..length]));
    }
    mappings::send(ring, thread);
    timer::set_up();
    timer::start(ring, thread);
}

extern "C" fn in_child() {
    let (Some(config), thread) = (config(), Thread::current()) else { return };
    link::leave_parent(config, thread);
    thread.unnoticed(|| {
        thread.learn_tid();
        thread.timer.forget();
        spawn::forget_parent();
        heap::forget_parent(thread);
        join_recording(config, thread, true);
    });
}

extern "C" fn at_exit() {
    Thread::current().end();
}
