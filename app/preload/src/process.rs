//! The library's life in a process: start, new objects, fork, and the ends of threads.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Resource, getppid, getrlimit};
use smolder_channel::{Config, Record, Ring};

use crate::loader::{bindings, mappings, objects};
use crate::pool::Pool;
use crate::system::__libc_stack_end;
use crate::thread::{self, Thread};
use crate::{connection, heap, next, spare_stack, timer, unwind};

/// The kernel keeps other mappings at least this far below the main stack, whatever its limit.
const MAIN_STACK_GAP: u64 = 128 << 20;
const COMMAND_LINE_BYTES: usize = 2048;

static STARTED: AtomicBool = AtomicBool::new(false);
static CONFIG: OnceLock<Config> = OnceLock::new();
/// How many objects the loader had added and removed when we last looked.
static LOADER_CHANGES: AtomicU64 = AtomicU64::new(0);
/// Its destructor runs when a thread returns, exits or is cancelled.
static AT_THREAD_END: OnceLock<libc::pthread_key_t> = OnceLock::new();
/// For reading `/proc`. A fiber that forks may have no room for this on its stack.
static BUFFER: Pool<[u8; mappings::LINE_BYTES], 4> = Pool::new();

/// What a thread leaves for the one that it creates.
pub static NEW_THREADS: Pool<thread::Launch, 256> = Pool::new();

unsafe extern "C" {
    static mut environ: *const *const c_char;
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = start;

#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = at_exit;

/// Starts the library unless it has started. Other libraries' constructors run before ours, so
/// every hook that they can reach calls this.
#[inline(always)]
pub extern "C" fn start() {
    if !STARTED.load(Relaxed) {
        start_once();
    }
}

#[cold]
#[inline(never)]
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
        let mut key = 0;
        // SAFETY: the handlers stay loaded, since a preloaded library is never unloaded.
        unsafe {
            if libc::pthread_key_create(&mut key, Some(at_thread_end)) == 0 {
                AT_THREAD_END.get_or_init(|| key);
            }
            libc::pthread_atfork(None, None, Some(in_child));
        }
        heap::set_up(config);
        join_recording(config, thread, false);
        heap::report_unhooked_operators();
    });
    notice_new_objects();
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
    let Ok(ring) = connection::connect(config) else { return };
    let parent_pid = Pid::as_raw(getppid()) as u32;
    let name = thread.name();
    connection::send(ring, thread, &Record::ProcessStart { forked, parent_pid, name });
    with_buffer(|buffer| {
        send_command_line(ring, thread, &mut buffer[..COMMAND_LINE_BYTES]);
        // Otherwise they come with the first look at the loaded objects.
        if forked {
            mappings::send(ring, thread, buffer);
        }
    });
    timer::set_up(config);
    timer::start(ring, thread);
}

fn send_command_line(ring: Ring<'static>, thread: &Thread, buffer: &mut [u8]) {
    let flags = OFlags::RDONLY | OFlags::CLOEXEC;
    if let Ok(file) = rustix::fs::open(c"/proc/self/cmdline", flags, Mode::empty())
        && let Ok(length) = rustix::io::read(file, &mut *buffer)
    {
        connection::send(ring, thread, &Record::CommandLine(&buffer[..length]));
    }
}

fn with_buffer(work: impl FnOnce(&mut [u8])) {
    let index = BUFFER.take(0);
    // SAFETY: we took this buffer.
    work(unsafe { &mut *BUFFER.value(index) });
    BUFFER.give_back(index);
}

/// Call this only where every loaded object has been relocated.
pub fn notice_new_objects() {
    let Some(ring) = connection::ring() else { return };
    let thread = Thread::current();
    thread.unnoticed(|| {
        let (additions, removals) = objects::additions_and_removals();
        let changes = additions + removals;
        if LOADER_CHANGES.swap(changes, Relaxed) != changes {
            unwind::forget_rules();
            with_buffer(|buffer| mappings::send(ring, thread, buffer));
            bindings::examine_new_objects(heap::is_recorded(), &heap::report_bypass);
        }
    });
}

/// Gives whether the calling thread's end will be noticed.
pub fn watch_thread_end() -> bool {
    let Some(&key) = AT_THREAD_END.get() else { return false };
    // SAFETY: the key exists. Any value but null makes its destructor run.
    unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) == 0 }
}

extern "C" fn in_child() {
    let Some(config) = CONFIG.get() else { return };
    let thread = Thread::current();
    connection::leave_parent(config, thread);
    thread.unnoticed(|| {
        thread.learn_tid();
        timer::forget_parent(thread);
        NEW_THREADS.give_back_all();
        BUFFER.give_back_all();
        heap::forget_parent(thread);
        spare_stack::forget_parent();
        join_recording(config, thread, true);
    });
}

extern "C" fn at_thread_end(_: *mut c_void) {
    let thread = Thread::current();
    thread.unnoticed(|| {
        let cpu_time = timer::end(thread);
        if let Some(ring) = connection::ring() {
            connection::send(ring, thread, &Record::ThreadEnd { cpu_time, name: thread.name() });
        }
    });
}

extern "C" fn at_exit() {
    bindings::report_missed_objects(&heap::report_bypass);
    at_thread_end(std::ptr::null_mut());
}
