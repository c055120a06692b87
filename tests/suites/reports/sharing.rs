//! SVG and HTML, as a real browser sees them.

use serde_json::{Value, json};
use smolder_model::{Builder, EventKind, Function, Nanos, Process, Sample, StackId, Thread, Unit};
use smolder_tests::*;

const HOSTILE: &str = "</script><b>";
const STACKS: &str =
    "main;parse;</script><b> 500\nmain;parse;<!--<script>&\u{1}\" 100\nmain;draw 400\n";

/// The page's DOM once its scripts have run. No host name resolves.
fn render(scratch: &Scratch, file: &str) -> String {
    let mut chromium = scratch.command("chromium");
    chromium.args(["--headless", "--no-sandbox", "--disable-gpu", "--no-first-run", "--dump-dom"]);
    chromium.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--no-proxy-server",
    ]);
    chromium.arg("--host-resolver-rules=MAP * ~NOTFOUND");
    chromium.arg(format!("file://{}", scratch.join(file).display())).succeed().stdout
}

/// Runs `steps` after the report's own script, and returns what they put into `seen`.
fn drive(scratch: &Scratch, report: &str, steps: &str) -> Value {
    let script = format!(
        r#"<script>
        const seen = {{}};
        const all = (selector) => [...document.querySelectorAll(selector)];
        const texts = (selector) => all(selector).map((node) => node.textContent);
        const click = (text) => all("button").find((node) => node.textContent === text).click();
        {steps}
        document.documentElement.textContent = ["", encodeURIComponent(JSON.stringify(seen)), ""].join("SEEN");
        </script>"#
    );
    scratch.write("driven.html", format!("{report}{script}"));
    let page = render(scratch, "driven.html");
    let mut pieces = page.split("SEEN").nth(1).unwrap_or_default().split('%');
    let mut json = pieces.next().unwrap().as_bytes().to_vec();
    for piece in pieces {
        json.push(u8::from_str_radix(&piece[..2], 16).unwrap());
        json.extend(piece[2..].bytes());
    }
    serde_json::from_slice(&json).unwrap_or_else(|_| panic!("the script failed in {page}"))
}

#[test]
fn the_html_report_zooms_searches_and_keeps_names_as_text() {
    if !have_program("chromium") {
        return;
    }
    let scratch = Scratch::new();
    scratch.write("<b>", STACKS);
    let report = scratch.smolder(&["export", "<b>", "--format", "html"]).succeed().stdout;
    let steps = r##"
        const width = (text) => all(".box").find((box) => box.textContent === text).style.width;
        seen.widths = [width("<\/script><b>")];
        click("parse");
        seen.widths.push(width("parse"));
        seen.zoomed = texts(".box").includes("draw");
        all("#search")[0].value = "SCRIPT|script";
        all("#search")[0].dispatchEvent(new Event("input"));
        seen.search = [texts("#matched")[0], all(".box.match").length];
        click("Tree");
        seen.tree = texts("#tree .name span");
        all("#bottom-up")[0].click();
        seen.inverted = texts("#tree .name span").slice(0, 3);
        click("Functions");
        seen.functions = texts("#functions td").slice(0, 4);
        seen.finding = texts("#findings code")[0];
        seen.injected = all("b").length;
        seen.fetched = performance.getEntriesByType("resource").length;
    "##;
    let expected = json!({
        "widths": ["50%", "100%"],
        "zoomed": false,
        "search": ["60.0% matched", 2],
        "tree": ["main", "parse", HOSTILE, "<!--<script>&\u{1}\"", "draw"],
        "inverted": [HOSTILE, "parse", "main"],
        "functions": ["50.0%", "50.0%", "500", HOSTILE],
        "finding": HOSTILE,
        "injected": 0,
        "fetched": 0,
    });
    assert_eq!(drive(&scratch, &report, steps), expected);
}

const GTK_STACKS: &str = "\
main;g_main_loop_run;g_main_dispatch;tick;g_signal_emit;g_closure_invoke;ffi_call;draw 50
main;g_main_loop_run;g_main_dispatch;tick;g_signal_emit;g_signal_emit_valist;draw 25
main;g_main_loop_run;g_closure_invoke;std::map<std::string, int>::find 20
main;g_main_loop_run 5
";

/// Defines `stacks()`, the folded lines of the flamegraph's tree, and `choose(id, value)`.
const PAGE_FUNCTIONS: &str = r#"
    const stacks = () => {
        const lines = [];
        walk(state.tree, (node) => {
            const names = node.path().map((step) => nameOf(step.frame));
            const own = node.children.reduce((own, child) => own - child.size, node.size);
            if (byId("bottom-up").checked) names.reverse();
            if (own) lines.push(`${names.join(";")} ${own}`);
            return true;
        });
        return lines.sort();
    };
    const choose = (id, value) => {
        byId(id).value = value;
        byId(id).dispatchEvent(new Event(id === "search" ? "input" : "change"));
    };
"#;

fn folded_lines(scratch: &Scratch, file: &str, options: &[&str]) -> Value {
    let folded = scratch.smolder(&["export", file, "--format", "folded"]).args(options).succeed();
    let mut lines = Vec::from_iter(folded.stdout.lines());
    lines.sort();
    json!(lines)
}

#[test]
fn the_html_report_is_simplified_as_the_command_line_is_and_its_folds_open() {
    if !have_program("chromium") {
        return;
    }
    let scratch = Scratch::new();
    scratch.write("gtk", GTK_STACKS);
    let simplified = json!([
        "main;[Main Loop] 5",
        "main;[Main Loop];std::map<…>::find 20",
        "main;[Main Loop];tick;[Signal Emission];draw 75",
    ]);
    assert_eq!(folded_lines(&scratch, "gtk", &["--simplify"]), simplified);
    let report = scratch.smolder(&["export", "gtk", "--format", "html"]).succeed().stdout;
    let steps = r##"
        seen.simplified = stacks();
        byId("bottom-up").click();
        seen.inverted = stacks();
        byId("bottom-up").click();
        const shortened = all(".box").find((box) => box.textContent === "std::map<…>::find");
        shortened.dispatchEvent(new PointerEvent("pointermove", { bubbles: true }));
        seen.tooltip = texts("#tooltip code");
        choose("search", "ffi_call");
        seen.search = [texts("#matched")[0], ...texts(".box.match")];
        click("[Signal Emission]");
        seen.opened = ["[Main Loop]", "ffi_call"].map((name) => texts(".box").includes(name));
        click("Fold [Signal Emission] again");
        seen.closed = stacks();
        byId("simplify").click();
        seen.raw = stacks();
    "##;
    let expected = json!({
        "simplified": simplified,
        "inverted": simplified,
        "tooltip": ["std::map<std::string, int>::find"],
        "search": ["50.0% matched", "[Signal Emission]"],
        "opened": [true, true],
        "closed": simplified,
        "raw": folded_lines(&scratch, "gtk", &[]),
    });
    assert_eq!(drive(&scratch, &report, &format!("{PAGE_FUNCTIONS}{steps}")), expected);
}

const MILLI: Nanos = 1_000_000;

/// A second in which each stack is sampled so often at its time. A thread waits from 0.25 s to
/// 0.75 s.
fn write_second(scratch: &Scratch, stacks: impl Iterator<Item = (Nanos, String)>, count: usize) {
    let mut builder = Builder::new();
    let cpu = builder.add_event("cpu-clock", EventKind::Cpu, Unit::Samples, Some(MILLI));
    let blocked = builder.add_event("blocked", EventKind::Blocked, Unit::Microseconds, None);
    let name = builder.string("app");
    let process = builder.add_process(Process { name, ..Process::default() });
    let thread = builder.add_thread(Thread { process, ..Thread::default() });
    let mut add = |event, time, names: &str, weight, count| {
        let mut stack = StackId::EMPTY;
        for name in names.split(';') {
            let name = builder.string(name);
            let location = builder.location_of(Function { name, ..Function::default() });
            stack = builder.stack(stack, location);
        }
        for _ in 0..count {
            builder.add_sample(event, Sample { time, thread, stack, cpu: 0, weight });
        }
    };
    stacks.for_each(|(time, names)| add(cpu, time, &names, 1.0, count));
    add(blocked, 250 * MILLI, "sleep", 500_000.0, 1);
    builder.set_span(0, 1000 * MILLI);
    let mut writer = smolder_store::Writer::new(Vec::new());
    writer.append(builder.seal()).unwrap();
    scratch.write("second", [writer.unwritten(), &smolder_store::ending().unwrap()].concat());
}

#[test]
fn the_html_report_has_every_weight_and_a_timeline_that_selects() {
    if !have_program("chromium") {
        return;
    }
    let scratch = Scratch::new();
    let name = |milli| if milli < 300 { "early" } else { "late" };
    write_second(&scratch, (0..1000).map(|milli| (milli * MILLI, name(milli).into())), 1);
    let report = scratch.smolder(&["export", "second", "--format", "html"]).succeed().stdout;
    let steps = r##"
        const { left, width } = byId("chart").getBoundingClientRect();
        for (const [type, part] of [["pointerdown", 0.205], ["pointermove", 0.495], ["pointerup", 0.495]]) {
            byId("chart").dispatchEvent(new PointerEvent(type, { clientX: left + width * part, bubbles: true }));
        }
        seen.selected = texts("#selected")[0];
        seen.cpu = stacks();
        choose("weight", "Wall Time");
        seen.wall = stacks();
        click("Functions");
        seen.functions = texts("#functions td").slice(0, 4);
        choose("weight", "Time Blocked");
        click("Show all time");
        seen.blocked = stacks();
    "##;
    let expected = json!({
        "selected": "0.20 s to 0.50 s: 300 samples",
        "cpu": ["app;early 100", "app;late 200"],
        "wall": ["app;early 100000", "app;late 200000", "app;sleep 250000"],
        "functions": ["45.5%", "45.5%", "250 ms", "sleep"],
        "blocked": ["app;sleep 500000"],
    });
    assert_eq!(drive(&scratch, &report, &format!("{PAGE_FUNCTIONS}{steps}")), expected);
}

#[test]
fn a_report_that_leaves_branches_out_says_so_and_keeps_their_leaves() {
    if !have_program("chromium") {
        return;
    }
    let scratch = Scratch::new();
    write_second(&scratch, (0..1250).map(|number| (0, format!("f{number};leaf"))), 100);
    let report = scratch.smolder(&["export", "second", "--format", "html"]).succeed().stdout;
    let steps = r##"
        const look = () => {
            const callers = state.tree.children[0].children.map((node) => node.frame.name);
            return [!byId("pruned").hidden, callers.includes("[smaller branches]"), state.total];
        };
        seen.allTime = look();
        byId("chart").dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight" }));
        seen.selected = look();
        byId("bottom-up").click();
        seen.leaves = state.tree.children.map((node) => [node.frame.name, node.size]);
    "##;
    let expected = json!({
        "allTime": [false, false, 125_000],
        "selected": [true, true, 125_000],
        "leaves": [["leaf", 125_000]],
    });
    assert_eq!(drive(&scratch, &report, steps), expected);
}

#[test]
fn a_comparison_marks_rises_falls_and_noise() {
    if !have_program("chromium") {
        return;
    }
    let scratch = Scratch::new();
    scratch.write("before", "main;slower 100\nmain;faster 500\nmain;same 400\n");
    scratch.write("after", "main;slower 400\nmain;faster 250\nmain;same 410\n");
    let report = scratch.smolder(&["diff", "before", "after", "--format", "html"]).succeed().stdout;
    let steps = r##"
        for (const box of all(".box")) {
            const [red, , blue] = box.style.background.match(/\d+/g);
            seen[box.textContent] = Math.sign(Math.round((red - blue) / 30));
        }
        click("Functions");
        seen.changes = texts("#functions td:nth-child(3)").slice(0, 3);
    "##;
    let seen = drive(&scratch, &report, steps);
    assert_eq!([&seen["slower"], &seen["faster"], &seen["same"]], [1, -1, 0]);
    assert_eq!(seen["changes"], json!(["+30.0%", "-25.0%", "within noise"]));
}

#[test]
fn the_svg_is_well_formed_and_to_scale() {
    if !have_program("chromium") {
        return;
    }
    let scratch = Scratch::new();
    scratch.write("stacks", STACKS);
    scratch.smolder(&["export", "stacks", "--format", "svg", "-o", "graph.svg"]).succeed();
    let picture = render(&scratch, "graph.svg");
    assert!(
        !["parsererror", "<b>", "<script"].iter().any(|text| picture.contains(text)),
        "{picture}"
    );
    let width = |title: &str| {
        let (_, after) = picture.split_once(&format!("<title>{title}</title>")).expect(title);
        after.split("width=\"").nth(1).unwrap().split('"').next().unwrap().parse::<f64>().unwrap()
    };
    let share = width("&lt;/script&gt;&lt;b&gt; (500, 50.0%)") / width("main (1,000, 100.0%)");
    assert!((share - 0.5).abs() < 0.002, "{share}");
}
