//! Taking the terminal over, reading its keys, and giving it back.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{
    LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcgetwinsize, tcsetattr,
};

/// The alternate screen, with no cursor and no wrapping.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE: &str = "\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    Up,
    Down,
    PageUp,
    PageDown,
    NextList,
    Open,
    Back,
    Sort,
    Pause,
    Quit,
}

/// Terminals send arrows with `[` or with `O`, depending on their mode.
const KEYS: [(&[&str], Key); 10] = [
    (&["\x1b[A", "\x1bOA", "k"], Key::Up),
    (&["\x1b[B", "\x1bOB", "j"], Key::Down),
    (&["\x1b[5~"], Key::PageUp),
    (&["\x1b[6~"], Key::PageDown),
    (&["\t", "\x1b[Z"], Key::NextList),
    (&["\r", "\n", "\x1b[C", "\x1bOC", "l"], Key::Open),
    (&["\x1b", "\x7f", "\x08", "\x1b[D", "\x1bOD", "h"], Key::Back),
    (&["s"], Key::Sort),
    (&[" ", "p"], Key::Pause),
    (&["q", "Q"], Key::Quit),
];

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Size {
    pub columns: usize,
    pub rows: usize,
}

/// Dropping it restores the terminal, also in a panic.
pub struct Tty {
    original: Termios,
}

impl Tty {
    pub fn is_available() -> bool {
        io::stdin().is_terminal() && io::stdout().is_terminal() && !crate::terminal::is_dumb()
    }

    /// Ctrl-C and Ctrl-Z still send their signals, to a launched command too.
    pub fn enter() -> io::Result<Self> {
        let tty = Self { original: tcgetattr(io::stdin())? };
        let mut settings = tty.original.clone();
        settings.local_modes.remove(LocalModes::ICANON | LocalModes::ECHO);
        settings.special_codes[SpecialCodeIndex::VMIN] = 1;
        settings.special_codes[SpecialCodeIndex::VTIME] = 0;
        tcsetattr(io::stdin(), OptionalActions::Now, &settings)?;
        write(ENTER)?;
        Ok(tty)
    }

    pub fn size(&self) -> Size {
        match tcgetwinsize(io::stdout()) {
            Ok(size) if size.ws_col > 0 && size.ws_row > 0 => {
                Size { columns: size.ws_col.into(), rows: size.ws_row.into() }
            }
            _ => Size { columns: 80, rows: 24 },
        }
    }

    /// Takes one line for each row of the screen.
    pub fn draw(&self, lines: &[String]) -> io::Result<()> {
        let placed = lines.iter().zip(1..).map(|(line, row)| format!("\x1b[{row};1H\x1b[K{line}"));
        write(&placed.collect::<String>())
    }

    /// Waits until there are keys, a signal comes or `timeout` is over. A terminal that has gone
    /// gives [`Key::Quit`].
    pub fn keys(&self, timeout: Duration) -> Vec<Key> {
        let input = io::stdin();
        let timeout = Timespec::try_from(timeout).unwrap_or_default();
        if poll(&mut [PollFd::new(&input, PollFlags::IN)], Some(&timeout)) != Ok(1) {
            return Vec::new();
        }
        let mut bytes = [0; 1024];
        match rustix::io::read(&input, &mut bytes) {
            Ok(0) | Err(_) => vec![Key::Quit],
            Ok(count) => parse(&bytes[..count]),
        }
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        // These fail only if the terminal has gone.
        let _ = write(LEAVE);
        let _ = tcsetattr(io::stdin(), OptionalActions::Flush, &self.original);
    }
}

fn write(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes())?;
    out.flush()
}

fn parse(mut bytes: &[u8]) -> Vec<Key> {
    let mut keys = Vec::new();
    while !bytes.is_empty() {
        let length = match bytes {
            [0x1b, b'[' | b'O', rest @ ..] => {
                rest.iter().position(|byte| *byte >= b'@').map_or(bytes.len(), |last| last + 3)
            }
            _ => 1,
        };
        let code;
        (code, bytes) = bytes.split_at(length);
        let known = KEYS.iter().find(|(codes, _)| codes.iter().any(|it| it.as_bytes() == code));
        keys.extend(known.map(|(_, key)| *key));
    }
    keys
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_letters_of_an_unknown_sequence_are_no_keys() {
        let keys = parse(b"\x1b[B\x1bOQ\x1b[1;5Q\x1bOA\xffq\x1b[6~\x1b");
        assert_eq!(keys, [Key::Down, Key::Up, Key::Quit, Key::PageDown, Key::Back]);
        assert_eq!(parse(b"\x1b[1;"), []);
    }
}
