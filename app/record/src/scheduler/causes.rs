//! Says what kind of interrupt woke a thread, from the kernel functions that led to the wakeup.

use rustc_hash::FxHashMap;
use smolder_model::{Builder, StringId};
use smolder_unwind::{AddressSpace, Architecture, Assembler, RawStack, UserState};

/// The innermost function whose name starts with one of these decides.
const CAUSES: &[(&str, &[&str])] = &[
    ("scheduler tick", &["update_process_times", "tick_nohz_handler", "tick_sched_"]),
    ("timer", &["hrtimer_", "__hrtimer_", "call_timer_fn", "run_timer_softirq", "__run_timer"]),
    ("network", &["net_rx_action", "net_tx_action", "sock_def_", "sk_stream_"]),
    ("disk", &["blk_", "bio_endio"]),
    ("input device", &["input_", "evdev_"]),
    ("graphics", &["drm_", "dma_fence_"]),
    ("RCU", &["rcu_"]),
    ("deferred kernel work", &["irq_work_", "irq_exit", "__irq_exit", "tasklet_"]),
];
/// A device's handler is what these call.
const DISPATCHERS: &[&str] = &["__handle_irq_event_percpu", "handle_irq_event"];
/// Beyond these lies whatever happened to be interrupted.
const ENTRIES: &[&str] =
    &["asm_", "handle_softirqs", "__do_softirq", "el0_interrupt", "el1_interrupt"];

/// Enough to reach the handler, and little of what it interrupted.
const DEPTH: usize = 24;
const MAX_REMEMBERED: usize = 4096;

#[derive(Default)]
pub(crate) struct Causes(FxHashMap<Box<[u64]>, StringId>);

impl Causes {
    pub fn name(
        &mut self,
        chain: &[u64],
        builder: &mut Builder,
        assembler: &mut Assembler,
    ) -> StringId {
        let kernel = &chain[..chain.len().min(DEPTH)];
        if let Some(&name) = self.0.get(kernel) {
            return name;
        }
        let user = UserState {
            architecture: Architecture::Other,
            registers: None,
            stack: &[],
            chain: &[],
        };
        let stack = assembler
            .unwind(builder, RawStack { time: 0, space: &AddressSpace::default(), kernel, user });
        let profile = builder.definitions();
        let frames = profile.walk(stack).flat_map(|location| profile.frames(location));
        let cause = classify(frames.map(|frame| profile.function_name(frame.function)));
        if self.0.len() == MAX_REMEMBERED {
            self.0.clear();
        }
        *self.0.entry(kernel.into()).or_insert(builder.string(&cause))
    }
}

/// `functions` starts with the innermost.
fn classify<'a>(functions: impl Iterator<Item = &'a str>) -> String {
    let mut callee = "";
    for function in functions {
        let is_among =
            |prefixes: &[&str]| prefixes.iter().any(|prefix| function.starts_with(prefix));
        if let Some((cause, _)) = CAUSES.iter().find(|(_, prefixes)| is_among(prefixes)) {
            return (*cause).into();
        } else if is_among(DISPATCHERS) {
            return format!("interrupt ({callee})");
        } else if is_among(ENTRIES) {
            break;
        }
        callee = function;
    }
    "interrupt".into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interrupt_decides_and_not_what_it_interrupted() {
        for (chain, cause) in [
            ("try_to_wake_up hrtimer_wakeup __hrtimer_run_queues asm_sysvec_apic", "timer"),
            ("try_to_wake_up sock_def_readable net_rx_action handle_softirqs", "network"),
            ("try_to_wake_up xhci_irq __handle_irq_event_percpu", "interrupt (xhci_irq)"),
            ("try_to_wake_up asm_sysvec_call_function blk_mq_submit_bio", "interrupt"),
        ] {
            assert_eq!(classify(chain.split(' ')), cause);
        }
    }
}
