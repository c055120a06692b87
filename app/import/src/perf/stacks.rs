//! Turns a sample's call chain, or its registers and stack copy, into a stack.

use smolder_model::{Builder, Nanos, StackId};
use smolder_unwind::{
    AddressSpace, Architecture, Assembler, Ending, FrameAddress, RawStack, Registers, UserState,
    Walk,
};

use super::sample::RawSample;
use super::wire::CpuMode;
use super::wire::constants::{PERF_CONTEXT_KERNEL, PERF_CONTEXT_MAX, PERF_CONTEXT_USER};

/// The kernel's default for `perf_event_max_stack`.
const USUAL_MAX_CHAIN: usize = 127;

/// One sample's addresses, leaf first. The buffers serve every sample in turn.
#[derive(Default)]
pub(super) struct Chains {
    pub kernel: Vec<u64>,
    user: Vec<u64>,
    /// Some frames were left out.
    is_partial: bool,
}

/// The sampled thread's surroundings.
pub(super) struct Context<'a> {
    pub time: Nanos,
    pub space: &'a AddressSpace,
    pub architecture: Architecture,
    pub register_mask: u64,
}

/// From what `uname -m` said on the recording machine.
pub(super) fn architecture(machine: Option<&str>) -> Architecture {
    match machine {
        None => Architecture::NATIVE,
        Some("x86_64") => Architecture::X86_64,
        Some("aarch64" | "arm64") => Architecture::Aarch64,
        Some("i386" | "i486" | "i586" | "i686") => Architecture::X86,
        Some(machine) if machine.starts_with("arm") => Architecture::Arm,
        Some(_) => Architecture::Other,
    }
}

impl Chains {
    #[inline]
    pub fn split(&mut self, sample: &RawSample, mode: CpuMode) {
        self.kernel.clear();
        self.user.clear();
        self.is_partial = false;
        let mut context =
            if mode == CpuMode::Kernel { PERF_CONTEXT_KERNEL } else { PERF_CONTEXT_USER };
        for word in sample.chain.into_iter().flatten() {
            match context {
                _ if word >= PERF_CONTEXT_MAX => context = word,
                PERF_CONTEXT_KERNEL => self.kernel.push(word),
                PERF_CONTEXT_USER => self.user.push(word),
                // Guests, the hypervisor, and user stacks that come in a later record.
                _ => self.is_partial = true,
            }
        }
        self.is_partial |= self.kernel.len() + self.user.len() == USUAL_MAX_CHAIN;

        // A precise event knows the instruction better than the interrupt that took the chain.
        let own = if mode == CpuMode::Kernel { &mut self.kernel } else { &mut self.user };
        let is_host = matches!(mode, CpuMode::Kernel | CpuMode::User | CpuMode::Unknown);
        match (own.first_mut(), sample.address.filter(|_| is_host)) {
            (Some(leaf), Some(address)) => *leaf = address,
            (None, address) => own.push(address.unwrap_or(0)),
            (Some(_), None) => {}
        }
        if let Some(calls) = sample.calls.filter(|_| !self.user.is_empty()) {
            self.user.truncate(1);
            // One byte into the call, so that it passes for a return address.
            self.user.extend(calls.step_by(3).map(|source| source.wrapping_add(1)));
        }
    }

    #[inline]
    pub fn intern(
        &mut self,
        sample: &RawSample,
        context: Context,
        assembler: &mut Assembler,
        builder: &mut Builder,
    ) -> StackId {
        let Context { time, space, register_mask, .. } = context;
        let architecture = match context.architecture {
            Architecture::X86_64 if sample.is_32_bit => Architecture::X86,
            Architecture::Aarch64 if sample.is_32_bit => Architecture::Arm,
            architecture => architecture,
        };
        let values = sample.registers.filter(|_| !sample.stack.is_empty());
        let registers = values.and_then(|it| Registers::from_perf(architecture, register_mask, it));
        // A walk along frame pointers that went astray ends in words that are no addresses.
        let is_unmapped =
            |last: &mut u64| space.find(FrameAddress::returning_to(*last).instruction()).is_none();
        while self.user.len() > 1 && self.user.pop_if(is_unmapped).is_some() {
            self.is_partial = true;
        }
        let stack = sample.stack;
        let chain = &self.user[..];
        let user = UserState { architecture, registers: registers.as_ref(), stack, chain };
        let raw = RawStack { time, space, kernel: &self.kernel, user, walk: Walk::default() };
        match registers {
            Some(_) => assembler.unwind(builder, raw),
            None if self.is_partial || !stack.is_empty() => {
                assembler.trust_chain(builder, raw, Ending::Truncated)
            }
            None => assembler.trust_chain(builder, raw, Ending::Complete),
        }
    }
}
