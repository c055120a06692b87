//! The records of system calls. They come up to a few tenths of a second after the calls, and each
//! call is in exactly one [`SyscallSum`] or [`SlowSyscall`].

use crate::Nanos;

structs! {
    /// Calls of one name by one thread that took about equally long.
    pub struct SyscallSum<'a> = 70 {
        /// Of the first.
        pub start: Nanos,
        /// Of the last.
        pub end: Nanos,
        pub pid: i32,
        pub tid: i32,
        pub count: u64,
        pub errors: u64,
        pub total: Nanos,
        pub min: Nanos,
        pub max: Nanos,
        pub name: &'a str,
    }

    /// A call that was slow, was the slowest of its name so far, or has not returned.
    pub struct SlowSyscall<'a> = 71 {
        pub start: Nanos,
        pub end: Nanos,
        pub pid: i32,
        pub tid: i32,
        /// Its `errno`, or 0.
        pub error: u16,
        pub unfinished: bool,
        pub name: &'a str,
        /// As in [`FileCalls`], or empty.
        pub file: &'a str,
    }

    /// The calls of one name that one thread made on one file, whether slow or not.
    pub struct FileCalls<'a> = 72 {
        pub start: Nanos,
        pub end: Nanos,
        pub pid: i32,
        pub tid: i32,
        pub count: u64,
        /// How many of them opened it.
        pub opens: u64,
        pub not_found: u64,
        pub other_errors: u64,
        pub total: Nanos,
        pub max: Nanos,
        pub bytes_read: u64,
        pub bytes_written: u64,
        pub name: &'a str,
        /// Or the description of a socket or a pipe.
        pub path: &'a str,
    }
}
