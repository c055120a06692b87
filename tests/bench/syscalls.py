"""What counting system calls costs."""

from __future__ import annotations

import subprocess
from collections.abc import Sequence
from functools import partial

from measure import WORKLOADS, Argument, Bench, heading, run, table
from recording import STOPWATCH, smolder_record, stopwatch

PERF_TRACE = ["perf", "trace", "-s", "--"]
READS = 2_000_000
# strace is a hundred times slower.
READS_UNDER_STRACE = 50_000


def small_reads(bench: Bench) -> None:
    run(["gcc", "-O2", "-pthread", "-o", "clerk", WORKLOADS / "clerk.c"])

    def nanoseconds(tool: Sequence[Argument], reads: int = READS) -> float:
        run([*tool, *STOPWATCH, "env", f"READS={reads}", "./clerk", "reads"])
        return stopwatch()[0] / reads * 1e9

    contenders = {
        "alone": partial(nanoseconds, []),
        "strace -f -c": partial(nanoseconds, ["strace", "-f", "-c"], READS_UNDER_STRACE),
        "perf trace -s": partial(nanoseconds, PERF_TRACE),
        "smolder record": partial(nanoseconds, smolder_record(bench, "--")),
        "the same with --syscalls": partial(nanoseconds, smolder_record(bench, "--syscalls", "--")),
    }
    heading("A read of 64 cached bytes (the goal is at most 1.5× the run alone)")
    trial = subprocess.run([*PERF_TRACE, "true"], capture_output=True, text=True, check=False)
    if trial.returncode != 0:
        del contenders["perf trace -s"]
        print(f"  perf trace fails here: {' '.join(trial.stderr.splitlines()[:1])}")
    table(bench.interleave(contenders), "ns", peer="alone")
