//! The app as a screen reader sees it, over AT-SPI.

use std::pin::Pin;

use zbus::Connection;
use zbus::wire::{OwnedObjectPath, OwnedVariant};

const ACCESSIBLE: &str = "org.a11y.atspi.Accessible";
const ACTION: &str = "org.a11y.atspi.Action";
const COMPONENT: &str = "org.a11y.atspi.Component";
const PROPERTIES: &str = "org.freedesktop.DBus.Properties";
const PRESSED: u32 = 1 << 20;
const SELECTED: u32 = 1 << 23;
const SENSITIVE: u32 = 1 << 24;
/// A table has some 200 rows of widgets, of which about this many fit on the screen.
const MAX_CHILDREN: usize = 18;

/// A bus name and an object path.
type Address = (String, OwnedObjectPath);

/// A widget that was on the screen when the tree was read.
#[derive(Clone, Debug, PartialEq)]
pub struct Widget {
    address: Address,
    /// Empty if it has none.
    pub name: String,
    pub depth: usize,
}

/// Calls a method of a widget. Gives `None` if the widget is gone.
macro_rules! call {
    ($bus:expr, $address:expr, $interface:expr, $method:expr, $arguments:expr => $reply:ty) => {
        async {
            let ((name, path), arguments) = ($address, $arguments);
            let call = $bus.call_method(Some(&**name), path, Some($interface), $method, &arguments);
            call.await.ok()?.body().deserialize::<$reply>().ok()
        }
    };
}

pub struct Accessibility {
    bus: Connection,
    runtime: tokio::runtime::Runtime,
}

impl Accessibility {
    pub fn connect(address: &str) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let bus = runtime.block_on(zbus::connection::Builder::address(address).build()).unwrap();
        Self { bus, runtime }
    }

    /// Every widget in reading order. Empty until the registry runs.
    pub fn widgets(&self) -> Vec<Widget> {
        let root = "/org/a11y/atspi/accessible/root".try_into().unwrap();
        self.runtime.block_on(walk(self.bus.clone(), ("org.a11y.atspi.Registry".into(), root), 0))
    }

    pub fn role(&self, widget: &Widget) -> String {
        let role = call!(self.bus, &widget.address, ACCESSIBLE, "GetRoleName", () => String);
        self.runtime.block_on(role).unwrap_or_default()
    }

    fn has_state(&self, widget: &Widget, state: u32) -> bool {
        let states = call!(self.bus, &widget.address, ACCESSIBLE, "GetState", () => Vec<u32>);
        self.runtime.block_on(states).is_some_and(|states| states[0] & state != 0)
    }

    pub fn is_selected(&self, widget: &Widget) -> bool {
        self.has_state(widget, SELECTED)
    }

    pub fn is_pressed(&self, widget: &Widget) -> bool {
        self.has_state(widget, PRESSED)
    }

    /// Whether the widget is an enabled button or switch.
    pub fn can_activate(&self, widget: &Widget) -> bool {
        let action = call!(self.bus, &widget.address, ACTION, "GetName", (0,) => String);
        let action = self.runtime.block_on(action).unwrap_or_default().to_lowercase();
        ["click", "toggle"].contains(&&*action) && self.has_state(widget, SENSITIVE)
    }

    pub fn activate(&self, widget: &Widget) {
        self.runtime.block_on(call!(self.bus, &widget.address, ACTION, "DoAction", (0,) => bool));
    }

    /// The widget's x, y, width and height in its window.
    pub fn extents(&self, widget: &Widget) -> Option<(i32, i32, i32, i32)> {
        let address = &widget.address;
        let extents =
            call!(self.bus, address, COMPONENT, "GetExtents", (1u32,) => (i32, i32, i32, i32));
        self.runtime.block_on(extents)
    }
}

/// Asks about siblings at once, since a round trip is slow on a busy machine.
fn walk(
    bus: Connection,
    address: Address,
    depth: usize,
) -> Pin<Box<dyn Future<Output = Vec<Widget>> + Send>> {
    Box::pin(async move {
        let name = call!(bus, &address, PROPERTIES, "Get", (ACCESSIBLE, "Name") => OwnedVariant);
        let children = call!(bus, &address, ACCESSIBLE, "GetChildren", () => Vec<Address>);
        let (Some(name), Some(children)) = tokio::join!(name, children) else { return Vec::new() };
        let mut name = String::try_from(name).unwrap_or_default();
        // GTK 4.8 calls a widget that has no name by its type.
        if ["Gtk", "Adw"].iter().any(|prefix| name.starts_with(prefix)) {
            name.clear();
        }
        let walk_child = |child| tokio::spawn(walk(bus.clone(), child, depth + 1));
        let walks: Vec<_> = children.into_iter().take(MAX_CHILDREN).map(walk_child).collect();
        let mut widgets = vec![Widget { address, name, depth }];
        for walk in walks {
            widgets.extend(walk.await.unwrap());
        }
        widgets
    })
}
