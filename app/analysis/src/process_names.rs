//! The names by which people know processes.
//!
//! The kernel keeps 15 bytes of a name, and calls every script after its interpreter. The command
//! line has the rest.

use rustc_hash::FxHashMap;
use smolder_model::{ProcessId, Snapshot, Table};

/// The kernel keeps this many bytes of a process's or a thread's name.
pub const TASK_NAME_BYTES: usize = 15;

struct Interpreter {
    /// Without a version at the end.
    names: &'static [&'static str],
    /// The letters of the options that give code in place of a script.
    code_options: &'static str,
    /// The options whose value is the next word.
    value_options: &'static [&'static str],
}

const INTERPRETERS: &[Interpreter] = &[
    Interpreter { names: &["python", "pypy"], code_options: "c", value_options: &["-W", "-X"] },
    Interpreter {
        names: &["sh", "bash", "dash", "zsh", "fish"],
        code_options: "cs",
        value_options: &["-o", "-O", "--rcfile", "--init-file"],
    },
    Interpreter {
        names: &["perl", "ruby", "lua", "luajit"],
        code_options: "eE",
        value_options: &["-I", "-r", "-C"],
    },
    Interpreter {
        names: &["node", "nodejs"],
        code_options: "ep",
        value_options: &["-r", "--require", "--import", "--loader"],
    },
    Interpreter { names: &["gjs", "gjs-console"], code_options: "c", value_options: &["-I"] },
    Interpreter { names: &["php"], code_options: "r", value_options: &["-c", "-d"] },
    Interpreter {
        names: &["java"],
        code_options: "",
        value_options: &[
            "-cp",
            "-classpath",
            "--class-path",
            "-p",
            "--module-path",
            "--add-modules",
            "--add-opens",
            "--add-exports",
        ],
    },
];

pub(crate) struct ProcessNames {
    pub names: Table<ProcessId, String>,
    /// For each process, the first that has the same one of `names`.
    pub firsts: Table<ProcessId, ProcessId>,
    /// The whole name of the program, where all processes of the same recorded name agree on it.
    pub programs: Table<ProcessId, String>,
}

impl ProcessNames {
    pub fn new(profile: &Snapshot) -> Self {
        let text = |id| &profile.strings[id];
        let mut names = Vec::new();
        let mut agreed = FxHashMap::<&str, &str>::default();
        for process in profile.processes.iter() {
            let recorded = text(process.name);
            let command_line = text(process.command_line);
            let program = whole_name(recorded, command_line);
            let shared = agreed.entry(recorded).or_insert(program);
            if *shared != program {
                *shared = recorded;
            }
            names.push(match script(program, command_line) {
                Some(script) => format!("{program} {script}"),
                None => program.to_owned(),
            });
        }
        let mut seen = FxHashMap::default();
        let first = |(name, id)| *seen.entry(name).or_insert(id);
        let firsts = names.iter().zip(profile.processes.ids()).map(first).collect();
        let programs = profile.processes.iter().map(|it| agreed[text(it.name)].to_owned());
        Self { names: names.into(), firsts, programs: programs.collect() }
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').find(|part| !part.is_empty()).unwrap_or(path)
}

/// A script that was run by its own path is not the first word of its command line.
fn whole_name<'a>(recorded: &'a str, command_line: &'a str) -> &'a str {
    if recorded.len() != TASK_NAME_BYTES {
        return recorded;
    }
    let mut files = command_line.split_whitespace().map(file_name);
    files.find(|file| file.starts_with(recorded)).unwrap_or(recorded)
}

fn script<'a>(program: &str, command_line: &'a str) -> Option<&'a str> {
    let family = program.trim_end_matches(|last: char| last.is_ascii_digit() || last == '.');
    let interpreter = INTERPRETERS.iter().find(|it| it.names.contains(&family))?;
    let mut words = command_line.split_whitespace();
    // A program may have written anything over its command line.
    words.next().filter(|first| file_name(first).starts_with(family))?;
    while let Some(word) = words.next() {
        let Some(option) = word.strip_prefix('-') else { return Some(file_name(word)) };
        if interpreter.value_options.contains(&word) {
            words.next();
        } else if gives_code(interpreter, option) {
            return None;
        }
    }
    None
}

/// `option` is without its first dash. Letters can share one, as in `bash -lc`.
fn gives_code(interpreter: &Interpreter, option: &str) -> bool {
    let are_letters = option.chars().all(|letter| letter.is_ascii_alphabetic());
    let has_code_letter = option.contains(|letter| interpreter.code_options.contains(letter));
    ["", "-eval", "-print", "-command"].contains(&option) || (are_letters && has_code_letter)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_name_is_completed_from_the_command_line() {
        let cut = "gtk4-widget-fac";
        assert_eq!(whole_name(cut, "/usr/bin/gtk4-widget-factory -v"), "gtk4-widget-factory");
        assert_eq!(whole_name(cut, "python3 /my dir/gtk4-widget-fac.py"), "gtk4-widget-fac.py");
        assert_eq!(whole_name(cut, "renamed"), cut);
        assert_eq!(whole_name("cat", "cat catalogue"), "cat");
    }

    #[test]
    fn an_interpreter_has_its_script() {
        for (program, command_line, expected) in [
            ("python3", "/usr/bin/python3 -X perf -u tools/build.py all", Some("build.py")),
            ("python3.11", "python3.11 -m http.server", Some("http.server")),
            ("python3", "python3 -c print(1)", None),
            ("python3", "python3 - argument", None),
            ("bash", "bash -lc make", None),
            ("bash", "bash -e ./configure", Some("configure")),
            ("node", "node --expose-gc server.js", Some("server.js")),
            ("node", "npm install", None),
            ("java", "java -cp a.jar:b.jar org.example.Main", Some("org.example.Main")),
            ("make", "make all", None),
        ] {
            assert_eq!(script(program, command_line), expected, "{command_line}");
        }
    }
}
