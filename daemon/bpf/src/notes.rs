//! Reads what the runtimes' parts of the walk tell the client once, such as a function's name.

use std::sync::mpsc::{Receiver, channel};

use libbpf_rs::{MapCore, RingBuffer, RingBufferBuilder};

pub struct Note {
    pub time: u64,
    pub pid: i32,
    pub runtime: u32,
    pub bytes: Vec<u8>,
}

pub struct Notes {
    ring: RingBuffer<'static>,
    arrivals: Receiver<Note>,
    waiting: Vec<Note>,
}

impl Notes {
    pub(crate) fn new(map: &dyn MapCore) -> libbpf_rs::Result<Self> {
        let (sender, arrivals) = channel();
        let mut builder = RingBufferBuilder::new();
        builder.add(map, move |bytes| {
            if let Some(note) = parse(bytes) {
                let _ = sender.send(note);
            }
            0
        })?;
        Ok(Self { ring: builder.build()?, arrivals, waiting: Vec::new() })
    }

    pub fn take_before(&mut self, horizon: u64) -> impl Iterator<Item = Note> {
        self.ring.consume_raw();
        self.waiting.extend(self.arrivals.try_iter());
        self.waiting.extract_if(.., move |note| note.time < horizon)
    }
}

fn parse(bytes: &[u8]) -> Option<Note> {
    let (time, bytes) = bytes.split_first_chunk()?;
    let (pid, bytes) = bytes.split_first_chunk()?;
    let (runtime, bytes) = bytes.split_first_chunk()?;
    Some(Note {
        time: u64::from_ne_bytes(*time),
        pid: i32::from_ne_bytes(*pid),
        runtime: u32::from_ne_bytes(*runtime),
        bytes: bytes.into(),
    })
}
