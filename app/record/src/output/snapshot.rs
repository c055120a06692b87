//! Writes a snapshot to where it was asked for.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use smolder_model::{N_, Sentence};
use smolder_store::Access;

use super::destination::{memory_file, rewound};
use super::store::Content;
use crate::error::Error;
use crate::settings::Output;

pub(super) fn write(content: io::Result<Content>, output: &Output) -> Result<File, Error> {
    let content = content.map_err(Error::Snapshot)?;
    let file = match output {
        Output::Memory => to_memory(content).map_err(Error::Snapshot)?,
        Output::File { path, overwrite: false } if path.is_file() => {
            return Err(Error::Exists(path.clone()));
        }
        Output::File { path, .. } => smolder_store::replace(path, Access::Private, content)
            .map_err(|cause| Error::Output { path: path.clone(), cause })?,
        Output::Stdout => {
            return Err(Error::settings(Sentence::new(N_(
                "A snapshot cannot go to standard output.",
            ))));
        }
    };
    Ok(rewound(file))
}

fn to_memory(content: Content) -> io::Result<File> {
    let mut output = BufWriter::new(memory_file()?);
    content(&mut output)?;
    output.flush()?;
    Ok(output.into_inner()?)
}
