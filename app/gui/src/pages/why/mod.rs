//! The page Why It Took This Long: the critical path of the selected call, mark, thread or command.

mod blocks;
mod calls;
mod causes;
mod suggestions;
mod waterfall;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use gtk::Orientation;
use gtk::glib::{self, clone};
use gtk::prelude::*;
use smolder_analysis::{
    Analysis, CriticalPath, Direction, Error, NodeId, PathCause, Query, Subject, Topic, View,
    Weight,
};
use smolder_model::Snapshot;
use smolder_session::Session;
use smolder_session::jobs::Latest;

use crate::i18n::{N_, gettext};
use crate::pages::callgraph::{Outline, Tree};
use crate::pages::finding;
use crate::pages::page::{EXPLAINING, Page, PageKind};
use crate::timings::note_shown;
use crate::widgets::table::Table;
use crate::widgets::{self, Template};
use blocks::Rows;
use calls::{CallRow, Calls};
use suggestions::Suggestion;
use waterfall::Waterfall;

pub const KIND: PageKind = PageKind {
    name: "why",
    title: N_("Why It Took This Long"),
    topic: Topic::Tree,
    uses_timeline: true,
    available: has_waits,
    count: |_| None,
    build: |session| WhyPage::new(session),
};

/// The call tree's share and self columns, which say little of one cause.
const HIDDEN_TREE_COLUMNS: [u32; 2] = [0, 1];
const LAYOUT_DELAY: Duration = Duration::from_millis(50);

fn has_waits(profile: &Snapshot) -> bool {
    Weight::available(profile).contains(&Weight::Critical)
}

/// Whether something is selected that this page explains.
pub fn explains(profile: &Snapshot, query: &Query) -> bool {
    let selection = &query.selection;
    let has_subject =
        selection.call.is_some() || selection.marks.is_some() || selection.threads.is_some();
    has_subject && has_waits(profile)
}

/// Shows this page if it explains the selection, or else what ran meanwhile.
pub fn explain(session: &Session) {
    let is_explained = explains(&session.profile(), &session.query());
    session.show_page(if is_explained { KIND.name } else { EXPLAINING });
}

struct WhyPage {
    template: Template,
    session: Rc<Session>,
    calls: Rc<Calls>,
    waterfall: Rc<Waterfall>,
    causes: Rc<Table<PathCause>>,
    tree: Rc<Tree>,
    path: RefCell<Option<Arc<CriticalPath>>>,
    following: Latest,
    finding_stacks: Latest,
}

/// All that the page shows of a path, but for its stacks.
struct Explanation {
    rows: Rows,
    calls: Vec<CallRow>,
    causes: Vec<PathCause>,
}

impl Explanation {
    fn new(analysis: &Analysis, path: Arc<CriticalPath>) -> Self {
        Self {
            calls: calls::rows(analysis, &path),
            causes: path.causes(analysis.profile(), 0..path.stretches.len()),
            rows: Rows::new(analysis.clone(), path),
        }
    }
}

impl WhyPage {
    fn new(session: &Rc<Session>) -> Rc<Self> {
        let page = Rc::new(Self {
            template: Template::new(include_str!("why.ui")),
            session: session.clone(),
            calls: Calls::new(session),
            waterfall: Waterfall::new(session),
            causes: causes::table(session.current()),
            tree: Tree::new(session),
            path: RefCell::default(),
            following: Latest::default(),
            finding_stacks: Latest::default(),
        });
        page.assemble();
        page.connect();
        page
    }

    fn assemble(&self) {
        let rows: gtk::Box = self.template.get("rows");
        rows.append(&self.calls.root);
        rows.append(&self.waterfall.root);
        crate::timeline::navigation::connect_pointer(&rows, &self.session);
        for column in HIDDEN_TREE_COLUMNS {
            self.tree.table.set_column_visible(column, false);
        }
        let stacks: gtk::Box = self.template.get("stacks");
        stacks.append(self.tree.table.widget());
        let details = widgets::split(Orientation::Horizontal, self.causes.widget(), &stacks, 0.58);
        let chart: gtk::Widget = self.template.get("chart");
        let content: gtk::Box = self.template.get("content");
        content.append(&widgets::split(Orientation::Vertical, &chart, &details, 0.54));
    }

    fn connect(self: &Rc<Self>) {
        self.causes.connect_selected(clone!(
            #[weak(rename_to = page)]
            self,
            move |cause| page.choose(cause.stretches.clone())
        ));
        self.waterfall.connect_chosen(clone!(
            #[weak(rename_to = page)]
            self,
            move |stretches| {
                page.causes.mark(|_| false);
                page.choose(stretches);
            }
        ));
        for name in ["flamegraph", "callgraph"] {
            let session = self.session.clone();
            self.template.get::<gtk::Button>(name).connect_clicked(move |_| {
                session.highlight(None);
                session.change(|query| query.weight = Weight::Critical);
                session.show_page(name);
            });
        }
    }

    fn show(&self, explanation: Explanation) {
        let Explanation { rows, calls, causes } = explanation;
        let path = rows.path.clone();
        self.set_explained(true);
        let sentence: gtk::Label = self.template.get("sentence");
        sentence.set_markup(&finding::markup(&path.sentence));

        let earlier = self.path.replace(Some(path.clone()));
        if earlier.as_ref().is_some_and(|earlier| earlier.stretches == path.stretches) {
            self.waterfall.show(rows);
            return self.choose(self.waterfall.chosen());
        }
        // A time that is being dragged out must not move under the pointer.
        let is_timed = self.session.query().selection.time.is_some();
        let is_new = earlier.is_none_or(|earlier| earlier.subject != path.subject);
        if is_new && !is_timed && !matches!(path.subject, Subject::Command(..)) {
            self.session.zoom_to(path.span());
        }
        let largest = causes[0].stretches.clone();
        self.calls.show(calls);
        self.waterfall.show(rows);
        self.causes.set_rows(causes);
        self.causes.select(|cause| cause.stretches == largest);
        self.choose(largest);
    }

    fn show_obstacle(&self, error: &Error, suggestions: Vec<Suggestion>) {
        self.path.take();
        self.finding_stacks.cancel();
        let status: adw::StatusPage = self.template.get("status");
        if *error == Error::SubjectNotRecorded {
            status.set_title(&gettext("Nothing to Follow"));
            status.set_description(Some(&gettext(
                "The selection takes no time, or its threads were not recorded.",
            )));
        } else {
            status.set_title(&gettext("What Took Long?"));
            status.set_description(Some(&gettext(
                "Select a D-Bus call, a mark or a thread to see what it waited for.",
            )));
        }
        suggestions::show(&self.template.get("suggestions"), suggestions, &self.session);
        self.set_explained(false);
    }

    fn set_explained(&self, is_explained: bool) {
        self.template.get::<gtk::Widget>("content").set_visible(is_explained);
        self.template.get::<gtk::Widget>("status").set_visible(!is_explained);
    }

    /// Marks the stretches with these indices, and shows their stacks.
    fn choose(&self, stretches: Vec<usize>) {
        let Some(path) = self.path.borrow().clone() else { return };
        self.waterfall.set_chosen(stretches.clone());
        let analysis = self.session.analysis();
        let shape = self.session.query().shape;
        let work = move || {
            let view = analysis.view_of_stretches(&path, &stretches, &shape).ok()?;
            let causes = path.causes(analysis.profile(), stretches);
            let mut outline = Outline::new(view.tree(Direction::TopDown));
            let end = outline.open_hottest(NodeId::ROOT);
            let function = causes.first()?.function;
            let frames = outline.tree.path(end);
            let own = frames.iter().rfind(|node| node.label.function() == function);
            let selected = own.filter(|_| function.is_some()).map_or(end, |node| node.id);
            Some((causes::describe(&analysis, &causes), outline.rows(), outline, selected))
        };
        let heading: gtk::Label = self.template.get("chosen");
        let tree = self.tree.clone();
        self.finding_stacks.run(work, move |found| {
            let Some((description, rows, outline, selected)) = found else { return };
            heading.set_text(&description);
            heading.set_tooltip_text(Some(&description));
            tree.show(outline, rows, selected);
            // A table can scroll to a row only once it has been laid out.
            let table = Rc::downgrade(&tree.table);
            glib::timeout_add_local_once(LAYOUT_DELAY, move || {
                if let Some(table) = table.upgrade()
                    && let Some(shown) = table.selected()
                {
                    table.select(|row| row.node.id == shown.node.id);
                }
            });
        });
    }
}

impl Page for WhyPage {
    fn widget(&self) -> gtk::Widget {
        self.template.get("root")
    }

    fn refresh(self: Rc<Self>, view: View) {
        let work = move || {
            let analysis = view.analysis();
            match analysis.critical_path(&view.query().selection) {
                Ok(path) => Ok(Explanation::new(analysis, path)),
                Err(error) => Err((error, suggestions::find(&view))),
            }
        };
        let page = self.clone();
        self.following.run(work, move |found| {
            match found {
                Ok(explanation) => page.show(explanation),
                Err((error, suggestions)) => page.show_obstacle(&error, suggestions),
            }
            note_shown(&page.session, &page.widget());
        });
    }
}
