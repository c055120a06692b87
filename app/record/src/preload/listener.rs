//! The socket on which the command's processes send their rings.

use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SocketAddrUnix,
    SocketFlags, SocketType,
};
use smolder_channel::{Config, Word};

use super::memory::SharedMemory;

const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);

/// Anybody can connect, so those who say nothing must not use up our descriptors.
const MAX_WAITING: usize = 256;
const PATIENCE: Duration = Duration::from_secs(10);

pub struct RingListener {
    config: Config,
    listener: OwnedFd,
    /// Connections whose greeting has not come yet, oldest first.
    waiting: Vec<(OwnedFd, Instant)>,
}

impl RingListener {
    pub fn open(config: Config) -> io::Result<Self> {
        let listener = net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, FLAGS, None)?;
        net::bind(&listener, &SocketAddrUnix::new_abstract_name(&config.socket_name())?)?;
        net::listen(&listener, i32::MAX)?;
        Ok(Self { config, listener, waiting: Vec::new() })
    }

    /// The processes that have come since the last call, in order, by their pids as we see them.
    pub fn new_rings(&mut self) -> Vec<(i32, SharedMemory)> {
        let mut new_rings = Vec::new();
        let earlier = std::mem::take(&mut self.waiting);
        let accept = || Some((net::accept_with(&self.listener, FLAGS).ok()?, Instant::now()));
        // The bound keeps a flood of connections from starving the rings.
        for (socket, since) in earlier.into_iter().chain(std::iter::from_fn(accept).take(8192)) {
            match admit(&socket, self.config) {
                Ok(ring) => new_rings.extend(ring),
                Err(Errno::AGAIN)
                    if self.waiting.len() < MAX_WAITING && since.elapsed() < PATIENCE =>
                {
                    self.waiting.push((socket, since));
                }
                Err(_) => {}
            }
        }
        new_rings
    }
}

fn admit(socket: &OwnedFd, config: Config) -> Result<Option<(i32, SharedMemory)>, Errno> {
    let mut greeting = Word::default();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let buffers = &mut [IoSliceMut::new(&mut greeting)];
    net::recvmsg(socket, buffers, &mut control, RecvFlags::CMSG_CLOEXEC)?;
    if greeting != config.greeting() {
        return Err(Errno::PERM);
    }
    let file = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    });
    let pid = net::sockopt::socket_peercred(socket)?.pid.as_raw_pid();
    Ok(file.and_then(|file| SharedMemory::map(&file, config)).map(|memory| (pid, memory)))
}

#[cfg(test)]
mod tests {
    use std::io::IoSlice;
    use std::os::fd::AsFd;

    use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, ftruncate, memfd_create};
    use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};

    use super::*;

    fn connect(config: &Config) -> OwnedFd {
        let socket =
            net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, FLAGS, None).unwrap();
        net::connect(&socket, &SocketAddrUnix::new_abstract_name(&config.socket_name()).unwrap())
            .unwrap();
        socket
    }

    fn greet(socket: &OwnedFd, greeting: Word, bytes: usize, seals: SealFlags) {
        let memory = memfd_create("test", MemfdFlags::ALLOW_SEALING).unwrap();
        ftruncate(&memory, bytes as u64).unwrap();
        fcntl_add_seals(&memory, seals).unwrap();
        let files = [memory.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&files));
        net::sendmsg(socket, &[IoSlice::new(&greeting)], &mut control, SendFlags::empty()).unwrap();
    }

    #[test]
    fn only_sealed_memory_of_the_right_size_with_the_secret_is_admitted() {
        let pid = std::process::id();
        let config = Config { socket: pid.into(), secret: 7, ring_words: 64, ..Config::default() };
        let mut listener = RingListener::open(config).unwrap();
        let bytes = config.memory_bytes();
        greet(&connect(&config), [1; 8], bytes, SealFlags::SHRINK);
        greet(&connect(&config), config.greeting(), bytes - 8, SealFlags::SHRINK);
        greet(&connect(&config), config.greeting(), bytes, SealFlags::empty());
        let slow = connect(&config);
        assert!(listener.new_rings().is_empty());
        greet(&slow, config.greeting(), bytes, SealFlags::SHRINK);
        let pids: Vec<i32> = listener.new_rings().iter().map(|ring| ring.0).collect();
        assert_eq!(pids, [pid as i32]);
    }
}
