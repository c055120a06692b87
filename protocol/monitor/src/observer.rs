//! Turns monitored messages into events, and finds the process behind each name.
//!
//! A bus forgets a client's pid when it disconnects, so we ask at its first message. The answers
//! are read from the monitored traffic itself, in order with everything else.

use std::collections::{HashMap, HashSet, VecDeque};

use smolder_protocol::Nanos;
use smolder_protocol::bus::{BusEvent, MessageKind};
use zbus::{Connection, Message};

use crate::message::copy;
use crate::{BUS_NAME, BUS_PATH};

/// Each has the time from which its answer holds.
enum Question {
    Names(Nanos),
    Owner(Nanos, String),
    Pid(Nanos, String),
    /// The answers to these two follow every message that the bus had before them.
    Probe,
    End,
}

/// What one message came to.
#[derive(Default)]
pub(crate) struct Seen {
    pub events: Vec<BusEvent>,
    /// It is the answer to [`Observer::probe`].
    pub is_probe: bool,
}

pub(crate) struct Observer {
    asker: Connection,
    own_name: String,
    bodies: bool,
    seen: Seen,
    unsent: VecDeque<Question>,
    /// By the serial of our call.
    questions: HashMap<u32, Question>,
    /// The connected clients whose pids have been asked for.
    clients: HashSet<String>,
    ending: bool,
}

impl Observer {
    pub fn new(asker: Connection, bodies: bool) -> Self {
        Self {
            own_name: asker.unique_name().map(ToString::to_string).unwrap_or_default(),
            asker,
            bodies,
            seen: Seen::default(),
            unsent: VecDeque::new(),
            questions: HashMap::new(),
            clients: HashSet::new(),
            ending: false,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.ending && self.questions.is_empty() && self.unsent.is_empty()
    }

    pub async fn ask_for_names(&mut self, time: Nanos) -> zbus::Result<()> {
        self.unsent.push_back(Question::Names(time));
        self.send_questions().await
    }

    pub async fn ask_for_end(&mut self) -> zbus::Result<()> {
        self.unsent.push_back(Question::End);
        self.send_questions().await
    }

    pub fn probe(&mut self) {
        if !self.ending {
            self.unsent.push_back(Question::Probe);
        }
    }

    /// Follow this with [`send_questions`](Self::send_questions).
    pub fn observe(&mut self, message: &Message, time: Nanos) -> zbus::Result<Seen> {
        let copy = copy(message, time, self.bodies);
        if copy.sender == BUS_NAME && copy.destination == self.own_name {
            if let Some(question) = self.questions.remove(&copy.reply_serial) {
                self.take_answer(question, message)?;
            }
        } else if copy.sender != self.own_name && !self.ending {
            let sender = copy.sender.clone();
            let changes_owner = copy.kind == MessageKind::Signal
                && sender == BUS_NAME
                && copy.member == "NameOwnerChanged";
            self.emit(BusEvent::Message(copy));
            if changes_owner
                && let Ok((name, _, owner)) = message.body().deserialize::<(_, String, _)>()
            {
                self.change_owner(time, name, owner);
            } else {
                self.meet(time, &sender);
            }
        }
        Ok(std::mem::take(&mut self.seen))
    }

    fn emit(&mut self, event: BusEvent) {
        self.seen.events.push(event);
    }

    fn change_owner(&mut self, time: Nanos, name: String, owner: String) {
        if name == owner {
            return self.meet(time, &name);
        }
        self.clients.remove(&name);
        self.emit(BusEvent::Name { time, name, owner, pid: 0 });
    }

    fn meet(&mut self, time: Nanos, client: &str) {
        if !client.is_empty() && !self.clients.contains(client) {
            self.clients.insert(client.into());
            self.unsent.push_back(Question::Pid(time, client.into()));
        }
    }

    fn take_answer(&mut self, question: Question, answer: &Message) -> zbus::Result<()> {
        let body = answer.body();
        match question {
            Question::Probe => self.seen.is_probe = true,
            Question::End => self.ending = true,
            // The name's owner has left, which leaves nothing to learn.
            _ if answer.header().error_name().is_some() => {}
            Question::Names(time) => {
                for name in body.deserialize::<Vec<String>>()? {
                    if name.starts_with(':') || name == BUS_NAME {
                        self.meet(time, &name);
                    } else {
                        self.unsent.push_back(Question::Owner(time, name));
                    }
                }
            }
            Question::Owner(time, name) => {
                self.emit(BusEvent::Name { time, name, owner: body.deserialize()?, pid: 0 });
            }
            Question::Pid(time, name) => {
                let pid = body.deserialize::<u32>()? as i32;
                self.emit(BusEvent::Name { time, owner: name.clone(), name, pid });
            }
        }
        Ok(())
    }

    pub async fn send_questions(&mut self) -> zbus::Result<()> {
        let method =
            |name| Message::method_call(BUS_PATH, name).destination(BUS_NAME).interface(BUS_NAME);
        while let Some(question) = self.unsent.pop_front() {
            let call = match &question {
                Question::Names(_) => method("ListNames").build(&()),
                Question::Owner(_, name) => method("GetNameOwner").build(name),
                Question::Pid(_, name) => method("GetConnectionUnixProcessID").build(name),
                Question::Probe | Question::End => method("GetId").build(&()),
            }?;
            self.asker.send(&call).await?;
            self.questions.insert(call.primary_header().serial_num().get(), question);
        }
        Ok(())
    }
}
