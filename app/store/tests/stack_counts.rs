//! The record of how stacks were unwound.

use smolder_model::*;

fn recording() -> Snapshot {
    let mut builder = Builder::new();
    for code in 0..5u8 {
        let count = 1000 >> code;
        builder.add(StackCount { time: 100 * Nanos::from(code), source: code.into(), count });
    }
    builder.set_span(0, 1000);
    builder.finish()
}

#[test]
fn the_golden_file_of_stack_counts_opens_whole() {
    let mut bytes = Vec::new();
    smolder_store::write(&recording(), &mut bytes).unwrap();
    assert_eq!(smolder_store::read(&bytes).unwrap(), recording());
    let golden = smolder_store::read(include_bytes!("golden/stack-counts.smolder")).unwrap();
    assert_eq!(golden, recording());
    assert_eq!(golden.tables.stacks_from(StackSource::Copy), 500);
}
