//! Writing to the user's terminal or pipe.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

static STDOUT_CLOSED: AtomicBool = AtomicBool::new(false);

/// Standard output that notes when its reader has gone, as `head` does.
pub struct Stdout(io::Stdout);

/// Where results go. Flush it at the end, so that a full disk is an error.
pub fn stdout() -> BufWriter<Stdout> {
    BufWriter::with_capacity(1 << 16, Stdout(io::stdout()))
}

pub fn stdout_is_closed() -> bool {
    STDOUT_CLOSED.load(Ordering::Relaxed)
}

fn note_closed(error: &io::Error) {
    if error.kind() == io::ErrorKind::BrokenPipe {
        STDOUT_CLOSED.store(true, Ordering::Relaxed);
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect_err(note_closed)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush().inspect_err(note_closed)
    }
}

/// Writes `smolder: MESSAGE` to stderr. The message may quote untrusted names.
pub fn say(message: impl Display) {
    let message = message.to_string();
    let lines: Vec<_> = message.lines().map(safe).collect();
    // With stderr gone there is nobody left to tell.
    let _ = writeln!(io::stderr(), "smolder: {}", lines.join("\n  "));
}

/// Spells out the characters with which a name could move the cursor or reorder a line.
pub fn safe(text: &str) -> Cow<'_, str> {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if is_unsafe(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped.into()
}

/// Cuts the middle out of a long name, since both its ends tell something.
pub fn shorten(text: &str, width: usize) -> Cow<'_, str> {
    if text.width() <= width {
        return text.into();
    }
    let tail: Vec<char> = fitting(text.chars().rev(), width / 3).collect();
    let head = fitting(text.chars(), width.saturating_sub(width / 3 + 1));
    head.chain(['…']).chain(tail.into_iter().rev()).collect()
}

/// As many characters as fit into `width` columns.
fn fitting(characters: impl Iterator<Item = char>, width: usize) -> impl Iterator<Item = char> {
    let mut used = 0;
    characters.take_while(move |character| {
        used += character.width().unwrap_or(0);
        used <= width
    })
}

/// The width of standard output, if that is a terminal.
pub fn width() -> Option<usize> {
    static WIDTH: LazyLock<Option<usize>> = LazyLock::new(|| {
        let columns = rustix::termios::tcgetwinsize(io::stdout()).ok()?.ws_col;
        Some(if columns == 0 { 80 } else { columns.into() })
    });
    *WIDTH
}

/// Writes untrusted prose after `lead`, and on a terminal wraps it under its own start.
pub fn write_paragraph(out: &mut dyn Write, lead: &str, text: &str) -> io::Result<()> {
    const LONGEST_LINE: usize = 100;
    let limit = width().map_or(usize::MAX, |width| width.min(LONGEST_LINE));
    let indent = lead.width();
    let mut line = lead.to_owned();
    let mut column = indent;
    for word in safe(text).split_inclusive(' ') {
        if column > indent && column + word.width() > limit {
            writeln!(out, "{}", line.trim_end())?;
            line = " ".repeat(indent);
            column = indent;
        }
        line += word;
        column += word.width();
    }
    writeln!(out, "{line}")
}

/// Starts a section of a longer output.
pub fn write_heading(out: &mut dyn Write, heading: &str) -> io::Result<()> {
    writeln!(out, "\n{}", Style::Bold.paint(&safe(heading)))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Plain,
    Bold,
    Dim,
    Selected,
}

impl Style {
    /// Styles text that is already [`safe`], if standard output is a terminal that wants that.
    pub fn paint(self, text: &str) -> Cow<'_, str> {
        static IS_STYLED: LazyLock<bool> = LazyLock::new(|| {
            let is_unwanted = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
            width().is_some() && !is_dumb() && !is_unwanted
        });
        match self {
            Self::Bold if *IS_STYLED => format!("\x1b[1m{text}\x1b[0m").into(),
            Self::Dim if *IS_STYLED => format!("\x1b[2m{text}\x1b[0m").into(),
            Self::Selected if *IS_STYLED => format!("\x1b[7m{text}\x1b[0m").into(),
            _ => text.into(),
        }
    }
}

pub fn is_dumb() -> bool {
    std::env::var_os("TERM").is_some_and(|name| name == "dumb")
}

pub fn shows_progress() -> bool {
    io::stderr().is_terminal() && !is_dumb()
}

/// Replaces the current line of stderr. Empty text clears it.
pub fn progress(text: &str) {
    let _ = write!(io::stderr(), "\r\x1b[K{text}");
}

#[cfg(test)]
mod tests {
    use super::{safe, shorten};

    #[test]
    fn names_are_shortened_by_their_width() {
        assert_eq!(shorten("一二三四五六七八九十", 12), "一二三…九十");
        assert_eq!(shorten("abcdefghijklm", 12), "abcdefg…jklm");
    }

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(safe("a\x1b[2Jb\n\u{202e}"), r"a\u{1b}[2Jb\n\u{202e}");
        assert_eq!(safe("größe<'a>"), "größe<'a>");
    }
}
