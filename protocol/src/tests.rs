use std::io::Read;
use std::time::Duration;

use super::*;

fn connect() -> (Sender, Receiver) {
    let (ours, theirs) = socket_pair().unwrap();
    let mut sender = Sender::new(ours);
    let event = EventInfo { name: "cycles".into(), kind: EventKind::Cpu, period: 7 };
    let header = Header { version: VERSION, events: vec![event], ..Header::default() };
    sender.push(&header);
    sender.flush().unwrap();
    let (receiver, received) = Receiver::open(theirs).unwrap();
    assert_eq!(received, header);
    (sender, receiver)
}

/// A record of kind `K` from some other release.
struct Raw<const K: u16>(Vec<u8>);

impl<const K: u16> Encode for Raw<K> {
    const KIND: u16 = K;

    fn encode(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.0);
    }
}

#[test]
fn samples_survive_a_full_socket_in_order() {
    let (mut sender, mut receiver) = connect();
    let stack = vec![0xab; 65_001];
    let sample = |time: u64| Sample {
        time,
        register_mask: 0b1010,
        registers: &[11, 33],
        user_chain: &[1, 2, 3],
        stack: &stack[time as usize..],
        ..Sample::default()
    };
    (0..300).for_each(|time| sender.push(&sample(time)));
    sender.flush().unwrap();
    assert!(sender.backlog() > 0);
    let writer = std::thread::spawn(move || sender.finish(Duration::from_secs(60)).unwrap());
    let mut count = 0;
    while let Some(batch) = receiver.receive().unwrap() {
        for record in batch {
            let Record::Sample(found) = record.unwrap() else { panic!("not a sample") };
            assert_eq!(found, sample(count));
            assert_eq!([1, 2, 3, 99].map(|n| found.register(n)), [Some(11), None, Some(33), None]);
            count += 1;
        }
    }
    writer.join().unwrap();
    assert_eq!(count, 300);
}

#[test]
fn each_file_gets_its_own_descriptor() {
    let (mut sender, mut receiver) = connect();
    for id in 0..40 {
        let (reader, writer) = std::io::pipe().unwrap();
        rustix::io::write(writer, &[id as u8]).unwrap();
        sender.push_file(&File { id, ..File::default() }, reader.into());
    }
    sender.finish(Duration::ZERO).unwrap();
    drop(sender);
    let mut contents = Vec::new();
    while let Some(batch) = receiver.receive().unwrap() {
        for record in batch {
            let Record::File(file, Some(fd)) = record.unwrap() else { panic!("not a file") };
            std::fs::File::from(fd).read_to_end(&mut contents).unwrap();
            assert_eq!(contents.last(), Some(&(file.id as u8)));
        }
    }
    assert_eq!(contents.len(), 40);
}

#[test]
fn later_kinds_fields_and_values_are_skipped_and_short_records_refused() {
    let (mut sender, mut receiver) = connect();
    sender.push(&Raw::<999>(vec![1; 21]));
    sender.push(&Raw::<{ End::KIND }>([&5u64.to_ne_bytes()[..], &[200; 30]].concat()));
    sender.push(&Raw::<{ Sample::KIND }>(vec![0xff; 64]));
    sender.flush().unwrap();
    let records: Vec<_> = receiver.receive().unwrap().unwrap().collect();
    assert!(matches!(
        records[..],
        [Ok(Record::End(End { time: 5, reason: EndReason::Other })), Err(StreamError::Damaged)]
    ));
}

#[test]
fn the_shorter_records_of_the_first_release_have_no_walks() {
    let (mut sender, mut receiver) = connect();
    // Every length of stack, so that the padding takes every size.
    for length in 0..8u8 {
        let fields = [&[0; 64][..], &u32::from(length).to_ne_bytes(), &vec![0xff; length.into()]];
        sender.push(&Raw::<{ Sample::KIND }>(fields.concat()));
    }
    sender.push(&Raw::<{ File::KIND }>(vec![0; 21]));
    sender.flush().unwrap();
    let records: Vec<_> = receiver.receive().unwrap().unwrap().map(Result::unwrap).collect();
    assert_eq!(records.len(), 9);
    for (index, record) in records.into_iter().enumerate() {
        match record {
            Record::Sample(it) => assert_eq!((it.stack.len(), it.walk), (index, Walk::default())),
            Record::File(file, _) => assert_eq!(file.walk_key, None),
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn the_end_arrives_although_a_control_went_unread() {
    let (mut sender, mut receiver) = connect();
    receiver.controller().send(Control::Flush(9)).unwrap();
    assert!(matches!(Control::receive(&sender), Ok(Some((Control::Flush(9), None)))));
    assert!(Control::receive(&sender).unwrap().is_none());
    receiver.controller().send(Control::Stop).unwrap();
    sender.push(&End::default());
    sender.flush().unwrap();
    drop(sender);
    assert!(matches!(receiver.receive().unwrap().unwrap().next(), Some(Ok(Record::End(_)))));
    assert!(receiver.receive().unwrap().is_none());
}

#[test]
fn a_failure_takes_the_place_of_the_header() {
    let (ours, theirs) = socket_pair().unwrap();
    let failure = Failure::new(FailureKind::NoTarget, "No.");
    let mut sender = Sender::new(ours);
    sender.push(&failure);
    sender.flush().unwrap();
    assert!(matches!(Receiver::open(theirs), Err(StreamError::Failed(found)) if found == failure));
}

#[test]
fn options_travel_and_are_checked() {
    let travel = |options: &Options| Options::from_bytes(&options.to_bytes().unwrap());
    let options = Options {
        target: Target::Cgroup(1 << 40),
        more_pids: Vec::new(),
        rate: 99,
        unwind: Unwind::Dwarf,
        events: vec!["page-faults".into(), "sched:sched_switch".into()],
        kernel_only: true,
        off_cpu: true,
        scheduler: true,
        syscalls: true,
        system_bus: BusCapture::Bodies,
        energy: true,
        paused: true,
        probes: true,
    };
    assert_eq!(travel(&options).unwrap(), options);
    let several = Options { target: Target::Process(1), more_pids: vec![2], ..Options::default() };
    assert_eq!(travel(&several).unwrap().pids(), [1, 2]);
    assert!(Options::default().to_dict().is_empty());
    for bad in [
        Options { rate: 0, ..Options::default() },
        Options { target: Target::Process(-1), ..Options::default() },
        Options { more_pids: vec![0], ..several.clone() },
        Options { more_pids: vec![2], ..Options::default() },
        Options { events: vec!["../x:y".into()], ..Options::default() },
        Options { events: vec!["a:b:c".into()], ..Options::default() },
        Options { events: vec!["cycles".into(); 2], ..Options::default() },
    ] {
        assert_eq!(travel(&bad).unwrap_err().kind, FailureKind::InvalidOptions, "{bad:?}");
    }
    for (key, value) in [("colour", 1u32), ("paused", 1)] {
        let error = Options::from_dict([(key.to_owned(), value.into())].into()).unwrap_err();
        assert!(error.message.contains(key));
    }
}
