//! Simplified stacks, against folding one stack at a time.

use fastrand::Rng;
use smolder_analysis::*;
use smolder_model::*;

use crate::made::{MILLI, Maker, view};
use crate::properties::{leaves, sums};

/// Each frame, with the built-in rule that folds it.
const FRAMES: [(&str, Option<&str>); 10] = [
    ("main", None),
    ("libgtk.so!gtk_widget_measure_text", None),
    ("libglib.so!g_main_loop_run", Some("[Main Loop]")),
    ("libgobject.so!g_signal_emit", Some("[Signal Emission]")),
    ("libgobject.so!g_signal_emit_valist", Some("[Signal Emission]")),
    ("libgobject.so!g_closure_invoke", Some("[Closure]")),
    ("libgobject.so!?1", None),
    ("libglib.so!?2", None),
    ("libgtk.so!?3", None),
    ("libgtk.so!?4", None),
];

/// Takes rows of [`FRAMES`].
fn naive_names(stack: &[usize], opened: &[String]) -> Vec<String> {
    let mut names = vec!["app".to_owned()];
    let mut rule_above = None;
    let mut library_above = "";
    for &row in stack {
        let (frame, own_rule) = FRAMES[row];
        let (library, name) = frame.split_once('!').unwrap_or(("app", frame));
        let is_unnamed = name.starts_with('?');
        let joins = own_rule == Some("[Closure]") || (is_unnamed && library == library_above);
        let rule = rule_above.filter(|_| joins).or(own_rule);
        let fold = rule.map(String::from).or(is_unnamed.then(|| format!("[{library}]")));
        match fold.filter(|fold| !opened.contains(fold)) {
            Some(fold) if names.last() == Some(&fold) => {}
            Some(fold) => names.push(fold),
            None => names.push(name.into()),
        }
        rule_above = rule;
        library_above = library;
    }
    names
}

/// Sample `n` is at `n` milliseconds, and has the `n`th of the stacks and weights.
fn random_profile(random: &mut Rng) -> (Analysis, Vec<(Vec<usize>, f64)>) {
    let mut maker = Maker::new();
    let mut blocks = Accumulator::default();
    let mut samples: Vec<(Vec<usize>, f64)> = vec![];
    for number in 0..300 {
        let mut stack = random.choice(&samples).map_or(Vec::new(), |it| it.0.clone());
        stack.truncate(random.usize(stack.len() / 2..=stack.len()));
        stack.extend((0..random.usize(1..5)).map(|_| random.usize(..FRAMES.len())));
        let id = maker.stack(&Vec::from_iter(stack.iter().map(|&row| FRAMES[row].0)).join(";"));
        let weight = f64::from(random.u8(1..4));
        maker.sample(maker.cpu, id, weight);
        maker.now += MILLI;
        samples.push((stack, weight));
        if number == 180 {
            maker.add_process("app", 101);
        }
        if [200, 280].contains(&number) {
            blocks.append(maker.builder.seal()).unwrap();
            blocks.snapshot();
        }
    }
    blocks.append(maker.builder.seal()).unwrap();
    (Analysis::new(blocks.finish().into()), samples)
}

#[test]
fn folding_equals_a_recount_and_changes_no_weight() {
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let (analysis, samples) = random_profile(&mut random);
        let rows = random.usize(..100)..random.usize(150..=300);
        let mut query = analysis.readable_query();
        let time = rows.start as Nanos * MILLI..rows.end as Nanos * MILLI;
        query.selection.time = Some(vec![time]);
        let boxes = view(&analysis, &query).tree(Direction::TopDown).flame(NodeId::ROOT, 0.0);
        for _ in 0..seed % 4 {
            query.shape.opened.extend(random.choice(&boxes).unwrap().node.label.fold());
        }
        let simple = view(&analysis, &query);
        let name = |label| simple.name(label).into_owned();
        let opened = Vec::from_iter(query.shape.opened.iter().map(|&it| name(Label::Fold(it))));

        let expected = sums(samples[rows].iter().map(|it| (naive_names(&it.0, &opened), it.1)));
        assert_eq!(leaves(&simple.tree(Direction::TopDown)), expected, "seed {seed}");
        assert_eq!(leaves(&simple.tree(Direction::BottomUp)), expected, "seed {seed}");
        let mut paths = Vec::new();
        let visited = simple.for_each_path(|labels, weight| {
            paths.push((labels.iter().map(|it| name(it.0)).collect(), weight));
            Ok::<(), ()>(())
        });
        assert_eq!((visited, paths.len()), (Ok(()), expected.len()));
        assert_eq!(sums(paths), expected);
        let stacks = simple.stacks().map(|it| {
            let frames = simple.labels(it.stack).into_iter().map(|frame| name(frame.0));
            (["app".into()].into_iter().chain(frames).collect(), it.weight)
        });
        assert_eq!(sums(stacks), expected);

        query.shape.simplify = false;
        let raw = view(&analysis, &query);
        assert_eq!(simple.total(), raw.total());
        assert_eq!(simple.functions(), raw.functions());
        assert_eq!(simple.categories(), raw.categories());
    }
}

#[test]
fn a_category_is_handed_down_through_a_fold() {
    let stack = "libgtk.so!gtk_widget_snapshot;libgtk.so!?1;draw";
    let analysis = Maker::new().run(stack, 1).analysis();
    let path = view(&analysis, &analysis.readable_query()).tree(Direction::TopDown).hottest_path();
    let categories = path.iter().map(|node| &analysis.categories().get(node.category).name);
    assert_eq!(Vec::from_iter(categories), ["Other", "Paint", "Paint"]);
}

#[test]
fn a_node_is_found_again_when_folds_open_or_close() {
    let stack = "main;g_main_loop_run;g_main_dispatch;tick;g_signal_emit;draw";
    let analysis = Maker::new().run(stack, 1).run("main;other", 2).analysis();
    let [raw, simple] = [analysis.default_query(), analysis.readable_query()]
        .map(|query| view(&analysis, &query).tree(Direction::TopDown));
    let found = |name: &str, from: &CallTree, to: &CallTree| {
        let mut boxes = from.flame(NodeId::ROOT, 0.0).into_iter();
        let node = boxes.find(|it| from.view().name(it.node.label) == name).unwrap().node;
        let labels = from.path(node.id).into_iter().map(|it| it.label);
        to.view().name(to.follow(labels).label).into_owned()
    };
    assert_eq!(found("draw", &simple, &raw), "draw");
    assert_eq!(found("draw", &raw, &simple), "draw");
    assert_eq!(found("[Main Loop]", &simple, &raw), "g_main_dispatch");
}

#[test]
fn rules_of_ones_own_fold_too() {
    let profile = Maker::new().run("main;post;deliver;handle", 1).analysis().profile().clone();
    let categories = Categories::built_in().extended("[Mail]\nfold = post deliv*").unwrap();
    let analysis = Analysis::with_categories(profile, categories);
    let tree = view(&analysis, &analysis.readable_query()).tree(Direction::TopDown);
    assert_eq!(Vec::from_iter(leaves(&tree).into_keys()), [["app", "main", "[Mail]", "handle"]]);
}

#[test]
fn findings_have_short_names_that_lead_back_to_the_function() {
    let whole = "<alloc::vec::Vec<cargo::core::Package> as core::iter::FromIterator<T>>::from_iter";
    let short = "alloc::vec::Vec<…>::from_iter";
    let stack = format!("main;libgobject.so!g_signal_emit;libgobject.so!?1;{whole}");
    let analysis = Maker::new().run(&stack, 900).run("other", 100).analysis();
    let simple = view(&analysis, &analysis.readable_query());
    let findings = simple.findings();
    let hot = findings.iter().find(|it| it.kind == FindingKind::HotPath).unwrap();
    assert!(hot.text().starts_with(&format!("The hottest path ends in `{short}`")));
    assert!(hot.text().ends_with("through app → main."), "{}", hot.text());
    assert_eq!(hot.whole_names(), [whole]);

    assert_eq!(simple.search(short).unwrap().weight, 900.0);
    let mut query = analysis.default_query();
    query.shape.focus.push(Code::Named(short.into()));
    assert_eq!(view(&analysis, &query).total(), 900.0);
}

#[test]
fn the_hot_path_is_that_of_the_simplified_tree() {
    let mut maker = Maker::new().run("other", 400);
    for number in 0..6 {
        maker = maker.run(&format!("main;draw;libgl.so.1!?{number}"), 100);
    }
    let analysis = maker.analysis();
    let findings = view(&analysis, &analysis.readable_query()).findings();
    let hot = findings.iter().find(|it| it.kind == FindingKind::HotPath).unwrap();
    assert!(hot.text().starts_with("The hottest path ends in `[libgl.so]`, with 60%"));
    assert_eq!(view(&analysis, &hot.link.as_ref().unwrap().1).total(), 600.0);
}

#[test]
fn processes_go_by_their_whole_names_and_scripts() {
    let mut maker = Maker::new();
    for (samples, name, command_line) in [
        (4, "gtk4-widget-fac", "/usr/bin/gtk4-widget-factory"),
        (2, "python3", "python3 a.py"),
        (1, "python3", "python3 b.py"),
    ] {
        let [name, command_line] = [name, command_line].map(|text| maker.builder.string(text));
        let process =
            maker.builder.add_process(Process { name, command_line, ..Process::default() });
        maker.thread = maker.builder.add_thread(Thread { process, ..Thread::default() });
        maker = maker.run("main", samples);
    }
    let analysis = maker.analysis();
    let rows = |query: Query| {
        let view = view(&analysis, &query);
        let nodes = view.tree(Direction::TopDown).children(NodeId::ROOT).into_iter();
        let row = |it: Node| {
            format!("{}|{}|{}", view.name(it.label), view.plain_name(it.label), it.total)
        };
        Vec::from_iter(nodes.map(row))
    };
    let raw = ["gtk4-widget-factory|gtk4-widget-fac|4", "python3|python3|3"];
    assert_eq!(rows(analysis.default_query()), raw);
    let simple = [
        "gtk4-widget-factory|gtk4-widget-factory|4",
        "python3 a.py|python3 a.py|2",
        "python3 b.py|python3 b.py|1",
    ];
    assert_eq!(rows(analysis.readable_query()), simple);
}
