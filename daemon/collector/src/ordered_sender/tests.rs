use std::time::Duration;

use smolder_protocol::{Exit, Header, Receiver, Record, VERSION, socket_pair};

use super::*;

fn connect<T>() -> (OrderedSender<T>, Receiver) {
    let (ours, theirs) = socket_pair().unwrap();
    let mut output = OrderedSender::new(ours);
    output.sender().push(&Header { version: VERSION, ..Header::default() });
    output.sender().flush().unwrap();
    (output, Receiver::open(theirs).unwrap().0)
}

fn read_all<T: Send>(
    mut output: OrderedSender<T>,
    mut receiver: Receiver,
    mut visit: impl FnMut(Record),
) {
    std::thread::scope(|scope| {
        scope.spawn(move || output.sender().finish(Duration::from_secs(60)).unwrap());
        while let Some(batch) = receiver.receive().unwrap() {
            batch.for_each(|record| visit(record.unwrap()));
        }
    });
}

#[test]
fn a_deferred_item_keeps_its_place_in_time() {
    let (mut output, receiver) = connect();
    let exit = |time| Exit { time, ..Exit::default() };
    [3, 1, 2, 6].into_iter().for_each(|time| output.record(time, &exit(time)));
    output.defer(5, exit(5));
    output.close_round(7);
    output.release(|_, _| false).unwrap();
    assert!(output.is_held());
    [9, 8].into_iter().for_each(|time| output.record(time, &exit(time)));
    output.close_round(10);
    let send = |exit: &Exit, sender: &mut Sender| {
        sender.push(exit);
        true
    };
    output.release(send).unwrap();
    let mut times = Vec::new();
    read_all(output, receiver, |record| {
        let Record::Exit(exit) = record else { panic!("{record:?}") };
        times.push(exit.time);
    });
    assert_eq!(times, [1, 2, 3, 5, 6, 8, 9]);
}

#[test]
fn overload_sheds_copies_then_samples_and_never_process_events() {
    const SAMPLES: u64 = 5000;
    let (mut output, receiver) = connect::<()>();
    let (stack, user_chain) = (&[7; 40_000][..], &[1; 1500][..]);
    for time in 0..SAMPLES {
        output.sample(&Sample { time, stack, user_chain, ..Sample::default() });
        output.record(time, &Exit { time, ..Exit::default() });
        output.close_round(time);
        output.release(|(), _| true).unwrap();
    }
    assert!(!output.is_stalled());
    output.mark(0);
    output.release(|(), _| true).unwrap();

    let (mut copied, mut exits, mut losses) = (Vec::new(), 0, Vec::new());
    read_all(output, receiver, |record| match record {
        Record::Sample(sample) => copied.push(!sample.stack.is_empty()),
        Record::Exit(_) => exits += 1,
        Record::Loss(loss) => losses.push((loss.kind, loss.count)),
        _ => {}
    });
    assert!(copied[0] && copied.is_sorted_by(|earlier, later| earlier >= later));
    let bare = copied.iter().filter(|copied| !**copied).count() as u64;
    assert_eq!(
        losses,
        [(LossKind::StackCopies, bare), (LossKind::Samples, SAMPLES - copied.len() as u64)]
    );
    assert_eq!(exits, SAMPLES);
}
