//! The functions that the program would have called without this library.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;

use libc::{pthread_attr_t, pthread_t, sighandler_t, sigset_t, stack_t};

use crate::system::keeping_errno;
use crate::thread::Thread;

pub type Pointer = *mut c_void;
pub type ThreadRoutine = extern "C" fn(Pointer) -> Pointer;
pub type ChangeMask = unsafe extern "C" fn(c_int, *const sigset_t, *mut sigset_t) -> c_int;
pub type SetHandler = unsafe extern "C" fn(c_int, sighandler_t) -> sighandler_t;

macro_rules! functions {
    ($($name:ident: $type:ty,)*) => {
        pub struct Next {
            $(pub $name: $type,)*
        }

        /// The function that our hook called `name` passes its calls on to.
        pub fn address_of(name: &CStr) -> Option<usize> {
            $(if name.to_bytes() == stringify!($name).as_bytes() {
                // SAFETY: every field is one word.
                return Some(unsafe { std::mem::transmute_copy(&functions().$name) });
            })*
            None
        }

        fn look_up_all() -> Next {
            Next {$(
                // SAFETY: the types are those of glibc's headers. Every function that is not an
                // `Option` is in glibc 2.28, with libpthread and libdl, which this library needs.
                $name: unsafe {
                    let name = concat!(stringify!($name), "\0").as_ptr().cast();
                    std::mem::transmute::<Pointer, $type>(libc::dlsym(libc::RTLD_NEXT, name))
                },
            )*}
        }
    };
}

functions! {
    malloc: unsafe extern "C" fn(usize) -> Pointer,
    calloc: unsafe extern "C" fn(usize, usize) -> Pointer,
    realloc: unsafe extern "C" fn(Pointer, usize) -> Pointer,
    free: unsafe extern "C" fn(Pointer),
    posix_memalign: unsafe extern "C" fn(*mut Pointer, usize, usize) -> c_int,
    aligned_alloc: unsafe extern "C" fn(usize, usize) -> Pointer,
    memalign: unsafe extern "C" fn(usize, usize) -> Pointer,
    valloc: unsafe extern "C" fn(usize) -> Pointer,
    pvalloc: unsafe extern "C" fn(usize) -> Pointer,
    pthread_create:
        unsafe extern "C" fn(*mut pthread_t, *const pthread_attr_t, ThreadRoutine, Pointer) -> c_int,
    thrd_create: unsafe extern "C" fn(*mut pthread_t, ThreadRoutine, Pointer) -> c_int,
    sigaction: unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int,
    signal: SetHandler,
    __sysv_signal: SetHandler,
    sigprocmask: ChangeMask,
    pthread_sigmask: ChangeMask,
    sigaltstack: unsafe extern "C" fn(*const stack_t, *mut stack_t) -> c_int,
    dlopen: unsafe extern "C" fn(*const c_char, c_int) -> Pointer,
    dlmopen: unsafe extern "C" fn(libc::Lmid_t, *const c_char, c_int) -> Pointer,
    dlclose: unsafe extern "C" fn(Pointer) -> c_int,
    _dl_find_object: Option<unsafe extern "C" fn(usize, Pointer) -> c_int>,
}

static NEXT: OnceLock<Next> = OnceLock::new();

/// `None` only for the allocations that `dlsym` makes while it finds the functions.
#[inline(always)]
pub fn allocator() -> Option<&'static Next> {
    NEXT.get().or_else(|| (!Thread::current().is_busy()).then(find))
}

#[inline(always)]
pub fn functions() -> &'static Next {
    NEXT.get().unwrap_or_else(find)
}

#[cold]
#[inline(never)]
fn find() -> &'static Next {
    let look_up = || {
        let next = look_up_all();
        forget_loader_error();
        next
    };
    keeping_errno(|| Thread::current().unrecorded(|| NEXT.get_or_init(look_up)))
}

/// The definition of `name` that the program uses; null if it has none.
pub fn in_use(name: &CStr) -> Pointer {
    // SAFETY: the name is a C string.
    let found = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    forget_loader_error();
    found
}

/// The program must not find our failed look-ups in `dlerror`.
fn forget_loader_error() {
    // SAFETY: no arguments. The first call takes the message, and the second releases it.
    unsafe {
        libc::dlerror();
        libc::dlerror();
    }
}
