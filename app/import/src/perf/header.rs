//! What a recording says about itself: its events, its machine and its binaries' build ids.
//!
//! A file keeps these in sections around its data. A pipe sends them as records.

use std::ops::Range;

use linux_perf_data::{Feature, FeatureSet, UserRecordType};
use rustc_hash::FxHashMap;
use smolder_bytes::Endian;
use smolder_bytes::{self as bytes, Cursor};
use smolder_model::N_;
use smolder_symbols::build_id_to_hex;

use super::FORMAT;
use super::attribute::Attribute;
use super::wire::constants::PERF_RECORD_MISC_BUILD_ID_SIZE;
use crate::Error;
use crate::input::Input;

const PIPE_HEADER_BYTES: u64 = 16;
const FILE_HEADER_BYTES: u64 = 104;
const SECTION_BYTES: u64 = 16;
const MAX_EVENTS: usize = 1 << 16;
/// An event has one for each CPU or thread.
const MAX_IDS: usize = 1 << 22;
const EVENT_UPDATE_NAME: u64 = 2;

/// The features that are plain text, with the section and label to show them under.
const DETAILS: [(Feature, &str, &str); 5] = [
    (Feature::HOSTNAME, "Machine", "Host"),
    (Feature::OSRELEASE, "Machine", "Kernel"),
    (Feature::ARCH, "Machine", "Architecture"),
    (Feature::CPUDESC, "Machine", "Processor"),
    (Feature::VERSION, "Recording", "perf version"),
];

pub(crate) fn is_perf_data(head: &[u8]) -> bool {
    [b"PERFILE2", b"2ELIFREP", b"PERFFILE"].iter().any(|magic| head.starts_with(*magic))
}

pub(super) struct Header {
    pub endian: Endian,
    pub attributes: Vec<Attribute>,
    /// Indices into `attributes`.
    pub by_id: FxHashMap<u64, usize>,
    /// Hexadecimal, by path.
    pub build_ids: FxHashMap<String, String>,
    /// Section, label and value.
    pub details: Vec<(&'static str, &'static str, String)>,
    /// Where the records are. Its end is `u64::MAX` where the header does not give one.
    pub data: Range<u64>,
    /// The file lacks its closing sections.
    pub is_unfinished: bool,
}

fn section(cursor: &mut Cursor) -> Option<Range<u64>> {
    let offset = cursor.u64()?;
    let size = cursor.u64()?;
    Some(offset..offset.saturating_add(size))
}

fn string(cursor: &mut Cursor) -> Option<String> {
    let size = cursor.u32()?;
    Some(cursor.text_field(size as usize)?.into_owned())
}

impl Header {
    pub fn read(input: &Input) -> Result<Self, Error> {
        let bytes = input.section(0, FILE_HEADER_BYTES)?;
        let is_big = bytes.starts_with(b"2");
        let endian = if is_big { Endian::Big } else { Endian::Little };
        let data = PIPE_HEADER_BYTES..u64::MAX;
        let mut header = Self {
            endian,
            attributes: Default::default(),
            by_id: Default::default(),
            build_ids: Default::default(),
            details: Default::default(),
            data,
            is_unfinished: false,
        };
        let mut cursor = Cursor::new(&bytes[8..], endian);
        if cursor.u64() != Some(PIPE_HEADER_BYTES) {
            header.read_sections(input, cursor)?;
        }
        Ok(header)
    }

    fn read_sections(&mut self, input: &Input, mut cursor: Cursor) -> Result<(), Error> {
        let entry_size = cursor.u64().filter(|&size| size > SECTION_BYTES);
        let (Some(entry_size), [Some(attributes), Some(data), Some(event_types)]) =
            (entry_size, [(); 3].map(|()| section(&mut cursor)))
        else {
            return Err(Error::damaged(FORMAT, N_("its header is incomplete")));
        };
        let read = |range: Range<u64>| input.section(range.start, range.end - range.start);
        let mut id_bytes = 0;
        for entry in read(attributes)?.chunks_exact(entry_size as usize) {
            let (attribute, ids) = entry.split_at(entry.len() - SECTION_BYTES as usize);
            let ids = read(section(&mut Cursor::new(ids, self.endian)).unwrap_or_default())?;
            id_bytes += ids.len() as u64;
            if id_bytes > input.size() {
                return Err(Error::damaged(FORMAT, N_("its events overlap")));
            }
            self.add_attribute(attribute, Some(&ids))?;
        }
        read(event_types)?.chunks(8 + 64).for_each(|entry| _ = self.add_event_type(entry));

        // perf fills in the size only as it finishes.
        self.is_unfinished = data.is_empty() || data.end > input.size();
        self.data = data.start..if data.is_empty() { u64::MAX } else { data.end };
        let features = feature_set(cursor).filter(|_| !self.is_unfinished);
        let features = features.unwrap_or(FeatureSet([0; 4]));
        let table = input.section(data.end, features.len() as u64 * SECTION_BYTES)?;
        let mut table = Cursor::new(&table, self.endian);
        for feature in features.iter() {
            match section(&mut table).filter(|range| range.end <= input.size()) {
                // The others can be large, and say nothing about samples.
                Some(range) if (2..=Feature::EVENT_DESC.0).contains(&feature.0) => {
                    self.add_feature(feature, &read(range)?);
                }
                Some(_) => {}
                None => self.is_unfinished = true,
            }
        }
        if features.has_feature(Feature::DIR_FORMAT) {
            return Err(Error::Unsupported(N_(
                "perf record --threads spreads a recording over several files; \
                 open it with: perf script | smolder report -",
            )));
        }
        Ok(())
    }

    /// Takes what one of perf's own records says about the recording.
    pub fn add_record(
        &mut self,
        kind: UserRecordType,
        misc: u16,
        body: &[u8],
    ) -> Result<(), Error> {
        let mut cursor = Cursor::new(body, self.endian);
        match kind {
            UserRecordType::PERF_HEADER_ATTR => return self.add_attribute(body, None),
            UserRecordType::PERF_HEADER_EVENT_TYPE => self.add_event_type(body),
            UserRecordType::PERF_HEADER_BUILD_ID => self.add_build_id(misc, body),
            UserRecordType::PERF_HEADER_FEATURE => {
                cursor.u64().and_then(|id| self.add_feature(Feature(id as u32), cursor.rest))
            }
            UserRecordType::PERF_EVENT_UPDATE if cursor.u64() == Some(EVENT_UPDATE_NAME) => {
                let index = cursor.u64().and_then(|id| self.by_id.get(&id).copied());
                index.and_then(|index| self.rename(index, &cursor.text()))
            }
            _ => None,
        };
        Ok(())
    }

    /// Without `ids`, they follow the attribute.
    fn add_attribute(&mut self, bytes: &[u8], ids: Option<&[u8]>) -> Result<(), Error> {
        let parsed = Attribute::parse(bytes, self.endian);
        let (attribute, size) =
            parsed.ok_or_else(|| Error::damaged(FORMAT, N_("an event is cut short")))?;
        let ids = ids.or(bytes.get(size..)).unwrap_or_default();
        if self.attributes.len() >= MAX_EVENTS || ids.len() / 8 > MAX_IDS - self.by_id.len() {
            return Err(Error::damaged(FORMAT, N_("it has an impossible number of events")));
        }
        let mut ids = Cursor::new(ids, self.endian);
        let index = self.attributes.len();
        self.by_id.extend(std::iter::from_fn(|| Some((ids.u64()?, index))));
        self.attributes.push(attribute);
        Ok(())
    }

    fn rename(&mut self, index: usize, name: &str) -> Option<()> {
        let attribute = self.attributes.get_mut(index).filter(|_| !name.is_empty())?;
        name.clone_into(&mut attribute.name);
        Some(())
    }

    /// How perf named tracepoints before it described its events.
    fn add_event_type(&mut self, entry: &[u8]) -> Option<()> {
        let mut cursor = Cursor::new(entry, self.endian);
        let config = cursor.u64()?;
        let is_meant = |row: &Attribute| row.config == config && row.name.starts_with("event-");
        self.rename(self.attributes.iter().position(is_meant)?, &cursor.text())
    }

    fn add_feature(&mut self, feature: Feature, bytes: &[u8]) -> Option<()> {
        let mut cursor = Cursor::new(bytes, self.endian);
        match feature {
            Feature::BUILD_ID => loop {
                let misc = cursor.skip(4)?.u16()?;
                let size = cursor.u16()?;
                self.add_build_id(misc, cursor.take(usize::from(size).checked_sub(8)?)?);
            },
            Feature::EVENT_DESC => {
                let count = cursor.u32()?;
                let attribute_size = cursor.u32()?;
                for index in 0..count as usize {
                    let ids = cursor.skip(attribute_size as usize)?.u32()?;
                    self.rename(index, &string(&mut cursor)?);
                    cursor.skip(ids as usize * 8)?;
                }
            }
            Feature::CMDLINE => {
                let words = (0..cursor.u32()?).map(|_| string(&mut cursor));
                let command = words.collect::<Option<Vec<_>>>()?.join(" ");
                self.add_detail("Recording", "Command", command);
            }
            _ => {
                let &(_, section, label) = DETAILS.iter().find(|row| row.0 == feature)?;
                self.add_detail(section, label, string(&mut cursor)?);
            }
        }
        Some(())
    }

    fn add_detail(&mut self, section: &'static str, label: &'static str, value: String) {
        if self.detail(label).is_none() && !value.is_empty() {
            self.details.push((section, label, value));
        }
    }

    pub fn detail(&self, label: &str) -> Option<&str> {
        self.details.iter().find(|row| row.1 == label).map(|row| &*row.2)
    }

    fn add_build_id(&mut self, misc: u16, body: &[u8]) -> Option<()> {
        let (field, path) = body.get(4..)?.split_at_checked(24)?;
        let size = if misc & PERF_RECORD_MISC_BUILD_ID_SIZE == 0 { 20 } else { field[20].min(20) };
        let build_id = Some(&field[..size.into()]).filter(|id| id.iter().any(|&byte| byte != 0))?;
        self.build_ids.insert(bytes::text(path).into_owned(), build_id_to_hex(build_id));
        Some(())
    }
}

/// The bitmap is made of the writer's native words, whose size shows only in where the bits are.
fn feature_set(mut cursor: Cursor) -> Option<FeatureSet> {
    let words = [cursor.u64()?, cursor.u64()?, cursor.u64()?, cursor.u64()?];
    let has_32_bit_words = cursor.endian == Endian::Big && words[0] as u32 == 0;
    Some(FeatureSet(if has_32_bit_words { words.map(|word| word.rotate_left(32)) } else { words }))
}
