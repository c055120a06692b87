//! The record of the files that system calls used.

use smolder_model::*;

fn recording() -> Snapshot {
    let mut builder = Builder::new();
    let name = builder.string("clerk");
    let process = builder.add_process(Process { pid: 7, name, ..Process::default() });
    let thread = builder.add_thread(Thread { process, tid: 7, name, ..Thread::default() });
    for (index, (path, call)) in (1..).zip([("/srv/store.db", "openat"), ("pipe:[9]", "splice")]) {
        let row = FileUse {
            time: index * 1000,
            duration: 900,
            thread,
            path: builder.string(path),
            call: builder.string(call),
            count: 10,
            opens: 5,
            not_found: 3,
            other_errors: 2,
            total: 700 + index,
            max: 400,
            bytes_read: 1 << 40,
            bytes_written: 12,
        };
        builder.add(row);
    }
    builder.set_span(0, 3000);
    builder.finish()
}

#[test]
fn the_golden_file_of_file_uses_opens_whole() {
    let mut bytes = Vec::new();
    smolder_store::write(&recording(), &mut bytes).unwrap();
    assert_eq!(smolder_store::read(&bytes).unwrap(), recording());
    let golden = include_bytes!("golden/file-uses.smolder");
    assert_eq!(smolder_store::read(golden).unwrap(), recording());
}
