//! Rules for Go, whose runtime moves between a goroutine's stack and its thread's.

use super::registers::Layout;
use super::rule::{Cfa, Description, GoFrame, Method};
use crate::{Architecture, Binary, ElfAddress, FrameKind};

/// Where goroutines and threads begin. The last two leave a goroutine for the scheduler, after
/// which its stack may move or run on another thread.
const ROOTS: [&str; 5] =
    ["runtime.goexit", "runtime.mstart", "runtime.rt0_go", "runtime.mcall", "runtime.morestack"];

impl Binary {
    /// `None` outside Go's code, and where Go's own table cannot be used.
    pub(super) fn go_method(
        &self,
        address: ElfAddress,
        kind: FrameKind,
        layout: &Layout,
    ) -> Option<Method> {
        let instruction = self.go_table().ok()??.instruction(address)?;
        if ROOTS.iter().any(|root| root.as_bytes() == instruction.function) {
            return Some(Method::Root);
        }
        let size = instruction.stack_depth.checked_add(layout.call_size())?;
        // After a step along aarch64's frame pointers, the stack pointer is only a lower bound.
        let knows_stack_pointer = kind == FrameKind::Interrupted || !layout.has_link_register;
        let size_holds = knows_stack_pointer && !instruction.switches_stack;
        let has_record = self.has_go_record(address, size, layout);
        Some(Method::Go(GoFrame { size: size_holds.then_some(size), has_record }))
    }

    /// For Go programs without a usable table. `.debug_frame` gives the frame's size, but does not
    /// say whether the function has switched stacks before a call.
    pub(super) fn go_method_without_table(
        &self,
        address: ElfAddress,
        kind: FrameKind,
        described: Option<&Method>,
        layout: &Layout,
    ) -> Option<Method> {
        if !self.is_go() || matches!(self.go_table(), Ok(Some(_))) {
            return None;
        }
        let size = match described {
            Some(Method::Described(Description { cfa: Cfa::Register(_, size), .. })) => Some(*size),
            _ => None,
        };
        let has_record = size.is_none_or(|size| self.has_go_record(address, size, layout));
        let size = size.filter(|_| kind == FrameKind::Interrupted);
        Some(Method::Go(GoFrame { size, has_record }))
    }

    pub(super) fn is_go(&self) -> bool {
        [".go.buildinfo", ".gopclntab"].iter().any(|name| self.section(name).is_some())
    }

    /// Whether the frame pointer points into this frame. A prologue grows the frame before it sets
    /// the pointer, and older epilogues restore the pointer before they shrink the frame.
    fn has_go_record(&self, address: ElfAddress, size: i64, layout: &Layout) -> bool {
        if size == layout.call_size() || self.architecture() == Architecture::X86 {
            return false;
        }
        let depth = size.wrapping_sub(layout.call_size());
        match self.code::<7>(address).filter(|_| self.architecture() == Architecture::X86_64) {
            // mov %rsp, %rbp
            Some([0x48, 0x89, 0xe5, ..]) => false,
            // mov %rbp, N(%rsp) and lea N(%rsp), %rbp
            Some([0x48, 0x89 | 0x8d, 0x2c | 0x6c | 0xac, 0x24, ..]) => false,
            // add $N, %rsp and sub $-128, %rsp
            Some([0x48, 0x83, 0xc4, amount, ..]) => i64::from(amount) != depth,
            Some([0x48, 0x83, 0xec, 0x80, ..]) => depth != 128,
            Some([0x48, 0x81, 0xc4, amount @ ..]) => i64::from(u32::from_le_bytes(amount)) != depth,
            _ => true,
        }
    }
}
