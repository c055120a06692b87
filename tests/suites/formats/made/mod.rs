//! Files built byte by byte from the formats' specifications, for what no tool here can write.
//! They share no code with Smolder's readers and writers.

pub mod perf;
pub mod pprof;
pub mod syscap;

/// A growing record, in either byte order.
#[derive(Clone, Default)]
pub struct Bytes {
    pub data: Vec<u8>,
    pub big_endian: bool,
}

impl Bytes {
    pub fn new(big_endian: bool) -> Self {
        Self { data: Vec::new(), big_endian }
    }

    /// Each value as an integer of `size` bytes.
    pub fn ints(mut self, size: usize, values: &[u64]) -> Self {
        for value in values {
            match self.big_endian {
                true => self.data.extend(&value.to_be_bytes()[8 - size..]),
                false => self.data.extend(&value.to_le_bytes()[..size]),
            }
        }
        self
    }

    pub fn raw(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.data.extend(bytes.as_ref());
        self
    }

    pub fn field(self, text: &str, size: usize) -> Self {
        self.raw(text).raw(vec![0; size - text.len()])
    }

    /// Text with its NUL, padded to a multiple of 8 bytes.
    pub fn text(self, text: &str) -> Self {
        self.field(text, (text.len() + 1).next_multiple_of(8))
    }
}

/// A gperftools CPU profile at 100 Hz, with 7 samples in `/opt/mill` at offset 0x1010.
pub fn legacy_cpu_profile(word: usize, big_endian: bool) -> Vec<u8> {
    let words = [0, 3, 0, 10_000, 0, 7, 2, 0x40_1010, 0x40_1101, 0, 1, 0];
    let maps = "00401000-00402000 r-xp 00001000 08:01 77 /opt/mill\n";
    Bytes::new(big_endian).ints(word, &words).raw(maps).data
}

pub const PERF_SCRIPT: &str = "\
# hostname : mill
worker 7 100/101 [001]    12.000000:     250000 cpu-clock:u: 
\tffffffff81000010 schedule+0x10 ([kernel.kallsyms])
\t            1150 churn+0x4 (inlined)
\t            1150 std::grind(int (*)(char))+0x20 (/opt/a mill/libmill.so)
\t            1020 main+0x8 (/opt/mill)

mill 100/100 [000]    12.500000:     250000 cpu-clock:u: 
\t            1044 [unknown] (/opt/mill)
\t            1020 main+0x8 (/opt/mill)

";

pub const CPU_PROFILE: &str = r#"{"nodes": [
 {"id": 1, "callFrame": {"functionName": "(root)", "url": "", "lineNumber": -1}, "children": [2, 4]},
 {"id": 2, "callFrame": {"functionName": "", "url": "file:///app.js", "lineNumber": 0}, "children": [3]},
 {"id": 3, "callFrame": {"functionName": "leaf", "url": "file:///app.js", "lineNumber": 5}},
 {"id": 4, "callFrame": {"functionName": "(idle)", "url": "", "lineNumber": -1}}],
 "startTime": 7000, "endTime": 13000,
 "samples": [3, 3, 3, 2, 4], "timeDeltas": [1000, 1000, 1000, 1000, 1000]}"#;

pub const SPEEDSCOPE: &str = r#"{"profiles": [
 {"type": "sampled", "name": "sampled", "unit": "seconds", "startValue": 0, "endValue": 1,
  "samples": [[0, 1], [0]], "weights": [0.5, 0.25]},
 {"type": "evented", "name": "evented", "unit": "milliseconds", "startValue": 0, "endValue": 10,
  "events": [{"type": "O", "at": 0, "frame": 0}, {"type": "O", "at": 2, "frame": 1},
             {"type": "C", "at": 6, "frame": 1}, {"type": "C", "at": 10, "frame": 0}]}],
 "shared": {"frames": [{"name": "main"}, {"name": "leaf", "file": "/src/app.py", "line": 7, "col": null}]}}"#;

/// The keys of `@` are `kstack, ustack, comm`, and those of `@bytes` are `pid, ustack(perf), kstack`.
pub const BPFTRACE: &str = "Attaching 2 probes...\n\n\n@[, , idler]: 2\n\
    @[\n    vfs_read+46\n    entry_SYSCALL_64+118\n, \n    read+13\n    main+30\n, mill]: 10\n\
    @[, \n    operator+(a, b)+7\n    main+20\n, mill]: 30\n@calls[mill]: 7\n\
    @bytes[42, \n\t7fc0aae4acd3 malloc+3 (/lib/libc.so.6)\n\t55613e5da3c0 main+9 (/mill)\n, \n\
    \x20   asm_exc_page_fault+38\n]: 4096\n";
