//! Turns on the kernel's walk of stacks, where the collector offers it.

use std::os::fd::AsFd;

use smolder_model::WALK_DETAIL;
use smolder_protocol::{Control, Controller, Header, Options, Unwind, table};
use smolder_unwind::TableMessage;

use crate::state::State;

/// With this variable set, every walk comes with a copy of its stack, and the two are compared.
const CHECKING: &str = "SMOLDER_CHECK_WALKS";

pub(super) fn start(header: &Header, options: &Options, collector: Controller, state: &mut State) {
    if options.unwind != Unwind::Auto || options.kernel_only {
        return;
    }
    let obstacle = match (header.table_format, &header.walk_obstacle) {
        (Some(table::FORMAT), _) => None,
        (None, Some(obstacle)) => Some(obstacle.as_str()),
        _ => Some("the service is of another release than this program"),
    };
    let value = obstacle.map_or("on".into(), |obstacle| format!("off, because {obstacle}"));
    state.builder.add_detail("Recording", WALK_DETAIL, value);
    if obstacle.is_some() {
        return;
    }
    // If sending fails, the stream is ending.
    let _ = collector.send(Control::Walk { keeps_copies: std::env::var_os(CHECKING).is_some() });
    state.assembler.walk_tables().start(!options.pids().is_empty(), move |message| {
        let _ = match message {
            TableMessage::Table { key, sealed } => {
                collector.send_with(Control::Table(key), &[sealed.as_fd()])
            }
            TableMessage::SameTable { new, known } => {
                collector.send(Control::SameTable { new, known })
            }
            TableMessage::RuntimeAt { pid, address } => {
                collector.send(Control::RuntimeAt { pid, address })
            }
        };
    });
}
