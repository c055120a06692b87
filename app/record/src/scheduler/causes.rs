//! Says what kind of interrupt woke a thread, from the kernel functions that led to the wakeup.

use rustc_hash::FxHashMap;
use smolder_model::{Builder, StringId};
use smolder_unwind::{AddressSpace, Architecture, Assembler, RawStack, UserState, Walk};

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

/// A thread that sends to its own machine runs the soft interrupt that delivers it.
const SENDING: &[&str] =
    &["__dev_queue_xmit", "dev_queue_xmit", "ip_finish_output", "ip6_finish_output"];

/// Enough to reach the handler and what started it, and little of what it interrupted.
const DEPTH: usize = 40;
const MAX_REMEMBERED: usize = 4096;

#[derive(Clone, Copy)]
pub(crate) struct Cause {
    pub name: StringId,
    /// It delivered what the interrupted thread was sending.
    pub is_senders_work: bool,
}

#[derive(Default)]
pub(crate) struct Causes(FxHashMap<Box<[u64]>, Cause>);

impl Causes {
    pub fn find(
        &mut self,
        chain: &[u64],
        builder: &mut Builder,
        assembler: &mut Assembler,
    ) -> Cause {
        let kernel = &chain[..chain.len().min(DEPTH)];
        if let Some(&cause) = self.0.get(kernel) {
            return cause;
        }
        let user = UserState {
            architecture: Architecture::Other,
            registers: None,
            stack: &[],
            chain: &[],
        };
        let stack = assembler.unwind(
            builder,
            RawStack {
                time: 0,
                space: &AddressSpace::default(),
                kernel,
                user,
                walk: Walk::default(),
            },
        );
        let profile = builder.definitions();
        let frames = profile.walk(stack).flat_map(|location| profile.frames(location));
        let functions = Vec::from_iter(frames.map(|frame| profile.function_name(frame.function)));
        let name = classify(functions.iter().copied());
        let is_senders_work = name == "network" && is_sending(&functions);
        if self.0.len() == MAX_REMEMBERED {
            self.0.clear();
        }
        *self
            .0
            .entry(kernel.into())
            .or_insert(Cause { name: builder.string(&name), is_senders_work })
    }
}

/// Whether the backlog of loopback packets is handled within a send, with no interrupt between.
fn is_sending(functions: &[&str]) -> bool {
    let own = functions.iter().take_while(|it| !it.starts_with("asm_") && !it.contains("irq_exit"));
    let mut callers = own.skip_while(|function| !function.starts_with("process_backlog"));
    callers.any(|function| SENDING.iter().any(|prefix| function.starts_with(prefix)))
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
