//! System calls that have no safe wrapper.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_long};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr::null;

use perf_event_open_sys::bindings::{PERF_FLAG_FD_CLOEXEC, PERF_FLAG_PID_CGROUP, perf_event_attr};
use perf_event_open_sys::{ioctls, perf_event_open};

/// Whose execution an event watches.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Everything,
    Thread(i32),
    Cgroup(&'a OwnedFd),
}

impl Subject<'_> {
    pub fn this_process() -> Self {
        Self::Thread(std::process::id() as i32)
    }
}

/// One perf event on one CPU.
pub struct Event(pub OwnedFd);

impl Event {
    pub fn open(mut attr: perf_event_attr, subject: Subject, cpu: u32) -> io::Result<Self> {
        let (pid, flags) = match subject {
            Subject::Everything => (-1, 0),
            Subject::Thread(tid) => (tid, 0),
            Subject::Cgroup(directory) => (directory.as_raw_fd(), PERF_FLAG_PID_CGROUP),
        };
        attr.size = size_of::<perf_event_attr>() as u32;
        let flags = (flags | PERF_FLAG_FD_CLOEXEC).into();
        // SAFETY: `attr` is as large as it says and holds no pointers; the descriptor is new.
        unsafe { adopt(perf_event_open(&mut attr, pid, cpu as i32, -1, flags).into()).map(Self) }
    }

    /// Applies to the copies that children inherited too.
    pub fn set_enabled(&self, enabled: bool) {
        let request = if enabled { ioctls::ENABLE } else { ioctls::DISABLE };
        // SAFETY: the argument is a number. On a perf event, neither request can fail.
        unsafe { request(self.0.as_raw_fd(), 0) };
    }

    /// The identifier that its records carry.
    pub fn id(&self) -> io::Result<u64> {
        let mut id = 0;
        // SAFETY: the kernel writes one `u64`.
        check(unsafe { ioctls::ID(self.0.as_raw_fd(), &mut id) }.into()).map(|_| id)
    }

    pub fn write_to(&self, ring_owner: &Self) -> io::Result<()> {
        // SAFETY: the argument is a number.
        check(unsafe { ioctls::SET_OUTPUT(self.0.as_raw_fd(), ring_owner.0.as_raw_fd()) }.into())
            .map(drop)
    }

    /// The program sees each sample first, also in the copies that children inherit from now on.
    pub fn set_program(&self, program: BorrowedFd) -> io::Result<()> {
        // SAFETY: the argument is a number.
        check(unsafe { ioctls::SET_BPF(self.0.as_raw_fd(), program.as_raw_fd() as u32) }.into())
            .map(drop)
    }

    pub fn set_filter(&self, filter: &CStr) -> io::Result<()> {
        // SAFETY: the kernel only reads the string, up to its NUL.
        check(unsafe { ioctls::SET_FILTER(self.0.as_raw_fd(), filter.as_ptr().cast_mut()) }.into())
            .map(drop)
    }

    /// With the copies that children inherited.
    pub fn read(&self) -> Reading {
        let mut words = [0u64; 4];
        let buffer: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
        let _ = rustix::io::read(&self.0, buffer);
        let [_count, time_enabled, time_running, lost] = words;
        Reading { time_enabled, time_running, lost }
    }
}

/// Of an event that was opened with `PERF_FORMAT_TOTAL_TIME_ENABLED` and `_RUNNING`.
pub struct Reading {
    pub time_enabled: u64,
    pub time_running: u64,
    /// How many records found no room; 0 without `PERF_FORMAT_LOST`.
    pub lost: u64,
}

/// A read-only tracefs that is attached nowhere, so that nobody else sees it.
pub fn mount_tracefs() -> io::Result<OwnedFd> {
    const CLOEXEC: c_long = 1;
    const CREATE: c_long = 6;
    const READ_ONLY: c_long = 1;
    // SAFETY: the one pointer that is not null is to a C string, and both descriptors are new.
    unsafe {
        let context = adopt(libc::syscall(libc::SYS_fsopen, c"tracefs".as_ptr(), CLOEXEC))?;
        let (fd, none) = (c_long::from(context.as_raw_fd()), null::<u8>());
        check(libc::syscall(libc::SYS_fsconfig, fd, CREATE, none, none, 0 as c_long))?;
        adopt(libc::syscall(libc::SYS_fsmount, fd, CLOEXEC, READ_ONLY))
    }
}

/// A client's socket must be, so that the client cannot have a privileged process write to some
/// service.
pub fn is_one_of_a_pair(socket: &OwnedFd) -> bool {
    use rustix::net::{AddressFamily, SocketType, getpeername, sockopt};
    let Ok(Some(peer)) = getpeername(socket) else { return false };
    peer.address_family() == AddressFamily::UNIX
        && peer.addr_len() as usize == size_of::<libc::sa_family_t>()
        && sockopt::socket_type(socket) == Ok(SocketType::SEQPACKET)
}

fn check(result: c_long) -> io::Result<c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// # Safety
///
/// `result` is negative, or a descriptor that nothing else owns.
unsafe fn adopt(result: c_long) -> io::Result<OwnedFd> {
    // SAFETY: the caller's promise.
    check(result).map(|fd| unsafe { OwnedFd::from_raw_fd(fd as i32) })
}

/// For a process that does nothing but record. glibc raises these limits to fit the largest block
/// that was ever freed, and then keeps up to 64 MiB at the end of each thread's heap.
pub fn keep_little_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: these set limits under the allocator's own lock, and any value of them is sound.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 4 << 20);
    }
}

/// For the daemon, whose threads come and go and seldom allocate. With one heap for all of them, what
/// loading a BPF program took is used again by the next recording.
pub fn share_one_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: this sets a limit under the allocator's own lock, and any value of it is sound.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}
