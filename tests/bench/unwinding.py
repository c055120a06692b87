"""The kernel's walk of stacks, beside copies of them."""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from measure import WORKLOADS, Argument, Bench, heading, output_of, run, table
from recording import COMPILE, PERF_DWARF, STOPWATCH, smolder_record, stopwatch

METHODS = {"smolder record --unwind dwarf": "dwarf", "smolder record": "auto"}
MAP_USER = """
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NAME(String, u64);
impl NAME {
    pub fn count(keys: &[Self]) -> String {
        format!("{:?}", std::collections::BTreeMap::from_iter(keys.iter().cloned().zip(0..)))
    }
}
"""


def build_shapes(seconds: int) -> None:
    source = WORKLOADS / "stacks" / "shapes.c"
    run(["gcc", "-O2", "-fno-ipa-cp", f"-DSECONDS={seconds}", "-o", "shapes", source])


@contextmanager
def display() -> Iterator[str]:
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield f":{server.stdout.readline().strip()}"
        finally:
            server.terminate()


def completeness(bench: Bench) -> None:
    def percent(method: str, command: Sequence[Argument]) -> float:
        run([*smolder_record(bench, "--unwind", method, "--"), *command])
        info = json.loads(output_of([bench.smolder, "info", "--json", "out.smolder"]))
        if info["lost"]:
            print(f"  {info['lost']} samples were lost")
        return 100 * float(info["complete_stacks"])

    build_shapes(seconds=2)
    # The toolchain's own program, since rustup's stands in front of it.
    rustc = output_of(["rustc", "--print", "sysroot"]).strip() + "/bin/rustc"
    Path("maps.rs").write_text("".join(MAP_USER.replace("NAME", f"Key{n}") for n in range(40)))
    short_runs = f"for n in $(seq 100); do gcc -c -o /dev/null {WORKLOADS / 'split.c'}; done"
    first_second = "prlimit --cpu=1 --core=0 gtk4-widget-factory; true"
    with display() as name:
        gtk = ["env", f"DISPLAY={name}", "GSK_RENDERER=cairo", "GTK_A11Y=none"]
        programs: dict[str, Sequence[Argument]] = {
            "rustc -O": [rustc, "-O", "--edition=2024", "--crate-type=lib", "maps.rs"],
            "g++ -O2": COMPILE,
            "the widget factory's first second": [*gtk, "sh", "-c", first_second],
            "100 runs of gcc -c": ["sh", "-c", short_runs],
            "1,000 frames of 1 KiB": ["./shapes", "wide", "1000"],
            "a handler on its own stack": ["./shapes", "signal-stack"],
        }
        for title, command in programs.items():
            # This fills the cache of tables.
            percent("auto", command)
            results = bench.interleave({
                name: partial(percent, method, command) for name, method in METHODS.items()
            })
            heading(f"Complete stacks: {title}")
            table(results, "%")


def deep_cpu(bench: Bench) -> None:
    build_shapes(seconds=10)
    program = [*STOPWATCH, "./shapes", "wide", "50"]

    def cost(record: Sequence[Argument], name: Sequence[Argument]) -> float:
        return run([*record, *program]).cpu - stopwatch()[1] + run(name).cpu

    export: list[Argument] = [bench.smolder, "export", "out.smolder", "--format", "folded"]
    script = ["perf", "script", "--no-inline", "-i", "perf.data"]
    peer = "perf record, perf script --no-inline"
    contenders = {peer: partial(cost, PERF_DWARF, script)}
    for name, method in METHODS.items():
        contenders[name] = partial(cost, smolder_record(bench, "--unwind", method, "--"), export)
    results = bench.interleave(contenders)
    os.remove("perf.data")
    heading("Profiler CPU from launch to named stacks: ten seconds under 50 frames of 1 KiB")
    table(results, "s", peer=peer)
