//! Calls that would get past the library: they are recorded, or leaks are said to be unreliable.

use crate::*;

fn scratch_with_plugin(flags: &[&str]) -> Scratch {
    let scratch = scratch_with(&[]);
    // The plugin is found through the host's own search path, so the loader must see who asks.
    scratch.compile("preload/host.c", &["-O2", "-Wl,--enable-new-dtags,-rpath,$ORIGIN"]);
    let flags = [&["-O2", "-shared", "-fPIC", "-DPLUGIN"], flags].concat();
    scratch.compile_as("plugin.so", "preload/host.c", &flags);
    scratch
}

fn assert_unreliable(scratch: &Scratch, cause: &str) {
    let warnings = profile(scratch).warnings.clone();
    let says_so = |warning: &smolder_model::Warning| {
        warning.text.contains(cause) && warning.text.contains("unreliable")
    };
    assert!(warnings.iter().any(says_so), "{warnings:?}");
}

#[test]
fn a_deep_bound_plugin_is_recorded_like_any_other() {
    for (linking, binding) in [("-Wl,-z,lazy", "lazy"), ("-Wl,-z,now,-z,relro", "now")] {
        let scratch = scratch_with_plugin(&[linking]);
        record(&scratch, TIMER_AND_MEMORY, &["./host", "plugin.so", binding]).succeed();
        let leaked = weighed(&scratch, "leaked");
        let functions = ["host_make", "plugin_leak", "plugin_begin"];
        assert_eq!(functions.map(|it| leaked.weight_under(it)), [0, 300_000, 7], "{leaked}");
        assert_eq!(profile(&scratch).warnings, []);
    }
}

#[test]
fn plugins_that_cannot_be_rebound_are_named() {
    let scratch = scratch_with_plugin(&["-nostartfiles"]);
    record(&scratch, TIMER_AND_MEMORY, &["./host", "plugin.so", "lazy"]).succeed();
    assert_unreliable(&scratch, "plugin.so was loaded with RTLD_DEEPBIND");

    let scratch = scratch_with_plugin(&[]);
    record(&scratch, TIMER_AND_MEMORY, &["./host", "plugin.so", "namespace"]).succeed();
    assert_unreliable(&scratch, "host loaded code with dlmopen");

    let preload = "LD_PRELOAD=$LD_PRELOAD:libjemalloc.so.2";
    let script = format!("TWO_ALLOCATORS=1 {preload} ./host plugin.so lazy");
    record(&scratch, TIMER_AND_MEMORY, &["sh", "-c", &script]).succeed();
    assert_unreliable(&scratch, "plugin.so was loaded with RTLD_DEEPBIND");
}

#[test]
fn an_allocators_own_entry_points_are_noticed() {
    let scratch = scratch_with(&[]);
    for (library, function) in [
        ("-l:libjemalloc.so.2", "dallocx"),
        ("-l:libtcmalloc_minimal.so.4", "tc_free"),
        ("-l:libmimalloc.so.2", "mi_free"),
        ("-lc", "__libc_free"),
    ] {
        let source = format!(
            "#include <stdlib.h>
            void {function}(void *, int);
            int main(void) {{ {function}(malloc(10), 0); }}"
        );
        scratch.compile(scratch.write("direct.c", source), &[library]);
        record(&scratch, TIMER_AND_MEMORY, &["./direct"]).succeed();
        assert_unreliable(&scratch, "direct calls an allocator's own functions");
    }
}

#[test]
fn a_program_that_defines_only_free_is_named() {
    let scratch = scratch_with(&[]);
    let source = "#include <stdlib.h>
        void free(void *block) {}
        int main(void) { return !malloc(1); }";
    scratch.compile(scratch.write("partial.c", source), &[]);
    record(&scratch, TIMER_AND_MEMORY, &["./partial"]).succeed();
    assert_unreliable(&scratch, "partial has its own");
}
