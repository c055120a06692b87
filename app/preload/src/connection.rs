//! This process's ring, and how the recorder gets it.

use std::io::IoSlice;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use rustix::fs::{self, MemfdFlags, SealFlags};
use rustix::io::{Errno, Result};
use rustix::mm::{self, Advice, MapFlags};
use rustix::net::{self, SendAncillaryBuffer, SendAncillaryMessage, SendFlags, SocketFlags};
use rustix::process::{Resource, getrlimit};
use smolder_channel::{Config, Header, Record, Ring, Share, Slot};

use crate::system::{READ_WRITE, private_memory, sleep};
use crate::thread::Thread;

const SLEEP_MICROSECONDS: i64 = 500;
/// After two seconds without a heartbeat the recorder counts as stopped or dead. Counting sleeps,
/// not time, keeps it from seeming so when both were suspended together.
const MAX_SLEEPS: u32 = 4000;

/// Points to the pointer to this process's ring. That is in a page which forking wipes, so that a
/// child made without the fork handlers, as by `clone`, has no ring.
static CURRENT: AtomicPtr<AtomicPtr<Header>> = AtomicPtr::new(null_mut());
/// The same ring, which a child has to unmap.
static MAPPED: AtomicPtr<Header> = AtomicPtr::new(null_mut());
static RING_WORDS: AtomicUsize = AtomicUsize::new(0);
/// One more than the heartbeat at which the recorder went silent, or 0.
static SILENT_AT: AtomicU64 = AtomicU64::new(0);

#[inline(always)]
pub fn ring() -> Option<Ring<'static>> {
    // SAFETY: both pointers are null or lead to mappings of `connect` that this process keeps.
    unsafe {
        let header = CURRENT.load(Acquire).as_ref()?.load(Acquire);
        let words = header.wrapping_add(1).cast();
        Some(Ring::new(
            header.as_ref()?,
            std::slice::from_raw_parts(words, RING_WORDS.load(Relaxed)),
        ))
    }
}

/// The recording is over, or the recorder stopped answering and has not come back.
#[inline(always)]
pub fn is_silent(ring: Ring) -> bool {
    let heartbeat = ring.header.heartbeat.load(Relaxed);
    heartbeat == Header::OVER || SILENT_AT.load(Relaxed) == heartbeat + 1
}

/// Claims a slot, waiting for as long as the recorder is alive.
#[inline(always)]
pub fn claim(ring: Ring<'static>, record: &Record) -> Option<Slot<'static>> {
    ring.claim(record, Share::Half).or_else(|| wait_for_room(ring, *record))
}

#[cold]
fn wait_for_room(ring: Ring<'static>, record: Record) -> Option<Slot<'static>> {
    let mut heartbeat = 0;
    let mut sleeps = 0;
    while !is_silent(ring) {
        sleep(SLEEP_MICROSECONDS);
        if let Some(slot) = ring.claim(&record, Share::Half) {
            return Some(slot);
        }
        let latest = ring.header.heartbeat.load(Relaxed);
        sleeps = if latest == heartbeat { sleeps + 1 } else { 0 };
        heartbeat = latest;
        if sleeps == MAX_SLEEPS {
            SILENT_AT.store(heartbeat.wrapping_add(1), Relaxed);
        }
    }
    None
}

/// Sends one of the rare records that others depend on. They may use the whole ring.
pub fn send(ring: Ring<'static>, thread: &Thread, record: &Record) {
    if let Some(slot) = ring.claim(record, Share::All).or_else(|| wait_for_room(ring, *record)) {
        slot.fill(thread.stamp(), record);
    }
}

/// Makes a ring for this process and hands it to the recorder.
pub fn connect(config: &Config) -> Result<Ring<'static>> {
    let socket = reach_recorder(config)?;
    let memory = sealed_memory(config.memory_bytes() as u64)?;
    let current = wiped_on_fork()?;
    let descriptors = [memory.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    net::sendmsg(&socket, &[IoSlice::new(&config.greeting())], &mut control, SendFlags::NOSIGNAL)?;

    let length = config.memory_bytes();
    // SAFETY: the kernel chooses the address.
    let header = unsafe { mm::mmap(null_mut(), length, READ_WRITE, MapFlags::SHARED, &memory, 0) }?;
    RING_WORDS.store(config.ring_words as usize, Relaxed);
    MAPPED.store(header.cast(), Relaxed);
    current.store(header.cast(), Release);
    ring().ok_or(Errno::INVAL)
}

/// In the child of a fork, lets go of the parent's ring.
pub fn leave_parent(config: &Config, thread: &Thread) {
    SILENT_AT.store(0, Relaxed);
    if let Ok(current) = wiped_on_fork() {
        current.store(null_mut(), Release);
    }
    let header = MAPPED.swap(null_mut(), Relaxed);
    // A signal handler that forks may have interrupted a write to that ring.
    if !header.is_null() && !thread.is_busy() {
        // SAFETY: no other thread exists, and this one holds no reference to the ring.
        let _ = unsafe { mm::munmap(header.cast(), config.memory_bytes()) };
    }
}

fn reach_recorder(config: &Config) -> Result<OwnedFd> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket =
        net::socket_with(net::AddressFamily::UNIX, net::SocketType::SEQPACKET, flags, None)?;
    net::connect(&socket, &net::SocketAddrUnix::new_abstract_name(&config.socket_name())?)?;
    let listener = peer_uid(&socket)?;
    // In a user namespace the recorder's uid has another number, usually ours.
    let trusted = [config.recorder_uid as u32, rustix::process::geteuid().as_raw()];
    if trusted.contains(&listener) { Ok(socket) } else { Err(Errno::PERM) }
}

/// rustix's version cannot hold the pid 0 of a peer outside our pid namespace.
fn peer_uid(socket: &OwnedFd) -> Result<u32> {
    use std::os::fd::AsRawFd;
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let value = (&raw mut peer).cast();
    let mut length = size_of::<libc::ucred>() as u32;
    // SAFETY: the value has the given length.
    let status = unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            value,
            &mut length,
        )
    };
    if status == 0 { Ok(peer.uid) } else { Err(Errno::PERM) }
}

fn sealed_memory(length: u64) -> Result<OwnedFd> {
    // Passing the limit would raise SIGXFSZ.
    if getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < length) {
        return Err(Errno::FBIG);
    }
    let memory = fs::memfd_create(c"smolder", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
    fs::ftruncate(&memory, length)?;
    fs::fcntl_add_seals(&memory, SealFlags::SHRINK)?;
    Ok(memory)
}

fn wiped_on_fork() -> Result<&'static AtomicPtr<Header>> {
    if CURRENT.load(Acquire).is_null() {
        let page = private_memory(size_of::<usize>())?;
        // SAFETY: the page is ours. Without support for this, such children share the ring.
        let _ = unsafe { mm::madvise(page.cast(), size_of::<usize>(), Advice::LinuxWipeOnFork) };
        CURRENT.store(page.cast(), Release);
    }
    // SAFETY: the page is never unmapped, and zeros are a null pointer.
    Ok(unsafe { &*CURRENT.load(Acquire) })
}
