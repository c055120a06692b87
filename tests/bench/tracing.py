"""What probes cost a program, beside bpftrace."""

from __future__ import annotations

import os
import signal
import subprocess
import time
from collections.abc import Sequence
from functools import partial

from measure import WORKLOADS, Argument, Bench, heading, output_of, row, run, table
from recording import smolder_record


def each(output: str) -> float:
    return float(output.split("each: ")[1].split()[0])


def cost(command: Sequence[Argument]) -> float:
    return each(output_of(command))


def calls(bench: Bench) -> None:
    run(["gcc", "-O2", "-o", "empty", WORKLOADS / "tracing" / "empty.c"])
    program = os.path.abspath("empty")
    for function in ["pushes", "computes"]:
        place = f"{program}:{function}"
        script = (
            f"uprobe:{place} {{ @start[tid] = nsecs; }} "
            f"uretprobe:{place} {{ @took = hist(nsecs - @start[tid]); }}"
        )
        commands: dict[str, Sequence[Argument]] = {
            "alone": [program, function],
            "bpftrace": ["bpftrace", "-e", script, "-c", f"{program} {function}"],
            "smolder record --trace": smolder_record(
                bench, "--trace", function, "--", program, function
            ),
        }
        heading(f"CPU time of one call of `{function}`")
        results = bench.interleave({name: partial(cost, it) for name, it in commands.items()})
        table(results, "µs", "bpftrace")


def attached(bench: Bench, *flags: str) -> tuple[float, float]:
    """What an allocation cost the running program, and how long the recorder took to stop."""
    pipe = subprocess.PIPE
    with subprocess.Popen(["./allocates"], stdin=pipe, stdout=pipe, text=True) as program:
        assert program.stdout
        program.stdout.readline()
        record = smolder_record(bench, "--pid", str(program.pid), *flags)
        with subprocess.Popen(record, stderr=pipe, text=True) as recorder:
            assert recorder.stderr
            while "Recording with" not in (line := recorder.stderr.readline()):
                if not line:
                    raise SystemExit("smolder record did not start")
            if "--trace" in flags:
                output = "each: 0"
            else:
                output, _ = program.communicate("\n")
            start = time.monotonic()
            recorder.send_signal(signal.SIGINT)
            recorder.communicate()
            return each(output), time.monotonic() - start


def running(bench: Bench) -> None:
    run(["gcc", "-O2", "-o", "allocates", WORKLOADS / "tracing" / "allocates.c"])
    results = bench.interleave(
        {
            "plain": partial(attached, bench),
            "heap": partial(attached, bench, "--memory"),
            "many": partial(attached, bench, "--trace", "libc:pthread_*"),
        }
    )
    heading("CPU time of a `malloc` and its `free` in a running process")
    row("smolder record --pid", [pair for pair, _ in results["plain"]], "µs")
    row("smolder record --pid --memory", [pair for pair, _ in results["heap"]], "µs")
    heading("From Ctrl-C until the recorder has exited")
    row("smolder record --pid --trace 'libc:pthread_*'", [it for _, it in results["many"]], "s")


def probes(bench: Bench) -> None:
    calls(bench)
    running(bench)
