//! The header of a D-Bus message in wire format.

use smolder_model::{Builder, Bus, BusMessage, BusMessageKind, Nanos, Strings};
use zbus::message::{self, PrimaryHeader, Type};
use zbus::wire::serialized::{Context, Data};
use zbus::wire::{Endian, ObjectPath, Variant};

const KINDS: [(BusMessageKind, Type); 4] = [
    (BusMessageKind::MethodCall, Type::MethodCall),
    (BusMessageKind::MethodReturn, Type::MethodReturn),
    (BusMessageKind::Error, Type::Error),
    (BusMessageKind::Signal, Type::Signal),
];
/// The body starts at a multiple of this.
const BODY_ALIGNMENT: usize = 8;

/// Fields that the message lacks are empty or 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Header {
    pub kind: BusMessageKind,
    pub serial: u32,
    pub reply_serial: u32,
    pub sender: String,
    pub destination: String,
    pub path: String,
    pub interface: String,
    pub member: String,
    pub error_name: String,
    pub signature: String,
    /// Of the whole message, as the header states it.
    pub size: u32,
    /// For `NameOwnerChanged`: the name and its new owner.
    pub owner_change: Option<(String, String)>,
}

/// The body may be missing. Gives `None` for a damaged header or an unknown type of message.
pub fn parse_header(message: &[u8]) -> Option<Header> {
    let (primary, size) = PrimaryHeader::parse_with_len(message).ok()?;
    let context = Context::new(primary.endian_sig().into(), 0);
    let data = Data::new(message, context);
    let (fields, header_size) = data.deserialize::<message::Header>().ok()?;
    let mut header = Header {
        kind: KINDS.iter().find(|kind| kind.1 == primary.msg_type())?.0,
        serial: primary.serial_num().get(),
        reply_serial: fields.reply_serial().map_or(0, u32::from),
        sender: text(fields.sender()),
        destination: text(fields.destination()),
        path: text(fields.path()),
        interface: text(fields.interface()),
        member: text(fields.member()),
        error_name: text(fields.error_name()),
        signature: fields.signature().to_string_no_parens(),
        size: size.try_into().ok()?,
        owner_change: None,
    };
    if header.sender == "org.freedesktop.DBus"
        && header.member == "NameOwnerChanged"
        && header.signature == "sss"
    {
        let body = message.get(header_size.next_multiple_of(BODY_ALIGNMENT)..).unwrap_or_default();
        let change = Data::new(body, context).deserialize::<(String, String, String)>();
        header.owner_change = change.ok().map(|((name, _, owner), _)| (name, owner));
    }
    Some(header)
}

fn text(field: Option<&impl ToString>) -> String {
    field.map(ToString::to_string).unwrap_or_default()
}

impl Header {
    /// The row for a profile, with its text interned. The caller adds it.
    pub fn to_row(&self, time: Nanos, bus: Bus, builder: &mut Builder) -> BusMessage {
        BusMessage {
            time,
            bus,
            kind: self.kind,
            serial: self.serial,
            reply_serial: self.reply_serial,
            sender: builder.string(&self.sender),
            destination: builder.string(&self.destination),
            path: builder.string(&self.path),
            interface: builder.string(&self.interface),
            member: builder.string(&self.member),
            error_name: builder.string(&self.error_name),
            signature: builder.string(&self.signature),
            size: self.size,
            ..BusMessage::default()
        }
    }
}

/// A message with the row's header. It has no body, and so no signature.
///
/// zbus builds a reply only from its call, which a recording may lack, so the fields are listed here
/// by the specification's codes.
pub fn encode_header(row: &BusMessage, strings: &Strings) -> Vec<u8> {
    const NO_FLAGS: u8 = 0;
    const PROTOCOL_VERSION: u8 = 1;
    const BODY_SIZE: u32 = 0;

    let mut fields: Vec<(u8, Variant)> = Vec::new();
    if let Ok(path) = ObjectPath::try_from(&strings[row.path]) {
        fields.push((1, path.into()));
    }
    let texts = [
        (2, row.interface),
        (3, row.member),
        (4, row.error_name),
        (6, row.destination),
        (7, row.sender),
    ];
    for (code, text) in texts {
        if !strings[text].is_empty() {
            fields.push((code, Variant::from(&strings[text])));
        }
    }
    if row.reply_serial != 0 {
        fields.push((5, row.reply_serial.into()));
    }
    let kind = KINDS.iter().find(|kind| kind.0 == row.kind).map_or(Type::MethodCall, |kind| kind.1);
    let header = (b'l', kind, NO_FLAGS, PROTOCOL_VERSION, BODY_SIZE, row.serial, fields);
    // Only a name with a NUL in it fails, and its message is then written as a damaged one.
    let encoded = zbus::wire::to_bytes(Context::new(Endian::Little, 0), &header);
    let mut bytes = encoded.map(|data| data.to_vec()).unwrap_or_default();
    bytes.resize(bytes.len().next_multiple_of(BODY_ALIGNMENT), 0);
    bytes
}
