//! Which function a name stands for, and why some cannot be traced.

use smolder_tests::*;

use crate::*;

#[test]
fn what_cannot_be_traced_is_explained_before_anything_runs() {
    let scratch = Scratch::new();
    scratch.compile(SHAPES, &OPTIMISED);
    scratch.compile("tracing/throws.cc", &["-O2"]);
    scratch.compile_as("stripped", SHAPES, &["-O2", "-s"]);
    scratch.write("notes.txt", "no program");
    for (program, function, explanation) in [
        ("./shapes", "recurce", "The nearest are `recurse`"),
        ("./throws", "try_load", "The nearest are `store::try_load`"),
        ("./stripped", "recurse", "stripped is stripped"),
        ("./shapes", "always_inlined", "has inlined it"),
        ("./shapes", "always_inlined", "(`holds_inlined`)"),
        ("./shapes", "with_data_and_call", "cannot be told apart from data"),
        ("./shapes", "libc:memcpy", "chooses among versions"),
        ("./shapes", "libmill:grind", "No library or program named libmill"),
        ("./shapes", "./notes.txt:grind", "not an ELF file"),
        ("./shapes", "libc:*", "at most 256"),
        ("./shapes", "", "needs a name"),
    ] {
        let outcome = trace(&scratch, &[function], &["--", program, "1"]).run();
        assert_eq!(outcome.assert_error(explanation).stdout, "");
        assert!(!scratch.join(OUT).exists());
    }
    trace(&scratch, &["leaf"], &["--all"]).run().assert_error("not in the whole system");
    let timer = ["--sampler", "timer", "--", "./shapes", "1"];
    trace(&scratch, &["leaf"], &timer).run().assert_error("timer sampler cannot record calls");
}

#[test]
fn functions_are_found_in_libraries_by_name_and_by_path() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let source = scratch.write("grind.c", "int grind(int grain) { return grain + 1; }");
    for name in ["libmill.so.1", "plugin.so"] {
        scratch.compile_as(name, &source, &["-O2", "-shared", "-fPIC"]);
    }
    let host = scratch.write(
        "host.c",
        r#"#include <dlfcn.h>
        #include <unistd.h>
        int grind(int);
        int main(void) {
            int (*late)(int) = dlsym(dlopen("./plugin.so", RTLD_NOW), "grind");
            getppid();
            return grind(grind(grind(0))) + late(late(0)) - 5;
        }"#,
    );
    scratch.compile(host, &["./libmill.so.1"]);
    for (pattern, name, count) in [
        ("grind", "grind", 3),
        ("libmill:gr*", "grind", 3),
        ("./plugin.so:grind", "grind", 2),
        ("libc:getppid", "getppid", 1),
    ] {
        trace(&scratch, &[pattern], &["--", "./host"]).succeed();
        assert_counts(&scratch, &[(name, count, 0)]);
    }
}
