//! Tells the kinds of line apart.

use super::frame::is_certain_frame;
use super::heading::{Fields, Heading};
use super::words::{hex, is_number};

pub(super) enum Line<'a> {
    Blank,
    Comment(&'a str),
    /// Also any line of no other kind, whose heading is then not certain.
    Heading(Heading<'a>),
    /// Unparsed, so that a frame that was seen before need not be parsed again.
    Frame(&'a str),
    /// Where the frame before it is in the source.
    Source(&'a str),
}

pub(crate) fn is_perf_script(head: &[u8]) -> bool {
    let text = String::from_utf8_lossy(head);
    let mut typical = 0;
    let mut other = 0;
    let mut has_banner = false;
    for line in text.split(['\n', '\r']) {
        match classify(line, None) {
            Line::Blank | Line::Source(_) => {}
            Line::Comment(comment) => has_banner |= comment.starts_with("perf version"),
            Line::Heading(heading) if heading.is_certain => typical += 1,
            Line::Frame(frame) if is_certain_frame(frame) => typical += 1,
            _ => other += 1,
        }
    }
    !text.contains('\0') && (typical > 0 || has_banner) && typical * 2 >= other
}

/// `usual` is the fields that the samples before this line had.
pub(super) fn classify(line: &str, usual: Option<Fields>) -> Line<'_> {
    let text = line.trim();
    let starts_with_address = text.split_ascii_whitespace().next().and_then(hex).is_some();
    if line.starts_with('\t') && starts_with_address {
        return Line::Frame(text);
    }
    // A thread's name can start as any other line does, so headings come first.
    let heading = Heading::parse(line, usual);
    let is_name_alone = line.ends_with(' ') && !line.starts_with("# ");
    let is_indented = line.starts_with([' ', '\t']);
    if heading.is_certain {
        Line::Heading(heading)
    } else if text.is_empty() {
        Line::Blank
    } else if let Some(comment) = line.strip_prefix('#').filter(|_| !is_name_alone) {
        Line::Comment(comment.trim())
    } else if is_source_code(line) {
        Line::Comment("")
    } else if is_indented && starts_with_address {
        Line::Frame(text)
    } else if is_indented && is_source_place(text) {
        Line::Source(text)
    } else {
        Line::Heading(heading)
    }
}

/// `FILE:LINE`, or `BINARY[ADDRESS]` where that is unknown.
fn is_source_place(text: &str) -> bool {
    let place = text.trim_end_matches(" (inlined)");
    place.contains('[') && place.ends_with(']')
        || place.rsplit_once(':').is_some_and(|(_, line)| is_number(line))
}

/// `|LINE  TEXT`, from `-F +srccode`.
fn is_source_code(line: &str) -> bool {
    line.strip_prefix('|').and_then(|rest| rest.split(' ').next()).is_some_and(is_number)
}
