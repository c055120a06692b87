//! The events through which the kernel's walk writes to the rings.
//!
//! A walked event keeps its settings. Its program drops each sample that it has walked, and writes
//! the walk through an output to the same ring, where it keeps its order with the mappings.

use perf_event_open_sys::bindings::*;
use smolder_bpf::PROBE_SLOT;

use super::plan::{Role, Spec, new_attr};

/// The slot of the outputs for the spec with this number, if its samples can be walked.
///
/// A tracepoint's cannot: a program there would drop the samples of every other user of it too.
pub fn slot(number: usize, spec: &Spec) -> Option<u32> {
    let copies = spec.attr.sample_type & u64::from(PERF_SAMPLE_STACK_USER) != 0;
    match spec.role {
        Role::Probe => Some(PROBE_SLOT),
        _ if !copies || spec.attr.type_ == PERF_TYPE_TRACEPOINT => None,
        _ => Some(number as u32).filter(|&slot| slot < PROBE_SLOT),
    }
}

/// What the program finds in the walked event's `sig_data`, which the kernel has no use for here.
pub fn label(number: usize, spec: &Spec) -> u64 {
    // A precise event's registers are pieced together, and the kernel cannot safely unwind its own
    // stack from them, as an output would have it do.
    const USER_MODE_ONLY: u64 = 0x100;
    let limit = if spec.attr.precise_ip() > 0 { USER_MODE_ONLY } else { 0 };
    slot(number, spec).map_or(0, |slot| u64::from(slot) | limit)
}

/// An output is always enabled. One that `copies` takes all that the walked event would have.
pub fn attr(walked: &Spec, copies: bool) -> perf_event_attr {
    let mut attr = new_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT.into());
    attr.set_disabled(0);
    attr.set_exclude_kernel(0);
    attr.sample_period = 1;
    attr.read_format = walked.attr.read_format;
    attr.sample_type |= u64::from(PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW);
    attr.set_exclude_callchain_user((!copies).into());
    if copies {
        let fields = u64::from(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
        attr.sample_type |= walked.attr.sample_type & fields;
        attr.sample_regs_user = walked.attr.sample_regs_user;
        attr.sample_stack_user = walked.attr.sample_stack_user;
    }
    attr
}
