//! 64-bit Arm.

use std::arch::{asm, naked_asm};
use std::mem::offset_of;

use gimli::Vendor;
use libc::{siginfo_t, ucontext_t};
use smolder_channel::REGISTERS;

use super::{Call, Cursor};
use crate::system::read_bytes;

pub const VENDOR: Vendor = Vendor::AArch64;

/// `R_AARCH64_JUMP_SLOT`.
pub const JUMP_SLOT: u32 = 1026;

/// Whether this is the code that returns from a signal handler: `mov x8, #139; svc #0`.
pub fn is_signal_return(pc: usize) -> bool {
    read_bytes(pc) == Some([0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4])
}

/// Boost.Context's code here is too ordinary to be recognised.
pub fn is_boost_fiber_exit(_pc: usize) -> bool {
    false
}

/// A function saves the link register where it likes.
pub fn may_hold_return_address(_stack_address: usize) -> bool {
    true
}

pub fn call_before(return_address: usize) -> Call {
    let instruction_at = |address: usize| read_bytes(address).map(u32::from_le_bytes);
    let call = return_address.wrapping_sub(4);
    let Some(instruction) = instruction_at(call) else { return Call::None };
    // `blr`, with or without authentication.
    if instruction & 0xfeff_f000 == 0xd63f_0000 {
        return Call::Indirect;
    }
    // `bl`, whose other bits are a signed number of instructions.
    if instruction >> 26 != 0b10_0101 {
        return Call::None;
    }
    let target = call.wrapping_add_signed(((instruction << 6) as i32 >> 4) as isize);
    // A stub starts with `adrp x16`, perhaps after `bti c`.
    let loads_x16 = |at| instruction_at(at).is_some_and(|it| it & 0x9f00_001f == 0x9000_0010);
    if loads_x16(target) || loads_x16(target.wrapping_add(4)) {
        Call::Indirect
    } else {
        Call::Direct(target)
    }
}

/// Where the function of a context returns to.
///
/// # Safety
/// `makecontext` must have just made the context.
pub unsafe fn first_return_address(context: &ucontext_t) -> usize {
    context.uc_mcontext.regs[30] as usize
}

/// The calling thread's copy of the symbol `smolder_thread`.
#[inline(always)]
pub fn thread_data() -> *const u8 {
    let data;
    // SAFETY: reads the thread pointer and the offset that the loader stored for our symbol.
    unsafe {
        asm!(
            "mrs {data}, tpidr_el0",
            "adrp {offset}, :gottprel:smolder_thread",
            "ldr {offset}, [{offset}, #:gottprel_lo12:smolder_thread]",
            "add {data}, {data}, {offset}",
            data = out(reg) data,
            offset = out(reg) _,
            options(pure, nomem, nostack),
        );
    }
    data
}

/// The registers of the function that this is inlined into.
#[inline(always)]
pub fn here() -> Cursor {
    let (pc, sp, fp, lr);
    // SAFETY: only copies registers.
    unsafe {
        asm!(
            "adr x0, .",
            "mov x1, sp",
            "mov x2, x29",
            "mov x3, x30",
            out("x0") pc, out("x1") sp, out("x2") fp, out("x3") lr,
            options(nomem, nostack, preserves_flags),
        );
    }
    Cursor { pc, sp, fp, lr }
}

/// Removes a pointer authentication code.
#[inline(always)]
pub fn plain_address(mut return_address: usize) -> usize {
    // SAFETY: this is `xpaclri`, which does nothing on processors without authentication.
    unsafe {
        asm!("hint #7", inout("lr") return_address, options(pure, nomem, nostack, preserves_flags));
    }
    return_address
}

/// What a signal interrupted, given the stack pointer in its return trampoline.
pub fn interrupted(sp: usize, mut read: impl FnMut(usize) -> Option<usize>) -> Option<Cursor> {
    // The stack pointer and the program counter follow x30.
    let registers = sp + size_of::<siginfo_t>() + offset_of!(ucontext_t, uc_mcontext.regs);
    let mut register = |index: usize| read(registers + 8 * index);
    Some(Cursor { fp: register(29)?, lr: register(30)?, sp: register(31)?, pc: register(32)? })
}

pub fn stack_pointer(context: &ucontext_t) -> usize {
    context.uc_mcontext.sp as usize
}

pub fn registers(context: &ucontext_t) -> [u64; REGISTERS] {
    let machine = &context.uc_mcontext;
    std::array::from_fn(|index| match index {
        31 => machine.sp,
        32 => machine.pc,
        _ => machine.regs[index],
    })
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
                "hint #34", // bti c
                "stp x29, x30, [sp, #-48]!",
                ".cfi_def_cfa_offset 48",
                ".cfi_offset x29, -48",
                ".cfi_offset x30, -40",
                "stp x0, x1, [sp, #16]",
                "str x2, [sp, #32]",
                "add x0, sp, #16",
                "bl {choose}",
                "mov x16, x0",
                "ldp x0, x1, [sp, #16]",
                "ldr x2, [sp, #32]",
                "ldp x29, x30, [sp], #48",
                ".cfi_def_cfa_offset 0",
                ".cfi_restore x29",
                ".cfi_restore x30",
                "br x16",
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
        "stp x29, x30, [sp, #-16]!",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "mov x29, sp",
        ".cfi_def_cfa_register x29",
        "mov sp, x2",
        "blr x1",
        "mov sp, x29",
        "ldp x29, x30, [sp], #16",
        ".cfi_def_cfa sp, 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
    )
}
