//! What is kept of a message.

use std::fmt::Write;

use smolder_protocol::Nanos;
use smolder_protocol::bus::{BusMessage, MessageKind};
use zbus::message::{Body, Type};

/// Longer bodies are kept by size alone, since decoding takes many times their size in memory.
const MAX_DECODED_BODY: usize = 64 * 1024;
/// Names are at most 255 bytes long, but paths and bodies have no limit of their own.
const MAX_TEXT: usize = 4096;

pub fn copy(message: &zbus::Message, time: Nanos, with_body: bool) -> BusMessage {
    fn text(field: Option<&impl ToString>) -> String {
        field.map(|field| shortened(field.to_string())).unwrap_or_default()
    }

    let header = message.header();
    BusMessage {
        time,
        kind: match header.message_type() {
            Type::MethodCall => MessageKind::MethodCall,
            Type::MethodReturn => MessageKind::MethodReturn,
            Type::Error => MessageKind::Error,
            Type::Signal => MessageKind::Signal,
        },
        serial: header.primary().serial_num().get(),
        reply_serial: header.reply_serial().map_or(0, |serial| serial.get()),
        size: message.data().len() as u32,
        sender: text(header.sender()),
        destination: text(header.destination()),
        path: text(header.path()),
        interface: text(header.interface()),
        member: text(header.member()),
        error_name: text(header.error_name()),
        signature: header.signature().to_string_no_parens(),
        body: if with_body { body_text(&message.body()) } else { String::new() },
        slack: None,
    }
}

fn body_text(body: &Body) -> String {
    let mut text = String::new();
    if body.len() > MAX_DECODED_BODY {
        text.push('…');
    } else if let Ok(arguments) = body.deserialize::<zbus::Structure<'_>>() {
        let _ = write!(text, "{arguments}");
    }
    shortened(text)
}

fn shortened(mut text: String) -> String {
    if text.len() > MAX_TEXT {
        text.truncate(text.floor_char_boundary(MAX_TEXT));
        text.push('…');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(password: &str) -> zbus::Message {
        let call = zbus::Message::method_call("/vault", "Unlock").interface("org.example.Vault");
        call.build(&(7, password)).unwrap()
    }

    #[test]
    fn bodies_are_kept_only_when_asked_for() {
        let header = copy(&call("hunter2"), 5, false);
        assert_eq!((&*header.member, &*header.signature, &*header.body), ("Unlock", "is", ""));
        assert_eq!(copy(&call("hunter2"), 5, true).body, r#"(7, "hunter2")"#);
        let long = copy(&call(&"é".repeat(9000)), 5, true).body;
        assert!(long.ends_with("é…") && long.len() < MAX_TEXT + 4);
    }
}
