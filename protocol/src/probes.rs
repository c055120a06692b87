//! Probes in programs: what passes over the socket that comes with
//! [`Control::Probe`](crate::Control::Probe), and what the stream then says of them.
//!
//! The client sends each [`Probe`] with its file. The collector answers with one byte and, if that
//! is not 0, the reason why it could not place the probe. The client then closes the socket.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recv, recvmsg, send, sendmsg,
};

use crate::wire::{Field, Reader};

const MAX_ANSWER: usize = 1024;

structs! {
    /// Places in one file that are probed, and given up, together. Probes are numbered from 0 in
    /// the order in which they are sent.
    pub struct Probe {
        /// It may be placed in every process that maps the file, if no process outside the target
        /// does so now. It then covers a new process from its first instruction.
        pub may_cover_file: bool,
        /// The user has accepted five times the usual cost.
        pub is_costly: bool,
        pub sites: Vec<ProbeSite>,
    }

    pub struct ProbeSite {
        /// Of the first byte of an instruction. The collector cannot check that.
        pub file_offset: u64,
        /// Comes back with each hit.
        pub tag: u32,
        pub copies_stack: bool,
        pub word: ProbeWord,
    }
}

enums! {
    /// The one word of memory that a site reads.
    pub enum ProbeWord {
        #[default]
        None = 0,
        /// The upper end of the stack of the goroutine in `r14`.
        GoStackEnd = 1,
        /// None yet: the thread's first argument is kept.
        KeepArgument = 2,
        /// What that argument points to.
        KeptArgument = 3,
    }
}

impl Probe {
    pub const MAX_SITES: usize = 4096;
    /// In one recording.
    pub const MAX_COUNT: usize = 1024;

    /// Sends it, and waits until it is in place.
    pub fn place(&self, socket: &OwnedFd, file: BorrowedFd) -> io::Result<()> {
        let mut bytes = Vec::new();
        self.put(&mut bytes);
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        let files = [file];
        attached.push(SendAncillaryMessage::ScmRights(&files));
        let buffers = [IoSlice::new(&bytes)];
        retry_on_intr(|| sendmsg(socket, &buffers, &mut attached, SendFlags::NOSIGNAL))?;

        let mut answer = [0; MAX_ANSWER];
        let (length, _) = retry_on_intr(|| recv(socket, &mut answer, RecvFlags::empty()))?;
        match &answer[..length] {
            [] => Err(io::Error::other("the collector takes no probes")),
            [0, ..] => Ok(()),
            [_, reason @ ..] => Err(io::Error::other(String::from_utf8_lossy(reason))),
        }
    }

    /// Waits for the next one. `None` once the client is done, or sends anything else.
    pub fn receive(socket: &OwnedFd) -> Option<(Self, OwnedFd)> {
        let mut bytes = vec![0; crate::MAX_MESSAGE];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut attached = RecvAncillaryBuffer::new(&mut space);
        let buffers = &mut [IoSliceMut::new(&mut bytes)];
        let flags = RecvFlags::CMSG_CLOEXEC;
        let length = retry_on_intr(|| recvmsg(socket, buffers, &mut attached, flags)).ok()?.bytes;
        let file = attached.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
            _ => None,
        });
        Self::get(&mut Reader::new(&bytes[..length])).zip(file)
    }

    pub fn answer(socket: &OwnedFd, outcome: &io::Result<()>) {
        let message = match outcome {
            Ok(()) => "\0".into(),
            Err(error) => format!("\x01{error}"),
        };
        // A client that does not read its answers gets no more.
        let _ = send(socket, message.as_bytes(), SendFlags::NOSIGNAL | SendFlags::DONTWAIT);
    }
}
