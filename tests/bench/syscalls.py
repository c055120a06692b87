"""What counting system calls costs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from measure import WORKLOADS, Argument, Bench, heading, run, table
from recording import STOPWATCH, smolder_record, stopwatch

READS = 2_000_000
# strace is a hundred times slower.
READS_UNDER_STRACE = 50_000


def small_reads(bench: Bench) -> None:
    run(["gcc", "-O2", "-pthread", "-o", "clerk", WORKLOADS / "clerk.c"])

    def nanoseconds(tool: Sequence[Argument], reads: int = READS) -> float:
        run([*tool, *STOPWATCH, "env", f"READS={reads}", "./clerk", "reads"])
        return stopwatch()[0] / reads * 1e9

    results = bench.interleave({
        "alone": partial(nanoseconds, []),
        "strace -f -c": partial(nanoseconds, ["strace", "-f", "-c"], READS_UNDER_STRACE),
        "perf trace -s": partial(nanoseconds, ["perf", "trace", "-s", "--"]),
        "smolder record --syscalls": partial(nanoseconds, smolder_record(bench, "--syscalls", "--")),
    })
    heading("A read of 64 cached bytes (the goal is at most 1.5× the run alone)")
    table(results, "ns", peer="alone")
