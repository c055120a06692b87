//! Says in one sentence where most of a path's time went.

use smolder_model::*;

use super::causes::{is_estimate, largest, main_other, total};
use super::stacks::Part;
use super::{PathCall, Stretch, Subject, length};
use crate::labels::thread_name;
use crate::waits::{innermost_function, public_name};
use crate::{Analysis, FileAccess, Marks, N_, Reason, Sentence, text};

/// The whole sentence, and one of the cause alone.
pub(super) fn explain(
    analysis: &Analysis,
    subject: &Subject,
    stretches: &[Stretch],
    calls: &[PathCall],
    parts: &[Part],
) -> (Sentence, Sentence) {
    let profile = &**analysis.profile();
    let cause = MainCause::new(profile, stretches, parts);
    let names = Names { analysis, calls };
    let (title, owner) = names.of_subject(subject, stretches);
    let (culprit, is_owner) = names.of_culprit(cause.thread, owner.as_ref());
    let owner = owner.map(|owner| owner.name).unwrap_or_default();

    let took = if matches!(subject, Subject::Marks(Marks::Named(_) | Marks::Calls { .. })) {
        N_("`{subject}` took {length} in all")
    } else if subject.is_cut_to(length(stretches), profile) {
        N_("`{subject}`, over {length}")
    } else {
        N_("`{subject}` took {length}")
    };
    let (alone, of_subject) = if is_owner {
        (N_("`{culprit}` spent {spent} {doing}."), N_("it spent {spent} {doing}."))
    } else if cause.time >= cause.culprit_time / 4 * 3 {
        (
            N_("`{owner}` waited for `{culprit}`, which spent {spent} {doing}."),
            N_("it waited for `{culprit}`, which spent {spent} {doing}."),
        )
    } else {
        (
            N_("`{owner}` waited {waited} for `{culprit}`, which spent {spent} {doing}."),
            N_("it waited {waited} for `{culprit}`, which spent {spent} {doing}."),
        )
    };
    let is_subject = title == *if is_owner { &culprit } else { &owner };
    let whole = Sentence::new(N_("{took}: {cause}"))
        .with_clause("took", took)
        .with_clause("cause", if is_subject { of_subject } else { alone })
        .with("subject", title)
        .with("length", text::duration(length(stretches)));
    let complete = |sentence: Sentence| {
        cause.add_to(sentence, analysis).with("owner", &owner).with("culprit", &culprit)
    };
    (complete(whole), complete(Sentence::new(alone)))
}

/// The largest reason of the threads that have most of a path.
struct MainCause {
    thread: ThreadId,
    /// For whatever reason.
    culprit_time: Nanos,
    time: Nanos,
    reason: Reason,
    other: Actor,
    function: Option<FunctionId>,
    /// What that function waited in.
    call: Option<FunctionId>,
    /// The file that has most of the time, if that is a quarter or more, and its time.
    file: Option<(FileAccess, Nanos)>,
    is_estimate: bool,
}

impl MainCause {
    fn new(profile: &Snapshot, stretches: &[Stretch], parts: &[Part]) -> Self {
        let stretch = |part: &Part| &stretches[part.stretch];
        // The many compilers of a build are one culprit.
        let of_culprit = largest(&Vec::from_iter(parts), |part| {
            let thread = stretch(part).thread;
            (profile.process_of(thread).name, thread_name(profile, thread))
        });
        let mut cause = largest(&of_culprit, |part| stretch(part).reason);
        let in_function = largest(&cause, |part| part.function);
        let function = in_function[0].function.filter(|&id| {
            !profile.functions[id].unnamed && total(&in_function) >= total(&cause) / 2
        });
        if function.is_some() {
            cause = in_function;
        }
        let with_files = Vec::from_iter(cause.iter().copied().filter(|part| part.access.is_some()));
        let on_file = largest(&with_files, |part| part.access);
        let file = on_file.first().and_then(|part| Some((part.access?, total(&on_file))));
        let file = file.filter(|&(_, time)| time >= total(&cause) / 4);
        if file.is_some() && total(&on_file) >= total(&cause) / 4 * 3 {
            cause = on_file;
        }
        let example = largest(&cause, |part| (part.thread, part.stack))[0];
        let reason = stretch(example).reason;
        let is_in_call = !matches!(reason, Reason::Running | Reason::Cpu | Reason::PageFault);
        let call = innermost_function(profile, example.stack);
        Self {
            thread: stretch(example).thread,
            culprit_time: total(&of_culprit),
            time: total(&cause),
            reason,
            other: main_other(stretches, &cause),
            function,
            call: call.filter(|_| is_in_call && call != function),
            file: file.filter(|_| reason != Reason::Cpu),
            is_estimate: is_estimate(stretches, &cause),
        }
    }

    fn add_to(&self, sentence: Sentence, analysis: &Analysis) -> Sentence {
        let is_all_on_file = self.file.is_some_and(|(_, time)| time == self.time);
        let doing = match (self.function, self.call) {
            (Some(_), Some(_)) if is_all_on_file => {
                N_("in {access}, called from `{function}`, {reason}")
            }
            _ if is_all_on_file => N_("in {access}, {reason}"),
            (Some(_), Some(_)) => N_("in `{call}`, called from `{function}`, {reason}"),
            (Some(_), None) => N_("in `{function}`, {reason}"),
            (None, _) => "{reason}",
        };
        let spent = if self.is_estimate { N_("an estimated {time}") } else { "{time}" };
        let name =
            |id: Option<FunctionId>| id.map_or("", |id| analysis.profile().function_name(id));
        let mut sentence = sentence.with_clause("spent", spent);
        if let Some((_, time)) = self.file.filter(|_| !is_all_on_file) {
            let partly = N_("{doing}, {file_time} of it in {access}");
            sentence =
                sentence.with_clause("doing", partly).with("file_time", text::duration(time));
        }
        sentence = sentence.with_clause("doing", doing);
        if let Some((access, _)) = self.file {
            sentence = access.add_to(sentence, analysis.profile());
        }
        sentence
            .with_clause("reason", phrase(self.reason, self.other))
            .with("waited", text::duration(self.culprit_time))
            .with("time", text::duration(self.time))
            .with_function("function", name(self.function))
            .with_function("call", public_name(name(self.call)))
            .with("other", analysis.waits().actor_name(self.other))
    }
}

fn phrase(reason: Reason, other: Actor) -> &'static str {
    match (reason, other) {
        (Reason::Running, _) => N_("running"),
        (Reason::Cpu, Actor::Thread(_) | Actor::Outside(_)) => {
            N_("waiting for a CPU that `{other}` had")
        }
        (Reason::Cpu, _) => N_("waiting for a CPU"),
        (Reason::Sleep, _) => N_("sleeping or waiting for a timer"),
        (Reason::Disk, _) => N_("waiting for the disk"),
        (Reason::PageFault, _) => N_("waiting for memory to be paged in"),
        (Reason::Input, _) => N_("waiting for input"),
        (Reason::Graphics, _) => N_("waiting for the graphics device"),
        (_, Actor::Outside(_)) => N_("waiting for `{other}`, which was not recorded"),
        (_, Actor::Thread(_)) => N_("waiting for `{other}`"),
        (Reason::Network, _) => N_("waiting for the network"),
        (Reason::Lock, _) => N_("waiting for a lock"),
        (Reason::Pipe, _) => N_("waiting on a pipe"),
        (Reason::Socket, _) => N_("waiting on a socket"),
        (Reason::Child, _) => N_("waiting for a child process"),
        (Reason::Event, _) => N_("waiting for an event"),
        (Reason::Other, _) => N_("blocked"),
    }
}

/// Whose work the subject is.
struct Owner {
    name: String,
    pid: i32,
    /// `None` where it is the work of the whole process.
    tid: Option<i32>,
}

struct Names<'a> {
    analysis: &'a Analysis,
    calls: &'a [PathCall],
}

impl Names<'_> {
    fn of_subject(&self, subject: &Subject, stretches: &[Stretch]) -> (String, Option<Owner>) {
        let profile = &**self.analysis.profile();
        let activity = self.analysis.activity();
        let last = stretches[stretches.len() - 1].thread;
        let of_thread = |thread: ThreadId| Owner {
            name: self.analysis.thread_name(thread).into(),
            pid: profile.process_of(thread).pid,
            tid: Some(profile.threads[thread].tid),
        };
        match subject {
            Subject::Call(call) => {
                let call = activity.delivery(*call);
                let name = activity.peer_name(call.destination, call.message.time).into();
                let owner = Owner { name, pid: call.destination.pid, tid: None };
                let is_recorded = stretches.len() > 1 || profile.process_of(last).pid == owner.pid;
                (profile.strings[call.message.member].into(), is_recorded.then_some(owner))
            }
            Subject::Marks(marks) => {
                let name =
                    marks.rows(profile).first().map_or("", |mark| &profile.strings[mark.name]);
                (name.into(), Some(of_thread(last)))
            }
            Subject::Thread(thread, _) => (of_thread(*thread).name, Some(of_thread(*thread))),
            Subject::Command(process, _) => {
                // A launcher such as `env` becomes the program that matters.
                let pid = profile.processes[*process].pid;
                let mut threads = stretches.iter().map(|stretch| stretch.thread);
                let own = threads.rfind(|&thread| profile.process_of(thread).pid == pid);
                let program = own.map_or(*process, |thread| profile.threads[thread].process);
                let name = String::from(self.analysis.process_name(program));
                (name.clone(), Some(Owner { name, pid, tid: Some(pid) }))
            }
        }
    }

    /// Its name, and whether it is the owner itself.
    fn of_culprit(&self, thread: ThreadId, owner: Option<&Owner>) -> (String, bool) {
        let profile = &**self.analysis.profile();
        let process = profile.process_of(thread);
        let tid = profile.threads[thread].tid;
        let own_name = self.analysis.thread_name(thread);
        let process_name = self.analysis.process_name(profile.threads[thread].process);
        let Some(owner) = owner else { return (process_name.into(), true) };
        if owner.pid == process.pid {
            return match owner.tid {
                None => (owner.name.clone(), true),
                Some(own) if own != tid && own_name == owner.name => {
                    (format!("{own_name} ({tid})"), false)
                }
                Some(own) => (own_name.into(), own == tid),
            };
        }
        let mut services =
            self.calls.iter().map(|it| self.analysis.activity().delivery(it.call).destination);
        let service =
            services.find(|peer| peer.pid == process.pid && peer.service != StringId::EMPTY);
        let name = service.map_or(process_name, |peer| &profile.strings[peer.service]);
        (if name == owner.name { format!("{name} ({})", process.pid) } else { name.into() }, false)
    }
}
