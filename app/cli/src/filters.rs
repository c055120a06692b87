//! The options that choose and shape samples, and their translation to and from a query.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use anyhow::{bail, ensure};
use smolder_analysis::activity::{ServedCall, call_id, call_index};
use smolder_analysis::{
    Analysis, Code, Filter, Marks, Query, Selection, Shape, Split, TASK_NAME_BYTES, Topic, Weight,
};
use smolder_model::*;

use crate::moment::Moment;
use crate::terminal;

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filters {
    /// Start here: 1.5 is seconds into the recording, -30 is before its end, 14:02:10 is by the clock
    #[arg(long, value_name = "TIME", value_parser = Moment::parse, allow_hyphen_values = true)]
    from: Option<Moment>,
    /// End here, written as for --from
    #[arg(long, value_name = "TIME", value_parser = Moment::parse, allow_hyphen_values = true)]
    to: Option<Moment>,
    /// Keep the time that the marks of this name span
    #[arg(long, value_name = "NAME")]
    during_mark: Option<String>,
    /// Keep the time that one mark spans, by its id in the marks or frames view
    #[arg(long, value_name = "ID", conflicts_with = "during_mark")]
    mark: Option<usize>,
    /// Keep the time that the calls of this traced function or slow system call span, in their threads
    #[arg(long, value_name = "NAME", conflicts_with_all = ["during_mark", "mark", "call"])]
    during_call: Option<String>,
    /// With --during-call, keep only the calls that took from MIN to MAX milliseconds; either may be left out
    #[arg(long, value_name = "MIN..MAX", value_parser = milliseconds, requires = "during_call")]
    lasting: Option<(Nanos, Nanos)>,
    /// Keep one call or follow its critical path, by its id in the slowest-calls or dbus view; of a D-Bus call, the process that served it is kept
    #[arg(long, value_name = "ID", conflicts_with_all = ["from", "to", "process", "cgroup"])]
    call: Option<u32>,
    /// Keep this process (may repeat)
    #[arg(long, value_name = "NAME|PID")]
    process: Vec<String>,
    /// Keep this thread (may repeat)
    #[arg(long, value_name = "NAME|TID")]
    thread: Vec<String>,
    /// Keep the processes in this cgroup and below it
    #[arg(long, value_name = "PATH")]
    cgroup: Option<String>,
    /// Keep stacks that pass through CODE: a function, a library or a regular expression (may repeat)
    #[arg(long, value_name = "CODE")]
    focus: Vec<String>,
    /// Keep stacks that pass through CODE, and start them there
    #[arg(long, value_name = "CODE")]
    root: Option<String>,
    /// Leave out the frames of CODE, and charge their cost to their callers (may repeat)
    #[arg(long, value_name = "CODE")]
    hide: Vec<String>,
    /// Hide the kernel and the distribution's shared libraries
    #[arg(long)]
    hide_system: bool,
    /// Leave out the waits of threads that had nothing to do
    #[arg(long)]
    hide_idle: bool,
    /// Charge inlined functions to the function that holds their code
    #[arg(long)]
    no_inline: bool,
    /// Fold recursive calls into the outermost one
    #[arg(long)]
    collapse_recursion: bool,
    /// Fold trampolines and unnamed frames in call trees, shorten generics, and name processes in full
    #[arg(long)]
    simplify: bool,
    /// What stands above the stacks
    #[arg(long, value_enum, value_name = "LEVEL", default_value = "name")]
    group_by: GroupBy,
    /// cpu, wall, critical, off-cpu, blocked, runnable, allocated, allocations, peak, temporary, leaked, or an event
    #[arg(long)]
    weight: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum GroupBy {
    /// Processes, merged by name
    Name,
    /// Each process
    Process,
    /// Processes and their threads, both merged by name
    ThreadName,
    /// Each process and each of its threads
    Thread,
    /// Nothing
    None,
}

impl GroupBy {
    /// For processes and for threads.
    fn splits(self) -> (Split, Split) {
        match self {
            Self::Name => (Split::ByName, Split::Merged),
            Self::Process => (Split::ById, Split::Merged),
            Self::ThreadName => (Split::ByName, Split::ByName),
            Self::Thread => (Split::ById, Split::ById),
            Self::None => (Split::Merged, Split::Merged),
        }
    }
}

fn milliseconds(text: &str) -> Result<(Nanos, Nanos), &'static str> {
    let bound = |text: &str, default: Nanos| match text {
        "" => Some(default),
        _ => {
            let value = text.parse().ok().filter(|value: &f64| value.is_finite() && *value >= 0.0);
            value.map(|value| (value * 1e6).round() as Nanos)
        }
    };
    let bounds = text.split_once("..");
    let bounds = bounds.and_then(|(min, max)| bound(min, 0).zip(bound(max, Nanos::MAX)));
    bounds.filter(|(min, max)| min <= max).ok_or("expected milliseconds, such as 5..20 or 5..")
}

impl Filters {
    /// Says which filters match nothing in this recording.
    pub fn query(&self, analysis: &Analysis) -> anyhow::Result<Query> {
        let profile = analysis.profile();
        let weight = match &self.weight {
            Some(name) => Weight::named(profile, name)?,
            None => Weight::default_for(profile),
        };
        let query =
            Query { weight, selection: self.selection(analysis)?, shape: self.shape(profile)? };
        if weight == Weight::Critical {
            // A view without a path would be empty, and not say why.
            analysis.critical_path(&query.selection)?;
        }
        Ok(query)
    }

    /// Says which of the filters a view of this topic cannot apply, and why.
    pub fn say_unapplied(&self, topic: Topic, profile: &Snapshot, query: &Query) {
        if self.hide_idle && !query.weight.has_idle_time(profile) {
            terminal::say(
                "--hide-idle: Only the weights wall, off-cpu and blocked have idle time.",
            );
        }
        for group in topic.unapplied(profile, query) {
            let options: Vec<_> = group.filters.iter().map(|&it| self.option(it)).collect();
            terminal::say(format_args!("{}: {}", options.join(", "), group.reason));
        }
    }

    /// The option that set a filter.
    fn option(&self, filter: Filter) -> &'static str {
        match filter {
            Filter::Time | Filter::Processes if self.call.is_some() => "--call",
            Filter::Time => "--from, --to",
            Filter::Processes if self.process.is_empty() => "--cgroup",
            Filter::Processes => "--process",
            Filter::Threads => "--thread",
            Filter::Focus => "--focus",
            Filter::Root => "--root",
            Filter::Hide => "--hide",
            Filter::HideSystem => "--hide-system",
            Filter::NoInline => "--no-inline",
            Filter::CollapseRecursion => "--collapse-recursion",
            Filter::Grouping => "--group-by",
            Filter::Weight => "--weight",
        }
    }

    fn selection(&self, analysis: &Analysis) -> anyhow::Result<Selection> {
        let profile = analysis.profile();
        let threads = matching(&self.thread, "thread", profile.threads.ids(), |name, id| {
            let thread = &profile.threads[id];
            is_task(name, thread.tid, &profile.strings[thread.name])
        });
        let time = self.time(profile)?.map(|range| vec![range]);
        let mut selection = Selection {
            time,
            processes: self.processes(analysis),
            threads,
            ..Selection::default()
        };
        if let Some(name) = &self.during_mark {
            let mark = profile.tables.marks.iter().find(|mark| &profile.strings[mark.name] == name);
            selection.marks = mark.map(|mark| Marks::Named(mark.name));
            if mark.is_none() {
                terminal::say(format_args!("no mark is named `{name}`; `--view marks` lists them"));
                selection.time = Some(Vec::new());
            }
        }
        match self.mark {
            Some(id) if id < profile.tables.marks.len() => selection.marks = Some(Marks::One(id)),
            Some(id) => match analysis.frame_times().by_id(id) {
                Some(stall) => stall.select(&mut selection),
                None => match call_index(profile, id) {
                    Some(index) => selection.marks = Some(Marks::Call(index)),
                    None => bail!("no mark has the id {id}; `--view marks` lists them"),
                },
            },
            None => {}
        }
        if let Some(name) = &self.during_call {
            let (shortest, longest) = self.lasting.unwrap_or((0, Nanos::MAX));
            let named = profile.tables.calls.iter().filter(|it| &profile.strings[it.name] == name);
            let Some(&Call { kind, name, .. }) = named.min_by_key(|call| call.kind) else {
                bail!("no timed call is named `{name}`; `--view slowest-calls` lists them");
            };
            selection.marks = Some(Marks::Calls { kind, name, shortest, longest });
        }
        if let Some(index) = self.call.and_then(|id| call_index(profile, id as usize)) {
            selection.marks = Some(Marks::Call(index));
        } else if let Some(id) = self.call {
            let call = served(analysis, id)?;
            selection.processes = call.process.map(|process| vec![process]);
            selection.call = Some(call);
        }
        Ok(selection)
    }

    fn time(&self, profile: &Snapshot) -> anyhow::Result<Option<std::ops::Range<Nanos>>> {
        if self.from.is_none() && self.to.is_none() {
            return Ok(None);
        }
        let time =
            |moment: &Option<Moment>| moment.as_ref().map(|it| it.within(profile)).transpose();
        let start = time(&self.from)?.unwrap_or(profile.start);
        let end = time(&self.to)?.unwrap_or(Nanos::MAX);
        if let (Some(from), Some(to)) = (&self.from, &self.to) {
            ensure!(start <= end, "--from {from} is after --to {to}");
        }
        if profile.duration() == 0 {
            terminal::say("this recording has no times, so all of it counts as being at 0 s");
        } else if let Some(from) = self.from.as_ref().filter(|_| start > profile.end) {
            terminal::say(format_args!("--from {from} is past the end; {}", from.extent(profile)));
        } else if let Some(to) = self.to.as_ref().filter(|_| end < profile.start) {
            terminal::say(format_args!("--to {to} is before the start; {}", to.extent(profile)));
        }
        // The last sample can be at the very end.
        let end = if end == profile.end { end.saturating_add(1) } else { end };
        Ok(Some(start.min(end)..end))
    }

    fn processes(&self, analysis: &Analysis) -> Option<Vec<ProcessId>> {
        let profile = analysis.profile();
        let named = matching(&self.process, "process", profile.processes.ids(), |name, id| {
            let process = &profile.processes[id];
            let readable = analysis.process_name(id);
            let script = readable.strip_prefix(&profile.strings[process.name]);
            is_task(name, process.pid, &profile.strings[process.name])
                || name == readable
                || script.and_then(|rest| rest.strip_prefix(' ')) == Some(name)
        });
        let in_cgroup =
            matching(self.cgroup.as_slice(), "cgroup", profile.processes.ids(), |path, id| {
                let path = path.strip_prefix("/sys/fs/cgroup").unwrap_or(path);
                Path::new(&profile.strings[profile.processes[id].cgroup])
                    .starts_with(Path::new("/").join(path))
            });
        match (named, in_cgroup) {
            (Some(named), Some(inside)) => {
                Some(named.into_iter().filter(|id| inside.contains(id)).collect())
            }
            (named, in_cgroup) => named.or(in_cgroup),
        }
    }

    fn shape(&self, profile: &Snapshot) -> anyhow::Result<Shape> {
        let codes = |names: &[String]| {
            names.iter().map(|name| code(profile, name)).collect::<Result<Vec<_>, _>>()
        };
        let (processes, threads) = self.group_by.splits();
        Ok(Shape {
            processes,
            threads,
            focus: codes(&self.focus)?,
            root: codes(self.root.as_slice())?.pop(),
            hide: codes(&self.hide)?,
            hide_system: self.hide_system,
            hide_idle: self.hide_idle,
            collapse_recursion: self.collapse_recursion,
            inlined: !self.no_inline,
            simplify: self.simplify,
            opened: Vec::new(),
        })
    }
}

fn served(analysis: &Analysis, call: u32) -> anyhow::Result<ServedCall> {
    let exists = (call as usize) < analysis.profile().tables.bus_messages.len();
    let Some(served) = exists.then(|| analysis.activity().served_call(call)).flatten() else {
        bail!(
            "no answered call has the id {call}; `--view dbus` and `--view slowest-calls` list them"
        );
    };
    match served.process {
        None => terminal::say("the process that served this call is not known, so all are kept"),
        Some(id) if analysis.profile().threads.iter().all(|thread| thread.process != id) => {
            terminal::say("the process that served this call was not sampled; record with --all");
        }
        Some(_) => {}
    }
    Ok(served)
}

/// Says so if no function answers to the name.
pub fn code(profile: &Snapshot, name: &str) -> anyhow::Result<Code> {
    let code = Code::Named(name.into());
    if !code.functions(profile)?.contains(&true) {
        terminal::say(format_args!("no function or library matches `{name}`"));
    }
    Ok(code)
}

/// The rows that answer to any of the names, or `None` when no name was given.
fn matching<I: Id>(
    names: &[String],
    what: &str,
    ids: impl Iterator<Item = I>,
    matches: impl Fn(&str, I) -> bool,
) -> Option<Vec<I>> {
    let ids: Vec<I> = ids.filter(|&id| names.iter().any(|name| matches(name, id))).collect();
    for name in names.iter().filter(|name| !ids.iter().any(|&id| matches(name, id))) {
        terminal::say(format_args!("no {what} matches `{name}`"));
    }
    (!names.is_empty()).then_some(ids)
}

fn is_task(wanted: &str, id: i32, name: &str) -> bool {
    wanted == name
        || wanted.parse() == Ok(id)
        || (name.len() == TASK_NAME_BYTES && wanted.starts_with(name))
}

/// The options that ask for a query.
pub fn arguments(profile: &Snapshot, query: &Query) -> Vec<String> {
    let Query { selection, weight, shape } = query;
    let mut options: Vec<(&str, String)> = Vec::new();
    if let Some([range]) = selection.time.as_deref() {
        options.push(("--from", profile.seconds(range.start.max(profile.start)).to_string()));
        if range.end <= profile.end {
            options.push(("--to", profile.seconds(range.end).to_string()));
        }
    }
    options.extend(selection.marks.map(|marks| match marks {
        Marks::Named(name) => ("--during-mark", profile.strings[name].into()),
        Marks::One(id) => ("--mark", id.to_string()),
        Marks::Call(index) => ("--call", call_id(profile, index as u32).to_string()),
        Marks::Calls { name, .. } => ("--during-call", profile.strings[name].into()),
    }));
    if let Some(Marks::Calls { shortest, longest, .. }) = selection.marks
        && (shortest, longest) != (0, Nanos::MAX)
    {
        options.push(("--lasting", format!("{}..{}", shortest as f64 / 1e6, longest as f64 / 1e6)));
    }
    let processes = Vec::from_iter(profile.processes.iter().map(|it| (it.name, it.pid)));
    match &selection.call {
        Some(call) => options.push(("--call", call.call.to_string())),
        None => options.extend(
            task_words(profile, &processes, &selection.processes).map(|word| ("--process", word)),
        ),
    }
    let threads = Vec::from_iter(profile.threads.iter().map(|it| (it.name, it.tid)));
    options
        .extend(task_words(profile, &threads, &selection.threads).map(|word| ("--thread", word)));
    for (option, codes) in
        [("--focus", &shape.focus[..]), ("--root", shape.root.as_slice()), ("--hide", &shape.hide)]
    {
        options.extend(codes.iter().map(|code| (option, code_word(profile, code).into())));
    }
    if *weight != Weight::default_for(profile) {
        options.push(("--weight", weight.name(profile).into()));
    }

    let switches = [
        ("--hide-system", shape.hide_system),
        ("--hide-idle", shape.hide_idle && weight.has_idle_time(profile)),
        ("--no-inline", !shape.inlined),
        ("--collapse-recursion", shape.collapse_recursion),
        ("--simplify", shape.simplify),
    ];
    let options = options.into_iter().flat_map(|(option, value)| [option.into(), value]);
    options.chain(switches.iter().filter(|switch| switch.1).map(|switch| switch.0.into())).collect()
}

/// A program can share its name with one of its functions, and then goes by its path.
fn code_word<'a>(profile: &'a Snapshot, code: &'a Code) -> &'a str {
    let name = code.name(profile);
    let is_taken = || profile.functions.ids().any(|id| profile.function_name(id) == name);
    match *code {
        Code::Library(id) if is_taken() => &profile.strings[profile.libraries[id].path],
        _ => name,
    }
}

/// Names the chosen tasks: by name where all of that name are chosen, and otherwise by id.
fn task_words<I: Id>(
    profile: &Snapshot,
    tasks: &[(StringId, i32)],
    chosen: &Option<Vec<I>>,
) -> impl Iterator<Item = String> + use<I> {
    let chosen = HashSet::<usize>::from_iter(chosen.iter().flatten().map(|id| id.index()));
    let others =
        (0..tasks.len()).filter(|index| !chosen.contains(index)).map(|index| tasks[index].0);
    let ambiguous = HashSet::<StringId>::from_iter(others.chain([StringId::EMPTY]));
    let word = |(name, id): (StringId, i32)| {
        if ambiguous.contains(&name) { id.to_string() } else { profile.strings[name].into() }
    };
    BTreeSet::from_iter(chosen.into_iter().map(|index| word(tasks[index]))).into_iter()
}
