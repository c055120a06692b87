//! The D-Bus page: messages and methods, beside what ran to serve the selected ones.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use gtk::Orientation;
use gtk::glib::{self, clone};
use gtk::prelude::*;
use smolder_analysis::activity::MethodSummary;
use smolder_analysis::{Direction, NodeId, Selection, Topic, View};
use smolder_session::jobs::Latest;
use smolder_session::{CurrentAnalysis, Session};

use super::columns::{self, Columns};
use super::facts::Pane;
use super::listing::Listing;
use super::message;
use crate::i18n::{N_, gettext};
use crate::pages::callgraph::{Outline, Tree};
use crate::pages::page::{EXPLAINING, Page, PageKind};
use crate::pages::why;
use crate::widgets;
use crate::widgets::table::{Column, Table};

pub const KIND: PageKind = PageKind {
    name: "dbus",
    title: N_("D-Bus"),
    topic: Topic::ProcessEvents,
    uses_timeline: true,
    available: |profile| !profile.tables.bus_messages.is_empty(),
    count: |view| Some(view.analysis().activity().messages(view.scope(), "").len()),
    build: |session| BusPage::new(session),
};

const METHODS_TAB: usize = 1;
/// Self and samples, for which the call tree has no room here.
const HIDDEN_TREE_COLUMNS: [u32; 2] = [1, 2];

struct BusPage {
    listing: Listing,
    messages: Rc<Table<u32>>,
    methods: Rc<Table<MethodSummary>>,
    details: Pane,
    /// The call trees beside the messages and beside the methods.
    trees: [Rc<Tree>; 2],
    /// Picking a call selects it for all pages, but must not empty the list that it came from.
    pick: RefCell<Option<Pick>>,
    building: Latest,
}

struct Pick {
    listed: Selection,
    served: Selection,
}

impl BusPage {
    fn new(session: &Rc<Session>) -> Rc<Self> {
        let messages = Table::new(&gettext("D-Bus messages"), message::columns(session.current()));
        let methods = Table::new(&gettext("D-Bus methods"), method_columns(session.current()));
        messages.keep_selection_by(PartialEq::eq);
        methods.keep_selection_by(|a, b| a.interface == b.interface && a.member == b.member);
        let details = Pane::new(&gettext("Message details"), &gettext("No message is selected"));
        let trees = [(); 2].map(|()| Tree::new(session));
        for (tree, column) in trees.iter().flat_map(|tree| HIDDEN_TREE_COLUMNS.map(|it| (tree, it)))
        {
            tree.table.set_column_visible(column, false);
        }
        let beside =
            widgets::split(Orientation::Vertical, &details.0, trees[0].table.widget(), 0.4);
        let tabs = [
            widgets::split(Orientation::Horizontal, messages.widget(), &beside, 0.69),
            widgets::split(
                Orientation::Horizontal,
                methods.widget(),
                trees[1].table.widget(),
                0.66,
            ),
        ];
        let page = Rc::new_cyclic(|page: &Weak<Self>| {
            let tabs = [
                (gettext("Messages"), tabs[0].upcast_ref()),
                (gettext("Methods"), tabs[1].upcast_ref()),
            ];
            let listing = Listing::new(session, page, &gettext("Search messages"), &tabs);
            listing.add_hint(&gettext(
                "Selecting a call filters every page to its service and its time",
            ));
            let (pick, building) = Default::default();
            Self { listing, messages, methods, details, trees, pick, building }
        });
        page.connect();
        page
    }

    fn connect(self: &Rc<Self>) {
        self.messages.connect_selected(clone!(
            #[weak(rename_to = page)]
            self,
            move |&index| {
                let analysis = &page.listing.session.analysis();
                page.details.show(&message::facts(analysis, index));
                page.pick(analysis.activity().served_call(index).map(|call| call.selection()));
            }
        ));
        self.methods.connect_selected(clone!(
            #[weak(rename_to = page)]
            self,
            move |method| {
                let analysis = &page.listing.session.analysis();
                let scope = analysis.scope(&page.listed(&page.listing.session.query().selection));
                let messages = analysis.activity().messages(&scope, &page.listing.search.text());
                page.pick(Some(analysis.activity().served_calls(&messages, method)));
            }
        ));
        let session = self.listing.session.clone();
        self.messages.connect_activated(move |_| why::explain(&session));
        let session = self.listing.session.clone();
        self.methods.connect_activated(move |_| session.show_page(EXPLAINING));
    }

    /// The selection that the lists obey, given the one that the other pages do.
    fn listed(&self, selection: &Selection) -> Selection {
        let pick = self.pick.borrow();
        let pick = pick.as_ref().filter(|pick| pick.served == *selection);
        pick.map_or(selection, |pick| &pick.listed).clone()
    }

    /// A message that nothing served undoes the last pick.
    fn pick(&self, served: Option<Selection>) {
        let session = &self.listing.session;
        let listed = self.listed(&session.query().selection);
        let selection = served.clone().unwrap_or_else(|| listed.clone());
        self.pick.replace(served.map(|served| Pick { listed, served }));
        session.change(|query| query.selection = selection);
    }

    fn show_served(&self, view: View, is_picked: bool) {
        let tree = self.trees[self.listing.tab()].clone();
        if !is_picked {
            self.building.cancel();
            tree.table.set_placeholder(&gettext("Select a call to see what ran to serve it"));
            return tree.table.set_rows(Vec::new());
        }
        let work = move || {
            let mut outline = Outline::new(view.tree(Direction::TopDown));
            let hottest = outline.open_hot_code().map_or(NodeId::ROOT, |node| node.id);
            (outline.rows(), outline, hottest)
        };
        self.building.run(work, move |(rows, outline, hottest)| {
            tree.table.set_placeholder(&gettext("The service was not sampled meanwhile"));
            tree.show(outline, rows, hottest);
            tree.table.center_selection();
        });
    }
}

impl Page for BusPage {
    fn widget(&self) -> gtk::Widget {
        self.listing.root.clone().upcast()
    }

    fn refresh(self: Rc<Self>, view: View) {
        // The view can lag behind a pick, and would then be mistaken for another selection.
        let selection = self.listing.session.query().selection;
        let listed = self.listed(&selection);
        self.show_served(view, listed != selection);
        if self.listing.tab() == METHODS_TAB {
            let table = self.methods.clone();
            self.listing.load(
                listed,
                |asked| {
                    let activity = asked.analysis.activity();
                    activity.method_summaries(&activity.messages(&asked.scope, &asked.words))
                },
                move |rows| table.set_rows(rows),
            );
        } else {
            let table = self.messages.clone();
            self.listing.load(
                listed,
                |asked| asked.analysis.activity().messages(&asked.scope, &asked.words),
                move |rows| table.set_rows(rows),
            );
        }
    }

    fn search_entry(&self) -> Option<gtk::SearchEntry> {
        Some(self.listing.search.clone())
    }
}

fn method_columns(analysis: &CurrentAnalysis) -> Vec<Column<MethodSummary>> {
    let make = Columns(analysis.clone());
    let mut all = vec![
        make.text(gettext("Method"), 140, |it, row: &MethodSummary| {
            &it.profile().strings[row.member]
        })
        .expand(),
        columns::count(gettext("Calls"), |row: &MethodSummary| row.calls).width(60),
        columns::alarming_count(gettext("Errors"), |row| row.errors),
    ];
    all.extend(
        columns::durations(gettext("Total"), |row: &MethodSummary| row.latencies)
            .into_iter()
            .take(3)
            .map(Column::optional),
    );
    if analysis.get().profile().tables.bus_messages.iter().any(|message| message.slack > 0) {
        // Translators: calls whose latency is known only between two bounds, and so is left out.
        all.push(columns::count(gettext("Untimed"), |row: &MethodSummary| row.bounded).optional());
    }
    all.push(
        make.text(gettext("Interface"), 90, |it, row: &MethodSummary| {
            &it.profile().strings[row.interface]
        })
        .expand()
        .optional(),
    );
    all
}
