"""What recording costs."""

from __future__ import annotations

import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from measure import (
    CHECKOUT,
    WORKLOADS,
    Argument,
    Bench,
    heading,
    output_of,
    row,
    run,
    table,
)

COMPILE: list[Argument] = ["g++", "-O2", "-c", "-o", os.devnull, WORKLOADS / "compile.cc"]
PERF: list[Argument] = ["perf", "record", "-q", "-F", "997", "-o", "perf.data"]
PERF_DWARF: list[Argument] = [*PERF, "--call-graph", "dwarf,65528", "--"]
IDLE_SECONDS = 5
RALLY = 200_000

# Runs a command, and notes its wall and CPU time so that the profiler's own can be told apart.
STOPWATCH = ["bash", "-c", 'TIMEFORMAT="%3R %3U %3S"; { time "$@"; } 2> stopwatch.txt', "-"]


def stopwatch() -> tuple[float, float]:
    wall, user, system = map(float, Path("stopwatch.txt").read_text().split()[-3:])
    return wall, user + system


def smolder_record(bench: Bench, *flags: str) -> list[Argument]:
    return [bench.smolder, "record", "--force", "-o", "out.smolder", *flags]


def samples(bench: Bench, file: str) -> int:
    return int(json.loads(output_of([bench.smolder, "info", "--json", file]))["samples"])


def profiler_cpu(bench: Bench) -> None:
    program = [*STOPWATCH, sys.executable, str(WORKLOADS / "interp.py")]

    def cost(record: Sequence[Argument], name: Sequence[Argument]) -> float:
        return run([*record, *program]).cpu - stopwatch()[1] + run(name).cpu

    export: list[Argument] = [bench.smolder, "export", "out.smolder", "--format", "folded"]
    script = ["perf", "script", "-i", "perf.data"]
    results = bench.interleave({
        "perf record, perf script": partial(cost, PERF_DWARF, script),
        "perf record, perf script --no-inline": partial(cost, PERF_DWARF, [*script, "--no-inline"]),
        "smolder record, export": partial(cost, smolder_record(bench, "--"), export),
    })
    heading("Profiler CPU from launch to named stacks: interp.py")
    table(results, "s", peer="perf record, perf script")
    heading("File size for that run")
    for file in ("perf.data", "out.smolder"):
        row(file, [Path(file).stat().st_size / samples(bench, file)], "B/sample")


def recorders(bench: Bench) -> dict[str, list[Argument]]:
    return {
        "alone": [],
        "smolder record": smolder_record(bench, "--"),
        "smolder record --unwind dwarf": smolder_record(bench, "--unwind=dwarf", "--"),
        "smolder record --unwind fp": smolder_record(bench, "--unwind=fp", "--"),
        "perf record --call-graph dwarf,65528": PERF_DWARF,
        "perf record -g": [*PERF, "-g", "--"],
    }


def slowdown(bench: Bench) -> None:
    def wall(recorder: Sequence[Argument]) -> float:
        run([*recorder, *STOPWATCH, *COMPILE])
        return stopwatch()[0]

    results = bench.interleave({name: partial(wall, it) for name, it in recorders(bench).items()})
    heading("Wall time of g++ on compile.cc")
    table(results, "s", peer="alone")


def interruptions(bench: Bench) -> None:
    def percent(recorder: Sequence[Argument]) -> float:
        return float(output_of([*recorder, "./gaps"]))

    run(["gcc", "-O2", "-o", "gaps", WORKLOADS / "gaps.c"])
    results = bench.interleave({name: partial(percent, it) for name, it in recorders(bench).items()})
    heading("Time that interrupts take from a running program")
    table(results, "%")


def switches(bench: Bench) -> None:
    """Two threads on one CPU that pass a word back and forth, as fast as they can."""
    rally = [*STOPWATCH, "taskset", "-c", "0", "perf", "bench", "sched", "pipe", "-Tl", str(RALLY)]
    lost = []

    def cost(recorder: Sequence[Argument]) -> tuple[float, float]:
        whole, (wall, own) = run([*recorder, *rally]), stopwatch()
        if bench.smolder in recorder:
            lost.append("were lost" in output_of([bench.smolder, "info", "out.smolder"]))
        return 2 * RALLY / wall, 100 * (whole.cpu - own) / wall

    stacks: list[Argument] = ["-e", "context-switches/period=1/", "--call-graph", "dwarf", "--"]
    contenders = {
        "alone": [],
        "perf record, a stack at each switch": [*PERF, *stacks],
        "smolder record --off-cpu --scheduler": smolder_record(bench, "--off-cpu", "--scheduler", "--"),
    }
    results = bench.interleave({name: partial(cost, it) for name, it in contenders.items()})
    heading("Context switches that a program manages")
    table({name: [rate for rate, _ in runs] for name, runs in results.items()}, "a second", "alone")
    del results["alone"]
    table({name: [cpu for _, cpu in runs] for name, runs in results.items()}, "% of core")
    row("Smolder's runs that lost switches", [sum(lost)], "")


@contextmanager
def running(command: Sequence[Argument], environment: dict[str, str]) -> Iterator[int]:
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as child,
    ):
        try:
            yield child.pid
            if child.poll() is not None:
                log.seek(0)
                raise SystemExit(f"{command[0]} ended early:\n{log.read()}")
        finally:
            child.send_signal(signal.SIGTERM)


def cpu_time(pid: int) -> float:
    """From the process's CPU clock, whose id the kernel derives from the pid."""
    return time.clock_gettime((~pid << 3) | 2)


@contextmanager
def private_daemon(bench: Bench) -> Iterator[tuple[int, dict[str, str]]]:
    """smolderd and polkitd on a bus of their own. Gives its pid, and a client's environment."""
    address = f"unix:abstract=smolder-bench-{os.getpid()}"
    Path("bus.conf").write_text(
        f"<busconfig><type>system</type><listen>{address}</listen>"
        '<policy context="default"><allow user="*"/><allow own="*"/>'
        '<allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>'
    )
    environment = {**os.environ, "DBUS_SYSTEM_BUS_ADDRESS": address}

    def wait_for(name: str) -> None:
        wait = ["gdbus", "wait", "--system", "--timeout", "10", name]
        subprocess.run(wait, env=environment, check=True)

    polkitd = next(Path("/usr/lib/polkit-1").glob("polkitd"))
    # polkitd reads its actions from a fixed place, so it gets a mount namespace.
    Path("actions").mkdir(exist_ok=True)
    policy = next((CHECKOUT / "data").glob("*.policy.in"))
    shutil.copy(policy, Path("actions") / policy.stem)
    mount = 'mount --bind actions /usr/share/polkit-1/actions && exec "$0" --no-debug'
    bus = ["dbus-daemon", "--config-file=bus.conf", "--nofork"]
    with running(bus, environment):
        time.sleep(0.5)
        with running(["unshare", "--mount", "sh", "-c", mount, polkitd], environment):
            wait_for("org.freedesktop.PolicyKit1")
            with running([bench.programs / "smolderd"], environment) as daemon:
                wait_for("org.smolder.Profiler1")
                yield daemon, environment


def idle(bench: Bench) -> None:
    with private_daemon(bench) as (daemon, environment):

        def percent(command: Sequence[Argument], *others: int) -> float:
            with running(command, environment) as recorder:
                time.sleep(1.5)
                before = sum(map(cpu_time, (recorder, *others)))
                time.sleep(IDLE_SECONDS)
                return 100 * (sum(map(cpu_time, (recorder, *others))) - before) / IDLE_SECONDS

        through_daemon = smolder_record(bench, "--all", "--sampler", "daemon")
        results = bench.interleave({
            "perf record -a -g": partial(percent, [*PERF, "-a", "-g"]),
            "smolder record --all, and smolderd": partial(percent, through_daemon, daemon),
        })
    heading("Recording an idle system, after start-up")
    table(results, "% of core")


def short_runs(bench: Bench) -> None:
    compiler = output_of(["g++", "-print-prog-name=cc1plus"]).strip()
    loop = f"for n in $(seq 2000); do {compiler} -quiet -o /dev/null /dev/null; done"
    recording = run([*smolder_record(bench, "--"), *STOPWATCH, "sh", "-c", loop])
    wall, cpu = stopwatch()
    heading(f"2,000 short runs of cc1plus: {samples(bench, 'out.smolder'):,} samples")
    row("recorder's CPU, as a share of the runs'", [100 * (recording.cpu - cpu) / cpu], "%")
    row("recorder's time before and after the runs", [recording.wall - wall], "s")
    row("recorder's peak memory", [recording.peak_megabytes], "MB")
    row("report", [run([bench.smolder, "report", "out.smolder"]).wall], "s")


def replay(bench: Bench) -> None:
    program = bench.programs / "examples" / "replay"
    loads = {"256": "256 busy CPUs", "1024": "1,024 busy CPUs"}
    lines = output_of([program, ",".join(loads), str(bench.runs), *COMPILE]).splitlines()
    for cpus, title in loads.items():
        results = [result for result in map(json.loads, lines) if str(result["cpus"]) == cpus]
        stack = statistics.median(result["stack_bytes"] for result in results)
        heading(f"Replaying g++ as {title}, at 1 kHz with {stack:,.0f} bytes of stack a sample")
        row("samples a second per core", [r["stored"] / r["cpu_s"] for r in results], "")
        for key, name in (("without_copy", "stack copies shed"), ("lost", "samples lost")):
            row(name, [100 * result[key] / result["offered"] for result in results], "%")
