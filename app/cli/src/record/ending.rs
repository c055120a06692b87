//! What becomes of a launched command once its recording is over.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use smolder_record::Launched;

use crate::terminal::say;

/// After Ctrl-C, which the command gets too, how long it has to end in its own way.
const OWN_EXIT: Duration = Duration::from_millis(300);
const EXIT_AFTER_SIGTERM: Duration = Duration::from_secs(5);

/// The command's status as a shell reports it, or 0 if it did not end by itself.
pub fn end_command(command: &Launched, leave_running: bool) -> u8 {
    if let Some(status) = command.wait(OWN_EXIT) {
        return status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8;
    }
    if !leave_running {
        say("The recording ended before the command did, so the command was sent SIGTERM.");
        command.terminate();
    }
    if leave_running || command.wait(EXIT_AFTER_SIGTERM).is_none() {
        say(format_args!("The command is still running, as process {}.", command.pid()));
    }
    0
}
