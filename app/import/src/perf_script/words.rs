//! The words of a line, each with the width to which perf padded it.

/// Of an address, with the space before it.
pub(super) const ADDRESS_WIDTH: usize = 17;

#[derive(Clone, Copy)]
pub(super) struct Word<'a> {
    pub text: &'a str,
    pub start: usize,
    /// With the spaces before it.
    pub width: usize,
}

impl Word<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub fn is_address(&self) -> bool {
        self.width >= ADDRESS_WIDTH && hex(self.text).is_some()
    }

    /// Whether more than one space comes before it.
    pub fn is_padded(&self) -> bool {
        self.width > self.text.len() + 1
    }
}

/// The words from the byte `from` on.
pub(super) fn words(line: &str, from: usize) -> impl Iterator<Item = Word<'_>> + Clone {
    line[from..].split_ascii_whitespace().scan(from, move |end, text| {
        let start = text.as_ptr().addr() - line.as_ptr().addr();
        let word = Word { text, start, width: start + text.len() - *end };
        *end = word.end();
        Some(word)
    })
}

pub(super) fn hex(word: &str) -> Option<u64> {
    u64::from_str_radix(word.strip_prefix("0x").unwrap_or(word), 16).ok()
}

pub(super) fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
}
