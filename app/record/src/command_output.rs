//! Keeps the end of what a launched command prints, for a caller that shows it.

use std::collections::VecDeque;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use crate::settings::Streams;

const KEPT_BYTES: usize = 64 << 10;

/// The command's standard output and standard error, in the order of their writing.
#[derive(Clone, Default)]
pub struct CommandOutput(Arc<Mutex<Tail>>);

#[derive(Default)]
struct Tail {
    bytes: VecDeque<u8>,
    written: u64,
    has_ended: bool,
}

impl CommandOutput {
    /// Gives the pipe that the command is to write to. It is read until its last writer is gone.
    pub(crate) fn open_pipe(&self, streams: Streams) -> io::Result<PipeWriter> {
        let copy: Box<dyn Write + Send> = match streams {
            Streams::Copied => Box::new(io::stdout()),
            Streams::Forwarded => Box::new(io::stderr()),
            _ => Box::new(io::sink()),
        };
        let (reader, writer) = io::pipe()?;
        let output = self.clone();
        // A system without a shell goes without.
        let spare_reader = start_spare_reader(&reader).ok();
        thread::Builder::new().name("output".into()).spawn(move || {
            output.read_all(reader, copy);
            output.tail().has_ended = true;
            if let Some(mut spare_reader) = spare_reader {
                // This closes its standard input first.
                let _ = spare_reader.wait();
            }
        })?;
        Ok(writer)
    }

    /// Waits until the pipe's last writer is gone and all is read, or for `timeout`.
    pub(crate) fn wait_for_end(&self, timeout: Duration) {
        let deadline = Instant::now() + timeout;
        while !self.tail().has_ended && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(2));
        }
    }

    /// How many bytes the command has written in all.
    pub fn written(&self) -> u64 {
        self.tail().written
    }

    /// The last lines, as a terminal would leave them: without escape sequences, and with only
    /// what follows a line's last carriage return. Other control characters remain.
    pub fn text(&self) -> String {
        let mut tail = self.tail();
        let is_cut = tail.written > tail.bytes.len() as u64;
        let text = String::from_utf8_lossy(tail.bytes.make_contiguous()).into_owned();
        drop(tail);
        let whole_lines = text.trim_end().split_once('\n').filter(|_| is_cut);
        let text = whole_lines.map_or(text.trim_end(), |(_, rest)| rest);
        Vec::from_iter(text.lines().map(plain_line)).join("\n")
    }

    fn tail(&self) -> MutexGuard<'_, Tail> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn read_all(&self, mut reader: PipeReader, mut copy: Box<dyn Write + Send>) {
        let mut buffer = vec![0; KEPT_BYTES];
        loop {
            let bytes = match reader.read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Ok(0) | Err(_) => return,
                Ok(count) => &buffer[..count],
            };
            self.add(bytes);
            if copy.write_all(bytes).is_err() {
                copy = Box::new(io::sink());
            }
        }
    }

    fn add(&self, bytes: &[u8]) {
        let mut tail = self.tail();
        tail.written += bytes.len() as u64;
        tail.bytes.extend(bytes);
        let excess = tail.bytes.len().saturating_sub(KEPT_BYTES);
        tail.bytes.drain(..excess);
    }
}

/// The command may outlive this process, and would then die of SIGPIPE. So a shell holds the pipe
/// too, and starts to empty it once its own standard input, which only we hold, is closed.
fn start_spare_reader(pipe: &PipeReader) -> io::Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", "read -r _; exec cat <&2"])
        .current_dir("/")
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(pipe.try_clone()?)
        .spawn()
}

fn plain_line(line: &str) -> String {
    let line = line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default();
    let mut pieces = line.split("\x1b[");
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_final_byte = |character| ('@'..='~').contains(&character);
        plain += piece.split_once(is_final_byte).map_or("", |(_, rest)| rest);
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_and_overwritten_text_are_left_out() {
        let output = CommandOutput::default();
        output.add(b"\x1b[1;31merror\x1b[0m: no sacks\r\n10%\r20%\rdone \xff\n");
        assert_eq!(output.text(), "error: no sacks\ndone \u{fffd}");
    }

    #[test]
    fn only_the_last_whole_lines_are_kept() {
        let output = CommandOutput::default();
        for number in 0..100_000 {
            output.add(format!("line {number}\n").as_bytes());
        }
        let text = output.text();
        assert!(text.len() <= KEPT_BYTES);
        assert!(text.starts_with("line ") && text.ends_with("\nline 99999"));
    }
}
