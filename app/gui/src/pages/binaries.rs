//! The binaries that lack names or lines, and the ways to get them.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use adw::prelude::*;
use gtk::glib::{self, clone};
use smolder_analysis::{Analysis, Topic, View};
use smolder_model::{CodeKind, LibraryId, Snapshot};
use smolder_session::Session;
use smolder_session::jobs::{self, Latest};
use smolder_unwind::symbolize::{self, Options, Outcome, Progress, debuginfod_servers};

use crate::dialogs::{self, Choose};
use crate::i18n::{N_, gettext, gettext_f, ngettext_f};
use crate::pages::page::{Page, PageKind};
use crate::text;
use crate::widgets::{self, Template};

pub const KIND: PageKind = PageKind {
    name: "binaries",
    title: N_("Missing Names"),
    topic: Topic::Costs,
    uses_timeline: false,
    available: |profile| {
        profile.libraries.iter().any(|library| !profile.strings[library.path].is_empty())
    },
    count: |view| Some(view.unnamed_code().len()),
    build: |session| BinariesPage::new(session),
};

/// A whole system has hundreds of binaries, and the rest have next to no samples.
const MAX_ROWS: usize = 50;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

struct Row {
    library: Option<LibraryId>,
    self_share: f64,
    total_share: f64,
}

/// Shared with the thread that does the work.
#[derive(Default)]
struct Job {
    cancelled: AtomicBool,
    /// The binary in hand, its position and their number.
    progress: Mutex<(String, usize, usize)>,
}

struct BinariesPage {
    root: gtk::Box,
    session: Rc<Session>,
    template: Template,
    listed: RefCell<Vec<LibraryId>>,
    listing: Latest,
    job: RefCell<Option<Arc<Job>>>,
}

impl BinariesPage {
    fn new(session: &Rc<Session>) -> Rc<Self> {
        let template = Template::new(include_str!("binaries.ui"));
        let [download, folder, again, cancel] =
            ["download", "folder", "again", "cancel"].map(|id| template.get::<gtk::Button>(id));
        download.set_tooltip_text(Some(&download_hint()));
        let page = Rc::new(Self {
            root: template.get("root"),
            session: session.clone(),
            template,
            listed: RefCell::default(),
            listing: Latest::default(),
            job: RefCell::default(),
        });
        download.connect_clicked(clone!(
            #[weak]
            page,
            move |_| {
                let listed = page.listed.borrow().clone();
                page.download(listed);
            }
        ));
        folder.connect_clicked(clone!(
            #[weak]
            page,
            move |_| page.search_folder()
        ));
        again.connect_clicked(clone!(
            #[weak]
            page,
            move |_| page.start(Options::default())
        ));
        cancel.connect_clicked(clone!(
            #[weak]
            page,
            move |_| page.cancel()
        ));
        page
    }

    fn show(self: &Rc<Self>, unnamed: &[Row], without_lines: &[Row]) {
        self.listed
            .replace(unnamed.iter().chain(without_lines).filter_map(|row| row.library).collect());
        let is_complete = unnamed.is_empty() && without_lines.is_empty();
        self.set_visible("nothing", is_complete);
        self.set_visible("scroller", !is_complete);
        for (id, rows) in [("unnamed", unnamed), ("without_lines", without_lines)] {
            let list: gtk::ListBox = self.template.get(id);
            while let Some(old) = list.first_child() {
                list.remove(&old);
            }
            rows.iter().for_each(|row| list.append(&self.row(row)));
            self.set_visible(&format!("{id}_group"), !rows.is_empty());
        }
    }

    fn set_visible(&self, id: &str, is_visible: bool) {
        self.template.get::<gtk::Widget>(id).set_visible(is_visible);
    }

    /// Shows what a job is doing, or else the buttons that start one.
    fn show_status(&self, status: Option<&str>) {
        self.set_visible("idle", status.is_none());
        self.set_visible("busy", status.is_some());
        self.template.get::<gtk::Label>("status").set_text(status.unwrap_or_default());
    }

    fn row(self: &Rc<Self>, row: &Row) -> adw::ActionRow {
        let profile = self.session.profile();
        let library = row.library.map(|id| profile.libraries[id]).unwrap_or_default();
        let name =
            row.library.map_or(gettext("Unknown code"), |_| profile.strings[library.name].into());
        // Smolder's own command is what the buttons here do.
        let advice = library.advice.filter(|advice| !advice.asks_to_symbolize());
        let advice = advice.map(|advice| &profile.strings[advice.text]);
        let markup = |text: &str| glib::markup_escape_text(&text::printable(text));
        let subtitle = markup(advice.unwrap_or(&profile.strings[library.path]));
        let widget = adw::ActionRow::builder().title(markup(&name)).subtitle(subtitle).build();
        widgets::set_name(&widget, &name);

        let own = text::percent(row.self_share);
        let total = text::percent(row.total_share);
        let shares = gettext_f("{self} self\n{total} total", &[("self", &own), ("total", &total)]);
        let shares = gtk::Label::builder().label(shares).justify(gtk::Justification::Right);
        widget.add_suffix(&shares.css_classes(["dim-label", "caption", "numeric"]).build());
        let add_button = |icon: &str, label: String, is_offered: bool| {
            let button =
                gtk::Button::builder().icon_name(icon).has_frame(false).valign(gtk::Align::Center);
            let button = widgets::named(button.build(), &label);
            // It keeps its room, so that the shares line up.
            button.set_child_visible(is_offered);
            widget.add_suffix(&button);
            button
        };
        let values = [("binary", &name as &dyn std::fmt::Display)];
        let command = advice.unwrap_or_default().to_owned();
        add_button(
            "edit-copy-symbolic",
            gettext_f("Copy the Advice for {binary}", &values),
            advice.is_some(),
        )
        .connect_clicked(move |button| widgets::copy(button, &command));
        let only = row.library;
        let has_build_id = !profile.strings[library.build_id].is_empty();
        add_button(
            "folder-download-symbolic",
            gettext_f("Download Names for {binary}", &values),
            has_build_id,
        )
        .connect_clicked(clone!(
            #[weak(rename_to = page)]
            self,
            move |_| page.download(Vec::from_iter(only))
        ));
        widget
    }

    fn download(self: Rc<Self>, libraries: Vec<LibraryId>) {
        self.start(Options { debuginfod: true, only: Some(libraries), ..Options::default() });
    }

    fn search_folder(self: Rc<Self>) {
        let parent = self.root.clone();
        dialogs::choose(
            &parent,
            &gettext("Folder with Debug Files"),
            Choose::Folder,
            move |folder| {
                self.start(Options { debug_directories: vec![folder], ..Options::default() });
            },
        );
    }

    fn start(self: Rc<Self>, options: Options) {
        if self.job.borrow().is_some() {
            return;
        }
        let job = Arc::new(Job::default());
        let before = self.session.analysis();
        self.job.replace(Some(job.clone()));
        self.show_status(Some(""));
        let page = Rc::downgrade(&self);
        glib::timeout_add_local(PROGRESS_INTERVAL, move || {
            page.upgrade().is_some_and(|page| page.show_progress()).into()
        });
        let report = move |Progress { library, done, total, .. }: Progress| {
            if let Ok(mut shown) = job.progress.lock() {
                *shown = (library.into(), done + 1, total);
            }
            !job.cancelled.load(Ordering::Relaxed)
        };
        let page = Rc::downgrade(&self);
        let work = move || {
            let (named, outcomes) =
                symbolize::symbolize(Snapshot::clone(before.profile()), &options, report)?;
            Ok((Analysis::with_categories(Arc::new(named), before.categories().clone()), outcomes))
        };
        jobs::spawn(work, move |result| {
            if let Some(page) = page.upgrade() {
                page.finish(result);
            }
        });
    }

    /// Returns whether a job is still running.
    fn show_progress(&self) -> bool {
        let Some(job) = self.job.borrow().clone() else { return false };
        if let Ok((binary, position @ 1.., total)) = job.progress.lock().as_deref() {
            let values: [(_, &dyn std::fmt::Display); 3] =
                [("binary", binary), ("position", position), ("total", total)];
            let status = gettext_f("Getting names for {binary} ({position} of {total})…", &values);
            self.show_status(Some(&text::printable(&status)));
        }
        true
    }

    fn cancel(&self) {
        if let Some(job) = &*self.job.borrow() {
            job.cancelled.store(true, Ordering::Relaxed);
        }
    }

    fn finish(&self, result: Result<(Analysis, Vec<Outcome>), symbolize::Error>) {
        self.job.take();
        self.show_status(None);
        let (analysis, outcomes) = match result {
            Ok(named) => named,
            Err(symbolize::Error::Cancelled) => return,
            Err(error) => {
                return dialogs::error(
                    &self.root,
                    &gettext("Could Not Download Names"),
                    &text::error(&error),
                );
            }
        };
        let gained = outcomes.iter().filter(|outcome| outcome.has_gained()).count() as u64;
        if gained == 0 {
            let causes = outcomes
                .iter()
                .filter_map(|it| Some(format!("{}: {}", it.library, it.obstacle.as_ref()?)));
            let causes = causes.take(8).map(|cause| text::printable(&cause));
            let body: Vec<_> =
                [gettext("No file had anything to add.")].into_iter().chain(causes).collect();
            return dialogs::error(&self.root, &gettext("No Names Found"), &body.join("\n"));
        }
        let message = ngettext_f(
            "Added names to {count} binary",
            "Added names to {count} binaries",
            gained,
            &[],
        );
        widgets::toast(&self.root, &message);
        self.session.replace(analysis);
    }
}

impl Drop for BinariesPage {
    fn drop(&mut self) {
        self.cancel();
    }
}

impl Page for BinariesPage {
    fn widget(&self) -> gtk::Widget {
        self.root.clone().upcast()
    }

    fn refresh(self: Rc<Self>, view: View) {
        let page = Rc::downgrade(&self);
        self.listing.run(
            move || rows(&view),
            move |(unnamed, without_lines)| {
                if let Some(page) = page.upgrade() {
                    page.show(&unnamed, &without_lines);
                }
            },
        );
    }
}

fn download_hint() -> String {
    match debuginfod_servers().join(", ") {
        servers if servers.is_empty() => gettext("Needs a server in DEBUGINFOD_URLS"),
        servers => gettext_f(
            "Sends the build ids of these binaries to {servers}",
            &[("servers", &servers)],
        ),
    }
}

/// The binaries with unnamed code, and then the others that have no lines.
fn rows(view: &View) -> (Vec<Row>, Vec<Row>) {
    let profile = view.profile();
    let mut has_lines = vec![false; profile.libraries.len()];
    for (id, location) in profile.locations.entries() {
        if let Some(library) = location.library {
            has_lines[library.0 as usize] |= profile.frames(id).iter().any(|frame| frame.line != 0);
        }
    }
    let unnamed = view.unnamed_code();
    let mut others = view.libraries();
    others.retain(|row| {
        let Some(id) = row.key else { return false };
        let library = profile.libraries[id];
        let can_gain =
            library.kind == CodeKind::User && !profile.strings[library.build_id].is_empty();
        can_gain && !has_lines[id.0 as usize] && unnamed.iter().all(|listed| listed.key != row.key)
    });
    let [unnamed, others] = [unnamed, others].map(|totals| {
        let rows = totals.into_iter().take(MAX_ROWS).map(|row| Row {
            library: row.key,
            self_share: view.share(row.self_weight),
            total_share: view.share(row.total),
        });
        rows.collect()
    });
    (unnamed, others)
}
