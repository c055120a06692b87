//! A window, which shows one screen at a time: the greeter, a wait, the pad or the analyzer.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::rc::Rc;

use adw::prelude::*;
use gtk::glib::{self, Propagation, clone};
use gtk::{gdk, gio};
use smolder_record::Settings;

use crate::dialogs::{self, Choose};
use crate::i18n::gettext;

use crate::timings::Start;
use crate::{preferences, widgets};

const GROUP: &str = "window";

thread_local! {
    /// Owns the windows. Everything else refers to them weakly, or only for a while.
    static OPEN: RefCell<Vec<Rc<Window>>> = RefCell::default();
    static ROUTES: Cell<Option<Routes>> = const { Cell::new(None) };
}

/// The screens that any other may lead to. The application supplies them, so that no screen needs
/// to import one that leads to it.
#[derive(Clone, Copy)]
pub struct Routes {
    pub greet: fn(&Rc<Window>),
    pub open: fn(&Rc<Window>, Request),
    pub record: fn(&Rc<Window>, Settings),
}

fn routes() -> Routes {
    ROUTES.get().expect("the application sets them as it starts")
}

/// A file to open.
#[derive(Clone)]
pub struct Request {
    pub path: PathBuf,
    /// The program that a `gmon.out` belongs to.
    pub binary: Option<PathBuf>,
    pub page: Option<String>,
    pub asked: Start,
}

impl Request {
    pub fn new(path: PathBuf) -> Self {
        Self { path, binary: None, page: None, asked: Start::now() }
    }
}

pub trait Screen {
    /// A header bar and what lies under it.
    fn widget(&self) -> gtk::Widget;

    /// These get the prefix `screen`.
    fn actions(&self) -> Option<gio::SimpleActionGroup> {
        None
    }

    /// Whether nothing is lost if another screen takes its place.
    fn is_replaceable(&self) -> bool {
        false
    }

    /// May ask the user instead, and then close the window itself.
    fn may_close(self: Rc<Self>) -> bool {
        true
    }
}

pub struct Window {
    pub widget: adw::ApplicationWindow,
    pub toasts: adw::ToastOverlay,
    screen: RefCell<Option<Rc<dyn Screen>>>,
    is_compact: bool,
}

impl Window {
    pub fn set_routes(routes: Routes) {
        ROUTES.set(Some(routes));
    }

    /// A window of the size that the user last chose.
    pub fn new() -> Rc<Self> {
        let window = Self::build(false);
        let size =
            |key, default: i32| preferences::get(GROUP, key).unwrap_or(default).clamp(300, 16_000);
        window.widget.set_default_size(size("width", 1280), size("height", 800));
        window.widget.set_maximized(preferences::get(GROUP, "maximized").unwrap_or(false));
        window
    }

    /// A window no larger than its content.
    pub fn compact() -> Rc<Self> {
        let window = Self::build(true);
        window.widget.set_resizable(false);
        window
    }

    fn build(is_compact: bool) -> Rc<Self> {
        let toasts = adw::ToastOverlay::new();
        let widget = adw::ApplicationWindow::builder().title("Smolder").content(&toasts).build();
        widget.set_application(gio::Application::default().and_downcast_ref::<gtk::Application>());
        let window = Rc::new(Self { widget, toasts, screen: RefCell::default(), is_compact });
        OPEN.with_borrow_mut(|open| open.push(window.clone()));

        let weak = Rc::downgrade(&window);
        window.widget.connect_close_request(move |_| {
            let Some(window) = weak.upgrade() else { return Propagation::Proceed };
            let screen = window.screen.borrow().clone();
            if screen.is_none_or(|screen| screen.may_close()) {
                window.close();
            }
            Propagation::Stop
        });
        widgets::add_action(
            &window.widget,
            "open",
            clone!(
                #[weak]
                window,
                move || {
                    let parent = window.widget.clone();
                    let open = move |path| window.open(Request::new(path));
                    dialogs::choose(&parent, &gettext("Open Recording"), Choose::File, open);
                }
            ),
        );
        window.accept_drops();
        Start::now().note_when_painted("window-painted", &window.widget);
        window
    }

    fn accept_drops(self: &Rc<Self>) {
        let target = gtk::DropTarget::new(gdk::FileList::static_type(), gdk::DragAction::COPY);
        let window = Rc::downgrade(self);
        target.connect_drop(move |_, value, _, _| {
            let (Some(window), Ok(files)) = (window.upgrade(), value.get::<gdk::FileList>()) else {
                return false;
            };
            for file in files.files() {
                window.open(Request::new(file.path().unwrap_or_else(|| file.uri().into())));
            }
            true
        });
        self.toasts.add_controller(target);
    }

    /// Opens a file here, or in a new window if this one is in use.
    pub fn open(self: &Rc<Self>, request: Request) {
        let is_free = self.screen.borrow().as_ref().is_none_or(|screen| screen.is_replaceable());
        let window = if is_free { self.clone() } else { Self::new() };
        (routes().open)(&window, request);
    }

    pub fn record(self: &Rc<Self>, settings: Settings) {
        (routes().record)(self, settings);
    }

    pub fn show_greeter(self: &Rc<Self>) {
        (routes().greet)(self);
    }

    pub fn show(&self, screen: Rc<dyn Screen>) {
        if self.is_closed() {
            return;
        }
        gtk::prelude::GtkWindowExt::set_focus(&self.widget, gtk::Widget::NONE);
        self.widget.set_default_widget(gtk::Widget::NONE);
        self.widget.insert_action_group("screen", screen.actions().as_ref());
        self.toasts.set_child(Some(&screen.widget()));
        self.screen.replace(Some(screen));
        if !self.widget.is_visible() {
            self.widget.present();
        }
    }

    pub fn is_closed(&self) -> bool {
        self.widget.application().is_none()
    }

    /// Closes without asking.
    pub fn close(&self) {
        if !self.is_compact {
            let (width, height) = self.widget.default_size();
            preferences::set(GROUP, "width", width);
            preferences::set(GROUP, "height", height);
            preferences::set(GROUP, "maximized", self.widget.is_maximized());
        }
        self.widget.destroy();
        self.screen.take();
        OPEN.with_borrow_mut(|open| open.retain(|other| other.widget != self.widget));
    }

    /// Each window that has something to lose asks first.
    pub fn close_all() {
        OPEN.with_borrow(Vec::clone).iter().for_each(|window| window.widget.close());
    }
}
