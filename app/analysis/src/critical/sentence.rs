//! Says in one sentence where most of a path's time went.

use smolder_model::*;

use super::causes::{largest, total};
use super::stacks::Part;
use super::{PathCall, Stretch, Subject, length};
use crate::labels::thread_name;
use crate::waits::innermost_function;
use crate::{Analysis, N_, Reason, Sentence, text};

pub(super) fn explain(
    analysis: &Analysis,
    subject: &Subject,
    stretches: &[Stretch],
    calls: &[PathCall],
    parts: &[Part],
) -> Sentence {
    let profile = &**analysis.profile();
    let stretch = |part: &Part| &stretches[part.stretch];
    // The many compilers of a build are one cause.
    let all = Vec::from_iter(parts);
    let cause = largest(&all, |part| (profile.process_of(part.thread).name, stretch(part).reason));
    let in_function = largest(&cause, |part| part.function);
    let is_one_place = total(&in_function) >= total(&cause) / 2
        && in_function[0].function.is_some_and(|id| !profile.functions[id].unnamed);
    let cause = if is_one_place { in_function } else { cause };
    let example = largest(&cause, |part| (part.thread, part.stack))[0];
    let of_one_other = largest(&cause, |part| stretch(part).other);
    let is_one_other = total(&of_one_other) >= total(&cause) / 4 * 3;
    let other = if is_one_other { stretch(of_one_other[0]).other } else { Actor::Unknown };
    let reason = stretch(example).reason;

    let names = Names { analysis, calls };
    let (title, owner) = names.of_subject(subject, stretches);
    let (culprit, is_owner) = names.of_culprit(example.thread, owner.as_ref());
    let has_several = matches!(subject, Subject::Marks(crate::Marks::Named(_)));
    let is_self = is_owner && culprit == title;
    let template = match (is_self, is_owner) {
        (true, _) => N_("{took}: it spent {spent} {doing}."),
        (false, true) => N_("{took}: `{culprit}` spent {spent} {doing}."),
        (false, false) if owner.as_ref().is_some_and(|owner| owner.name == title) => {
            N_("{took}: it waited for `{culprit}`, which spent {spent} {doing}.")
        }
        (false, false) => {
            N_("{took}: `{owner}` waited for `{culprit}`, which spent {spent} {doing}.")
        }
    };
    let took = if has_several {
        N_("`{subject}` took {length} in all")
    } else if subject.is_cut_to(length(stretches), profile) {
        N_("`{subject}`, over {length}")
    } else {
        N_("`{subject}` took {length}")
    };
    let estimated = length(stretches.iter().filter(|stretch| stretch.is_estimate));
    let spent =
        if estimated > length(stretches) / 10 { N_("an estimated {time}") } else { "{time}" };

    let function = example.function.filter(|_| is_one_place);
    let call = innermost_function(profile, example.stack).filter(|&call| {
        Some(call) != function
            && !matches!(reason, Reason::Running | Reason::Cpu | Reason::PageFault)
    });
    let doing = match (function, call) {
        (Some(_), Some(_)) => N_("in `{call}`, called from `{function}`, {reason}"),
        (Some(_), None) => N_("in `{function}`, {reason}"),
        (None, _) => "{reason}",
    };
    let name = |function: Option<FunctionId>| function.map_or("", |id| profile.function_name(id));
    Sentence::new(template)
        .with_clause("took", took)
        .with_clause("spent", spent)
        .with_clause("doing", doing)
        .with_clause("reason", phrase(reason, other))
        .with("subject", title)
        .with("length", text::duration(length(stretches)))
        .with("owner", owner.map(|owner| owner.name).unwrap_or_default())
        .with("culprit", culprit)
        .with("time", text::duration(total(&cause)))
        .with_function("function", name(function))
        .with(
            "call",
            name(call)
                .trim_start_matches('_')
                .trim_start_matches("GI_")
                .trim_start_matches('_')
                .trim_start_matches("libc_"),
        )
        .with("other", analysis.waits().actor_name(other))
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
            name: profile.strings[thread_name(profile, thread)].into(),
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
                    marks.rows(profile).next().map_or("", |mark| &profile.strings[mark.name]);
                (name.into(), Some(of_thread(last)))
            }
            Subject::Thread(thread, _) => (of_thread(*thread).name, Some(of_thread(*thread))),
            Subject::Command(process, _) => {
                let Process { name, pid, .. } = profile.processes[*process];
                let name = String::from(&profile.strings[name]);
                (name.clone(), Some(Owner { name, pid, tid: Some(pid) }))
            }
        }
    }

    /// Its name, and whether it is the owner itself.
    fn of_culprit(&self, thread: ThreadId, owner: Option<&Owner>) -> (String, bool) {
        let profile = &**self.analysis.profile();
        let process = profile.process_of(thread);
        let tid = profile.threads[thread].tid;
        let own_name = &profile.strings[thread_name(profile, thread)];
        let Some(owner) = owner else { return (profile.strings[process.name].into(), true) };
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
        let name = &profile.strings[service.map_or(process.name, |peer| peer.service)];
        (if name == owner.name { format!("{name} ({})", process.pid) } else { name.into() }, false)
    }
}
