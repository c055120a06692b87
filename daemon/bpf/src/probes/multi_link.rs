//! One link for many probes in a file. Debian 12's libbpf has no call for that.

#![allow(unsafe_code)]

use std::ffi::CString;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use libbpf_rs::ProgramAttachType;

const BPF_LINK_CREATE: libc::c_long = 28;

/// The part of the kernel's `bpf_attr` for this kind of link.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    program: u32,
    target: u32,
    attach_type: u32,
    link_flags: u32,
    path: u64,
    offsets: u64,
    counter_offsets: u64,
    cookies: u64,
    count: u32,
    /// The one flag there is would ask for return probes.
    flags: u32,
    pid: i32,
    padding: u32,
}

/// A `pid` of 0 stands for every process.
pub fn create(
    program: BorrowedFd,
    path: &str,
    offsets: &[u64],
    cookies: &[u64],
    pid: i32,
) -> io::Result<OwnedFd> {
    let path = CString::new(path)?;
    let attributes = Attributes {
        program: program.as_raw_fd() as u32,
        attach_type: ProgramAttachType::TraceUprobeMulti as u32,
        path: path.as_ptr() as u64,
        offsets: offsets.as_ptr() as u64,
        cookies: cookies.as_ptr() as u64,
        count: offsets.len().min(cookies.len()) as u32,
        pid,
        ..Attributes::default()
    };
    // SAFETY: the kernel only reads the attributes, the C string, and `count` words of each array.
    let link = unsafe {
        libc::syscall(
            libc::SYS_bpf,
            BPF_LINK_CREATE,
            &raw const attributes,
            size_of::<Attributes>(),
        )
    };
    if link < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new.
    Ok(unsafe { OwnedFd::from_raw_fd(link as i32) })
}

/// The first kernels with these links took the pid for that of one thread. The change that mended
/// this also made them refuse a negative pid before they look at the file, which here is no file.
pub fn covers_whole_processes(program: BorrowedFd) -> bool {
    let refusal =
        |pid| create(program, "/", &[0], &[0], pid).err().and_then(|it| it.raw_os_error());
    refusal(0) == Some(libc::EBADF) && refusal(-1) == Some(libc::EINVAL)
}
