//! Recognises an input by its content and hands it to its reader.

use std::borrow::Cow;
use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use smolder_model::{Builder, N_, Sentence, Snapshot, Warning, WarningKind};

use crate::code::Code;
use crate::input::{Compression, Input, decoded, has_mark, spool};
use crate::json::{speedscope, v8};
use crate::limits::Budget;
use crate::progress::Stage;
use crate::{Error, Progress, advice, bpftrace, folded, gmon, perf, perf_script, pprof, syscap};

/// How much of an input decides its format.
const HEAD_BYTES: u64 = 64 << 10;
/// How much tells a `.smolder` file from the others.
const MAGIC_BYTES: u64 = 8;
/// Compression and text encoding. pprof files are gzipped already, and get compressed again.
const MAX_LAYERS: usize = 4;

/// A `.smolder` file is compressed already, so compressing it again gains little.
const MAX_OWN_COMPRESSION: u64 = 20;

#[derive(Clone, Debug, Default)]
pub struct OpenOptions {
    /// The profiled program. `gmon.out` needs it; other formats use it where its build id matches.
    pub binary: Option<PathBuf>,
    /// Further places to look for binaries and debug files, by build id.
    pub debug_directories: Vec<PathBuf>,
}

/// Opens a recording of any format. The path `-` stands for standard input.
pub fn open(
    path: impl AsRef<Path>,
    options: &OpenOptions,
    progress: &Progress,
) -> Result<Snapshot, Error> {
    match path.as_ref() {
        path if path == Path::new("-") => {
            open_file(io::stdin().as_fd().try_clone_to_owned()?.into(), options, progress)
        }
        path => open_file(File::open(recording_file(path))?, options, progress),
    }
}

/// The file that is read for a path, which can be the directory that `perf record --kcore` makes.
pub fn recording_file(path: &Path) -> PathBuf {
    let inside = path.join("data");
    if inside.is_file() { inside } else { path.into() }
}

/// Reads a regular file or memfd from its start, without moving its offset, or a pipe to its end.
pub fn open_file(
    file: File,
    options: &OpenOptions,
    progress: &Progress,
) -> Result<Snapshot, Error> {
    let metadata = file.metadata()?;
    if metadata.is_file() && metadata.len() > 0 {
        return open_input(Input::File { file, size: metadata.len() }, options, progress.whole());
    }
    open_stream(file, options, progress)
}

/// Reads a `.smolder` recording as it comes. Any other format is first copied to its end.
pub fn open_stream(
    mut stream: impl Read + Send,
    options: &OpenOptions,
    progress: &Progress,
) -> Result<Snapshot, Error> {
    let stage = progress.whole();
    let mut head = Vec::new();
    stream.by_ref().take(MAGIC_BYTES).read_to_end(&mut head)?;
    let stream = head.as_slice().chain(stream);
    if !smolder_store::is_smolder(&head) {
        return match spool_recording(stream, |_| stage.report(0, 1))? {
            (_, Some(failure)) => Err(failure.into()),
            (input, None) => open_input(input, options, stage),
        };
    }
    let mut budget = Budget { file_bytes: 0 };
    let outcome = smolder_store::read_stream(stream, |done| {
        budget.file_bytes = done;
        !progress.is_cancelled()
    });
    stage.report(1, 1)?;
    let snapshot = outcome?.snapshot;
    budget.check_profile(&snapshot, true)?;
    Ok(advice::refresh(snapshot))
}

pub fn open_bytes(
    bytes: &[u8],
    options: &OpenOptions,
    progress: &Progress,
) -> Result<Snapshot, Error> {
    open_input(Input::Memory(Cow::Borrowed(bytes)), options, progress.whole())
}

#[derive(Clone, Copy)]
enum Content {
    Compressed(Compression),
    MarkedText,
    Format(Format),
}

#[derive(Clone, Copy)]
enum Format {
    Smolder,
    Syscap,
    Perf,
    Gmon,
    Pprof,
    LegacyPprof,
    Speedscope,
    CpuProfile,
    Bpftrace,
    PerfScript,
    Folded,
}

fn recognise(head: &[u8]) -> Result<Content, Error> {
    let head = &head[..head.len().min(HEAD_BYTES as usize)];
    if let Some(compression) = Compression::detect(head) {
        return Ok(Content::Compressed(compression));
    }
    let format = match head {
        [] => return Err(Error::Empty),
        _ if smolder_store::is_smolder(head) => Format::Smolder,
        _ if syscap::is_capture(head) => Format::Syscap,
        _ if perf::is_perf_data(head) => Format::Perf,
        _ if gmon::is_gmon(head) => Format::Gmon,
        _ if pprof::legacy::is_legacy(head) => Format::LegacyPprof,
        _ if has_mark(head) => return Ok(Content::MarkedText),
        _ if v8::is_cpu_profile(head) => Format::CpuProfile,
        _ if speedscope::is_speedscope(head) => Format::Speedscope,
        _ if pprof::is_pprof(head) => Format::Pprof,
        _ if bpftrace::is_bpftrace(head) => Format::Bpftrace,
        _ if perf_script::is_perf_script(head) => Format::PerfScript,
        _ if folded::is_folded(head, head.len() as u64 == HEAD_BYTES) => Format::Folded,
        _ => return Err(Error::UnknownFormat),
    };
    Ok(Content::Format(format))
}

fn open_input(
    mut input: Input,
    options: &OpenOptions,
    mut stage: Stage,
) -> Result<Snapshot, Error> {
    let written = input.written();
    let budget = Budget { file_bytes: input.size() };
    let mut warnings = Vec::new();
    for _ in 0..=MAX_LAYERS {
        let content = recognise(&input.section(0, HEAD_BYTES)?)?;
        let unpacking = stage.part(0.0..0.5);
        input = match content {
            Content::Compressed(method) => {
                decompress(&input, method, budget, unpacking, &mut warnings)?
            }
            Content::MarkedText => {
                let text = decoded(input.stream());
                match spool_recording(text, |size| unpacking.report(size, input.size()))? {
                    (_, Some(failure)) => return Err(failure.into()),
                    (text, None) => text,
                }
            }
            Content::Format(format) => {
                let mut profile =
                    read(format, &input, options, Code::new(options, written), budget, stage)?;
                budget.check_profile(&profile, matches!(format, Format::Smolder))?;
                profile.warnings_mut().splice(0..0, warnings);
                stage.report(1, 1)?;
                return Ok(profile);
            }
        };
        stage = stage.part(0.5..1.0);
    }
    Err(Error::UnknownFormat)
}

fn read(
    format: Format,
    input: &Input,
    options: &OpenOptions,
    mut code: Code,
    budget: Budget,
    stage: Stage,
) -> Result<Snapshot, Error> {
    let mut builder = Builder::new();
    match format {
        Format::Smolder => {
            // Its reader's own limits follow the size that it sees.
            if input.size() / MAX_OWN_COMPRESSION > budget.file_bytes {
                return Err(Error::DescribesTooMuch { what: N_("its tables") });
            }
            let go_on = |done| stage.report(done, input.size()).is_ok();
            let outcome = match input {
                Input::File { file, .. } => smolder_store::read_file(file.try_clone()?, go_on),
                Input::Memory(bytes) => smolder_store::read_stream(&bytes[..], go_on),
            };
            stage.report(1, 1)?;
            return Ok(advice::refresh(outcome?.snapshot));
        }
        Format::Syscap => syscap::read(input, &mut code, budget, stage, &mut builder)?,
        Format::Perf => perf::read(input, &mut code, budget, stage, &mut builder)?,
        Format::Gmon => gmon::read(&input.whole()?, options, budget, &mut builder)?,
        Format::Pprof => pprof::read(&input.whole()?, &mut code, budget, stage, &mut builder)?,
        Format::LegacyPprof => pprof::legacy::read(&input.whole()?, &mut code, &mut builder)?,
        Format::Speedscope => speedscope::read(&input.whole()?, budget, stage, &mut builder)?,
        Format::CpuProfile => v8::read(&input.whole()?, budget, stage, &mut builder)?,
        Format::Bpftrace => bpftrace::read(input, budget, stage, &mut builder)?,
        Format::PerfScript => perf_script::read(input, budget, stage, &mut builder)?,
        Format::Folded => folded::read(input, budget, stage, &mut builder)?,
    }
    code.finish(&mut builder);
    Ok(builder.finish())
}

fn decompress(
    input: &Input,
    method: Compression,
    budget: Budget,
    stage: Stage,
    warnings: &mut Vec<Warning>,
) -> Result<Input<'static>, Error> {
    let consumed = Cell::new(0);
    let (unpacked, failure) =
        spool_recording(method.decoder(input.stream(), &consumed)?, |size| {
            // What has been consumed so far gives the quicker refusal.
            Budget { file_bytes: consumed.get().min(budget.file_bytes) }.check_unpacked(size)?;
            stage.report(consumed.get(), input.size())
        })?;
    match failure {
        Some(failure) if unpacked.size() == 0 => {
            return Err(Error::Damaged {
                format: method.name(),
                cause: Box::new(Sentence::verbatim(failure)),
            });
        }
        Some(failure) => warnings.push(
            Warning::new(
                WarningKind::Damaged,
                "The {method} data is truncated or damaged ({failure}); \
             only the first {count} bytes were read.",
            )
            .with("method", method.name())
            .with("failure", failure)
            .with("count", unpacked.size()),
        ),
        None => {}
    }
    Ok(unpacked)
}

/// Gives up on a long stream as soon as its start shows that it is no recording.
fn spool_recording(
    source: impl Read,
    mut watch: impl FnMut(u64) -> Result<(), Error>,
) -> Result<(Input<'static>, Option<io::Error>), Error> {
    spool(source, |piece, size| {
        if size >= HEAD_BYTES && size == piece.len() as u64 {
            recognise(piece)?;
        }
        watch(size)
    })
}
