//! What surrounds the pages: the sidebar, the tabs, the banner and the keyboard's focus.

use smolder_model::{Loss, LossKind};
use smolder_tests::{Scratch, wait_until};

use crate::driver::{App, Widget};
use crate::fixture::{add_activity, write_mill};

const NARROW: (i32, i32) = (480, 560);
const CONTROLS: [&str; 5] = ["button", "check box", "combo box", "entry", "text"];

/// The widgets directly inside the first one that is called `name`.
fn children(widgets: &[Widget], name: &str) -> Option<Vec<Widget>> {
    let parent = widgets.iter().position(|widget| widget.name == name)?;
    let depth = widgets[parent].depth;
    let inside = widgets[parent + 1..].iter().take_while(|it| it.depth > depth);
    Some(inside.filter(|it| it.depth == depth + 1).cloned().collect())
}

/// Asserts that the window has not grown, and that each control has a name and lies inside it.
#[track_caller]
fn check_page(app: &mut App, page: &str) {
    app.wait_until_idle();
    let is_control = |app: &App, widget: &Widget| {
        let role = app.accessibility.role(widget);
        CONTROLS.iter().any(|control| role.ends_with(control))
    };
    let widgets = app.accessibility.widgets();
    let controls = widgets.windows(4).filter(|it| is_control(app, &it[3]));
    for run in controls {
        let names: Vec<_> = run.iter().map(|it| &it.name).collect();
        assert!(!run[3].name.is_empty(), "{page} has an unnamed control: {names:?}");
        wait_until(&format!("{names:?} to fit on {page}"), || {
            let extents = app.accessibility.extents(&run[3]);
            extents.is_none_or(|(left, _, width, _)| left + width <= NARROW.0)
        });
    }
    assert_eq!(app.window_size(), NARROW, "on {page}");
}

#[test]
fn every_page_fits_a_narrow_window_and_names_its_controls() {
    let scratch = Scratch::new();
    write_mill(&scratch, |builder| {
        add_activity(builder);
        crate::waiting::add_porter(builder);
    });
    let mut app = App::start(&scratch, &["mill.smolder"]);
    app.wait_for_window("mill.smolder");
    let mut rows = app.watch("the sidebar", |_, widgets| children(widgets, "Pages"));
    rows.retain(|row| app.accessibility.role(row) == "list item");
    assert!(rows.len() >= 8, "{rows:?}");

    let [width, height] = [NARROW.0, NARROW.1].map(|length| length.to_string());
    app.xdotool(&["getactivewindow", "windowsize", &width, &height]);
    let mut visited = Vec::new();
    let toggle = app.see("Sidebar");
    let wait_for_sidebar = |app: &App, is_open| {
        wait_until("the sidebar to move", || app.accessibility.is_pressed(&toggle) == is_open);
    };
    wait_for_sidebar(&app, false);
    for (index, row) in rows.iter().enumerate() {
        if index > 0 {
            app.keys(&["F9"]);
            wait_for_sidebar(&app, true);
            wait_until("the row", || app.accessibility.extents(row).is_some_and(|it| it.0 >= 0));
            app.keys(&["Down", "Return"]);
            wait_for_sidebar(&app, false);
        }
        assert!(app.accessibility.is_selected(row), "{}", row.name);
        check_page(&mut app, &row.name);
        let tabs = children(&app.accessibility.widgets(), "Tabs").unwrap_or_default();
        for tab in tabs.iter().skip(1) {
            app.click(&tab.name);
            // GTK shows the button held down for a moment before it acts.
            wait_until(&tab.name, || app.accessibility.is_pressed(tab));
            check_page(&mut app, &tab.name);
            visited.push(tab.name.clone());
        }
    }
    assert!(["Totals", "Samples", "Logs"].iter().all(|tab| visited.contains(&tab.to_string())));
    assert!(!app.process().stderr().contains("markup"), "{}", app.process().stderr());
}

#[test]
fn the_callgraph_opens_on_the_hot_code_with_the_focus_there() {
    let scratch = Scratch::new();
    let start: String = (0..60).map(|depth| format!("step{depth};")).collect();
    scratch.write("deep", format!("{start}grind 70\n{start}sieve 30\n"));
    let mut app = App::start(&scratch, &["deep"]);
    app.see("The hottest path ends in grind");
    app.wait_for_window("deep");
    app.keys(&["alt+3"]);
    app.see_row(&["grind", "Callers"]);
    let copy = |app: &App, row: &str| {
        wait_until(row, || {
            app.keys(&["ctrl+c"]);
            app.clipboard().ends_with(row)
        });
    };
    copy(&app, "70\tgrind");

    // The last rows are those in sight.
    let tree = app.see("Call tree");
    app.point_at(&tree, |width, height| (width - 40, height - 12));
    app.click_pointer();
    copy(&app, "30\tsieve");

    // Far up the tree are functions that come last in the list beside it.
    let first = app.watch("the function list", |_, widgets| {
        let list = widgets.iter().position(|widget| widget.name == "Functions")?;
        widgets[list..].iter().find(|widget| widget.name == "grind").cloned()
    });
    let place = app.accessibility.extents(&first);
    app.keys(&["Up", "Up"]);
    app.see_row(&["step59", "Callers"]);
    app.wait_until_idle();
    assert_eq!(app.accessibility.extents(&first), place);
}

#[test]
fn a_slight_loss_is_listed_without_a_banner_and_help_is_at_hand() {
    let scratch = Scratch::new();
    write_mill(&scratch, |builder| {
        builder.add(Loss { time: 0, kind: LossKind::Samples, count: 7 });
    });
    let mut app = App::start(&scratch, &["mill.smolder"]);
    app.wait_for_window("mill.smolder");
    app.see("Warnings");
    app.see_no("lost (7");
    app.click("Warnings");
    app.see("lost (7");
    app.keys(&["Escape"]);
    app.see_no("lost (7");

    for (key, title, text) in [
        ("F1", "Help", "Total and Self"),
        ("ctrl+question", "Keyboard Shortcuts", "Zoom to the selection"),
    ] {
        app.wait_for_window("mill.smolder");
        app.keys(&[key]);
        app.see(text);
        app.wait_for_window(title);
        app.keys(&["Escape"]);
        app.see_no(text);
    }
}
