//! One function is one row, and two functions are two.

use std::collections::BTreeSet;
use std::sync::Arc;

use smolder_symbols::{Binary, DebugSearch, Frame, Symbolizer};
use smolder_tests::have_program;

use super::{all_frames, open};
use crate::builds::build;

fn namesakes(compiler: &str) -> Vec<Vec<Frame>> {
    let (_scratch, program) = build(&format!(
        "{compiler} -O2 -DSECOND -c $SRC/namesakes.cc -o second.o
        {compiler} -O2 $SRC/namesakes.cc second.o -o spin"
    ));
    all_frames(&mut open(&program))
}

fn functions_called(name: &str, chains: &[Vec<Frame>]) -> usize {
    let named = chains.iter().flatten().filter(|frame| &*frame.name == name);
    named.map(|frame| frame.identity).collect::<BTreeSet<_>>().len()
}

#[test]
fn overloads_and_statics_differ_and_cold_parts_do_not() {
    for compiler in ["g++", "g++ -g"] {
        let chains = namesakes(compiler);
        assert_eq!(functions_called("mill::grind", &chains), 2, "{compiler}");
        assert_eq!(functions_called("helper", &chains), 2, "{compiler}");
        assert_eq!(functions_called("mill::risky", &chains), 1, "{compiler}");
        assert!(chains.iter().flatten().all(|frame| !frame.name.contains("cold")));
    }
}

#[test]
fn inlined_and_out_of_line_copies_are_one_function() {
    for compiler in ["g++ -g", "clang++ -g"] {
        if !have_program(compiler.split(' ').next().unwrap()) {
            continue;
        }
        let chains = namesakes(compiler);
        for name in ["mill::both", "mill::(anonymous namespace)::Stone::turn"] {
            for depth in [0, 1] {
                let is_there =
                    |chain: &Vec<Frame>| chain.get(depth).is_some_and(|f| &*f.name == name);
                assert!(chains.iter().any(is_there), "{compiler}: no {name} at depth {depth}");
            }
            assert_eq!(functions_called(name, &chains), 1, "{compiler}: {name}");
        }
        assert_eq!(functions_called("mill::(anonymous namespace)::Stone::dress", &chains), 1);
    }
}

#[test]
fn deeply_nested_templates_are_spelled_out() {
    let argument = format!("{}int{}", "Wrap<".repeat(60), ">".repeat(60));
    for flags in ["", "-g"] {
        let (_scratch, program) = build(&format!(
            "echo 'template <class> struct Wrap; template <class> void deep() {{}}
                int main() {{ deep<{argument}>(); }}' | g++ {flags} -xc++ - -o spin"
        ));
        let frames = all_frames(&mut open(&program)).concat();
        let wanted = format!("deep<{argument}>");
        assert!(frames.iter().any(|frame| frame.name.replace(' ', "") == wanted), "{flags}");
    }
}

#[test]
fn a_vdso_export_that_only_jumps_lends_its_name_to_its_body() {
    let (_scratch, program) = build(
        "echo 'static __attribute__((noinline)) int body(volatile int *x) { while (*x) {} return 1; }
            int __vdso_time(int *x) { return body(x); }
            int seconds(int *) __attribute__((weak, alias(\"__vdso_time\")));' > a.c
        gcc -O2 -shared -nostdlib -s a.c -o spin",
    );
    let binary = Arc::new(Binary::open_path(&program).unwrap());
    for (path, name) in [("[vdso]", Some("__vdso_time")), ("libother.so", None)] {
        let search = DebugSearch::default();
        let mut symbolizer = Symbolizer::new(binary.clone(), path.as_ref(), Vec::new(), &search);
        assert_eq!(all_frames(&mut symbolizer)[0].first().map(|frame| &*frame.name), name);
    }
}

#[test]
fn the_c_library_goes_by_its_public_names() {
    let wanted = ["malloc", "free", "calloc", "fclose", "__libc_start_main", "qsort"];
    let (_scratch, program) =
        build(&format!("gcc -O1 -static $SRC/spin.c -o spin -Wl,-u,{}", wanted.join(",-u,")));
    for path in [program, super::agreement::system_library("libc.so.6")] {
        let mut symbolizer = open(&path);
        let addresses = super::text_addresses(symbolizer.binary()).step_by(16);
        let frames = addresses.flat_map(|at| super::frames_at(&mut symbolizer, at));
        let names: BTreeSet<_> = frames.map(|frame| frame.name).collect();
        for name in wanted {
            assert!(names.contains(name), "no {name} in {path:?}");
        }
        for internal in ["__libc_malloc", "__GI___libc_free", "_IO_new_fclose"] {
            assert!(!names.contains(internal), "{internal} in {path:?}");
        }
    }
}
