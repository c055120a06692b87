//! What the recorder asks of the library.

use std::fmt;

use crate::{Header, Word};

/// Changes with the layout of anything in this crate. A library of another version stays idle.
const VERSION: u64 = 2;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Config {
    /// Names the recorder's socket.
    pub socket: u64,
    /// Anybody can connect to an abstract socket, but only the command's descendants know this.
    pub secret: u64,
    /// Anybody can take the socket's name once the recorder is gone, so the library checks this.
    pub recorder_uid: u64,
    /// A power of two.
    pub ring_words: u64,
    /// CPU nanoseconds between samples; 0 for no timer.
    pub timer_period: u64,
    /// An allocation of `size` bytes is recorded with a chance of `size / heap_interval`. So 1
    /// records all, and 0 stands for none.
    pub heap_interval: u64,
}

impl Config {
    pub const VARIABLE: &str = "SMOLDER_PRELOAD";

    pub fn parse(text: &str) -> Option<Self> {
        let mut fields = text.split(':').map(|field| u64::from_str_radix(field, 16).ok());
        let mut next = || fields.next().flatten();
        next().filter(|&version| version == VERSION)?;
        Some(Self {
            socket: next()?,
            secret: next()?,
            recorder_uid: next()?,
            ring_words: next().filter(|words| words.is_power_of_two() && *words < 1 << 32)?,
            timer_period: next()?,
            heap_interval: next()?,
        })
    }

    /// The name in the abstract namespace.
    pub fn socket_name(&self) -> [u8; 24] {
        let mut name = *b"smolder-0000000000000000";
        for (place, digit) in name.iter_mut().rev().take(16).enumerate() {
            *digit = b"0123456789abcdef"[(self.socket >> (4 * place)) as usize % 16];
        }
        name
    }

    /// The message that comes with a process's memfd.
    pub fn greeting(&self) -> Word {
        self.secret.to_ne_bytes()
    }

    /// The size of that memfd: a [`Header`], then the ring's words.
    pub fn memory_bytes(&self) -> usize {
        size_of::<Header>() + self.ring_words as usize * size_of::<Word>()
    }
}

impl fmt::Display for Config {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{VERSION:x}")?;
        let link = [self.socket, self.secret, self.recorder_uid, self.ring_words];
        let work = [self.timer_period, self.heap_interval];
        link.iter().chain(&work).try_for_each(|field| write!(out, ":{field:x}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn survives_the_environment_and_refuses_other_versions() {
        let config = Config {
            socket: 0xabc,
            secret: u64::MAX,
            recorder_uid: 1000,
            ring_words: 1 << 19,
            timer_period: 1_000_000,
            heap_interval: 1,
        };
        let text = config.to_string();
        assert_eq!(Config::parse(&text), Some(config));
        assert_eq!(&config.socket_name(), b"smolder-0000000000000abc");
        assert_eq!(Config::parse(&format!("f{text}")), None);
        assert_eq!(Config::parse(&text[..text.len() - 2]), None);
        assert_eq!(Config::parse(&Config { ring_words: 3, ..config }.to_string()), None);
    }
}
