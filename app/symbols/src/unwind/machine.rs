//! Chooses the rule for an address, reading the machine code where tables say nothing.

use iced_x86::{Decoder, DecoderOptions, Mnemonic};

use super::registers::Layout;
use super::rule::{Cfa, Description, Method, Place, Rule};
use crate::{Architecture, Binary, ElfAddress, FrameKind};

/// The loader's entry code has no call frame information, and is shorter than this.
pub(super) const ENTRY_CODE_SIZE: u64 = 0x60;

pub(super) const PLT_SECTIONS: [&str; 4] = [".plt", ".plt.sec", ".plt.got", ".iplt"];
pub(super) const X86_PLT_HEADER_SIZE: u64 = 16;
const AARCH64_PLT_HEADER_SIZE: u64 = 32;
const X86_JUMP: u8 = 0xe9;

/// `mov $15, %rax; syscall`, and where `ucontext_t` keeps each register from the first on.
const X86_64_SIGRETURN: [u8; 9] = [0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05];
const X86_64_CONTEXT: (i64, [u16; 16]) =
    (40, [8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7]);
/// `mov x8, #139; svc #0`, and the offset of `x0` in the signal frame.
const AARCH64_SIGRETURN: [u8; 8] = [0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4];
const AARCH64_CONTEXT: i64 = 312;

impl Binary {
    /// How to unwind a frame whose [instruction](crate::FrameAddress::instruction) is at `address`.
    /// `debug_file` may hold a `.debug_frame` that was stripped from this file.
    pub fn unwind_rule<'a>(
        &'a self,
        address: ElfAddress,
        kind: FrameKind,
        debug_file: impl FnOnce() -> Option<&'a Binary>,
    ) -> Rule {
        let Some(layout) = Layout::of(self.architecture()) else { return Rule::FRAME_POINTER };
        let tables = self.frame_tables();
        let in_eh_frame = tables.eh_frame_method(self, address, layout);
        let is_signal_frame =
            matches!(&in_eh_frame, Some(Method::Described(row)) if row.is_signal_frame);
        // Older aarch64 kernels describe their trampoline wrongly, so its code decides.
        if (in_eh_frame.is_none() || is_signal_frame)
            && let Some(trampoline) = self.signal_trampoline(address, layout)
        {
            return Rule(Method::Described(trampoline));
        }
        if let Some(method) = self.go_method(address, kind, layout) {
            return Rule(method);
        }
        if kind == FrameKind::Calling
            && !is_signal_frame
            && self.is_fiber_exit(kind.resumes_at(address))
        {
            return Rule(Method::FiberRoot);
        }
        if let Some(method) = in_eh_frame.or_else(|| self.plt_stub(address, layout)) {
            return Rule(method);
        }
        let in_debug_frame = tables
            .debug_frame_method(address, layout)
            .or_else(|| debug_file()?.frame_tables().debug_frame_method(address, layout));
        let method = self
            .go_method_without_table(address, kind, in_debug_frame.as_ref(), layout)
            .or(in_debug_frame)
            .or_else(|| tables.sframe_method(address, layout))
            .or_else(|| self.is_entry_code(address).then_some(Method::Root))
            .or_else(|| self.inferred_method(address, kind, layout));
        Rule(method.unwrap_or(Method::FramePointer))
    }

    /// Whether the stack holds nothing of the function at `address` but its return address, as
    /// at its entry and its exits. `None` if no table says.
    pub fn is_frame_gone(&self, address: ElfAddress) -> Option<bool> {
        let layout = Layout::of(self.architecture())?;
        match self.unwind_rule(address, FrameKind::Interrupted, || None).0 {
            Method::Described(row) => {
                Some(row.cfa == Cfa::Register(layout.stack_pointer, layout.call_size()))
            }
            Method::Go(frame) => frame.size.map(|size| size == layout.call_size()),
            _ => None,
        }
    }

    fn is_entry_code(&self, address: ElfAddress) -> bool {
        let entry = self.entry_point();
        address.0.wrapping_sub(entry.0) < ENTRY_CODE_SIZE && self.function_range(entry).is_none()
    }

    /// `makecontext` and its like start a fiber's stack with the address of the code that ends the
    /// fiber. No call precedes that address, and it is not in the middle of a described function.
    fn is_fiber_exit(&self, return_address: ElfAddress) -> bool {
        let function = self.function_range(return_address);
        matches!(self.architecture(), Architecture::X86_64 | Architecture::X86)
            && function.is_none_or(|function| function.start == return_address)
            && self.is_executable(return_address)
            && self.code::<1>(return_address).is_some()
            && !self.follows_call(return_address)
    }

    /// Whether an x86 call instruction ends at `address`, as one does at any return address.
    pub fn follows_call(&self, address: ElfAddress) -> bool {
        let Some(code) = self.code::<7>(ElfAddress(address.0.wrapping_sub(7))) else {
            return false;
        };
        let bitness = if self.is_64_bit() { 64 } else { 32 };
        (0..code.len()).map(|start| &code[start..]).any(|bytes| {
            let instruction = Decoder::new(bitness, bytes, DecoderOptions::NONE).decode();
            instruction.mnemonic() == Mnemonic::Call && instruction.len() == bytes.len()
        })
    }

    pub(super) fn code<const N: usize>(&self, address: ElfAddress) -> Option<[u8; N]> {
        self.read_at(self.file_offset(address)?.0, N as u64).ok()?.try_into().ok()
    }

    /// lld and mold, and every linker on aarch64, describe no frames in the PLT.
    fn plt_stub(&self, address: ElfAddress, layout: &Layout) -> Option<Method> {
        let (section, offset) = PLT_SECTIONS.iter().find_map(|name| {
            let section = self.section(name)?;
            let offset = address.0.checked_sub(section.address.0)?;
            (offset < section.size).then_some((*name, offset))
        })?;
        let header_size =
            if layout.has_link_register { AARCH64_PLT_HEADER_SIZE } else { X86_PLT_HEADER_SIZE };
        let jumps_to_header = !layout.has_link_register && self.code(address) == Some([X86_JUMP]);
        if section == ".plt" && offset < header_size {
            return Some(Method::Opaque);
        }
        // Before it jumps to the header, a stub has pushed its own number.
        let size = layout.call_size() * if jumps_to_header { 2 } else { 1 };
        Some(Method::Described(Description::bare(layout, size)))
    }

    /// musl, Go and the aarch64 vDSO return from signals through code that has no table entry.
    pub(super) fn signal_trampoline(
        &self,
        address: ElfAddress,
        layout: &Layout,
    ) -> Option<Description> {
        let starts = [address, ElfAddress(address.0.wrapping_add(1))];
        let (first, order): (i64, Vec<u16>) = match self.architecture() {
            Architecture::X86_64
                if starts.map(|a| self.code(a)).contains(&Some(X86_64_SIGRETURN)) =>
            {
                (X86_64_CONTEXT.0, X86_64_CONTEXT.1.into())
            }
            Architecture::Aarch64
                if starts.map(|a| self.code(a)).contains(&Some(AARCH64_SIGRETURN)) =>
            {
                (AARCH64_CONTEXT, (0..32).collect())
            }
            _ => return None,
        };
        let slot = |index: usize| Place::At(first + 8 * index as i64);
        Some(Description {
            cfa: Cfa::Register(layout.stack_pointer, 0),
            return_address: slot(order.len()),
            saved: order.iter().enumerate().map(|(index, &number)| (number, slot(index))).collect(),
            is_signal_frame: true,
        })
    }
}
