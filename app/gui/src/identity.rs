//! What the desktop knows the app by.

pub const ID: &str = "org.smolder.Smolder";
