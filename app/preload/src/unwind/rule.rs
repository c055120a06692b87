//! How to get from a frame to its caller, in one word.

/// Each offset is a signed number of words in this many bits.
const OFFSET_BITS: u32 = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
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
}

#[derive(Clone, Copy)]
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
        const fn field(index: u32, bytes: i64) -> u64 {
            ((bytes / 8) as u64 % (1 << OFFSET_BITS)) << (4 + index * OFFSET_BITS)
        }
        let rule =
            Self(kind as u64 | field(0, cfa) | field(1, return_address) | field(2, frame_pointer));
        let fits = rule.cfa() as i64 == cfa
            && rule.return_address() as i64 == return_address
            && rule.frame_pointer() as i64 == frame_pointer;
        if fits { Some(rule) } else { None }
    }

    #[inline(always)]
    pub fn kind(self) -> Kind {
        match self.0 % 16 {
            1 => Kind::FromSp,
            2 => Kind::FromFp,
            3 => Kind::Realigned,
            4 => Kind::Undescribed,
            5 => Kind::Signal,
            6 => Kind::Outermost,
            7 => Kind::FiberExit,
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

    #[inline(always)]
    const fn offset(self, index: u32) -> isize {
        ((self.0 << ((2 - index) * OFFSET_BITS)) as isize >> (64 - OFFSET_BITS)) * 8
    }
}
