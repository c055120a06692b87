//! Asks polkit whether a caller may record.
//!
//! polkit's library needs a GLib main loop, or it would not notice that polkitd has restarted.
//! That loop has a thread of its own, on which any number of prompts can be open at once.

use std::io;

use futures_lite::future;
use polkit::{AuthorizationResult, CheckAuthorizationFlags, SystemBusName};
use smolder_protocol::service::ServiceError;
use tokio::sync::{mpsc, oneshot};

type Verdict = Result<(), ServiceError>;

struct Question {
    caller: String,
    action: &'static str,
    answer: oneshot::Sender<Verdict>,
}

pub struct Authority {
    questions: mpsc::UnboundedSender<Question>,
}

impl Authority {
    pub fn start() -> io::Result<Self> {
        let (questions, inbox) = mpsc::unbounded_channel();
        let answer = move || glib::MainContext::default().block_on(answer_all(inbox));
        std::thread::Builder::new().name("polkit".into()).spawn(answer)?;
        Ok(Self { questions })
    }

    /// Waits for the user if polkit prompts. Dropping the future closes the prompt.
    pub async fn check(&self, caller: &str, action: &'static str) -> Verdict {
        let (answer, verdict) = oneshot::channel();
        let _ = self.questions.send(Question { caller: caller.into(), action, answer });
        verdict.await.unwrap_or_else(|_| Err(unavailable("its thread has ended")))
    }
}

async fn answer_all(mut inbox: mpsc::UnboundedReceiver<Question>) {
    let mut connected = None;
    while let Some(question) = inbox.recv().await {
        match connected
            .take()
            .map_or_else(|| polkit::Authority::sync(None::<&gio::Cancellable>), Ok)
        {
            Ok(authority) => {
                glib::spawn_future_local(answer_one(authority.clone(), question));
                connected = Some(authority);
            }
            Err(error) => drop(question.answer.send(Err(unavailable(error)))),
        }
    }
}

async fn answer_one(authority: polkit::Authority, question: Question) {
    let Question { caller, action, mut answer } = question;
    // A bus name is never reused, as a process id could be while the prompt is open.
    let subject = SystemBusName::new(&caller);
    let flags = CheckAuthorizationFlags::ALLOW_USER_INTERACTION;
    let check = authority.check_authorization_future(&subject, action, None, flags);
    let abandoned = async {
        answer.closed().await;
        None
    };
    if let Some(result) = future::or(async { Some(check.await) }, abandoned).await {
        let _ = answer.send(result.map_err(unavailable).and_then(|it| verdict(it, action)));
    }
}

fn verdict(result: AuthorizationResult, action: &str) -> Verdict {
    if result.is_authorized() {
        Ok(())
    } else if result.details().is_some_and(|details| details.lookup("polkit.dismissed").is_some()) {
        Err(ServiceError::Dismissed("The password prompt was dismissed.".into()))
    } else if result.is_challenge() {
        Err(ServiceError::NoAgent("A password is needed, and no agent can ask for it.".into()))
    } else {
        Err(ServiceError::NotAuthorized(format!("polkit refused {action}.")))
    }
}

fn unavailable(cause: impl std::fmt::Display) -> ServiceError {
    ServiceError::NoAuthority(format!("polkit could not be asked: {cause}"))
}
