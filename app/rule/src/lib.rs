//! How to get from a frame to its caller, in one word. The preload library walks by these rules,
//! and so does the kernel. This crate never knows where call frame information comes from, and
//! never allocates.
//!
//! A rule is for this machine's architecture. What does not fit in one is left to the unwinder in
//! `smolder-symbols`, which follows every register through a copy of the stack.

mod from_dwarf;

/// After the kind: the widths in bits of the offsets of the CFA, the return address, the frame
/// pointer and `rbx`, each a signed number of words; then of a register's number.
const WIDTHS: [u32; 5] =
    if cfg!(target_arch = "x86_64") { [26, 10, 10, 10, 4] } else { [20, 20, 20, 0, 0] };
const KIND_WIDTH: u32 = 4;
/// In place of an offset: the register's value cannot be had. Nothing is saved above the CFA.
const LOST: i64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The walk cannot go on.
    Unknown,
    /// The canonical frame address (CFA) is at an offset from the stack pointer.
    FromSp,
    /// The CFA is at an offset from the frame pointer.
    FromFp,
    /// GCC realigned the stack. The CFA is stored at an offset from the frame pointer, which
    /// points at the caller's.
    Realigned,
    /// Code without rules, which may keep frame pointers, as that of most JITs does.
    Undescribed,
    /// The trampoline that a signal handler returns to.
    Signal,
    Outermost,
    /// The code that a fiber's first function returns to. Nothing called it.
    FiberExit,
    /// The CFA is at an offset from another register.
    FromRegister,
    /// Like [`FromSp`](Self::FromSp), with the return address in a register, as in `vfork`.
    ReturnInRegister,
    /// Like [`FromSp`](Self::FromSp), in stubs of 16 bytes that each push one word. In place of a
    /// register, it has how far into a stub that has happened.
    Plt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule(pub u64);

impl Rule {
    /// The caller's frame pointer and then the return address, just below the CFA.
    pub const FRAME_RECORD: Self = Self::new(Kind::FromFp, 16, -8, -16).unwrap();

    pub const fn plain(kind: Kind) -> Self {
        Self(kind as u64)
    }

    /// `None` if an offset, given in bytes, does not fit.
    pub const fn new(
        kind: Kind,
        cfa: i64,
        return_address: i64,
        frame_pointer: i64,
    ) -> Option<Self> {
        let rule = Self::plain(kind).with(0, cfa / 8).with(1, return_address / 8);
        let rule = rule.with(2, frame_pointer / 8);
        let fits = rule.cfa() as i64 == cfa
            && rule.return_address() as i64 == return_address
            && rule.frame_pointer() as i64 == frame_pointer;
        if fits { Some(rule) } else { None }
    }

    /// Adds where the caller's `rbx` is saved, which `_dl_runtime_resolve` keeps its frame in: at
    /// an offset from the CFA, 0 if it is unchanged, or `None`.
    pub fn with_rbx(self, offset: Option<i64>) -> Self {
        let fits = |&offset: &i64| offset % 8 == 0 && (-4096..=0).contains(&offset);
        self.with(3, offset.filter(fits).unwrap_or(LOST) / 8)
    }

    /// For the kinds that name one, by its DWARF number.
    pub fn with_register(self, number: u16) -> Option<Self> {
        (WIDTHS[4] > 0 && number >> WIDTHS[4] == 0).then(|| self.with(4, number.into()))
    }

    #[inline(always)]
    pub fn kind(self) -> Kind {
        match self.0 % (1 << KIND_WIDTH) {
            1 => Kind::FromSp,
            2 => Kind::FromFp,
            3 => Kind::Realigned,
            4 => Kind::Undescribed,
            5 => Kind::Signal,
            6 => Kind::Outermost,
            7 => Kind::FiberExit,
            8 => Kind::FromRegister,
            9 => Kind::ReturnInRegister,
            10 => Kind::Plt,
            _ => Kind::Unknown,
        }
    }

    #[inline(always)]
    pub const fn cfa(self) -> isize {
        self.offset(0)
    }

    /// Where it is saved, from the CFA; 0 if it is still in the link register.
    #[inline(always)]
    pub const fn return_address(self) -> isize {
        self.offset(1)
    }

    /// Where the caller's is saved, from the CFA; 0 if it is unchanged.
    #[inline(always)]
    pub const fn frame_pointer(self) -> isize {
        self.offset(2)
    }

    const fn with(self, field: usize, value: i64) -> Self {
        match WIDTHS[field] {
            0 => self,
            width => Self(self.0 | (value as u64 % (1 << width)) << SHIFTS[field]),
        }
    }

    #[inline(always)]
    const fn offset(self, field: usize) -> isize {
        let unused = 64 - WIDTHS[field];
        ((self.0 << (unused - SHIFTS[field])) as i64 >> unused) as isize * 8
    }
}

const SHIFTS: [u32; 5] = {
    let [cfa, return_address, frame_pointer, rbx, _] = WIDTHS;
    let after_three = KIND_WIDTH + cfa + return_address + frame_pointer;
    [KIND_WIDTH, KIND_WIDTH + cfa, after_three - frame_pointer, after_three, after_three + rbx]
};
