//! The kinds of warnings and advice, in files that state them and in files that do not.

use smolder_model::*;

const NO_NAMES: &str = "/srv/{mill} has no names, because it is gone.";
const ADVICE: [(AdviceKind, &str); 4] = [
    (AdviceKind::Explanation, "It has no names, because it is gone"),
    (AdviceKind::Command, "sudo apt install mill-dbgsym"),
    (AdviceKind::Symbolize, "smolder symbolize FILE --debuginfod"),
    (AdviceKind::BinaryElsewhere, "The binary is not here. Name it with: smolder symbolize FILE"),
];

fn recording(advice: &[(AdviceKind, &str)], warning: Warning) -> Snapshot {
    let mut builder = Builder::new();
    builder.set_sampler(Sampler::named("of a later release"));
    builder.add_library(Library::default());
    for &(kind, text) in advice {
        let advice = Some(builder.advice(kind, text));
        builder.add_library(Library { advice, ..Library::default() });
    }
    builder.warn(warning);
    builder.finish()
}

fn written(snapshot: &Snapshot) -> Vec<u8> {
    let mut bytes = Vec::new();
    smolder_store::write(snapshot, &mut bytes).unwrap();
    bytes
}

/// A file of one chunk as the first release sees it, which skips the records that it does not know.
fn without_types(file: &[u8]) -> Vec<u8> {
    let size = u32::from_le_bytes(file[12..16].try_into().unwrap()) as usize;
    let records = zstd::decode_all(&file[24..24 + size]).unwrap();
    let mut rest = &records[..];
    let mut kept = Vec::new();
    while let Ok((record, after)) = postcard::take_from_bytes::<(u32, &[u8])>(rest) {
        if record.0 < 30 {
            kept = postcard::to_extend(&record, kept).unwrap();
        }
        rest = after;
    }
    let compressed = zstd::bulk::compress(&kept, 1).unwrap();
    let sizes = [compressed.len() as u32, kept.len() as u32].map(u32::to_le_bytes).concat();
    let checksum = crc32fast::hash(&[&sizes[..], &compressed].concat()).to_le_bytes();
    [&file[..12], &sizes, &checksum, &compressed].concat()
}

fn no_names(template: &'static str) -> Warning {
    let warning = Warning::new(WarningKind::NoNames, template);
    warning.with("path", "/srv/{mill}").with("mill", "it is gone").about("/srv/{mill}")
}

#[test]
fn stated_kinds_hold_whatever_the_wording() {
    let advice = ADVICE.map(|(kind, _)| (kind, "Other words"));
    let snapshot = recording(&advice, no_names("Nothing names {path}: {mill}."));
    assert_eq!(snapshot.warning_texts(), ["Nothing names /srv/{mill}: it is gone."]);
    assert_eq!(snapshot.sampler.name(), "of a later release");
    assert_eq!(smolder_store::read(&written(&snapshot)).unwrap(), snapshot);
    let golden = include_bytes!("golden/warning-and-advice-types.smolder");
    assert_eq!(smolder_store::read(golden).unwrap(), snapshot);
}

#[test]
fn the_text_alone_is_enough_for_older_files() {
    let typed = recording(&ADVICE, no_names("{path} has no names, because {mill}."));
    let classified = Warning::verbatim(WarningKind::NoNames, NO_NAMES).about("/srv/{mill}");
    let read = smolder_store::read(&without_types(&written(&typed))).unwrap();
    assert_eq!(read, recording(&ADVICE, classified));
}
