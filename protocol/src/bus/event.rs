//! The content of a [`Bus`](crate::Bus) record: a tag, a time, and the fields that the tag calls for.

use crate::Nanos;
use crate::wire::{Field, Reader, ShortText};

#[derive(Clone, Debug, PartialEq)]
pub enum BusEvent {
    Message(BusMessage),
    /// `name` now belongs to the connection `owner`, or to none if that is empty. The pid comes
    /// with the owner's unique name, and is 0 otherwise.
    Name {
        time: Nanos,
        name: String,
        owner: String,
        pid: i32,
    },
    /// The connection broke, and nothing follows.
    Ended {
        time: Nanos,
        reason: String,
    },
}

/// Numbered as in D-Bus, and as the event's tag.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MessageKind {
    #[default]
    MethodCall = 1,
    MethodReturn = 2,
    Error = 3,
    Signal = 4,
}

const NAME: u8 = 16;
const ENDED: u8 = 17;

/// A message's header. Absent fields are empty or 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BusMessage {
    /// When the bus had it, at the latest.
    pub time: Nanos,
    pub kind: MessageKind,
    pub serial: u32,
    pub reply_serial: u32,
    pub size: u32,
    pub sender: String,
    pub destination: String,
    pub path: String,
    pub interface: String,
    pub member: String,
    pub error_name: String,
    pub signature: String,
    /// The arguments as text, if bodies were asked for.
    pub body: String,
    /// How much earlier the bus may have had it; 0 if `time` is true to a millisecond. Collectors
    /// of the first release do not say.
    pub slack: Option<Nanos>,
}

impl BusEvent {
    pub fn encode(&self, out: &mut Vec<u8>) {
        let text = |text: &str, out: &mut Vec<u8>| ShortText(text).put(out);
        match self {
            Self::Message(message) => {
                (message.kind as u8).put(out);
                message.time.put(out);
                for number in [message.serial, message.reply_serial, message.size] {
                    number.put(out);
                }
                text(&message.sender, out);
                text(&message.destination, out);
                text(&message.path, out);
                text(&message.interface, out);
                text(&message.member, out);
                text(&message.error_name, out);
                text(&message.signature, out);
                text(&message.body, out);
                if let Some(slack) = message.slack {
                    slack.put(out);
                }
            }
            Self::Name { time, name, owner, pid } => {
                NAME.put(out);
                time.put(out);
                pid.put(out);
                text(name, out);
                text(owner, out);
            }
            Self::Ended { time, reason } => {
                ENDED.put(out);
                time.put(out);
                text(reason, out);
            }
        }
    }

    /// `None` for an event that is damaged, or of a kind that this version does not know.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let text = |fields: &mut Reader| ShortText::get(fields).map(|text| text.0.to_owned());
        let fields = &mut Reader::new(bytes);
        let tag = u8::get(fields)?;
        let time = Nanos::get(fields)?;
        let kind = match tag {
            1 => MessageKind::MethodCall,
            2 => MessageKind::MethodReturn,
            3 => MessageKind::Error,
            4 => MessageKind::Signal,
            NAME => {
                let pid = i32::get(fields)?;
                return Some(Self::Name { time, pid, name: text(fields)?, owner: text(fields)? });
            }
            ENDED => return Some(Self::Ended { time, reason: text(fields)? }),
            _ => return None,
        };
        Some(Self::Message(BusMessage {
            time,
            kind,
            serial: u32::get(fields)?,
            reply_serial: u32::get(fields)?,
            size: u32::get(fields)?,
            sender: text(fields)?,
            destination: text(fields)?,
            path: text(fields)?,
            interface: text(fields)?,
            member: text(fields)?,
            error_name: text(fields)?,
            signature: text(fields)?,
            body: text(fields)?,
            slack: Nanos::get(fields),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(event: &BusEvent) -> Vec<u8> {
        let mut bytes = Vec::new();
        event.encode(&mut bytes);
        bytes
    }

    fn error(slack: Option<Nanos>) -> BusEvent {
        BusEvent::Message(BusMessage {
            time: 5,
            kind: MessageKind::Error,
            serial: 1,
            reply_serial: 2,
            size: 3,
            sender: "s".into(),
            destination: "d".into(),
            path: "p".into(),
            interface: "i".into(),
            member: "m".into(),
            error_name: "e".into(),
            signature: "g".into(),
            body: "b".into(),
            slack,
        })
    }

    #[test]
    fn events_have_the_bytes_of_the_first_release_and_refuse_missing_fields() {
        let message = b"\x03\x05\0\0\0\0\0\0\0\x01\0\0\0\x02\0\0\0\x03\0\0\0\
                        \x01\0s\x01\0d\x01\0p\x01\0i\x01\0m\x01\0e\x01\0g\x01\0b";
        let events: [(BusEvent, &[u8]); 3] = [
            (error(None), message),
            (
                BusEvent::Name { time: 6, name: "a.b".into(), owner: ":1.2".into(), pid: 9 },
                b"\x10\x06\0\0\0\0\0\0\0\x09\0\0\0\x03\0a.b\x04\0:1.2",
            ),
            (BusEvent::Ended { time: 7, reason: "no".into() }, b"\x11\x07\0\0\0\0\0\0\0\x02\0no"),
        ];
        for (event, bytes) in events {
            assert_eq!(encoded(&event), bytes);
            assert_eq!(BusEvent::decode(bytes), Some(event));
            assert!((0..bytes.len()).all(|cut| BusEvent::decode(&bytes[..cut]).is_none()));
        }
    }

    #[test]
    fn later_fields_come_at_the_end() {
        let mut bytes = encoded(&error(Some(9)));
        assert!(bytes.starts_with(&encoded(&error(None))));
        bytes.extend(b"a later field");
        assert_eq!(BusEvent::decode(&bytes), Some(error(Some(9))));
    }
}
