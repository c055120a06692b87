//! The rule at each offset in a binary's file. A table is a [`header`] followed by a [`body`].
//!
//! A row says from where a rule holds: its low bits are the offset within a block of 1 KiB, and
//! the others the rule's number. An index gives the first row of each block.

use std::collections::HashMap;

/// Of the layouts of a table and of a rule. A client sends no table to a collector of another.
pub const FORMAT: u32 = 1;
/// How many bytes of tables one recording may have in the kernel.
pub const QUOTA: usize = 64 << 20;
/// And for how many files.
pub const MAX_FILES: usize = 4096;
/// The key of the vDSO, which is no file.
pub const VDSO_KEY: u64 = 1;
pub const MAX_PARAMETERS: usize = 128;

const BLOCK_SIZE: u32 = 1024;
const HEADER_WORDS: usize = 4 + 2 * MAX_PARAMETERS;
/// The first block, the number of blocks, and where the rows and the rules start.
const COUNTS_WORDS: usize = 4;

/// Says that a binary is the runtime of another language.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RuntimeMark {
    /// Not 0.
    pub runtime: u32,
    /// For that runtime's part of the walk. At most [`MAX_PARAMETERS`].
    pub parameters: Vec<u64>,
}

/// `address_less_offset` turns a file offset in the binary's code into its ELF address.
pub fn header(mark: &RuntimeMark, address_less_offset: u64) -> Vec<u32> {
    let mut words = vec![mark.runtime, 0];
    words.extend(halves(address_less_offset));
    words.extend(mark.parameters.iter().copied().flat_map(halves));
    words.resize(HEADER_WORDS, 0);
    words
}

/// `rows` are file offsets in strictly rising order, each with the rule that holds from there to
/// the next. `outside` holds before the first.
pub fn body(rows: &[(u32, u64)], outside: u64) -> Vec<u32> {
    let first_block = rows.first().map_or(0, |row| row.0 / BLOCK_SIZE);
    let end_block = rows.last().map_or(0, |row| row.0 / BLOCK_SIZE + 1);
    let mut words = vec![first_block, end_block - first_block, 0, 0];
    // Row 0 is for `outside`.
    let mut row = 0;
    for block in first_block..=end_block {
        row += rows[row..].iter().take_while(|row| row.0 / BLOCK_SIZE < block).count();
        words.push(1 + row as u32);
    }

    words[COUNTS_WORDS - 2] = (HEADER_WORDS + words.len()) as u32;
    let mut rules = vec![outside];
    let mut numbers = HashMap::from([(outside, 0)]);
    words.push(0);
    for &(offset, rule) in rows {
        let number = *numbers.entry(rule).or_insert_with(|| {
            rules.push(rule);
            rules.len() as u32 - 1
        });
        // Past four million different rules, which only a made-up binary has.
        words.push(number.checked_mul(BLOCK_SIZE).unwrap_or(0) | (offset % BLOCK_SIZE));
    }

    words[COUNTS_WORDS - 1] = (HEADER_WORDS + words.len()) as u32;
    words.extend(rules.into_iter().flat_map(halves));
    words
}

fn halves(word: u64) -> [u32; 2] {
    [word as u32, (word >> 32) as u32]
}
