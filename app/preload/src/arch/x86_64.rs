//! x86-64.

use std::arch::{asm, naked_asm};
use std::mem::offset_of;

use gimli::Vendor;
use libc::*;
use smolder_channel::REGISTERS;

use super::{Call, Cursor};
use crate::system::read_bytes;

pub const VENDOR: Vendor = Vendor::Default;

/// `R_X86_64_JUMP_SLOT`.
pub const JUMP_SLOT: u32 = 7;

/// Whether this is the code that returns from a signal handler: `mov $15, %rax; syscall`.
pub fn is_signal_return(pc: usize) -> bool {
    read_bytes(pc) == Some([0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05])
}

/// Whether this is where a fiber of Boost.Context returns to: `xor %rdi, %rdi; call _exit; hlt`.
pub fn is_boost_fiber_exit(pc: usize) -> bool {
    matches!(read_bytes(pc), Some([0x48, 0x31, 0xff, 0xe8, _, _, _, _, 0xf4]))
}

/// The stack is aligned to 16 bytes before each call.
pub fn may_hold_return_address(stack_address: usize) -> bool {
    stack_address % 16 == 8
}

pub fn call_before(return_address: usize) -> Call {
    let Some(code) = read_bytes::<7>(return_address.wrapping_sub(7)) else { return Call::None };
    if let [_, _, 0xe8, offset @ ..] = code {
        let target = return_address.wrapping_add_signed(i32::from_le_bytes(offset) as isize);
        match read_bytes::<6>(target) {
            // A stub is a `jmp` through memory, perhaps after `endbr64` and `bnd`.
            Some([0xff, 0x25, ..] | [0xf3, 0x0f, 0x1e, 0xfa, 0xff | 0xf2, 0x25 | 0xff]) => {
                return Call::Indirect;
            }
            Some(_) => return Call::Direct(target),
            None => {}
        }
    }
    // The opcode is followed by a byte whose middle bits select `call`, and then by the operand.
    let has_length = |length: usize| code[7 - length] == 0xff && code[8 - length] & 0x38 == 0x10;
    if [2, 3, 4, 6, 7].into_iter().any(has_length) { Call::Indirect } else { Call::None }
}

/// Where the function of a context returns to.
///
/// # Safety
/// `makecontext` must have just made the context.
pub unsafe fn first_return_address(context: &ucontext_t) -> usize {
    // SAFETY: it is at the top of the context's stack.
    unsafe { (stack_pointer(context) as *const usize).read() }
}

/// The calling thread's copy of the symbol `smolder_thread`.
#[inline(always)]
pub fn thread_data() -> *const u8 {
    let data;
    // SAFETY: reads the thread pointer and the offset that the loader stored for our symbol.
    unsafe {
        asm!(
            "mov {data}, qword ptr fs:[0]",
            "add {data}, qword ptr [rip + smolder_thread@GOTTPOFF]",
            data = out(reg) data,
            options(pure, nomem, nostack),
        );
    }
    data
}

/// The registers of the function that this is inlined into.
#[inline(always)]
pub fn here() -> Cursor {
    let (pc, sp, fp);
    // SAFETY: only copies registers.
    unsafe {
        asm!(
            "lea rax, [rip]",
            "mov rcx, rsp",
            "mov rdx, rbp",
            out("rax") pc, out("rcx") sp, out("rdx") fp,
            options(nomem, nostack, preserves_flags),
        );
    }
    Cursor { pc, sp, fp, lr: 0 }
}

#[inline(always)]
pub fn plain_address(return_address: usize) -> usize {
    return_address
}

/// What a signal interrupted, given the stack pointer in its return trampoline.
pub fn interrupted(sp: usize, mut read: impl FnMut(usize) -> Option<usize>) -> Option<Cursor> {
    let registers = sp + offset_of!(ucontext_t, uc_mcontext.gregs);
    let mut register = |index: c_int| read(registers + 8 * index as usize);
    Some(Cursor { pc: register(REG_RIP)?, sp: register(REG_RSP)?, fp: register(REG_RBP)?, lr: 0 })
}

pub fn stack_pointer(context: &ucontext_t) -> usize {
    context.uc_mcontext.gregs[REG_RSP as usize] as usize
}

pub fn registers(context: &ucontext_t) -> [u64; REGISTERS] {
    #[rustfmt::skip]
    const ORDER: [c_int; REGISTERS] = [
        REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_RIP,
        REG_R8, REG_R9, REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
    ];
    ORDER.map(|index| context.uc_mcontext.gregs[index as usize] as u64)
}

/// Defines a function that calls `$choose` with its [`Arguments`](super::Arguments), and then
/// jumps with them to the address that `$choose` returns. It leaves no frame behind.
macro_rules! forwarding_function {
    ($(#[$attribute:meta])* $name:ident, $choose:ident) => {
        $(#[$attribute])*
        #[unsafe(naked)]
        extern "C" fn $name(_: *mut std::ffi::c_void) -> *mut std::ffi::c_void {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "endbr64",
                "push rdx",
                ".cfi_adjust_cfa_offset 8",
                "push rsi",
                ".cfi_adjust_cfa_offset 8",
                "push rdi",
                ".cfi_adjust_cfa_offset 8",
                "mov rdi, rsp",
                "call {choose}",
                "pop rdi",
                ".cfi_adjust_cfa_offset -8",
                "pop rsi",
                ".cfi_adjust_cfa_offset -8",
                "pop rdx",
                ".cfi_adjust_cfa_offset -8",
                "jmp rax",
                ".cfi_endproc",
                choose = sym $choose,
            )
        }
    };
}
pub(crate) use forwarding_function;

/// Calls `function` with the stack pointer at `top`.
///
/// # Safety
/// `top` must be the aligned end of memory that is free, and large enough for `function`.
#[unsafe(naked)]
pub unsafe extern "C" fn call_on_stack(
    argument: *mut u8,
    function: extern "C" fn(*mut u8),
    top: *mut u8,
) {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov rsp, rdx",
        "call rsi",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}
