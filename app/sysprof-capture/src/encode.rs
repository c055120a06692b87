//! Lays out frames, always little-endian.

use std::io::{self, Write};

use smolder_model::Nanos;

use crate::conventions::{HEADER_BYTES, MAGIC};
use crate::frame::code;

const MAX_FRAME_BYTES: usize = 65_528;
const CHUNK_BYTES: usize = 32 << 10;

pub struct Encoder<W> {
    pub output: W,
    /// How many counters are defined, which is the id of the last.
    pub counters: u32,
    frame: Vec<u8>,
}

impl<W: Write> Encoder<W> {
    pub fn new(output: W, date: &str, start: Nanos, end: Nanos) -> io::Result<Self> {
        const VERSION_AND_LITTLE_ENDIAN: [u8; 4] = [1, 1, 0, 0];
        let mut encoder =
            Self { output, counters: 0, frame: [MAGIC, VERSION_AND_LITTLE_ENDIAN].concat() };
        encoder.text_field(date, 64).put(start.to_le_bytes()).put(end.to_le_bytes());
        encoder.frame.resize(HEADER_BYTES as usize, 0);
        encoder.output.write_all(&encoder.frame)?;
        Ok(encoder)
    }

    pub fn begin(&mut self, code: u8, time: Nanos, pid: i32, cpu: i16) -> &mut Self {
        self.frame.clear();
        self.pad(2)
            .put(cpu.to_le_bytes())
            .put(pid.to_le_bytes())
            .put(time.to_le_bytes())
            .put([code])
            .pad(7)
    }

    pub fn put(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.frame.extend_from_slice(bytes.as_ref());
        self
    }

    pub fn pad(&mut self, count: usize) -> &mut Self {
        self.frame.resize(self.frame.len() + count, 0);
        self
    }

    /// Cuts the text to fit a field of `size` bytes with its NUL.
    pub fn text_field(&mut self, text: &str, size: usize) -> &mut Self {
        let text = &text[..text.floor_char_boundary(size - 1)];
        self.put(text).pad(size - text.len())
    }

    /// Text that ends the frame, cut to fit it.
    pub fn text(&mut self, text: &str) -> &mut Self {
        self.text_field(text, (text.len() + 1).min(MAX_FRAME_BYTES - self.frame.len()))
    }

    pub fn end(&mut self) -> io::Result<()> {
        self.frame.resize(self.frame.len().next_multiple_of(8), 0);
        let length = u16::try_from(self.frame.len()).map_err(io::Error::other)?;
        self.frame[..2].copy_from_slice(&length.to_le_bytes());
        self.output.write_all(&self.frame)
    }

    /// While old Sysprof looks for a file, it skips the frame after another file's chunk, so the
    /// chunks follow a timestamp and nothing comes between them.
    pub fn embed(&mut self, time: Nanos, path: &str, contents: &[u8]) -> io::Result<()> {
        self.begin(code::TIMESTAMP, time, -1, -1).end()?;
        let mut chunks = contents.chunks(CHUNK_BYTES);
        while let Some(chunk) = chunks.next() {
            self.begin(code::FILE_CHUNK, time, -1, -1).put([u8::from(chunks.len() == 0), 0]);
            self.put((chunk.len() as u16).to_le_bytes()).text_field(path, 256).put(chunk).end()?;
        }
        Ok(())
    }
}
