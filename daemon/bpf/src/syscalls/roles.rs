//! What each system call is called, and what it does with files.

use std::borrow::Cow;

use syscalls::{x86, x86_64};

/// The calls of 32-bit programs are numbered from this on.
pub(super) const NUMBERS: usize = 1024;

const MOVES_BYTES: u32 = 1 << 0;
const MOVES_MESSAGES: u32 = 1 << 1;
const OPENS: u32 = 1 << 2;
const EXECUTES: u32 = 1 << 3;
const CHANGES_NAMES: u32 = 1 << 4;
const CONNECTS: u32 = 1 << 5;
const NEVER_RETURNS: u32 = 1 << 6;
const NEVER_FAILS: u32 = 1 << 7;
const UNSHARES: u32 = 1 << 8;
/// The kernel's side does not care which way bytes go.
const WRITES: u32 = 1 << 31;

/// `struct call_role`. Arguments count from 1, and 0 is none.
#[derive(Clone, Copy, Default)]
pub(super) struct Role {
    descriptor: u8,
    second_descriptor: u8,
    path: u8,
    flags: u32,
}

pub(super) fn name(number: usize) -> Cow<'static, str> {
    let known = match number.checked_sub(NUMBERS) {
        None => x86_64::Sysno::new(number).map(|call| call.name()),
        Some(number) => x86::Sysno::new(number).map(|call| call.name()),
    };
    match (known, number % NUMBERS) {
        (Some(name), _) => name.into(),
        (None, last) if last == NUMBERS - 1 => "[unknown system call]".into(),
        (None, number) => format!("syscall_{number}").into(),
    }
}

impl Role {
    pub fn of(name: &str) -> Self {
        let plain = |flags| Self { flags, ..Self::default() };
        let descriptor = |flags| Self { descriptor: 1, ..plain(flags) };
        let path = |flags| Self { path: 1, ..plain(flags) };
        let path_at = |flags| Self { path: 2, ..descriptor(flags) };
        let copy = |descriptor, second_descriptor| Self {
            descriptor,
            second_descriptor,
            ..plain(MOVES_BYTES)
        };
        // Several calls have a second form for 32-bit programs.
        let base = name.trim_end_matches("_time64").trim_end_matches("64").trim_end_matches("32");
        match base {
            "read" | "pread" | "readv" | "preadv" | "preadv2" | "recvfrom" | "recvmsg" => {
                descriptor(MOVES_BYTES)
            }
            "write" | "pwrite" | "writev" | "pwritev" | "pwritev2" | "sendto" | "sendmsg" => {
                descriptor(MOVES_BYTES | WRITES)
            }
            "recvmmsg" => descriptor(MOVES_MESSAGES),
            "sendmmsg" => descriptor(MOVES_MESSAGES | WRITES),
            "sendfile" => copy(2, 1),
            "tee" => copy(1, 2),
            "splice" | "copy_file_range" => copy(1, 3),

            "fsync" | "fdatasync" | "syncfs" | "sync_file_range" | "fallocate" | "ftruncate"
            | "fadvise" | "readahead" | "lseek" | "_llseek" | "fstat" | "fstatfs" | "getdents"
            | "fcntl" | "flock" | "ioctl" | "fchmod" | "fchown" | "fchdir" | "fgetxattr"
            | "fsetxattr" | "flistxattr" | "fremovexattr" | "accept" | "accept4" | "shutdown"
            | "getsockopt" | "setsockopt" | "getsockname" | "getpeername" => descriptor(0),
            "close" => descriptor(CHANGES_NAMES),
            "connect" | "bind" | "listen" => descriptor(CONNECTS | CHANGES_NAMES),

            "open" | "creat" => path(OPENS),
            "openat" | "openat2" => path_at(OPENS),
            "stat" | "lstat" | "statfs" | "access" | "readlink" | "unlink" | "mkdir" | "rmdir"
            | "mknod" | "chdir" | "chmod" | "chown" | "lchown" | "truncate" | "utime"
            | "utimes" | "link" | "getxattr" | "lgetxattr" | "setxattr" | "lsetxattr"
            | "listxattr" | "llistxattr" | "removexattr" | "lremovexattr" => path(0),
            "newfstatat" | "fstatat" | "statx" | "faccessat" | "faccessat2" | "readlinkat"
            | "unlinkat" | "mkdirat" | "mknodat" | "fchmodat" | "fchmodat2" | "fchownat"
            | "utimensat" | "linkat" => path_at(0),
            "symlink" | "inotify_add_watch" => Self { path: 2, ..plain(0) },
            "symlinkat" => Self { descriptor: 2, path: 3, ..plain(0) },
            "rename" => path(CHANGES_NAMES),
            "renameat" | "renameat2" => path_at(CHANGES_NAMES),
            "execve" => path(EXECUTES | CHANGES_NAMES),
            "execveat" => path_at(EXECUTES | CHANGES_NAMES),

            "dup2" | "dup3" | "io_uring_enter" | "socketcall" => plain(CHANGES_NAMES),
            "close_range" | "unshare" => plain(CHANGES_NAMES | UNSHARES),
            "exit" | "exit_group" => plain(NEVER_RETURNS),
            // They return whatever the interrupted code had in its register.
            "rt_sigreturn" | "sigreturn" => plain(NEVER_FAILS),
            _ => plain(0),
        }
    }

    pub fn to_word(self) -> u64 {
        let arguments = [self.descriptor, self.second_descriptor, self.path, 0];
        u64::from(u32::from_le_bytes(arguments)) | u64::from(self.flags) << 32
    }

    pub fn opens(self) -> bool {
        self.flags & OPENS != 0
    }

    pub fn writes(self) -> bool {
        self.flags & WRITES != 0
    }
}
