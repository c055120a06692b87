//! `smolder top`, into a pipe and on a real terminal.

use std::process::Command;

use smolder_tests::*;

use crate::{is_running, scratch_with_split};

/// A tmux server of the test's own, with one terminal that runs a shell.
struct Terminal<'a> {
    scratch: &'a Scratch,
    _server: Running,
}

impl<'a> Terminal<'a> {
    fn start(scratch: &'a Scratch) -> Self {
        let server = tmux(scratch, &["-f", "/dev/null", "-D"]).start();
        wait_until("tmux", || scratch.join("tmux.socket").exists());
        let shell = "env PS1='ready$ ' bash --norc --noediting";
        tmux(scratch, &["-N", "new-session", "-d", "-x", "100", "-y", "30", shell]).succeed();
        let terminal = Self { scratch, _server: server };
        terminal.see(&["ready$"]);
        terminal
    }

    fn tmux(&self, args: &[&str]) -> String {
        tmux(self.scratch, args).succeed().stdout
    }

    fn keys(&self, keys: &[&str]) {
        self.tmux(&[&["send-keys"], keys].concat());
    }

    fn run_top(&self, arguments: &str) {
        let smolder = self.scratch.program("smolder");
        self.keys(&[&format!("clear; {} top {arguments}", smolder.display()), "Enter"]);
    }

    fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p"])
    }

    /// Waits for a line that holds all of `parts`, and gives the screen.
    #[track_caller]
    fn see(&self, parts: &[&str]) -> String {
        let has_parts = |line: &str| parts.iter().all(|part| line.contains(part));
        wait_for(&parts.join(" "), || Some(self.screen()).filter(|it| it.lines().any(has_parts)))
    }

    /// Waits for the shell, and asserts that it has its terminal back.
    #[track_caller]
    fn assert_restored(&self, status: i32) {
        let modes = "#{alternate_on} #{cursor_flag} #{wrap_flag} #{pane_current_command}";
        wait_until("the shell", || self.tmux(&["display", "-p", modes]) == "0 1 1 bash\n");
        self.keys(&["echo status $? $(stty -a | grep -owE -e '-?(icanon|echo)')", "Enter"]);
        self.see(&[&format!("status {status} icanon echo")]);
    }
}

fn tmux(scratch: &Scratch, args: &[&str]) -> Command {
    let mut command = scratch.command("tmux");
    command.args(["-u", "-S", "tmux.socket"]);
    command.args(args).env_remove("TMUX").env("SHELL", "/bin/sh");
    command
}

/// The samples that end in or under `function`, by its Total column, and those of all tables.
fn samples_under(tables: &str, function: &str) -> (f64, f64) {
    let number = |word: &str| word.replace([',', '%'], "").parse::<f64>().unwrap();
    let mut under = 0.0;
    let mut all = 0.0;
    for table in tables.split_terminator("\n\n") {
        let samples = number(table.split(' ').next().unwrap());
        all += samples;
        for row in table.lines().filter(|row| row.ends_with(&format!(" {function}"))) {
            under += samples * number(row.split_whitespace().nth(1).unwrap()) / 100.0;
        }
    }
    (under, all)
}

#[test]
fn the_tables_in_a_pipe_add_up_to_the_commands_time() {
    let scratch = scratch_with_split();
    let command = ["top", "--limit", "0", "--", "sh", "-c", "./split 2.5; exit 3"];
    let outcome = scratch.smolder(&command).run();
    assert_eq!(outcome.code(), 3, "{outcome}");
    let tables = &outcome.stdout;
    assert!(tables.matches(" Function\n").count() >= 3, "{outcome}");
    assert!(tables.contains("of a CPU: split (") && !tables.contains('\x1b'), "{outcome}");
    let (barley, all) = samples_under(tables, "grind_barley");
    assert!((2300.0..2750.0).contains(&all), "{all} samples in {outcome}");
    assert!((0.54..0.66).contains(&(barley / all)), "{barley} of {all} in {outcome}");
    let files = std::fs::read_dir(scratch.path()).unwrap().flatten();
    assert!(files.map(|file| file.path()).all(|it| it.extension() != Some("smolder".as_ref())));
}

#[test]
fn a_duration_or_a_closed_pipe_ends_it_and_bad_targets_are_named() {
    let scratch = scratch_with_split();
    let mut mill = scratch.command("./split").arg("100").start();
    let pid = mill.pid().to_string();
    let outcome = scratch.smolder(&["top", "--pid", &pid, "--duration", "1"]).succeed();
    assert!(outcome.stdout.contains(&format!("split ({pid})")), "{outcome}");

    let line =
        format!("set -o pipefail; {} top -p {pid} | head -1", scratch.program("smolder").display());
    assert!(scratch.command("bash").args(["-c", &line]).succeed().stdout.contains("samples in"));
    assert!(!mill.has_exited());
    scratch.smolder(&["top", "--", "./no-mill"]).run().assert_error("no-mill was not found");
    scratch.smolder(&["top", "--duration", "0"]).run().assert_error("longer than 0 seconds");
}

#[test]
fn the_screen_is_explored_paused_resized_and_given_back() {
    if !have_program("tmux") {
        return;
    }
    let scratch = Scratch::new();
    let program = scratch.compile_as("mill\x1b[2J", "split.c", &["-O2", "-g"]);
    let mill = scratch.command(program).arg("100").start();
    let terminal = Terminal::start(&scratch);
    terminal.run_top(&format!("--pid {}", mill.pid()));
    terminal.see(&[">", &mill.pid().to_string(), r"mill\u{1b}[2J"]);
    wait_until("enough samples to rank the callers", || {
        let screen = terminal.screen();
        let count = screen.split_whitespace().nth(2).unwrap_or_default().replace(',', "");
        count.parse().is_ok_and(|count: u32| count >= 200)
    });

    terminal.keys(&["Space"]);
    terminal.see(&["Paused"]);
    terminal.keys(&["Enter"]);
    terminal.see(&["Process mill"]);
    terminal.keys(&["Enter"]);
    terminal.see(&["Function churn_inlined:", "itself"]);
    terminal.see(&[">", "grind_barley"]);
    terminal.keys(&["Down", "Down", "Enter"]);
    terminal.see(&["Function grind_rye:"]);
    terminal.see(&[">", "compare_sacks"]);
    terminal.keys(&["Left"]);
    terminal.see(&[">", "grind_rye"]);
    terminal.keys(&["Space"]);
    terminal.see(&["Live"]);
    terminal.see(&[">", "grind_rye"]);

    terminal.tmux(&["resize-window", "-x", "40", "-y", "14"]);
    let screen = terminal.see(&["Enter Esc Tab"]);
    assert!(screen.trim_end().ends_with("Space q") && !screen.contains("Library"), "{screen}");
    terminal.tmux(&["resize-window", "-x", "2", "-y", "2"]);
    wait_until("the narrowest screen", || terminal.screen().contains('…'));
    terminal.tmux(&["resize-window", "-x", "100", "-y", "30"]);

    terminal.keys(&["C-z"]);
    terminal.assert_restored(128 + Signal::STOP.as_raw());
    terminal.keys(&["fg", "Enter"]);
    terminal.see(&["Function churn_inlined:"]);
    terminal.keys(&["q"]);
    terminal.assert_restored(0);
}

#[test]
fn a_commands_output_stays_off_the_screen_and_a_signal_gives_the_terminal_back() {
    if !have_program("tmux") {
        return;
    }
    let scratch = scratch_with_split();
    let script = "echo $PPID $$ >pids; printf '\\33[2J\\33]0;no sacks\\n' >&2; exec ./split 100";
    scratch.write("mill.sh", script);
    let terminal = Terminal::start(&scratch);
    terminal.run_top("-- sh mill.sh");
    terminal.see(&[r"Output: \u{1b}]0;no sacks"]);
    terminal.see(&["grind_barley"]);

    let pids = std::fs::read_to_string(scratch.join("pids")).unwrap();
    let (top, mill) = pids.trim().split_once(' ').unwrap();
    scratch.command("sh").args(["-c", &format!("kill -TERM {top}")]).succeed();
    terminal.assert_restored(0);
    assert!(terminal.tmux(&["capture-pane", "-p", "-S", "-"]).contains("no sacks"));
    assert!(!is_running(mill.parse().unwrap()));
}
