//! How every page shows a function, and what it lets the user do with one.

use std::rc::Rc;

use adw::prelude::*;
use gtk::gdk::RGBA;
use smolder_analysis::text::{short_name, without_version};
use smolder_analysis::{Analysis, CategoryId, Code, Direction, Fold, Label, Query, View};
use smolder_model::{CodeKind, FunctionId, Snapshot};
use smolder_session::{Event, Session};

use crate::i18n::gettext;
use crate::widgets::table::Cell;
use crate::widgets::{self, Menu, colors, menu_item};

/// A function's name, tagged with its library. Its generics are whole on hover only.
pub fn cell(profile: &Snapshot, function: FunctionId) -> Cell {
    shaped_cell(profile, function, true)
}

/// The same for a page that can show raw stacks.
pub fn shaped_cell(profile: &Snapshot, function: FunctionId, simplify: bool) -> Cell {
    let row = profile.functions[function];
    let library = row
        .library
        .map(|id| without_version(&profile.strings[profile.libraries[id].name]).to_owned());
    Cell {
        tags: library.into_iter().filter(|name| !name.is_empty() && !row.unnamed).collect(),
        dim: row.unnamed || row.kind == CodeKind::Truncated,
        ..name_cell(profile.function_name(function), simplify)
    }
}

pub fn name_cell(whole: &str, simplify: bool) -> Cell {
    let name = if simplify { short_name(whole) } else { whole.into() };
    Cell { whole_text: (name != whole).then(|| whole.into()), ..Cell::text(name) }
}

pub fn label_name(view: &View, label: Label) -> String {
    match label {
        Label::All => gettext("Everything"),
        Label::Fold(fold) => fold_name(view.analysis(), fold),
        _ => view.name(label).into(),
    }
}

/// The same with nothing shortened.
pub fn whole_name(view: &View, label: Label) -> String {
    if label.function().is_some() { view.whole_name(label).into() } else { label_name(view, label) }
}

pub fn fold_name(analysis: &Analysis, fold: Fold) -> String {
    match fold {
        Fold::Rule(rule) => format!("[{}]", category_name(analysis, rule)),
        Fold::Unnamed(_) => format!("[{}]", analysis.fold_name(fold)),
    }
}

pub fn category_color(analysis: &Analysis, category: CategoryId) -> RGBA {
    if category == CategoryId::OTHER {
        // Most of a program's own code has no category, and a grey flamegraph is hard to read.
        return colors::rgb(0xcfab76);
    }
    let [red, green, blue] = analysis.categories().get(category).color;
    colors::rgb(u32::from_be_bytes([0, red, green, blue]))
}

pub fn category_name(analysis: &Analysis, category: CategoryId) -> String {
    gettext(crate::text::printable(&analysis.categories().get(category).name))
}

/// A menu item that changes the query.
pub fn filter_item(
    session: &Rc<Session>,
    label: String,
    edit: impl Fn(&mut Query) + 'static,
) -> (String, Box<dyn Fn()>) {
    let session = session.clone();
    menu_item(label, move || session.change(&edit))
}

pub fn add_once(list: &mut Vec<Code>, code: Code) {
    if !list.contains(&code) {
        list.push(code);
    }
}

/// The context menu of a function, a process or a thread.
pub fn menu(session: &Rc<Session>, label: Label) -> Menu {
    if let Label::Fold(fold) = label {
        let title = gettext("Show _Folded Frames");
        return vec![vec![filter_item(session, title, move |query| query.shape.open(fold))]];
    }
    let Label::Function(function) = label else {
        let (session, title) = match label {
            Label::Process(_) => (session.clone(), gettext("Show Only This _Process")),
            Label::Thread(_) => (session.clone(), gettext("Show Only This _Thread")),
            _ => return Menu::new(),
        };
        let shape = session.query().shape;
        return vec![vec![menu_item(title, move || session.select_task(label, &shape))]];
    };
    let code = move || Code::Function(function);
    let mut filters = vec![
        filter_item(session, gettext("_Focus on Function"), move |query| {
            add_once(&mut query.shape.focus, code());
        }),
        filter_item(session, gettext("_Make It the Root"), move |query| {
            query.shape.root = Some(code());
        }),
        filter_item(session, gettext("_Hide Function"), move |query| {
            add_once(&mut query.shape.hide, code());
        }),
    ];
    if let Some(library) = session.profile().functions[function].library {
        filters.push(filter_item(session, gettext("Hide _Library"), move |query| {
            add_once(&mut query.shape.hide, Code::Library(library));
        }));
    }
    let mut more = Vec::new();
    if has_places(&session.profile()) {
        let session = session.clone();
        more.push(menu_item(gettext("Show S_ource"), move || {
            session.highlight(Some(function));
            session.show_page("source");
        }));
    }
    if is_in_binary(&session.profile(), function) {
        let session = session.clone();
        let label = gettext("_Time This Function");
        more.push(menu_item(label, move || session.time_function(function)));
    }
    vec![filters, more]
}

/// Only code in a file can be probed, unlike that of the kernel or of a JIT.
fn is_in_binary(profile: &Snapshot, function: FunctionId) -> bool {
    let row = profile.functions[function];
    let path = row.library.map(|id| &profile.strings[profile.libraries[id].path]);
    row.kind == CodeKind::User && path.is_some_and(|path| path.starts_with('/'))
}

/// Whether there are lines or addresses for the Source page to show.
pub fn has_places(profile: &Snapshot) -> bool {
    let has_line = |id| profile.frames(id).iter().any(|frame| frame.line != 0);
    profile.locations.entries().any(|(id, location)| location.address != 0 || has_line(id))
}

/// Top Down or Bottom Up, which all trees share.
pub struct DirectionSwitch(pub gtk::Box);

impl DirectionSwitch {
    pub fn new(session: &Rc<Session>) -> Rc<Self> {
        const DIRECTIONS: [Direction; 2] = [Direction::TopDown, Direction::BottomUp];
        let labels = [gettext("Top Down"), gettext("Bottom Up")];
        let chosen = session.clone();
        let buttons =
            widgets::switcher(&labels, move |index| chosen.set_direction(DIRECTIONS[index]));
        let switch = Rc::new(Self(buttons));
        switch.show(session.direction());
        let weak = Rc::downgrade(session);
        session.listen(&switch, move |switch, event| {
            if let (Event::Answered, Some(session)) = (event, weak.upgrade()) {
                switch.show(session.direction());
            }
        });
        switch
    }

    fn show(&self, direction: Direction) {
        let is_first = direction == Direction::TopDown;
        let button = if is_first { self.0.first_child() } else { self.0.last_child() };
        if let Some(button) = button.and_downcast::<gtk::ToggleButton>() {
            button.set_active(true);
        }
    }
}

/// Shows a page's content, or else why there is none.
pub struct OrEmpty {
    pub root: gtk::Overlay,
}

impl OrEmpty {
    pub fn new(content: &impl IsA<gtk::Widget>) -> Self {
        Self { root: gtk::Overlay::builder().child(content).build() }
    }

    pub fn follow(&self, view: &View) {
        let Some(content) = self.root.child() else { return };
        if let Some(old) = content.next_sibling() {
            self.root.remove_overlay(&old);
        }
        content.set_visible(!view.is_empty());
        if content.get_visible() {
            return;
        }
        let icon = "smolder-samples-symbolic";
        let page = if view.query().filters(view.profile()).is_empty() {
            let advice = gettext(
                "Nothing ran on a CPU during this recording. To see why a program waits, record with Waiting switched on.",
            );
            widgets::empty_state(icon, &gettext("No Samples"), &advice)
        } else {
            let advice = gettext("No samples match the current filters.");
            let page = widgets::empty_state(icon, &gettext("Nothing Selected"), &advice);
            let clear = widgets::button(&gettext("_Clear All Filters"), &["pill"]);
            clear.set_action_name(Some("screen.clear"));
            clear.set_halign(gtk::Align::Center);
            page.set_child(Some(&clear));
            page
        };
        self.root.add_overlay(&page);
    }
}
