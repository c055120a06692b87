//! A capture's header, and the walk over its frames.

use smolder_bytes::Cursor;
use smolder_bytes::Endian;
use smolder_model::{Builder, N_, Nanos, Warning, WarningKind};
use smolder_sysprof_capture::conventions::{HEADER_BYTES, MAGIC};
use smolder_sysprof_capture::{Frame, frame_length};

use crate::Error;
use crate::input::{Input, Reader};
use crate::progress::Stage;

pub(crate) fn is_capture(head: &[u8]) -> bool {
    head.starts_with(&MAGIC)
}

pub(super) struct Capture<'a> {
    input: &'a Input<'a>,
    pub endian: Endian,
    pub date: String,
    pub start: Nanos,
    /// 0 if the writer never finished, or wrote to a pipe.
    pub end: Nanos,
}

/// What a walk could not read.
#[derive(Default)]
pub(super) struct Damage {
    bad_frames: u64,
    /// Where the frames stop making sense.
    stopped_at: Option<u64>,
}

impl<'a> Capture<'a> {
    pub fn open(input: &'a Input<'a>) -> Result<Self, Error> {
        let header = input.section(0, HEADER_BYTES)?;

        let parse = || {
            let header = header.get(..HEADER_BYTES as usize)?;
            let endian = if header[5] & 1 == 1 { Endian::Little } else { Endian::Big };
            let mut cursor = Cursor::new(&header[8..], endian);
            let date = cursor.text_field(64)?.into_owned();
            let [start, end] = [cursor.i64()?, cursor.i64()?].map(smolder_model::clamp_time);
            Some(Self { input, endian, date, start, end })
        };
        parse().ok_or_else(|| Error::damaged("Sysprof", N_("it ends inside its header")))
    }

    /// Visits the frames in the file's order, which is not that of time.
    #[inline]
    pub fn walk(
        &self,
        stage: Stage,
        mut visit: impl FnMut(Frame) -> Result<(), Error>,
    ) -> Result<Damage, Error> {
        let mut reader = Reader::new(self.input, HEADER_BYTES, stage);
        let mut damage = Damage::default();
        while reader.position() < self.input.size() {
            let position = reader.position();
            let length = frame_length(reader.peek(2)?, self.endian);
            let bytes = reader.take(length.unwrap_or(0))?;
            if Some(bytes.len()) != length {
                damage.stopped_at = Some(position);
                break;
            }
            match Frame::parse(bytes, self.endian) {
                Some(frame) => visit(frame)?,
                None => damage.bad_frames += 1,
            }
        }
        Ok(damage)
    }
}

impl Damage {
    pub fn warn(&self, builder: &mut Builder) {
        if let Some(position) = self.stopped_at {
            builder.warn(
                Warning::new(
                    WarningKind::Damaged,
                    "The capture is truncated or damaged at byte {position}; \
                 what comes before that was read.",
                )
                .with("position", position),
            );
        }
        if self.bad_frames > 0 {
            builder.warn(
                Warning::new(
                    WarningKind::Damaged,
                    "Skipped damaged frames in the capture: {count}.",
                )
                .with("count", self.bad_frames),
            );
        }
    }
}
