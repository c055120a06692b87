//! Gathers the runs of a repeated command into one file.
//!
//! Each run is a whole recording, so no source needs to know about runs, and none carries anything
//! over from one run to the next.

use std::fs::File;
use std::io;
use std::sync::atomic::AtomicBool;

use smolder_model::Builder;
use smolder_store::Writer;

use crate::output::Reserved;
use crate::{Error, Output};

pub struct RepeatedOutput {
    /// Until the first run is there, an earlier file stays as it is.
    reserved: Option<Reserved>,
    writer: Option<Writer<File>>,
    builder: Builder,
}

impl RepeatedOutput {
    /// Blocks while a named pipe has no reader, until `cancel` is set.
    pub fn new(output: &Output, cancel: &AtomicBool) -> Result<Self, Error> {
        let reserved = Some(Reserved::new(output, cancel)?);
        Ok(Self { reserved, writer: None, builder: Builder::new() })
    }

    /// Takes the [file of a recording](crate::Finished::file), and writes it before it returns.
    pub fn add(&mut self, run: File) -> Result<(), Error> {
        let run = smolder_store::read_file(run, |_| true).map_err(io::Error::other)?;
        self.builder.add_run(&run.snapshot);
        if let Some(reserved) = self.reserved.take() {
            self.writer = Some(Writer::new(reserved.claim()?.into_file()));
        }
        let Some(writer) = &mut self.writer else { return Err(Error::Ended) };
        writer.append(self.builder.seal()).and_then(|()| writer.flush()).map_err(Error::Write)
    }

    /// Marks the file as whole, and gives its size.
    pub fn finish(self) -> Result<u64, Error> {
        let Some(mut writer) = self.writer else { return Ok(0) };
        writer.end().and_then(|()| writer.flush()).map_err(Error::Write)?;
        Ok(writer.written())
    }
}
