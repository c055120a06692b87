use std::cell::RefCell;
use std::io::Write;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use smolder_analysis::{Analysis, Cancel, Code, Direction};
use smolder_import::OpenOptions;
use smolder_model::*;

use crate::jobs::{self, Delivery, Latest};
use crate::{Event, Opening, Session, WriteProgress};

/// The main loop of a program without a toolkit.
struct MainLoop(mpsc::Receiver<Delivery>);

impl MainLoop {
    fn new() -> Self {
        let (sender, receiver) = mpsc::channel();
        jobs::set_dispatcher(sender);
        Self(receiver)
    }

    fn run_until_idle(&self) {
        while jobs::running() > 0 {
            self.0.recv_timeout(Duration::from_secs(60)).unwrap().run();
        }
    }
}

const UNNAMED: FunctionId = FunctionId(0);

/// One sample a nanosecond, in turn at three addresses of the function [`UNNAMED`].
fn recording(samples: Nanos) -> Snapshot {
    let mut builder = Builder::new();
    builder.set_span(0, samples);
    let event = builder.add_event("cpu-clock", EventKind::Cpu, Unit::Samples, Some(1));
    let process = builder.add_process(Process::default());
    let thread = builder.add_thread(Thread { process, ..Thread::default() });
    let name = builder.string("spin+0x10");
    let function = builder.function(Function { name, unnamed: true, ..Function::default() });
    assert_eq!(function, UNNAMED);
    let stacks = [0x10, 0x11, 0x12].map(|address| {
        let location = builder.add_location(None, address);
        builder.name_location(location, &[Frame { function, ..Frame::default() }]);
        builder.stack(StackId::EMPTY, location)
    });
    for time in 0..samples {
        let stack = stacks[time as usize % 3];
        builder.add_sample(event, Sample { time, thread, stack, cpu: 0, weight: 1.0 });
    }
    builder.finish()
}

fn named(profile: &Snapshot, names: [&str; 3]) -> Snapshot {
    let mut builder = Builder::resume(profile.clone());
    for (location, name) in profile.locations.ids().zip(names) {
        let name = builder.string(name);
        let function = builder.function(Function { name, ..Function::default() });
        builder.name_location(location, &[Frame { function, ..Frame::default() }]);
    }
    builder.finish()
}

fn analysis(profile: Snapshot) -> Analysis {
    Analysis::new(Arc::new(profile))
}

fn open(profile: Snapshot) -> Rc<Session> {
    let analysis = analysis(profile);
    Session::new(analysis.view(&analysis.default_query(), &Cancel::new()).unwrap(), Instant::now())
}

fn select(session: &Session, time: std::ops::Range<Nanos>) {
    session.change(|query| query.selection.time = Some(vec![time]));
}

#[test]
fn only_the_running_and_the_newest_request_are_answered() {
    let main_loop = MainLoop::new();
    let latest = Latest::default();
    let answers = Rc::new(RefCell::new(Vec::new()));
    let ask = |number: u32| {
        let answers = answers.clone();
        latest.run(move || number, move |answer| answers.borrow_mut().push(answer));
    };
    (1..=5).for_each(ask);
    main_loop.run_until_idle();
    assert_eq!(answers.take(), [1, 5]);

    (6..=7).for_each(ask);
    latest.cancel();
    ask(8);
    main_loop.run_until_idle();
    assert_eq!(answers.take(), [8]);

    latest.run(|| -> u32 { panic!("on purpose") }, drop);
    ask(9);
    main_loop.run_until_idle();
    assert_eq!(answers.take(), [9]);
}

#[test]
fn a_drag_is_one_step_and_a_change_drops_the_steps_ahead() {
    let main_loop = MainLoop::new();
    let session = open(recording(90));
    let total = || {
        main_loop.run_until_idle();
        session.view().total()
    };
    select(&session, 0..10);
    let longer = 0..30;
    session.amend(|query| query.selection.time = Some(vec![longer]));
    assert_eq!(total(), 30.0);
    session.go(-1);
    assert_eq!(total(), 90.0);
    assert!(!session.can_go(-1) && session.can_go(1));
    select(&session, 0..5);
    assert_eq!(total(), 5.0);
    assert!(!session.can_go(1));
}

#[test]
fn a_grown_recording_keeps_the_query_and_its_history() {
    let main_loop = MainLoop::new();
    let session = open(recording(30));
    let current = session.current().clone();
    session.set_direction(Direction::BottomUp);
    session.set_frame_budget(7);
    select(&session, 20..50);
    main_loop.run_until_idle();
    assert_eq!(session.view().total(), 10.0);

    let events = Rc::new(RefCell::new(Vec::new()));
    session.listen(&events, |events, event| events.borrow_mut().push(*event));
    session.replace(analysis(recording(90)));
    assert_eq!(current.get().profile().end, 30);
    main_loop.run_until_idle();
    assert_eq!(events.take(), [Event::Replaced, Event::Answered]);
    assert_eq!(current.get().profile().end, 90);
    assert_eq!(session.view().total(), 30.0);
    assert_eq!(session.direction(), Direction::BottomUp);
    assert_eq!(session.analysis().activity().frame_budget(), 7);

    // The user does not wait for a replacement to be answered.
    session.replace(analysis(recording(100)));
    session.replace(analysis(recording(120)));
    session.go(-1);
    main_loop.run_until_idle();
    assert_eq!(session.view().total(), 120.0);
}

#[test]
fn filters_and_the_highlight_follow_new_names() {
    let main_loop = MainLoop::new();
    let session = open(recording(90));
    session.highlight(Some(UNNAMED));
    session.change(|query| query.shape.hide = vec![Code::Function(UNNAMED)]);
    session.change(|query| {
        query.shape.hide.clear();
        query.shape.focus = vec![Code::Function(UNNAMED)];
    });
    let first = named(&session.profile(), ["sift", "_Z5grind", "_Z5grind"]);
    let second = named(&first, ["sift", "grind", "grind"]);
    session.replace(analysis(first));
    main_loop.run_until_idle();
    session.replace(analysis(second));
    main_loop.run_until_idle();

    let profile = session.profile();
    let names =
        |codes: &[Code]| codes.iter().map(|it| it.name(&profile).to_owned()).collect::<Vec<_>>();
    assert_eq!(profile.function_name(session.highlighted().unwrap()), "grind");
    assert_eq!(names(&session.query().shape.focus), ["grind"]);
    assert_eq!(*session.view().query(), session.query());
    assert_eq!(session.view().total(), 60.0);
    session.go(-1);
    assert_eq!(names(&session.query().shape.hide), ["grind", "sift"]);
}

#[test]
fn a_cancelled_shape_leaves_the_query_that_is_shown() {
    let main_loop = MainLoop::new();
    let session = open(recording(90));
    select(&session, 0..30);
    main_loop.run_until_idle();
    let shown = session.query();
    session.change(|query| query.shape.collapse_recursion = true);
    session.replace(analysis(recording(120)));
    assert!(session.is_reshaping());
    session.cancel_reshaping();
    assert!(!session.is_reshaping());
    main_loop.run_until_idle();
    assert_eq!(session.query(), shown);
    assert_eq!(*session.view().query(), shown);
    assert_eq!(session.profile().end, 120);
}

#[test]
fn an_opening_gives_a_view_unless_it_is_cancelled() {
    let main_loop = MainLoop::new();
    let path = std::env::temp_dir().join(format!("smolder-session-{}.folded", std::process::id()));
    std::fs::write(&path, "main;grind 7\n").unwrap();
    let totals = Rc::new(RefCell::new(Vec::new()));
    for cancels in [false, true] {
        let opening = Opening::start(path.clone(), OpenOptions::default());
        let progress = opening.progress();
        let totals = totals.clone();
        opening.then(move |result| totals.borrow_mut().push(result.unwrap().view.total()));
        if cancels {
            progress.cancel();
        }
        main_loop.run_until_idle();
    }
    std::fs::remove_file(path).unwrap();
    assert_eq!(totals.take(), [7.0]);
}

#[test]
fn writing_is_counted_and_fails_once_cancelled() {
    let progress = WriteProgress::default();
    let mut file = Vec::new();
    progress.watch(&mut file).write_all(b"grind").unwrap();
    progress.cancel();
    assert!(progress.watch(&mut file).write_all(b"more").is_err());
    assert_eq!(progress.bytes(), 5);
    assert_eq!(file, b"grind");
}

#[test]
fn the_last_seconds_stay_selected_until_another_time_is() {
    let main_loop = MainLoop::new();
    let session = open(recording(0));
    let total_after = |samples, recent| {
        session.advance(analysis(recording(samples)), recent);
        main_loop.run_until_idle();
        session.view().total()
    };
    assert_eq!(total_after(30, Some(20..30)), 10.0);
    assert_eq!(total_after(60, Some(45..60)), 15.0);
    assert!(session.is_following() && !session.can_go(-1));

    session.change(|query| query.selection.time = Some(vec![0..3, 5..6]));
    assert_eq!(total_after(90, Some(70..90)), 4.0);
    assert!(!session.is_following());
    session.go(-1);
    assert_eq!(total_after(120, Some(95..120)), 25.0);

    session.set_following(false);
    assert_eq!(total_after(150, Some(140..150)), 150.0);
    session.set_following(true);
    assert_eq!(total_after(180, None), 180.0);
}
