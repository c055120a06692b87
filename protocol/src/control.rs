//! What the client says, one message each.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    Pause,
    Resume,
    /// Asks for everything up to now, then a [`Watermark`](crate::Watermark) with this token,
    /// which must not be 0.
    Flush(u64),
    /// Asks for everything up to now, then an [`End`](crate::End).
    Stop,
    /// Comes with one end of a [`socket_pair`](crate::socket_pair), on which a bus monitor will send
    /// a [`TraceRequest`](crate::bus::TraceRequest).
    TraceBus,
    /// Comes with one end of another, on which the client will send [`Probe`](crate::Probe)s.
    Probe,
    /// Lets samples carry a [`Walk`](crate::Walk). With `keeps_copies`, each has its copy too.
    Walk {
        keeps_copies: bool,
    },
    /// Comes with a sealed memfd: the [`table`](crate::table) of the binary with this key.
    Table(u64),
    /// The binary with the key `new` has the same table as the one with the key `known`.
    SameTable {
        new: u64,
        known: u64,
    },
    /// The process has the code of a runtime at this address.
    RuntimeAt {
        pid: i32,
        address: u64,
    },
}

impl Control {
    fn to_words(self) -> [u64; 3] {
        match self {
            Self::Pause => [1, 0, 0],
            Self::Resume => [2, 0, 0],
            Self::Flush(token) => [3, token, 0],
            Self::Stop => [4, 0, 0],
            Self::TraceBus => [5, 0, 0],
            Self::Walk { keeps_copies } => [6, keeps_copies.into(), 0],
            Self::Table(key) => [7, key, 0],
            Self::SameTable { new, known } => [8, new, known],
            Self::RuntimeAt { pid, address } => [9, pid as u64, address],
            Self::Probe => [10, 0, 0],
        }
    }

    fn from_words([code, first, second]: [u64; 3]) -> Option<Self> {
        Some(match code {
            1 => Self::Pause,
            2 => Self::Resume,
            3 => Self::Flush(first),
            4 => Self::Stop,
            5 => Self::TraceBus,
            6 => Self::Walk { keeps_copies: first != 0 },
            7 => Self::Table(first),
            8 => Self::SameTable { new: first, known: second },
            9 => Self::RuntimeAt { pid: first as i32, address: second },
            10 => Self::Probe,
            _ => return None,
        })
    }

    /// The next control with its descriptor, if one is waiting and is known. It is an error if the
    /// client has left.
    pub fn receive(socket: impl AsFd) -> io::Result<Option<(Self, Option<OwnedFd>)>> {
        let mut words = [0u64; 3];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut attached = RecvAncillaryBuffer::new(&mut space);
        let buffers = &mut [IoSliceMut::new(bytemuck::cast_slice_mut(&mut words))];
        match recvmsg(socket, buffers, &mut attached, RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC)
        {
            Ok(received) if received.bytes == 0 => Err(io::ErrorKind::BrokenPipe.into()),
            Ok(_) => {
                let descriptor = attached.drain().find_map(|message| match message {
                    RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
                    _ => None,
                });
                Ok(Self::from_words(words).map(|control| (control, descriptor)))
            }
            Err(Errno::AGAIN | Errno::INTR) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}

/// Sends controls from any thread. The socket stays open while one of these exists.
#[derive(Clone, Debug)]
pub struct Controller(pub(crate) Arc<OwnedFd>);

impl Controller {
    /// Fails if the collector has ended.
    pub fn send(&self, control: Control) -> io::Result<()> {
        self.send_with(control, &[])
    }

    /// Gives the socket for a bus monitor. A collector that cannot trace closes the other end.
    pub fn trace_bus(&self) -> io::Result<OwnedFd> {
        let (ours, theirs) = crate::socket_pair()?;
        self.send_with(Control::TraceBus, &[theirs.as_fd()])?;
        Ok(ours)
    }

    /// Gives the socket for probes. A collector that takes none closes the other end.
    pub fn probe(&self) -> io::Result<OwnedFd> {
        let (ours, theirs) = crate::socket_pair()?;
        self.send_with(Control::Probe, &[theirs.as_fd()])?;
        Ok(ours)
    }

    pub fn send_with(&self, control: Control, descriptors: &[BorrowedFd]) -> io::Result<()> {
        let words = control.to_words();
        let buffers = [IoSlice::new(bytemuck::cast_slice(&words))];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        if !descriptors.is_empty() {
            attached.push(SendAncillaryMessage::ScmRights(descriptors));
        }
        retry_on_intr(|| sendmsg(&self.0, &buffers, &mut attached, SendFlags::NOSIGNAL))?;
        Ok(())
    }
}
