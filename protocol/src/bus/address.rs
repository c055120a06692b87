//! Which bus is meant.

use zbus::Connection;
use zbus::connection::Builder;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BusAddress {
    System,
    Session,
    /// In D-Bus's own notation, such as `unix:path=/run/bus`.
    Other(String),
}

impl BusAddress {
    pub async fn connect(&self) -> zbus::Result<Connection> {
        let builder = match self {
            Self::System => Builder::system(),
            Self::Session => Builder::session(),
            Self::Other(address) => Builder::address(address.as_str()),
        };
        builder.build().await
    }
}
