//! A window that slides over an input, reporting progress as it goes.

use super::Input;
use crate::Error;
use crate::progress::Stage;

/// Small enough to stay in the processor's cache between the read and the parse.
const WINDOW_BYTES: usize = 256 << 10;

pub(crate) struct Reader<'a> {
    input: &'a Input<'a>,
    stage: Stage<'a>,
    window: Vec<u8>,
    /// The unread bytes of the window.
    start: usize,
    end: usize,
    /// Of the first unread byte in the input.
    position: u64,
}

impl<'a> Reader<'a> {
    pub fn new(input: &'a Input<'a>, position: u64, stage: Stage<'a>) -> Self {
        Self { input, stage, window: Vec::new(), start: 0, end: 0, position }
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    /// The next bytes: at least `count` of them, unless the input ends first.
    #[inline]
    pub fn peek(&mut self, count: usize) -> Result<&[u8], Error> {
        if self.end - self.start < count {
            self.refill(count)?;
        }
        Ok(&self.window[self.start..self.end])
    }

    /// Consumes `count` bytes, or as many as are left.
    #[inline]
    pub fn take(&mut self, count: usize) -> Result<&[u8], Error> {
        let count = self.peek(count)?.len().min(count);
        self.start += count;
        self.position += count as u64;
        Ok(&self.window[self.start - count..self.start])
    }

    /// Returns `false` if the input ends first.
    pub fn skip(&mut self, count: u64) -> bool {
        self.start += count.min((self.end - self.start) as u64) as usize;
        self.position = self.position.saturating_add(count);
        self.position <= self.input.size()
    }

    #[cold]
    fn refill(&mut self, count: usize) -> Result<(), Error> {
        self.stage.report(self.position, self.input.size())?;
        self.window.copy_within(self.start..self.end, 0);
        self.end -= self.start;
        self.start = 0;
        let left = self.input.size().saturating_sub(self.position);
        let size = (count.max(WINDOW_BYTES) as u64).min(left) as usize;
        self.window.resize(size.max(self.window.len()), 0);
        let from = self.position + self.end as u64;
        self.end += self.input.read_at(&mut self.window[self.end..], from)?;
        Ok(())
    }
}
