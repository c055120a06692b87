//! One frame of a sample: `ADDRESS SYMBOL+OFFSET (FILE)`.

use super::words::{ADDRESS_WIDTH, hex, is_number, words};

pub(super) const INLINED: &str = "inlined";

/// The symbol and the file are empty where unknown.
#[derive(Debug, PartialEq)]
pub(super) struct FrameText<'a> {
    pub address: u64,
    pub symbol: &'a str,
    pub file: &'a str,
}

/// An indented line of a folded file, such as `  add 12`, has a frame's shape too.
pub(super) fn is_certain_frame(text: &str) -> bool {
    let ends_in_number = |symbol: &str| symbol.rsplit(' ').next().is_some_and(is_number);
    FrameText::parse(without_later_fields(text))
        .is_some_and(|it| it.address >= 0x1000 && !ends_in_number(it.symbol))
}

/// Whether a word starts the registers, the branches or the instruction.
pub(super) fn is_later_field(word: &str) -> bool {
    ["ilen:", "insn:", "IPC:"].contains(&word)
        || word.starts_with("ABI:")
        || (word.contains("/-/") && !word.starts_with('('))
}

/// Without call chains, the frame's line goes on with the fields that follow it: registers,
/// branches, the instruction, a physical address and page sizes.
pub(super) fn without_later_fields(text: &str) -> &str {
    let is_page_size = |word: &str| {
        word == "N/A" || word.strip_suffix(['B', 'K', 'M', 'G']).is_some_and(is_number)
    };
    let later = words(text, 0).skip(1).find(|word| {
        is_later_field(word.text)
            || (word.width == ADDRESS_WIDTH - 1 && word.is_padded() && hex(word.text).is_some())
            || is_page_size(word.text)
    });
    // After a file's closing parenthesis, such a word was part of a name.
    match later {
        Some(word) if !text.ends_with(')') => text[..word.start].trim_end(),
        _ => text,
    }
}

impl<'a> FrameText<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (address, rest) = text.split_once([' ', '\t']).unwrap_or((text, ""));
        let rest = rest.trim();
        // C++ names hold parentheses too, but none that open with a path after a space.
        let opening = [" (/", " ([", " (inlined)", " (unknown)"].map(|start| rest.rfind(start));
        let opening = opening.into_iter().flatten().max().filter(|_| rest.ends_with(')'));
        let (symbol, file) = match opening {
            Some(at) => (&rest[..at], &rest[at + 2..rest.len() - 1]),
            None if rest.starts_with("(/") || rest.starts_with("([") => {
                ("", rest[1..].trim_end_matches(')'))
            }
            None => (rest, ""),
        };
        let known = |text: &'a str| {
            let bare = text.rsplit_once("+0x").filter(|(_, offset)| hex(offset).is_some());
            match bare.map_or(text, |(bare, _)| bare).trim() {
                "[unknown]" | "unknown" => "",
                text => text,
            }
        };
        Some(Self { address: hex(address)?, symbol: known(symbol), file: known(file) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_keep_their_parentheses() {
        for (text, symbol, file) in [
            (
                "1a2b run(int (*)(char)) const+0x1f (/a b/lib.so)",
                "run(int (*)(char)) const",
                "/a b/lib.so",
            ),
            ("1a2b f (/tmp/x (deleted))", "f", "/tmp/x (deleted)"),
            ("1a2b [unknown] ([unknown])", "", ""),
            ("1a2b (/lib.so+0x1a2b)", "", "/lib.so"),
            ("1a2b apply<void (int)>", "apply<void (int)>", ""),
        ] {
            assert_eq!(FrameText::parse(text), Some(FrameText { address: 0x1a2b, symbol, file }));
        }
    }
}
