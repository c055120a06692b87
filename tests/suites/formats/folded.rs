//! Folded stacks, as people save them.

use smolder_tests::*;

use crate::made::perf::{PerfData, SOFTWARE, USER_MARKER};
use crate::*;

const PLAIN: &str = "main;grind 3\nmain;épeautre 𝄞 2\nmain 1\n";

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn ordinary_variants_read_the_same() {
    let scratch = Scratch::new();
    let marked = format!("\u{feff}{PLAIN}");
    for (name, bytes) in [
        ("crlf", PLAIN.replace('\n', "\r\n").into_bytes()),
        ("cr", PLAIN.replace('\n', "\r").into()),
        ("no last newline", PLAIN.trim_end().into()),
        ("mark", marked.clone().into()),
        ("utf-16le", utf16(&marked, u16::to_le_bytes)),
        ("utf-16be", utf16(&marked, u16::to_be_bytes)),
        ("comments", format!("# samples: 6\n// a;b 4\n\n{PLAIN}\n\n").into()),
        ("tabs and spaces", "  main;grind\t3 \t\nmain;épeautre 𝄞   2  \nmain \t1\n".into()),
        ("fractions", "main;grind 2.5\nmain;grind 5e-1\nmain;épeautre 𝄞 2.0\nmain 1\n".into()),
    ] {
        scratch.write(name, bytes);
        let outcome = scratch.smolder(&["export", name, "--format", "folded"]).succeed();
        let mut lines: Vec<_> = outcome.stdout.lines().collect();
        lines.sort();
        assert_eq!(lines, ["main 1", "main;grind 3", "main;épeautre 𝄞 2"], "{name}");
        assert!(!outcome.stderr.contains("Skipped"), "{name}: {}", outcome.stderr);
    }
    scratch.write("unmarked", utf16(PLAIN, u16::to_le_bytes));
    scratch.smolder(&["info", "unmarked"]).run().assert_error("UTF-16 with a byte-order mark");
}

#[test]
fn skipped_lines_are_counted() {
    let scratch = Scratch::new();
    scratch.write("odd", "main;a 1\nno weight\nmain;b NaN\nmain;c 1,5\nmain;d -1\nmain;e 0.25\n");
    let info = scratch.info("odd");
    assert_eq!(totals(&info), map([("samples", 1.25)]));
    assert_warns(&info, "Skipped 4 lines");
    assert_warns(&info, "line 2");
}

#[test]
fn odd_names_keep_their_depth_and_weight() {
    let scratch = Scratch::new();
    scratch.write("odd", b"main;f::<[u8; 2]>;g 5\nworker 7 3\nmain;bad\xffbyte 2\nLa/B;[I;c 1\n");
    let expected = ["La/B;[I;c 1", "main;bad\u{fffd}byte 2", "main;f::<[u8: 2]>;g 5", "worker 7 3"];
    assert_eq!(folded_lines(&scratch, "odd", &[]), expected);
    export(&scratch, "odd", "folded", "again", &[]);
    assert_eq!(folded_lines(&scratch, "again", &[]), expected);
}

#[test]
fn a_process_name_cannot_break_a_line() {
    let scratch = Scratch::new();
    let mut file = PerfData::new(false, &[(SOFTWARE, 0, "cpu-clock")]);
    scratch.write("named", file.exec(1, 7, "#a;b\nc 9").sample(1, 2, 7, &[USER_MARKER, 1]).file());
    export(&scratch, "named", "folded", "again", &[]);
    assert_eq!(folded_lines(&scratch, "again", &[]), ["_#a:b c 9;[unknown] 1"]);
}

#[test]
fn suffixes_say_what_a_frame_is() {
    let scratch = Scratch::new();
    scratch.write("kinds", "[truncated];run_[j];churn_[i];read_[k] 1\nmain 3\n");
    assert_eq!(folded_lines(&scratch, "kinds", &[])[0], "[truncated];run_[j];churn_[i];read_[k] 1");
    assert_eq!(
        folded_lines(&scratch, "kinds", &["--no-inline"])[0],
        "[truncated];run_[j];read_[k] 1"
    );
}

#[test]
fn recursion_counts_once() {
    let scratch = Scratch::new();
    scratch.write("recursive", "main;f;g;f;f 1\nmain;h 9\n");
    let totals = sums(&scratch.view("recursive", "functions", &[]), "name", "total");
    assert_eq!(totals, map([("main", 10.0), ("f", 1.0), ("g", 1.0), ("h", 9.0)]));
}
